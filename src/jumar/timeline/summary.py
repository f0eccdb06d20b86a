"""The terminal summary of one launch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from jumar.timeline.estimate import Cause, Estimate, microseconds, place_name

_LINES_SHOWN = 5
_CULPRITS_SHOWN = 3
_BAR_WIDTH = 20
_TEXT_WIDTH = 64
_SMALLEST_SHARE = 0.005
_OPENED_SHARE = 0.1  # of the critical path, from which a vector function's lines are listed


def summary(estimate: Estimate) -> str:
    parts = [headline(estimate), _counts(estimate), *_causes(estimate)]
    parts += [*_loads(estimate), *_traffic(estimate), *_balance(estimate)]
    return "\n".join([*parts, *_critical_lines(estimate), *_stalled_lines(estimate)])


def headline(estimate: Estimate) -> str:
    return f"estimate for {estimate.kernel}: {duration(estimate.cycles)}, {verdict(estimate)}"


def verdict(estimate: Estimate) -> str:
    """What follows the launch's time in the sentence that opens the summary and the page."""
    if not estimate.is_complete:
        text = f"for its start only, since it {estimate.ending}"
    elif not estimate.bound_cycles:
        text = "with no instruction that moves or computes data"
    else:
        times = f"{_ratio(estimate.cycles / estimate.bound_cycles)} times the bound"
        text = f"limited by {estimate.bottleneck}: {times}, which {estimate.bound_by} sets"
    return text + "; it has a race, and the missing sync may cost time" * estimate.has_race


def _ratio(value: float) -> str:
    return f"{value:,.{2 if value < 1.1 else 1 if value < 10 else 0}f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(cycles: float) -> str:
    return f"{microseconds(cycles):,.2f} us"


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


def shorten(text: str) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= _TEXT_WIDTH else text[: _TEXT_WIDTH - 3] + "..."


def columns(rows: Sequence[Sequence[str]], alignment: str, indent: str = "  ") -> Iterator[str]:
    """`alignment` has a < or > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, alignment, widths, strict=True))
        yield (indent + "  ".join(cells)).rstrip()


def _counts(estimate: Estimate) -> str:
    counts = {"cycle": estimate.cycles, "block": estimate.blocks, "instruction": estimate.instructions}
    bound = f"; the bound is {duration(estimate.bound_cycles)}" if estimate.bound_cycles else ""
    return f"  {', '.join(counted(number, noun) for noun, number in counts.items())}{bound}"


def _causes(estimate: Estimate) -> Iterator[str]:
    if estimate.causes:
        yield "  causes, each with the most that ending it saves:"
    for cause in estimate.causes:
        share = estimate.share(cause.cycles)
        yield f"    {share:.0%} ({duration(cause.cycles)})  {cause.name}: {cause.advice}"
        yield from _culprits(cause)


def _culprits(cause: Cause) -> Iterator[str]:
    shown, others = cause.lines[:_CULPRITS_SHOWN], cause.lines[_CULPRITS_SHOWN:]
    rows = [[place_name(each.file, each.line), shorten(each.text), each.note] for each in shown]
    yield from columns(rows, "<<<", indent="      ")
    if others:
        yield f"      and {counted(len(others), 'more line')}"


def _loads(estimate: Estimate) -> Iterator[str]:
    moved: Counter[tuple[str, str]] = Counter()
    for cost in estimate.costs:
        moved[cost.kind, cost.pipe] += cost.gm_bytes
    rows = []
    for pipe, load in estimate.loads().items():
        bar = ("#" * round(load * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
        rows.append([" ".join(pipe), bar, f"{load:.0%} busy", size(moved[pipe]) if moved[pipe] else ""])
    return columns(rows, "<<>>")


def _traffic(estimate: Estimate) -> Iterator[str]:
    if estimate.gm_bytes:
        rate = size(estimate.gm_bytes / microseconds(estimate.cycles) * 1e6)
        cached = estimate.cached_bytes / estimate.gm_bytes
        yield f"  global memory: {size(estimate.gm_bytes)} at {rate}/s, {cached:.0%} of it in the L2 cache"


def _balance(estimate: Estimate) -> Iterator[str]:
    for kind in estimate.width:
        cores = [core for core in estimate.cores if core.kind == kind]
        working = [core for core in cores if core.instructions]
        if len(cores) > 1 and working:
            work = {core.name: sum(core.busy.values()) for core in working}
            busiest = max(work, key=work.__getitem__)
            times = work[busiest] * len(cores) / sum(work.values())
            first, last = min(core.end for core in working), max(core.end for core in working)
            idle = f"; {len(cores) - len(working)} of {len(cores)} are idle" * (len(working) < len(cores))
            yield (
                f"  {kind} balance: {busiest} has {times:.2f} times the mean work; "
                f"cores end from {duration(first)} to {duration(last)}{idle}"
            )


def _table(title: str, rows: list[list[str]]) -> Iterator[str]:
    if rows:
        yield f"  {title}:"
        yield from columns(rows, "><<<", indent="    ")


def _critical_lines(estimate: Estimate) -> Iterator[str]:
    rows = []
    for cost in estimate.critical_path[:_LINES_SHOWN]:
        rows.append((cost.critical, f"{cost.kind} {cost.pipe}", cost.place, cost.text))
        if estimate.share(cost.critical) >= _OPENED_SHARE:
            for part in estimate.inside(cost)[:_LINES_SHOWN]:
                text = part.port if part.site == part.call else part.text
                rows.append((part.critical, "  of it", part.place, f"  {text}"))
    cells = [
        [f"{share:.0%}", doer, place, shorten(text)]
        for cycles, doer, place, text in rows
        if (share := estimate.share(cycles)) >= _SMALLEST_SHARE
    ]
    return _table("critical path", cells)


def _stalled_lines(estimate: Estimate) -> Iterator[str]:
    cells = [
        [f"{share:.0%}", f"{cost.kind} {cost.pipe}", cost.place, f"{cost.op} waits for {cost.waits_for}"]
        for cost in estimate.stalls[:_LINES_SHOWN]
        if (share := estimate.share(cost.stall, cost.kind)) >= _SMALLEST_SHARE
    ]
    return _table("longest stalls", cells)
