"""An outer vector loop that would walk down its columns, a cache line at a time, moves inside its rows instead."""

from dataclasses import dataclass, replace

from lanewise.analysis import costs
from lanewise.analysis.access import sites, stride
from lanewise.analysis.reductions import COMBINERS, LONGEST_ONLY_CHAIN
from lanewise.cpu.machine import CACHE_LINE, Machine
from lanewise.cpu.policy.candidates import Candidate
from lanewise.cpu.policy.recipe import Recipe, place_of, widen
from lanewise.ir import Break, Continue, For, While, build, walk
from lanewise.ir.loops import made_id, most_trips
from lanewise.program import Program
from lanewise.schedule import (
    Distribute,
    Expand,
    Length,
    Parallelize,
    Reorder,
    Rfactor,
    Specialize,
    Split,
    Unroll,
    Vectorize,
)
from lanewise.schedule.replay import Draft

_ROWS_AT_ONCE = 4
_SHARED_BLOCK = 128  # rows; short, so that a few hundred of them divide evenly among threads
# Threads share the rows if there are two blocks of them, and too few columns to give each thread whole pages.
_FEWEST_SHARED_COLUMNS = 16384


@dataclass(frozen=True)
class Columns(Recipe):
    rows: str
    strip: int  # columns whose accumulators stay in the nearest cache
    has_folds: bool
    any_order: bool
    shares_rows: bool
    may_be_narrow: bool = True

    @property
    def threads_itself(self) -> tuple[Length, ...]:
        few = Length(self.step.loop, at_most=_FEWEST_SHARED_COLUMNS - 1)
        return (few, Length(self.rows, at_least=_SHARED_BLOCK + 1)) if self.shares_rows else ()

    def finish(self, draft: Draft) -> None:
        columns, blocks, width = self.step.loop, made_id(self.rows, "block"), self.step.width
        side: list[str] = []
        shared = (step["loops"] for step in draft.program.steps if step["step"] == Parallelize.kind())
        # A team further out has the threads already.
        shares_rows = self.shares_rows and [columns] in shared
        draft.take(Split(columns, self.strip, "strip"))
        block = _SHARED_BLOCK if shares_rows else LONGEST_ONLY_CHAIN - _ROWS_AT_ONCE
        if self.has_folds and most_trips(draft.loop(self.rows)) > block:
            draft.take(Split(self.rows, block), Rfactor(blocks))
            side += _inside(draft, columns, blocks, "start", "end")
            if shares_rows and draft.tries(Parallelize((blocks,), lanes={columns: width})):
                team = draft.program.facts.around(draft.loop(blocks).var)[-1]
                made = (each.label for each in walk.every_loop(team.body))
                side += [id_ for id_ in made if id_.startswith((made_id(blocks, "fill"), made_id(blocks, "merge")))]
        # So few columns stay in registers from the top to the bottom.
        is_narrow = Length(columns, at_most=width * self.step.interleave)
        narrow = self.may_be_narrow and draft.tries(Specialize(columns, (is_narrow,), "narrow"))
        along_rows(draft, self.step, self.rows, self.any_order)
        if narrow:
            draft.take(replace(self.step, loop=made_id(columns, "narrow")))
        widen(draft, side, width)


def in_strips(draft: Draft, step: Vectorize, rows: str, strip: int) -> None:
    """The recipe for a fold over rows that one thread has."""
    Columns(step, rows, strip, has_folds=True, any_order=True, shares_rows=False, may_be_narrow=False).finish(draft)


def along_rows(draft: Draft, step: Vectorize, rows: str, any_order: bool) -> None:
    """A few rows at a time pass over all the columns, whose accumulators wait in a buffer."""
    draft.take(Unroll(rows, _ROWS_AT_ONCE, spread=any_order))
    side = _inside(draft, step.loop, rows, "before", "after")
    draft.take(step)
    widen(draft, side, step.width)


def _inside(draft: Draft, columns: str, rows: str, before: str, after: str) -> list[str]:
    """Moves the columns inside a loop of their body. Gives the new loops over what stood around that."""
    draft.take(Expand(columns, across=rows))
    if at := place_of(draft.loop(rows), draft.loop(columns)):
        draft.take(Distribute((columns,), at, before))
    if len(draft.loop(columns).body) > 1:
        draft.take(Distribute((columns,), 1, after))
    draft.take(Reorder((rows, columns)))
    return [made_id(columns, before), made_id(columns, after)]


def columns_recipe(
    loop: For, step: Vectorize, candidate: Candidate, program: Program, machine: Machine
) -> Columns | None:
    facts = program.facts
    inner = [stmt for stmt in loop.body if any(isinstance(s, For | While) for s in walk.statements([stmt]))]
    if len(inner) != 1 or not isinstance(rows := inner[0], For) or not facts[loop.var].independent:
        return None
    memory = facts.memory(loop.var)
    if not all(map(memory.is_invariant, walk.operands(rows))) or memory.local or walk.outermost(rows.body):
        return None
    if walk.exits(rows.body, Break) or walk.exits(rows.body + loop.body, Continue) or not candidate.regular:
        return None
    # Where only the exact test keeps the columns apart, each step would have to ask it again.
    if not all(map(memory.partitions, memory.written)):
        return None
    found = [site.access for site in sites(rows.body)]
    if not any(stride(each, loop.var) != build.ZERO and costs.jumps_lines(each, rows.var) for each in found):
        return None
    is_short = costs.typical_trips(rows, program.typical) <= 32 or most_trips(rows) <= 64
    if is_short or costs.typical_trips(loop, program.typical) <= step.width:
        return None
    known = facts[rows.var]
    folds = [each for each in known.reductions if each.kind in COMBINERS]
    any_order = known.parallel and len(folds) == len(known.reductions)
    return Columns(
        replace(step, interleave=min(step.interleave, 2)),
        rows.label,
        strip=-(-machine.l1 // 16 // CACHE_LINE) * CACHE_LINE,  # whole vectors, of any width
        has_folds=bool(folds) and not (program.strict and any(each.rounds for each in folds)),
        any_order=any_order,
        shares_rows=any_order and bool(folds) and program.options.threads,
    )
