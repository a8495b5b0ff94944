"""What the steps share: finding loops, copying code, and putting the result in a loop's place."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lanewise.analysis.facts import Blocker, source_name
from lanewise.ir import Block, Break, Continue, Define, Expr, For, Parallel, Stmt, Var, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import map_layouts
from lanewise.ir.loops import made_id
from lanewise.program import Program
from lanewise.schedule.step import Blocked, require

MOST_COPIED = 100_000  # operations, over a whole schedule
_DEEPEST_NEST = 128


def find(program: Program, id_: str) -> For:
    """A loop that may still be rewritten: it has no team inside, and no loop around it or in it has been widened."""
    if (loop := program.facts.find(id_)) is None:
        raise Blocked(Blocker("unknown-loop", f"there is no loop {id_!r:.80}"))
    around = program.facts.around(loop.var)
    require(len(around) < _DEEPEST_NEST, "too-large", f"{named(loop)} lies in more than {_DEEPEST_NEST} loops")
    for stmt in (*around, *walk.statements((loop,))):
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


def require_no_buffers(loop: For, block: Block) -> None:
    is_made = any(isinstance(stmt, Define) and not stmt.buffer.origin for stmt in walk.statements(block))
    require(not is_made, "local-buffer", f"each iteration of {named(loop)} makes a buffer of its own")


def code_for(program: Program) -> Code:
    """Its names depend only on the step's place in the schedule, so a replay makes the same code."""
    return Code(f"s{len(program.steps)}_")


def tag_for(program: Program) -> int:
    """The step may use this tag and the next."""
    return 2 * len(program.steps) + 1


def substituted(block: Block, values: Mapping[Var, Expr]) -> Block:
    """Replaces reads of variables, in the layouts of views too."""
    return map_layouts(walk.substitute_block(block, values), lambda expr: walk.substitute(expr, values))


def renamed(block: Block, names: Mapping[Var, Var]) -> Block:
    return map_layouts(walk.renamed(block, names), lambda expr: walk.substitute(expr, names))


def copied(block: Block, name: str, code: Code) -> Block:
    """A copy whose loops have variables of their own, and `name` added to their ids."""

    def relabelled(stmt: Stmt) -> Stmt:
        stmt = walk.map_blocks(stmt, lambda inner: tuple(map(relabelled, inner)))
        return replace(stmt, label=made_id(stmt.label, name)) if isinstance(stmt, For) else stmt

    names = {loop.var: code.fresh(source_name(loop.var)) for loop in walk.every_loop(block)}
    return tuple(map(relabelled, renamed(block, names))) if names else block


def paying_for(program: Program, block: Block, copies: int) -> Program:
    """Charges copies of a block to the schedule's budget, before they are made."""
    total = program.copied + copies * (len(walk.expressions(block)) + 1)
    require(total <= MOST_COPIED, "too-large", f"the schedule would copy more than {MOST_COPIED} operations")
    return program.changed(copied=total)


def rewritten(program: Program, loop: For, block: Block, keeps_dependences: bool = False) -> Program:
    """See `Facts.replaced`."""
    old, new = ([each.label for each in walk.every_loop(part)] for part in ((loop,), block))
    taken = [id_ for id_ in set(new).difference(old) if program.facts.find(id_)]
    require(not taken and len(set(new)) == len(new), "duplicate-name", "a loop that it makes would have another's id")
    facts = program.facts.replaced(loop, block, keeps_dependences)
    return replace(program, kernel=replace(program.kernel, body=facts.block), known_facts=facts)
