"""The partial results of a team's threads, and the merging of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lanewise.analysis.access import Access
from lanewise.analysis.facts import source_name
from lanewise.analysis.reductions import COMBINERS, LONGEST_CHAIN, Kind, Reduction, fold_kind, identity_of
from lanewise.ir import (
    BOOL,
    Assign,
    Block,
    Buffer,
    Define,
    Expr,
    For,
    If,
    Parallel,
    Stmt,
    Store,
    Var,
    build,
    walk,
)
from lanewise.ir.builder import Code
from lanewise.ir.layouts import map_accesses, renamed
from lanewise.ir.loops import made_id
from lanewise.program import Program
from lanewise.schedule.scratch import each_element


def folded_buffers(loop: For, program: Program) -> dict[Buffer, Kind]:
    """The `memory_folds`, if steps made all of those buffers."""
    kinds = memory_folds(loop, program)
    return kinds if all(root in program.scratch and not _is_shared(root, loop, program) for root in kinds) else {}


def memory_folds(loop: For, program: Program) -> dict[Buffer, Kind]:
    """If all that a loop carries through memory is folds into buffers: those, each with its fold."""
    memory, kinds = program.facts.memory(loop.var), dict[Buffer, Kind]()
    compensated = _compensated(loop, program)
    for root in dict.fromkeys(each.sink.buffer.root for each in program.facts[loop.var].dependences):
        stores = [site.access for site in memory.by_root.get(root, ()) if isinstance(site.access, Store)]
        found = {fold_kind(store.value, build.load(root, *store.indices)) for store in stores}
        kind = found.pop() if len(found) == 1 and len(memory.by_root[root]) == 2 * len(stores) else None
        kind = "sum" if root in compensated else kind
        is_ordered = program.strict and root.dtype.is_float and kind in ("sum", "product")
        if not kind or is_ordered:
            return {}
        kinds[root] = kind
    return kinds


def _compensated(loop: For, program: Program) -> set[Buffer]:
    """The buffers that a loop uses for nothing but a compensated sum. Such sums add up, and so does what they lost."""
    memory, around = program.facts.memory(loop.var), program.facts.around(loop.var)

    def is_one_update(root: Buffer) -> bool:
        return [site.writes for site in memory.by_root.get(root, ())] == [False, True]

    pairs = (pair for pair in program.compensation.items() if all(map(is_one_update, pair)))
    # Nothing compensates the merging, so it may happen only once for a total.
    whole = (pair for pair in pairs if not around or pair[0] in program.facts.memory(around[-1].var).local)
    return {root for pair in whole for root in pair}


def merged(reduction: Reduction, partial: Mapping[Var, Expr], updated: Expr) -> Stmt:
    """Takes in the partial result of later iterations. `updated` says whether they made a choice at all."""
    var = reduction.var
    if reduction.kind in COMBINERS:
        return Assign(var, build.op(COMBINERS[reduction.kind], var, partial[var]))
    wins = build.all_of([updated, *([build.op(reduction.beats, partial[var], var)] if reduction.beats else [])])
    return If(wins, tuple(Assign(each, value) for each, value in partial.items()))


def _is_shared(buffer: Buffer, loop: For, program: Program) -> bool:
    """Whether the threads of a team around the loop all use one buffer. Merging would touch each other's elements."""
    team = program.facts.teams(loop.var)[-1:]
    every = walk.statements(program.kernel.body if team else ())
    inside = walk.statements(stmt for stmt in every if isinstance(stmt, Parallel) and stmt.team in team)
    return bool(team) and not any(isinstance(stmt, Define) and stmt.buffer is buffer for stmt in inside)


class Partials:
    """Emits its buffers at once. `opened` and `close` go around a thread's part, and `merge` after the team."""

    def __init__(
        self,
        code: Code,
        program: Program,
        loop: For,
        reductions: Sequence[Reduction],
        buffers: Mapping[Buffer, Kind],
        most: Expr,
        thread: Var,
    ) -> None:
        self.code, self.loop, self.reductions, self.kinds, self.thread = code, loop, reductions, buffers, thread
        self.used = {buffer: program.scratch[buffer] for buffer in buffers}
        # Inside the team each has another name, so that to the loops around it the merging is the only update.
        self.own = {var: code.fresh(source_name(var), var.type) for each in reductions for var in each.variables}
        self.flags = {each.var: code.fresh("updated", BOOL) for each in reductions if each.kind not in COMBINERS}
        self.results = {
            var: code.scratch("partials", var.type, most) for var in (*self.own.values(), *self.flags.values())
        }
        self.rows = {buffer: code.scratch("partials", buffer.dtype, most, *buffer.shape) for buffer in buffers}
        self.team = most

    def opened(self, loop: For) -> For:
        code, body = self.code, loop.body
        for each in self.reductions:
            if each.kind in COMBINERS:
                code.emit(Assign(self.own[each.var], each.identity))
                continue
            for var in each.variables:
                code.emit(Assign(self.own[var], var if var == each.var and each.beats else build.const(0, var.type)))
            code.emit(Assign(self.flags[each.var], build.FALSE))
            body = walk.after_updates(body, each.var, Assign(self.flags[each.var], build.TRUE))
        for at, (buffer, rows) in enumerate(self.rows.items()):
            with each_element(code, self.used[buffer], made_id(loop.label, f"fill{at}")) as place:
                code.emit(Store(rows, (self.thread, *place), identity_of(self.kinds[buffer], buffer.dtype)))
        return replace(loop, body=self._in_rows(renamed(body, self.own))) if self.own or self.rows else loop

    def _in_rows(self, block: Block) -> Block:
        return map_accesses(block, self._in_row) if self.rows else block

    def _in_row(self, access: Access) -> tuple[Buffer, tuple[Expr, ...]]:
        rows = self.rows.get(access.buffer)
        return (rows, (self.thread, *access.indices)) if rows else (access.buffer, access.indices)

    def close(self) -> None:
        self.code.emit(*(Store(buffer, (self.thread,), var) for var, buffer in self.results.items()))

    def merge(self) -> None:
        if not (self.own or self.rows):
            return
        code, member = self.code, self.code.fresh("member")
        team, id_ = self.team, made_id(self.loop.label, "members")
        with code.nested(lambda body: For(member, build.ZERO, team, 1, body, id_, length=(1, LONGEST_CHAIN))):
            code.emit(*(self._merged(each, member) for each in self.reductions))
            for at, (buffer, rows) in enumerate(self.rows.items()):
                with each_element(code, self.used[buffer], made_id(self.loop.label, f"merge{at}")) as place:
                    both = build.load(buffer, *place), build.load(rows, member, *place)
                    code.emit(Store(buffer, tuple(place), build.op(COMBINERS[self.kinds[buffer]], *both)))

    def _merged(self, reduction: Reduction, member: Var) -> Stmt:
        partial = {each: build.load(self.results[self.own[each]], member) for each in reduction.variables}
        flag = self.flags.get(reduction.var)
        return merged(reduction, partial, build.load(self.results[flag], member) if flag else build.TRUE)

    def added_to(self, program: Program) -> Program:
        rows = {rows: (rows.shape[0], *self.used[buffer]) for buffer, rows in self.rows.items()}
        return program.changed(scratch={**program.scratch, **rows}) if rows else program
