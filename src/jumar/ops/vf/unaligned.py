"""Loads and stores at any address, and the squeezed streams that they write."""

from __future__ import annotations

from jumar.base.chip import BLOCK_BYTES, REGISTER_BYTES
from jumar.base.dtypes import BOOL, INT64, UINT8, DataType
from jumar.base.enums import CoreKind, PipeType, Space
from jumar.base.errors import InvalidArgument, InvalidType
from jumar.emit import Emitter, Pointer, Value
from jumar.ir.builder import current
from jumar.ir.expr import Apply, Const, Expr, Index, Var, as_index
from jumar.ir.marks import Use
from jumar.ir.sites import Diagnostic
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.vf.aligned import blend, load_run, store_flags
from jumar.ops.vf.distributions import distribution
from jumar.ops.vf.enums import LoadDist, SqueezeMode
from jumar.ops.vf.log import AR_ADDRESS, Log, log_of
from jumar.ops.vf.memory import FAMILY, access, address_of, pointer, step_cursor
from jumar.ops.vf.operands import (
    NUMBERS,
    element_type,
    evaluate,
    mask,
    new_register,
    option,
    register,
    vf_op,
)
from jumar.ops.vf.plan import Kind, Point
from jumar.ops.vf.predicates import Mask
from jumar.ops.vf.state import VectorFunction, vector_function, zero_on_entry
from jumar.ops.vf.values import AddressRegister, Register, TilePointer, UnalignRegister, lanes_of

# Counters of the function: where the latest squeeze's bytes belong, how many they are, and if they wait.
_START, _SIZE, _WAITING = "squeeze start", "squeeze size", "squeeze waiting"


def _misuse(severity: str, message: str, hint: str) -> Diagnostic:
    return Diagnostic("misuse", severity, message, hint, is_check=True)


_HELD_BACK = _misuse(
    "error",
    "The last {0} bytes of this unaligned store stay in its register, and on the chip never reach UB.",
    "End the chain of stores with vf.store_unalign_post, or vf.squeeze_store_unalign_post.",
)
_NOT_PRIMED = _misuse(
    "error",
    "{op} takes the bytes before the first block boundary from its register, which nothing has filled.",
    "Call vf.load_unalign_pre with the same register and tile first.",
)
_NOT_CLEARED = _misuse(
    "error",
    "{op} stores at the offset in the AR register, which holds whatever an earlier kernel left there.",
    "Call vf.clear_spr() before the first vf.squeeze of the stream.",
)
_SQUEEZED_TWICE = _misuse(
    "error",
    "{op} follows another vf.squeeze whose result was not stored, which can hang the chip.",
    "Follow each with vf.squeeze_store_unalign, or pass gather_mode=pl.SqueezeMode.NO_STORE_REG.",
)


def _carrier(value: object) -> UnalignRegister:
    if not isinstance(value, UnalignRegister):
        raise InvalidType(
            f"{checks.subject('align_reg')} must be an unalign register, got {checks.describe(value)}",
            hint="make one with vf.load_unalign_init() or vf.unalign_reg_for_store()",
        )
    return value


@vf_op(FAMILY)
def load_unalign_init() -> UnalignRegister:
    """A register for `load_unalign_pre` and `load_unalign`."""
    return UnalignRegister(zero_on_entry(vector_function().body))


@vf_op(FAMILY)
def load_unalign_pre(align_reg: UnalignRegister, tile: TilePointer, /) -> None:
    """Begins a chain of `load_unalign` calls."""
    pointer(tile)
    _carrier(align_reg).primed = True


@vf_op(FAMILY)
def load_unalign(
    align_reg: UnalignRegister,
    tile: TilePointer,
    stride: Index | AddressRegister | None = None,
    /,
    *,
    post_update: bool | None = None,
) -> Register:
    """Like `load`, in a chain that `load_unalign_pre` began."""
    current().report_if(Const(BOOL, not _carrier(align_reg).primed), _NOT_PRIMED)
    return load(tile, stride)


@vf_op(FAMILY)
def load(
    tile: TilePointer, stride: Index | AddressRegister | None = None, /, *, dtype: DataType | None = None
) -> Register:
    """Loads a register from any address. With a `stride`, the tile's cursor then moves that many elements."""
    place = pointer(tile)
    chosen, address = element_type(dtype, place.dtype), address_of(place, stride, stride is not None)
    return load_run(place, address, chosen, distribution(LoadDist.NORM, chosen), aligned=False)[0]


def _store_bytes(place: TilePointer, address: Expr, source: Register, size: Expr) -> None:
    def body(log: Log, point: Point, start: Value, data: Value, wanted: Value) -> None:
        length = wanted.clamp(0, REGISTER_BYTES)
        target = log.run(point, start, length)
        if length.constant is None:
            blend(target, data, log.e.first_lanes(length // data.dtype.size, data.lanes))
        elif length.constant:
            target.store(data.part(0, length.constant // data.dtype.size))

    access(Kind.STORE, place, body, address, source, size)


def _size_of(count: object, parameter: str, source: Register) -> Expr:
    elements = checks.integer(count, parameter)
    if isinstance(elements, Const):
        checks.constant_integer(elements, parameter, 0, source.lanes)
    return elements * source.dtype.size


@vf_op(FAMILY)
def store(tile: TilePointer, src: Register, length: Index | None = None, /) -> None:
    """Stores the first `length` elements, by default all, at any address."""
    place, source = pointer(tile), register(src, "src")
    size = _size_of(source.lanes if length is None else length, "count", source)
    _store_bytes(place, place.address, source, size)


@vf_op(FAMILY)
def unalign_reg_for_store() -> UnalignRegister:
    """A register for a chain of unaligned stores. It holds the bytes after the last block boundary."""
    return UnalignRegister(zero_on_entry(vector_function().body))


def _hold(carrier: UnalignRegister, end: Expr) -> None:
    current().assign(carrier.held_bytes, end % BLOCK_BYTES)
    vector_function().latest_stores[carrier] = current().call


def report_held_bytes(function: VectorFunction) -> None:
    builder = current()
    for carrier, builder.call in function.latest_stores.items():
        builder.report_if(carrier.held_bytes.ne(0), _HELD_BACK, carrier.held_bytes)


@vf_op(FAMILY)
def store_unalign(
    tile: TilePointer,
    src: Register | Mask,
    align_reg: UnalignRegister,
    stride: Index | AddressRegister | None = None,
    /,
    *,
    post_update: bool = False,
) -> None:
    """Stores `stride` elements, or a mask as one bit per lane, at the tile's cursor, which moves past them.

    With an address register for `stride`, it stores the whole register at that offset.
    """
    place, carrier = pointer(tile), _carrier(align_reg)
    if isinstance(src, Mask):
        flags = src.at(lanes_of(src.dtype) if src.dtype.size in (2, 4) else REGISTER_BYTES // 2)
        size = as_index(flags.lanes // 8)
        address = step_cursor(place, size)
        store_flags(place, address, flags, aligned=False)
    elif isinstance(stride, AddressRegister):
        size, address = as_index(REGISTER_BYTES), place.address + stride.offset
        _store_bytes(place, address, register(src, "src"), size)
    elif post_update:
        size = _size_of(stride, "stride", register(src, "src"))
        address = step_cursor(place, size)
        _store_bytes(place, address, src, size)
    else:
        raise InvalidArgument("vf.store_unalign with a stride needs post_update=True")
    _hold(carrier, address + size)


@vf_op(FAMILY)
def store_unalign_post(
    tile: TilePointer,
    align_reg: UnalignRegister,
    stride: Index | AddressRegister | None = None,
    /,
    *,
    post_update: bool = False,
) -> None:
    """Ends a chain of `store_unalign` calls. With `post_update`, the cursor then moves `stride` elements."""
    address_of(pointer(tile), stride, post_update)
    current().assign(_carrier(align_reg).held_bytes, as_index(0))


def _ar(e: Emitter) -> Pointer:
    return log_of(e).memory + AR_ADDRESS


@vf_op(FAMILY)
def clear_spr() -> None:
    """Sets the AR register, which counts the bytes of a squeezed stream, to zero."""
    vector_function()
    current().inline(lambda e: _ar(e).store(e.index(0)))


@op("Registers")
def get_spr() -> Expr:
    """The AR register: how many bytes `vf.squeeze` has kept since `vf.clear_spr`. Wait for pipe V first."""
    current().require_core(CoreKind.VECTOR)
    return current().issue(PipeType.S, _read_ar, returns=[INT64])[0]


def _read_ar(e: Emitter) -> Value:
    return (e.memory(Space.UB) + AR_ADDRESS).load(INT64).max(0)


@vf_op(FAMILY, dtypes=NUMBERS)
def squeeze(src: Register, preg: Mask, /, *, gather_mode: SqueezeMode | None = None) -> Register:
    """The active lanes, moved to the front, and then zeros. Unless NO_STORE_REG, AR grows by their bytes."""
    source = register(src, "src")
    result, size = new_register(source.dtype), Var(INT64)
    evaluate(_squeezed, source, mask(preg).at(source.lanes), results=[result.value, size])
    if option(gather_mode, "gather_mode", SqueezeMode.STORE_REG) is SqueezeMode.STORE_REG:
        builder, counter = current(), vector_function().counter
        builder.report_if(counter(_WAITING).ne(0), _SQUEEZED_TWICE)
        builder.inline(_add_to_ar, size, results=[counter(_START)])
        builder.assign(counter(_SIZE), size)
        builder.assign(counter(_WAITING), as_index(1))
    return result


def _squeezed(data: Value, active: Value) -> list[Value]:
    f, bits = data.function, data.bits()
    lanes, flags, kept = f.scratch(REGISTER_BYTES), f.scratch(data.lanes), f.scratch(REGISTER_BYTES)
    lanes.store(active.select(bits, 0))
    flags.store(active)
    kept.store(bits.of(0))
    size = f.variable(0)
    with f.loop(0, data.lanes) as lane:
        (kept + size.get()).store((lanes + lane * bits.dtype.size).load(bits.dtype))
        size.set(size.get() + (flags + lane).load(UINT8).cast(INT64) * bits.dtype.size)
    return [kept.load(bits.dtype, bits.lanes), size.get()]


def _add_to_ar(e: Emitter, size: Value) -> Value:
    """Gives the old value, which is negative poison until something sets it."""
    old = _ar(e).load(INT64)
    e.use(size, Use.SCALAR)
    _ar(e).store(old.max(0) + size.as_written())
    return old


@vf_op(FAMILY)
def squeeze_store_unalign(tile: TilePointer, src: Register, align_reg: UnalignRegister, /) -> None:
    """Appends the lanes that the latest `squeeze` kept to the stream in the tile."""
    place, builder, counter = pointer(tile), current(), vector_function().counter
    builder.report_if(counter(_START) < 0, _NOT_CLEARED)
    address = place.address + Apply(INT64, lambda start: start.max(0), (counter(_START),))
    _store_bytes(place, address, register(src, "src"), counter(_SIZE))
    builder.assign(counter(_WAITING), as_index(0))
    _hold(_carrier(align_reg), address + counter(_SIZE))


@vf_op(FAMILY)
def squeeze_store_unalign_post(tile: TilePointer, align_reg: UnalignRegister, /) -> None:
    """Ends a chain of `squeeze_store_unalign` calls."""
    store_unalign_post(tile, align_reg)
