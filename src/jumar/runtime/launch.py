"""Runs a compiled kernel on its arguments, and hands the outcome to the findings."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableSequence, Sequence
from dataclasses import dataclass
from typing import Any

from jumar import findings, machine
from jumar.base.chip import CHIPS
from jumar.base.dtypes import UINT8
from jumar.base.enums import Layout
from jumar.base.errors import InvalidArgument, InvalidType, RuntimeFailure
from jumar.base.options import Options
from jumar.device import streams
from jumar.device.arrays import HostArray
from jumar.ir.outcome import Outcome
from jumar.ir.sites import HookCall
from jumar.runtime import debugging, tracing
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

    def submit(self, stream: Any) -> None:
        """Nothing is written unless every check here passes."""
        for number, array in enumerate(self.binding.arrays):
            if array.device not in (None, "npu") or not (array.writable and array.contiguous):
                self._check_unusual(number, array)
        self._check_blocks(stream)
        streams.submit(stream, self.run)

    def run(self) -> None:
        compiled, options = self.compiled, self.options
        buffers = [
            machine.Buffer(array.storage_address, array.storage_size, self._may_write(number))
            for number, array in enumerate(self.binding.arrays)
        ]
        listed = self._listed_tensors()
        buffers += [machine.Buffer(t.address, t.shape[0], compiled.may_write_any_buffer) for t in listed]
        progress = LaunchProgress(compiled.name, self.blocks)
        plan = machine.Plan(
            compiled.programs,
            self.binding.words,
            buffers,
            blocks=self.blocks,
            chip=CHIPS[options.chip],
            threads=options.threads,
            checks=options.check != "off",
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
        self._review(outcome, lambda: self._describe_arguments() + listed)

    def _review(self, outcome: Outcome, arguments: Callable[[], list[findings.Argument]]) -> None:
        compiled, options = self.compiled, self.options
        found: Sequence[findings.Finding | Exception] = ()
        try:
            found = findings.review_launch(
                compiled.name, compiled.tables, outcome, arguments, options, sanitizer=self.sanitizer
            )
        except Exception as failure:
            found = [failure]
            raise
        finally:
            if outcome.trace:
                tracing.publish(compiled, self.blocks, arguments(), outcome.trace, found, options)

    def _may_write(self, buffer: int) -> bool:
        return self.compiled.may_write_any_buffer or buffer in self.compiled.written_buffers

    def _call_hook(self, site: int, hook: int, core: str, values: MutableSequence[int]) -> None:
        tables = self.compiled.tables
        tables.hooks[hook](HookCall(tables.sites[site], core, values))

    def _array_parameters(self) -> Iterator[TensorParameter | PtrParameter]:
        return (p for p in self.signature.parameters if isinstance(p, TensorParameter | PtrParameter))

    def _describe_arguments(self) -> list[findings.Argument]:
        described = []
        for parameter, array in zip(self._array_parameters(), self.binding.arrays, strict=True):
            shape, strides = array.shape, tuple(dense_strides(array.shape))
            dtype = array.dtype or parameter.dtype
            described.append(
                findings.Argument(parameter.name, array.address, shape, strides, dtype, array.storage_address)
            )
        return described

    def _listed_tensors(self) -> list[findings.Argument]:
        """The allocations that list descriptors point into, as bytes. They follow the arguments' buffers."""
        listed: dict[int, findings.Argument] = {}
        for number in sorted(self.compiled.tables.tensor_lists):
            name = list(self._array_parameters())[number].name
            for position, start, size in listed_allocations(self.binding.arrays[number]):
                listed.setdefault(
                    start, findings.Argument(f"{name}[{position}]", start, (size,), (1,), UINT8)
                )
        return list(listed.values())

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
        if not array.contiguous and isinstance(parameter, TensorParameter) and parameter.layout is Layout.ND:
            message = (
                f"The argument for `{parameter.name}` is not contiguous. A kernel gets only its address and "
                "shape, so it takes the memory for a dense row-major tensor."
            )
            hint = "Pass a contiguous copy, or take a pl.Ptr and give its strides to pl.make_tensor."
            self._warn(message, hint, parameter.name)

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
        self._warn(
            f"The launch has {self.blocks} blocks, and the chip holds {most} of this kernel's at once. "
            "They run in waves here; some releases of the real runtime cap the count, and some reject it.",
            f"Launch at most {most} blocks, and let each loop over its share of the work.",
        )

    def _warn(self, message: str, hint: str, parameter: str = "") -> None:
        location = self.signature.location_of(parameter)
        findings.add(
            "misuse", "warning", message, hint, self.options, kernel=self.compiled.name, location=location
        )
