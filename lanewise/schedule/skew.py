from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Literal, NamedTuple

from annotated_types import Interval

from lanewise.analysis.access import Access, sites, written_as
from lanewise.analysis.dependences import MOST_SITES
from lanewise.analysis.distances import distance_vector
from lanewise.analysis.facts import Claim, at_any_distance, carrying, source_name
from lanewise.analysis.liveness import exposed_in
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.reductions import COMBINERS
from lanewise.analysis.sweeps import subscripts
from lanewise.ir import Assign, Block, Buffer, Define, Expr, For, If, Load, Opcode, Stmt, Store, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.loops import advanced, made_id, quotient, trips
from lanewise.program import Note, Program
from lanewise.schedule.bands import team_size, whole_length
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import (
    are_small,
    code_for,
    copied,
    find,
    named,
    place_in,
    require_no_jumps,
    require_steady_bounds,
    rewritten,
)
from lanewise.schedule.scratch import require_short_sums
from lanewise.schedule.step import Blocked, Copies, Factor, Loops, Step, forbid, require
from lanewise.schedule.straighten import straightened

LONGEST_LAG = 16


@dataclass(frozen=True)
class Skew(Step):
    """Runs `rows` rows of a nest side by side, each `lag` iterations behind the one above: a wavefront.

        for i in range(M):               for each strip of rows:                                    # i@strip
            P(i)                             for r: P(r); for j in range(lag * (rows - 1 - r)): A(r, j)      # @start
            for j in range(N):    ->         for t in range(N - lag * (rows - 1)):                  # j
                A(i, j)                          for r: A(r, t + lag * (rows - 1 - r))              # i
            E(i)                             for r: for j in what is left: A(r, j); then E(r)       # @end
                                         for i in the rows that fill no strip: ...                  # @rest

    The variables of each row wait in small buffers, and the wavefront's body loads first and stores last. All rows go
    to @rest in calls with fewer than `shortest` steps of the wavefront, and in those whose independent rows would not
    give each thread a strip. Legal if each dependence between two rows of a strip is kept at that lag.
    """

    loops: Loops
    rows: Copies
    lag: Annotated[int, Interval(ge=0, le=LONGEST_LAG)] = 0
    shortest: Factor = 1

    def rewrite(self, program: Program) -> Program:
        require(len(self.loops) == 2, "unknown-loop", "a wavefront takes two loops")
        require(self.rows > 1, "too-short", "it takes two rows or more")
        (outer, inner), code = (find(program, each) for each in self.loops), code_for(program)
        lag, why = least_lag(outer, inner, self.rows, program)
        require(self.lag >= lag, "dependence", f"{why}, so the lag must be {lag} at least")
        row = _with_own_accumulators(code, outer, inner, program)
        program = paying_for(program, (outer,), 3)
        known, straight = program.facts[outer.var], straightened(code, (outer, row.loop), program)
        is_long = build.ge(trips(inner), self.lag * (self.rows - 1) + self.shortest)
        full = code.let("full", quotient(trips(outer), self.rows))
        is_shared = build.ge(full, team_size(program)) if known.parallel else build.TRUE
        are_bounded = are_small((outer.start, outer.stop, inner.start, inner.stop), program.kernel.sizes)
        is_taken = build.all_of([are_bounded, is_long, is_shared, straight.guard])
        strips, strip = code.let("strips", build.select(is_taken, full, build.ZERO)), code.fresh("strip")
        with code.nested(
            lambda body: For(strip, build.ZERO, strips, 1, body, made_id(outer.label, "strip"), outer.loc)
        ):
            first = code.let("first", advanced(outer, build.mul(strip, self.rows)))
            time = self._strip(code, replace(outer, start=first), row, straight.body)
        start = code.let("rest", advanced(outer, build.mul(strips, self.rows)))
        code.emit(*copied((replace(outer, start=start, length=None),), "rest", code))
        claims = {strip: Claim(at_any_distance(known.dependences)), time: whole_length(inner, program)}
        program = rewritten(program, outer, tuple(code.statements), claims=claims)
        how = f"each {self.lag} behind the one above" if self.lag else "in step"
        note = Note(
            outer.label, "skew", "wavefront" if self.lag else "rows", f"{self.rows} rows run side by side, {how}"
        )
        guard = build.all_of([build.ge(trips(outer), self.rows), is_long])
        return program.noting(replace(note, details={"rows": self.rows, "lag": self.lag}, guard=guard))

    def _strip(self, code: Code, outer: For, row: "_Row", body: Block) -> Var:
        inner, lane, time = row.loop, code.fresh(source_name(outer.var)), code.fresh(source_name(row.loop.var))
        needed = exposed_in(inner.body) | exposed_in(row.after)
        state = [var for var in walk.assigned_in((*row.before, *inner.body)) if var in needed]
        homes = {var: code.scratch(source_name(var), var.type, self.rows) for var in state}
        steps = code.let("steps", build.sub(trips(inner), self.lag * (self.rows - 1)))
        lead = build.mul(build.sub(build.const(self.rows - 1), lane), self.lag)

        def restored(block: Block) -> Block:
            read = exposed_in(block)
            return *(Assign(var, build.load(home, lane)) for var, home in homes.items() if var in read), *block

        def saved(block: Block) -> Block:
            changed = walk.assigned_in(block)
            return *block, *(Store(home, (lane,), var) for var, home in homes.items() if var in changed)

        def each_row(block: Block, values: Mapping[Var, Expr]) -> For:
            block = walk.substitute_block(block, {outer.var: advanced(outer, lane), **values})
            return For(lane, build.ZERO, build.const(self.rows), 1, block, outer.label, outer.loc)

        length = (0, max(self.lag * (self.rows - 1), 1))
        start = (replace(inner, stop=advanced(inner, lead), length=length),) if self.lag else ()
        end = (replace(inner, start=advanced(inner, build.add(steps, lead)), length=length),) if self.lag else ()
        if first := saved((*row.before, *start)):
            code.emit(*copied((each_row(first, {}),), "start", code))
        wave = each_row(restored(saved(body)), {inner.var: advanced(inner, build.add(time, lead))})
        code.emit(For(time, build.ZERO, steps, 1, (wave,), inner.label, inner.loc))
        if last := restored((*end, *row.after)):
            code.emit(*copied((each_row(last, {}),), "end", code))
        return time


class _Row(NamedTuple):
    before: Block
    loop: For
    after: Block


def _with_own_accumulators(code: Code, outer: For, inner: For, program: Program) -> _Row:
    """Each row accumulates into variables of its own, which join the others in the order of the rows."""
    known, names, starts, joins = program.facts[outer.var], dict[Var, Var](), list[Stmt](), list[Stmt]()
    forbid(carrying(outer, known.carried[0]) if known.carried else None)
    require_short_sums(program, inner, walk.assigned_in(inner.body))
    for each in known.reductions:
        if each.rounds or not (each.kind in COMBINERS or each.beats in (Opcode.LT, Opcode.GT)):
            raise Blocked(replace(carrying(outer, each.var), reason=f"`{source_name(each.var)}` needs its order"))
        names |= {var: code.fresh(source_name(var), var.type) for var in each.variables}
        own = names[each.var]
        if each.beats:
            worst = replace(each, kind="min" if each.beats is Opcode.LT else "max").identity
            starts += Assign(own, worst), *(Assign(names[var], build.const(0, var.type)) for var in each.payload)
            taken = tuple(Assign(var, names[var], outer.loc) for var in each.variables)
            joins.append(If(build.op(each.beats, own, each.var), taken, loc=outer.loc))
        else:
            starts.append(Assign(own, each.identity))
            joins.append(Assign(each.var, build.op(COMBINERS[each.kind], each.var, own), outer.loc))
    body, at = walk.renamed(outer.body, names), place_in(outer, inner)
    loop = body[at]
    assert isinstance(loop, For)
    return _Row((*starts, *body[:at]), loop, (*body[at + 1 :], *joins))


class _Touch(NamedTuple):
    """An access of a row. One outside the inner loop counts as made in its iteration `pinned`."""

    access: Access
    where: Literal["before", "inside", "after"]
    indices: list[Polynomial]
    pinned: Expr | None


def least_lag(outer: For, inner: For, rows: int, program: Program) -> tuple[int, str]:
    """With what asks for it. Raises Blocked if no lag will do."""
    memory = program.facts.memory(outer.var)
    place_in(outer, inner)
    for loop in (outer, inner):
        require_no_jumps(loop)
        require_steady_bounds(loop, memory)
        require(abs(loop.step) == 1, "varying-bounds", f"{named(loop)} must have a step of 1 or -1")
    has_define = any(isinstance(stmt, Define) for stmt in walk.statements(outer.body))
    require(not has_define, "local-buffer", f"each iteration of {named(outer)} makes a buffer or a view")
    found = (0, "")
    if not program.facts[outer.var].dependences:
        return found
    groups: dict[Buffer, list[_Touch]] = {root: [] for root in memory.written}
    for touch in _touches(outer, inner):
        groups.get(touch.access.buffer.root, []).append(touch)
    require(sum(map(len, groups.values())) <= MOST_SITES, "too-large", f"it has more than {MOST_SITES} accesses")
    pairs = (pair for root in memory.by_root for pair in product(groups.get(root, ()), repeat=2))
    for source, sink in pairs:
        is_read = isinstance(source.access, Load)
        if (is_read and isinstance(sink.access, Load)) or source.where == "before" or sink.where == "after":
            continue
        a, b = _as_inside(source, sink, inner), _as_inside(sink, source, inner)
        vector = distance_vector(a, b, (outer, inner), memory.is_invariant)
        if vector is None or not 0 < (down := 1 if vector.outer is None else vector.outer) < rows:
            continue
        why = (
            f"{written_as(sink.access)} on line {sink.access.loc.line} meets {written_as(source.access)} of a row above"
        )
        is_placed = "inside" in (source.where, sink.where) and vector.inner is not None
        require(is_placed, "unknown-dependence", f"{why}, at no fixed distance")
        # A store may come in the same step as a load of the row above, since the rows keep their order.
        slack = is_read and source.where == sink.where
        found = max(found, (-(((vector.inner or 0) - 1 + slack) // down), why), key=lambda each: each[0])
    return found


def _touches(outer: For, inner: For) -> Iterator[_Touch]:
    at = place_in(outer, inner)
    for place, stmt in enumerate(outer.body):
        where: Literal["before", "inside", "after"] = "before" if place < at else "after" if place > at else "inside"
        pinned: Expr | None = inner.start if place < at else build.sub(inner.stop, inner.step)
        names: dict[Var, Expr] = {}
        if isinstance(stmt, For) and (place == at or _is_edge(stmt, inner, place < at)):
            pinned, names = None, {stmt.var: inner.var}
        for site in sites((stmt,)):
            indices = [Polynomial.of(walk.substitute(index, names)) for index in subscripts(site.access)]
            yield _Touch(site.access, where, indices, pinned)


def _is_edge(loop: For, inner: For, is_before: bool) -> bool:
    """Whether it continues the inner loop's range, as what `peel` cuts off does."""
    return loop.step == inner.step and (loop.stop == inner.start if is_before else loop.start == inner.stop)


def _as_inside(touch: _Touch, other: _Touch, inner: For) -> list[Polynomial]:
    """Subscripts that move with the inner loop as the other's do, and are the access's own at its iteration."""
    if touch.pinned is None:
        return touch.indices
    since = Polynomial.of(build.sub(inner.var, touch.pinned))
    pairs = zip(touch.indices, other.indices, strict=True)
    return [own + since * moving.terms.get((inner.var,), 0) for own, moving in pairs]
