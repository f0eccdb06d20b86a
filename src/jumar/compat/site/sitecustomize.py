"""Python imports this at start-up when `jumar run` or `jumar env` has put its folder on PYTHONPATH."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec


def _run_hidden_sitecustomize() -> None:
    """Python runs only the first sitecustomize that it finds, so run the one that this file hides."""
    here = os.path.dirname(os.path.abspath(__file__))
    later = sys.path[sys.path.index(here) + 1 :] if here in sys.path else []
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(module_from_spec(spec))


_run_hidden_sitecustomize()

# Other Python installations see the same PYTHONPATH.
if find_spec("jumar") is not None:
    from jumar.compat import hook

    hook.install()
    if "JUMAR_FIXING" in os.environ:
        from jumar.compat import drafts

        drafts.install(os.environ["JUMAR_FIXING"])
    # `jumar run` began a run in this very process, before it became Python.
    if os.environ.get("JUMAR_RUN", "").startswith(f"{os.getpid()}-"):
        hook.begin_run()
