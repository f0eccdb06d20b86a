"""Branches, loops, sections and returns. Each rule returns whether the statement ends its path."""

from __future__ import annotations

import ast
from collections.abc import Callable

from jumar.base.dtypes import BOOL
from jumar.base.errors import InvalidOperation, NotSupported
from jumar.frontend import debugging, restrictions
from jumar.frontend.joins import Edge, LeftByLoop, LoopHeader, join_names
from jumar.frontend.source import assigned_names, text_of
from jumar.frontend.values import condition_of
from jumar.frontend.walker import LoopContext, Moment, Rule, Walker
from jumar.ir.builder import Turn
from jumar.ir.expr import Const, Expr, choose
from jumar.ir.program import Assign, Break, Continue, If, Loop
from jumar.ir.sites import Diagnostic, Site
from jumar.ops import aicpu
from jumar.ops.scalar.arithmetic import negation
from jumar.ops.structure import Range, Section

_BAD_STEP = Diagnostic(
    "misuse",
    "error",
    "The step of this loop is 0, so it would never end. It was skipped.",
    "Use a positive step.",
)


def _if(walker: Walker, node: ast.If) -> bool:
    condition = condition_of(walker.visit(node.test))
    debugging.mark_ways(walker, node, condition)

    def run(block: list[ast.stmt]) -> bool:
        if block is node.orelse:
            walker.reach(Moment.SKIPPING, node)
        return walker.run(block)

    if isinstance(condition, bool):
        return run(node.body if condition else node.orelse)
    branch, before, edges = If(condition, site=walker.branch_site(node.test)), walker.frame.names, []
    walker.builder.add(branch)
    for statements, block in ((branch.then, node.body), (branch.otherwise, node.orelse)):
        walker.frame.names = dict(before)
        with walker.builder.inside(statements):
            if not run(block):
                edges.append(Edge(statements, None, walker.frame.names))
    if edges:
        walker.frame.names = join_names(edges, walker.location(node))
    if len(edges) > 1 and walker.builder.function_mode == "simd":
        restrictions.check_choices(walker, node, edges)
    return not edges


def _for(walker: Walker, node: ast.For) -> bool:
    counted = walker.visit(node.iter)
    if not isinstance(counted, Range):
        raise NotSupported(
            f"a `for` loop in a kernel runs over pl.range, not over `{text_of(node.iter)}`",
            hint="write `for i in pl.range(n):` and index with i",
        )
    if not isinstance(node.target, ast.Name):
        raise NotSupported("the target of a `for` loop must be one name")
    name, builder = node.target.id, walker.builder
    start, stop, step = map(builder.let, (counted.start, counted.stop, counted.step))
    counter = builder.variable(start, name)
    builder.report_if(step.eq(0), _BAD_STEP)

    def begin_turn() -> None:
        _leave_if(walker, _is_past(counter, stop, step))
        walker.frame.names[name] = value = builder.let(counter, name)
        builder.turns.append(Turn(value, (value - start) // step))

    endless = _loop(walker, node, Loop(step=[Assign(counter, counter + step)]), begin_turn)
    builder.turns.pop()
    return endless


def _is_past(counter: Expr, stop: Expr, step: Expr) -> Expr:
    if isinstance(step, Const):
        return counter >= stop if step.value > 0 else counter <= stop
    return choose(step > 0, counter >= stop, (counter <= stop) | step.eq(0)).ne(0)


def _while(walker: Walker, node: ast.While) -> bool:
    if walker.builder.function_mode == "simd":
        raise NotSupported("a vector function has no `while` loops", hint="use `for i in pl.range(n):`")
    return _loop(
        walker, node, Loop(), lambda: _leave_if(walker, negation(condition_of(walker.visit(node.test))))
    )


def _leave_if(walker: Walker, condition: Expr | bool) -> None:
    if condition is False:
        return
    context = walker.frame.loops[-1]
    with walker.builder.when(Const(BOOL, 1) if condition is True else condition) as branch:
        node = context.node
        branch.site = walker.branch_site(node.iter if isinstance(node, ast.For) else node.test)
        walker.reach(Moment.SKIPPING, context.node)
        context.exits.append(walker.edge(Break(context.header.loop)))


def _loop(walker: Walker, node: ast.For | ast.While, loop: Loop, begin_turn: Callable[[], None]) -> bool:
    if node.orelse:
        raise NotSupported("a loop in a kernel has no `else`", hint="set a flag before `break`")
    frame, builder = walker.frame, walker.builder
    if walker.pipeline:
        walker.pipeline.enter_loop(walker, node)
    loop.site = builder.tables.sites.number(Site(type(node).__name__.lower(), walker.location(node)))
    header = LoopHeader(loop, walker.edge(loop), walker.location(node))
    context, before = LoopContext(node, header), header.entry.names
    frame.names.update({name: header.carry(name) for name in assigned_names(node) if name in before})
    frame.loops.append(context)
    builder.loop_depth += 1
    with builder.inside(loop.body):
        begin_turn()
        if not walker.run(node.body):
            header.back_edges.append(walker.edge())
    builder.loop_depth -= 1
    frame.loops.pop()
    header.close()
    if not context.exits:
        return True
    if walker.pipeline:
        walker.pipeline.leave_loop(walker, node)
    frame.names = join_names(context.exits, header.location)
    for name in assigned_names(node):
        if name not in before:
            frame.names[name] = LeftByLoop([*header.back_edges, *context.exits], name, header.location)
    return False


def _break(walker: Walker, _node: ast.Break) -> bool:
    context = walker.frame.loops[-1]
    context.exits.append(walker.edge(Break(context.header.loop)))
    return True


def _continue(walker: Walker, _node: ast.Continue) -> bool:
    header = walker.frame.loops[-1].header
    header.back_edges.append(walker.edge(Continue(header.loop)))
    return True


def _return(walker: Walker, node: ast.Return) -> bool:
    frame = walker.frame
    if frame.mode == "simd":
        raise InvalidOperation(
            "a vector function has no `return`", hint="use `if` to skip the rest, and leave results in a tile"
        )
    if walker.pipeline and frame.caller is None:
        walker.pipeline.leave_kernel(walker)
    value = None if node.value is None else walker.held(walker.visit(node.value))
    if value is not None and frame.caller is None and walker.builder.settings.mode == aicpu.MODE:
        walker.announce("return", node)
        aicpu.return_status(value)
        value = None
    if value is not None and frame.caller is None:
        raise InvalidOperation("a kernel returns no value", hint="store the result in a tensor argument")
    walker.reach(Moment.RETURNING, node, value)
    frame.returns.append((walker.edge(Break(frame.scope)), value))
    return True


def _with(walker: Walker, node: ast.With) -> bool:
    builder, item = walker.builder, node.items[0]
    section = walker.visit(item.context_expr)
    if not isinstance(section, Section) or len(node.items) > 1 or item.optional_vars:
        raise NotSupported(
            "`with` in a kernel takes one section, and no `as`",
            hint="write `with pl.section_vector():` or `with pl.section_cube():`",
        )
    if builder.settings.mode != "simd":
        raise NotSupported(
            f"a kernel with mode={builder.settings.mode!r} has no sections", hint="leave it out"
        )
    outer = builder.section
    if builder.function_mode or outer not in (None, section.core):
        raise InvalidOperation(
            f"a {section.core.value} section cannot be nested in "
            + ("a vector function" if builder.function_mode else "a section of the other kind"),
            hint="put the sections one after the other in the kernel",
        )
    walker.sections.add(section.core)
    if section.core is not builder.core:
        walker.reach(Moment.SKIPPING, node)
        return False
    builder.section = section.core
    ended = walker.run(node.body)
    builder.section = outer
    return ended


RULES: dict[type, Rule] = {
    ast.If: _if,
    ast.For: _for,
    ast.While: _while,
    ast.Break: _break,
    ast.Continue: _continue,
    ast.Return: _return,
    ast.With: _with,
}
