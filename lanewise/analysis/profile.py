"""A static profile: how often each region of a kernel runs in one call, on one thread.

It follows the integers that control the code, through one or two iterations of each loop, and never touches a buffer.
"""

from collections import defaultdict
from collections.abc import Mapping, Set
from enum import IntEnum
from typing import Protocol

from lanewise import ir
from lanewise.analysis.costs import TYPICAL_WHILE
from lanewise.interpreter.numbers import operation
from lanewise.ir import walk

_ROW = 64  # an integer that is not known, and the distance between those of a buffer, as of rows' starts
_FEW = 16  # with fewer iterations than this, a short last one matters
_MOST_FORKS = 64
_MOST_RUNS = 1e30
_OTHER_ITERATIONS = 1 / 8  # the share of an arm that the sampled iteration does not take
_ORDERS = ir.Opcode.LT, ir.Opcode.LE, ir.Opcode.GT, ir.Opcode.GE
_APART = 1 << 44  # the addresses of two buffers


class Source(IntEnum):
    """What a value depends on. That of an expression is the greatest of its operands'."""

    FACT = 0
    GUESS = 1
    LOOP = 2
    DATA = 3


_Value = tuple[int, Source]
_UNKNOWN = _ROW, Source.DATA


class Hints(Protocol):
    """What the kernel's text does not tell."""

    def is_authors(self, branch: ir.If) -> bool: ...

    def ordinary(self, branch: ir.If) -> tuple[bool, bool]:
        """Whether each arm holds a loop that ordinary calls run."""

    @property
    def lengths(self) -> Mapping[str, float]:
        """The mean iterations of the `for` loops that may have become `while` loops, by their ids."""


class Profile:
    """`runs` is by tag. `erratic` are the regions that stand for the first arm of a scalar branch on data."""

    def __init__(self, kernel: ir.Kernel, arguments: Mapping[ir.Var, int], stated: Set[str], hints: Hints) -> None:
        self.runs: dict[int, float] = defaultdict(float)
        self.erratic: set[int] = set()
        self._hints, self._forks = hints, 0
        self._assigned: dict[int, list[ir.Var]] = {}  # by the identity of each block
        self._values = {var: (x, Source.FACT if var.name in stated else Source.GUESS) for var, x in arguments.items()}
        self._addresses: dict[ir.Buffer, int] = defaultdict(lambda: _APART * (1 + len(self._addresses)))
        # A later buffer holds somewhat larger integers, as rows' ends are after their starts.
        self._excess = {each: _FEW * at for at, each in enumerate(x for x in kernel.buffers if x.dtype.is_integer)}
        self._block(kernel.body, 1.0)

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
                    self._block(stmt.body, min(times * self._hints.lengths.get(stmt.label, TYPICAL_WHILE), _MOST_RUNS))
                    self._forget(stmt.body)
                case ir.Parallel(_, thread, team, body):
                    self._values |= {thread: (0, Source.FACT), team: (1, Source.FACT)}
                    self._block(body, times)
                case ir.Region(tag, body):
                    self.runs[tag] += times
                    self._block(body, times)
        return None

    def _forget(self, block: ir.Block) -> None:
        """What a loop carries, or a branch on data sets, is not known."""
        if id(block) not in self._assigned:
            self._assigned[id(block)] = [var for var in walk.assigned_in(block) if _is_followed(var.type)]
        self._values |= dict.fromkeys(self._assigned[id(block)], _UNKNOWN)

    def _for(self, loop: ir.For, times: float) -> None:
        (start, source), (stop, _) = self._value(loop.start), self._value(loop.stop)
        if (trips := -((start - stop) // loop.step)) <= 0:
            return
        times /= 2 if walk.exits(loop.body, ir.Break) else 1  # on average, a search ends halfway
        samples = [((trips - 1) // 2, trips)]
        if 1 < trips < _FEW and self._forks < _MOST_FORKS and walk.outermost(loop.body):
            samples, self._forks = [((trips - 2) // 2, trips - 1), (trips - 1, 1)], self._forks + 1
        for at, weight in samples:
            self._forget(loop.body)
            self._values[loop.var] = start + at * loop.step, max(source, Source.LOOP)
            self._block(loop.body, min(times * weight, _MOST_RUNS))
        self._forget(loop.body)

    def _branch(self, branch: ir.If, times: float) -> tuple[_Value, ...] | None:
        if branch.rare:
            return self._block(branch.otherwise, times)
        holds, source = self._value(branch.condition)
        taken, other = walk.blocks(branch)[:: 1 if holds else -1]
        is_authors = self._hints.is_authors(branch)
        if source is Source.DATA or (source is Source.GUESS and is_authors):
            self._share(branch, times, is_erratic=source is Source.DATA)
            return None
        if source is Source.GUESS and len(set(ordinary := self._hints.ordinary(branch))) == 2:
            taken = branch.then if ordinary[0] else branch.otherwise  # made-up sizes may fail a guard that most pass
        elif source is Source.LOOP and is_authors and other and not _is_way_out(other):
            self._block(other, times * _OTHER_ITERATIONS)
            self._forget(other)
        return self._block(taken, times)

    def _share(self, branch: ir.If, times: float, is_erratic: bool) -> None:
        """The arms share the runs, and a lone one has them all. A way out has none, nor has a step's side loop."""
        arms = zip(walk.blocks(branch), self._hints.ordinary(branch), strict=True)
        taken = [arm for arm, is_ordinary in arms if arm and (is_ordinary or not (_is_way_out(arm) or _has_loop(arm)))]
        for arm in taken:
            self._block(arm, times / len(taken))
        if is_erratic and taken and _is_toss_up(branch.condition):
            self.erratic |= {stmt.tag for stmt in taken[0] if isinstance(stmt, ir.Region)}
        for arm in walk.blocks(branch):
            self._forget(arm)

    def _value(self, expr: ir.Expr) -> _Value:
        if not _is_followed(expr.type):
            return _UNKNOWN
        match expr:
            case ir.Var():
                return self._values.get(expr, _UNKNOWN)
            case ir.Const(int(value)):
                return value, Source.FACT
            case ir.Op(code, args) if all(_is_followed(arg.type) for arg in args):
                values, sources = zip(*map(self._value, args), strict=True)
                is_undefined = code in (ir.Opcode.QUOT, ir.Opcode.REM) and not values[1]
                return 0 if is_undefined else operation(code, args[0].type, expr.type)(*values), max(sources)
            case ir.Select(condition, then, otherwise):
                holds, source = self._value(condition)
                value, other = self._value(then if holds else otherwise)
                return value, max(source, other)
            case ir.Load(buffer=buffer, indices=indices) if expr.type.is_integer:
                place = sum(self._value(index)[0] for index in indices)
                return expr.type.wrap(_ROW * (1 + place) + self._excess.get(buffer.root, 0)), Source.DATA
            case ir.Call():
                return self._call(expr)[0]
            case ir.Address(buffer):
                return self._addresses[buffer.root], Source.FACT
            case ir.Intrinsic("max_threads"):
                return 1, Source.FACT
        return _UNKNOWN

    def _call(self, call: ir.Call) -> tuple[_Value, ...]:
        """Only our own routines are followed: users' helpers may call each other very many times."""
        unknown = (_UNKNOWN,) * len(call.callee.results)
        if not call.callee.builtin:
            return unknown
        outer, given = self._values, list(map(self._value, call.args))
        self._values = {
            param: (value, Source.FACT) for param, (value, _) in zip(call.callee.params, given, strict=True)
        }
        returned = self._block(call.callee.body, 0)
        self._values, source = outer, max((source for _, source in given), default=Source.FACT)
        return tuple((value, max(source, own)) for value, own in returned) if returned else unknown


def _is_followed(type_: ir.Type) -> bool:
    return type_.lanes == 1 and not type_.is_float


def _is_toss_up(condition: ir.Expr) -> bool:
    """A scalar test for order. One for equality, as for 0 or NaN, mostly comes out the same way."""
    parts = walk.subexpressions(condition)
    orders = any(isinstance(part, ir.Op) and part.code in _ORDERS for part in parts)
    return orders and all(part.type.lanes == 1 for part in parts)


def _is_way_out(arm: ir.Block) -> bool:
    body = arm[0].body if isinstance(arm[0], ir.Region) else arm
    return walk.leaves(body) and not walk.exits(body, ir.Continue)


def _has_loop(arm: ir.Block) -> bool:
    return any(loop.label for loop in walk.outermost(arm))
