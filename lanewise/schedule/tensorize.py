from dataclasses import dataclass
from typing import Literal

from lanewise.analysis.access import accesses, guarded_loads, stride
from lanewise.analysis.facts import Blocker, carrying, explain, source_name
from lanewise.analysis.nests import perfect_nest
from lanewise.analysis.wavefront import find_wavefront
from lanewise.ir import Assign, Block, Buffer, For, Load, Store, Unpack, Var, build, walk
from lanewise.program import Lanes, Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import find_nest, may_change, named, tag_for
from lanewise.schedule.step import Blocked, Count, Loops, Step, Width, forbid, require

WIDEST_TILE = 16


@dataclass(frozen=True)
class Tensorize(Step):
    """Runs a pair of loops in square tiles, through an operation on whole registers. The inner loop has the lanes.

        for c: for r: y[c, r] = x[r, c]      ->      for each 8 x 8 tile: load 8 rows of x, transpose, store 8 rows of y

    The widening pass does that, with scalar edges, and prefetches the rows that lie `ahead`. Legal if both loops are
    independent, and the body is straight code.

    A "wavefront" is what `skew` leaves: a serial loop around one of just `width` iterations, whose body ends in its
    stores. Rows are transposed in and out, and what a lane has just stored reaches its neighbours by a shuffle. Legal
    if the inner loop can run in lockstep, and each load of what it stores lies at a fixed distance.
    """

    loops: Loops
    operation: Literal["transpose", "wavefront"]
    width: Width
    ahead: Count = 0

    def rewrite(self, program: Program) -> Program:
        require(1 < self.width <= WIDEST_TILE, "bad-width", f"a tile has from 2 to {WIDEST_TILE} rows")
        require(len(self.loops) == 2, "unknown-loop", f"a {self.operation} takes two loops")
        outer, inner = find_nest(program, self.loops)
        return (self._transpose if self.operation == "transpose" else self._wavefront)(program, outer, inner)

    def _wavefront(self, program: Program, steps: For, rows: For) -> Program:
        facts, known = program.facts, program.facts[rows.var]
        is_whole = rows.start == build.ZERO and rows.stop == build.const(self.width) and steps.step == rows.step == 1
        require(is_whole, "varying-bounds", f"the steps must be 1, and the inner loop over range({self.width})")
        forbid(known.obstacle or next((explain(each) for each in known.dependences if not each.forward), None))
        for var in (var for each in (steps, rows) for fold in facts[each.var].reductions for var in fold.variables):
            raise Blocked(carrying(rows, var))
        forbid(facts[steps.var].obstacle)
        if isinstance(plan := find_wavefront(steps, rows, self.width, facts.memory(steps.var)), Blocker):
            raise Blocked(plan)
        program = paying_for(program, rows.body, self.width)
        around = tuple(each.label for each in facts.around(rows.var))
        lanes = Lanes(tag_for(program), self.width, 1, around, wavefront=True)
        return program.changed(lanes={**program.lanes, rows.label: lanes})

    def _transpose(self, program: Program, across: For, along: For) -> Program:
        facts = program.facts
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
        note = Note(along.label, "tile", "transpose", reason, details, shown_by="shuffle")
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
