"""Lowers blocks and control flow."""

import ast
from dataclasses import replace
from typing import NamedTuple

from lanewise.frontend import intervals
from lanewise.frontend.assignments import Assignment, lower_assignment
from lanewise.frontend.expressions import Expressions
from lanewise.frontend.flow import Gain, Loop
from lanewise.frontend.scope import Scope
from lanewise.frontend.source import is_docstring
from lanewise.frontend.survey import LONGEST_NESTED_CHAIN, elif_chain
from lanewise.frontend.values import Value
from lanewise.ir import (
    BOOL,
    I64,
    U64,
    Assign,
    Block,
    Break,
    Const,
    Continue,
    Expr,
    For,
    If,
    Loc,
    Stmt,
    Store,
    Var,
    While,
    build,
    walk,
)
from lanewise.ir.views import LARGEST_EXTENT
from lanewise.status import Status


class _Branch(NamedTuple):
    setup: list[Stmt]  # what its condition needs
    condition: Expr
    body: Block
    loc: Loc
    rare: bool


class Statements:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.source, self.builder, self.flow = scope, scope.source, scope.builder, scope.flow
        self.lower = Expressions(scope)
        self.readers: list[tuple[Assignment, list[str]]] = []  # each assignment, with the variables that it reads
        self._labels = scope.labels
        self._at_top = scope.in_kernel

    def sequence(self, nodes: list[ast.stmt]) -> None:
        for node in nodes:
            self.builder.loc = self.source.loc(node)
            reachable, emitted = self.flow.reachable, len(self.builder.statements)
            if self.scope.skips_dead_code and not reachable:
                return
            self._statement(node)
            if not reachable:  # it is checked all the same
                del self.builder.statements[emitted:]

    def _block(self, nodes: list[ast.stmt]) -> Block:
        with self.builder.diverted() as block, self.scope.block():
            self.sequence(nodes)
        return tuple(block)

    def _statement(self, node: ast.stmt) -> None:
        self._at_top &= not isinstance(node, ast.For | ast.While | ast.If)
        match node:
            case ast.Assign() | ast.AugAssign() | ast.Return():
                self._assignment(node)
            case ast.For() | ast.While() if node.orelse:
                raise self.source.unsupported(node, "`else` after a loop")
            case ast.For():
                self._for(node)
            case ast.While():
                self._while(node)
            case ast.If():
                self._if(node)
            case ast.Break() | ast.Continue():
                self._jump(node)
            case ast.Assert():
                self._assert(node)
            case ast.Expr() if not is_docstring(node):
                self._call(node)
            case ast.Pass() | ast.Expr():
                pass
            case _:
                raise self.source.unsupported(node)

    def _call(self, node: ast.Expr) -> None:
        """An expression stands alone only to call a helper that returns nothing, or one that writes."""
        self._at_top, result = False, self.lower.result(node.value)
        if not (isinstance(node.value, ast.Call) and (result == [] or node.value in self.scope.read_early)):
            message = f"the value of `{self.source.quote(node)}` is not used; assign it or remove the line"
            raise self.source.error(node, "unused-value", message)

    def _assignment(self, node: Assignment) -> None:
        self.scope.variables_read.clear()
        lower_assignment(self.lower, node)
        if not _only_stores(node):
            self.readers.append((node, self.scope.variables_read.copy()))
        if self._at_top and any(isinstance(last, Store) for last in self.builder.statements[-1:]):
            self._at_top = False

    def _range(self, node: ast.expr) -> tuple[Expr, Expr, Expr]:
        match node:
            case ast.Call(func=ast.Name(id="range")) if self.scope.hides("range"):
                raise self.source.unsupported(node, "a loop over a `range` of your own (rename it)")
            case ast.Call(func=ast.Name(id="range"), args=args, keywords=[]):
                if not 1 <= len(args) <= 3:
                    raise self.source.error(node, "argument-count", f"`range` takes 1 to 3 arguments, not {len(args)}")
                *start, stop = map(self._bound, args[:2])
                step = self._bound(args[2]) if len(args) == 3 else build.ONE
                if (known := build.integer_value(step)) is not None and not 0 < abs(known) <= LARGEST_EXTENT:
                    raise self.source.error(
                        args[2], "bad-step", "a loop's step must not be 0, nor over 2^47 either way"
                    )
                return start[0] if start else build.ZERO, stop, step
        raise self.source.unsupported(node, f"a loop over `{self.source.quote(node)}` (use `range(...)`)")

    def _bound(self, node: ast.expr) -> Expr:
        value, arithmetic = self.lower.value(node), self.scope.arithmetic
        if value.type == U64 and not self.builder.interval(value.expr).fits(I64):
            # A loop counts in i64, where such a bound would be negative.
            if build.integer_value(value.expr) is None:
                value = Value(self.builder.reusable(value.expr))
                arithmetic.require(node, build.le(value.expr, I64.highest), Status.OUT_OF_BOUNDS)
            else:
                value = Value(value.expr, weak=True)
        return arithmetic.index(node, value, "a loop's bound")

    def _for(self, node: ast.For) -> None:
        start, stop, step = self._range(node.iter)
        if not isinstance(node.target, ast.Name):
            raise self.source.unsupported(node.target, "a loop variable that is not a plain name")
        scope, name, loc = self.scope, node.target.id, self.builder.loc
        scope.check_assignable(node.target, name)
        var, label = Var(self.builder.unique(name), I64), self._labels.fresh(name)
        reachable, loop = self.flow.reachable, Loop(self.flow.mark())
        self.builder.ranges[var] = intervals.counted(*map(self.builder.interval, (start, stop, step)))
        constant = build.integer_value(step)
        shell = For(var, start, stop, constant, ()) if constant else self._stepping(node.iter, var, start, stop, step)
        reassigned = node in scope.survey.reassigned
        with self.builder.diverted() as copy, scope.block():
            if reassigned or name in scope.survey.loose_reads or name in self.flow.assigned:
                scope.assign(node.target, name, Value(var))
                loop.sets.add(name)
        if not reassigned:
            scope.fix(name, var)
        body = self._loop_body(node, loop, label)
        scope.fixed.pop(name, None)
        first, last = build.integer_value(start), build.integer_value(stop)
        runs = first is not None and last is not None and constant and range(first, last, constant)
        end = self.flow.rewind(loop.mark, reachable)
        paths = [path for path in (end, loop.breaks, loop.continues) if path is not None]
        self.flow.join(paths if runs else [self.flow.gain(loop.mark)])
        self.builder.emit(replace(shell, body=(*shell.body, *copy, *body), label=label, loc=loc))

    def _stepping(self, node: ast.expr, var: Var, start: Expr, stop: Expr, step: Expr) -> For:
        """A loop whose step is known only at run time counts its iterations, and works out its variable."""
        builder, require = self.builder, self.scope.arithmetic.require
        start, stop, step = (
            each if isinstance(each, Const) else builder.snapshot(each) for each in (start, stop, step)
        )
        require(node, build.ne(step, 0), Status.ZERO_STEP)
        rises = build.gt(step, 0)
        span = build.sub(build.sub(stop, start), build.select(rises, build.ONE, build.const(-1)))
        count = build.add(build.floordiv(span, step), 1)
        if any(max(map(abs, builder.interval(each))) > 1 << 61 for each in (start, stop)):
            runs = build.select(rises, build.lt(start, stop), build.gt(start, stop))
            length = build.select(rises, build.sub(stop, start), build.sub(start, stop))
            require(node, build.select(runs, build.gt(length, 0), build.TRUE), Status.OUT_OF_BOUNDS)
            count = build.select(runs, count, build.ZERO)
        done = Var(builder.unique(var.name.partition(".")[0]), I64)
        return For(done, build.ZERO, count, 1, (Assign(var, build.add(start, build.mul(done, step)), builder.loc),))

    def _while(self, node: ast.While) -> None:
        loc, label = self.builder.loc, self._labels.fresh("while")
        with self.builder.diverted() as setup:
            condition = self.lower.condition(node.test)
        reachable, loop = self.flow.reachable, Loop(self.flow.mark())
        body = self._loop_body(node, loop, label)
        self.flow.rewind(loop.mark, reachable)
        if condition == build.TRUE:
            self.flow.join([loop.breaks])
        if setup:
            condition, body = build.TRUE, (*setup, If(build.negation(condition), (Break(loc),), loc=loc), *body)
        self.builder.emit(While(condition, body, label, loc))

    def _loop_body(self, node: ast.For | ast.While, loop: Loop, label: str) -> Block:
        self.flow.loops.append(loop)
        with self._labels.inside(label):
            body = self._block(node.body)
        self.flow.set_by_loops |= self.flow.loops.pop().sets
        return body

    def _jump(self, node: ast.Break | ast.Continue) -> None:
        if not self.flow.loops:
            raise self.source.error(node, "outside-loop", f"`{self.source.quote(node)}` is not inside a loop")
        loop = self.flow.loops[-1]
        if isinstance(node, ast.Break):
            loop.breaks = self.flow.jump(loop.mark, loop.breaks)
            self.builder.emit(Break(self.builder.loc))
        else:
            loop.continues = self.flow.jump(loop.mark, loop.continues)
            self.builder.emit(Continue(self.builder.loc))

    def _if(self, node: ast.If) -> None:
        mark, reachable = self.flow.mark(), self.flow.reachable
        branches: list[_Branch] = []
        gains: list[Gain] = []
        for link in elif_chain(node):
            branch, rest = self._branch_head(link), link.orelse
            if self.scope.skips_dead_code and branch.condition == build.TRUE:
                rest = link.body
                break
            if not self.scope.skips_dead_code or branch.condition != build.FALSE:
                branches.append(branch._replace(body=self._block(link.body)))
                gains.append(self.flow.rewind(mark, reachable))
        otherwise = self._block(rest)
        gains.append(self.flow.rewind(mark, reachable))
        self.flow.join(_possible(gains, branches))
        self.builder.emit(*self._chain(branches, otherwise))

    def _branch_head(self, node: ast.If) -> _Branch:
        test, rare = node.test, False
        match test:
            case ast.Call(func=ast.Name(id="rare"), args=[argument]) if self.source.trusted:
                test, rare = argument, True
        loc = self.builder.loc = self.source.loc(node)
        with self.builder.diverted() as setup:
            condition = self.lower.condition(test)
        return _Branch(setup, condition, (), loc, rare)

    def _chain(self, branches: list[_Branch], otherwise: Block) -> Block:
        if len(branches) <= LONGEST_NESTED_CHAIN:
            return _nested(branches, otherwise)
        pending, loc = self.builder.temporary(BOOL), branches[0].loc
        chain: list[Stmt] = [Assign(pending, build.TRUE, loc)]
        for at in range(0, len(branches), LONGEST_NESTED_CHAIN):
            piece = branches[at : at + LONGEST_NESTED_CHAIN]
            rest = otherwise if piece[-1] is branches[-1] else (Assign(pending, build.TRUE, loc),)
            chain.append(If(pending, (Assign(pending, build.FALSE, loc), *_nested(piece, rest)), loc=piece[0].loc))
        return tuple(chain)

    def _assert(self, node: ast.Assert) -> None:
        source, scope = self.source, self.scope
        if node.msg and not (isinstance(node.msg, ast.Constant) and isinstance(node.msg.value, str)):
            raise source.unsupported(node.msg, "an `assert` message that is not a string")
        whole = node.test
        for test in whole.values if isinstance(whole, ast.BoolOp) and isinstance(whole.op, ast.And) else [whole]:
            condition = self.lower.condition(test)
            if self._at_top:  # in terms of the arguments, it is a promise that the entry can check
                condition = scope.expanded(walk.substitute(condition, scope.untouched))
                if condition == build.FALSE:
                    raise source.error(test, "bad-assert", f"`{source.quote(test)}` never holds")
            if condition != build.TRUE:
                scope.arithmetic.require(test, condition, Status.ASSERTION_FAILED)


def _only_stores(node: Assignment) -> bool:
    if isinstance(node, ast.Return):
        return False
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    return all(isinstance(target, ast.Subscript) for target in targets)


def _possible(gains: list[Gain], branches: list[_Branch]) -> list[Gain]:
    """The paths through a chain that no constant condition rules out."""
    possible = []
    for gain, branch in zip(gains, branches, strict=False):
        if branch.condition != build.FALSE:
            possible.append(gain)
        if branch.condition == build.TRUE:
            return possible
    return [*possible, gains[-1]]


def _nested(branches: list[_Branch], otherwise: Block) -> Block:
    for setup, condition, body, loc, rare in reversed(branches):
        otherwise = (*setup, If(condition, body, otherwise, loc, rare))
    return otherwise
