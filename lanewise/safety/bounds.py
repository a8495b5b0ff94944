"""Makes every access safe, by the first of these that works.

1. A proof, from the loops, branches and asserts around it. An access that always fails is a compile error.
2. An entry check: the exact condition on the sizes, or the index at the corners of its loops.
3. A check in the body, lifted out of as many loops as it can be. `inspector` moves those that need no data ahead.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from lanewise.analysis.access import Access, written_as
from lanewise.analysis.facts import source_name
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.presburger import Identify, System, TooHard, bounded_effort
from lanewise.analysis.ranges import LARGEST_SIZE, Ranges, conjuncts, orderings
from lanewise.errors import CompileError, Diagnostic
from lanewise.ir import (
    COMPARISONS,
    F64,
    I64,
    Block,
    Break,
    Call,
    Check,
    Continue,
    Expr,
    For,
    If,
    Kernel,
    Load,
    Loc,
    Op,
    Opcode,
    Select,
    Stmt,
    Store,
    Var,
    While,
    build,
    printer,
    walk,
)
from lanewise.ir.build import within
from lanewise.ir.loops import is_counted_while
from lanewise.ir.opcodes import ORDERINGS
from lanewise.ir.walk import exits, leaves
from lanewise.safety import overflow
from lanewise.status import WHILE_RUNNING, Status

_MOST_CORNERS = 16
# Past these, a check takes the place of a proof, so that compile time stays linear in the kernel's length.
_MOST_GUARDS = 12
_MOST_EXACT_TESTS = 300


@dataclass(frozen=True, eq=False)
class _Guard:
    """`condition` held when it was evaluated, with the values that `identify` names."""

    condition: Expr
    identify: Identify


@dataclass(frozen=True, eq=False)
class _Loop:
    loop: For | While
    identify: Identify
    lifted: list[Check] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _MayBeSkipped:
    """What follows does not run on every iteration, for a reason that no guard states."""


_Context = tuple[_Guard | _Loop | _MayBeSkipped, ...]


@dataclass(frozen=True)
class _Obligation:
    """`condition` must hold; for a subscript it says that `index` lies within `extent`.

    With a `complaint`, it is a compile error if it never holds.
    """

    condition: Expr
    status: Status
    loc: Loc
    complaint: str
    index: Expr | None = None
    extent: Expr = build.ZERO


def make_safe(kernel: Kernel, rejects: bool = True) -> tuple[Block, list[Check], list[Expr]]:
    """The body with the checks that it needs, the entry checks, and the conditions that the kernel asserts.

    Unless it `rejects`, an access that always fails gets a check like any other.
    """
    checker = _Checker(kernel, rejects)
    body = checker.block(overflow.with_safe_helpers(kernel.body), ())
    if checker.errors:
        raise CompileError(*checker.errors)
    return body, list(checker.entry.values()), checker.promises


class _Checker:
    def __init__(self, kernel: Kernel, rejects: bool) -> None:
        self.rejects = rejects
        self.sizes = frozenset(kernel.sizes)
        self.arguments = self.sizes | set(kernel.scalars)
        self.outputs = walk.stored_in(kernel.body)
        self.loop_variables = {stmt.var for stmt in walk.statements(kernel.body) if isinstance(stmt, For)}
        self.reach: dict[Var, float] = dict.fromkeys(self.sizes, LARGEST_SIZE)
        self.promises: list[Expr] = []
        self.entry: dict[Expr, Check] = {}
        self.errors: dict[Diagnostic, None] = {}
        # When each variable, and memory (None), changed: a guard says nothing of a value set after it.
        self.changes: dict[Var | None, list[int]] = defaultdict(lambda: [0])
        self.clock = 0
        # Where a subscript was last found safe: it is then safe in all that lies inside.
        self.settled: dict[tuple[Expr, Expr], _Context] = {}
        # Where one that variables decide was last checked, and which values they had then.
        self.checked: dict[tuple[Expr, Expr], tuple[_Context, Hashable]] = {}
        self.exact_tests = 0

    def block(self, block: Block, context: _Context) -> Block:
        result: list[Stmt] = []
        for stmt in block:
            before = self._now()
            result += self._statement(stmt, context)
            if isinstance(stmt, If):
                if exits((stmt,), Continue):
                    context = (*context, _MayBeSkipped())
                if leaves(stmt.then) and not _is_data(stmt.condition):
                    context = (*context, _Guard(build.negation(stmt.condition), before))
            self._advance([stmt])
        return tuple(result)

    def _statement(self, stmt: Stmt, context: _Context) -> list[Stmt]:
        if isinstance(stmt, While):
            return self._while(stmt, context)
        if isinstance(stmt, If) and not stmt.otherwise:
            return self._conjunction(stmt, context)
        checks = [check for operand in walk.operands(stmt) for check in self._expression(operand, context)]
        match stmt:
            case Store():
                return [*checks, *self._access(stmt, context, bool(checks)), stmt]
            case Check(condition, Status.ASSERTION_FAILED) if not context and self._is_promise(condition):
                self.promises.append(condition)
                self.entry[condition] = stmt
                return []
            case Check(condition, status, loc):
                complaint = "" if status in WHILE_RUNNING else f"{loc.text or 'this view'} never fits its buffer"
                return [
                    *checks,
                    *self._discharge(_Obligation(condition, status, loc, complaint), context, bool(checks)),
                ]
            case If(condition, then, otherwise):
                now = self._now()
                then = self.block(then, (*context, _Guard(condition, now)))
                otherwise = self.block(otherwise, (*context, _Guard(build.negation(condition), now)))
                return [*checks, replace(stmt, then=then, otherwise=otherwise)]
            case For():
                return [*checks, *self._for(stmt, context, bool(checks))]
        return [*checks, stmt]

    def _conjunction(self, branch: If, context: _Context) -> list[Stmt]:
        """A test that needs a check gets a branch of its own, or the check would repeat the tests before it.

        if i >= 0 and x[i] > 0: A      ->      if i >= 0:
                                                   check i < N
                                                   if x[i] > 0: A
        """
        levels: list[tuple[list[Stmt], Expr]] = []
        inside, now = context, self._now()
        for test, so_far in _in_turn(branch.condition):
            if (checks := self._expression(test, inside)) or not levels:
                levels.append((checks, test))
            else:
                levels[-1] = levels[-1][0], build.select(levels[-1][1], test, build.FALSE)
            inside = (*context, _Guard(so_far, now))
        result = list(self.block(branch.then, inside))
        for checks, test in reversed(levels):
            result = [*checks, replace(branch, condition=test, then=tuple(result))]
        return result

    def _for(self, loop: For, context: _Context, pinned: bool) -> list[Stmt]:
        may_overstep, checks = overflow.may_overstep(loop, self.reach), []
        may_miscount = overflow.may_miscount(loop, self.reach, self._ranges(context))
        self.reach[loop.var] = overflow.reach_of(loop, self.reach)
        breaks = exits(loop.body, Break)
        if (may_overstep or may_miscount) and not breaks:
            obligation = _Obligation(overflow.stays_in_range(loop), Status.OUT_OF_BOUNDS, loop.loc, "")
            checks = self._checked(obligation, context, pinned)
        frame = _Loop(loop, self._now())
        self._advance(loop.body)
        loop = replace(loop, body=self.block(loop.body, (*context, frame)))
        lifted = {check.condition: check for check in frame.lifted}.values()
        return [*checks, *lifted, overflow.leaving_in_time(loop) if may_overstep and breaks else loop]

    def _while(self, loop: While, context: _Context) -> list[Stmt]:
        self._advance(loop.body)
        context = (*context, _Loop(loop, self._now()))
        checks = self._expression(loop.condition, context)
        body = self.block(loop.body, (*context, _Guard(loop.condition, self._now())))
        if not checks:
            return [replace(loop, body=body)]
        leave = If(build.negation(loop.condition), (Break(loop.loc),), (), loop.loc)
        return [replace(loop, condition=build.TRUE, body=(*checks, leave, *body))]

    def _expression(self, expr: Expr, context: _Context) -> list[Stmt]:
        """The checks that must run before `expr` is evaluated."""
        if isinstance(expr, Select):
            checks = self._expression(expr.condition, context)
            for side, test in ((expr.then, expr.condition), (expr.otherwise, build.negation(expr.condition))):
                if guarded := self._expression(side, (*context, _Guard(test, self._now()))):
                    checks.append(If(test, tuple(guarded)))
            return checks
        checks = [check for operand in walk.operands(expr) for check in self._expression(operand, context)]
        return checks + self._access(expr, context, bool(checks)) if isinstance(expr, Load) else checks

    def _access(self, access: Access, context: _Context, pinned: bool) -> list[Stmt]:
        checks = []
        for index, extent in zip(access.indices, access.buffer.shape, strict=True):
            earlier = self.settled.get((index, extent))
            if earlier is not None and context[: len(earlier)] == earlier:
                continue
            if self._ranges(context).contains(index, extent):
                self.settled[index, extent] = context
                continue
            if not self._is_steady(index, extent) and self._was_tested(index, extent, context):
                continue
            complaint = (
                f"{written_as(access)} is out of bounds: `{_as_written(index)}` leaves"
                f" range({_as_written(extent)}), whatever the sizes"
            )
            condition = build.op(Opcode.AND, build.op(Opcode.GE, index, build.ZERO), build.op(Opcode.LT, index, extent))
            obligation = _Obligation(condition, Status.OUT_OF_BOUNDS, access.loc, complaint, index, extent)
            needed = self._discharge(obligation, context, pinned)
            if not needed and self._is_steady(index, extent):
                self.settled[index, extent] = context
            self.checked[index, extent] = context, self._now()(build.sub(extent, index))
            checks += needed
        return checks

    def _was_tested(self, index: Expr, extent: Expr, context: _Context) -> bool:
        """By a check, or by branches that spell it out. Such tests hold even if the subscript has wrapped."""
        if walk.loads(index, extent):
            return False
        both = build.sub(extent, index)
        values = self._now()(both)
        earlier, then = self.checked.get((index, extent), (None, None))
        if earlier is not None and context[: len(earlier)] == earlier and then == values:
            return True
        guards = (frame for frame in context if isinstance(frame, _Guard) and frame.identify(both) == values)
        known = {fact for guard in guards for fact in orderings(guard.condition)}
        return {(index, build.ZERO, False), (index, extent, True)} <= known

    def _discharge(self, obligation: _Obligation, context: _Context, pinned: bool) -> list[Stmt]:
        """`pinned` says that the condition reads memory that is itself only checked here."""
        if obligation.index is None and self._holds_plainly(obligation.condition, context):
            return []
        self.exact_tests += 1
        with suppress(TooHard):
            if self.exact_tests <= _MOST_EXACT_TESTS and self._settle_exactly(obligation, context):
                return []
        return self._checked(obligation, context, pinned)

    def _checked(self, obligation: _Obligation, context: _Context, pinned: bool) -> list[Stmt]:
        """The check, if it cannot be lifted to the entry or out of a loop."""
        condition = obligation.condition if obligation.index is None else within(obligation.index, obligation.extent)
        status = Status.BAD_INDEX if obligation.status is Status.OUT_OF_BOUNDS else obligation.status
        place: _Loop | None = None
        for frame, lifted in () if pinned else self._liftings(obligation, context):
            if frame is None:
                self.entry.setdefault(lifted, Check(lifted, obligation.status, obligation.loc))
                return []
            place, condition = frame, lifted
        if place is None:
            return [Check(condition, status, obligation.loc)]
        place.lifted.append(Check(condition, status, obligation.loc))
        return []

    def _holds_plainly(self, condition: Expr, context: _Context) -> bool:
        def holds(test: Expr) -> bool:
            if not (isinstance(test, Op) and test.code in ORDERINGS and test.args[0].type == I64):
                return test == build.TRUE
            if any(isinstance(part, Op) and part.code is Opcode.MUL for part in walk.subexpressions(test)):
                return False  # a product may wrap, and a comparison sees that
            sign, slack = ORDERINGS[test.code]
            gap = (Polynomial.of(test.args[0]) - Polynomial.of(test.args[1])) * sign - slack
            return self._is_steady(test, scalars=False) and self._ranges(context).is_nonnegative(gap)

        return all(map(holds, conjuncts(condition)))

    @bounded_effort()
    def _settle_exactly(self, obligation: _Obligation, context: _Context) -> bool:
        system, now = System(self.sizes), self._now()
        for promise in self.promises:
            system.assume(promise, now)
        promised = list(system.constraints)
        guards = [frame for frame in context if isinstance(frame, _Guard)]
        dropped = guards[:-_MOST_GUARDS]
        loops: list[For | While] = []
        inner_guards: list[str] = []
        for frame in context:
            loops += [frame.loop] if isinstance(frame, _Loop) else []
            match frame:
                case _Loop(For() as loop, identify):
                    system.enter(loop, identify, now)
                case _Guard(condition, identify) if frame not in dropped:
                    system.assume(condition, identify)
                    inner_guards += [system.constraints.pop()] if loops else []
                case _:
                    system.exact = False
        if obligation.index is None:
            system.assume(obligation.condition, now, holds=False)
            failure = system.constraints.pop()
        else:
            index = system.ring_value(obligation.index, now).text
            failure = f"({index} < 0 or {index} >= {system.value(obligation.extent, now).text})"
        failing = system.solutions(*inner_guards, failure)
        if failing.is_empty():
            return True
        if not system.exact:
            return self._always_overruns(obligation, context) and self._reject(obligation)
        # A `while` loop may well count on a sentinel to end it early.
        can_finish = all(_only_data_breaks(loop.body) and not is_counted_while(loop) for loop in loops)
        if can_finish and system.solutions().is_subset(failing) and not self._may_wrap_back(obligation):
            return self._reject(obligation)
        if any(exits(loop.body, Break) for loop in loops):
            return False
        system.constraints = promised + [f"{t.text} >= 0" for e, t in system.parameters.items() if e in self.sizes]
        fails = system.as_condition(failing, system.solutions())
        if fails is not None:
            self.entry.setdefault(fails, Check(build.negation(fails), obligation.status, obligation.loc))
        return fails is not None

    def _reject(self, obligation: _Obligation) -> bool:
        if not (self.rejects and obligation.complaint):
            return False
        code = "out-of-bounds" if obligation.index else "bad-view"
        self.errors[Diagnostic(obligation.loc.line, obligation.loc.column, code, obligation.complaint)] = None
        return True

    def _always_overruns(self, obligation: _Obligation, context: _Context) -> bool:
        """For products of sizes, which isl does not take: in a plain box of loops, an index reaches its extremes."""
        ranges = self._ranges(context)
        is_box = all(abs(loop.step) == 1 and self._is_fixed(*walk.operands(loop)) for loop in ranges.loops)
        if not (obligation.index and is_box and len(ranges.loops) == len(context)):
            return False
        if any(exits(loop.body, Break) or is_counted_while(loop) for loop in ranges.loops):
            return False
        index = Polynomial.of(obligation.index)
        low, high = ranges.least(index, ranges.loops), ranges.greatest(index, ranges.loops)
        beyond = [low and -low - 1, high and high - Polynomial.of(obligation.extent)]
        return any(gap and ranges.is_nonnegative(gap) for gap in beyond)

    def _may_wrap_back(self, obligation: _Obligation) -> bool:
        """Whether wrapping is part of the subscript's design, as in a hash, so that it may be in bounds after all."""
        parts = walk.subexpressions(obligation.index) if obligation.index else []
        return any(abs(build.integer_value(part) or 0) >= 1 << 62 for part in parts)

    def _liftings(self, obligation: _Obligation, context: _Context) -> Iterator[tuple[_Loop | None, Expr]]:
        """Equivalent checks before ever more of the loops; last, with no loop, one for the entry."""
        corners = [obligation.index] if obligation.index else []
        demands = [] if obligation.index else [obligation.condition]
        guards: list[Expr] = []

        def condition() -> Expr:
            result = build.all_of([*demands, *(within(corner, obligation.extent) for corner in corners)])
            for guard in guards:
                result = build.select(guard, result, build.TRUE)
            return result

        for frame in reversed(context):
            match frame:
                case _Guard(test) if self._is_steady(test):
                    guards.append(test)
                case _Loop(For() as loop) if not exits(loop.body, Break):
                    ends = self._ends(loop, corners, [*guards, *demands, obligation.extent])
                    if ends is None:
                        return
                    corners, demands = ends[0], demands + ends[1]
                    guards.append((build.lt if loop.step > 0 else build.gt)(loop.start, loop.stop))
                    yield frame, condition()
                    if not self._is_steady(loop.start, loop.stop):
                        return
                case _:
                    return
        if self._is_fixed(condition()):
            yield None, condition()

    def _ends(self, loop: For, corners: list[Expr], fixed: list[Expr]) -> tuple[list[Expr], list[Expr]] | None:
        """Each index at the first and last iteration, and the conditions under which it is monotonic between."""
        changing = walk.assigned_in([loop])
        trips = build.trip_count(loop.start, loop.stop, loop.step)
        last = build.add(loop.start, build.mul(build.sub(trips, 1), loop.step))
        ends: list[Expr] = []
        # A length that has wrapped would put `last` beside `start`, while the loop runs on.
        demands = [build.gt(trips, 0)] if corners and overflow.length_may_wrap(loop, self.reach) else []
        for corner in corners:
            parts = Polynomial.of(corner).split(loop.var)
            if parts is None or len(corners) >= _MOST_CORNERS:
                return None
            fixed = [*fixed, *parts[0].atoms, *parts[1].atoms]
            ends += [walk.substitute(corner, {loop.var: end}) for end in (loop.start, last)]
            slope = parts[0].constant
            # With a step of one element, two ends in bounds cannot have wrapped between them.
            if slope is None or abs(slope) > 1:
                span = build.op(Opcode.SUB, build.cast(loop.stop, F64), build.cast(loop.start, F64))
                travel = build.op(Opcode.ABS, build.op(Opcode.MUL, span, build.cast(parts[0].expr(), F64)))
                demands.append(
                    build.any_of([build.eq(trips, 1), build.op(Opcode.LT, travel, build.const(2.0**62, F64))])
                )
        # A load could be of an element that the loop writes, or be safe only by a check inside it.
        reads_memory = bool(walk.loads(*fixed))
        if not walk.variables(*fixed).isdisjoint(changing) or (reads_memory and not self._loads_are_safe(fixed)):
            return None
        return list(dict.fromkeys(ends)), list(dict.fromkeys(demands))

    def _loads_are_safe(self, exprs: list[Expr]) -> bool:
        loads = walk.loads(*exprs)
        return all(load.buffer.origin is None and load.buffer not in self.outputs for load in loads)

    def _ranges(self, context: _Context) -> Ranges:
        loops = (frame.loop for frame in context if isinstance(frame, _Loop))
        return Ranges(self.sizes, [loop for loop in loops if isinstance(loop, For)])

    def _is_promise(self, condition: Expr) -> bool:
        """Whether an assert that every call reaches can be checked at the entry, and then serve in proofs."""
        of_integers = not any(var.type.is_float for var in walk.variables(condition))
        return of_integers and condition != build.FALSE and self._is_fixed(condition)

    def _is_fixed(self, *exprs: Expr) -> bool:
        """Whether the entry can evaluate them."""
        return self._is_steady(*exprs) and walk.variables(*exprs) <= self.arguments

    def _is_steady(self, *exprs: Expr, scalars: bool = True) -> bool:
        """Whether only arguments and loop variables decide the values."""
        known = self.arguments if scalars else self.sizes
        for part in walk.subexpressions(*exprs):
            if isinstance(part, Load | Call):
                return False
            if isinstance(part, Var) and part not in known and part not in self.loop_variables:
                return False
        return True

    def _advance(self, block: Block | list[Stmt]) -> None:
        self.clock += 1
        for stmt in walk.statements(block):
            for changed in (None,) if isinstance(stmt, Store) else walk.writes(stmt):
                self.changes[changed].append(self.clock)

    def _now(self) -> Identify:
        moment = self.clock

        def identify(expr: Expr) -> Hashable | None:
            if self._is_fixed(expr):
                return None
            inputs: set[Var | None] = {*(walk.variables(expr) - self.loop_variables)}
            if walk.loads(expr):
                inputs.add(None)
            return max((self.changes[name][bisect(self.changes[name], moment) - 1] for name in inputs), default=0)

        return identify


def _in_turn(condition: Expr) -> list[tuple[Expr, Expr]]:
    """The tests of `a and b and ...`, each with the condition up to and including it."""
    if isinstance(condition, Select) and condition.otherwise == build.FALSE:
        return [*_in_turn(condition.condition), (condition.then, condition)]
    return [(condition, condition)]


def _as_written(expr: Expr) -> str:
    return printer.expression(walk.substitute(expr, {v: Var(source_name(v), v.type) for v in walk.variables(expr)}))


def _is_data(condition: Expr) -> bool:
    """Whether it tests only loaded values and floats, and so says nothing of how far a loop has got."""
    match condition:
        case Op(code, (a, _)) if code in COMPARISONS:
            return a.type.is_float or bool(walk.loads(condition))
        case Var() | Call():
            return False
    return isinstance(condition, Load) or all(_is_data(part) for part in walk.operands(condition) if part.type.is_bool)


def _only_data_breaks(block: Block) -> bool:
    """Whether some data would let the loop with this body run to its end."""
    return all(
        isinstance(stmt, If) and _is_data(stmt.condition) and not exits(stmt.otherwise, Break)
        for stmt in block
        if exits((stmt,), Break)
    )
