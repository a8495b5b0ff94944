"""Unroll-and-jam: several iterations of an independent loop run through their inner loops together."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from lanewise.ir import Assign, Block, Break, Continue, For, Stmt, Store, Var, While, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import without_views
from lanewise.ir.loops import advanced, round_down, trips
from lanewise.ir.walk import exits


def jam(code: Code, loop: For, factor: int, accumulators: Collection[Var]) -> None:
    """Emits the loop, whose body is lowered, `factor` iterations at a time, and then those left over.

    The iterations share the loop's `accumulators`, which only its own statements update.
    """
    loop = replace(loop, start=code.let("start", loop.start), stop=code.let("stop", loop.stop))
    body = without_views(loop.body)
    own = _dependent(body, dict.fromkeys([loop.var, *accumulators]))
    names = [{var: code.fresh(var.name, var.type) for var in own if var not in accumulators} for _ in range(factor)]

    def together(block: Block) -> Iterator[Stmt]:
        for stmt in block:
            if isinstance(stmt, Store) and _differs(stmt, own):
                # All values first: with no store between them, loads that the copies share are made once.
                copies = [each for copy in names for each in walk.renamed((stmt,), copy) if isinstance(each, Store)]
                values = [code.fresh("value", stmt.value.type) for _ in copies]
                yield from (Assign(value, each.value) for value, each in zip(values, copies, strict=True))
                yield from (replace(each, value=value) for value, each in zip(values, copies, strict=True))
            elif _differs(stmt, own):
                yield from (walk.renamed((stmt,), copy)[0] for copy in names)
            else:
                yield walk.map_blocks(stmt, lambda inner: tuple(together(inner)))

    end = code.let("end", advanced(loop, round_down(trips(loop), factor)))
    with code.loop("first", loop.start, end, loop.step * factor) as first:
        code.emit(*(Assign(copy[loop.var], build.add(first, at * loop.step)) for at, copy in enumerate(names)))
        code.emit(*together(body))
    if not build.integer_value(build.eq(end, loop.stop)):
        code.emit(replace(loop, start=end))


def _differs(stmt: Stmt, own: dict[Var, None]) -> bool:
    """Whether each iteration needs its own copy of the whole statement."""
    if not (walk.reads(stmt).isdisjoint(own) and own.keys().isdisjoint(walk.writes(stmt))):
        return True
    return isinstance(stmt, For | While) and _leaves_apart(stmt.body, own)


def _leaves_apart(block: Block, own: dict[Var, None]) -> bool:
    """Whether the iterations could disagree on a `break` or `continue` of the loop with this body."""
    return any(
        (exits((stmt,), Break) or exits((stmt,), Continue))
        and (_differs(stmt, own) or any(_leaves_apart(inner, own) for inner in walk.blocks(stmt)))
        for stmt in block
    )


def _dependent(body: Block, own: dict[Var, None]) -> dict[Var, None]:
    """The variables whose values differ from one iteration to the next."""
    known = 0

    def visit(block: Block) -> None:
        for stmt in block:
            if _differs(stmt, own):
                own.update(walk.assigned_in([stmt]))
            else:
                for inner in walk.blocks(stmt):
                    visit(inner)

    while known < len(own):
        known = len(own)
        visit(body)
    return own
