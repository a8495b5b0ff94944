from dataclasses import dataclass, replace

from lanewise import ir
from lanewise.analysis.access import Access, address, sites
from lanewise.analysis.facts import source_name
from lanewise.analysis.histograms import binned
from lanewise.analysis.polynomial import Polynomial
from lanewise.gpu import host
from lanewise.gpu.nests import is_in_a_layout
from lanewise.gpu.steps.carries import as_any
from lanewise.gpu.steps.placement import Pair, Placement, require_unplaced
from lanewise.ir import build, walk
from lanewise.program import Note, Program
from lanewise.schedule.editing import look_up, named, rewritten
from lanewise.schedule.step import forbid, require


@dataclass(frozen=True)
class Collapse(Placement):
    """Makes one loop of two, where each row of every buffer ends just where the next begins. It has the inner id.

        for r in range(R):                          for c in range(R * C):
            for c in range(C):              ->          y[0, c] = x[0, c]
                y[r, c] = x[r, c]

    Legal if both loops are parallel, or make one scan or one histogram, and they count from 0 to a bound that the
    arguments give, and serve only as subscripts. These now pass the end of their axis, which would mislead a dependence
    test. So the loops keep the dependences that they had, and the step counts as a placement: no shared step may follow
    it in its nest.
    """

    loops: Pair

    def rewrite(self, program: Program) -> Program:
        facts = program.facts
        outer, inner = (look_up(program, id_) for id_ in self.loops)
        is_perfect = len(outer.body) == 1 and outer.body[0] is inner
        require(is_perfect, "imperfect-nest", f"{named(inner)} is not all of {named(outer)}")
        require_unplaced(program, (*facts.around(outer.var), *walk.every_loop((outer,))), Collapse)
        arguments = {*program.kernel.sizes, *program.kernel.scalars}
        for loop in (outer, inner):
            is_plain = loop.start == build.ZERO and loop.step == 1 and host.can_evaluate(loop.stop, arguments)
            require(is_plain, "varying-bounds", f"{named(loop)} does not count from 0 to a bound that arguments give")
            require(not _is_read(loop.var, inner.body), "not-dense", f"`{source_name(loop.var)}` is more than an index")
        is_dense = all(_is_dense(_own_address(site.access), outer, inner) for site in sites(inner.body))
        require(is_dense, "not-dense", "the rows of a buffer do not follow one another")
        as_any(program, inner)
        carried = [({*facts[loop.var].carried}, {*binned(facts[loop.var])}) for loop in (outer, inner)]
        forbid(facts[outer.var].blocker if facts[inner.var].parallel or carried[0] != carried[1] else None)
        bins = (site.access for site in sites(inner.body) if site.access.buffer.root in carried[1][1])
        is_apart = all(walk.variables(*_own_address(each).atoms).isdisjoint((outer.var, inner.var)) for each in bins)
        require(is_apart, "not-dense", "a bin's subscript would pass the end of its axis")
        wide, narrow = ([each.variables for each in facts[loop.var].reductions] for loop in (outer, inner))
        require(wide == narrow, "carried-variable", "the loops do not have the same reductions")

        count = build.mul(_length(outer, program), _length(inner, program))
        whole = replace(inner, stop=count, body=walk.substitute_block(inner.body, {outer.var: build.ZERO}), length=None)
        program = rewritten(program, outer, (whole,), keeps_dependences=True)
        reason = f"Its rows follow one another, so it is one loop with that over `{source_name(inner.var)}`"
        program = program.noting(Note(outer.label, "collapse", "dense-rows", reason, {"into": inner.label}))
        placed = {id_: steps for id_, steps in program.placed.items() if id_ != outer.label}
        return program.changed(placed={**placed, inner.label: (self,)})


def _length(loop: ir.For, program: Program) -> ir.Expr:
    return loop.stop if program.ranges.is_nonnegative(Polynomial.of(loop.stop)) else build.maximum(loop.stop, 0)


def _is_read(var: ir.Var, body: ir.Block) -> bool:
    """Other than in a subscript."""
    blank = walk.rewrite_block(body, lambda expr: replace(expr, indices=()) if isinstance(expr, ir.Load) else expr)
    statements = (replace(stmt, indices=()) if isinstance(stmt, ir.Store) else stmt for stmt in walk.statements(blank))
    return any(var in walk.reads(stmt) for stmt in statements) or is_in_a_layout(body, var)


def _own_address(access: Access) -> Polynomial:
    """What its subscripts load is an unknown here. Those loads are accesses too, which must be dense in their turn."""

    def blank(part: ir.Expr) -> ir.Expr:
        return ir.Var("loaded.g", part.type) if isinstance(part, ir.Load) else part

    return address(replace(access, indices=tuple(walk.rewrite(index, blank) for index in access.indices)))


def _is_dense(place: Polynomial, outer: ir.For, inner: ir.For) -> bool:
    rows, columns = place.split(outer.var), place.split(inner.var)
    hidden = walk.variables(*(atom for atom in place.atoms if not isinstance(atom, ir.Var)))
    if not (rows and columns and hidden.isdisjoint((outer.var, inner.var))) or outer.var in columns[0].atoms:
        return False
    return rows[0] == columns[0] * Polynomial.of(inner.stop)
