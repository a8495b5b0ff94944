"""Lowers a block for a team of threads that run it together.

Every thread follows the same control flow with the same scalars. Loops that the team shares are dealt out, the first
thread makes the other stores, and a barrier stands wherever one thread might touch what another has.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from lanewise import ir
from lanewise.analysis.access import sites
from lanewise.analysis.liveness import Liveness
from lanewise.analysis.lockstep import are_apart
from lanewise.analysis.reductions import COMBINERS
from lanewise.analysis.scans import Scan
from lanewise.gpu import host, plan
from lanewise.gpu.lower.bins import shared_bins, unconverted, with_atomics
from lanewise.gpu.lower.builder import Builder, Team, when
from lanewise.gpu.lower.combine import Accumulators, across_team, team_barrier
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.scans import ScanSweep
from lanewise.gpu.lower.streams import find_streams, walk_of
from lanewise.gpu.lower.sweep import Registers, Round, Sweep, widest_for
from lanewise.gpu.nests import has
from lanewise.gpu.steps.hold import run_of
from lanewise.ir import Opcode, build, walk
from lanewise.ir.walk import exits
from lanewise.passes.sums import closing, opening

ELEMENTS = 16  # that a thread takes in one round
_MOST_ROUNDS = 1 << 46  # more would take years; the bound shows that positions cannot overflow


class _Touch(NamedTuple):
    root: ir.Buffer
    stores: bool
    owner: Hashable | None  # touches with one owner are made by the same thread wherever they meet
    inputs: frozenset[ir.Var] = frozenset()  # the owner holds while these keep their values


def is_dealt_out(context: Context, stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.For) and stmt.var in context.shared


def dealt_out(context: Context, block: ir.Block) -> Iterator[ir.For]:
    for stmt in block:
        if isinstance(stmt, ir.For) and is_dealt_out(context, stmt):
            yield stmt
        else:
            for inner in walk.blocks(stmt):
                yield from dealt_out(context, inner)


class TeamCode:
    """With `resident` loops, the team has room for all their iterations in one round."""

    def __init__(
        self,
        builder: Builder,
        team: Team,
        body: ir.Block,
        resident: Sequence[ir.For] = (),
        live_out: Iterable[ir.Var] = (),
    ) -> None:
        self.builder, self.context, self.team, self.body = builder, builder.context, team, body
        self._liveness = Liveness(body, frozenset(live_out))
        self._pending: list[_Touch] = []  # since the last barrier
        self._resident = resident
        self._held: dict[ir.Var, tuple[Registers, Accumulators, ir.For]] = {}

    def lowered(self) -> ir.Block:
        return self._block(self.body)

    def _block(self, block: ir.Block, accumulators: Accumulators | None = None) -> ir.Block:
        result: list[ir.Stmt] = []
        for stmt in block:
            if self._resident and stmt is self._resident[0]:
                result += self._load_row()
            result += self._statement(stmt, accumulators)
            changed = walk.assigned_in([stmt])
            self._pending = [
                each if each.inputs.isdisjoint(changed) else each._replace(owner=None) for each in self._pending
            ]
        return tuple(result)

    def _statement(self, stmt: ir.Stmt, accumulators: Accumulators | None) -> ir.Block:
        bins = self.context.bins.get(stmt.var) if isinstance(stmt, ir.For) else None
        if isinstance(stmt, ir.For) and bins and (roots := unconverted(stmt, bins.roots)):
            return self._histogram(stmt, roots, bins.shared_bytes)
        if isinstance(stmt, ir.For) and is_dealt_out(self.context, stmt):
            scan = self.context.scan(stmt)
            return self._scan(stmt, scan) if scan else self._spread(stmt, accumulators)
        if isinstance(stmt, ir.Define):
            return self.builder.local(stmt, None)
        if not any(dealt_out(self.context, (stmt,))):
            if not has((stmt,), ir.Store):
                return (*self._ordered(_touches((stmt,), None)), *self.context.in_order((stmt,)))
            if self._suits_one_thread(stmt):
                alone = self.builder.with_locals(self.context.in_order((stmt,)), self.team)
                return (*self._ordered(_touches((stmt,), "first")), *when(build.eq(self.team.thread, 0), alone))
        if isinstance(stmt, ir.If):
            return self._branch(stmt)
        assert isinstance(stmt, ir.For | ir.While)
        return self._loop(stmt, accumulators)

    def _histogram(self, loop: ir.For, roots: Sequence[ir.Buffer], room: int) -> ir.Block:
        builder, context, live = self.builder, self.context, self._liveness.after(loop)
        lead = self._ordered(_touches((loop,), None))
        loop = replace(loop, body=with_atomics(loop.body, roots, context.facts_of(loop)))

        def lowered(body: ir.Block) -> ir.Block:
            return TeamCode(builder, self.team, (replace(loop, body=body),), live_out=live).lowered()

        if not (copies := shared_bins(builder, self.team, loop, roots, room)):
            return (*lead, *lowered(loop.body))
        body, opened, closed = loop.body, list[ir.Stmt](), list[ir.Stmt]()
        for copy in copies:
            body, opened, closed = copy.redirected(body), [*opened, *copy.opened()], [*closed, *copy.closed()]
        fits = build.all_of(dict.fromkeys(copy.fits for copy in copies))
        in_copies = (*opened, *self._barrier(), *lowered(body), *self._barrier(), *closed)
        return (*lead, *when(fits, in_copies, () if fits == build.TRUE else lowered(loop.body)))

    def _scan(self, loop: ir.For, scan: Scan) -> ir.Block:
        """Where a call passes one array twice, a store may change a later term, and then the loop runs in order."""
        if not scan.apart:
            return self._spread(loop, None, scan)
        lead = self._ordered(_touches((loop,), None))
        pending, self._pending = self._pending, []
        is_apart = build.ne(self.builder.on_host("apart", build.cast(are_apart(scan.apart), ir.I64), 1), 0)
        in_order = self._loop(loop, None)
        self._pending = []
        spread = self._spread(loop, None, scan)
        self._pending = pending
        return (*lead, *when(is_apart, spread, in_order))

    def _suits_one_thread(self, stmt: ir.Stmt) -> bool:
        if not isinstance(stmt, ir.For | ir.While | ir.If):
            return True
        jumps = exits((stmt,), ir.Break) or exits((stmt,), ir.Continue) or has((stmt,), ir.Check | ir.Define)
        return not jumps and self._liveness.after(stmt).isdisjoint(walk.assigned_in([stmt]))

    def _branch(self, stmt: ir.If) -> ir.Block:
        lead = self._ordered(_touches((replace(stmt, then=(), otherwise=()),), None))
        before, after, sides = self._pending, [], []
        for side in (stmt.then, stmt.otherwise):
            self._pending = list(before)
            sides.append(self._block(side))
            after += self._pending
        self._pending = list(dict.fromkeys(after))
        return (*lead, replace(stmt, then=sides[0], otherwise=sides[1]))

    def _loop(self, loop: ir.For | ir.While, given: Accumulators | None) -> ir.Block:
        """A loop that every thread runs in full."""
        touches = _touches((loop,), None)
        lead = self._ordered(touches)
        own = given
        if isinstance(loop, ir.For) and not given and self.context.reductions(loop) and self._only_folds_inside(loop):
            own = Accumulators(self.builder, self.team, self.context.reductions(loop), long=True)
        body, flush = loop.body, self.context.flush_due(loop)
        if isinstance(loop, ir.While):
            body, loop = (
                (ir.If(build.negation(loop.condition), (ir.Break(),)), *body),
                replace(loop, condition=build.TRUE),
            )
        # Iterations that are independent need no barrier between them.
        commutes = isinstance(loop, ir.For) and (self.context.facts_of(loop).parallel or loop.var in self.context.bins)
        is_free = commutes and not has(body, ir.Define)
        between = self._barrier() if has(body, ir.Store) and not is_free else ()
        bounds = _touches((replace(loop, body=()),), None)  # all threads read them before any may change them
        outside, self._pending = self._pending, [] if between else bounds
        repeats, self.builder.repeats = self.builder.repeats, True
        lowered = replace(loop, body=(*between, *self._block(body, own)))
        self._pending, self.builder.repeats = outside, repeats
        if own and not given:
            return (*lead, *own.open(), lowered, *own.close())
        if own:
            return (*lead, lowered)
        return (*lead, *opening(flush.totals), *self.context.summation.flushing(lowered, flush), *closing(flush.totals))

    def _only_folds_inside(self, loop: ir.For) -> bool:
        """Whether threads may keep their partial results across the loop's iterations, and combine them once."""
        reductions = self.context.reductions(loop)
        if not self.context.facts_of(loop).parallel or any(each.kind not in COMBINERS for each in reductions):
            return False
        if is_dealt_out(self.context, loop):
            return True
        match loop.body:
            case (ir.For() as inner,):
                same = {each.var for each in self.context.reductions(inner)} == {each.var for each in reductions}
                return same and self._only_folds_inside(inner)
        return False

    def _prepared(self, loop: ir.For, accumulators: Accumulators) -> ir.For:
        return replace(loop, body=self.context.in_order(accumulators.tracked(loop.body)))

    def _load_row(self) -> ir.Block:
        run, loops = run_of(self.body, self._resident), {}
        for loop in self._resident:
            accumulators = Accumulators(self.builder, self.team, self.context.reductions(loop), long=False)
            loops[loop.var] = accumulators, self._prepared(loop, accumulators)
        members = [loops[stmt.var][1] if isinstance(stmt, ir.For) and stmt.var in loops else None for stmt in run]
        parts = [(member, member.body if member else (stmt,)) for member, stmt in zip(members, run, strict=True)]
        streams = find_streams(
            self.builder, parts, walk.assigned_in(run).keys() - loops.keys(), widest_for(self.builder, run)
        )
        width = max((each.width for each in streams), default=1)
        registers = Registers(self.builder, streams, width, ELEMENTS // width)
        self._held = {var: (registers, *prepared) for var, prepared in loops.items()}
        early = [
            touch
            for each in streams
            for touch in self._swept(each.loop, registers)
            if touch.root is each.access.buffer.root
        ]
        turn = Round(self.team, build.ZERO, self._count(self._resident[0]))
        return (
            *self._ordered([each._replace(stores=False) for each in early]),
            *registers.define(),
            *registers.fetch(turn),
        )

    def _count(self, loop: ir.For) -> ir.Expr:
        trips = self.context.trips(loop)
        return self.builder.on_host("count", trips) if self.context.knows(trips) else trips

    def _spread(self, loop: ir.For, given: Accumulators | None, scan: Scan | None = None) -> ir.Block:
        is_read_later = scan and any(not self._liveness.after(loop).isdisjoint(each.variables) for each in scan.folds)
        self.builder.spread(loop, "registers" if loop.var in self._held else "team")
        lead = list(self._ordered(_touches((replace(loop, body=()),), None)))
        if loop.var in self._held:
            registers, accumulators, loop = self._held[loop.var]
            work = registers.compute(Round(self.team, build.ZERO, self._count(loop)), loop)
        else:
            accumulators = given or Accumulators(self.builder, self.team, self.context.reductions(loop), long=True)
            count, trips = self._count(loop), self.context.var("count")
            if not isinstance(count, ir.Var | ir.Const):
                lead, count = [*lead, ir.Assign(trips, count)], trips
            if not _is_steady(loop.start, loop.body):
                start = self.context.var("start")
                lead, loop = [*lead, ir.Assign(start, loop.start)], replace(loop, start=start)
            elements = ELEMENTS if self.builder.width > 1 else self.builder.device.elements_per_round
            if scan:
                sweep = ScanSweep(self.builder, self._prepared(loop, accumulators), elements, scan, self._contained)
                repeats, self.builder.repeats = self.builder.repeats, True
                registers, work = sweep.registers, self._rounds(sweep, count, accumulators)
                self.builder.repeats = repeats
                work += sweep.closing(self.team) if is_read_later else ()
            else:
                plain = Sweep(self.builder, self._prepared(loop, accumulators), elements)
                registers, work = plain.registers, self._rounds(plain, count, accumulators)
        lead += self._ordered(self._swept(loop, registers))
        work = self._contained(work)
        return (*lead, *work) if given else (*lead, *accumulators.open(), *work, *accumulators.close())

    def _rounds(self, sweep: Sweep, count: ir.Expr, accumulators: Accumulators) -> ir.Block:
        number, base = self.context.var("round"), self.context.var("base")
        span = build.mul(self.team.size, sweep.registers.elements)
        turn = (ir.Assign(base, build.mul(number, span)), *sweep.round(Round(self.team, base, count)))
        rounds = build.minimum(host.ceil_div(count, span), _MOST_ROUNDS)
        rounds = self.builder.on_host("rounds", rounds, _MOST_ROUNDS) if self.context.knows(rounds) else rounds
        return (ir.For(number, build.ZERO, rounds, 1, (*turn, *accumulators.settle()), plan.ROLLED),)

    def _contained(self, work: ir.Block) -> ir.Block:
        """A thread whose check fails must still meet the others at their barriers; then all leave together."""
        if not has(work, ir.Check):
            return work
        failed, once = self.context.var("failed", ir.BOOL), self.context.var("once")

        def breaking(block: ir.Block) -> ir.Block:
            result: list[ir.Stmt] = []
            for stmt in block:
                if isinstance(stmt, ir.Check):
                    report = ir.Effect(plan.REPORT, (build.const(stmt.status, ir.I32),))
                    result.append(
                        ir.If(build.negation(stmt.condition), (report, ir.Assign(failed, build.TRUE), ir.Break()))
                    )
                    continue
                result.append(walk.map_blocks(stmt, breaking))
                if isinstance(stmt, ir.For | ir.While) and has(stmt.body, ir.Check):
                    result.append(ir.If(failed, (ir.Break(),)))
            return tuple(result)

        def merge(others: Sequence[ir.Expr]) -> ir.Block:
            return (ir.Assign(failed, build.op(Opcode.OR, failed, others[0])),)

        attempt = ir.For(once, build.ZERO, build.ONE, 1, breaking(work))
        anyone = across_team(self.builder, self.team, [failed], merge)
        return (ir.Assign(failed, build.FALSE), attempt, *anyone, ir.If(failed, (plan.EXIT,)))

    def _swept(self, loop: ir.For, registers: Registers) -> list[_Touch]:
        changing, written = walk.assigned_in(loop.body), walk.stored_in(self.body)
        touches = []
        for site in sites(loop.body):
            access = site.access
            addresses = walk_of(access, loop.var, changing, self.context.with_partners(written))
            owner = addresses and (addresses, loop.start, loop.stop, loop.step, registers.layout)
            if walk.loads(loop.start, loop.stop):
                owner = None
            inputs = walk.variables(build.load(access.buffer, *access.indices), loop.start, loop.stop) - {loop.var}
            touches.append(_Touch(access.buffer.root, site.writes, owner, frozenset(inputs)))
        return touches

    def _ordered(self, touches: Sequence[_Touch]) -> ir.Block:
        """The barrier, if any, that must come before these touches."""
        touches = list(dict.fromkeys(touches))
        needed = any(self._conflict(earlier, later) for earlier in self._pending for later in touches)
        self._pending = touches if needed else list(dict.fromkeys((*self._pending, *touches)))
        return self._barrier() if needed else ()

    def _conflict(self, a: _Touch, b: _Touch) -> bool:
        meet = a.root is b.root or a.root in self.context.partners[b.root]
        return meet and (a.stores or b.stores) and (a.owner is None or a.owner != b.owner)

    def _barrier(self) -> ir.Block:
        return team_barrier(self.builder, self.team)


def _touches(block: Iterable[ir.Stmt], owner: Hashable | None) -> list[_Touch]:
    return [_Touch(site.access.buffer.root, site.writes, owner) for site in sites(tuple(block))]


def _is_steady(bound: ir.Expr, body: ir.Block) -> bool:
    loads = bool(walk.loads(bound))
    return not loads and walk.variables(bound).isdisjoint(walk.assigned_in(body))


def team_size(builder: Builder, loops: Sequence[ir.For], units: ir.Expr, resident: bool) -> ir.Expr:
    """Enough threads for the longest loop: few if there are many teams, since each team must combine its results."""
    context, device = builder.context, builder.device
    bounds = [context.most_trips(loop) for loop in loops]
    if not (bounds and all(bounds)):
        return build.const(device.largest_group if units == build.ONE else device.subgroup)
    longest = reduce(build.maximum, dict.fromkeys(filter(None, bounds)))
    threads = host.ceil_div(longest, ELEMENTS)
    if not resident and context.is_fixed(units):
        share = build.quot(build.const(device.threads), build.maximum(units, 1))
        threads = build.maximum(build.quot(threads, 4), build.minimum(longest, share))
    return host.rounded_up(host.clamped(threads, 1, device.largest_group), device.subgroup)
