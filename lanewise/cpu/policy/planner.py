"""The policy for CPUs: for each nest, the loops that take the lanes, a recipe of steps for each, and the threads."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from lanewise.analysis import costs
from lanewise.analysis.contraction import find_product
from lanewise.analysis.facts import Blocker, source_name
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.candidates import Candidate, consider
from lanewise.cpu.policy.columns import columns_recipe
from lanewise.cpu.policy.filters import guess_for
from lanewise.cpu.policy.grids import GridRemedies
from lanewise.cpu.policy.hidden_products import HiddenProducts, hoist_one_sided_sums
from lanewise.cpu.policy.loops import Plain, jam_recipe, plain_recipe
from lanewise.cpu.policy.panels import Panels, panels_recipe
from lanewise.cpu.policy.pipelines import fuse_producers
from lanewise.cpu.policy.products import Tiles, product_recipe
from lanewise.cpu.policy.recipe import Recipe
from lanewise.cpu.policy.remedies import SELDOM
from lanewise.cpu.policy.teams import Teams
from lanewise.cpu.policy.transposes import transpose_recipe
from lanewise.cpu.policy.wavefronts import Wave
from lanewise.ir import For, walk
from lanewise.ir.loops import is_aside
from lanewise.program import Note, Program
from lanewise.schedule import Forward, Length, Vectorize
from lanewise.schedule.forward import FARTHEST_FORWARDED
from lanewise.schedule.replay import Draft

# With no rival for the lanes, a short loop takes them unless the model says that this clearly loses.
_BENEFIT_OF_DOUBT, _SHORT_BODY = 1.5, 100
# What loads that go lane by lane cost differs much between CPUs, so they must win clearly against an inner loop of
# whole vectors. A call of unknown size takes that inner loop, and binding the size should not make it slower.
_AGAINST_WHOLE_VECTORS, _SHORTEST_SURE = 0.5, 16


def plan(machine: Machine, draft: Draft) -> None:
    fuse_producers(draft, machine)
    hoist_one_sided_sums(draft)
    hidden = HiddenProducts(draft, machine)
    for loop in walk.outermost(draft.program.kernel.body):
        hidden.bring_out(loop.label)
    remedies = GridRemedies(draft, machine, hidden.settled, hidden.seldom)
    for loop in walk.outermost(draft.program.kernel.body):
        remedies.nest(loop.label)
    program = draft.program
    for loop in walk.outermost(program.kernel.body):
        refused = {(Recipe, id_): blocker for id_, blocker in remedies.scalar.items()}
        is_planned = remedies.scalar.get(loop.label) is not SELDOM
        while is_planned and not _Nest(program, machine, refused, hidden.alone, remedies.waves).schedule(loop, draft):
            pass
    for loop in walk.every_loop(draft.program.kernel.body):
        is_scalar = loop.label not in draft.program.lanes and remedies.scalar.get(loop.label) is not SELDOM
        if is_scalar and _is_recurrence(loop, program):
            draft.tries(Forward(loop.label))
        is_main = not is_aside(loop) or loop.label.removesuffix("@rest") in remedies.waves  # as for a call of few rows
        if is_scalar and is_main and (guess := guess_for(draft.loop(loop.label), draft.program)):
            draft.tries(guess)


def _is_recurrence(loop: For, planned: Program) -> bool:
    """Whether an innermost loop, as it was planned, loads what it has just stored."""
    if walk.outermost(loop.body) or not (before := planned.facts.find(loop.label)):
        return False
    return any(each.fixed and each.distance <= FARTHEST_FORWARDED for each in planned.facts[before.var].dependences)


@dataclass
class _Choice:
    """The cheapest way found to run a loop: the loops that take the lanes in it, and its products."""

    cost: float
    vector: list[For] = field(default_factory=list)
    products: list[Recipe] = field(default_factory=list)


class _Nest:
    """One try at a nest. `refused` are the recipes, by kind and loop, that a step blocked in an earlier try."""

    def __init__(
        self,
        program: Program,
        machine: Machine,
        refused: dict[tuple[type[Recipe], str], Blocker],
        alone: Mapping[str, tuple[Length, ...]],
        waves: dict[str, Wave],
    ) -> None:
        self.program, self.machine, self.refused, self.alone, self.waves = program, machine, refused, alone, waves
        self.typical = program.typical
        self.candidates: dict[str, Candidate | Blocker] = {}
        self.missed: list[Note] = []

    def schedule(self, loop: For, draft: Draft) -> bool:
        """Takes the steps, or none if a recipe is blocked, which the next try then leaves out."""
        choice = self._choose(loop)
        recipes: list[Recipe] = [*choice.products]
        for each in choice.vector:
            recipes.append(self._recipe(each, recipes))
        recipes = [self._in_jam(each, recipes) for each in recipes]
        with draft.attempt() as blockers:
            for current in recipes:
                current.arrange(draft)
            # Arranging may have moved another loop outermost, or coalesced this one.
            kept = next(filter(None, (draft.program.facts.find(each.label) for each in walk.every_loop((loop,)))))
            top = [*draft.program.facts.around(kept.var), kept][0]
            Teams(draft, recipes, self.alone).share(top.label)
            for current in {each.jammed: each for each in recipes if isinstance(each, Plain) and each.jammed}.values():
                current.jam(draft)
            for current in recipes:
                current.finish(draft)
        if blockers:
            self.refused[type(current), current.step.loop] = blockers[0]
            return False
        self._explain(loop, None, {each.step.loop for each in recipes})
        draft.program = draft.program.noting(*self.missed)
        return True

    def _choose(self, loop: For) -> _Choice:
        if (wave := self.waves.get(loop.label)) and (Wave, wave.step.loop) not in self.refused:
            return _Choice(costs.cost((loop,), self.typical) / wave.step.width, products=[wave])
        if tiles := self._tiles(loop):
            cost = 0.5 / tiles.step.width
            for each in tiles.product.loops:
                cost *= costs.typical_trips(each, self.typical)
            return _Choice(cost, products=[tiles])
        inner = [self._choose(each) for each in walk.outermost(loop.body)]
        iteration = costs.outer_cost(loop.body, loop.var) + costs.LOOP + sum(choice.cost for choice in inner)
        vector, products = [v for each in inner for v in each.vector], [p for each in inner for p in each.products]
        best = _Choice(costs.typical_trips(loop, self.typical) * iteration, vector, products)
        if products:
            return best
        candidate = self.refused.get((Recipe, loop.label)) or consider(loop, self.program, self.machine)
        self.candidates[loop.label] = candidate
        margin = 1 if vector or iteration > _SHORT_BODY else _BENEFIT_OF_DOUBT
        if isinstance(candidate, Candidate) and not candidate.regular and vector and all(map(self._is_sure, vector)):
            margin = _AGAINST_WHOLE_VECTORS
        if isinstance(candidate, Candidate) and candidate.cost < best.cost * margin:
            return _Choice(candidate.cost, [loop])
        return best

    def _is_sure(self, loop: For) -> bool:
        candidate = self.candidates[loop.label]
        is_regular = isinstance(candidate, Candidate) and candidate.regular
        return is_regular and costs.typical_trips(loop, self.typical) >= _SHORTEST_SURE

    def _tiles(self, loop: For) -> Tiles | None:
        if (product := find_product(loop, self.program.facts)) is None:
            return None
        tiles = self.refused.get((Tiles, product.columns.label)) or product_recipe(product, self.program, self.machine)
        if (Panels, product.columns.label) not in self.refused:
            tiles = panels_recipe(product, self.program, self.machine) or tiles
        if isinstance(tiles, Blocker):
            self.missed.append(Note.missed(product.rows.label, "tile", tiles))
            return None
        return tiles

    def _recipe(self, loop: For, earlier: list[Recipe]) -> Recipe:
        """The first that suits the loop, and that no step has blocked."""
        program, machine, candidate = self.program, self.machine, self.candidates[loop.label]
        assert isinstance(candidate, Candidate)
        step = Vectorize(loop.label, candidate.width, candidate.interleave)
        if jammed := self._jam_around(loop.label, earlier):
            own = jam_recipe(loop, step, candidate, program, machine)
            if (Plain, loop.label) in self.refused:
                return Recipe(step)
            return own if own and own.jammed == jammed else Plain(step, jammed)
        transposed = transpose_recipe(loop, candidate.width, program, machine)
        if isinstance(transposed, Recipe):
            transposed = self.refused.get((type(transposed), transposed.step.loop), transposed)
        if isinstance(transposed, Blocker):
            self.missed.append(Note.missed(loop.label, "tile", transposed))
        elif transposed:
            return transposed
        for make in (jam_recipe, columns_recipe, plain_recipe):
            recipe = make(loop, step, candidate, program, machine)
            if recipe and (type(recipe), loop.label) not in self.refused and self._leaves_alone(recipe, earlier):
                return recipe
        return Recipe(step)

    def _jam_around(self, id_: str, recipes: list[Recipe]) -> str | None:
        facts, jams = self.program.facts, {each.jammed for each in recipes if isinstance(each, Plain)}
        loop = facts.find(id_)
        return next((each.label for each in facts.around(loop.var) if each.label in jams), None) if loop else None

    def _in_jam(self, recipe: Recipe, recipes: list[Recipe]) -> Recipe:
        """A loop whose neighbour has asked for a jam must widen its copies too."""
        jammed = self._jam_around(recipe.step.loop, recipes) if type(recipe) is Plain else None
        return Plain(replace(recipe.step, stream_above=None), jammed) if jammed else recipe

    def _leaves_alone(self, recipe: Recipe, earlier: list[Recipe]) -> bool:
        """Whether a jam would copy no loop that already has a recipe."""
        if not isinstance(recipe, Plain) or not recipe.jammed:
            return True
        inside = {each.label for each in walk.every_loop(tuple(filter(None, [self.program.facts.find(recipe.jammed)])))}
        return not any(each.step.loop in inside and (type(each) is not Plain or each.jammed) for each in earlier)

    def _explain(self, loop: For, holder: For | None, widened: set[str]) -> None:
        """Says why each loop without lanes has none. `holder` is the loop around it that has them."""
        if loop.label not in widened:
            rival = holder or next((each for each in walk.every_loop(loop.body) if each.label in widened), None)
            self.missed.append(Note.missed(loop.label, "vectorize", _blocker(self.candidates.get(loop.label), rival)))
        for inner in walk.outermost(loop.body):
            self._explain(inner, loop if loop.label in widened else holder, widened)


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
    return Blocker("not-profitable", f"moving {slow} in and out of lanes costs more than vectors save")
