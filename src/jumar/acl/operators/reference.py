"""The reference page, from the table: `python -m jumar.acl.operators.reference > docs/operators.md`."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Iterable, Sequence

from jumar.acl.abi.enums import DataType
from jumar.acl.operators import families, signatures, table
from jumar.acl.operators.signatures import Argument
from jumar.acl.operators.table import Entry

_INTRODUCTION = """\
# Operator reference

Generated from the operator table by `python -m jumar.acl.operators.reference > docs/operators.md`.
`Add` stands for `aclnnAddGetWorkspaceSize` and `aclnnAdd`; [Host API](host-api.md#operators) says how to call
them. There are {count}, counting the `Inplace` forms. A name with **+** has such a form, in which the
first tensor is also the output and must have a type that both may have.

## What an operator refuses

The first phase returns 161001 for a null argument that is not marked `?`. It returns 161002 for:

- a tensor whose type, rank or format is not in the operator's row. None has more than {rank} dimensions;
- a blocked format, except `FRACTAL_NZ` where the row says `nz`;
- shapes that do not fit each other, an axis outside the tensor, or a setting outside its range;
- an output that has another shape than the result, or a type of a lower category (bool, integer,
  floating point, complex). A result of one element fits any output of one element;
- whatever else the row's note names.

Where a note gives another status, the real operator has it too.

| In a row | Means |
|---|---|
| **bold** | the operator writes this tensor |
| `[]` | an `aclTensorList` |
| as `x`, like `x` | it must have the type that `x` has; it may have the types that `x` may |
| shape of `x`, 2-4D | it must have that shape; it must have 2 to 4 dimensions |
| format of `x`, ND or NCL | it must have that format; it must have one of these |
| named axes | it must be in NCL, NCHW or NCDHW, as its rank says |
| dense | it must be contiguous |
| lacking | Jumar does not implement it, so it must be null |
| any shape | the output needs only the result's number of elements |
| Scalar, Number | an `aclScalar`, whose type does or does not take part in promotion |
"""


def _types(types: frozenset[DataType]) -> str:
    words = [word for word, dtype in signatures.TYPE_NAMES.items() if dtype in types]
    for group, members in signatures.TYPE_GROUPS.items():
        if set(members.split()) <= set(words):
            merged = (group if word in members.split() else word for word in words)
            words = list(dict.fromkeys(merged))
    return " ".join(words)


def _rule(argument: Argument, earlier: Sequence[Argument]) -> str:
    if argument.lacking:
        return "lacking"
    if not argument.is_tensor:
        return argument.kind
    types, ranks, formats = _types(argument.types), argument.ranks, argument.formats
    twin = next((other for other in earlier if other.types == argument.types and " " in types), None)
    parts = [
        f"as `{argument.type_of}`" if argument.type_of else f"like `{twin.name}`" if twin else types,
        "nz" * argument.nz,
        "dense" * argument.dense,
        f"shape of `{argument.shape_of}`" * bool(argument.shape_of),
        "any shape" * argument.flat,
        f"format of `{argument.format_of}`" * bool(argument.format_of),
        "named axes" if formats == signatures.NAMED_AXES else " or ".join(each.name for each in formats),
        f"{'-'.join(map(str, sorted({ranks[0], ranks[-1]})))}D" * (len(ranks) <= signatures.MAX_RANK),
    ]
    return ", ".join(filter(None, parts))


def _parameter(argument: Argument, earlier: Sequence[Argument]) -> str:
    name = f"`{argument.name}{'[]' * (argument.kind == 'TensorList')}{'?' * argument.parameter.optional}`"
    return f"{f'**{name}**' if argument.parameter.writes else name} {_rule(argument, earlier)}"


def _note(entry: Entry) -> str:
    texts = [function.__doc__ for function in (entry.meaning, entry.check) if inspect.isfunction(function)]
    texts.append("The second phase sets the output's shape." * entry.resizes)
    texts.append("Shapes and settings that do not fit give 561002." * entry.tiled)
    texts.append(f"A null argument gives {entry.null_status.value}." * (entry.null_status != 161001))
    if names := entry.idle_if_empty.split():
        texts.append(f"If {' or '.join(names)} is empty, it writes nothing.")
    return " ".join(" ".join(filter(None, texts)).split())


def _row(entry: Entry, has_in_place: bool) -> str:
    parameters = "; ".join(_parameter(a, entry.arguments[:n]) for n, a in enumerate(entry.arguments))
    name, header = entry.name.removeprefix("aclnn"), entry.header.removeprefix("aclnnop/")
    return f"| `{name}`{' **+**' * has_in_place} | `{header}` | {parameters} | {_note(entry)} |"


def _type_rows() -> Iterable[str]:
    names = ", ".join(f"{word} `{dtype.c_name}`" for word, dtype in signatures.TYPE_NAMES.items())
    yield from (f"| {group} | {members} |" for group, members in signatures.TYPE_GROUPS.items())
    yield f"\nThe types are {names}."


def page() -> str:
    entries = table.load_all()
    derived = {entry.name for entry in entries.values() if entry.self_ref}
    lines = [_INTRODUCTION.format(count=len(entries), rank=signatures.MAX_RANK).rstrip(), *_type_rows()]
    for family in sorted({entry.family for entry in entries.values()}):
        about = inspect.getdoc(importlib.import_module(f"{families.__name__}.{family}"))
        lines += [
            f"\n## {family.capitalize()}\n\n{about}\n",
            "| Operator | Header | Parameters | Note |",
            "|---" * 4 + "|",
        ]
        for name, entry in sorted(entries.items()):
            if entry.family == family and name not in derived:
                lines.append(_row(entry, name.replace("aclnn", "aclnnInplace") in derived))
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
