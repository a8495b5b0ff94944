"""Replaces `continue`, `return` and `break` with branches and flags.

What remains of a loop's breaks is one `if stopped: break` at the top of its body.
"""

from dataclasses import replace
from itertools import count

from lanewise.ir import BOOL, Assign, Block, Break, Continue, For, Function, If, Return, Stmt, Var, While, build, walk
from lanewise.ir.walk import leaves

_DEEPEST = 24


def without_jumps(block: Block) -> Block:
    """For the body of a loop, whose own `continue`s end the block."""
    return _Flattener(()).scope(block, None)


def single_exit(function: Function) -> tuple[Block, tuple[Var, ...]]:
    """A function's body with no `return`, and the variables that hold its results at the end."""
    results = tuple(Var(f"result.{at}", type_) for at, type_ in enumerate(function.results))
    flattener = _Flattener(results)
    # A `return` under a mask keeps the other lanes' results, so those must have a value.
    start = (Assign(var, build.const(0, var.type)) for var in (flattener.returned, *results))
    return (*start, *flattener.scope(function.body, None)), results


def exit_test(loop: For | While) -> If | None:
    first = loop.body[0] if loop.body else None
    return first if isinstance(first, If) and first.then and isinstance(first.then[0], Break) else None


def _jumps(stmt: Stmt) -> bool:
    if isinstance(stmt, For | While):
        return any(isinstance(inner, Return) for inner in walk.statements(stmt.body))
    return isinstance(stmt, Break | Continue | Return) or any(_jumps(s) for block in walk.blocks(stmt) for s in block)


class _Flattener:
    def __init__(self, results: tuple[Var, ...]) -> None:
        self.results = results
        self.returned = Var("returned.flag", BOOL)
        self.numbers = count()

    def scope(self, block: Block, stopped: Var | None) -> Block:
        if not any(map(_jumps, block)):
            return self._block(block, self.returned, stopped, 0)
        skipping = Var(f"skipping.{next(self.numbers)}", BOOL)
        return Assign(skipping, build.FALSE), *self._block(block, skipping, stopped, 0)

    def _block(self, block: Block, skipping: Var, stopped: Var | None, depth: int) -> Block:
        runs: list[list[Stmt]] = [[]]
        for at, stmt in enumerate(block):
            ends = leaves((stmt,))
            if isinstance(stmt, If) and depth < _DEEPEST and any(map(leaves, walk.blocks(stmt))):
                then, otherwise = (side if leaves(side) else side + block[at + 1 :] for side in walk.blocks(stmt))
                stmt, ends = replace(stmt, then=then, otherwise=otherwise), True
            runs[-1] += self._statement(stmt, skipping, stopped, depth)
            if ends:
                break
            if _jumps(stmt):
                runs.append([])
        return *runs[0], *(If(build.negation(skipping), tuple(run)) for run in runs[1:] if run)

    def _statement(self, stmt: Stmt, skipping: Var, stopped: Var | None, depth: int) -> list[Stmt]:
        match stmt:
            case Continue() | Break() | Return():
                flags = [skipping, *([stopped] if stopped and not isinstance(stmt, Continue) else [])]
                values = zip(self.results, stmt.values, strict=True) if isinstance(stmt, Return) else ()
                flags += [self.returned] if isinstance(stmt, Return) else []
                return [*(Assign(*pair) for pair in values), *(Assign(flag, build.TRUE) for flag in flags)]
            case For() | While():
                return self._loop(stmt, skipping, stopped)
        return [walk.map_blocks(stmt, lambda inner: self._block(inner, skipping, stopped, depth + 1))]

    def _loop(self, loop: For | While, skipping: Var, outer: Var | None) -> list[Stmt]:
        stopped = Var(f"stopped.{next(self.numbers)}", BOOL)
        body = self.scope(loop.body, stopped)
        if stopped not in walk.assigned_in(body):
            return [replace(loop, body=body)]
        if isinstance(loop, While):
            flat: Stmt = replace(loop, condition=build.select(stopped, build.FALSE, loop.condition), body=body)
        else:
            flat = replace(loop, body=(If(stopped, (Break(),)), *body))
        passed_on = If(self.returned, tuple(Assign(flag, build.TRUE) for flag in (skipping, outer) if flag))
        return [Assign(stopped, build.FALSE), flat, *([passed_on] if _jumps(loop) else [])]
