"""Rewrites that keep the meaning and leave fewer forms for the analyses to know."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import Ranges
from lanewise.ir import (
    I64,
    Assign,
    Block,
    Buffer,
    Call,
    Const,
    Continue,
    Define,
    Expr,
    For,
    If,
    Kernel,
    Load,
    Op,
    Opcode,
    Select,
    Stmt,
    Store,
    Var,
    While,
    build,
    walk,
)
from lanewise.ir.builder import Code
from lanewise.ir.layouts import with_layout
from lanewise.ir.loops import is_counted_while
from lanewise.ir.walk import exits, leaves
from lanewise.passes.counted import with_counted_loops
from lanewise.passes.inductions import with_closed_counters
from lanewise.program import Program

_LARGEST_PROPAGATED = 24


def run(program: Program) -> Program:
    kernel = normalized(program.kernel, bound_sizes(program))
    counted = {loop.label: loop.var for loop in walk.every_loop(kernel.body) if is_counted_while(loop)}
    return replace(program, kernel=kernel, counted=counted, known_facts=None)


def bound_sizes(program: Program) -> dict[Var, Expr]:
    bind = program.options.bind
    return {size: build.const(bind[size.name]) for size in program.source.sizes if size.name in bind}


def normalized(source: Kernel, bound: Mapping[Var, Expr]) -> Kernel:
    code = Code("n")
    kernel = bind_sizes(replace(source, body=with_closed_counters(with_counted_loops(source, code), code)), bound)
    return replace(kernel, body=as_branches(kernel.body))


def with_eager_flags(program: Program) -> Program:
    return program.with_body(eager_flags(program.kernel.body, program.ranges))


def _substitution(values: Mapping[Var, Expr]) -> Callable[[Expr], Expr]:
    return lambda expr: walk.rewrite(expr, lambda part: _folded(part, values))


def _folded(expr: Expr, values: Mapping[Var, Expr]) -> Expr:
    if isinstance(expr, Var):
        return values.get(expr, expr)
    if isinstance(expr, Op) and len(expr.args) == 2 and all(isinstance(arg, Const) for arg in expr.args):
        return build.binary(expr.code, *expr.args)
    return expr


def bind_sizes(kernel: Kernel, bound: Mapping[Var, Expr]) -> Kernel:
    """The kernel with indices propagated and with `bound` sizes replaced, in its parameters' layouts too."""
    propagator = _Propagator({*kernel.scalars, *kernel.sizes})
    propagator.buffers = {buffer: with_layout(buffer, _substitution(bound)) for buffer in kernel.buffers if bound}
    params = tuple(propagator.buffers.get(p, p) if isinstance(p, Buffer) else p for p in kernel.params)
    return replace(kernel, params=params, body=propagator.block(kernel.body, dict(bound)))


class _Propagator:
    def __init__(self, steady: set[Var]) -> None:
        self.steady = steady
        self.buffers: dict[Buffer, Buffer] = {}
        self.changing: Mapping[Var, None] | None = None  # in the innermost loop

    def block(self, block: Block, values: dict[Var, Expr]) -> Block:
        return tuple(self._statement(stmt, values) for stmt in block)

    def _statement(self, stmt: Stmt, values: dict[Var, Expr]) -> Stmt:
        changed = walk.assigned_in([stmt])
        if isinstance(stmt, While):
            _forget(values, changed)
        stmt = walk.map_expressions(stmt, lambda expr: walk.rewrite(expr, lambda part: self._part(part, values)))
        match stmt:
            case For():
                self.steady.add(stmt.var)
                _forget(values, changed)
            case Define(buffer):
                source = self.buffers.get(buffer.origin.source) if buffer.origin else None
                self.buffers[buffer] = with_layout(buffer, _substitution(values), source)
                return replace(stmt, buffer=self.buffers[buffer])
            case Store(buffer) if buffer in self.buffers:
                return replace(stmt, buffer=self.buffers[buffer])
        if isinstance(stmt, If):
            return self._branch(stmt, values, changed)
        outer, self.changing = self.changing, changed if isinstance(stmt, For | While) else self.changing
        stmt = walk.map_blocks(stmt, lambda inner: self.block(inner, dict(values)))
        self.changing = outer
        _forget(values, changed)
        if isinstance(stmt, Assign) and self._is_index(stmt.value):
            values[stmt.target] = _tidied(stmt.value)
        return stmt

    def _branch(self, branch: If, values: dict[Var, Expr], changed: Mapping[Var, None]) -> If:
        then, otherwise = dict(values), dict(values)
        branch = replace(branch, then=self.block(branch.then, then), otherwise=self.block(branch.otherwise, otherwise))
        _forget(values, changed)
        values |= {var: then[var] for var in changed if var in then and then[var] == otherwise.get(var)}
        return branch

    def _part(self, expr: Expr, values: Mapping[Var, Expr]) -> Expr:
        if isinstance(expr, Load) and expr.buffer in self.buffers:
            return replace(expr, buffer=self.buffers[expr.buffer])
        return _folded(expr, values)

    def _is_index(self, value: Expr) -> bool:
        if value.type.is_float:
            return False
        parts = walk.subexpressions(value)
        return len(parts) <= _LARGEST_PROPAGATED and not any(map(self._is_unsteady, parts))

    def _is_unsteady(self, part: Expr) -> bool:
        if isinstance(part, Var) and part not in self.steady and (self.changing is None or part in self.changing):
            return True
        return part.type.is_float or isinstance(part, Load | Call)


def _tidied(index: Expr) -> Expr:
    """A chain of increments stays one small sum."""
    if index.type != I64 or not (
        isinstance(index, Op) and index.code is Opcode.ADD and isinstance(index.args[1], Const)
    ):
        return index
    return min(index, Polynomial.of(index).expr(), key=lambda each: len(walk.subexpressions(each)))


def _forget(values: dict[Var, Expr], variables: Mapping[Var, None]) -> None:
    for var in variables:
        values.pop(var, None)


def as_branches(block: Block, ends_iteration: bool = False, depth: int = 0) -> Block:
    """Turns `v = a if c else v` and, where the rest of the iteration fits one side, `continue` into branches."""
    result: list[Stmt] = []
    for at, stmt in enumerate(block):
        is_last = at == len(block) - 1
        match stmt:
            case Assign(target, Select(condition, a, b), loc) if target in (a, b) and a != b:
                test, value = (condition, a) if b == target else (build.negation(condition), b)
                stmt = If(test, (Assign(target, value, loc),), (), loc)
            case Assign(target, Select(condition, a, b), loc) if target in walk.variables(a) & walk.variables(b):
                stmt = If(condition, (Assign(target, a, loc),), (Assign(target, b, loc),), loc)
            case Assign(target, Var() as copied) if result and _sets(result[-1], copied, reading=target):
                # `u = t + x; t = u` is an update of t, and u is then most often dead.
                result[-1] = Assign(target, walk.operands(result[-1])[0], result[-1].loc)
                stmt = Assign(copied, target, stmt.loc)
            case If(Const(taken)) if walk.blocks(stmt)[bool(taken)]:
                stmt = If(build.TRUE, stmt.then if taken else stmt.otherwise, (), stmt.loc)
            case Continue() if ends_iteration:
                break
            case If() if ends_iteration and not is_last and depth < 32 and exits((stmt,), Continue):
                if leaves(stmt.then) or leaves(stmt.otherwise):
                    then, otherwise = (side if leaves(side) else side + block[at + 1 :] for side in walk.blocks(stmt))
                    stmt, is_last = If(stmt.condition, then, otherwise, stmt.loc), True
        inner_ends = isinstance(stmt, For | While) or (ends_iteration and is_last)
        stmt = walk.map_blocks(stmt, lambda inner: as_branches(inner, inner_ends, depth + 1))  # noqa: B023
        if isinstance(stmt, If) and not stmt.then:
            stmt = If(build.negation(stmt.condition), stmt.otherwise, (), stmt.loc)
        result.append(stmt)
        if is_last:
            break
    return tuple(result)


def _sets(stmt: Stmt, var: Var, reading: Var) -> bool:
    return isinstance(stmt, Assign) and stmt.target == var and reading in walk.reads(stmt)


def eager_flags(block: Block, ranges: Ranges) -> Block:
    """Turns `found = found or c` into a bitwise update, where `c` needs no guard."""

    def is_plain(flag: Var, a: Expr, b: Expr) -> bool:
        parts = walk.subexpressions(b)
        axes = (axis for p in parts if isinstance(p, Load) for axis in zip(p.indices, p.buffer.shape, strict=True))
        is_safe = not any(isinstance(part, Call) for part in parts) and all(ranges.contains(*axis) for axis in axes)
        return flag in (a, b) and flag.type.is_bool and is_safe

    def eager(stmt: Stmt) -> Stmt:
        match stmt:
            case Assign(flag, Select(a, Const(True), b)) if is_plain(flag, a, b):
                return replace(stmt, value=build.op(Opcode.OR, a, b))
            case Assign(flag, Select(a, b, Const(False))) if is_plain(flag, a, b):
                return replace(stmt, value=build.op(Opcode.AND, a, b))
        inside = ranges.inside(stmt) if isinstance(stmt, For) else ranges
        return walk.map_blocks(stmt, lambda inner: eager_flags(inner, inside))

    return tuple(map(eager, block))
