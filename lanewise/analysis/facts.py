"""What is legal for each loop, and what stands in the way, in words that a kernel's author can act on."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

from lanewise.analysis.access import written_as
from lanewise.analysis.dependences import Dependence, LoopMemory
from lanewise.analysis.liveness import Liveness
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.reductions import Reduction, find_reductions
from lanewise.ir import Assign, Block, Break, Buffer, Expr, For, Load, Parallel, Store, Var, walk
from lanewise.ir.walk import exits

# More would not stay in registers, and code generators take quadratic time over them.
MOST_ACCUMULATORS = 48


@dataclass(frozen=True)
class Blocker:
    code: str
    reason: str
    fix: str | None = None


@dataclass(frozen=True)
class LoopFacts:
    """`obstacles` are what keeps the loop in order apart from memory: a break, a carried variable, strict math."""

    dependences: tuple[Dependence, ...]
    reductions: tuple[Reduction, ...]
    carried: tuple[Var, ...]
    obstacles: tuple[Blocker, ...]

    @property
    def obstacle(self) -> Blocker | None:
        return next(iter(self.obstacles), None)

    @property
    def blocker(self) -> Blocker | None:
        """Why the iterations cannot run in any order, given that each group of them has its own accumulators."""
        ranked = sorted(self.dependences, key=lambda dependence: (dependence.forward, dependence.distance))
        return first_of(self.obstacles, ranked)

    @property
    def parallel(self) -> bool:
        return not (self.obstacle or self.dependences)

    @property
    def independent(self) -> bool:
        """Parallel, with nothing to combine afterwards."""
        return self.parallel and not self.reductions


@dataclass(frozen=True)
class Claim:
    """What a step knows of a loop that it made or narrowed, where the analyses would have to assume the worst.

    `trips` is its length for an estimate of the work. `also_cuts` are the ids of more loops that it cuts into parts.
    """

    dependences: tuple[Dependence, ...] | None = None
    trips: Expr | None = None
    also_cuts: tuple[str, ...] = ()


class _Ancestry:
    """A loop as it was when its dependences last changed. Rewriting its body or narrowing its range keeps them."""

    def __init__(self, loop: For, ranges: Ranges, promises: Sequence[Expr]) -> None:
        self.loop, self.ranges, self.promises = loop, ranges, promises

    @cached_property
    def memory(self) -> LoopMemory:
        return LoopMemory(self.loop, self.ranges, self.promises)

    @property
    def dependences(self) -> tuple[Dependence, ...]:
        return self.memory.dependences


class _Blocks(_Ancestry):
    """Of a loop over blocks of another's iterations, which carries what that one did, at any distance."""

    def __init__(self, whole: _Ancestry) -> None:
        super().__init__(whole.loop, whole.ranges, whole.promises)
        self.whole = whole

    @property
    def dependences(self) -> tuple[Dependence, ...]:
        return at_any_distance(self.whole.dependences)


def at_any_distance(dependences: Sequence[Dependence]) -> tuple[Dependence, ...]:
    return tuple(replace(each, distance=1, fixed=False, forward=False) for each in dependences)


@dataclass(eq=False)
class _Place:
    loop: For
    whole: For
    ranges: Ranges
    teams: tuple[Var, ...]
    live_after: set[Var]
    liveness: Liveness
    ancestry: _Ancestry
    claim: Claim = Claim()
    divides: For | None = None
    memory: LoopMemory | None = None
    facts: LoopFacts | None = None


class Facts:
    """The facts of each `For` of a block, by its variable, worked out when first asked for."""

    def __init__(self, block: Block, sizes: Sequence[Var], promises: Sequence[Expr], strict: bool) -> None:
        self.block, self.sizes, self.promises, self.strict = block, sizes, promises, strict
        self._places: dict[Var, _Place] = {}
        self._ids: dict[str, Var] = {}
        self._index(block, Ranges(frozenset(sizes)), (), Liveness(block))

    def _index(self, block: Block, ranges: Ranges, teams: tuple[Var, ...], liveness: Liveness) -> None:
        for stmt in block:
            if isinstance(stmt, For):
                ancestry = _Ancestry(stmt, ranges, self.promises)
                self._places[stmt.var] = _Place(stmt, stmt, ranges, teams, liveness.after(stmt), liveness, ancestry)
                self._ids[stmt.label] = stmt.var
            for inner in walk.blocks(stmt):
                inside = ranges.inside(stmt) if isinstance(stmt, For) else ranges
                self._index(inner, inside, (*teams, stmt.team) if isinstance(stmt, Parallel) else teams, liveness)

    def replaced(
        self, loop: For, block: Block, keeps_dependences: bool, claims: Mapping[Var, Claim] | None = None
    ) -> "Facts":
        """The facts once `block`, which does the same, stands in a loop's place. Those of other nests are kept.

        With `keeps_dependences`, a loop of the block that has an old one's variable carries no more than that did.
        """
        new, place = copy(self), self._places[loop.var]
        new._places, new._ids = self._places.copy(), self._ids.copy()
        gone = [new._places.pop(old.var) for old in walk.every_loop((loop,))]
        for old in gone:
            new._ids.pop(old.loop.label, None)
        new._index(block, place.ranges, place.teams, Liveness(block, frozenset(place.live_after)))
        for old in gone:
            if made := new._places.get(old.loop.var):
                made.whole = old.whole
                if keeps_dependences or made.loop is old.loop:
                    made.ancestry, made.claim = old.ancestry, old.claim
        for var, claim in (claims or {}).items():
            new._places[var].claim = claim
        for outer in (self._places[each.var] for each in reversed(place.ranges.loops)):
            block = (rebuilt := replace(outer.loop, body=_spliced(outer.loop.body, loop, block)),)
            new._places[rebuilt.var] = replace(outer, loop=rebuilt, liveness=Liveness(()), memory=None, facts=None)
            loop = outer.loop
        new.block = _spliced(self.block, loop, block)
        return new

    def note_blocks(self, blocks: Var, of: For) -> None:
        """For a step that has just made the one loop out of the other. Blocks' bounds are hard to see through."""
        place = self._places[blocks]
        place.ancestry, place.divides = _Blocks(self._places[of.var].ancestry), of

    def before_split(self, loop: For) -> For:
        """The loop that this one is a block of, or itself. Its bounds still have their values."""
        found = (self._places[each.var].divides for each in self.around(loop.var)[-1:] if loop.length)
        return next((each for each in found if each and each.var == loop.var), loop)

    def note_copy(self, copy: Block, of: For, before: "Facts") -> None:
        """For a step that has just copied a loop. Where that carried nothing through memory, neither does the copy."""
        for new, old in zip(walk.every_loop(copy), walk.every_loop((of,)), strict=False):
            if not (ancestry := before._places[old.var].ancestry).dependences:
                self._places[new.var].ancestry = ancestry

    def find(self, id_: str) -> For | None:
        return self._places[self._ids[id_]].loop if id_ in self._ids else None

    def loop(self, var: Var) -> For:
        return self._places[var].loop

    def around(self, var: Var) -> list[For]:
        """The loops around one, outermost first."""
        return [self._places[loop.var].loop for loop in self._places[var].ranges.loops]

    def teams(self, var: Var) -> tuple[Var, ...]:
        """The sizes of the teams that run a loop."""
        return self._places[var].teams

    def whole(self, var: Var) -> For:
        """The loop before it was split or shared among threads."""
        return self._places[var].whole

    def claim(self, var: Var) -> Claim:
        return self._places[var].claim

    def live_after(self, var: Var) -> set[Var]:
        return self._places[var].live_after

    def exposed(self, var: Var) -> set[Var]:
        """The variables that an iteration may read before it sets them."""
        place = self._places[var]
        return place.liveness.exposed(place.loop)

    def state(self, var: Var) -> list[Var]:
        """The variables that one iteration sets and a later one may read, accumulators included."""
        exposed = self.exposed(var)
        return [each for each in walk.assigned_in(self._places[var].loop.body) if each in exposed]

    def memory(self, var: Var) -> LoopMemory:
        place = self._places[var]
        if place.memory is None:
            is_same = place.ancestry.loop is place.loop
            place.memory = place.ancestry.memory if is_same else LoopMemory(place.loop, place.ranges, self.promises)
        return place.memory

    def accumulators(self, var: Var) -> tuple[list[Reduction], list[Var]]:
        """A loop's reductions, and the other variables that it carries."""
        loop = self._places[var].loop
        changing = set(walk.assigned_in((loop,)))
        carried, escaping = changing & self.exposed(var), changing & self.live_after(var)
        return find_reductions(loop, carried, escaping) if carried or escaping else ([], [])

    def __getitem__(self, var: Var) -> LoopFacts:
        place = self._places[var]
        if place.facts is None:
            loop, (reductions, others) = place.loop, self.accumulators(var)
            carried = carrying(loop, others[0]) if others else None
            obstacles = tuple(
                filter(None, (_early_exit(loop), carried, self._strictness(reductions), _crowded(reductions)))
            )
            claimed = place.claim.dependences
            dependences = place.ancestry.dependences if claimed is None else claimed
            place.facts = LoopFacts(dependences, tuple(reductions), tuple(others), obstacles)
        return place.facts

    def _strictness(self, reductions: list[Reduction]) -> Blocker | None:
        rounding = next((reduction for reduction in reductions if reduction.rounds), None)
        if not (self.strict and rounding):
            return None
        where = f"`{source_name(rounding.var)}` on line {rounding.updates[0].loc.line}"
        reason = f"{where} is a floating-point {rounding.kind}, and strict math keeps its order"
        return Blocker("strict-math", reason, 'Set the option `math` to "default", which may reorder it')


def _spliced(block: Block, loop: For, made: Block) -> Block:
    """With `made` in place of a loop that no other `for` of the block holds."""
    for at, stmt in enumerate(block):
        if stmt is loop:
            return *block[:at], *made, *block[at + 1 :]
    for at, stmt in enumerate(block):
        if type(stmt) is not Assign and any(loop is each for each in walk.outermost((stmt,))):
            return *block[:at], walk.map_blocks(stmt, lambda inner: _spliced(inner, loop, made)), *block[at + 1 :]
    return block


def source_name(var: Var | Buffer) -> str:
    """The name that the author knows: compiler-made variables add `.` and a suffix to it."""
    return var.name.rpartition(".")[0] or var.name


def _early_exit(loop: For) -> Blocker | None:
    if not (found := exits(loop.body, Break)):
        return None
    reason = f"the `break` on line {found[0].loc.line} decides whether later iterations run at all"
    return Blocker("early-exit", reason)


def carrying(loop: For, var: Var) -> Blocker:
    line = next(stmt.loc.line for stmt in walk.statements(loop.body) if var in walk.writes(stmt))
    what = f"`{source_name(var)}`, set on line {line},"
    return Blocker("carried-variable", f"{what} carries a value into the next iteration and is not only accumulated")


def _crowded(reductions: list[Reduction]) -> Blocker | None:
    if len(reductions) <= MOST_ACCUMULATORS:
        return None
    reason = f"it has {len(reductions)} accumulators, and at most {MOST_ACCUMULATORS} are split"
    return Blocker("too-many-accumulators", reason, "Share the accumulators among several loops")


def first_of(obstacles: Sequence[Blocker], dependences: Sequence[Dependence]) -> Blocker | None:
    """It has a fix only if that would remove them all."""
    if obstacles:
        return obstacles[0] if len(obstacles) == 1 and not dependences else replace(obstacles[0], fix=None)
    return replace(explain(dependences[0]), fix=_separation(dependences)) if dependences else None


def explain(dependence: Dependence) -> Blocker:
    source, sink, distance = dependence.source, dependence.sink, dependence.distance
    subject = f"{written_as(sink)} on line {sink.loc.line}"
    verb = "reads" if isinstance(sink, Load) else "overwrites"
    past = "wrote" if isinstance(source, Store) else "read"
    if dependence.fixed:
        earlier = "the previous iteration" if distance == 1 else f"the iteration {distance} before"
        return Blocker("dependence", f"{subject} {verb} what {earlier} {past}")
    reason = f"{subject} may {verb[:-1]} what an earlier iteration {past} at {written_as(source)}"
    from_data = ": the index comes from data" if walk.loads(*source.indices, *sink.indices) else ""
    return Blocker("unknown-dependence", reason + from_data)


def _separation(dependences: Sequence[Dependence]) -> str | None:
    """A second buffer helps where loads and stores meet, unless a load is known to need what was stored."""
    if len({each.sink.buffer.root for each in dependences}) > 1:
        return None
    name = dependences[0].sink.buffer.root.name
    if all(isinstance(each.source, Load) for each in dependences):
        return f"Write to another buffer than `{name}`, which leaves the old values to read"
    is_certain = any(
        each.fixed or not (isinstance(each.source, Load) or isinstance(each.sink, Load)) for each in dependences
    )
    is_update = any(each.source.indices == each.sink.indices for each in dependences)
    if is_certain or is_update:
        return None
    return f"If the loop never reads what it has written to `{name}`, write to another buffer"
