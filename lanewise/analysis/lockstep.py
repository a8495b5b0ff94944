"""Whether a loop's iterations can run in lockstep, statement by statement, and what that takes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from lanewise.analysis.access import Access, address, before_checks, stride, sure_loads
from lanewise.analysis.dependences import Dependence, LoopMemory
from lanewise.analysis.facts import Blocker, Facts, carrying, first_of
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.reductions import COMBINERS, Kind, find_reductions
from lanewise.analysis.slices import Slice, backward_slice
from lanewise.ir import Address, Break, Buffer, Call, Continue, Define, Expr, For, Load, Store, Var, build, walk
from lanewise.ir.layouts import without_views
from lanewise.ir.loops import is_arithmetic, trips

LONGEST_GROUP = 8  # stores whose elements take turns in memory, and are written as whole vectors
MOST_CARRIES, _MOST_GUARDS, _MOST_SLICED = 12, 16, 200


@dataclass(frozen=True)
class Carry:
    """A variable whose value at the start of each iteration can be found for all lanes before the body runs.

    With no `fold` it is what `slice` left in it in the iteration before, as in `previous = x[i]`. With one it is a
    scan, as in `offset += x[i]`: the slice, run from the fold's identity, gives the iteration's term.
    """

    var: Var
    fold: Kind | None
    slice: Slice


class Gap(NamedTuple):
    """Two accesses that both move by `pitch` elements an iteration, the earlier one `elements` behind the later."""

    elements: Expr
    pitch: Expr


@dataclass(frozen=True)
class Lockstep:
    """`nearest` limits the lanes. Each of `carries` needs only those before it."""

    carries: tuple[Carry, ...]
    nearest: Dependence | None
    gaps: tuple[Gap, ...]
    apart: tuple[tuple[Buffer, Buffer], ...]
    loop: For

    def guard(self, lanes: int) -> Expr:
        """What must hold where the loop starts."""
        distant = (
            build.ne(pitch, 0)
            if elements == build.ZERO
            else build.any_of([build.le(elements, 0), build.ge(elements, build.mul(pitch, lanes))])
            for elements, pitch in self.gaps
        )
        holds = build.all_of([*distant, are_apart(self.apart)])
        return holds if is_arithmetic(holds) else build.select(build.gt(trips(self.loop), 0), holds, build.TRUE)


def are_apart(pairs: tuple[tuple[Buffer, Buffer], ...]) -> Expr:
    """Parameters that overlap at all are one array, so their addresses tell."""
    return build.all_of(build.ne(Address(a), Address(b)) for a, b in pairs)


def lockstep(loop: For, facts: Facts, in_place: InPlace) -> Lockstep | Blocker:
    """The blocker is what keeps even two iterations from it."""
    known = facts[loop.var]
    defined = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Define) and not stmt.buffer.origin)
    local = next(defined, None)
    blockers = [each for each in known.obstacles if each.code != "carried-variable"]
    carries = () if local or walk.exits(loop.body, Break) else find_carries(loop, known.carried, in_place)
    stuck = [var for var in known.carried if all(each.var != var for each in carries)]
    blockers += [carrying(loop, stuck[0])] if stuck else []
    memory, backward = facts.memory(loop.var), [each for each in known.dependences if not each.forward]
    gaps = [None if each.fixed or len(backward) > _MOST_GUARDS else _gap(each, memory) for each in backward]
    unguarded = sorted((each for each, gap in zip(backward, gaps, strict=True) if not gap), key=lambda x: x.distance)
    if blocker := first_of(blockers, [each for each in unguarded if each.distance < 2]):
        return replace(blocker, fix=None) if local else blocker
    if local:
        reason = f"each iteration makes its own `{local.buffer.name}` on line {local.loc.line}"
        size = build.integer_value(build.product(local.buffer.shape))
        is_small = size is not None and size <= MOST_CARRIES
        return Blocker("local-buffer", reason, f"Use variables in place of `{local.buffer.name}`" if is_small else None)
    count = build.integer_value(trips(loop))
    if count is not None and count < 2:
        return Blocker("too-short", f"it runs {'once' if count else 'no iterations'}")
    apart = [*(pair for each in carries for pair in each.slice.apart), *_splitting_groups(loop, in_place)]
    guarded = tuple(dict.fromkeys(filter(None, gaps)))
    return Lockstep(carries, next(iter(unguarded), None), guarded, tuple(dict.fromkeys(apart)), loop)


def find_carries(loop: For, variables: tuple[Var, ...], in_place: InPlace) -> tuple[Carry, ...]:
    """Those of the variables that are one."""
    if not 0 < len(variables) <= MOST_CARRIES or not is_short(loop) or walk.exits(loop.body, Continue):
        return ()
    body, found = without_views(loop.body), dict[Var, Carry]()
    slices = {var: each for var in variables if (each := backward_slice(body, [var], in_place))}
    candidates = [carry for var, each in slices.items() if (carry := _as_carry(loop, var, each))]
    for _ in candidates:
        for carry in candidates:
            if carry.slice.inputs.intersection(variables) <= {carry.var, *found}:
                found.setdefault(carry.var, carry)
    return tuple(found.values())


def is_short(loop: For) -> bool:
    """Whether analyses that take quadratic time can afford it."""
    return next(islice(walk.statements(loop.body), _MOST_SLICED, None), None) is None


def _as_carry(loop: For, var: Var, slice_: Slice) -> Carry | None:
    if var not in slice_.inputs:
        return Carry(var, None, slice_)
    match find_reductions(For(loop.var, loop.start, loop.stop, loop.step, slice_.block), {var}, set())[0]:
        case [fold] if fold.kind in COMBINERS and not fold.rounds:
            return Carry(var, fold.kind, slice_)
    return None


def _gap(dependence: Dependence, memory: LoopMemory) -> Gap | None:
    """If only the call can tell how far apart the two accesses are."""
    loop = memory.loop
    source, sink = (address(each).split(loop.var) for each in (dependence.source, dependence.sink))
    if not (source and sink) or source[0] != sink[0] or not source[0].terms or dependence.source is dependence.sink:
        return None
    atoms = [atom for part in (*source, sink[1]) for atom in part.atoms]
    at_hand = _loaded_anyway(loop) if walk.loads(*atoms) else ()
    if not all(memory.is_invariant(each) and _needs_only(at_hand, each) for each in atoms):
        return None
    pitch, elements = source[0] * loop.step, source[1] - sink[1]
    if not elements.terms and pitch.constant is None:
        return Gap(build.ZERO, pitch.expr())
    if elements.constant is not None or not pitch.constant or abs(pitch.constant) > 1 << 32:
        return None
    return Gap((elements * (1 if pitch.constant > 0 else -1)).expr(), build.const(abs(pitch.constant)))


def _loaded_anyway(loop: For) -> list[Load]:
    """What a loop that runs at all has loaded before anything can stop it."""
    ahead = () if walk.exits(loop.body, Continue) else loop.body[: len(before_checks(loop.body)) + 1]
    return sure_loads((loop, *ahead))


def _needs_only(loads: Collection[Load], expr: Expr) -> bool:
    return all(part in loads for part in walk.subexpressions(expr) if isinstance(part, Load | Call))


def never_meet(a: Access, b: Access, pitch: int) -> bool:
    """For accesses to one array, of which one moves by `pitch` elements an iteration."""
    gap = (address(a) - address(b)).constant
    return gap is not None and gap % pitch != 0


def _splitting_groups(loop: For, in_place: InPlace) -> Iterator[tuple[Buffer, Buffer]]:
    """The pairs that, as one array, would keep a store from waiting for the rest of its group."""
    stores = [(at, stmt) for at, stmt in enumerate(loop.body) if isinstance(stmt, Store)]
    last = {store.buffer: at for at, store in stores}
    for at, store in stores if len(last) < len(stores) and is_short(loop) else ():
        pitch = (Polynomial.of(stride(store, loop.var) or 0) * loop.step).constant or 0
        between = loop.body[at + 1 : last[store.buffer] + 1] if 1 < pitch <= LONGEST_GROUP else ()
        for load in walk.loads(*(operand for stmt in between for operand in walk.operands(stmt))):
            if in_place.may_be_one(store.buffer.root, load.buffer.root) and not never_meet(store, load, pitch):
                yield store.buffer.root, load.buffer.root
