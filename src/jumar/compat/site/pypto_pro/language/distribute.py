"""Kernels that span several cards, which Jumar does not run."""

from jumar.base.errors import NotSupported

raise NotSupported("pypto_pro.language.distribute is not supported yet: Jumar simulates a single card")
