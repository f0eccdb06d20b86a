"""Runs a compiled kernel on its arguments, and hands the outcome to the findings."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableSequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from jumar import findings, machine
from jumar.base.chip import CHIPS
from jumar.base.dtypes import UINT8
from jumar.base.enums import Layout
from jumar.base.errors import InvalidArgument, InvalidType, RuntimeFailure
from jumar.base.options import Options
from jumar.device import streams, work
from jumar.device.arrays import HostArray
from jumar.device.history import Work
from jumar.device.launches import LaunchMemory
from jumar.ir.outcome import Outcome
from jumar.ir.sites import HookCall
from jumar.runtime import debugging, strided_arguments, tracing
from jumar.runtime.compiled import CompiledKernel
from jumar.runtime.parameters import Binding, PtrParameter, TensorParameter, dense_strides
from jumar.runtime.progress import LaunchProgress
from jumar.runtime.signature import Signature
from jumar.runtime.tensor_lists import listed_allocations


@dataclass
class Launch:
    compiled: CompiledKernel
    signature: Signature
    binding: Binding
    options: Options
    blocks: int
    sanitizer: bool
    is_grid: bool = False  # a SIMT kernel's blocks wait for a free core, as on the chip
    remark: str = ""  # a sentence that each of its findings ends with

    def submit(self, stream: Any) -> None:
        """Nothing is written unless every check here passes."""
        queue, given = streams.resolve(stream), []
        for number, array in enumerate(self.binding.arrays):
            if array.device not in (None, "npu") or not array.writable:
                self._check_unusual(number, array)
            if array.allocation:
                given.append(array.allocation)
                if array.allocation.card not in (None, queue.card):
                    self._refuse_card(number, array.allocation.card, queue.card)
        self._check_blocks(queue)
        work.submit(queue, work.Task(self.compiled.name, given, self.run))

    def run(self, this: Work) -> list[work.Use]:
        compiled, options, arrays = self.compiled, self.options, self.binding.arrays
        names = [parameter.name for parameter in self._array_parameters()]
        listed = self._listed_tensors(names, this.stream.card if this.stream else None)
        may_write = [
            *map(self._may_write, range(len(arrays))),
            *[compiled.may_write_any_buffer] * len(listed),
        ]
        memory = LaunchMemory(
            [*arrays, *listed.values()],
            [*names, *listed],
            may_write,
            options.check != "off",
            compiled.overwritten_buffers,
        )
        progress = LaunchProgress(compiled.name, self.blocks)
        plan = machine.Plan(
            compiled.programs,
            self.binding.words,
            memory.buffers,
            blocks=self.blocks,
            chip=CHIPS[options.chip],
            threads=options.threads,
            checks=options.check != "off",
            check_tables=compiled.check_tables,
            check_memory=options.check_memory << 20,
            defers=not compiled.tables.has_breakpoints,  # probes follow the code's own loads and stores
            seed=options.schedule_seed,
            timeout=options.timeout,
            hook=self._call_hook if compiled.tables.hooks.entries else None,
            progress=progress,
            timing=tracing.timing(options),
        )
        run: Callable[[machine.Plan], Outcome] = machine.run
        if options.debugging or compiled.tables.has_breakpoints:
            run = debugging.runner(compiled, options, list(self._array_parameters()), self.binding.arrays)
        try:
            outcome = run(plan)
        finally:
            progress.close()
        memory.take_footprints(outcome)
        for number, array in enumerate(arrays):
            if array.strides:
                outcome = self._check_strides(number, array, outcome)
        self._review(outcome, memory, lambda: self._describe_arguments(listed))
        return memory.uses

    def _review(
        self, outcome: Outcome, memory: LaunchMemory, arguments: Callable[[], list[findings.Argument]]
    ) -> None:
        compiled, options = self.compiled, self.options
        timed = outcome.trace and tracing.published(compiled, self.blocks, arguments(), outcome, options)
        with timed or nullcontext():
            findings.review_launch(
                compiled.name,
                compiled.tables,
                outcome,
                arguments,
                options,
                memory=memory,
                sanitizer=self.sanitizer,
                remark=self.remark,
            )

    def _may_write(self, buffer: int) -> bool:
        return self.compiled.may_write_any_buffer or buffer in self.compiled.written_buffers

    def _call_hook(self, site: int, hook: int, core: str, values: MutableSequence[int]) -> None:
        tables = self.compiled.tables
        tables.hooks[hook](HookCall(tables.sites[site], core, values))

    def _array_parameters(self) -> Iterator[TensorParameter | PtrParameter]:
        return (p for p in self.signature.parameters if isinstance(p, TensorParameter | PtrParameter))

    def _describe_arguments(self, listed: dict[str, HostArray]) -> list[findings.Argument]:
        described = []
        for parameter, array in zip(self._array_parameters(), self.binding.arrays, strict=True):
            shape, strides = array.shape, tuple(dense_strides(array.shape))
            dtype = array.dtype or parameter.dtype
            described.append(
                findings.Argument(parameter.name, array.address, shape, strides, dtype, array.storage_address)
            )
        return described + [
            findings.Argument(name, t.address, t.shape, (1,), UINT8) for name, t in listed.items()
        ]

    def _listed_tensors(self, names: list[str], card: streams.Card | None) -> dict[str, HostArray]:
        """The allocations that list descriptors point into, as bytes. They follow the arguments' buffers."""
        listed: dict[int, tuple[str, HostArray]] = {}
        for number in sorted(self.compiled.tables.tensor_lists):
            for position, array in listed_allocations(self.binding.arrays[number]):
                if card and array.allocation and array.allocation.card not in (None, card):
                    self._refuse_card(number, array.allocation.card, card)
                listed.setdefault(array.address, (f"{names[number]}[{position}]", array))
        return dict(listed.values())

    def _refuse_card(self, number: int, its: streams.Card | None, launching: streams.Card) -> None:
        with self.signature.blaming(list(self._array_parameters())[number].name):
            raise RuntimeFailure(
                f"the tensor is on {its}, and the launch's stream is on {launching}",
                hint=f'move it with .to("{launching}"), or launch under `with torch.npu.device("{its}"):`',
            )

    def _check_unusual(self, number: int, array: HostArray) -> None:
        parameter = list(self._array_parameters())[number]
        with self.signature.blaming(parameter.name):
            if array.device not in (None, "npu"):
                raise InvalidType(
                    f"the tensor is on the {array.device} device, and a kernel needs it on the npu",
                    hint='create it with device="npu", or move it with .npu()',
                )
            if not array.writable and self._may_write(number):
                raise InvalidArgument(
                    "the kernel may write it, and the array is read-only", hint="pass a copy"
                )

    def _check_strides(self, number: int, array: HostArray, outcome: Outcome) -> Outcome:
        """Gives the outcome without what follows from a wrong stride."""
        parameter = list(self._array_parameters())[number]
        touched = [
            (writes, footprint) for buffer, writes, footprint in outcome.footprints if buffer == number
        ]
        is_row_major = isinstance(parameter, TensorParameter) and parameter.layout is Layout.ND
        is_used = bool(touched) or self.options.check == "off"  # which leaves no footprints
        as_passed = is_used and is_row_major and number in self.compiled.tables.dense_uses
        message = strided_arguments.complaint(parameter.name, array, as_passed, touched)
        if not message:
            return outcome
        self._report("error", message, strided_arguments.HINT, parameter.name)
        return outcome if self.sanitizer else strided_arguments.without_overruns(outcome, number, array)

    def _check_blocks(self, stream: Any) -> None:
        if self.is_grid:
            return
        limits = streams.core_limits(stream, self.options)
        if self.blocks <= self.compiled.most_blocks(*limits):
            return
        chip = CHIPS[self.options.chip]
        most = self.compiled.most_blocks(chip.cube_cores, chip.vector_cores)
        if self.compiled.most_blocks(*limits) < most:
            raise RuntimeFailure(
                f"Kernel launch failed with error code 107000: it has {self.blocks} blocks, "
                f"and its stream's core limits allow {self.compiled.most_blocks(*limits)}",
                hint="launch fewer blocks, or raise the limits",
                location=self.signature.location_of(),
            )
        self._report(
            "warning",
            f"The launch has {self.blocks} blocks, and the chip holds {most} of this kernel's at once. "
            "They run in waves here; some releases of the real runtime cap the count, and some reject it.",
            f"Launch at most {most} blocks, and let each loop over its share of the work.",
        )

    def _report(self, severity: str, message: str, hint: str, parameter: str = "") -> None:
        location = self.signature.location_of(parameter)
        findings.add(
            "misuse", severity, message, hint, self.options, kernel=self.compiled.name, location=location
        )
