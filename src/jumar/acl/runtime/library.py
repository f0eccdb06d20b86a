"""The runtime functions for the library, its device, contexts and streams."""

from __future__ import annotations

import contextlib
import json
import math
import struct
import sys
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from jumar.acl.abi import handles, notices
from jumar.acl.abi.enums import C_ENUMS, DataType
from jumar.acl.abi.handles import Resource, find
from jumar.acl.abi.status import AclError, Status, recent
from jumar.acl.abi.table import Function, declare
from jumar.acl.runtime import memory
from jumar.device import sites, streams
from jumar.device.sites import Dialect, Site
from jumar.device.streams import CARD_COUNT, CARDS, Card

base = partial(declare, "acl/acl_base.h")
rt = partial(declare, "acl/acl_rt.h")


class Context(Resource):
    c_type = "aclrtContext"

    def __init__(self, default_stream: streams.Stream) -> None:
        self.card = default_stream.card
        self.default_stream = default_stream
        self.users = 0  # of a device's default context: how often the device is set


class Stream(Resource):
    c_type = "aclrtStream"

    def __init__(self, context: Context) -> None:
        self.context = context
        self.queue = streams.Stream(context.card, self.register(), Dialect.PYACL)


class _Library:
    initialized = False
    finalized = False

    def __init__(self) -> None:
        self.default_contexts: dict[Card, Context] = {}
        self.peers: set[tuple[Card, Card]] = set()  # from which card copies may go to which


class _Thread(threading.local):
    context: Context | None = None


library = _Library()
_thread = _Thread()


def _enter(context: Context | None) -> None:
    _thread.context = context
    if context:
        streams.current.card = context.card


def current_context() -> Context:
    context = _thread.context
    if context is not None and context.alive and context.card is streams.current.card:
        return context
    if streams.framework.sets_cards:
        set_device.body(streams.current_card().index)
        return current_context()
    raise AclError(
        "This thread has no context. Call aclrtSetDevice first, in each thread that uses the device.",
        Status.ACL_ERROR_RT_CONTEXT_NULL,
    )


@contextlib.contextmanager
def context_kept() -> Iterator[None]:
    """The thread gets its present context back afterwards, if it has one."""
    before = _thread.context
    try:
        yield
    finally:
        if before and before.alive:
            _enter(before)


def _require_current(stream: Stream) -> None:
    if stream.context is not current_context():
        raise AclError(
            f"stream belongs to another context, on device {stream.context.card.index}. Make that one "
            "current first, with aclrtSetDevice or aclrtSetCurrentContext.",
            Status.ACL_ERROR_RT_STREAM_CONTEXT,
        )


def find_stream(handle: int, of_any_context: bool = False) -> streams.Stream:
    """One of the host API's own, or of torch's."""
    context = current_context()
    if not handle:
        return context.default_stream
    found = streams.by_handle(handle)
    if found and found.dialect is Dialect.TORCH:
        return found
    stream = find(handle, Stream, "stream")
    if not stream.context.alive:
        raise AclError(
            "stream ended with its context, at aclrtDestroyContext or aclrtResetDevice. Create a new stream.",
            Status.ACL_ERROR_RT_STREAM_CONTEXT,
        )
    if not of_any_context:
        _require_current(stream)
    return stream.queue


def find_card(device: int) -> Card:
    if device not in range(CARD_COUNT):
        raise AclError(
            f"There is no device {device}, only 0 to {CARD_COUNT - 1}.", Status.ACL_ERROR_RT_INVALID_DEVICEID
        )
    return CARDS[device]


def require_zero(**reserved: int) -> None:
    for name, value in reserved.items():
        if value:
            raise AclError(f"{name} is {value}, but it is reserved and must be 0.")


def _read_configuration(path: str | None) -> None:
    if not path:
        return
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        settings = json.loads(text) if text.strip() else {}
    except (OSError, ValueError) as error:
        raise AclError(f"Cannot read {path}: {error}.", Status.ACL_ERROR_INVALID_FILE) from None
    if settings:
        notices.warn(f"The settings in {path} have no effect.", "Jumar has no dump or profiling settings.")


def _warn_of_leaks() -> None:
    """One warning for each line, which is all that a report tells apart, and one for all unknown lines."""
    defaults = library.default_contexts.values()
    leaks = [(r.origin, r.c_type, 0) for r in handles.live.values() if r not in defaults]
    leaks += [
        (b.site, f"aclrtMalloc{'Host' * b.is_pinned} block", b.size - b.slack) for b in memory.owned.values()
    ]
    lines: dict[Site, dict[str, list[int]]] = {}
    for origin, kind, size in leaks:
        lines.setdefault(sites.locate(origin) or 0, {}).setdefault(kind, []).append(size)
    for line, kinds in lines.items():
        amounts = (
            f"{len(sizes)} {kind}{'s' * (len(sizes) > 1)}" + (f" ({sum(sizes)} bytes)" if any(sizes) else "")
            for kind, sizes in kinds.items()
        )
        notices.warn(
            f"Leak: {', '.join(amounts)} not released at aclFinalize.",
            "Destroy or free what this line creates before calling aclFinalize."
            if line
            else "Destroy or free them before calling aclFinalize. Compile with -g to see their lines.",
            at=line,
        )


@declare("acl/acl.h", "aclError aclInit(const char* configPath)")
def init(path: str | None = None) -> None:
    if library.initialized:
        raise AclError("The library is already initialised.", Status.ACL_ERROR_REPEAT_INITIALIZE)
    _read_configuration(path)
    try:
        notices.begin()
    except ValueError as error:
        print(f"jumar: {error}", file=sys.stderr)  # the program knows nothing of these options
        raise AclError(f"{error}.") from None
    library.initialized, library.finalized = True, False


@declare("acl/acl.h", "aclError aclFinalize()")
def finalize() -> None:
    if library.finalized:
        raise AclError("The library is already finalised.", Status.ACL_ERROR_REPEAT_FINALIZE)
    for card in CARDS:
        card.synchronize()
    _warn_of_leaks()
    library.initialized, library.finalized = False, True


@declare("aclnn/aclnn_base.h", "aclnnStatus aclnnInit(const char* configPath)")
def nn_init(path: str | None = None) -> None:
    _read_configuration(path)


@declare("aclnn/aclnn_base.h", "aclnnStatus aclnnFinalize()")
def nn_finalize() -> None:
    """aclnnInit acquires nothing."""


@base("const char* aclGetRecentErrMsg()")
def get_recent_err_msg() -> str | None:
    message, recent.message = recent.message, None
    return message


@base("const char* aclrtGetSocName()")
def get_soc_name() -> str:
    from jumar.runtime.platform import device_name

    return device_name()


@base("size_t aclDataTypeSize(aclDataType dataType)")
def data_type_size(dtype: int) -> int:
    return -(-DataType(dtype).bits // 8)


@base("aclFloat16 aclFloatToFloat16(float value)")
def float_to_float16(value: float) -> int:
    try:
        return int.from_bytes(struct.pack("<e", value), "little")
    except OverflowError:
        return float_to_float16.body(math.copysign(math.inf, value))


@base("float aclFloat16ToFloat(aclFloat16 value)")
def float16_to_float(bits: int) -> float:
    return struct.unpack("<e", bits.to_bytes(2, "little"))[0]


@rt("aclError aclrtGetDeviceCount(out uint32_t* count)")
def get_device_count() -> int:
    return CARD_COUNT


@rt("aclError aclrtGetRunMode(out aclrtRunMode* runMode)")
def get_run_mode() -> int:
    return C_ENUMS["aclrtRunMode"]["ACL_HOST"]


@rt("aclError aclrtSetDevice(int32_t deviceId)")
def set_device(device: int) -> None:
    card = find_card(device)
    if card not in library.default_contexts:
        library.default_contexts[card] = Context(card.default_stream)
        library.default_contexts[card].register()
    library.default_contexts[card].users += 1
    _enter(library.default_contexts[card])


@rt("aclError aclrtGetDevice(out int32_t* deviceId)")
def get_device() -> int:
    return current_context().card.index


def _reset(card: Card, is_forced: bool) -> None:
    if context := library.default_contexts.get(card):
        context.users -= 1
        if is_forced or not context.users:
            card.synchronize()
            library.default_contexts.pop(card).release()


@rt("aclError aclrtResetDevice(int32_t deviceId)")
def reset_device(device: int) -> None:
    _reset(find_card(device), is_forced=False)


@rt("aclError aclrtResetDeviceForce(int32_t deviceId)")
def reset_device_force(device: int) -> None:
    """However often the device was set."""
    _reset(find_card(device), is_forced=True)


@rt("aclError aclrtSynchronizeDevice()")
def synchronize_device() -> None:
    current_context().card.synchronize()


def _pair(device: int, peer: int) -> tuple[Card, Card]:
    if device == peer:
        raise AclError(f"peerDeviceId is {peer}, which is the device itself.")
    return find_card(device), find_card(peer)


@rt("aclError aclrtDeviceCanAccessPeer(out int32_t* canAccessPeer, int32_t deviceId, int32_t peerDeviceId)")
def can_access_peer(device: int, peer: int) -> int:
    """All the cards are linked."""
    _pair(device, peer)
    return 1


@rt("aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags)")
def enable_peer_access(peer: int, flags: int) -> None:
    require_zero(flags=flags)
    library.peers.add(_pair(get_device.body(), peer))


@rt("aclError aclrtDeviceDisablePeerAccess(int32_t peerDeviceId)")
def disable_peer_access(peer: int) -> None:
    library.peers.discard(_pair(get_device.body(), peer))


@rt("aclError aclrtCreateContext(out aclrtContext* context, int32_t deviceId)")
def create_context(device: int) -> int:
    context = Context(streams.Stream(find_card(device), 0, Dialect.PYACL))
    _enter(context)
    return context.register()


@rt("aclError aclrtDestroyContext(aclrtContext context)")
def destroy_context(handle: int) -> None:
    context = find(handle, Context, "context")
    if context in library.default_contexts.values():
        raise AclError("context is the device's default context, which aclrtResetDevice releases.")
    context.default_stream.synchronize()
    context.release()
    if _thread.context is context:
        _enter(library.default_contexts.get(context.card))


@rt("aclError aclrtSetCurrentContext(aclrtContext context)")
def set_current_context(handle: int) -> None:
    _enter(find(handle, Context, "context"))


@rt("aclError aclrtGetCurrentContext(out aclrtContext* context)")
def get_current_context() -> int:
    return current_context().handle


@rt("aclError aclrtCreateStream(out aclrtStream* stream)")
def create_stream() -> int:
    return Stream(current_context()).handle


@rt("aclError aclrtCreateStreamWithConfig(out aclrtStream* stream, uint32_t priority, uint32_t flag)")
def create_stream_with_config(priority: int, flag: int) -> int:
    return create_stream.body()


def end_stream(handle: int) -> None:
    stream = find(handle, Stream, "stream")
    stream.queue.synchronize()
    stream.release()


def _destroy_stream(handle: int) -> None:
    stream = find(handle, Stream, "stream")
    if stream.context.alive:
        _require_current(stream)
    end_stream(handle)


destroy_stream = rt("aclError aclrtDestroyStream(aclrtStream stream)")(_destroy_stream)
rt("aclError aclrtDestroyStreamForce(aclrtStream stream)")(_destroy_stream)


@rt("aclError aclrtSynchronizeStream(aclrtStream stream)")
def synchronize_stream(handle: int) -> None:
    find_stream(handle, of_any_context=True).synchronize()


@rt("aclError aclrtStreamQuery(aclrtStream stream, out aclrtStreamStatus* status)")
def stream_query(handle: int) -> int:
    synchronize_stream.body(handle)
    return C_ENUMS["aclrtStreamStatus"]["ACL_STREAM_STATUS_COMPLETE"]


def declare_with_timeout(wait: Function) -> None:
    """Work has run by the time that it is queued, so no wait is ever too long."""

    def body(*given: int) -> None:
        if given[-1] < -1 or given[-1] == 0:
            raise AclError(
                f"timeout is {given[-1]}; it must be positive, or -1 for no limit.",
                Status.ACL_ERROR_RT_PARAM_INVALID,
            )
        wait.body(*given[:-1])

    parameters = "".join(f"{p.ctype} {p.name}, " for p in wait.parameters)
    rt(f"aclError {wait.name}WithTimeout({parameters}int32_t timeout)")(body)


declare_with_timeout(synchronize_device)
declare_with_timeout(synchronize_stream)
