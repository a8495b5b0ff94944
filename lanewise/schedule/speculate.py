from collections.abc import Collection
from dataclasses import dataclass, replace

from lanewise.analysis.facts import source_name
from lanewise.analysis.liveness import without_idle_code
from lanewise.analysis.lockstep import are_apart, find_carries, is_short
from lanewise.analysis.slices import Slice, backward_slice
from lanewise.ir import (
    BOOL,
    Assign,
    Block,
    Break,
    Check,
    Continue,
    Define,
    For,
    If,
    Load,
    Opcode,
    Stmt,
    Store,
    Var,
    build,
    walk,
)
from lanewise.ir.builder import Code
from lanewise.ir.loops import made_id, strip_mined, trips, with_countable_range, with_steady_bounds
from lanewise.program import Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import calls_a_loop, code_for, copied, find, named, rewritten
from lanewise.schedule.step import Factor, LoopId, Step, require, required

_LARGEST_STEP = 1024


@dataclass(frozen=True)
class Speculate(Step):
    """Looks through a block of iterations for a rare event first, and runs in order only a block that has one.

        for i in range(N):               for each block of `factor`:          # i@block
            A                                for i in block: hit |= c
            if c: B; break      ->           if hit:
                                                 for i in block: A; if c: B; break      # i@exact
                                             else:
                                                 for i in block: A                      # i@quiet

    An event is a branch that leaves the loop, or that sets a variable which would keep the iterations in order. The
    test reads only what the loop could have read had it gone on, and a check that fails in it counts as an event.
    Legal if the test needs nothing that the quiet iterations store.
    """

    loop: LoopId
    factor: Factor = 64

    def rewrite(self, program: Program) -> Program:
        loop, facts, code = find(program, self.loop), program.facts, code_for(program)
        require(is_short(loop) and abs(loop.step) <= _LARGEST_STEP, "too-large", f"{named(loop)} is too long to test")
        require(not walk.exits(loop.body, Continue), "early-exit", f"{named(loop)} has a `continue`")
        has_views = any(isinstance(stmt, Define) for stmt in walk.statements(loop.body))
        require(not has_views, "local-buffer", f"each iteration of {named(loop)} makes a buffer or a view")
        events = _Events(stuck_variables(loop, program), code.fresh("hit", BOOL))
        require(not events.is_one(loop.body), "no-event", f"each iteration of {named(loop)} may need the one before")
        body = _with_distinct_checks(loop.body)
        marked = events.marked(body)
        require(events.found, "no-event", f"no branch of {named(loop)} leaves it or sets a carried variable")
        test = _test(loop, marked, events.hit, program)
        passed = {id(stmt) for stmt in walk.statements(test.block) if isinstance(stmt, Check)}
        live = facts.live_after(loop.var) | facts.exposed(loop.var)
        quiet = without_idle_code(events.quiet(body, passed), frozenset(live))

        lead, steady = with_steady_bounds(loop, code.fresh)
        blocks, part = strip_mined(with_countable_range(steady), self.factor, code.fresh(source_name(loop.var)))
        code.emit(*lead)
        with code.nested(lambda body: replace(blocks, body=body, label=made_id(loop.label, "block"))):
            self._block(code, part, test, quiet, events.hit)
        rare = [source_name(var) for var in walk.assigned_in(loop.body) if var not in walk.assigned_in(quiet)]
        kind, event = ("state", "changes its state") if events.state else ("search", "leaves it")
        reason = f"Lanes look through {self.factor} iterations for one that {event}; only such a block runs in order"
        details = {"block": self.factor, "in_order": [name for name in rare if name]}
        note = Note(loop.label, "speculate", kind, reason, details)
        return rewritten(paying_for(program, (loop,), 2), loop, tuple(code.statements)).noting(note)

    def _block(self, code: Code, part: For, test: Slice, quiet: Block, hit: Var) -> None:
        whole = replace(part, stop=build.add(part.start, self.factor * part.step), length=(self.factor, self.factor))
        own = {var: code.fresh(source_name(var), var.type) for var in walk.assigned_in(test.block) if var != hit}
        copies = (Assign(name, var) for var, name in own.items() if var in test.inputs)
        looking = replace(whole, body=walk.renamed(_with_failures(test.block, hit), own))
        code.emit(
            Assign(hit, build.any_of([build.lt(trips(part), self.factor), build.negation(are_apart(test.apart))]))
        )
        code.emit(If(build.negation(hit), (*copies, looking)))
        breaks, stopped = walk.exits(part.body, Break), code.fresh("stopped", BOOL)
        exact = copied((replace(part, body=_noting_breaks(part.body, stopped)),), "exact", code)
        if breaks:
            exact = (Assign(stopped, build.FALSE), *exact, If(stopped, (breaks[0],)))
        code.emit(If(hit, exact, copied((replace(whole, body=quiet),), "quiet", code) if quiet else ()))


def stuck_variables(loop: For, program: Program) -> list[Var]:
    """Those that pass from iteration to iteration in a way that lanes cannot follow."""
    carried = program.facts[loop.var].carried
    followed = {each.var for each in find_carries(loop, carried, program.in_place)}
    return [var for var in carried if var not in followed]


@dataclass
class _Events:
    state: Collection[Var]
    hit: Var
    found: bool = False

    def is_one(self, block: Block) -> bool:
        own = [stmt for stmt in block if not isinstance(stmt, If)]
        return any(isinstance(stmt, Break) for stmt in own) or any(var in self.state for var in walk.assigned_in(own))

    def marked(self, block: Block) -> Block:
        """Each event only says that it has happened."""
        if self.is_one(block):
            self.found = True
            return _happened(self.hit)
        return tuple(walk.map_blocks(stmt, self.marked) if isinstance(stmt, If) else stmt for stmt in block)

    def quiet(self, block: Block, passed: Collection[int]) -> Block:
        """As it runs with no event. The checks whose ids are in `passed` have been made."""
        result: list[Stmt] = []
        for stmt in block:
            if not isinstance(stmt, If):
                result += [] if id(stmt) in passed else [stmt]
            elif any(map(self.is_one, walk.blocks(stmt))):
                result += (
                    each for arm in walk.blocks(stmt) if not self.is_one(arm) for each in self.quiet(arm, passed)
                )
            else:
                result.append(walk.map_blocks(stmt, lambda arm: self.quiet(arm, passed)))
        return tuple(result)


def _happened(hit: Var) -> Block:
    return Assign(hit, build.op(Opcode.OR, hit, build.TRUE)), Continue()


def _test(loop: For, marked: Block, hit: Var, program: Program) -> Slice:
    reason = f"whether an iteration of {named(loop)} has an event depends on an inner loop, or on what it stores"
    results, changing, more = set[Var](), walk.assigned_in(marked).keys(), {hit}
    while more:  # what an iteration's test starts with, the one before must leave
        results |= more
        test = required(backward_slice(marked, results, program.in_place), "dependence", reason)
        more = (test.inputs & changing) - results
    loaded = {part.buffer.root for part in walk.expressions(test.block) if isinstance(part, Load)}
    flows = (each.source for each in program.facts[loop.var].dependences if isinstance(each.source, Store))
    require(loaded.isdisjoint(walk.stored_in(marked) & {store.buffer.root for store in flows}), "dependence", reason)
    reason = "the test calls a helper with a loop, which may not end for later iterations"
    require(not calls_a_loop(test.block), "control-flow", reason)
    return test


def _with_distinct_checks(block: Block) -> Block:
    """One statement may stand in several places, which its id must tell apart."""
    return tuple(replace(x) if isinstance(x, Check) else walk.map_blocks(x, _with_distinct_checks) for x in block)


def _with_failures(block: Block, hit: Var) -> Block:
    return tuple(
        If(build.negation(stmt.condition), _happened(hit), (), stmt.loc)
        if isinstance(stmt, Check)
        else walk.map_blocks(stmt, lambda inner: _with_failures(inner, hit))
        for stmt in block
    )


def _noting_breaks(block: Block, stopped: Var) -> Block:
    result: list[Stmt] = []
    for stmt in block:
        result += [Assign(stopped, build.TRUE)] if isinstance(stmt, Break) else []
        result.append(walk.map_blocks(stmt, lambda arm: _noting_breaks(arm, stopped)) if isinstance(stmt, If) else stmt)
    return tuple(result)
