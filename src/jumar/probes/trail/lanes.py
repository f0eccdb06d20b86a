"""Which bits of its operands some bits of an LLVM instruction's result are made of.

A set of bits is an integer, in which the first lane is lowest. So a bitcast changes nothing.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator

from jumar.emit.listing import Operand, Statement, lanes_of
from jumar.probes.trail.recorder import bits_of, width_of

_INTEGER = re.compile(r"i\d+ (-?\d+)")

Use = tuple[Operand, int]


def ones(count: int) -> int:
    return (1 << count) - 1


def split(bits: int, width: int) -> Iterator[tuple[int, int]]:
    """Each lane that has any of the bits, and its own."""
    while bits:
        lane = ((bits & -bits).bit_length() - 1) // width
        yield lane, bits >> lane * width & ones(width)
        bits &= ~ones((lane + 1) * width)


def lane_of(bits: int, lane: int, width: int) -> int:
    return bits >> lane * width & ones(width)


def whole(operand: Operand, lane: int) -> Use:
    """That lane, or all of a scalar."""
    width = width_of(operand.type)
    return operand, ones(width) << lane * width * bool(lanes_of(operand.type))


@functools.lru_cache(maxsize=4096)
def literal(operand: Operand) -> int | None:
    """The bits of an integer constant."""
    width, lanes = width_of(operand.type), max(lanes_of(operand.type), 1)
    numbers = _INTEGER.findall(operand.text if lanes_of(operand.type) else " ".join(operand))
    if operand.text == "zeroinitializer":
        return 0
    if not numbers:
        return None
    numbers *= lanes // len(numbers)
    return sum((int(number) & ones(width)) << lane * width for lane, number in enumerate(numbers))


def uses(statement: Statement, bits: int, choice: Callable[[], int]) -> Iterator[Use]:
    """`choice` gives what the recorder kept: a condition, a lane's number or a shift's count."""
    opcode, operands = statement.opcode, statement.operands
    if opcode == "bitcast":
        yield operands[0], bits
    elif opcode in ("and", "or", "xor"):
        for operand, other in (operands, operands[::-1]):
            known = None if opcode == "xor" else literal(other)
            yield operand, bits if known is None else bits & (known if opcode == "and" else ~known)
    elif statement.detail.startswith("llvm.vector.reduce"):
        yield operands[-1], ones(bits_of(operands[-1].type))
    else:
        rule = _RULES.get(opcode, _each_lane)
        for lane, own in split(bits, _result_width(statement)):
            yield from rule(statement, lane, own, choice)


def _result_width(statement: Statement) -> int:
    if statement.opcode in ("icmp", "fcmp"):
        return 1
    if statement.opcode == "getelementptr":
        return width_of("ptr")
    return width_of(statement.type or statement.operands[statement.opcode == "select"].type)


def _each_lane(statement: Statement, lane: int, _bits: int, _choice: Callable[[], int]) -> Iterator[Use]:
    return (whole(operand, lane) for operand in statement.operands)


def _in_lane(operand: Operand, lane: int, bits: int) -> Use:
    width = width_of(operand.type)
    return operand, (bits & ones(width)) << lane * width


def _chosen(operand: Operand, lane: int, choice: Callable[[], int]) -> int:
    known = literal(operand)
    return lane_of(
        choice() if known is None else known, lane * bool(lanes_of(operand.type)), width_of(operand.type)
    )


def _select(statement: Statement, lane: int, bits: int, choice: Callable[[], int]) -> Iterator[Use]:
    condition, if_true, if_false = statement.operands
    yield _in_lane(if_true if _chosen(condition, lane, choice) else if_false, lane, bits)
    yield whole(condition, lane)


def _shuffle(statement: Statement, lane: int, bits: int, choice: Callable[[], int]) -> Iterator[Use]:
    first, _, order = statement.operands
    which, lane = divmod(_chosen(order, lane, choice), lanes_of(first.type))
    yield _in_lane(statement.operands[which], lane, bits)


def _extract(statement: Statement, _lane: int, bits: int, choice: Callable[[], int]) -> Iterator[Use]:
    vector, number = statement.operands
    yield _in_lane(vector, _chosen(number, 0, choice) % lanes_of(vector.type), bits)
    yield whole(number, 0)


def _insert(statement: Statement, lane: int, bits: int, choice: Callable[[], int]) -> Iterator[Use]:
    vector, element, number = statement.operands
    if _chosen(number, 0, choice) == lane:
        yield from ((element, bits), whole(number, 0))
    else:
        yield _in_lane(vector, lane, bits)


def _resize(statement: Statement, lane: int, bits: int, _choice: Callable[[], int]) -> Iterator[Use]:
    width = width_of(statement.operands[0].type)
    sign = statement.opcode == "sext" and bits >> width != 0
    yield _in_lane(statement.operands[0], lane, bits | sign << width - 1)


def _shift(statement: Statement, lane: int, bits: int, choice: Callable[[], int]) -> Iterator[Use]:
    source, count = statement.operands
    width = width_of(source.type)
    distance = min(_chosen(count, lane, choice), width)
    bits = bits >> distance if statement.opcode == "shl" else bits << distance
    sign = statement.opcode == "ashr" and bits >> width != 0
    yield _in_lane(source, lane, bits | sign << width - 1)
    yield whole(count, lane)


# Where there is none, a lane is made of the same lane of every operand.
_RULES = {
    "select": _select,
    "shufflevector": _shuffle,
    "extractelement": _extract,
    "insertelement": _insert,
    **dict.fromkeys(("trunc", "zext", "sext"), _resize),
    **dict.fromkeys(("shl", "lshr", "ashr"), _shift),
}
