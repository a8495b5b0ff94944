"""Reads an element once where a loop's body names it several times, and not at all where it has just stored it.

LLVM does not merge loads that have masks, and a load waits long for a store that has one or straddles two lines.
"""

from collections import Counter
from collections.abc import Collection, Container
from dataclasses import replace
from functools import partial
from itertools import islice

from lanewise.analysis.access import guarded_loads, is_direct
from lanewise.ir import Assign, Block, Buffer, Expr, If, Load, Op, Opcode, Stmt, Store, Var, While, build, walk
from lanewise.ir.builder import Code

_MOST_HELD = 16  # more would not stay in registers


def with_shared_loads(code: Code, body: Block, aliases: Container[frozenset[Buffer]]) -> Block:
    """`aliases` are the pairs of buffers that may be one array."""
    parts = walk.expressions(body)
    if any(isinstance(part, Op) and part.code is Opcode.WORD for part in parts):  # its loads may become one
        return body
    counts = Counter(part for part in parts if isinstance(part, Load))
    counts.update(each for stmt in walk.statements(body) if isinstance(stmt, Store) and (each := _cell(stmt)) in counts)
    repeated = {load: walk.variables(load) for load, count in counts.items() if count > 1 and is_direct(load)}

    def survives(load: Load, changed: Collection[Var], stored: set[Buffer]) -> bool:
        root = load.buffer.root
        return repeated[load].isdisjoint(changed) and not any(
            other is root or frozenset((root, other)) in aliases for other in stored
        )

    def visit(block: Block, inherited: dict[Load, Var]) -> Block:
        known = dict(inherited)

        def read(expr: Expr) -> Expr:
            return known[expr] if isinstance(expr, Load) and expr in known else walk.map_operands(expr, read)

        result: list[Stmt] = []
        for at, stmt in enumerate(block):
            operands = () if isinstance(stmt, While) else walk.operands(stmt)
            found = [load for load in walk.loads(*operands) if load in repeated]
            certain = Counter(found) - Counter(guarded_loads(*operands)) if found else ()
            for load in certain:
                if load not in known:
                    known[load] = code.fresh("element", load.type)
                    result.append(Assign(known[load], load))
            shared = walk.map_expressions(stmt, read) if found else stmt
            written: dict[Load, Var] = {}
            if isinstance(shared, Store) and (cell := _cell(shared)) in repeated and _is_read(cell, block[at + 1 :]):
                written[cell] = code.fresh("element", cell.type)
                result.append(Assign(written[cell], shared.value))
                shared = replace(shared, value=written[cell])
            result.append(walk.map_blocks(shared, partial(visit, inherited=known if isinstance(stmt, If) else {})))
            changed, stored = walk.assigned_in([stmt]), walk.stored_in([stmt])
            known = {load: var for load, var in [*known.items()][-_MOST_HELD:] if survives(load, changed, stored)}
            known |= written
        return tuple(result)

    return visit(body, {}) if repeated else body


def reloads(body: Block) -> bool:
    """Whether it loads an element that it has just stored."""
    return any(isinstance(stmt, Store) and _is_read(_cell(stmt), body[at + 1 :]) for at, stmt in enumerate(body))


def _cell(store: Store) -> Load:
    return build.load(store.buffer, *store.indices)


def _is_read(cell: Load, block: Block) -> bool:
    return cell in walk.expressions(islice(block, _MOST_HELD))
