"""One call of an aten op as device work: its CPU kernel runs on CPU views of the same bytes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from jumar.device import footprints, streams
from jumar.device import memory as allocator
from jumar.device.history import Work
from jumar.device.streams import Card, Stream
from jumar.device.work import Task, Use, submit
from jumar.ir.outcome import Footprint
from jumar.torch import memory, random
from jumar.torch.memory import CPU, META, Backing
from jumar.torch.operands import WRITES, Operand
from jumar.torch.schemas import COPIES, Arguments, Picker, Schema, is_mask

backward_pass: Callable[[], int] = torch._C._current_graph_task_id


@functools.lru_cache(maxsize=16)
def _forward_streams(pass_number: int) -> frozenset[Stream]:
    """Those in use when a backward pass starts. Any other is one that its own code has chosen since."""
    with streams.lock:
        return frozenset(streams.current.streams).union(*(card.busy for card in streams.CARDS))


def map_items(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to an argument or a result, or to each item of it if it is a list or a tuple."""
    kind = type(value)
    return kind([map_items(function, item) for item in value]) if kind in (list, tuple) else function(value)


def tensors_in(result: object) -> list[torch.Tensor]:
    if isinstance(result, torch.Tensor):
        return [result]
    return [leaf for item in result for leaf in tensors_in(item)] if isinstance(result, list | tuple) else []


class Call:
    """`args` and `kwargs` hold an `Operand` for each device tensor, and nothing here holds the tensor."""

    def __init__(self, schema: Schema, args: Sequence[object], kwargs: Mapping[str, Any]) -> None:
        self.schema = schema
        self.operands: list[Operand] = []
        self.host_tensors: list[tuple[torch.Tensor, int]] = []  # the CPU's, with their roles
        self.results: list[Operand] = []  # the new tensors on the device
        self.value: Any = None  # what the CPU kernel returned
        self.is_download = False
        self._pinned: list[Use] = []
        self._written: list[tuple[torch.Tensor, Operand]] = []
        roles = schema.roles_for(args)
        self.args = [self._lower(value, role) for value, role in zip(args, roles.values(), strict=False)]
        self.kwargs = {name: self._lower(value, roles[name]) for name, value in kwargs.items()}
        self._target: torch.device | None = kwargs.get("device")
        if self._target is not None:
            # A copy that need not block would ask for pinned memory, which `pinning` provides.
            self.kwargs = {k: v for k, v in self.kwargs.items() if k not in ("pin_memory", "non_blocking")}
            self.kwargs["device"] = CPU if self._target.type == "npu" else self._target
        self._is_async = bool(kwargs.get("non_blocking") or (schema.packet in COPIES and args[-1] is True))

    def _lower(self, value: object, role: int) -> object:
        if isinstance(value, torch.Tensor):
            if value.is_cpu:
                self.host_tensors.append((value, role))
                return value
            operand = Operand(memory.backing_of(value.untyped_storage()), value, role)
            self.operands.append(operand)
            if role & WRITES:
                self._written.append((value, operand))
            return operand
        return [self._lower(item, role) for item in value] if type(value) is list else value

    def named(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Arguments:
        return dict(zip(self.schema.roles, args, strict=False), **kwargs)

    def submit(self) -> Any:
        """Gives what the op returns."""
        written, self._written = self._written, []
        card, others = self._cards()
        stream = streams.current.streams[card.index]
        blocks = self._waits_for_results()
        if others or backward_pass() >= 0:
            self._wait_as_torch_does(stream, others)
        if stream.capture:
            return self._capture(stream, written, blocks)
        submit(stream, Task(self.schema.label, self._given(), self.run, blocks))
        for other in others:
            streams.current.streams[other.index].wait(stream.record())
        return self._deliver(written)

    def _given(self) -> list[allocator.Allocation]:
        given = [operand.backing.allocation for operand in self.operands if operand.role]
        return given + [use.allocation for use in self._pinned]

    def _cards(self) -> tuple[Card, list[Card]]:
        """The card that does the work, which for a copy is the source's, and any others."""
        cards = [
            card for operand in self.operands if operand.role and (card := operand.backing.allocation.card)
        ]
        if self._target is not None and self._target.type == "npu":
            cards.insert(0, memory.card_of(self._target))
        card = cards[-1] if cards else self.operands[0].backing.allocation.card
        assert card
        others = [each for each in cards if each is not card]
        if others and self.schema.packet not in COPIES:
            self._refuse_devices(f"{others[0]} and {card}", f'Move one of the tensors with .to("{card}").')
        return card, others

    def _refuse_devices(self, devices: str, advice: str) -> None:
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but found at least two devices, {devices} "
            f"(in aten::{self.schema.name}). {advice}"
        )

    def _waits_for_results(self) -> bool:
        """Whether the host waits: for a value, a shape, or a copy that is not asynchronous and pinned."""
        schema = self.schema
        blocks = schema.gives_scalar or schema.finds_shape
        if self._target is not None and self._target.type == "cpu":
            self.is_download = blocks = schema.packet in COPIES
        for tensor, role in self.host_tensors:
            if not role or (not tensor.dim() and schema.packet not in COPIES):
                continue
            if not schema.takes_cpu:
                self._refuse_devices(
                    "npu and cpu", "Move the CPU tensor with .npu(), or the other with .cpu()."
                )
            self.is_download |= role & WRITES != 0
            storage = tensor.untyped_storage()
            pinned = allocator.find(storage.data_ptr())
            if pinned and pinned.is_pinned:
                backing = Backing(pinned, storage.nbytes(), storage.data_ptr() - pinned.address)
                self._pinned.append(Operand(backing, tensor, role).use())
            blocks |= not (self._is_async and pinned and pinned.is_pinned)
        if schema.packet == "index":
            blocks |= any(each is not None and is_mask(each) for each in self.args[1])  # type: ignore[attr-defined]
        return blocks

    def _wait_as_torch_does(self, stream: Stream, others: list[Card]) -> None:
        """A copy between cards waits for both. Autograd orders a backward pass after its forward one."""
        awaited = {streams.current.streams[card.index] for card in others}
        if backward_pass() >= 0 and stream in (forward := _forward_streams(backward_pass())):
            awaited |= {other for allocation in self._given() for other, _ in allocation.history} & forward
        for other in awaited - {stream}:
            stream.wait(other.record())

    def run(self, work: Work) -> list[Use]:
        schema = self.schema
        unpacked: dict[Backing, torch.UntypedStorage] = {}
        has_marks = bool(self.results)  # a replay fills those of the capture, which were unwritten
        for operand in self.operands:
            operand.open(unpacked)
            allocation = operand.backing.allocation
            has_marks = has_marks or allocation.marks is not None
            if operand.role and not self.is_download:
                allocation.was_given = True
        args, kwargs = self.on_host()
        if schema.picker:
            self._narrow(schema.picker, self.named(args, kwargs))
        if has_marks:
            from jumar.torch import marking

            leave_marks = marking.follow(self, work)
        if schema.is_random:
            with random.device_generator():
                self.value = schema.compute(*args, **kwargs)
        else:
            self.value = schema.compute(*args, **kwargs)
        assert work.stream
        self._take_results(work.stream, work)
        if has_marks:
            leave_marks()
        return [operand.use() for operand in self.operands + self.results if operand.role] + self._pinned

    def on_host(
        self, stand_in: Callable[[Operand], torch.Tensor] | None = None
    ) -> tuple[list[Any], dict[str, Any]]:
        def lifted(value: object) -> object:
            if type(value) is Operand:
                return stand_in(value) if stand_in else value.host
            return [lifted(item) for item in value] if type(value) is list else value

        return [lifted(value) for value in self.args], {name: lifted(v) for name, v in self.kwargs.items()}

    def _narrow(self, picker: Picker, given: Arguments) -> None:
        operand = self.args[0]
        if isinstance(operand, Operand) and operand.shape and not operand.backing.fractals:
            kept = {"self": torch.empty(operand.shape, device=META), "dim": given.get("dim")}
            kept |= {name: map_items(_cloned, given.get(name)) for name in ("index", "indices")}
            geometry = operand.view[1:6]
            operand.narrow = functools.cache(lambda: _picked(picker, kept, *geometry))

    def new_tensors(self, value: object) -> list[torch.Tensor]:
        """Those among a CPU kernel's results that are none of its arguments."""
        if self.is_download or (self._target is not None and self._target.type != "npu"):
            return []
        written = [operand.host for operand in self.operands if operand.role & WRITES]
        return [tensor for tensor in tensors_in(value) if not any(tensor is each for each in written)]

    def _take_results(self, stream: Stream, work: Work) -> None:
        taken = [operand.backing.allocation.address for operand in self.operands]
        for operand in self.operands:
            if operand.role & WRITES:
                operand.close()
                if not operand.backing.size and operand.host.numel():
                    operand.backing = memory.adopt(operand.host, stream, work.site)
        fresh = self.new_tensors(self.value)
        if self.results:
            for result, tensor in zip(self.results, fresh, strict=True):
                result.open({}).copy_(tensor)
            self.value = None
            return
        for tensor in fresh:
            backing = memory.adopt(tensor, stream, work.site, taken)
            assert backing.latest
            tensor = backing.latest[1]
            result = Operand(backing, tensor, WRITES)
            result.host, result.backing.allocation.was_given = tensor, True
            taken.append(result.backing.allocation.address)
            self.results.append(result)

    def _deliver(self, written: list[tuple[torch.Tensor, Operand]]) -> Any:
        """Turn the CPU kernel's result into the device's: written tensors are the caller's own."""
        for tensor, operand in written:
            storage = tensor.untyped_storage()
            if memory.backing_of(storage) is not operand.backing:
                memory.point_at(tensor, memory.storage_over(operand.backing), operand.host)
            elif operand.shape != tensor.shape or operand.strides != tensor.stride():
                memory.point_at(tensor, storage, operand.host)
        made = (memory.device_view(memory.storage_over(each.backing), each.host) for each in self.results)

        def delivered(value: object) -> object:
            if not isinstance(value, torch.Tensor):
                return value
            for tensor, operand in written:
                if operand.host is value:
                    return tensor
            return next(made, value)

        return map_items(delivered, self.value)

    def _capture(self, stream: Stream, written: list[tuple[torch.Tensor, Operand]], blocks: bool) -> Any:
        """Add the op to the graph. Its results exist at once, and each replay fills them."""
        refusal = RuntimeError(
            f"aten::{self.schema.name} cannot be captured in an NPUGraph: the host would have to read values "
            "that only a replay computes. Move it (.cpu(), .item(), print, nonzero, ...) out of the capture."
        )
        if self.is_download and blocks and not self._is_async:
            raise refusal
        if blocks and streams.current.capture and any(role for _, role in self.host_tensors):
            raise RuntimeError(
                f"`{self.schema.label}` cannot be captured in an NPUGraph (error code 107030): the host "
                "would wait for its copy. Make the tensor on the device before the capture, or copy pinned "
                "memory with non_blocking=True."
            )
        for operand in self.operands:
            operand.host = torch.empty_strided(
                operand.shape, operand.strides, dtype=operand.dtype, device=META
            )
        args, kwargs = self.on_host()
        try:
            is_copy = self.schema.name == "copy_"
            shapes = args[0] if is_copy else self.schema.overload(*args, **_with_device(kwargs, META))
        except RuntimeError as error:
            raise refusal from error
        own = {id(operand.host): tensor for tensor, operand in written}
        for tensor, operand in written:
            if operand.host.shape != tensor.shape:
                memory.resize(tensor, operand.host.shape)
                operand.backing = memory.backing_of(tensor.untyped_storage())
                operand.shape, operand.strides = tensor.shape, tensor.stride()
        for shape in self.new_tensors(shapes):
            like = torch.empty_strided(shape.shape, shape.stride(), dtype=shape.dtype, device=META)
            own[id(shape)] = memory.empty_as(like, stream.card)
            self.results.append(Operand(memory.backing_of(own[id(shape)].untyped_storage()), like, WRITES))
            self.results[-1].backing.allocation.was_given = True
        submit(stream, Task(self.schema.label, self._given(), self.run))
        return map_items(lambda value: own.get(id(value), value), shapes)


def _with_device(kwargs: dict[str, Any], device: torch.device) -> dict[str, Any]:
    return {**kwargs, "device": device} if "device" in kwargs else kwargs


def _cloned(value: object) -> object:
    return value.clone() if isinstance(value, torch.Tensor) else value


def _picked(
    picker: Picker,
    given: Arguments,
    offset: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    itemsize: int,
    start: int,
) -> Footprint:
    """The op picks from a tensor of offsets as it does from its operand. Whole axes make a run."""
    axes, pick = picker(given)
    rest = footprints.of_view(0, shape[axes:], strides[axes:], itemsize)
    if rest.spans:
        axes, rest = len(shape), Footprint(0, itemsize)
    offsets = torch.full(shape[:axes], offset, dtype=torch.int64, device=CPU)
    for axis, (size, stride) in enumerate(zip(shape[:axes], strides, strict=False)):
        offsets += (torch.arange(size, device=CPU) * stride).view(-1, *[1] * (axes - axis - 1))
    return footprints.of_runs(pick(offsets).numpy().ravel() * itemsize + start, rest.high)
