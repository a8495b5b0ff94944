"""Chooses, for each nest, the loop that takes the lanes, how the nest is reshaped around it, and its threads."""

from dataclasses import dataclass, field, replace
from itertools import count

from lanewise.analysis import costs
from lanewise.analysis.facts import Blocker, source_name
from lanewise.analysis.nests import enclosing, every_loop, outermost, perfect_nest
from lanewise.cpu.machine import Machine
from lanewise.cpu.plan import Lanes, Plan, Tiles
from lanewise.cpu.policy.candidates import Candidate, consider, own_cost
from lanewise.cpu.policy.shapes import JAM, Shapes
from lanewise.cpu.policy.teams import TeamPlanner
from lanewise.ir import Expr, For, Var, build
from lanewise.options import Options
from lanewise.program import Program

# With no rival for the lanes, a short loop takes them unless the model says that this clearly loses.
_BENEFIT_OF_DOUBT, _SHORT_BODY = 1.5, 100


def make_plan(program: Program, machine: Machine, options: Options) -> Plan:
    typical: dict[Var, Expr] = {
        var: build.const(options.sizes.get(var.name, costs.TYPICAL_SIZE), var.type)
        for var in (*program.kernel.sizes, *program.kernel.scalars)
        if var.type.is_integer
    }
    planner = _Planner(Shapes(program, machine, typical))
    teams = TeamPlanner(planner.plan, planner.shapes, planner.tags)
    around = enclosing(program.kernel.body)
    for loop in outermost(program.kernel.body):
        for chosen in planner.choose(loop).vector:
            planner.give_lanes(chosen, list(around[chosen.var]))
        planner.explain(loop, None)
        if options.threads:
            teams.give_threads(loop)
        else:
            planner.plan.no_threads[loop.var] = Blocker(
                "threads-off", "the option `threads` is false", "Set it to true"
            )
    return planner.plan


@dataclass
class _Choice:
    """The cheapest way found to run a loop, and the loops that take the lanes in it."""

    cost: float
    vector: list[For] = field(default_factory=list)


class _Planner:
    def __init__(self, shapes: Shapes) -> None:
        self.shapes, self.facts, self.machine = shapes, shapes.program.facts, shapes.machine
        self.plan = Plan()
        self.tags = count(1)
        self.candidates: dict[Var, Candidate | Blocker] = {}

    def choose(self, loop: For) -> _Choice:
        if tiles := self.shapes.tiles(loop):
            return self._take_tiles(loop, tiles)
        inner = [self.choose(each) for each in outermost(loop.body)]
        iteration = own_cost(loop.body, loop.var) + costs.LOOP + sum(choice.cost for choice in inner)
        best = _Choice(self.shapes.trips(loop) * iteration, [each for choice in inner for each in choice.vector])
        if any(each.var in self.plan.tiles for each in every_loop(loop.body)):
            return best
        candidate = self.candidates[loop.var] = consider(loop, self.facts, self.machine, self.shapes.typical)
        margin = 1 if best.vector or iteration > _SHORT_BODY else _BENEFIT_OF_DOUBT
        if isinstance(candidate, Candidate) and candidate.cost < best.cost * margin:
            return _Choice(candidate.cost, [loop])
        return best

    def _take_tiles(self, loop: For, tiles: Tiles) -> _Choice:
        found = tiles.contraction
        width = self.machine.lanes(found.accumulator.type)
        self.plan.tiles[loop.var] = tiles
        self.plan.lanes[found.columns.var] = Lanes(next(self.tags), width, tiles.columns // width, {})
        cost = 0.5 / width
        for each in (found.depth, *perfect_nest(loop, self.facts)):
            cost *= self.shapes.trips(each)
        return _Choice(cost)

    def give_lanes(self, loop: For, around: list[For]) -> None:
        plan, shapes, candidate = self.plan, self.shapes, self.candidates[loop.var]
        assert isinstance(candidate, Candidate)
        sums = [r.var for r in self.facts[loop.var].reductions if r.kind == "sum" and r.var.type.is_integer]
        packed = {var: fit for var in sums if (fit := self.machine.lanes(var.type)) < candidate.width}
        lanes = Lanes(next(self.tags), candidate.width, candidate.interleave, candidate.patterns, packed=packed)
        if transposed := shapes.transposed(loop, around, candidate.width):
            plan.lanes[transposed[0]] = replace(lanes, interleave=1, transposing=transposed[1], patterns={})
            return
        lanes = replace(lanes, shuffled=candidate.shuffled)
        plan.unrolled |= (short := shapes.short_loops(loop.body))
        if shapes.may_be_stencil(candidate, bool(short)):
            lanes = replace(lanes, stencil_tag=next(self.tags))
        jammed = shapes.jammed(loop, around, candidate)
        is_in_jam = any(each.var in plan.jams for each in around)
        if jammed and (jammed.var in plan.jams or (not is_in_jam and self._is_plain(jammed))):
            plan.jams[jammed.var] = JAM
            # Copies of a sum over the lanes keep the loads busy as they are, and each must be folded at the end.
            most = 1 if self.facts[loop.var].reductions else self.machine.registers // (2 * JAM)
            lanes = replace(lanes, interleave=min(lanes.interleave, most))
        elif not is_in_jam and (strips := shapes.strips(loop, candidate)):
            lanes = replace(lanes, interleave=min(lanes.interleave, 2))
            lanes = replace(lanes, strips=replace(strips, narrow=lanes.count))
        elif not is_in_jam:
            lanes = replace(lanes, streaming=shapes.streaming(loop, around, candidate))
        plan.lanes[loop.var] = lanes

    def _is_plain(self, loop: For) -> bool:
        """Whether nothing in it is reshaped yet: copies of a reshaped loop would share its scratch buffers."""
        inner = [each.var for each in every_loop(loop.body)]
        reshaped = [
            var for var, lanes in self.plan.lanes.items() if lanes.strips or lanes.transposing or lanes.streaming
        ]
        return not any(var in whole for var in inner for whole in (reshaped, self.plan.jams, self.plan.tiles))

    def explain(self, loop: For, holder: For | None) -> None:
        """Says why each loop without lanes has none. `holder` is the loop around it that has them."""
        if loop.var not in self.plan.lanes:
            rival = holder or next((each for each in every_loop(loop.body) if each.var in self.plan.lanes), None)
            self.plan.no_lanes[loop.var] = _blocker(self.candidates.get(loop.var), rival)
        for inner in outermost(loop.body):
            self.explain(inner, loop if loop.var in self.plan.lanes else holder)


def _blocker(candidate: Candidate | Blocker | None, rival: For | None) -> Blocker:
    if isinstance(candidate, Blocker) and not (rival and candidate.code == "too-short"):
        return candidate
    if rival:
        reason = f"the loop over `{source_name(rival.var)}` on line {rival.loc.line} takes the lanes"
        return Blocker("lanes-elsewhere", reason)
    patterns = candidate.patterns if isinstance(candidate, Candidate) else {}
    slow = next((text for text, kind in patterns.items() if kind not in ("contiguous", "uniform")), None)
    if slow is None:
        return Blocker("not-profitable", "by the cost model, scalar code is cheaper")
    fix = "Lay the data out so that this loop walks it with stride 1"
    return Blocker("not-profitable", f"moving {slow} in and out of lanes costs more than vectors save", fix)
