from dataclasses import dataclass
from typing import Literal

from lanewise.analysis.access import accesses, guarded_loads, stride
from lanewise.analysis.facts import source_name
from lanewise.analysis.nests import perfect_nest
from lanewise.ir import Assign, Block, Buffer, Load, Store, Unpack, Var, build, walk
from lanewise.program import Lanes, Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import find_nest, may_change, named, tag_for
from lanewise.schedule.step import Count, Loops, Step, Width, forbid, require

WIDEST_TILE = 16


@dataclass(frozen=True)
class Tensorize(Step):
    """Runs a pair of loops in square tiles, through an operation on whole registers. The inner loop has the lanes.

        for c: for r: y[c, r] = x[r, c]      ->      for each 8 x 8 tile: load 8 rows of x, transpose, store 8 rows of y

    The widening pass does that, with scalar edges, and prefetches the rows that lie `ahead`. Legal if both loops are
    independent, and the body is straight code.
    """

    loops: Loops
    operation: Literal["transpose"]
    width: Width
    ahead: Count = 0

    def rewrite(self, program: Program) -> Program:
        require(1 < self.width <= WIDEST_TILE, "bad-width", f"a tile has from 2 to {WIDEST_TILE} rows")
        require(len(self.loops) == 2, "unknown-loop", "a transpose takes two loops")
        (across, along), facts = find_nest(program, self.loops), program.facts
        forbid(facts[across.var].blocker or facts[along.var].blocker)
        is_tiled = len(perfect_nest(across, facts)) > 1 and across.step == along.step == 1
        require(is_tiled, "varying-bounds", "the loops must be independent, rectangular and of step 1")
        is_straight = all(isinstance(stmt, Assign | Unpack | Store) for stmt in along.body)
        require(is_straight, "control-flow", f"{named(along)} has a branch, a loop or a check")
        loads = crossing_loads(along.body, along.var, across.var)
        require(loads, "no-operand", f"no load runs along {named(across)}")
        stored: set[Buffer] = set()
        for stmt in along.body:  # a tile is loaded ahead of the body's stores
            is_stale = may_change(
                (each for each in walk.expressions((stmt,)) if each in loads), stored, program.in_place
            )
            require(not is_stale, "dependence", "a load may read what the body has just stored under another name")
            stored |= walk.stored_in((stmt,))
        program = paying_for(program, along.body, self.width)
        around = tuple(each.label for each in facts.around(along.var))
        lanes = Lanes(tag_for(program), self.width, 1, around, transposed=True, ahead=self.ahead)
        reason = f"Tiles of {self.width} x {self.width} with `{source_name(across.var)}` are transposed in registers"
        details = {"rows": self.width, "columns": self.width}
        note = Note(along.label, "tile", "transpose", reason, details, shown_by="vector")
        return program.changed(lanes={**program.lanes, along.label: lanes}).noting(note)


def crossing_loads(body: Block, along: Var, across: Var) -> list[Load]:
    """The loads that are wanted `along` one loop but lie along the other, and that can be made ahead of the body."""
    changing, written = walk.assigned_in(body), walk.stored_in(body)
    guarded = guarded_loads(*(operand for stmt in body for operand in walk.operands(stmt)))
    loads = dict.fromkeys(access for stmt in body for access in accesses(stmt) if isinstance(access, Load))
    return [
        load
        for load in loads
        if stride(load, along, changing) not in (build.ZERO, build.ONE)
        and stride(load, across, changing) == build.ONE
        and load.buffer.root not in written
        and load not in guarded
    ]
