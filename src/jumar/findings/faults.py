"""Findings about one access: out of bounds, and those that generated code reports."""

from __future__ import annotations

from jumar.base.enums import Space
from jumar.findings import remedies
from jumar.findings.edits import Remedy
from jumar.findings.finding import ERROR, OUT_OF_BOUNDS, Finding, SourceLine, counted
from jumar.findings.naming import VERBS, Names, end_of, memory_name
from jumar.ir.outcome import Outside, Report
from jumar.ir.records import Access


def describe_report(report: Report, names: Names) -> Finding:
    diagnostic, place = names.tables.diagnostics[report.diagnostic], report.place
    operands = [operand.name for operand in names.site(place).operands]
    fields = {"names": operands, "op": names.op(place), "core": place.core, "block": place.block}
    templates = diagnostic.message, diagnostic.hint
    message, hint = (_sentence(template.format(*report.values, **fields)) for template in templates)
    sites, remedy = [names.source(place)], Remedy(hint)
    if diagnostic.other_site is not None:
        other = names.tables.sites[report.values[diagnostic.other_site]]
        core = "" if diagnostic.on_other_core else place.core
        sites.insert(0, SourceLine.at(other.location, core, other.pipe.name))
        if diagnostic.barrier:
            edit = remedies.barrier_between(other.location, names.site(place).location, diagnostic.barrier)
            remedy = names.remedy(f"{hint} ", edit)
    if diagnostic.kind == OUT_OF_BOUNDS and place.block:
        message += f" The first block to do so is block {place.block}."
    return Finding(
        diagnostic.kind,
        diagnostic.severity,
        names.kernel,
        report.count,
        message,
        remedy.hint,
        (*sites,),
        remedy.edits,
    )


def _sentence(text: str) -> str:
    """Generated code words its findings as errors are worded, with no capital or full stop."""
    first_word = text.partition(" ")[0]
    text = text[:1].upper() + text[1:] if first_word.isalpha() else text
    return text if not text or text.endswith(".") or "\n  " in text else f"{text}."


def describe_outside(outside: Outside, names: Names) -> Finding:
    touch, region = outside.touch, outside.touch.region
    argument = names.argument(region)
    if region.space is not Space.GM:
        memory = f"{memory_name(region.space)}, which has {counted(outside.size, 'byte')}"
        hint = "Check the tile's address and shape, and any offset into it."
    elif argument:
        memory = f"the storage of `{argument.name}`, which has {counted(outside.size, 'byte')}"
        hint = "Check the offsets, the shape and strides of any view, and the number of blocks."
    else:
        memory = "memory that belongs to none of the kernel's arguments"
        hint = "Pass the tensor as an argument, and check that it is not None."
    if outside.skipped:
        effect = "The instruction was skipped."
    else:
        effect = (
            f"The bytes outside {'read as poison' if touch.access is Access.READ else 'were not written'}."
        )
    message = (
        f"The {names.call(touch.place)} (block {touch.place.block}) {VERBS[touch.access]} bytes "
        f"{region.start:,} to {end_of(region) - 1:,} of {memory}. {effect}"
    )
    return Finding(OUT_OF_BOUNDS, ERROR, names.kernel, outside.count, message, hint, (names.touching(touch),))
