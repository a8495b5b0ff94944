"""The body that the lowering walks."""

from dataclasses import replace

from lanewise import ir
from lanewise.gpu.lower.context import Context
from lanewise.gpu.nests import views_folded
from lanewise.gpu.steps import Collapse
from lanewise.gpu.steps.placement import placement
from lanewise.ir import walk


def prepared(context: Context) -> ir.Block:
    """Views are folded, the helpers' sums are accurate, and the host works out the length of each collapsed loop."""

    def counted(block: ir.Block) -> ir.Block:
        return tuple(statement(walk.map_blocks(stmt, counted)) for stmt in block)

    def statement(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.For) and placement(context.program, stmt, Collapse):
            return replace(stmt, stop=context.count("count", stmt.stop, []))
        return stmt

    return counted(views_folded(walk.map_helpers(context.program.kernel.body, context.in_order)))
