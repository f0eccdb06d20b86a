"""Names and keywords that today's upstream compiler rejects. They work here, except under `--strict`."""

import warnings

from jumar.base.errors import NotSupported
from jumar.base.locations import Location
from jumar.ir.builder import current

# What was removed: what to write instead.
REMOVED = {
    "sync_all(mode=)": "pass only core_type=",
    "mutex_lock(mode=, max_mutex_id=, mutex_ids=)": "pass only pipe= and mutex_id=",
    "make_tile(size=)": "leave it out: the size follows from the tile's type",
    "passing TileType's arguments by position": "name them: shape=, dtype= and so on",
    "passing an op's leading operands by name": "pass them by position",
    "load/store(tile_dims=, is_transpose=)": "pass the axes as order=, descending to transpose",
    "TensorLayout": "use pl.Layout",
    "kernel": "use pl.jit",
    "KernelDef": "use what pl.jit returns",
    "a scalar beyond the range of its tile's float type": 'write float("inf") or float("-inf")',
    "addc": "use pl.add twice",
    "PipelineConfig(sync_only=)": "use preload=0",
    "narrowing a value that a loop carries": "start the name in the wider type, or convert with pl.astype",
    "reading a name outside the block that first assigns it": "assign it before that block",
    "a negative step in range": "count upward, and subtract the counter from the last value",
    "mutex_ids with auto_mutex=False": "turn auto_mutex on, or give the group only a depth",
    "set_stride": "give the strides to pl.make_tensor",
    "simt.function": 'use pl.vector_function(mode="simt")',
    "simt.launch": "write function[threads](arguments)",
    "simt.atomic_*(target[i, j], value)": "write (target, [i, j], value)",
    "vf.subs": "use vf.adds with the negated scalar",
    "vf: mode=MERGING": "follow the op with vf.select(result, old, preg)",
    "vf.xor/shift_right/unsqueeze(dtype=)": "use vf.bit_cast",
    "vf comparisons: cmp_dtype=": "use vf.bit_cast on the operands",
    "vf.select/mull/addc/subc(mode=)": "leave it out",
    "vf.create_addr_reg(index, stride)": "pass only the strides",
    "vf.load/store(post_update=, repeat_stride=, count=)": "pass the stride or count by position",
    "vf.store_unalign without a stride": "use vf.squeeze_store_unalign and vf.squeeze_store_unalign_post",
}
_NOW_WITH_DIM = {
    **{name: name for name in ("sum", "prod", "argmax", "argmin")},
    **{f"expand_{name}": f"expand_{name}" for name in ("add", "sub", "mul", "div", "max", "min", "expdif")},
    **{"max": "maximum", "min": "minimum", "expand": "expand_add on a tile of zeros"},
}
REMOVED |= {
    f"{axis}_{old}": f"use pl.{new} with dim={dim}"
    for dim, axis in enumerate(("row", "col"))
    for old, new in _NOW_WITH_DIM.items()
}


def use_of(name: str, location: Location | None = None) -> None:
    builder = current()
    announce(name, location or builder.call.location, strict=builder.settings.strict)
    builder.notes.setdefault(use_of, []).append(name)


def announce(name: str, location: Location, *, strict: bool) -> None:
    message, hint = f"{name} has been removed from the language", REMOVED[name]
    if strict:
        raise NotSupported(message, hint=hint, location=location)
    warnings.warn_explicit(f"{message}: {hint}", DeprecationWarning, location.file, location.line)


def in_use() -> list[str]:
    """The removed names that the kernel has used so far."""
    return current().notes.get(use_of, [])
