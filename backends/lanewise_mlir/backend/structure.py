"""Rewrites a lowered block for scf, whose regions run to their end: every way out becomes a value of `JUMP`.

`JUMP` is 0 while all is well, a status once a check has failed, and negative on the way out of a loop or a helper.
"""

from dataclasses import replace
from itertools import count
from math import prod

from lanewise import ir
from lanewise.analysis.liveness import Liveness
from lanewise.ir import build, walk
from lanewise.status import Status

JUMP = ir.Var("status.jump", ir.I32)
TEAM_STATUS = ir.Intrinsic("team_status", (), ir.I32)
_GOING, _CONTINUE, _BREAK, _RETURN = (ir.Const(value, ir.I32) for value in (0, -1, -2, -3))
IS_GOING = build.eq(JUMP, _GOING)

_MOST_ON_STACK = 48 * 1024  # OpenMP's threads and embedders' may have small stacks
_LARGEST_ALLOCATION = ir.Const(2.0**47, ir.F64)
_ZEROED_BYTES = 32


def may_trap(expr: ir.Expr) -> bool:
    """Whether it may be evaluated only once the conditions before it are known to hold."""
    return any(
        isinstance(part, ir.Load | ir.Call | ir.Intrinsic)
        or (isinstance(part, ir.Op) and part.code in (ir.Opcode.QUOT, ir.Opcode.REM))
        for part in walk.subexpressions(expr)
    )


class Structured:
    """One function's `body`, which ends in its only `Return`. Each team is an `Effect` that `teams` describes."""

    def __init__(self, block: ir.Block, results: tuple[ir.Type, ...] | None = None) -> None:
        """Without `results`, the function returns its status."""
        self.teams: dict[str, tuple[ir.Parallel, list[ir.Var], Structured]] = {}
        self.on_stack: set[ir.Buffer] = set()
        self._stack_bytes = 0
        self._numbers = count()
        self._results = tuple(ir.Var(f"result.{at}", type_) for at, type_ in enumerate(results or ()))
        end: ir.Stmt = ir.Return(self._results if results else (JUMP,))
        if sum(isinstance(stmt, ir.Return) for stmt in walk.statements(block)) == 1 and isinstance(
            block[-1], ir.Return
        ):
            block, end = block[:-1], block[-1]
        body, jumps = self._block(block)
        self.can_fail = bool(jumps)
        self.body: ir.Block = (ir.Assign(JUMP, _GOING), *body, end)

    def _block(self, block: ir.Block) -> tuple[ir.Block, set[ir.Expr]]:
        """The new block, and the values that it may leave in `JUMP`."""
        result: list[ir.Stmt] = []
        run: list[ir.Stmt] = []
        jumps: set[ir.Expr] = set()

        def end_run() -> None:
            result.extend([ir.If(IS_GOING, tuple(run))] if jumps and run else run)
            run.clear()

        for stmt in (part for whole in block for part in self._with_allocation(whole)):
            if isinstance(stmt, ir.Define) and not stmt.buffer.origin and stmt.buffer not in self.on_stack:
                end_run()  # it stands outside the guards, since several of them may use it
                result.append(stmt)
            elif isinstance(stmt, ir.Check) and jumps and not run and not may_trap(stmt.condition):
                result.append(ir.Assign(JUMP, build.select(IS_GOING, _status(stmt), JUMP)))
                jumps.add(JUMP)
            else:
                stmts, own = self._statement(stmt)
                run += stmts
                if own:
                    end_run()
                    jumps |= own
        end_run()
        return tuple(result), jumps

    def _statement(self, stmt: ir.Stmt) -> tuple[ir.Block, set[ir.Expr]]:
        match stmt:
            case ir.Check():
                return (ir.Assign(JUMP, _status(stmt)),), {JUMP}
            case ir.Break() | ir.Continue():
                jump = _BREAK if isinstance(stmt, ir.Break) else _CONTINUE
                return (ir.Assign(JUMP, jump),), {jump}
            case ir.Return(values):
                return (*map(ir.Assign, self._results, values), ir.Assign(JUMP, _RETURN)), {_RETURN}
            case ir.If():
                (then, first), (otherwise, second) = map(self._block, walk.blocks(stmt))
                return (replace(stmt, then=then, otherwise=otherwise),), first | second
            case ir.Region():
                body, jumps = self._block(stmt.body)
                return (replace(stmt, body=body),), jumps
            case ir.For() | ir.While():
                return self._loop(stmt)
            case ir.Parallel():
                return self._team(stmt)
        return (stmt,), set()

    def _loop(self, loop: ir.For | ir.While) -> tuple[ir.Block, set[ir.Expr]]:
        body, jumps = self._block(loop.body)
        if not jumps:
            return (replace(loop, body=body),), jumps
        going = ir.Assign(JUMP, _GOING)
        if jumps == {_CONTINUE}:
            return (replace(loop, body=(going, *body)), going), set()
        body = (going, *body, *([_caught(_CONTINUE)] if _CONTINUE in jumps else []))
        after = [_caught(_BREAK)] if _BREAK in jumps else []
        if isinstance(loop, ir.While):
            before, condition = list[ir.Stmt](), loop.condition
        else:
            stop = ir.Var(f"stop.jump{next(self._numbers)}", ir.I64)
            before = [ir.Assign(stop, loop.stop), ir.Assign(loop.var, loop.start)]
            condition = (build.lt if loop.step > 0 else build.gt)(loop.var, stop)
            body = (*body, ir.Assign(loop.var, build.add(loop.var, loop.step)))
        repeated = ir.While(build.select(IS_GOING, condition, build.FALSE), body)
        return (*before, going, repeated, *after), jumps - {_CONTINUE, _BREAK}

    def _team(self, team: ir.Parallel) -> tuple[ir.Block, set[ir.Expr]]:
        share, name = Structured(team.body), f"team.{len(self.teams)}"
        whole = ir.While(build.TRUE, share.body)
        read = Liveness((whole,)).exposed(whole) - {team.thread, team.team}
        inputs = sorted(read, key=lambda var: (var.name, var.type))
        self.teams[name] = team, inputs, share
        fork = ir.Effect(name, (team.threads, *inputs))
        return ((fork, ir.Assign(JUMP, TEAM_STATUS)), {JUMP}) if share.can_fail else ((fork,), set())

    def _with_allocation(self, stmt: ir.Stmt) -> list[ir.Stmt]:
        """A local buffer comes with its checks and its zeros."""
        if not isinstance(stmt, ir.Define) or stmt.buffer.origin:
            return [stmt]
        buffer, zeros = stmt.buffer, self._zeros(stmt.buffer) if stmt.zeroed else []
        extents = [build.integer_value(extent) for extent in buffer.shape]
        size = prod(extent or 0 for extent in extents) * buffer.dtype.itemsize
        if None not in extents and self._stack_bytes + size <= _MOST_ON_STACK:
            self._stack_bytes += size
            self.on_stack.add(buffer)
            return [stmt, *zeros]
        unwrapped = build.cast(buffer.shape[0], ir.F64)
        for extent in buffer.shape[1:]:
            unwrapped = build.mul(unwrapped, build.cast(extent, ir.F64))
        fits = ir.Check(build.lt(unwrapped, _LARGEST_ALLOCATION), Status.OUT_OF_MEMORY)
        return [fits, stmt, ir.Check(build.ne(ir.Address(buffer), 0), Status.OUT_OF_MEMORY), *zeros]

    def _zeros(self, buffer: ir.Buffer) -> list[ir.Stmt]:
        size, lanes = build.product(buffer.shape), _ZEROED_BYTES // buffer.dtype.itemsize
        whole = build.mul(build.quot(size, lanes), lanes)
        at, first = ir.Var(f"at.zeros{next(self._numbers)}", ir.I64), (build.ZERO,) * len(buffer.shape)
        return [
            ir.For(
                at, start, stop, step, (ir.Store(buffer, first, build.const(0, buffer.dtype.widened(step)), offset=at),)
            )
            for start, stop, step in ((build.ZERO, whole, lanes), (whole, size, 1))
        ]


def _status(check: ir.Check) -> ir.Expr:
    return build.select(check.condition, _GOING, ir.Const(int(check.status), ir.I32))


def _caught(jump: ir.Const) -> ir.Assign:
    return ir.Assign(JUMP, build.select(build.eq(JUMP, jump), _GOING, JUMP))
