"""The `hccl` backend of torch.distributed. Gloo carries the bytes between processes, with their marks.

Each collective is one exchange in which every rank sends a tensor, or none, to every rank. A reduction then
combines what came, in the order of the ranks. It is work on a stream of the group's own, which waits for the
caller's stream; the caller's stream waits for it only at `wait()`.
"""

from __future__ import annotations

import functools
import math
import os
import zlib
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from jumar.device import streams, verdicts
from jumar.device.history import Work
from jumar.device.work import Task, Use, submit
from jumar.torch import memory, parcels
from jumar.torch.operands import READS, WRITES, Operand, operand_of

Tensors = Sequence[torch.Tensor | None]

_UNTIL_WAIT = "Call wait() on the handle that the collective returned, before this line."


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    """torch_npu takes strided tensors only in the lists that it gathers into, or scatters from."""
    layouts = torch.contiguous_format, torch.channels_last, torch.channels_last_3d
    if not any(tensor.is_contiguous(memory_format=layout) for layout in layouts):
        raise RuntimeError("Tensors must be contiguous")
    return tensor


class Handle(dist.Work):
    """The result is pending until `wait()`. `finish` ends a transfer that is still under way."""

    def __init__(
        self, stream: streams.Stream, outputs: list[torch.Tensor], finish: Callable[[], None]
    ) -> None:
        super().__init__()
        self._card, self._outputs, self._finish = stream.card, outputs, finish
        self._done = streams.Event()
        self._done.record_on(stream)

    def wait(self, timeout: timedelta | None = None) -> bool:
        self._finish()
        self._done.hold_up(streams.current.streams[self._card.index])
        return True

    def is_completed(self) -> bool:
        """Whoever is told so has waited for it."""
        self._finish()
        self._done.synchronize()
        return True

    def result(self) -> list[torch.Tensor]:
        return self._outputs

    def get_future(self) -> torch.futures.Future[list[torch.Tensor]]:
        """It is complete at once, so its callbacks run on a stream that has waited."""
        self.wait()
        future: torch.futures.Future[list[torch.Tensor]] = torch.futures.Future()
        future.set_result(self._outputs)
        return future


# Sends and receives that are under way, with what ends each.
_under_way: dict[Callable[[], None], Work] = {}


def _finish_awaited() -> None:
    """The host may wait for a transfer by waiting for its whole card."""
    for finish, work in list(_under_way.items()):
        if work.stream and work.epoch <= work.stream.finished:
            finish()


streams.after_waits.append(_finish_awaited)


class Group(dist.ProcessGroup):
    def __init__(self, store: dist.Store, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)  # type: ignore[call-arg, arg-type]
        self._gloo: Any = dist.ProcessGroupGloo(store, rank, size, timeout)
        self._ranks = range(size)
        self._streams: dict[streams.Card, streams.Stream] = {}
        self._name = ""
        self._shares_card = False

    def getBackendName(self) -> str:
        return "hccl"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    _set_group_name = setGroupName
    group_name = property(getGroupName)  # type: ignore[assignment]
    _device_types = property(lambda self: [torch.device("npu")])  # type: ignore[assignment]

    def _operands(self, tensors: Tensors, role: int) -> list[Operand | None]:
        for tensor in tensors:
            if tensor is not None and tensor.device.type != "npu":
                raise RuntimeError(f"The hccl backend takes npu tensors, not one on {tensor.device}.")
        made = {id(tensor): operand_of(tensor, role) for tensor in tensors if tensor is not None}
        return [made.get(id(tensor)) for tensor in tensors]

    def _submit(
        self, name: str, operands: Sequence[Operand | None], run: Callable[[Work], None]
    ) -> streams.Stream:
        present = [operand for operand in dict.fromkeys(operands) if operand]
        given = [operand.backing.allocation for operand in present]
        card, *others = {allocation.card for allocation in given if allocation.card} or {
            streams.current_card()
        }
        if others:
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but found {card} and {others[0]}."
            )
        if card not in self._streams:
            self._streams[card] = streams.Stream(card)
            self._streams[card].ending = _UNTIL_WAIT
        stream, ready = self._streams[card], streams.Event()
        ready.record_on(streams.current.streams[card.index])
        ready.hold_up(stream)
        for allocation in given:  # as the real group does, so that a tensor may die before the wait
            allocation.recorded |= {stream}

        def run_and_declare(work: Work) -> list[Use]:
            run(work)
            return [operand.use() for operand in present]

        submit(stream, Task(name, given, run_and_declare))
        return stream

    def _exchange(self, name: str, sent: Tensors, received: Tensors, reduction: Any = None) -> Handle:
        """Both go by rank. With a `reduction`, all that are received are one tensor."""
        if len(sent) != len(self._ranks) or len(received) != len(self._ranks):
            raise ValueError(f"{name} needs one tensor for each of the group's {len(self._ranks)} ranks.")
        sources, targets = self._operands(sent, READS), self._operands(received, WRITES)
        combine = None if reduction is None else parcels.combiner(reduction)

        types = sorted({str(each.dtype) for each in (*sources, *targets) if each})
        call = f"{name} of {' and '.join(types) or 'nothing'}{f' by {reduction.op.name}' if combine else ''}"

        def run(work: Work) -> None:
            outgoing = [parcels.pack(source) for source in sources]
            sizes = [parcels.size_for(target) for target in targets]
            self._check_agreement(work, call, [len(parcel) for parcel in outgoing], sizes)
            incoming = torch.empty(sum(sizes), dtype=torch.uint8, device=memory.CPU)
            self._gloo.alltoall_base(
                incoming, torch.cat(outgoing), sizes, [len(each) for each in outgoing]
            ).wait()
            if combine and targets[0]:
                parcels.reduce(work, targets[0], incoming.split(sizes), combine)
                return
            for target, parcel in zip(targets, incoming.split(sizes), strict=True):
                if target:
                    parcels.unpack(work, target, parcel)

        outputs = list({id(tensor): tensor for tensor in received if tensor is not None}.values())
        return Handle(self._submit(name, [*sources, *targets], run), outputs, lambda: None)

    def _check_agreement(self, work: Work, call: str, outgoing: list[int], incoming: list[int]) -> None:
        """Gloo would abort the process, or mix up the calls. Every rank sees all, so all raise together."""
        assert work.stream
        card = f"{work.stream.card} of {os.uname().nodename} {os.environ.get('ASCEND_RT_VISIBLE_DEVICES')}"
        digests = [zlib.crc32(text.encode()) for text in (call, card)]
        own = torch.tensor([*digests, *outgoing, *incoming], device=memory.CPU)
        every = [torch.empty_like(own) for _ in self._ranks]
        self._gloo.allgather([every], [own]).wait()
        calls, cards, sent, expected = torch.stack(every).split([1, 1, len(outgoing), len(incoming)], dim=1)
        advice = "Every rank must make the same call, with sizes and types that match."
        for other, _ in (calls != digests[0]).nonzero().tolist():
            raise RuntimeError(f"Rank {self.rank()} calls {call}, and rank {other} does not. {advice}")
        for sender, receiver in (sent != expected.T).nonzero().tolist():
            raise RuntimeError(
                f"{work.name}: what rank {sender} sends is not what rank {receiver} expects. {advice}"
            )
        first = cards.flatten().tolist().index(digests[1])
        if first != self.rank() and not self._shares_card and work.name != "barrier":
            self._shares_card = True
            verdicts.report_shared_card(work, first, self.rank())

    def _at(self, rank: int, tensor: torch.Tensor | None) -> Tensors:
        return [_dense(tensor) if each == rank and tensor is not None else None for each in self._ranks]

    def _all(self, tensor: torch.Tensor | None, if_rank: int | None = None) -> Tensors:
        is_wanted = if_rank in (None, self.rank())
        return [_dense(tensor) if is_wanted and tensor is not None else None] * len(self._ranks)

    def _parts(self, tensor: torch.Tensor, rows: Sequence[int] = ()) -> Tensors:
        if not tensor.is_contiguous():
            raise RuntimeError("Tensors must be contiguous")
        if rows:
            return tensor.view(-1).split([count * math.prod(tensor.shape[1:]) for count in rows])
        if tensor.numel() % len(self._ranks):
            raise ValueError(
                f"A tensor of {tensor.numel()} elements does not divide among {len(self._ranks)} ranks."
            )
        return tensor.view(len(self._ranks), tensor.numel() // len(self._ranks)).unbind()

    # torch calls these by name, with signatures that its stubs spell as overloads.
    def allreduce(self, tensors: Any, opts: Any = None) -> Handle:  # type: ignore[override]
        reduction = opts.reduceOp if opts else dist.ReduceOp(dist.ReduceOp.SUM)
        return self._exchange("all_reduce", self._all(tensors[0]), self._all(tensors[0]), reduction)

    def reduce(self, tensors: Any, opts: Any) -> Handle:  # type: ignore[override]
        sent, received = self._at(opts.rootRank, tensors[0]), self._all(tensors[0], opts.rootRank)
        return self._exchange("reduce", sent, received, opts.reduceOp)

    def broadcast(self, tensors: Any, opts: Any) -> Handle:  # type: ignore[override]
        is_root = opts.rootRank == self.rank()
        sent = [*self._all(tensors[0], opts.rootRank)]
        sent[opts.rootRank] = None
        return self._exchange("broadcast", sent, self._at(opts.rootRank, None if is_root else tensors[0]))

    def allgather(self, outputs: Any, inputs: Any, opts: Any = None) -> Handle:  # type: ignore[override]
        return self._exchange("all_gather", self._all(inputs[0]), outputs[0])

    def all_gather_single(self, output: Any, input: Any, opts: Any = None) -> Handle:  # type: ignore[override]
        return self._exchange("all_gather", self._all(input), self._parts(output))

    def gather(self, outputs: Any, inputs: Any, opts: Any) -> Handle:  # type: ignore[override]
        received = outputs[0] if outputs else self._all(None)
        return self._exchange("gather", self._at(opts.rootRank, inputs[0]), received)

    def scatter(self, outputs: Any, inputs: Any, opts: Any) -> Handle:  # type: ignore[override]
        sent = inputs[0] if inputs else self._all(None)
        return self._exchange("scatter", sent, self._at(opts.rootRank, outputs[0]))

    def reduce_scatter(self, outputs: Any, inputs: Any, opts: Any) -> Handle:  # type: ignore[override]
        return self._exchange("reduce_scatter", inputs[0], self._all(outputs[0]), opts.reduceOp)

    def reduce_scatter_single(self, output: Any, input: Any, opts: Any) -> Handle:  # type: ignore[override]
        return self._exchange("reduce_scatter", self._parts(input), self._all(output), opts.reduceOp)

    def alltoall(self, outputs: Any, inputs: Any, opts: Any = None) -> Handle:  # type: ignore[override]
        return self._exchange("all_to_all", [*map(_dense, inputs)], [*map(_dense, outputs)])

    def all_to_all_single(  # type: ignore[override]
        self, output: Any, input: Any, output_rows: list[int], input_rows: list[int], opts: Any = None
    ) -> Handle:
        return self._exchange("all_to_all", self._parts(input, input_rows), self._parts(output, output_rows))

    # Their names before torch 2.13.
    _allgather_base, _reduce_scatter_base = all_gather_single, reduce_scatter_single  # type: ignore[assignment]
    alltoall_base = all_to_all_single  # type: ignore[assignment]

    def barrier(self, opts: Any = None) -> Handle:  # type: ignore[override]
        handle = self._exchange("barrier", self._all(None), self._all(None))
        streams.current_card().synchronize()
        return handle

    def send(self, tensors: Any, peer: int, tag: int) -> Handle:
        return self._transfer("send", tensors[0], READS, lambda parcel: self._gloo.send([parcel], peer, tag))

    def recv(self, tensors: Any, peer: int, tag: int) -> Handle:
        return self._transfer("recv", tensors[0], WRITES, lambda parcel: self._gloo.recv([parcel], peer, tag))

    def _transfer(
        self, name: str, tensor: torch.Tensor, role: int, start: Callable[[torch.Tensor], dist.Work]
    ) -> Handle:
        """The peer may come to its call much later, so this one only starts it."""
        if streams.resolve(None).capture:
            raise NotImplementedError(f"Jumar cannot capture {name} in a graph.")
        (operand,) = self._operands([_dense(tensor)], role)
        assert operand
        parcel = parcels.pack(operand) if role == READS else parcels.blank_for(operand)
        # Gloo takes a shorter message without a word, so it starts with what it is.
        digest = zlib.crc32(f"{len(parcel)} {operand.dtype}".encode())
        label = torch.tensor([digest], device=memory.CPU).view(torch.uint8)
        labelled = torch.cat([label, parcel])
        started = start(labelled)

        @functools.cache
        def finish() -> None:
            work = _under_way.pop(finish)
            started.wait()
            if role == WRITES:
                if not torch.equal(labelled[: len(label)], label):
                    raise RuntimeError(
                        "recv: the tensor that was sent has another size or type than this one."
                    )
                parcels.unpack(work, operand, labelled[len(label) :])

        return Handle(
            self._submit(name, [operand], functools.partial(_under_way.__setitem__, finish)), [tensor], finish
        )
