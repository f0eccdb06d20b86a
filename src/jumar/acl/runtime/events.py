"""The runtime functions for events."""

from __future__ import annotations

from jumar.acl.abi.enums import C_ENUMS, EventFlag
from jumar.acl.abi.handles import Resource, find
from jumar.acl.abi.status import AclError, Fault, Status
from jumar.acl.runtime.library import current_context, declare_with_timeout, find_stream, rt
from jumar.device import streams

_NAMELESS_SYNC = 4  # the runtime takes this bit too, though its header has no name for it
_WAITABLE = EventFlag.SYNC.value | EventFlag.EXTERNAL.value | _NAMELESS_SYNC
_COMBINABLE = 0xF


class Event(Resource, streams.Event):
    c_type = "aclrtEvent"

    def __init__(self, flags: int) -> None:
        super().__init__()
        self.flags = flags


def _unsupported(message: str) -> AclError:
    return AclError(message, Status.ACL_ERROR_RT_FEATURE_NOT_SUPPORT)


def _for_streams(handle: int) -> Event:
    event = find(handle, Event, "event")
    if not event.flags & _WAITABLE:
        raise _unsupported("No stream can wait for event, or reset it. Create it with ACL_EVENT_SYNC too.")
    return event


def _for_host(handle: int, name: str) -> Event:
    event = find(handle, Event, name)
    if event.flags == EventFlag.EXTERNAL:
        raise _unsupported(f"{name} was created with ACL_EVENT_EXTERNAL, so only streams can use it.")
    return event


def _create(flags: int) -> int:
    if flags != EventFlag.EXTERNAL and not 0 < flags <= _COMBINABLE:
        raise AclError(
            f"flag is {flags:#x}. Combine ACL_EVENT_SYNC, ACL_EVENT_CAPTURE_STREAM_PROGRESS and "
            "ACL_EVENT_TIME_LINE, or give ACL_EVENT_EXTERNAL alone.",
            Status.ACL_ERROR_RT_PARAM_INVALID,
        )
    current_context()
    return Event(flags).register()


rt("aclError aclrtCreateEventWithFlag(out aclrtEvent* event, uint32_t flag)")(_create)
rt("aclError aclrtCreateEventExWithFlag(out aclrtEvent* event, uint32_t flag)")(_create)


@rt("aclError aclrtCreateEvent(out aclrtEvent* event)")
def create_event() -> int:
    return _create(_COMBINABLE)


@rt("aclError aclrtDestroyEvent(aclrtEvent event)")
def destroy_event(handle: int) -> None:
    find(handle, Event, "event").release()


@rt("aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream)")
def record_event(handle: int, stream: int) -> None:
    find(handle, Event, "event").record_on(find_stream(stream))


@rt("aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream)")
def reset_event(handle: int, stream: int) -> None:
    event = _for_streams(handle)
    find_stream(stream)
    event.clock, event.seconds = {}, None


@rt("aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)")
def stream_wait_event(stream: int, handle: int) -> None:
    _for_streams(handle).hold_up(find_stream(stream))


@rt("aclError aclrtSynchronizeEvent(aclrtEvent event)")
def synchronize_event(handle: int) -> None:
    _for_host(handle, "event").synchronize()


declare_with_timeout(synchronize_event)


@rt("aclError aclrtQueryEventStatus(aclrtEvent event, out aclrtEventRecordedStatus* status)")
def query_event_status(handle: int) -> int:
    synchronize_event.body(handle)
    return C_ENUMS["aclrtEventRecordedStatus"]["ACL_EVENT_RECORDED_STATUS_COMPLETE"]


def _time_of(event: Event, name: str) -> float:
    if event.seconds is None:
        raise AclError(f"Record {name} with aclrtRecordEvent first.", Status.ACL_ERROR_RT_INTERNAL_ERROR)
    status = Status.ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID
    if not event.flags & EventFlag.TIME_LINE:
        raise AclError(f"{name} has no time stamp. Create it with ACL_EVENT_TIME_LINE.", status)
    if not event.is_finished:
        raise Fault(
            f"Wait for {name} first: on a card it has a time stamp only if its stream happens to be done.",
            "Call aclrtSynchronizeEvent or aclrtSynchronizeStream before this line.",
            status,
            passes=False,
        )
    return event.seconds


@rt("aclError aclrtEventElapsedTime(out float* ms, aclrtEvent startEvent, aclrtEvent endEvent)")
def event_elapsed_time(start: int, end: int) -> float:
    first, last = _for_host(start, "startEvent"), _for_host(end, "endEvent")
    return (_time_of(last, "endEvent") - _time_of(first, "startEvent")) * 1000
