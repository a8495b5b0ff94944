"""The dependences that a loop carries through memory. What cannot be ruled out is a dependence."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

from lanewise.analysis.access import Access, Site, by_root, frames
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.presburger import Identify, System, TooHard, bounded_effort
from lanewise.analysis.ranges import Ranges
from lanewise.ir import Buffer, Call, Const, Define, Expr, For, Load, Op, Opcode, Var, build, walk
from lanewise.ir.loops import most_trips

# Past these, a loop is taken to be serial, so that compile time stays linear in the kernel's length.
MOST_SITES = 150
_MOST_EXACT_TESTS = 24
_MOST_CHOICES = 5  # isl multiplies them out as it reads them, where no limit on its effort holds
_LARGEST_EXACT_TEST = 400  # operations in the bounds and subscripts


@dataclass(frozen=True)
class Dependence:
    """`sink` touches an element that `source` touched at least `distance` iterations earlier; one of them writes.

    It is `fixed` if the distance is always just that, and `forward` if running iterations in lockstep keeps it.
    """

    source: Access
    sink: Access
    distance: int
    fixed: bool
    forward: bool


class Partition(NamedTuple):
    """An iteration's part of an axis of a view with this layout: where it starts, or a modulus and a remainder."""

    layout: tuple[Expr, ...]
    axis: int
    part: tuple[Polynomial, ...]


class LoopMemory:
    """The accesses of one loop. `ranges` describes the loops around it; `promises` are the kernel's asserts."""

    def __init__(self, loop: For, ranges: Ranges, promises: Sequence[Expr] = ()) -> None:
        self.loop, self.outside, self.promises = loop, ranges, promises
        self.changing = walk.assigned_in([loop])
        self.local = {stmt.buffer for stmt in walk.statements(loop.body) if isinstance(stmt, Define)}
        self.by_root = by_root(loop.body)
        self.written = {root for root, group in self.by_root.items() if any(site.writes for site in group)}
        self._exact_tests = 0
        self._subscripts: dict[Site, dict[Buffer, list[Polynomial]]] = {}
        self._partitions: dict[Buffer, set[Partition]] = {}

    def is_invariant(self, expr: Expr) -> bool:
        if isinstance(expr, Var):
            return expr not in self.changing
        loads = walk.loads(expr)
        if any(load.buffer.root in self.written or load.buffer in self.local for load in loads):
            return False
        return walk.variables(expr).isdisjoint(self.changing)

    def partitions(self, root: Buffer) -> set[Partition]:
        """The ways, if any, in which every access to `root` keeps to a part that belongs to its iteration alone.

        Two parameters that share one can be the same array without the loop carrying anything between them.
        """
        if root not in self._partitions:
            first, *others = self.by_root[root]
            shared = self.partitions_of(first)
            for site in others:
                shared = shared and shared & self.partitions_of(site)
            self._partitions[root] = shared
        return self._partitions[root]

    def partitions_of(self, site: Site) -> set[Partition]:
        inner = [loop for loop in site.loops if isinstance(loop, For)]
        return {
            Partition(walk.layout(buffer) if buffer.origin else (), axis, (*part, *others))
            for buffer, indices in frames(site.access).items()
            if buffer not in self.local
            for axis, (index, others) in enumerate(self._linearized(indices))
            if (part := self._own_part(index, inner)) is not None
        }

    def _linearized(self, indices: tuple[Expr, ...]) -> list[tuple[Expr, tuple[Polynomial, ...]]]:
        """A quotient and its remainder pick an element as their dividend would, so that takes the quotient's place.

        Each subscript comes with the divisors and the axes of the remainders that it has taken in.
        """
        found: list[tuple[Expr, tuple[Polynomial, ...]]] = [(index, ()) for index in indices]
        for at in reversed(range(len(found))):
            index = indices[at]
            if isinstance(index, Op) and index.code is Opcode.QUOT and self.is_invariant(index.args[1]):
                rest = replace(index, code=Opcode.REM)
                for axis, (other, taken) in enumerate(found):
                    if other == rest:
                        found[at] = index.args[0], (Polynomial.of(index.args[1]), Polynomial.of(axis), *taken)
        return found

    def _own_part(self, index: Expr, inner: list[For]) -> tuple[Polynomial, ...] | None:
        """Where an iteration's values of `index` start, if they end before those of the next iteration begin."""
        var = self.loop.var
        if index == var:
            return (Polynomial.of(var),)
        value = Polynomial.of(index)
        ranges = self.outside.inside(self.loop, *inner)
        low, high = ranges.least(value, inner), ranges.greatest(value, inner)
        parts = low and low.split(var)
        if not (low and high and parts and parts[0].terms):
            return None
        if not all(atom == var or self.is_invariant(atom) for atom in low.atoms + high.atoms):
            return None
        pitch = parts[0] * (ranges.sign(parts[0]) * abs(self.loop.step))
        if ranges.is_nonnegative(pitch - (high - low) - 1):
            return (low,)
        return self._own_residue(value, inner, ranges)

    def _own_residue(self, value: Polynomial, inner: list[For], ranges: Ranges) -> tuple[Polynomial, ...] | None:
        """The same for `j * R + i` in the loop over i, where each iteration has one remainder to itself."""
        moving = [loop.var for loop in inner if loop.var in value.atoms]
        parts = value.split(moving[0]) if len(moving) == 1 else None
        if parts is None or not all(map(self.is_invariant, parts[0].atoms)):
            return None
        modulus, rest = parts
        if not all(atom == self.loop.var or self.is_invariant(atom) for atom in rest.atoms):
            return None
        low, high = ranges.least(rest, [self.loop]), ranges.greatest(rest, [self.loop])
        slope = rest.split(self.loop.var)
        if low and high and slope and slope[0].constant and ranges.is_nonnegative(modulus - (high - low) - 1):
            return modulus, rest
        return None

    @cached_property
    def dependences(self) -> tuple[Dependence, ...]:
        shared = [root for root in self.by_root if root in self.written and root not in self.local]
        return tuple(found for root in shared if not self.partitions(root) for found in self._among(self.by_root[root]))

    def _among(self, group: list[Site]) -> Iterator[Dependence]:
        if len(group) > MOST_SITES:
            store = next(site.access for site in group if site.writes)
            yield Dependence(store, store, 1, fixed=False, forward=False)
            return
        for first, second in combinations_with_replacement(group, 2):
            if not (first.writes or second.writes):
                continue
            lockstep = not (first.loops and second.loops and first.loops[0] is second.loops[0])
            for distance, fixed in self.distances(first, second):
                if distance > 0:
                    yield Dependence(first.access, second.access, distance, fixed, forward=lockstep)
                elif first is not second:
                    yield Dependence(second.access, first.access, -distance, fixed, forward=False)

    def subscripts(self, first: Site, second: Site) -> tuple[list[Polynomial], list[Polynomial]]:
        """Those of two sites, in the nearest view that they share and that the loop does not make."""
        for site in (first, second):
            if site not in self._subscripts:
                self._subscripts[site] = {b: list(map(Polynomial.of, at)) for b, at in frames(site.access).items()}
        a, b = self._subscripts[first], self._subscripts[second]
        frame = next(buffer for buffer in a if buffer in b and buffer not in self.local)
        return a[frame], b[frame]

    def distances(self, first: Site, second: Site) -> list[tuple[int, bool]]:
        """The least number of iterations by which `second` can follow (positive) and precede (negative) `first`.

        Each comes with whether it is the only one.
        """
        (a, b), distances = self.subscripts(first, second), set()
        for left, right in zip(a, b, strict=True):
            gap, parts = (left - right).constant, left.split(self.loop.var)
            if gap is None and _differ_in_parity(left, right) and all(map(self.is_invariant, left.atoms + right.atoms)):
                return []
            if gap is None or parts is None or parts[0].constant is None:
                continue
            if not all(map(self.is_invariant, parts[1].atoms)):
                continue
            step = parts[0].constant * self.loop.step
            if gap % step if step else gap:
                return []
            if step:
                distances.add(gap // step)
        if not distances and any(self._ends_where_starts(*pair, first, second) for pair in zip(a, b, strict=True)):
            return []
        if not distances:
            return self._exact_distances(first, second, a, b)
        distance = distances.pop()
        trips = build.integer_value(build.trip_count(self.loop.start, self.loop.stop, self.loop.step))
        return (
            [] if distances or distance == 0 or (trips is not None and abs(distance) >= trips) else [(distance, True)]
        )

    def _ends_where_starts(self, a: Polynomial, b: Polynomial, first: Site, second: Site) -> bool:
        """Whether the two subscripts are the variables of loops whose ranges lie end to end."""

        def counted(value: Polynomial, site: Site) -> For | None:
            loops = (each for each in (self.loop, *site.loops) if isinstance(each, For) and each.step == 1)
            return next((each for each in loops if value.terms == {(each.var,): 1}), None)

        one, other = counted(a, first), counted(b, second)
        pairs = ((one.stop, other.start), (other.stop, one.start)) if one and other else ()
        return any(end == start and self.is_invariant(end) for end, start in pairs)

    def _exact_distances(
        self, first: Site, second: Site, a: list[Polynomial], b: list[Polynomial]
    ) -> list[tuple[int, bool]]:
        unknown = [(1, False), (-1, False)]
        atoms = [atom for subscript in a + b for atom in subscript.atoms]
        bounds = [bound for site in (first, second) for inner in site.loops for bound in walk.operands(inner)]
        if a == b and self.loop.var not in walk.variables(*atoms, *bounds) and most_trips(self.loop) > 1:
            return unknown  # each iteration touches the same elements
        self._exact_tests += 1
        if self._exact_tests > _MOST_EXACT_TESTS or not any(isinstance(atom, Var) for atom in atoms):
            return unknown
        bounds += (bound for loop in (*self.outside.loops, self.loop) for bound in walk.operands(loop))
        if len(walk.subexpressions(*atoms, *bounds)) > _LARGEST_EXACT_TEST:
            return unknown
        system = System(self.outside.sizes)
        before = self._identity("before")
        for promise in self.promises:
            system.assume(promise, before)
        for loop in self.outside.loops:
            system.enter(loop, self._identity(id(loop)), before)
        iterations, values = [], []
        for name, site, subscripts in (("first", first, a), ("second", second, b)):
            identify = self._identity(name)
            iterations.append(system.enter(self.loop, before, identify).text)
            for inner in site.loops:
                if isinstance(inner, For):
                    system.enter(inner, self._identity(name, id(inner)), identify)
            values.append([system.ring_value(subscript.expr(), identify).text for subscript in subscripts])
        if sum(" or " in each for each in system.constraints) > _MOST_CHOICES:
            return unknown
        meet = [f"{left} = {right}" for left, right in zip(*values, strict=True)]
        try:
            with bounded_effort():
                apart = f"{self.loop.step} * d = {iterations[1]} - {iterations[0]}"
                found = (_nearest(system.text(*meet, apart, f"{s} * d >= 1", shown="d"), s) for s in (1, -1))
                return [(distance, False) for distance in found if distance is not None]
        except TooHard:
            self._exact_tests = _MOST_EXACT_TESTS  # the others would be as hard
            return unknown

    def _identity(self, copy: Hashable, moment: Hashable = None) -> Identify:
        """Loop variables have one value in each `copy` of an iteration; other changing values have one a `moment`."""
        outer = {loop.var for loop in self.outside.loops}
        inner = {stmt.var for stmt in walk.statements([self.loop]) if isinstance(stmt, For)}

        def identify(expr: Expr) -> Hashable | None:
            variables = walk.variables(expr)
            steady = not any(isinstance(part, Load | Call) for part in walk.subexpressions(expr))
            if steady and all(var in outer or var in self.outside.sizes for var in variables):
                return "outer" if variables & outer else None
            if isinstance(copy, str) and self.is_invariant(expr):
                return "invariant" if copy != "before" or steady else copy
            return copy if expr in inner else (copy, moment)

        return identify


def _differ_in_parity(left: Polynomial, right: Polynomial) -> bool:
    """As the two planes of a double buffer do: `now` and `1 - now`, or `t % 2` and `(t + 1) % 2`."""

    def parity(value: Polynomial) -> Polynomial:
        total = Polynomial({})
        for term, factor in value.terms.items():
            match term:
                case (Op(Opcode.MOD, (inner, Const(2))) | Op(Opcode.AND, (inner, Const(1))),):
                    total += parity(Polynomial.of(inner)) * factor
                case (Op(Opcode.XOR, (a, b)),):
                    total += parity(Polynomial.of(a) + Polynomial.of(b)) * factor
                case _:
                    total += Polynomial({term: factor})
        return total

    return [term for term, factor in parity(left - right).terms.items() if factor % 2] == [()]


@lru_cache(maxsize=1024)  # the steps that are tried on a loop ask the same again
def _nearest(described: str, sign: int) -> int | None:
    import islpy

    distances = islpy.Set(described)
    if distances.is_empty():
        return None
    distances = distances.project_out(islpy.dim_type.param, 0, distances.dim(islpy.dim_type.param))
    return int((distances.dim_min_val(0) if sign > 0 else distances.dim_max_val(0)).to_python())
