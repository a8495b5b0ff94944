"""Rewrites the loops that could not take the lanes as they stand, or would use them badly, ahead of the planning."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from lanewise.analysis import costs
from lanewise.analysis.access import sites, stride
from lanewise.analysis.contraction import find_product
from lanewise.analysis.facts import Blocker
from lanewise.analysis.lockstep import Lockstep, is_short, lockstep
from lanewise.analysis.polynomial import Polynomial
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.candidates import Candidate, consider, is_worth_lanes
from lanewise.cpu.policy.products import product_recipe
from lanewise.cpu.policy.recurrences import around_recurrence, forward_order
from lanewise.cpu.policy.stencils import has_edges
from lanewise.ir import Break, Const, For, Store, Var, While, build, walk
from lanewise.ir.loops import made_id, most_trips, trips, written_name
from lanewise.program import Note, Program
from lanewise.schedule import (
    Cut,
    Distribute,
    Forward,
    Merge,
    Peel,
    Permute,
    Pin,
    Preload,
    Privatize,
    Speculate,
    Split,
    Stage,
    Step,
)
from lanewise.schedule.partials import memory_folds
from lanewise.schedule.privatize import is_scattered
from lanewise.schedule.replay import Draft
from lanewise.schedule.speculate import stuck_variables

_SHORTEST_PEELED, _LONGEST_SCALAR_EDGE = 16, 8
_SHORTEST_SPECULATED = 128
_LONGEST_UNBACKED = 1 << 16  # terms to precompute for a loop that walks no buffer
_COSTLY_TERM = 8  # cycles: more than a load and the arithmetic that hides behind it
_STRIP = 1024  # iterations whose values wait in the nearest cache
_MOST_COPIED_BINS = 1024
SELDOM = Blocker("not-profitable", "it runs only a few iterations, or for few calls")


class Remedies:
    """`scalar` gathers the loops that the planner is to leave without lanes, and why. `settled` ones need nothing."""

    def __init__(self, draft: Draft, machine: Machine, settled: Collection[str], seldom: Iterable[str]) -> None:
        self.draft, self.machine, self.settled = draft, machine, settled
        self.scalar: dict[str, Blocker] = {}
        for id_ in seldom:
            self._leave_scalar(id_)

    def nest(self, id_: str) -> None:
        strides = _likely_ones(self.draft.loop(id_), self.draft.program)
        if strides and is_short(self.draft.loop(id_)) and self.draft.tries(Pin(id_, strides)):
            self._visit(made_id(id_, "unit"))
        self._visit(id_)

    def _visit(self, id_: str) -> None:
        if id_ in self.scalar:
            return
        if is_short(self.draft.loop(id_)) and id_ not in self.settled:
            self._privatize(id_)
            self._peel(id_)
            if walk.outermost(self.draft.loop(id_).body):
                self._isolate(id_)
            elif isinstance(plan := self._lockstep(id_), Blocker):
                self._unblock(id_, plan)
            else:
                self._precompute(id_)
                self._merge(id_)
        for inner in walk.outermost(self.draft.loop(id_).body) if id_ not in self.scalar else ():
            self._visit(inner.label)

    def _lockstep(self, id_: str) -> Lockstep | Blocker:
        return lockstep(self.draft.loop(id_), self.draft.program.facts, self.draft.program.in_place)

    def _around(self, id_: str) -> list[For]:
        return self.draft.program.facts.around(self.draft.loop(id_).var)

    def _is_in_product(self, id_: str) -> bool:
        """Its tiles gain far more, and packing does an operand's arithmetic only once anyway."""
        nest = (*self._around(id_), self.draft.loop(id_))
        products = (find_product(each, self.draft.program.facts) for each in nest)
        return any(
            each and not isinstance(product_recipe(each, self.draft.program, self.machine), Blocker)
            for each in products
        )

    def _is_regular(self, loop: For) -> bool:
        candidate = consider(loop, self.draft.program, self.machine)
        return isinstance(candidate, Candidate) and candidate.regular

    def _keeps(self, id_: str, *steps: Step) -> bool:
        """Takes the steps if that innermost loop is then worth the lanes."""
        before = self.draft.program
        if self.draft.tries(*steps) and is_worth_lanes(self.draft.loop(id_), self.draft.program, self.machine):
            return True
        self.draft.program = before
        return False

    def _leave_scalar(self, id_: str, blocker: Blocker = SELDOM) -> None:
        if loop := self.draft.program.facts.find(id_):
            self.scalar |= {each.label: blocker for each in walk.every_loop((loop,))}

    def _peel(self, id_: str, again: bool = True) -> None:
        draft, loop, before = self.draft, self.draft.loop(id_), self.draft.program
        if not has_edges(loop):
            return
        is_along_rows = any(loop.var in walk.variables(site.access.indices[-1]) for site in sites(loop.body))
        if (
            not is_along_rows
            or most_trips(loop) < _SHORTEST_PEELED
            or self._is_in_product(id_)
            or not draft.tries(Peel(id_))
        ):
            return
        if not sites(draft.loop(id_).body):
            draft.program = before
            return
        for edge in filter(None, (draft.program.facts.find(made_id(id_, name)) for name in ("head", "tail"))):
            if most_trips(edge) <= _LONGEST_SCALAR_EDGE or not again:
                self._leave_scalar(edge.label)
            elif not walk.outermost(edge.body):  # such as the other side of a ring
                self._peel(edge.label, again=False)

    def _precompute(self, id_: str) -> None:
        loop = self.draft.loop(id_)
        parts = walk.expressions(loop.body) if self._around(id_) else []
        is_costly = any(costs.own_cost(part) >= _COSTLY_TERM / 2 for part in parts)
        if (
            is_costly
            and most_trips(loop) >= _SHORTEST_PEELED
            and _has_room_for_terms(loop)
            and not self._is_in_product(id_)
        ):
            stages = (
                Stage(each.label, id_, (id_,), name="term", least_cost=_COSTLY_TERM) for each in self._around(id_)
            )
            any(map(self.draft.tries, stages))

    def _merge(self, id_: str) -> None:
        loop, around = self.draft.loop(id_), self._around(id_)
        if not around or len(around[-1].body) > 1 or loop.start != build.ZERO:
            return
        if isinstance(trips(loop), Const) and not self._is_small_window(around[-1], loop):
            return
        both = {around[-1].var, loop.var}
        if all(len(both & walk.variables(*site.access.indices)) != 1 for site in sites(loop.body)):
            self.draft.tries(Merge((around[-1].label, id_)))

    def _is_small_window(self, rows: For, columns: For) -> bool:
        """Of a known size, and folded into one value: its rows fill no vectors, but all of them do."""
        size = build.integer_value(build.mul(trips(rows), trips(columns))) or 0
        return size >= _SHORTEST_PEELED and bool(self.draft.program.facts[rows.var].reductions)

    def _unblock(self, id_: str, blocker: Blocker) -> None:
        loop, program = self.draft.loop(id_), self.draft.program
        if most_trips(loop) < _SHORTEST_PEELED or any(map(self._is_regular, self._around(id_))):
            return
        if blocker.code in ("early-exit", "carried-variable") and self._speculate(id_):
            return
        if program.facts[loop.var].dependences and any(self._keeps(id_, *steps) for steps in self._reorderings(id_)):
            self._leave_scalar(made_id(id_, "aliased"))
            self._leave_scalar(made_id(id_, "crossing"))
        elif not walk.exits(loop.body, Break):
            self._set_apart(id_)

    def _reorderings(self, id_: str) -> Iterator[Sequence[Step]]:
        draft = self.draft
        yield from ([Preload(id_)], [Forward(id_)], [Cut(id_)])
        if order := forward_order(draft.loop(id_), draft.program):
            yield [Permute(id_, order)]
        preloaded = Preload(id_).apply(draft.program)
        if isinstance(preloaded, Program) and (order := forward_order(Draft(preloaded).loop(id_), preloaded)):
            yield [Preload(id_), Permute(id_, order)]

    def _speculate(self, id_: str) -> bool:
        draft, loop, before = self.draft, self.draft.loop(id_), self.draft.program
        state, around = stuck_variables(loop, before), self._around(id_)
        if around and walk.exits(loop.body, Break) and before.facts[loop.var].dependences:
            return False  # such as an insertion into a sorted row, which mostly ends at once
        if costs.typical_trips(loop, before.typical) < _SHORTEST_SPECULATED or not self._keeps(id_, Speculate(id_)):
            return False
        # A change of state is rare if it raises the bar for the next, as a new minimum does.
        if state and walk.read_in(draft.loop(id_).body).isdisjoint(state):
            draft.program = before
            return False
        reason = f"the loop over `{written_name(loop)}` on line {loop.loc.line} takes the lanes"
        self.scalar |= {each.label: Blocker("lanes-elsewhere", reason) for each in around}
        self._leave_scalar(made_id(id_, "exact"))
        return True

    def _set_apart(self, id_: str) -> None:
        """Takes out of a recurrence the work that does not wait for it, a strip of iterations at a time."""
        draft, before = self.draft, self.draft.program
        order, first, last = around_recurrence(draft.loop(id_), before)
        steps: list[Step] = [Split(id_, _STRIP, "strip")]
        steps += [Permute(id_, order)] if (first or last) and list(order) != sorted(order) else []
        steps += [Distribute((id_,), len(order) - last, "after")] if last else []
        steps += [Distribute((id_,), first, "before", names_first=True)] if first else []
        if draft.tries(*steps):
            draft.tries(Stage(id_, id_, (id_,), name="term", least_cost=_COSTLY_TERM))
        parts = (draft.program.facts.find(made_id(id_, name)) for name in ("before", "after", "term"))
        if not any(
            part and self._is_regular(part) and is_worth_lanes(part, draft.program, self.machine) for part in parts
        ):
            draft.program = before
            return
        self._leave_scalar(made_id(id_, "aliased"))
        reason = "What does not wait for the recurrence runs in a loop of its own, in lanes"
        draft.program = draft.program.noting(Note(id_, "distribute", "recurrence", reason))

    def _isolate(self, id_: str) -> None:
        """Gives a nest of its own to an inner recurrence, which can then take lanes across the outer loop."""
        draft, loop = self.draft, self.draft.loop(id_)
        places = [at for at, stmt in enumerate(loop.body) if walk.outermost((stmt,)) or isinstance(stmt, While)]
        if len(places) < 2 or not draft.program.facts[loop.var].dependences:
            return
        for start, at, end in zip([-1, *places], places, [*places[1:], len(loop.body)], strict=False):
            inner, before = loop.body[at], draft.program
            if not isinstance(inner, For) or not isinstance(self._lockstep(inner.label), Blocker):
                continue
            steps = [Distribute((id_,), end, "after")] if end < len(loop.body) else []
            steps += [Distribute((id_,), start + 1, "before", names_first=True)] if start >= 0 else []
            if draft.tries(*steps) and self._is_regular(draft.loop(id_)):
                reason = f"The loop over `{written_name(inner)}` on line {inner.loc.line} gets a nest of its own"
                draft.program = draft.program.noting(Note(id_, "distribute", "nest", reason))
                for name in ("before", "after"):
                    if draft.program.facts.find(made_id(id_, name)):
                        self._visit(made_id(id_, name))
                return
            draft.program = before

    def _privatize(self, id_: str) -> None:
        draft, loop = self.draft, self.draft.loop(id_)
        if not draft.program.facts[loop.var].dependences:
            return
        stores = [stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Store)]
        scattered = [each.buffer for each in stores if is_scattered(each, loop)]
        if not scattered:
            self._share_totals(id_, stores)
            return
        kinds = memory_folds(loop, draft.program)
        if not kinds or any(each not in scattered or each in draft.program.scratch for each in kinds):
            return
        bins = build.integer_value(build.total(build.product(each.shape) for each in kinds))
        copies = 4 if bins is not None and bins <= _MOST_COPIED_BINS else 1
        if (copies > 1 or draft.program.options.threads) and draft.tries(Privatize(id_, copies)):
            self._leave_scalar(made_id(id_, "shared"))

    def _share_totals(self, id_: str, stores: Sequence[Store]) -> None:
        """Rows that each add to one row of totals, as in `A.T @ (A @ x)`, go to threads with a row of their own."""
        draft, loop = self.draft, self.draft.loop(id_)
        if not draft.program.options.threads or self._around(id_) or not walk.outermost(loop.body):
            return
        kinds = {} if draft.program.facts[loop.var].obstacle else memory_folds(loop, draft.program)
        totals = [each for each in stores if each.buffer.root in kinds]
        if totals and all(len(each.indices) == 1 and loop.var not in walk.variables(*each.indices) for each in totals):
            draft.tries(Privatize(id_))


def _has_room_for_terms(loop: For) -> bool:
    """Whether a value for each iteration is small, or in proportion to a buffer that the call has anyway."""
    steps = (stride(site.access, loop.var) for site in sites(loop.body))
    return most_trips(loop) <= _LONGEST_UNBACKED or any(step not in (None, build.ZERO) for step in steps)


def _likely_ones(nest: For, program: Program) -> tuple[str, ...]:
    """The arguments that stand between a loop and consecutive elements, such as the last stride of a buffer."""
    kernel, found = program.kernel, dict[Var, None]()
    arguments, counters = {*kernel.scalars, *kernel.sizes}, {each.var for each in walk.every_loop((nest,))}
    extents = {extent for buffer in kernel.buffers for extent in buffer.shape}
    for access in (site.access for site in sites(nest.body)):
        if isinstance(pitch := access.buffer.strides[-1], Var) and pitch in arguments - extents:
            found[pitch] = None
        if not isinstance(access.indices[-1], Var):
            moving = [term for term in Polynomial.of(access.indices[-1]).terms if counters.intersection(term)]
            factors = [atom for term in moving for atom in term if atom not in counters]
            if len(moving) == len(factors) == 1 and isinstance(factors[0], Var) and factors[0] in arguments - extents:
                found[factors[0]] = None
    return tuple(var.name for var in found)[:16]
