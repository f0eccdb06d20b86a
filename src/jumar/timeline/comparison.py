"""The text of `jumar compare`."""

from __future__ import annotations

import itertools
import string
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from jumar.timeline.estimate import Estimate, microseconds
from jumar.timeline.summary import columns, duration, shorten, size

_LINES_SHOWN = 8
# By name and shapes, then by name, then in order: a variant often has a name of its own.
_LIKENESSES: tuple[Callable[[Estimate], object], ...] = (
    lambda each: (each.kernel, each.arguments),
    lambda each: each.kernel,
    lambda _: None,
)
Variants = dict[str, Estimate]  # one launch, by the letter of each file that has it


def compare(traces: Sequence[tuple[str, Sequence[Estimate]]]) -> str:
    """Each trace is a file's name and all its launches, repeats too."""
    letters = list(itertools.islice(_letters(), len(traces)))
    sides = {letter: launches for letter, (_, launches) in zip(letters, traces, strict=True)}
    legend = ", ".join(f"{letter} is {name}" for letter, (name, _) in zip(letters, traces, strict=True))
    parts = [f"Estimates, not measurements. {legend}."]
    for variants in sorted(_match(sides), key=lambda variants: len(variants) == 1):
        if len(variants) == 1 < len(sides):
            ((letter, alone),) = variants.items()
            parts.append(f"only in {letter}: {alone.kernel}, {duration(alone.cycles)}")
        else:
            parts.append("\n".join(_variant_lines(variants)))
    if any(len(launches) > 1 for launches in sides.values()):
        cycles = {letter: sum(each.cycles for each in launches) for letter, launches in sides.items()}
        totals = ", against ".join(f"{duration(cycles[side])} in {len(sides[side])}" for side in sides)
        parts.append(": ".join(["all launches", totals, *_verdict(cycles)]))
    return "\n\n".join(parts)


def _letters() -> Iterator[str]:
    for length in itertools.count(1):
        yield from map("".join, itertools.product(string.ascii_uppercase, repeat=length))


def _match(sides: Mapping[str, Sequence[Estimate]]) -> list[Variants]:
    matched: list[Variants] = []
    for letter, launches in sides.items():
        left = list({each.identity: each for each in launches}.values())
        for likeness, variants in itertools.product(_LIKENESSES, matched):
            wanted = likeness(next(iter(variants.values())))
            twin = next((each for each in left if likeness(each) == wanted), None)
            if twin is not None and letter not in variants:
                variants[letter] = twin
                left.remove(twin)
        matched += [{letter: each} for each in left]
    return matched


def _verdict(cycles: Mapping[str, int]) -> list[str]:
    """How the fastest of the others does against the first. Empty if there are no others."""
    base, *others = cycles
    if not others:
        return []
    best = min(others, key=cycles.__getitem__)
    low, high = sorted((cycles[base], cycles[best]))
    if low == 0 and high > 0:
        text = "one of them does nothing"
    elif high <= 1.005 * low:
        text = "about the same" if len(others) == 1 else f"{base} and {best} are about the same"
    else:
        pace = "fast" if cycles[best] < cycles[base] else "slow"
        text = f"{best} is {high / low:.2f} times as {pace}" + f" as {base}" * (len(others) > 1)
    if len(others) == 1:
        return [text]
    fastest = min(cycles, key=cycles.__getitem__)
    return [f"{fastest} is the fastest; {text.replace(f'{fastest} is ', 'it is ')}"]


def _variant_lines(variants: Variants) -> Iterator[str]:
    name = " against ".join(dict.fromkeys(each.kernel for each in variants.values()))
    yield ": ".join([name, *_verdict({letter: each.cycles for letter, each in variants.items()})])
    if len({str([each.shape for each in estimate.arguments]) for estimate in variants.values()}) > 1:
        yield "  The arguments' shapes differ."
    for letter, estimate in variants.items():
        if not estimate.is_complete:
            ending = estimate.ending or "is too long or did not finish"
            yield f"  {letter} {ending}, so only its start is counted."
        if estimate.has_race:
            yield f"  {letter} has a race, and the missing sync may cost time."
    yield from columns([["", *variants], *_figures(list(variants.values()))], "<" + ">" * len(variants))
    for letter, estimate in variants.items():
        if estimate.bound_cycles:
            yield f"  {letter} is limited by {estimate.bottleneck}."
    base, *others = variants
    if others:
        best = min(others, key=lambda letter: variants[letter].cycles)
        between = f", from {base} to {best}" * (len(others) > 1)
        yield from _changed_lines(
            _critical_by_text(variants[base]), _critical_by_text(variants[best]), between
        )


def _figures(estimates: list[Estimate]) -> Iterator[list[str]]:
    yield ["time", *(duration(each.cycles) for each in estimates)]
    if any(each.bound_cycles for each in estimates):
        yield ["bound", *(duration(each.bound_cycles) if each.bound_cycles else "-" for each in estimates)]
    yield ["blocks", *(str(each.blocks) for each in estimates)]
    yield ["instructions", *(f"{each.instructions:,}" for each in estimates)]
    yield ["global memory", *(size(each.gm_bytes) for each in estimates)]
    yield ["  in the L2 cache", *(size(each.cached_bytes) for each in estimates)]
    loads = [each.loads() for each in estimates]
    for pipe in dict.fromkeys(itertools.chain(*loads)):
        yield [f"{' '.join(pipe)} busy", *(f"{side.get(pipe, 0):.0%}" for side in loads)]


def _critical_by_text(estimate: Estimate) -> Counter[str]:
    """By text, since an edit moves the lines."""
    cycles: Counter[str] = Counter()
    for cost in estimate.costs:
        cycles[cost.text or cost.op] += cost.critical
    return cycles


def _changed_lines(a: Counter[str], b: Counter[str], between: str) -> Iterator[str]:
    changes = {text: round(microseconds(b[text] - a[text]), 2) for text in {**a, **b}}
    largest = sorted((text for text in changes if changes[text]), key=lambda text: -abs(changes[text]))
    if largest:
        yield f"  changes on the critical path{between}:"
        rows = [[f"{changes[text]:+,.2f} us", shorten(text)] for text in largest[:_LINES_SHOWN]]
        yield from columns(rows, "><", indent="    ")
