"""pyACL: what `import acl` gives."""

import sys

from jumar.acl.python.pyacl import EXPORTS

globals().update(EXPORTS)
sys.modules.update({f"acl.{name}": EXPORTS[name] for name in ("nn", "rt", "util")})
__all__ = list(EXPORTS)
