"""Values where paths meet: after a branch, at the top of a loop, and on return from a helper.

A name that paths disagree on is bound to a `Pending`. Only reading it makes variables and assigns them on
each path, so a name that is never read again costs nothing, and need not have one type.

    if n > 0:               # edge 1 ends with x = 1, y = 2.0
        x, y = 1, 2.0
    else:                   # edge 2 ends with x = n, y = tile
        x, y = n, tile
    out[0] = x              # settles x: a new variable v, `v = 1` on edge 1 and `v = n` on edge 2

`y` stays pending, so its mismatch is no error. A loop is the same with edges that are not known yet: the
first read of `total` in `total += i` opens a variable and assigns it on the entry edge, and
`LoopHeader.close` assigns it on each back edge once the body has been walked.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from jumar.base.dtypes import BOOL, INT64
from jumar.base.errors import InvalidVal, NameNotFound, PyptoProError
from jumar.base.locations import Location
from jumar.frontend import carriers, choices
from jumar.frontend.carriers import Carrier
from jumar.frontend.values import map_scalars
from jumar.ir.builder import current
from jumar.ir.expr import Const, Expr, Slot, Var, constant_of
from jumar.ir.program import Assign, Loop, Statement
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Composite, Ptr, Tensor, Tile
from jumar.ops.checks import describe
from jumar.ops.resources.groups import TileGroup, check_choice
from jumar.ops.resources.mutexes import ANY_ID
from jumar.ops.resources.structs import Stored, like
from jumar.ops.scalar.types import dtype_of, is_scalar, merged, to_dtype
from jumar.ops.versions import older_only

Names = dict[str, Any]

_NEVER_ASSIGNED = Diagnostic(
    "uninitialized",
    "error",
    "This name is assigned only inside a loop, which has not run. On the chip it holds any value.",
    "Give it a value before the loop.",
    is_check=True,
)


class PeekedNames(set[str]):
    """Those that a breakpoint has read."""


class UnshowableError(PyptoProError):
    """A breakpoint cannot show the name that is its message."""


@dataclass(eq=False)
class Edge:
    """The end of one path: in `statements`, just before `jump` or after all of them."""

    statements: list[Statement]
    jump: Statement | None
    names: Names

    def assign(self, target: Var, value: Expr) -> None:
        self.extend([Assign(target, value)])

    def extend(self, statements: Sequence[Statement]) -> None:
        position = len(self.statements) if self.jump is None else self.statements.index(self.jump)
        self.statements[position:position] = statements


class Pending:
    """A value that is worked out when it is first read."""

    def __init__(self, compute: Callable[[], Any]) -> None:
        self.compute: Callable[[], Any] | None = compute
        self.value: Any = None


class Partial(Pending):
    """A name that some path leaves unassigned."""


class LeftByLoop(Partial):
    """A name that is first assigned in a loop, after it. `edges` end the loop's turns."""

    def __init__(self, edges: Sequence[Edge], name: str, location: Location) -> None:
        message = (
            f"`{name}` is first assigned inside the loop at line {location.line}, and does not outlive it"
        )
        super().__init__(partial(_last_value, edges, name, message, location, lambda _value: True))
        self._assigning = [edge for edge in edges if name in edge.names]
        self._assigned: Var | None = None

    def check_assigned(self) -> None:
        if self._assigned is None:
            self._assigned = Var(INT64, mutable=True)  # every variable starts as 0
            for edge in self._assigning:
                edge.assign(self._assigned, Const(INT64, 1))
        current().report_if(self._assigned.eq(0), _NEVER_ASSIGNED)


def settle(binding: object) -> Any:
    if not isinstance(binding, Pending):
        return binding
    if binding.compute is not None:
        binding.value = binding.compute()
        binding.compute = None
    return binding.value


class MismatchError(Exception):
    def __init__(self, first: object, second: object) -> None:
        super().__init__(f"{_describe(first)} on one path and {_describe(second)} on another")


def _describe(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"a tuple of {len(value)}"
    if (
        isinstance(value, Composite)
        and not isinstance(value, Tile | Tensor | Ptr)
        and hasattr(value, "dtype")
    ):
        return f"a {value.dtype} {type(value).__name__}"
    return describe(value)


def join_names(edges: Sequence[Edge], location: Location) -> Names:
    """The names after the paths have met. `location` is that of the statement where they parted."""
    if len(edges) == 1:
        return dict(edges[0].names)
    names = dict(edges[0].names)
    differing: set[str] = set()
    for edge in edges[1:]:
        differing.update(names.keys() ^ edge.names.keys())
        differing.update(name for name, value in edge.names.items() if names.get(name) is not value)
    for name in differing:
        complete = all(name in edge.names and not isinstance(edge.names[name], Partial) for edge in edges)
        names[name] = (Pending if complete else Partial)(partial(_join_name, edges, name, location))
    return names


def _last_value(
    edges: Sequence[Edge], name: str, message: str, location: Location, allowed: Callable[[Any], bool]
) -> Any:
    """Older releases let some names be read that a path leaves unassigned. They keep their last value."""
    edges = [edge for edge in edges if name in edge.names]
    values = [] if current().settings.strict else [settle(edge.names[name]) for edge in edges]
    if values and all(map(allowed, values)):
        # One more path, on which it holds nothing, keeps the value in variables of its own.
        nothing = map_scalars(values[0], lambda scalar: Var(scalar.dtype, scalar.lanes))
        with suppress(MismatchError):
            value = join_values([*edges, Edge([], None, {})], [*values, nothing], name)
            what = f"a read of `{name}` outside the block that first assigns it"
            older_only(NameNotFound, what, "assign it before that block", location)
            return value
    raise NameNotFound(message, hint=f"give `{name}` a value before line {location.line}")


def _is_register(value: object) -> bool:
    return isinstance(value, Composite) and any(leaf.lanes for leaf in value.leaves)


def _join_name(edges: Sequence[Edge], name: str, location: Location) -> Any:
    line = location.line
    if any(name not in edge.names for edge in edges):
        message = f"`{name}` is not assigned on every path through the statement at line {line}"
        return _last_value(edges, name, message, location, _is_register)
    values = [settle(edge.names[name]) for edge in edges]
    try:
        chosen = join_values(edges, values, name)
    except MismatchError as mismatch:
        raise NameNotFound(
            f"`{name}` has no single type after the statement at line {line}: it is {mismatch}",
            hint="give it one type on every path, or use it inside the branches",
        ) from None
    choices.check(values, location)
    return chosen


def join_values(edges: Sequence[Edge], values: Sequence[Any], name: str = "", *, copies: bool = True) -> Any:
    """One value that is `values[n]` after coming by `edges[n]`. If it `copies`, a struct is a new one."""
    first = values[0]
    if all(_same(first, value) for value in values[1:]):
        return first
    values = _with_null_pointers(values)
    first = values[0]
    for value in values[1:]:
        if not _alike(first, value):
            raise MismatchError(first, value)
    if is_scalar(first):
        dtype = reduce(merged, map(dtype_of, values))
        return _join_leaf(edges, [to_dtype(value, dtype, wrap=True) for value in values], name)
    if isinstance(first, Expr):
        return _join_leaf(edges, values, name)
    if copies and isinstance(first, Stored) and first.is_copied:
        joined = first.blank()
        for edge, value in zip(edges, values, strict=True):
            edge.extend(joined.copying(value))
        return joined
    if isinstance(first, Composite):
        columns = zip(*(value.leaves for value in values), strict=True)
        leaves = [_join_leaf(edges, column, name) for column in columns]
        chosen = reduce(lambda a, b: a.merged_with(b), values).with_leaves(leaves)
        if isinstance(chosen, Tile | TileGroup):
            check_choice(chosen)
        return chosen
    return like(
        first, [join_values(edges, column, name, copies=copies) for column in zip(*values, strict=True)]
    )


def _join_leaf(edges: Sequence[Edge], values: Sequence[Expr], name: str) -> Expr:
    if all(_same(values[0], value) for value in values[1:]):
        return values[0]
    variable = Var(values[0].dtype, values[0].lanes, mutable=True, name=name)
    for edge, value in zip(edges, values, strict=True):
        edge.assign(variable, value)
    return variable


def _same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if type(first) is not type(second) or isinstance(first, Composite):
        return False
    if isinstance(first, list | tuple):
        return _alike(first, second) and all(map(_same, first, second))
    if isinstance(first, float | Const):
        return repr(first) == repr(second)  # tells -0.0 from 0.0
    if isinstance(first, Expr):
        return isinstance(first, Slot) and isinstance(first.index, int) and first == second
    return (first == second) is True


def _alike(first: object, second: object) -> bool:
    """Whether variables can hold either. The items of sequences are compared later."""
    if is_scalar(first) and is_scalar(second):
        return dtype_of(first).floating == dtype_of(second).floating
    if isinstance(first, Expr) and isinstance(second, Expr):
        return (first.dtype, first.lanes) == (second.dtype, second.lanes)
    if isinstance(first, Composite) and isinstance(second, Composite):
        return bool(first.signature == second.signature)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and getattr(first, "names", None) == getattr(second, "names", None)
    return False


def _with_null_pointers(values: Sequence[object]) -> Sequence[Any]:
    """Beside a pointer or tensor, None is one whose address is 0."""
    model = next((value for value in values if isinstance(value, Ptr | Tensor)), None)
    if model is None:
        return values
    return [replace(model, address=Const(INT64, 0)) if value is None else value for value in values]


class LoopHeader:
    """The names that a loop carries from one turn to the next.

    Each has a variable that the entry and the back edges assign, and a copy of it, made at the top of the
    body, that the body reads. So `a, b = b, a` needs no care.
    """

    def __init__(self, loop: Loop, entry: Edge, location: Location) -> None:
        self.loop = loop
        self.entry = entry
        self.location = location
        self.back_edges: list[Edge] = []
        self.closed = False
        builder = current()
        self._depth, self._in_function = builder.loop_depth, builder.function_mode is not None
        self.first_descriptor = len(builder.descriptors.initial)  # of those that the loop makes
        self._waiting: list[tuple[str, Any]] = []

    def carry(self, name: str) -> Pending:
        def compute() -> Any:
            inside, variables = self._open(settle(self.entry.names[name]), name)
            pending.value, pending.compute = inside, None  # a back edge may lead to this very value
            self._waiting.append((name, variables))
            if self.closed:
                self.close()
            return inside

        pending = (Partial if isinstance(self.entry.names[name], Partial) else Pending)(compute)
        return pending

    def close(self) -> None:
        """Called once all back edges are known."""
        self.closed = True
        while self._waiting:
            name, variables = self._waiting.pop()
            for edge in self.back_edges:
                try:
                    self._assign_name(edge, name, variables)
                except PyptoProError:
                    if name in current().state(PeekedNames):
                        raise UnshowableError(name) from None
                    raise

    def _open(self, initial: object, name: str) -> tuple[Any, Any]:
        """The value as the body sees it, and the same made of the variables."""
        if isinstance(initial, Expr | int | float):
            first = initial if isinstance(initial, Expr) else to_dtype(initial, dtype_of(initial))
            variable = Var(first.dtype, first.lanes, mutable=True, name=name)
            copy = Var(first.dtype, first.lanes, name=name)
            self.entry.assign(variable, first)
            self.loop.body.insert(0, Assign(copy, variable))
            return copy, variable
        if isinstance(initial, Tile | TileGroup):  # a later turn may bring another, which has ids
            initial = replace(initial, mutex_ids=initial.mutex_ids or ANY_ID, declared_at=None)
        if carrier := self._carrier(initial):
            self.entry.extend(carrier.receive(initial))
            self.loop.body[:0] = carrier.begin
            return carrier.inside, carrier
        if not isinstance(initial, Composite | list | tuple):
            return initial, initial
        parts = initial.leaves if isinstance(initial, Composite) else initial
        rebuild = initial.with_leaves if isinstance(initial, Composite) else partial(like, initial)
        opened = [self._open(part, name) for part in parts]
        return rebuild([copy for copy, _ in opened]), rebuild([variable for _, variable in opened])

    def _carrier(self, initial: object) -> Carrier | None:
        if isinstance(initial, Stored):
            return (
                carriers.of_struct(initial) if initial.is_copied else carriers.of_array(initial, self._depth)
            )
        if isinstance(initial, Tile) and not self._in_function:
            return carriers.of_tile(initial, self.first_descriptor)
        return None

    def _assign_name(self, edge: Edge, name: str, variables: Any) -> None:
        try:
            value = settle(edge.names[name])
            _assign(edge, variables, value)
            if isinstance(value, Expr) and value.dtype.bits > variables.dtype.bits:
                what = f"a loop that gives `{name}` a wider type than it came in with"
                hint = "start the name in the wider type, or convert with pl.astype"
                older_only(InvalidVal, what, hint, self.location)
        except MismatchError as mismatch:
            raise InvalidVal(
                f"Inconsistent types in control flow: in this loop, `{name}` is {mismatch}",
                hint="start it with a value of the type that the loop gives it (0.0 for a float), "
                "or use another name inside the loop",
                location=self.location,
            ) from None
        except PyptoProError as error:
            error.location = error.location or self.location
            raise


def _assign(edge: Edge, variables: Any, value: Any) -> None:
    _, value = _with_null_pointers([variables, value])
    if isinstance(variables, Carrier):
        if not _alike(variables.inside, value):
            raise MismatchError(variables.inside, value)
        edge.extend(variables.receive(value))
    elif not _alike(variables, value):
        if not _same(variables, value):
            raise MismatchError(variables, value)
    elif is_scalar(variables):
        if variables.dtype is BOOL and dtype_of(value) is not BOOL and constant_of(value) not in (0, 1):
            raise MismatchError(variables, value)
        edge.assign(variables, to_dtype(value, variables.dtype, wrap=True))
    elif isinstance(variables, Var):
        edge.assign(variables, value)
    else:
        composite = isinstance(variables, Composite)
        targets, parts = (variables.leaves, value.leaves) if composite else (variables, value)
        for target, part in zip(targets, parts, strict=True):
            _assign(edge, target, part)
