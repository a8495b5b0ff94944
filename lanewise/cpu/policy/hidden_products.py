"""Brings out the products that a nest hides: under a condition, in a triangle, beside other work or a dependence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lanewise.analysis import costs
from lanewise.analysis.access import sites
from lanewise.analysis.contraction import find_product, has_operands_with_reuse
from lanewise.analysis.facts import Blocker
from lanewise.analysis.lockstep import is_short
from lanewise.analysis.nests import loop_chain, nest_depth, perfect_nest
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.loops import JAM, most_jammed
from lanewise.cpu.policy.products import product_recipe
from lanewise.cpu.policy.recipe import place_of
from lanewise.ir import F32, For, If, Store, walk
from lanewise.ir.loops import made_id, most_trips
from lanewise.program import Program
from lanewise.schedule import (
    Distribute,
    Extract,
    Hoist,
    Length,
    Lift,
    Pad,
    Parallelize,
    Promote,
    Reorder,
    Separate,
    Split,
    Stage,
)
from lanewise.schedule.hoist import slice_for
from lanewise.schedule.replay import Draft
from lanewise.schedule.step import forbid, required
from lanewise.schedule.triangles import is_moving

# Rows share the packing of the columns, and a triangle's edge is worked on in vain or outside the tiles. Each number is
# a multiple of the usual tile's rows.
_TILE_ROWS = 6
_ROWS, _TRIANGLE_ROWS, _SEPARATED_ROWS, _SOLVED_ROWS = 144, 60, 96, 36
_PIVOTS = 24  # iterations of a factorization that make one pass over the rest of the matrix
_MOST_COLUMNS = 2048  # whose sums wait in the cache for the rest of their iterations
_LONGEST_UNSHARED = 1500  # rows of a panel: threads would pass its cache lines back and forth for each pivot
_ROOM = 1 << 22  # elements of a block that wait in buffers; a factorization's are few beside its matrix
_SHORTEST = 8
_MOST_PRODUCTS, _MOST_HOISTED = 4, 8  # of one loop; of a kernel


def _tiles_blocker(loop: For, program: Program, machine: Machine) -> Blocker | None:
    if (product := find_product(loop, program.facts)) is None:
        return Blocker("no-product", "it is no product")
    recipe = product_recipe(product, program, machine)
    return recipe if isinstance(recipe, Blocker) else None


def _direct(loop: For) -> list[For]:
    return [stmt for stmt in loop.body if isinstance(stmt, For)]


def _sums_in(outer: For) -> Iterator[tuple[For, For]]:
    """Each loop just inside this one, with a loop just inside that which would make a product with the two."""
    for inner in _direct(outer):
        for depth in _direct(inner):
            if not walk.stored_in(depth.body) and has_operands_with_reuse(outer, inner, depth):
                yield inner, depth


def hoist_one_sided_sums(draft: Draft) -> None:
    """Those beside a product that ignore its row or its column, as the norms in a cosine do."""
    nests = (loop for loop in walk.every_loop(draft.program.kernel.body) if nest_depth(loop) >= 3 and is_short(loop))
    steps = (step for loop in nests for step in _hoists(loop, draft.program))
    for number, step in enumerate(list(dict.fromkeys(steps))[:_MOST_HOISTED]):
        draft.tries(replace(step, name=f"sums{number}"))


def _hoists(outer: For, program: Program) -> Iterator[Hoist]:
    for inner, _ in _sums_in(outer):
        for depth in _direct(inner):
            for each in program.facts.accumulators(depth.var)[0]:
                read = walk.read_in(slice_for([each.var], depth))
                if len(axes := tuple(loop.label for loop in (outer, inner) if loop.var in read)) == 1:
                    yield Hoist(depth.label, outer.label, axes)


class HiddenProducts:
    """`settled` gathers the outer loops of the nests that it has rewritten, and `seldom` those that few calls run."""

    def __init__(self, draft: Draft, machine: Machine) -> None:
        self.draft, self.machine = draft, machine
        self.settled: set[str] = set()
        self.seldom: list[str] = []
        self.alone: dict[str, tuple[Length, ...]] = {}  # when a loop is to stay on one thread

    def bring_out(self, id_: str) -> None:
        draft, loop = self.draft, self.draft.loop(id_)
        if nest_depth(loop) < 3 or not is_short(loop) or not _tiles_blocker(loop, draft.program, self.machine):
            return
        if self._pads(id_):
            return
        if self._solves_together(id_):
            id_ = _direct(loop)[0].label
        elif not (self._extracts_all(id_) or self._factorizes(id_)):
            for inner in walk.outermost(loop.body):
                self.bring_out(inner.label)
            return
        blocks = draft.loop(made_id(id_, "block"))
        made = [*draft.program.facts.around(blocks.var), *walk.every_loop((blocks,))]
        self.settled |= {each.label for each in made if walk.outermost(each.body)}
        self.seldom += [each.label for each in made if each.label.endswith("@no_columns")]

    def _require_tiles(self, id_: str) -> None:
        forbid(_tiles_blocker(self.draft.loop(id_), self.draft.program, self.machine))

    def _are_long(self, *loops: For) -> bool:
        return all(costs.typical_trips(loop, self.draft.program.typical) >= _SHORTEST for loop in loops)

    def _pads(self, id_: str) -> bool:
        nest = loop_chain(self.draft.loop(id_))
        sums = [each for each in _direct(nest[-1]) if any(isinstance(x, If) for x in walk.statements(each.body))]
        if len(nest) < 2 or len(sums) != 1:
            return False
        with self.draft.attempt() as blockers:
            self.draft.take(Pad(sums[0].label))
            self._require_tiles(id_)
        return not blockers

    def _extracts_all(self, id_: str) -> bool:
        """Each product gets a nest of its own, for a block of the outer loop at a time."""
        draft, loop = self.draft, self.draft.loop(id_)
        found = [(b, k) for b, k in _sums_in(loop) if self._are_long(loop, b) and costs.cost((k,)) >= _SHORTEST]
        if not found:
            return False
        is_triangle = any(is_moving(x, [loop, b]) for b, k in found for x in (*walk.operands(b), *walk.operands(k)))
        is_factorization = not draft.program.facts[loop.var].parallel and is_triangle
        before = draft.program
        rows = _SOLVED_ROWS if is_factorization else _TRIANGLE_ROWS if is_triangle else _ROWS
        blocks = Split(id_, rows, room=0 if is_factorization else _ROOM)

        def extracts() -> bool:
            if not (draft.tries(blocks) and self._extracts_each(found)):
                draft.program = before
            return draft.program is not before

        team = self._team(loop, {depth.label: self.machine.lanes(F32) for _, depth in found}, is_triangle)
        is_together = team is not None and draft.tries(team) and bool(team.around)
        # A thread's part may hide which rows a block has, and so that they are not those that it reads.
        return extracts() or (is_together and extracts())

    def _team(self, loop: For, lanes: dict[str, int], is_triangle: bool) -> Parallelize | None:
        """Threads divide rows more evenly than blocks. Two turns, back and forth, even out a triangle."""
        facts = self.draft.program.facts
        nest = [*facts.around(loop.var), loop]
        if facts[loop.var].parallel and perfect_nest(nest[0], facts)[: len(nest)] == nest:
            granules, rounds = (*[1] * (len(nest) - 1), _TILE_ROWS), 2 if is_triangle and len(nest) == 1 else 1
            return Parallelize(tuple(each.label for each in nest), granules, rounds, lanes)
        if facts[loop.var].parallel or len(loop.body) > 1 or facts.teams(loop.var):
            return None
        # The right-hand sides of a solve need nothing of each other, so a thread takes its own through all the rows.
        return Parallelize((_direct(loop)[0].label,), (self.machine.lanes(F32),), lanes=lanes, around=loop.label)

    def _extracts_each(self, sums: Sequence[tuple[For, For]]) -> bool:
        before = self.draft.program
        for number, (inner, depth) in enumerate(sums[:_MOST_PRODUCTS]):
            blocker = self._extract(inner.label, depth.label, number, apart=False)
            if blocker and blocker.code in ("local-buffer", "carried-variable"):
                self._extract(inner.label, depth.label, number, apart=True)
        return self.draft.program is not before

    def _extract(self, inner: str, depth: str, number: int, apart: bool) -> Blocker | None:
        """`apart`, what comes before in the outer loop is done first for the whole block."""
        draft = self.draft
        with draft.attempt() as blockers:
            loop = required(draft.program.facts.find(inner), "unknown-loop", "it has been extracted")
            outer = draft.program.facts.around(loop.var)[-1]
            if apart:
                draft.take(Distribute((outer.label,), place_of(loop, outer), f"part{number}"))
                outer = draft.program.facts.around(draft.loop(inner).var)[-1]
            is_search = len(_direct(outer)) == 1 and not draft.program.facts[loop.var].independent
            if is_search and most_trips(loop) > _MOST_COLUMNS:
                lift = Lift(made_id(inner, "columns"), (outer.label,), "no_columns")
                draft.tries(Split(inner, _MOST_COLUMNS, "columns"), lift)
            draft.take(Extract(depth, (outer.label, inner), f"rest{number}"))
            self._require_tiles(outer.label)
        return next(iter(blockers), None)

    def _solves_together(self, id_: str) -> bool:
        """A loop over right-hand sides moves inside the solve, where they are the columns of a product."""
        draft, loop, facts = self.draft, self.draft.loop(id_), self.draft.program.facts
        rows = [inner for inner, depth in _sums_in(loop) if inner.var in walk.reads(depth)]
        if not (rows and facts[loop.var].independent and facts[rows[0].var].dependences):
            return False
        with draft.attempt() as blockers:
            draft.take(Reorder((rows[0].label, id_)))
            required(self._extracts_all(rows[0].label) or None, "no-product", "it is no product")
        return not blockers

    def _factorizes(self, id_: str) -> bool:
        draft, loop = self.draft, self.draft.loop(id_)
        if not (blocker := draft.program.facts[loop.var].blocker) or not self._are_long(loop):
            return False
        for inner in (each for each in _direct(loop) if any(is_moving(x, [loop]) for x in walk.operands(each))):
            if any(each is inner for each, _ in _sums_in(loop)) and self._separates(id_, inner.label):
                return True
            for last in (each for each in _direct(inner) if _is_rank_one_update(loop, each)):
                with draft.attempt() as blockers:
                    draft.take(Split(id_, _PIVOTS), Separate((id_, inner.label, last.label), "after"), Promote(id_))
                if not blockers:
                    draft.missed(loop, "vectorize", blocker)  # what `promote` now carries is not the author's
                    for each in (each.label for each in _direct(draft.loop(made_id(id_, "edge")))):
                        self.alone[each] = (Length(each, at_most=_LONGEST_UNSHARED),)
                    self._pack_pivots(inner.label, last.label, id_)
                    return True
        return False

    def _pack_pivots(self, rows: str, columns: str, depth: str) -> None:
        """Their rows lie too far apart for the cache, and in a Cholesky factorization they are columns."""
        draft, along = self.draft, self.draft.loop(columns)
        if not any(is_moving(bound, [draft.loop(rows)]) for bound in walk.operands(along)):
            (dtype,) = (each.dtype for each in walk.stored_in(along.body))
            tiles, width = made_id(columns, "tile"), self.machine.lanes(dtype) * most_jammed(self.machine)
            pack = Stage(rows, columns, (tiles, depth, columns), name="packed")
            draft.tries(Split(columns, width, "tile"), pack)
            return
        draft.tries(Stage(rows, columns, (depth, columns), (columns, depth), "packed"))
        # Rows can be jammed only where they have the same columns.
        diagonal = Separate((rows, columns), "before", "diagonal")
        draft.tries(Split(rows, 2 * JAM), diagonal, Reorder((rows, columns)))

    def _separates(self, id_: str, inner: str) -> bool:
        """Row by row, a sum needs what its own row has just found. A block of rows can go column by column."""
        with self.draft.attempt() as blockers:
            self.draft.take(Split(id_, _SEPARATED_ROWS), Separate((id_, inner), "before"))
            required(self._extracts_all(inner) or None, "no-product", "it is no product")
            self._extracts_each(list(_sums_in(self.draft.loop(made_id(id_, "edge")))))
        return not blockers


def _is_rank_one_update(outer: For, loop: For) -> bool:
    """Whether an innermost loop updates elements that the outer loop comes back to."""
    stores = [site.access for site in sites(loop.body) if isinstance(site.access, Store)]
    return not _direct(loop) and len(stores) == 1 and outer.var not in walk.variables(*stores[0].indices)
