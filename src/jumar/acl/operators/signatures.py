"""An operator's parameters, written as in `self: floats i32 @1-4, dims?: IntArray, out: =self`.

Before the colon stand a name, `[]` for a tensor list and `?` if it may be null. As in CANN, `out` and
`…Out` are written and `…Ref` is updated, and what is only read is const. The words `in`, `out`, `inout`,
`const` and `mutable` before a name say otherwise. `index` marks a tensor that holds positions, and
`unused` one that the meaning does not get. `lacking` marks what Jumar does not implement, which must be null.
`matrix` marks one that the cube reads in place if it is transposed.

After the colon stands a C type, a key of `_VALUES`, or a tensor's rule:

    floats i32    its data types, `nz` if it may be in FRACTAL_NZ, and `dense` if it must be contiguous
    any           any data type
    ~self         the data types that `self` may have
    =self         the data type that `self` has
    @2  @1-4      its ranks
    @self         the shape that `self` has
    @flat         for an output: any shape with the result's number of elements
    %self         the format that `self` has
    %ND|NCL       its formats
    %named        NCL, NCHW or NCDHW, as its rank says
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jumar.acl.abi.enums import DataType as T
from jumar.acl.abi.enums import Format
from jumar.acl.abi.status import AclError
from jumar.acl.abi.table import Parameter
from jumar.acl.descriptors.views import TensorInfo

# None, one, or a list's members, for each name.
Tensors = Mapping[str, Sequence[TensorInfo]]

MAX_RANK = 8
NAMED_AXES = Format.NCL, Format.NCHW, Format.NCDHW
TYPE_NAMES = {
    "f16": T.FLOAT16,
    "bf16": T.BF16,
    "f32": T.FLOAT,
    "f64": T.DOUBLE,
    "i8": T.INT8,
    "u8": T.UINT8,
    "i16": T.INT16,
    "i32": T.INT32,
    "i64": T.INT64,
    "u16": T.UINT16,
    "u32": T.UINT32,
    "u64": T.UINT64,
    "bool": T.BOOL,
    "c64": T.COMPLEX64,
    "c128": T.COMPLEX128,
    "e5m2": T.FLOAT8_E5M2,
    "e4m3": T.FLOAT8_E4M3FN,
    "e8m0": T.FLOAT8_E8M0,
    "hif8": T.HIFLOAT8,
    "i4": T.INT4,
    "e2m1": T.FLOAT4_E2M1,
    "e1m2": T.FLOAT4_E1M2,
}
TYPE_GROUPS = {
    "any": " ".join(TYPE_NAMES),
    "reals": "f16 bf16 f32 f64 i8 u8 i16 i32 i64",
    "floats": "f16 bf16 f32",
    "ints": "i8 u8 i16 i32 i64",
    "unsigned": "u16 u32 u64",
    "complex": "c64 c128",
    "fp8": "e5m2 e4m3",
    "fp4": "e2m1 e1m2",
}
# A `Scalar` is an operand, whose type takes part in promotion. A `Number` is only a setting.
_VALUES = {
    "Scalar": "aclScalar*",
    "Number": "aclScalar*",
    "ScalarList": "aclScalarList*",
    "IntArray": "aclIntArray*",
    "FloatArray": "aclFloatArray*",
    "BoolArray": "aclBoolArray*",
    "str": "char*",
    "DataType": "aclDataType",
}
# `bool` after the colon is the C type, so a tensor that is only ever bool is written `bools`.
_PLAIN = re.compile(r"bool|float|double|int|u?int\d+_t")
_ARGUMENT = re.compile(r"((?:\w+ )*)(\w+)(\[\])?(\?)?: ([^@%]+?)(?: @(\S+))?(?: %(\S+))?")


class Argument(NamedTuple):
    """A parameter, and what the real operator asks of it."""

    parameter: Parameter
    kind: str  # "Tensor", "TensorList", a key of `_VALUES`, or a C type
    types: frozenset[T] = frozenset()
    type_of: str | None = None
    ranks: range = range(MAX_RANK + 1)
    shape_of: str | None = None
    flat: bool = False
    formats: tuple[Format, ...] = ()
    format_of: str | None = None
    nz: bool = False
    dense: bool = False
    lacking: bool = False

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def is_tensor(self) -> bool:
        return self.kind in ("Tensor", "TensorList")


def parse(signature: str) -> tuple[Argument, ...]:
    arguments: dict[str, Argument] = {}
    for part in signature.split(", "):
        argument = _argument(part, arguments)
        arguments[argument.name] = argument
    return tuple(arguments.values())


def _argument(text: str, earlier: Mapping[str, Argument]) -> Argument:
    match = _ARGUMENT.fullmatch(text)
    if match is None:
        raise ValueError(f"not a parameter: {text!r}")
    words, name, is_list, optional, rule, shape, layout = match[1].split(), *match.groups()[1:]
    lacking = "lacking" in words
    if _PLAIN.fullmatch(rule) or rule in _VALUES:
        ctype = _VALUES.get(rule, rule)
        const = "const " * (ctype.endswith("*") and "mutable" not in words)
        parameter = Parameter(const + ctype, name, reads=not lacking, optional=bool(optional))
        return Argument(parameter, rule, lacking=lacking)
    usual = "inout" if name.endswith("Ref") else "out" if re.search("^out$|Out(Optional)?$", name) else "in"
    access = next((word for word in words if word in ("in", "out", "inout")), usual)
    kind = "TensorList" if is_list else "Tensor"
    const = "const " * ("const" in words or (access == "in" and "mutable" not in words))
    parameter = Parameter(
        f"{const}acl{kind}*",
        name,
        reads=access != "out" and "unused" not in words and not lacking,
        writes=access != "in" and not lacking,
        is_index="index" in words,
        optional=bool(optional),
        is_matrix="matrix" in words,
    )
    nz, dense = "nz" in rule.split(), "dense" in rule.split()
    rule = re.sub(" (nz|dense)", "", rule)
    if rule[0] in "~=":
        types = earlier[rule[1:]].types
    else:
        names = " ".join(TYPE_GROUPS.get(word, word) for word in rule.replace("bools", "bool").split())
        types = frozenset(TYPE_NAMES[word] for word in names.split())
    argument = Argument(parameter, kind, types, rule[1:] if rule[0] == "=" else None)
    argument = argument._replace(nz=nz, dense=dense, lacking=lacking, flat=shape == "flat")
    if layout == name or layout in earlier:
        argument = argument._replace(format_of=layout)
    elif layout:
        formats = NAMED_AXES if layout == "named" else tuple(Format[each] for each in layout.split("|"))
        argument = argument._replace(formats=formats)
    if shape and shape[0].isdigit():
        return argument._replace(ranks=range(int(shape[0]), int(shape[-1]) + 1))
    return argument._replace(shape_of=shape if shape in earlier else None)


def in_place(arguments: Sequence[Argument], ctype: str) -> tuple[Argument, ...]:
    """The arguments of the aclnnInplace… form, whose first tensor takes the output's place."""
    first, out = arguments[0], next(a for a in arguments if a.parameter.writes)
    updated = first._replace(
        parameter=Parameter(ctype, "selfRef", writes=True), types=first.types & out.types
    )
    rest = (argument for argument in arguments[1:] if argument is not out)
    renamed: dict[str | None, str] = {first.name: updated.name}
    return updated, *(
        a._replace(
            type_of=renamed.get(a.type_of, a.type_of),
            shape_of=renamed.get(a.shape_of, a.shape_of),
            format_of=renamed.get(a.format_of, a.format_of),
        )
        for a in rest
    )


def _partner(tensors: Tensors, name: str | None, position: int) -> Sequence[TensorInfo]:
    return tensors.get(name or "", ())[position : position + 1]


def check_type(argument: Argument, tensors: Tensors) -> None:
    for position, tensor in enumerate(tensors[argument.name]):
        given = f"{tensor.name} is {tensor.dtype.c_name}"
        if tensor.dtype not in argument.types:
            takes = ", ".join(dtype.name for dtype in sorted(argument.types))
            raise AclError(f"{given}, which this operator does not take. It takes {takes}.")
        for other in _partner(tensors, argument.type_of, position):
            if tensor.dtype is not other.dtype:
                raise AclError(f"{given}, but must be {other.dtype.c_name}, as {other.name} is.")


def check_layout(argument: Argument, tensors: Tensors) -> None:
    for tensor in tensors[argument.name]:
        given, formats = f"{tensor.name} has the format {tensor.format.c_name}", argument.formats
        if tensor.format.private and not (argument.nz and tensor.format.is_nz):
            raise AclError(f"{given}, a blocked one that Jumar does not take for this operator.")
        if formats == NAMED_AXES:
            formats = formats[max(len(tensor.shape) - 3, 0) :][:1]
        if formats and tensor.format not in formats:
            raise AclError(f"{given}, but must be in {' or '.join(each.c_name for each in formats)}.")
        for other in _partner(tensors, argument.format_of, 0):
            if tensor.format is not other.format:
                raise AclError(f"{given}, but {other.name} has {other.format.c_name}.")
        if argument.dense and not tensor.contiguous:
            raise AclError(
                f"{tensor.name} has the strides {list(tensor.strides)}, but it must be contiguous."
            )


def check_shape(argument: Argument, tensors: Tensors) -> None:
    for position, tensor in enumerate(tensors[argument.name]):
        name, ranks = tensor.name, argument.ranks
        if len(tensor.shape) not in ranks:
            allowed = ranks[0] if len(ranks) == 1 else f"{ranks[0]} to {ranks[-1]}"
            raise AclError(f"{name} has {len(tensor.shape)} dimensions, but it must have {allowed}.")
        for other in _partner(tensors, argument.shape_of, position):
            if tensor.shape != other.shape:
                raise AclError(
                    f"{name} has the shape {list(tensor.shape)}, but it must have that of {other.name}, "
                    f"{list(other.shape)}."
                )
