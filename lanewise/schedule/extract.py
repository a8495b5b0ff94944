from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from lanewise.analysis.access import Site, sites
from lanewise.analysis.facts import source_name
from lanewise.analysis.instances import Instances
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.reductions import COMBINERS
from lanewise.ir import Assign, Block, Expr, For, Load, Select, Stmt, Store, Var, build, walk
from lanewise.ir.loops import position, trips
from lanewise.program import Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import (
    aside,
    calls_a_loop,
    code_for,
    find,
    is_known_ahead,
    named,
    nested,
    place_in,
    require_no_checks,
    rewritten,
    with_own_variables,
)
from lanewise.schedule.step import LoopId, Loops, Name, Step, forbid, require
from lanewise.schedule.triangles import core, holds, hull, if_it_runs, is_moving, outside, require_triangles

_LARGEST_INLINED = 40


@dataclass(frozen=True)
class Extract(Step):
    """Does a reduction ahead of the two loops around it, into a buffer, in a nest that is perfect and rectangular.

        for i in range(a, b):                     for i in range(a, b): for j in range(b):
            A                                         held[i, j] = sum of T(i, j, k) for k in range(a)
            for j in range(i + 1):       ->       for i in range(a, b):                      # i@name
                for k in range(i):                    A
                    s += T(i, j, k)                   for j in range(i + 1):                 # j@name
                B                                         s += held[i, j]
                                                          for k in range(a, i): s += T       # k@name
                                                          B

    The new nest has the widest range of `j`, and the part of `k` that all iterations share, so split `i` first. Legal
    if the nest changes nothing that this part reads.
    """

    loop: LoopId
    out_of: Loops
    name: Name = "rest"

    def rewrite(self, program: Program) -> Program:
        require(len(self.out_of) == 2, "unknown-loop", "a reduction moves out of two loops")
        (outer, inner, depth), code = (find(program, id_) for id_ in (*self.out_of, self.loop)), code_for(program)
        places, known = [place_in(*pair) for pair in pairwise((outer, inner, depth))], program.facts[depth.var]
        require_triangles(program, (outer, inner, depth))
        require_no_checks(outer)
        forbid(known.blocker)
        is_plain = all(isinstance(stmt, Assign | For) for stmt in walk.statements(depth.body))
        is_folded = known.reductions and all(each.kind in COMBINERS for each in known.reductions)
        is_pure = is_plain and is_folded and not calls_a_loop(depth.body)
        require(is_pure, "no-reduction", f"{named(depth)} does more than fold values into variables")
        program = paying_for(program, (depth,), 1)

        parts = {each.var: code.fresh(source_name(each.var), each.var.type) for each in known.reductions}
        before = (*outer.body[: places[0]], *inner.body[: places[1]])
        terms = walk.substitute_block(walk.renamed(depth.body, parts), _leads(before, outer, inner))
        _check_terms(program, (outer, inner), replace(depth, body=terms))
        _check_loads(program, (outer, inner), replace(depth, body=terms), before)
        rows, columns, shared = _with_columns(outer, inner), hull(inner, [outer]), core(depth, [outer, inner])
        held = {var: code.scratch(source_name(var), var.type, trips(outer), trips(columns)) for var in parts}
        place = position(outer), position(columns)
        body: Block = (
            *(Assign(parts[each.var], each.identity, depth.loc) for each in known.reductions),
            replace(shared, body=terms),
            *(Store(held[var], place, part, depth.loc) for var, part in parts.items()),
        )
        code.emit(*with_own_variables(nested((rows, columns), body), code))

        rest: list[Stmt] = []
        for each in known.reductions:
            value = build.op(COMBINERS[each.kind], each.var, build.load(held[each.var], *place))
            rest.append(Assign(each.var, value, each.updates[0].loc))
        narrowest = core(depth, [program.facts.before_split(outer), inner])
        if left := outside(depth, shared, [outer, inner], narrowest):
            rest.append(left)
        inner = replace(inner, body=(*inner.body[: places[1]], *rest, *inner.body[places[1] + 1 :]))
        changed = replace(outer, body=(*outer.body[: places[0]], inner, *outer.body[places[0] + 1 :]))
        block = (*code.statements, *aside((changed,), [outer, inner, *walk.every_loop((depth,))], self.name))
        reason = f"Its sums are made ahead of {named(outer)}, for many iterations at once"
        note = Note(depth.label, "distribute", "product", reason)
        return rewritten(program, outer, if_it_runs(outer, block), keeps_dependences=True).noting(note)


def _leads(before: Block, outer: For, inner: For) -> dict[Var, Expr]:
    """The values of the variables that only these statements set."""
    writes = Counter(var for stmt in walk.statements(outer.body) for var in walk.writes(stmt))
    values: dict[Var, Expr] = {}
    for stmt in before:
        if isinstance(stmt, Assign) and writes[stmt.target] == 1:
            value = walk.substitute(stmt.value, values)
            is_ready = all(not writes[var] or var == inner.var for var in walk.variables(value))
            if is_ready and len(walk.subexpressions(value)) <= _LARGEST_INLINED:
                values[stmt.target] = value
    return values


def _with_columns(outer: For, inner: For) -> For:
    """In rising order, and without the rows of a triangle that have no column, whose operands may not exist."""
    length = Polynomial.of(inner.stop) - Polynomial.of(inner.start)
    slope = length.terms.get((outer.var,), 0)
    require(abs(slope) < 2, "varying-bounds", f"both bounds of {named(inner)} move")
    if outer.step < 0:
        outer = replace(outer, start=build.add(outer.stop, 1), stop=build.add(outer.start, 1), step=1)
    rest = length - Polynomial.of(outer.var) * slope
    start, stop = outer.start, outer.stop
    if slope > 0:
        start = build.maximum(start, (-rest + 1).expr())
    elif slope < 0:
        stop = build.minimum(stop, rest.expr())
    elif is_moving(inner.start, [outer]):
        stop = build.select(build.gt(rest.expr(), 0), stop, start)
    else:
        return outer
    return replace(outer, start=start, stop=build.maximum(stop, start), length=outer.length and (0, outer.length[1]))


def _check_terms(program: Program, axes: Sequence[For], depth: For) -> None:
    outer, inner = axes
    memory, both = program.facts.memory(outer.var), {outer.var, inner.var}
    inputs = walk.read_in(depth.body) - walk.assigned_in((depth,)).keys() - both
    reason = f"a term of {named(depth)} reads a variable that the nest changes"
    require(all(map(memory.is_invariant, inputs)), "carried-variable", reason)
    is_steady = all(is_known_ahead(memory, *walk.operands(each)) for each in walk.every_loop(depth.body))
    require(is_steady, "varying-bounds", f"the bounds of a loop in {named(depth)} change")
    if any(is_moving(bound, [outer]) for bound in walk.operands(inner)):
        # Beside a triangle, only what a row or a column loads by itself is known to exist.
        computed = {stmt.target for stmt in walk.statements(depth.body) if isinstance(stmt, Assign)}
        loading = (x for x in walk.expressions(depth.body) if isinstance(x, Load | Select) and walk.loads(x))
        is_sided = all(not both <= read and computed.isdisjoint(read) for read in map(walk.variables, loading))
        require(is_sided, "varying-bounds", f"a load in {named(depth)} moves with both sides of a triangle")


def _check_loads(program: Program, axes: Sequence[For], depth: For, before: Block) -> None:
    """`before` is what stands before the reduction in an iteration."""
    outer, inner = axes
    instances, reason = Instances(outer, program.facts), f"the nest may change what {named(depth)} reads"
    shared = holds(core(depth, [instances.loop, inner]))
    for site in sites((depth,)):
        buffer, placed = site.access.buffer, Site(site.access, (outer, inner, *site.loops), site.order)
        require(buffer not in instances.memory.local, "local-buffer", f"{named(outer)} makes `{buffer.name}`")
        # No loop carries a dependence between two parameters that may be one array.
        is_aliased = any(program.in_place.may_be_one(buffer.root, other) for other in walk.stored_in(before))
        stores = (each for each in instances.by_root.get(buffer.root, ()) if each.writes)
        is_met = is_aliased or any(instances.can_meet(placed, store, lambda _: shared) for store in stores)
        require(not is_met, "dependence", reason)
