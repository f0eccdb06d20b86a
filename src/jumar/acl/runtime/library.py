"""The runtime functions for the library, its device, contexts, streams and events."""

from __future__ import annotations

import json
import math
import struct
import sys
import threading
import time
from functools import partial
from pathlib import Path

from jumar.acl.abi import handles, notices
from jumar.acl.abi.enums import C_ENUMS, DataType
from jumar.acl.abi.handles import Resource, find
from jumar.acl.abi.status import AclError, Status, recent
from jumar.acl.abi.table import Function, declare
from jumar.acl.runtime import streams
from jumar.acl.runtime.memory import TORCH_MEMORY, heap
from jumar.acl.runtime.streams import Event, Stream, TorchStream

base = partial(declare, "acl/acl_base.h")
rt = partial(declare, "acl/acl_rt.h")

DEVICE_COUNT = 1
_TORCH_HANDLES = 2**32


class Context(Resource):
    c_type = "aclrtContext"

    def __init__(self) -> None:
        self.default_stream = Stream()


class _Library:
    initialized = False
    finalized = False
    default_context: Context | None = None
    device_users = 0


class _Thread(threading.local):
    context: Context | None = None


library = _Library()
_thread = _Thread()


def current_context() -> Context:
    if _thread.context is not None and _thread.context.alive:
        return _thread.context
    if TORCH_MEMORY in sys.modules:
        set_device.body(0)  # as torch_npu has, in a program that uses it
        return current_context()
    if library.default_context is None:
        raise AclError(
            "This thread has no context. Call aclrtSetDevice first.", Status.ACL_ERROR_RT_CONTEXT_NULL
        )
    notices.warn(
        "This thread has no context of its own; it borrows the device's default one.",
        "Call aclrtSetDevice or aclrtSetCurrentContext in each thread that uses the device.",
    )
    _thread.context = library.default_context
    return _thread.context


def find_stream(handle: int) -> Stream:
    context = current_context()
    if TORCH_MEMORY in sys.modules and handle < _TORCH_HANDLES:
        return TorchStream()
    stream = find(handle, Stream, "stream") if handle else context.default_stream
    if stream.context is not None and not stream.context.alive:
        raise AclError(
            "stream ended with its context, at aclrtDestroyContext or aclrtResetDevice. Create a new stream.",
            Status.ACL_ERROR_RT_STREAM_CONTEXT,
        )
    return stream


def _synchronize_all() -> None:
    for resource in handles.live.values():
        stream = resource.default_stream if isinstance(resource, Context) else resource
        if isinstance(stream, Stream):
            stream.synchronize()


def _check_device(device: int) -> None:
    if device not in range(DEVICE_COUNT):
        raise AclError(f"There is no device {device}, only device 0.", Status.ACL_ERROR_RT_INVALID_DEVICEID)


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
    leaks = [(r.origin, r.c_type, 0) for r in handles.live.values() if r is not library.default_context]
    leaks += [(b.origin, f"aclrtMalloc{'' if b.on_device else 'Host'} block", b.size) for b in heap.live()]
    lines: dict[notices.Origin, dict[str, list[int]]] = {}
    for origin, kind, size in leaks:
        lines.setdefault(notices.locate(origin) or 0, {}).setdefault(kind, []).append(size)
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
    _synchronize_all()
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
    return DEVICE_COUNT


@rt("aclError aclrtGetRunMode(out aclrtRunMode* runMode)")
def get_run_mode() -> int:
    return C_ENUMS["aclrtRunMode"]["ACL_HOST"]


@rt("aclError aclrtSetDevice(int32_t deviceId)")
def set_device(device: int) -> None:
    _check_device(device)
    if library.default_context is None:
        library.default_context = Context()
        library.default_context.register()
    library.device_users += 1
    _thread.context = library.default_context


@rt("aclError aclrtGetDevice(out int32_t* deviceId)")
def get_device() -> int:
    current_context()
    return 0


@rt("aclError aclrtResetDevice(int32_t deviceId)")
def reset_device(device: int) -> None:
    _check_device(device)
    library.device_users = max(library.device_users - 1, 0)
    if library.default_context is not None and not library.device_users:
        _synchronize_all()
        library.default_context.release()
        library.default_context = None


@rt("aclError aclrtResetDeviceForce(int32_t deviceId)")
def reset_device_force(device: int) -> None:
    """However often the device was set."""
    _check_device(device)
    library.device_users = 0
    reset_device.body(device)


@rt("aclError aclrtSynchronizeDevice()")
def synchronize_device() -> None:
    current_context()
    _synchronize_all()


@rt("aclError aclrtCreateContext(out aclrtContext* context, int32_t deviceId)")
def create_context(device: int) -> int:
    _check_device(device)
    _thread.context = Context()
    return _thread.context.register()


@rt("aclError aclrtDestroyContext(aclrtContext context)")
def destroy_context(handle: int) -> None:
    context = find(handle, Context, "context")
    if context is library.default_context:
        raise AclError("context is the device's default context, which aclrtResetDevice releases.")
    context.default_stream.synchronize()
    context.release()
    if _thread.context is context:
        _thread.context = library.default_context


@rt("aclError aclrtSetCurrentContext(aclrtContext context)")
def set_current_context(handle: int) -> None:
    _thread.context = find(handle, Context, "context")


@rt("aclError aclrtGetCurrentContext(out aclrtContext* context)")
def get_current_context() -> int:
    return current_context().handle


@rt("aclError aclrtCreateStream(out aclrtStream* stream)")
def create_stream() -> int:
    return Stream(current_context()).register()


@rt("aclError aclrtCreateStreamWithConfig(out aclrtStream* stream, uint32_t priority, uint32_t flag)")
def create_stream_with_config(priority: int, flag: int) -> int:
    return create_stream.body()


@rt("aclError aclrtDestroyStream(aclrtStream stream)")
def destroy_stream(handle: int) -> None:
    stream = find(handle, Stream, "stream")
    stream.synchronize()
    stream.release()


@rt("aclError aclrtSynchronizeStream(aclrtStream stream)")
def synchronize_stream(handle: int) -> None:
    find_stream(handle).synchronize()


@rt("aclError aclrtStreamQuery(aclrtStream stream, out aclrtStreamStatus* status)")
def stream_query(handle: int) -> int:
    find_stream(handle).synchronize()
    return C_ENUMS["aclrtStreamStatus"]["ACL_STREAM_STATUS_COMPLETE"]


@rt("aclError aclrtCreateEvent(out aclrtEvent* event)")
def create_event() -> int:
    current_context()
    return Event().register()


@rt("aclError aclrtCreateEventWithFlag(out aclrtEvent* event, uint32_t flag)")
def create_event_with_flag(flag: int) -> int:
    return create_event.body()


rt("aclError aclrtCreateEventExWithFlag(out aclrtEvent* event, uint32_t flag)")(create_event_with_flag.body)
rt("aclError aclrtDestroyStreamForce(aclrtStream stream)")(destroy_stream.body)


@rt("aclError aclrtDestroyEvent(aclrtEvent event)")
def destroy_event(handle: int) -> None:
    find(handle, Event, "event").release()


@rt("aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream)")
def record_event(handle: int, stream: int) -> None:
    event = find(handle, Event, "event")
    event.clock, event.time = dict(find_stream(stream).clock), time.perf_counter()


@rt("aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream)")
def reset_event(handle: int, stream: int) -> None:
    event = find(handle, Event, "event")
    find_stream(stream)
    event.clock, event.time = {}, None


@rt("aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)")
def stream_wait_event(stream: int, handle: int) -> None:
    find_stream(stream).wait(find(handle, Event, "event").clock)


@rt("aclError aclrtSynchronizeEvent(aclrtEvent event)")
def synchronize_event(handle: int) -> None:
    streams.finish(find(handle, Event, "event").clock)


def _with_timeout(wait: Function) -> None:
    """Work has run by the time that it is queued, so no wait is ever too long."""
    parameters = "".join(f"{p.ctype} {p.name}, " for p in wait.parameters)
    rt(f"aclError {wait.name}WithTimeout({parameters}int32_t timeout)")(lambda *given: wait.body(*given[:-1]))


for _wait in (synchronize_device, synchronize_stream, synchronize_event):
    _with_timeout(_wait)


@rt("aclError aclrtQueryEventStatus(aclrtEvent event, out aclrtEventRecordedStatus* status)")
def query_event_status(handle: int) -> int:
    synchronize_event.body(handle)
    return C_ENUMS["aclrtEventRecordedStatus"]["ACL_EVENT_RECORDED_STATUS_COMPLETE"]


@rt("aclError aclrtEventElapsedTime(out float* ms, aclrtEvent startEvent, aclrtEvent endEvent)")
def event_elapsed_time(start: int, end: int) -> float:
    began, ended = find(start, Event, "startEvent").time, find(end, Event, "endEvent").time
    if began is None or ended is None:
        raise AclError("Record both events with aclrtRecordEvent first.")
    return (ended - began) * 1000
