"""The op reference page, from the ops' own definitions: `python -m jumar.ops.reference > docs/ops.md`."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

import jumar.ops
from jumar.base.chip import ALIGNMENT, CAPACITY
from jumar.base.dtypes import FP16, FP32, INT8, DataType
from jumar.ops import older
from jumar.ops.registry import OPS, Op, Types
from jumar.ops.resources.tile_types import LAYOUTS, TileType
from jumar.ops.tile import casts as tile_casts
from jumar.ops.vf import casts as vf_casts
from jumar.ops.vf.distributions import distribution
from jumar.ops.vf.enums import LoadDist, StoreDist

_INTRODUCTION = """\
# Op reference

Generated from the op definitions by `python -m jumar.ops.reference > docs/ops.md`. Names stand under `pl.`,
except that `vf` is `pl.Vf`. A wrong dtype, memory space or shape gives an error that lists what the op takes.
Operands that a list of types does not name have the type of the one that it does, unless the text says
otherwise. After the ops come the [memories](#memories), the [conversions](#conversion-pairs), the
[distributions](#distributions) of `vf` loads and stores, and the [older spellings](#older-spellings).
"""


class _Spelling(str):
    """A default value as a kernel writes it."""

    __repr__ = str.__str__


def _default(value: object) -> object:
    return _Spelling(f"{type(value).__name__}.{value.name}") if isinstance(value, Enum) else value


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in (headings, *rows)]
    first, *others = ("| " + " | ".join(cells) + " |" for cells in lines)
    return "\n".join([first, "|---" * len(headings) + "|", *others, ""])


def _names(types: Types) -> str:
    """Integers that differ only in width share an entry, such as INT8/16/32."""
    names: defaultdict[str, list[str]] = defaultdict(list)
    for dtype in (each for each in DataType if each in types):
        stem = dtype.name.rstrip("0123456789") if dtype.integer else dtype.name
        names[stem].append(dtype.name.removeprefix(stem))
    return ", ".join(stem + "/".join(widths) for stem, widths in names.items())


def _row(op: Op) -> tuple[str, str]:
    signature = inspect.signature(op.function)
    parameters = [
        p.replace(annotation=p.empty, default=_default(p.default)) for p in signature.parameters.values()
    ]
    call = f"{op.name}{signature.replace(parameters=parameters, return_annotation=signature.empty)}"
    types = "; ".join(f"{operand} {_names(allowed)}" for operand, allowed in op.dtypes.items())
    return f"`{call}`", (inspect.getdoc(op.function) or "") + (f" Types: {types}." if types else "")


def _memories() -> list[str]:
    rows = []
    for memory, layouts in LAYOUTS.items():
        space = TileType(shape=[16, 16], dtype=FP32, target_memory=memory).space
        sizes = f"{CAPACITY[space]:,}", str(ALIGNMENT.get(space, 1))
        rows.append((f"`{memory.name}`", space.name, *sizes, ", ".join(layout.name for layout in layouts)))
    headings = "`MemorySpace`", "On the chip", "Bytes per core", "Alignment", "Layouts, the default first"
    return ["## Memories\n", _table(headings, rows)]


def _conversions() -> list[str]:
    rows = []
    for source in (each for each in DataType if each in {*tile_casts.TARGETS, *vf_casts.TARGETS}):
        by_modes: defaultdict[str, list[DataType]] = defaultdict(list)
        for target in vf_casts.TARGETS.get(source, ()):
            modes = vf_casts.roundings(source, target)
            only = ", ".join(mode.name for mode in modes)
            by_modes["" if modes == vf_casts.COMMON_ROUNDINGS else f" ({only})"].append(target)
        registers = "; ".join(_names(targets) + modes for modes, targets in by_modes.items())
        rows.append((source.name, _names(tile_casts.TARGETS.get(source, ())), registers))
    common = ", ".join(mode.name for mode in vf_casts.COMMON_ROUNDINGS)
    return [
        "## Conversion pairs\n",
        f"Where no modes are listed, `vf.astype` takes {common}. The first is the default.\n",
        _table(("From", "`cast` to", "`vf.astype` to"), rows),
    ]


def _distributions(kind: type[LoadDist] | type[StoreDist]) -> str:
    modes: defaultdict[str, list[LoadDist | StoreDist]] = defaultdict(list)
    for mode in kind:
        modes[mode.name.partition("_B")[0]].append(mode)
    rows = []
    for variants in modes.values():
        shapes = [distribution(variants[0], dtype) for dtype in (INT8, FP16, FP32)]
        names = ", ".join(f"`{mode.name}`" for mode in variants)
        rows.append((names, shapes[0].meaning, " / ".join(str(shape.size) for shape in shapes)))
    return _table((f"`{kind.__name__}`", "Meaning", "Bytes of UB for 8- / 16- / 32-bit elements"), rows)


def _advice(heading: str, advice: Mapping[str, str]) -> str:
    return _table((heading, "Instead"), ((f"`{name}`", instead) for name, instead in sorted(advice.items())))


def page() -> str:
    for module in pkgutil.walk_packages(jumar.ops.__path__, "jumar.ops."):
        importlib.import_module(module.name)
    parts = [_INTRODUCTION]
    for family in sorted({op.family for op in OPS.values()}):
        rows = (_row(op) for _, op in sorted(OPS.items()) if op.family == family)
        parts += [f"## {family}\n", _table(("Op", "Meaning"), rows)]
    dropped = older.DROPPED_NAMES | {f"{keyword}=": how for keyword, how in older.DROPPED_KEYWORDS.items()}
    fixed_axis = ", ".join(f"`{name}`" for name in sorted(older.NAMES.keys() - older.SPELLINGS.keys()))
    parts += [
        *_memories(),
        *_conversions(),
        "## Distributions\n",
        "These are the `dist` of `vf.load_align` and `vf.store_align`. `_B16` means 16-bit elements. A name "
        "without a width takes the register's, or the nearest that the mode has. The address is a multiple "
        "of 32 bytes, or of the size if that is less.\n",
        _distributions(LoadDist),
        _distributions(StoreDist),
        "## Older spellings\n",
        "These work, with a [`portability` warning](language.md#versions), and `--strict` rejects them.\n",
        _advice("Older", older.SPELLINGS),
        f"Every version takes these, for the op with `dim=0` (row) or `dim=1` (col): {fixed_axis}.\n",
        "These raise an error.\n",
        _advice("Removed", dropped),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
