"""Reads an element once where a loop's body names it several times. LLVM does not merge loads that have masks."""

from collections import Counter
from collections.abc import Collection, Container
from functools import partial

from lanewise.analysis.access import guarded_loads, is_direct
from lanewise.ir import Assign, Block, Buffer, Expr, If, Load, Op, Opcode, Stmt, Var, While, walk
from lanewise.ir.builder import Code

_MOST_HELD = 16  # more would not stay in registers


def with_shared_loads(code: Code, body: Block, aliases: Container[frozenset[Buffer]]) -> Block:
    """`aliases` are the pairs of buffers that may be one array."""
    parts = walk.expressions(body)
    if any(isinstance(part, Op) and part.code is Opcode.WORD for part in parts):  # its loads may become one
        return body
    counts = Counter(part for part in parts if isinstance(part, Load))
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
        for stmt in block:
            operands = () if isinstance(stmt, While) else walk.operands(stmt)
            found = [load for load in walk.loads(*operands) if load in repeated]
            certain = Counter(found) - Counter(guarded_loads(*operands)) if found else ()
            for load in certain:
                if load not in known:
                    known[load] = code.fresh("element", load.type)
                    result.append(Assign(known[load], load))
            shared = walk.map_expressions(stmt, read) if found else stmt
            result.append(walk.map_blocks(shared, partial(visit, inherited=known if isinstance(stmt, If) else {})))
            changed, stored = walk.assigned_in([stmt]), walk.stored_in([stmt])
            known = {load: var for load, var in [*known.items()][-_MOST_HELD:] if survives(load, changed, stored)}
        return tuple(result)

    return visit(body, {}) if repeated else body
