"""The order of work on streams.

Work runs when it is queued, which is one of the orders that a device may choose. It still counts as
pending until the program has waited for it, so that code which relies on it any earlier is caught.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jumar.acl.abi import notices
from jumar.acl.abi.handles import Resource
from jumar.acl.abi.status import AclError
from jumar.acl.runtime.memory import Block, Span


class Use(NamedTuple):
    span: Span
    writes: bool


class Task(NamedTuple):
    number: int
    name: str
    origin: notices.Origin


Clock = dict["Stream", int]
History = dict["Stream", dict[Use, Task]]


class Stream(Resource):
    c_type = "aclrtStream"

    def __init__(self, context: Resource | None = None) -> None:
        self.context = context
        # For each stream, how many of its tasks come before this stream's next one.
        self.clock: Clock = {self: 0}
        self.finished = 0

    def wait(self, clock: Clock) -> None:
        for stream, number in clock.items():
            self.clock[stream] = max(self.clock.get(stream, 0), number)

    def synchronize(self) -> None:
        finish(self.clock)
        self.clock = {self: self.clock[self]}

    def enqueue(self, name: str, uses: Sequence[Use]) -> None:
        warn_of_races(
            name, uses, self.clock, "Order the streams with aclrtRecordEvent and aclrtStreamWaitEvent."
        )
        self.clock[self] += 1
        task = Task(self.clock[self], name, notices.origin())
        for use in uses:
            tasks = use.span.block.history.setdefault(self, {})
            tasks.pop(use, None)  # keeps the tasks in the order of their numbers
            tasks[use] = task


class TorchStream(Stream):
    """A stream of torch's. The program waits for it through torch, unseen here, so nothing stays pending."""

    def enqueue(self, name: str, uses: Sequence[Use]) -> None:
        pass


class Event(Resource):
    c_type = "aclrtEvent"

    def __init__(self) -> None:
        self.clock: Clock = {}
        self.time: float | None = None


def finish(clock: Clock) -> None:
    """The host has waited for everything up to `clock`."""
    for stream, number in clock.items():
        stream.finished = max(stream.finished, number)


def _pending(block: Block, ordered: Clock) -> Iterator[tuple[Use, Task]]:
    """Uses of `block` that the host has not waited for and that `ordered` does not cover, newest first."""
    for stream, tasks in list(block.history.items()):
        if next(reversed(tasks.values())).number <= stream.finished:
            del block.history[stream]
            continue
        settled = max(stream.finished, ordered.get(stream, 0))
        for use, task in reversed(tasks.items()):
            if task.number <= settled:
                break
            yield use, task


def _conflict(first: Use, second: Use) -> bool:
    a, b = first.span, second.span
    return (first.writes or second.writes) and a.dense and b.dense and a.start < b.end and b.start < a.end


def warn_of_races(name: str, uses: Sequence[Use], ordered: Clock, hint: str) -> None:
    for use in uses:
        for earlier, task in _pending(use.span.block, ordered):
            if _conflict(use, earlier):
                notices.warn(
                    f"{name} {'writes' if use.writes else 'reads'} {use.span.block} while {task.name}, "
                    f"queued at {notices.describe(task.origin)}, may still "
                    f"{'write' if earlier.writes else 'read'} it.",
                    hint,
                    kind="race",
                )
                return


def require_idle(block: Block) -> None:
    for _, task in _pending(block, {}):
        raise AclError(f"{task.name} is queued and still needs {block}. Call aclrtSynchronizeStream first.")


def is_needed(block: Block) -> bool:
    return any(_pending(block, {}))
