"""What is legal for each loop, and what stands in the way, in words that a kernel's author can act on."""

from collections.abc import Sequence
from dataclasses import dataclass

from lanewise.analysis.access import written_as
from lanewise.analysis.dependences import Dependence, LoopMemory
from lanewise.analysis.liveness import Liveness
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.reductions import Reduction, find_reductions
from lanewise.ir import Block, Break, Expr, For, Load, Store, Var, walk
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
    """`obstacle` is what keeps the loop in order apart from memory: a break, a carried variable, strict math."""

    dependences: tuple[Dependence, ...]
    reductions: tuple[Reduction, ...]
    carried: tuple[Var, ...]
    obstacle: Blocker | None

    @property
    def blocker(self) -> Blocker | None:
        """Why the iterations cannot run in any order, given that each group of them has its own accumulators."""
        ranked = sorted(self.dependences, key=lambda dependence: (dependence.forward, dependence.distance))
        return self.obstacle or (explain(ranked[0]) if ranked else None)

    @property
    def parallel(self) -> bool:
        return not (self.obstacle or self.dependences)

    @property
    def independent(self) -> bool:
        """Parallel, with nothing to combine afterwards."""
        return self.parallel and not self.reductions

    @property
    def nearest(self) -> Dependence | None:
        """The dependence that limits how many iterations can run in lockstep: at most its distance."""
        backward = (dependence for dependence in self.dependences if not dependence.forward)
        return min(backward, key=lambda dependence: dependence.distance, default=None)


class Facts:
    """The facts of each `For` of a block, by its variable, worked out when first asked for."""

    def __init__(self, block: Block, sizes: Sequence[Var], promises: Sequence[Expr], strict: bool) -> None:
        self.sizes, self.promises, self.strict = sizes, promises, strict
        self.liveness = Liveness(block)
        self._places: dict[Var, tuple[For, Ranges]] = {}
        self._facts: dict[Var, LoopFacts] = {}
        self._memories: dict[Var, LoopMemory] = {}
        self._index(block, Ranges(frozenset(sizes)))

    def of(self, block: Block) -> "Facts":
        """The facts of the same kernel after its body has been rewritten."""
        return Facts(block, self.sizes, self.promises, self.strict)

    def _index(self, block: Block, ranges: Ranges) -> None:
        for stmt in block:
            if isinstance(stmt, For):
                self._places[stmt.var] = stmt, ranges
            for inner in walk.blocks(stmt):
                self._index(inner, ranges.inside(stmt) if isinstance(stmt, For) else ranges)

    def memory(self, var: Var) -> LoopMemory:
        if var not in self._memories:
            self._memories[var] = LoopMemory(*self._places[var], self.promises)
        return self._memories[var]

    def __getitem__(self, var: Var) -> LoopFacts:
        if var not in self._facts:
            memory = self.memory(var)
            loop, changing = memory.loop, set(memory.changing)
            carried, escaping = changing & self.liveness.exposed(loop), changing & self.liveness.after(loop)
            reductions, others = find_reductions(loop, carried, escaping)
            obstacle = (
                _early_exit(loop) or _carried(loop, others) or self._strictness(reductions) or _crowded(reductions)
            )
            self._facts[var] = LoopFacts(memory.dependences, tuple(reductions), tuple(others), obstacle)
        return self._facts[var]

    def _strictness(self, reductions: list[Reduction]) -> Blocker | None:
        rounding = next((reduction for reduction in reductions if reduction.rounds), None)
        if not (self.strict and rounding):
            return None
        where = f"`{source_name(rounding.var)}` on line {rounding.updates[0].loc.line}"
        reason = f"{where} is a floating-point {rounding.kind}, and strict math keeps its order"
        return Blocker("strict-math", reason, 'Set the option `math` to "default", which may reorder it')


def source_name(var: Var) -> str:
    """The name that the author knows: compiler-made variables add `.` and a suffix to it."""
    return var.name.rpartition(".")[0] or var.name


def _early_exit(loop: For) -> Blocker | None:
    if not (found := exits(loop.body, Break)):
        return None
    reason = f"the `break` on line {found[0].loc.line} decides whether later iterations run at all"
    return Blocker("early-exit", reason, "Let the loop run to its end, and record the result under a condition")


def _carried(loop: For, variables: list[Var]) -> Blocker | None:
    if not variables:
        return None
    var, name = variables[0], source_name(variables[0])
    line = next(stmt.loc.line for stmt in walk.statements(loop.body) if var in walk.writes(stmt))
    reason = f"`{name}`, set on line {line}, carries a value into the next iteration and is not only accumulated"
    fix = f"Compute `{name}` from `{source_name(loop.var)}` if it can be, or read it only after the loop"
    return Blocker("carried-variable", reason, fix)


def _crowded(reductions: list[Reduction]) -> Blocker | None:
    if len(reductions) <= MOST_ACCUMULATORS:
        return None
    reason = f"it has {len(reductions)} accumulators, and at most {MOST_ACCUMULATORS} are split"
    return Blocker("too-many-accumulators", reason, "Accumulate into a buffer in an inner loop, or split the loop")


def explain(dependence: Dependence) -> Blocker:
    source, sink, distance = dependence.source, dependence.sink, dependence.distance
    subject = f"{written_as(sink)} on line {sink.loc.line}"
    verb = "reads" if isinstance(sink, Load) else "overwrites"
    past = "wrote" if isinstance(source, Store) else "read"
    if dependence.fixed:
        earlier = "the previous iteration" if distance == 1 else f"the iteration {distance} before"
        fix = f"Write to another buffer than `{sink.buffer.name}`, if the old values are the ones meant"
        return Blocker("dependence", f"{subject} {verb} what {earlier} {past}", fix)
    reason = f"{subject} may {verb[:-1]} what an earlier iteration {past} at {written_as(source)}"
    if walk.loads(*source.indices, *sink.indices):
        return Blocker("unknown-dependence", f"{reason}: the index comes from data")
    return Blocker("unknown-dependence", reason, "Use separate buffers, or `assert` how far apart the subscripts are")
