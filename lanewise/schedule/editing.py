"""What the steps share: finding loops, copying code, and putting the result in a loop's place."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from lanewise.analysis.access import has_check
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.facts import Blocker, Claim, source_name
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import LARGEST_SIZE
from lanewise.analysis.reductions import find_reductions
from lanewise.ir import (
    Block,
    Break,
    Buffer,
    Continue,
    Define,
    Expr,
    For,
    Load,
    Parallel,
    Stmt,
    Var,
    While,
    build,
    walk,
)
from lanewise.ir.builder import Code
from lanewise.ir.layouts import map_layouts, renamed
from lanewise.ir.loops import is_arithmetic, made_id, source_id
from lanewise.program import Program
from lanewise.schedule.step import Blocked, require, required


def look_up(program: Program, id_: str) -> For:
    return required(program.facts.find(id_), "unknown-loop", f"there is no loop {id_!r:.80}")


def find(program: Program, id_: str) -> For:
    """A loop that may still be rewritten: it has no team inside, and no loop around it or in it has been widened."""
    loop = look_up(program, id_)
    for stmt in (*program.facts.around(loop.var), *walk.statements((loop,))):
        if isinstance(stmt, For) and stmt.label in program.lanes:
            raise Blocked(Blocker("lanes-elsewhere", f"{named(stmt)} already has the lanes"))
        if isinstance(stmt, For) and stmt.label in program.placed:
            raise Blocked(Blocker("already-placed", f"{named(stmt)} already has its place on the device"))
        if isinstance(stmt, Parallel):
            raise Blocked(Blocker("threads-elsewhere", f"threads already share a loop inside {named(loop)}"))
    return loop


def find_nest(program: Program, ids: Sequence[str]) -> list[For]:
    """Loops of which each is the whole body of the one before."""
    require(ids, "unknown-loop", "no loop is named")
    nest = [find(program, ids[0])]
    for id_ in ids[1:]:
        match nest[-1].body:
            case (For() as inner,) if inner.label == id_:
                nest.append(inner)
            case _:
                raise Blocked(Blocker("imperfect-nest", f"the loop {id_!r:.80} is not all of {named(nest[-1])}"))
    return nest


def place_in(outer: For, inner: For) -> int:
    """The index of a loop in the body of the one just around it."""
    at = next((at for at, stmt in enumerate(outer.body) if stmt is inner), None)
    return required(at, "imperfect-nest", f"{named(inner)} is not directly in {named(outer)}")


def nested(loops: Sequence[For], body: Block) -> Block:
    """The loops, outermost first, around another body."""
    for loop in reversed(loops):
        body = (replace(loop, body=body),)
    return body


def named(loop: For) -> str:
    return f"the loop over `{source_name(loop.var)}` on line {loop.loc.line}"


def require_no_jumps(loop: For) -> None:
    jumps = walk.exits(loop.body, Break) + walk.exits(loop.body, Continue)
    require(not jumps, "early-exit", f"{named(loop)} has a `break` or a `continue`")


def require_no_break(loop: For) -> None:
    require(not walk.exits(loop.body, Break), "early-exit", f"{named(loop)} has a `break`")


def require_no_checks(loop: For) -> None:
    require(not has_check(loop.body), "checked-index", f"a subscript in {named(loop)} is checked as it runs")


def require_no_buffers(loop: For, block: Block) -> None:
    is_made = any(isinstance(stmt, Define) and not stmt.buffer.origin for stmt in walk.statements(block))
    require(not is_made, "local-buffer", f"each iteration of {named(loop)} makes a buffer of its own")


def require_no_new_sums(loop: For, block: Block) -> None:
    """For a block with fewer branches than the loop. A running total that one of those used is no reduction."""
    made = _rounding_folds(block)
    names = sorted(source_name(var) for _, var in (made - _rounding_folds((loop,)) if made else ()))
    reason = f"`{', '.join(names)}` is more than accumulated in {named(loop)}, and would lose the order of its terms"
    require(not names, "carried-variable", reason)


def _rounding_folds(block: Block) -> set[tuple[str, Var]]:
    floats = {var for var in walk.assigned_in(block) if var.type.is_float}
    loops = (stmt for stmt in walk.statements(block if floats else ()) if isinstance(stmt, For | While))
    folds = ((loop, fold) for loop in loops for fold in find_reductions(loop, floats, set())[0])
    return {(source_id(loop.label), fold.var) for loop, fold in folds if fold.rounds}


def is_known_ahead(memory: LoopMemory, *exprs: Expr) -> bool:
    """Whether they can be evaluated ahead of the loop with this `memory`, or anywhere in it, with one result."""
    return is_arithmetic(*exprs) and all(map(memory.is_invariant, exprs))


def require_steady_bounds(loop: For, memory: LoopMemory, outside: Collection[Var] = ()) -> None:
    """They are known ahead, but for the variables of the loops that will stay `outside` it."""
    is_steady = all(var in outside or memory.is_invariant(var) for var in walk.reads(loop))
    reason = f"the bounds of {named(loop)} change in the nest, read memory or call a helper"
    require(is_steady and is_arithmetic(loop.start, loop.stop), "varying-bounds", reason)


def are_small(values: Iterable[Expr], sizes: Collection[Var], limit: int = 64 * LARGEST_SIZE) -> Expr:
    """That each is within `limit` of 0, so that sums of a few cannot wrap. Those made of `sizes` may need no test."""

    def is_small(value: Expr) -> bool:
        terms = Polynomial.of(value).terms
        reach = sum(abs(factor) * LARGEST_SIZE ** len(term) for term, factor in terms.items())
        return reach < limit and all(atom in sizes for term in terms for atom in term)

    unknown = (each for each in dict.fromkeys(values) if not is_small(each))
    return build.all_of(build.within(build.add(each, limit), build.const(2 * limit)) for each in unknown)


def may_change(loads: Iterable[Expr], written: Collection[Buffer], in_place: InPlace) -> bool:
    """Whether stores to `written` may reach any load among these expressions, also through another parameter."""
    roots = {load.buffer.root for load in loads if isinstance(load, Load)}
    return any(a is b or in_place.may_be_one(a, b) for a in roots for b in written)


def calls_a_loop(block: Block) -> bool:
    """A helper of the user's with a loop may not end for values that the kernel would never have given it."""
    helpers = (helper.body for helper in walk.callees(block) if not helper.builtin)
    return any(isinstance(stmt, For | While) for body in helpers for stmt in walk.statements(body))


def code_for(program: Program, part: str = "") -> Code:
    """Its names depend only on the step's place in the schedule, so a replay makes the same code."""
    return Code(f"s{len(program.steps)}{part}_")


def tag_for(program: Program) -> int:
    """The step may use this tag and the next."""
    return 2 * len(program.steps) + 1


def substituted(block: Block, values: Mapping[Var, Expr]) -> Block:
    """Replaces reads of variables, in the layouts of views too."""
    return map_layouts(walk.substitute_block(block, values), lambda expr: walk.substitute(expr, values))


def copied(block: Block, name: str, code: Code) -> Block:
    """A copy with loop variables, views and buffers of its own, and `name` added to the ids of its loops."""
    twin = with_own_variables(block, code)
    return block if twin is block else aside(twin, walk.every_loop(twin), name)


def with_own_variables(block: Block, code: Code) -> Block:
    """A copy with loop variables, views and buffers of its own, whose loops have the same ids."""
    names = {loop.var: code.fresh(source_name(loop.var)) for loop in walk.every_loop(block)}
    is_plain = not names and not any(isinstance(stmt, Define) for stmt in walk.statements(block))
    return block if is_plain else renamed(block, names, anew=True)


def aside(block: Block, loops: Iterable[For], name: str) -> Block:
    """With `name` added to the ids of these loops."""
    ids = {loop.label for loop in loops if loop.label}

    def relabelled(stmt: Stmt) -> Stmt:
        stmt = walk.map_blocks(stmt, lambda inner: tuple(map(relabelled, inner)))
        return replace(stmt, label=made_id(stmt.label, name)) if isinstance(stmt, For) and stmt.label in ids else stmt

    return tuple(map(relabelled, block))


def rewritten(
    program: Program,
    loop: For,
    block: Block,
    keeps_dependences: bool = False,
    claims: Mapping[Var, Claim] | None = None,
) -> Program:
    """See `Facts.replaced`."""
    old, new = ([each.label for each in walk.every_loop(part)] for part in ((loop,), block))
    taken = [id_ for id_ in set(new).difference(old) if program.facts.find(id_)]
    require(not taken and len(set(new)) == len(new), "duplicate-name", "a loop that it makes would have another's id")
    facts = program.facts.replaced(loop, block, keeps_dependences, claims)
    # The extents in use of the buffers inside may read variables that the step has renamed or put in memory.
    inside = (stmt.buffer for stmt in walk.statements(loop.body if program.scratch else ()) if isinstance(stmt, Define))
    scratch = {**program.scratch, **{buffer: buffer.shape for buffer in inside if buffer in program.scratch}}
    return replace(program, kernel=replace(program.kernel, body=facts.block), known_facts=facts, scratch=scratch)
