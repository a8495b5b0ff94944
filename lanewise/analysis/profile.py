"""A static profile: how often each region of a kernel runs in one call, on one thread.

It follows the integers that control the code, through one or two iterations of each loop, and never touches a buffer.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from enum import IntEnum
from itertools import compress

from lanewise import ir
from lanewise.analysis.costs import TYPICAL_SIZE, TYPICAL_WHILE
from lanewise.interpreter.numbers import operation
from lanewise.ir import walk

_ROW = (
    TYPICAL_SIZE // 8
)  # an integer that is not known, and how far apart those in a buffer are, as row starts would be
_FEW = 16  # with fewer iterations than this, a short last one matters
_MOST_FORKS = 64
_APART = 1 << 44


class Source(IntEnum):
    """What a value depends on. That of an expression is the greatest of its operands'."""

    CALL = 0
    LOOP = 1
    DATA = 2


_Value = tuple[int, Source]
_UNKNOWN = _ROW, Source.DATA
Ordinary = Callable[[ir.If], tuple[bool, bool]]  # whether each arm of a branch holds a loop that ordinary calls run


class Profile:
    """`runs` is by tag. `erratic` are the regions that stand for the first arm of a scalar branch on data."""

    def __init__(self, kernel: ir.Kernel, arguments: Mapping[ir.Var, int], ordinary: Ordinary) -> None:
        self.runs: dict[int, float] = defaultdict(float)
        self.erratic: set[int] = set()
        self._ordinary, self._forks = ordinary, 0
        self._values: dict[ir.Var, _Value] = {var: (value, Source.CALL) for var, value in arguments.items()}
        self._addresses: dict[ir.Buffer, int] = defaultdict(lambda: _APART * (1 + len(self._addresses)))
        self._block(kernel.body, 1)

    def _block(self, block: ir.Block, times: float) -> tuple[_Value, ...] | None:
        """Gives what it returns, if it is a helper's and is known to."""
        for stmt in block:
            match stmt:
                case ir.Assign(target, value) if _is_followed(target.type):
                    self._values[target] = self._value(value)
                case ir.Unpack(targets, call) if any(_is_followed(each.type) for each in targets):
                    self._values |= zip(targets, self._call(call), strict=True)
                case ir.Return(values):
                    return tuple(map(self._value, values))
                case ir.If():
                    if returned := self._branch(stmt, times):
                        return returned
                case ir.For():
                    self._for(stmt, times)
                case ir.While():
                    self._forget(stmt.body)
                    self._block(stmt.body, times * TYPICAL_WHILE)
                    self._forget(stmt.body)
                case ir.Parallel(_, thread, team, body):
                    self._values |= {thread: (0, Source.CALL), team: (1, Source.CALL)}
                    self._block(body, times)
                case ir.Region(tag, body):
                    self.runs[tag] += times
                    self._block(body, times)
        return None

    def _forget(self, block: ir.Block) -> None:
        """What a loop carries, or a branch on data sets, is not known."""
        for var in self._values.keys() & walk.assigned_in(block):
            self._values[var] = _UNKNOWN

    def _for(self, loop: ir.For, times: float) -> None:
        (start, source), (stop, _) = self._value(loop.start), self._value(loop.stop)
        if (trips := -((start - stop) // loop.step)) <= 0:
            return
        samples = [((trips - 1) // 2, trips)]
        if 1 < trips < _FEW and self._forks < _MOST_FORKS and walk.outermost(loop.body):
            samples, self._forks = [((trips - 2) // 2, trips - 1), (trips - 1, 1)], self._forks + 1
        for at, weight in samples:
            self._forget(loop.body)
            self._values[loop.var] = start + at * loop.step, max(source, Source.LOOP)
            self._block(loop.body, times * weight)
        self._forget(loop.body)

    def _branch(self, branch: ir.If, times: float) -> tuple[_Value, ...] | None:
        if branch.rare:
            return self._block(branch.otherwise, times)
        holds, source = self._value(branch.condition)
        if source is Source.DATA:
            self._branch_on_data(branch, times)
            return None
        # Made-up sizes may fail a guard that ordinary calls pass.
        taken = ordinary if source is Source.CALL and any(ordinary := self._ordinary(branch)) else (holds, not holds)
        returned = [self._block(arm, times) for arm in compress(walk.blocks(branch), taken)]
        return returned[0]

    def _branch_on_data(self, branch: ir.If, times: float) -> None:
        """Its arms share the runs, and one with no other has them all, unless it is a way out or a side loop."""
        arms = zip(walk.blocks(branch), self._ordinary(branch), strict=True)
        taken = [arm for arm, is_ordinary in arms if arm and (is_ordinary or not _is_seldom(arm))]
        for arm in taken:
            self._block(arm, times / len(taken))
        if taken and not any(part.type.lanes > 1 for part in walk.subexpressions(branch.condition)):
            self.erratic |= {stmt.tag for stmt in taken[0] if isinstance(stmt, ir.Region)}
        self._forget((branch,))

    def _value(self, expr: ir.Expr) -> _Value:
        if not _is_followed(expr.type):
            return _UNKNOWN
        match expr:
            case ir.Var():
                return self._values.get(expr, _UNKNOWN)
            case ir.Const(int(value)):
                return value, Source.CALL
            case ir.Op(code, args) if all(_is_followed(arg.type) for arg in args):
                values, sources = zip(*map(self._value, args), strict=True)
                is_undefined = code in (ir.Opcode.QUOT, ir.Opcode.REM) and not values[1]
                return 0 if is_undefined else operation(code, args[0].type, expr.type)(*values), max(sources)
            case ir.Select(condition, then, otherwise):
                holds, source = self._value(condition)
                value, other = self._value(then if holds else otherwise)
                return value, max(source, other)
            case ir.Load(indices=indices):
                return _ROW * (1 + sum(self._value(index)[0] for index in indices)), Source.DATA
            case ir.Call():
                return self._call(expr)[0]
            case ir.Address(buffer):
                return self._addresses[buffer.root], Source.CALL
            case ir.Intrinsic("max_threads"):
                return 1, Source.CALL
        return _UNKNOWN

    def _call(self, call: ir.Call) -> tuple[_Value, ...]:
        """Only our own routines are followed: users' helpers may call each other very many times."""
        unknown = (_UNKNOWN,) * len(call.callee.results)
        if not call.callee.builtin:
            return unknown
        outer, self._values = self._values, dict(zip(call.callee.params, map(self._value, call.args), strict=True))
        is_known = all(source is not Source.DATA for _, source in self._values.values())
        returned = self._block(call.callee.body, 0) if is_known else None
        self._values = outer
        return returned or unknown


def _is_followed(type_: ir.Type) -> bool:
    return type_.lanes == 1 and not type_.is_float


def _is_seldom(arm: ir.Block) -> bool:
    body = arm[0].body if isinstance(arm[0], ir.Region) else arm
    is_way_out = walk.leaves(body) and not walk.exits(body, ir.Continue)
    return is_way_out or any(loop.label for loop in walk.outermost(body))
