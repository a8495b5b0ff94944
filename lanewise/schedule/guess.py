from dataclasses import dataclass, replace
from itertools import pairwise

from lanewise.analysis.access import accesses
from lanewise.analysis.facts import explain, source_name
from lanewise.analysis.liveness import without_dead_assignments
from lanewise.analysis.lockstep import are_apart
from lanewise.ir import Assign, Break, Expr, For, If, Op, Opcode, Select, Store, Type, Unpack, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.loops import advanced, made_id, round_down, trips, with_steady_bounds
from lanewise.program import Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import calls_a_loop, code_for, copied, find, named, require_no_checks, rewritten
from lanewise.schedule.step import Copies, Factor, LoopId, Step, forbid, require

# Long pieces have a length of 24 modulo 64, so that their streams do not meet in one set of the cache.
_LONG, _PERIOD, _SKEW = 512, 64, 24


@dataclass(frozen=True)
class Guess(Step):
    """Runs pieces of a recurrence side by side from a guessed state, and then mends the start of each.

        for i in range(N):                  g = t = s
            s = s * a + x[i]                for i in range(H):                      # two pieces of H iterations
            y[i] = s              ->            s = s * a + x[i];      y[i] = s
                                                t = t * a + x[H + i];  y[H + i] = t
                                            for i in range(H, 2 * H):               # i@mend
                                                if s is g: break
                                                s = s * a + x[i];      y[i] = s
                                                g = g * a + x[i]
                                            if s is g: s = t
                                            for i in range(2 * H, N): ...           # i@rest

    A filter forgets its past, so the true state soon has the very bits of the guessed one, and from there on the piece
    is right. If that never happens, all of it is run again, in order. So the result is exact either way. Legal for
    straight code whose state steers no access, and which loads nothing that it stores.
    """

    loop: LoopId
    copies: Copies = 4
    shortest: Factor = 128

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        state = _state(loop, program)
        require(self.copies > 1, "too-short", "it takes two pieces or more")
        program = paying_for(program, (loop,), self.copies + 2)
        lead, steady = with_steady_bounds(loop, code.fresh)
        steady = replace(steady, length=None)
        code.emit(*lead)
        share = code.let("share", build.floordiv(build.sub(trips(steady), 1), self.copies))  # the rest is not empty
        skewed = build.add(round_down(build.sub(share, _SKEW), _PERIOD), _SKEW)
        length = code.let("length", build.select(build.lt(share, _LONG), share, skewed))
        is_long = build.ge(share, self.shortest)
        require(is_long != build.FALSE, "too-short", f"{named(loop)} has too few iterations for its pieces")
        memory = program.facts.memory(loop.var)
        stored = [root for root in memory.by_root if root in memory.written]
        pairs = tuple((a, b) for a in stored for b in memory.by_root if program.in_place.may_be_one(a, b))
        done = code.variable("done", build.ZERO)
        with code.nested(lambda body: If(build.all_of([is_long, are_apart(pairs)]), body)):
            self._pieces(code, steady, state, length)
            code.emit(Assign(done, build.mul(length, self.copies)))
        code.emit(*copied((replace(steady, start=advanced(steady, done)),), "rest", code))
        reason = (
            f"{self.copies} pieces run side by side from a guessed state, and each is mended until its bits are right"
        )
        guard = build.gt(trips(loop), self.copies * self.shortest)
        note = Note(loop.label, "guess", "recurrence", reason, {"pieces": self.copies}, guard=guard)
        return rewritten(program, loop, tuple(code.statements)).noting(note)

    def _pieces(self, code: Code, loop: For, state: list[Var], length: Expr) -> None:
        def own_variables() -> dict[Var, Var]:
            names = {var: code.fresh(source_name(var), var.type) for var in walk.assigned_in(loop.body)}
            code.emit(*(Assign(names[var], var) for var in state))
            return names

        start, *others = (own_variables() for _ in range(self.copies))
        body, span = list(loop.body), build.mul(length, loop.step)
        for at, names in enumerate(others, 1):
            further = {loop.var: build.add(loop.var, build.mul(span, at))}
            body += walk.substitute_block(walk.renamed(loop.body, names), further)
        code.emit(replace(loop, stop=build.add(loop.start, span), body=tuple(body)))

        with code.loop("piece", build.ONE, build.const(self.copies), label=made_id(loop.label, "pieces")) as piece:
            guessed = {var: code.variable(source_name(var), start[var]) for var in state}
            has_met = build.all_of(build.eq(_bits(var), _bits(guessed[var])) for var in state)
            unstored = tuple(stmt for stmt in loop.body if not isinstance(stmt, Store))
            again = walk.renamed(without_dead_assignments(unstored, frozenset(state)), start | guessed)
            first = code.let("first", build.add(loop.start, build.mul(span, piece)))
            mend = replace(loop, start=first, stop=build.add(first, span))
            code.emit(*copied((replace(mend, body=(If(has_met, (Break(),)), *loop.body, *again)),), "mend", code))
            code.emit(If(has_met, tuple(Assign(var, others[0][var]) for var in state)))
            code.emit(*(Assign(a[var], b[var]) for a, b in pairwise(others) for var in state))


def _state(loop: For, program: Program) -> list[Var]:
    """The variables that the loop carries. Raises Blocked unless an iteration is harmless with any values of them."""
    require_no_checks(loop)
    is_straight = all(isinstance(stmt, Assign | Unpack | Store) for stmt in loop.body) and not calls_a_loop(loop.body)
    require(is_straight, "control-flow", f"{named(loop)} has a branch, a view or an inner loop")
    facts = program.facts[loop.var]
    forbid(explain(facts.dependences[0]) if facts.dependences else None)
    loaded = {load.buffer.root for stmt in loop.body for load in walk.loads(*walk.operands(stmt))}
    require(loaded.isdisjoint(walk.stored_in(loop.body)), "dependence", f"{named(loop)} overwrites what it loads")
    require(not facts.reductions, "carried-variable", f"{named(loop)} has an accumulator, which forgets nothing")
    state = program.facts.state(loop.var)
    require(state, "no-operand", f"{named(loop)} carries no variable")
    swayed = set(state)
    for stmt in loop.body:
        selects = (part for part in walk.subexpressions(*walk.operands(stmt)) if isinstance(part, Select))
        steering = [each.condition for each in selects if walk.loads(each.then, each.otherwise)]
        steering += (index for access in accesses(stmt) for index in access.indices)
        reason = f"what {named(loop)} carries decides which elements it touches"
        require(swayed.isdisjoint(walk.variables(*steering)), "carried-variable", reason)
        swayed.update(() if swayed.isdisjoint(walk.reads(stmt)) else walk.writes(stmt))
    return state


def _bits(var: Var) -> Expr:
    """As floats, 0.0 would equal -0.0, and a NaN nothing."""
    return Op(Opcode.BITCAST, (var,), Type("u", var.type.bits)) if var.type.is_float else var
