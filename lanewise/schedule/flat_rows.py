"""Views in which a buffer's rows are one long row."""

from dataclasses import replace

from lanewise.analysis.access import Access
from lanewise.analysis.dependences import LoopMemory
from lanewise.ir import Buffer, Define, Expr, build, views
from lanewise.ir.builder import Code
from lanewise.program import Program
from lanewise.schedule.editing import look_up, rewritten


class FlatRows:
    """The views are defined ahead of the outermost loop, whose `memory` this is."""

    def __init__(self, code: Code, memory: LoopMemory) -> None:
        self.code, self.memory = code, memory
        self.views: dict[Buffer, Buffer] = {}

    def place(self, access: Access) -> tuple[Buffer, tuple[Expr, ...]]:
        """Of the access in a view with its last two axes as one; in its own buffer, if that has no such view."""
        buffer, indices, rank = access.buffer, access.indices, len(access.indices)
        if rank < 2 or buffer.strides[-2:] != (buffer.shape[-1], build.ONE) or buffer in self.memory.local:
            return buffer, indices
        if buffer not in self.views:
            groups = [*([axis] for axis in range(rank - 2)), [rank - 2, rank - 1]]
            self.views[buffer] = replace(views.collapsed(buffer, groups).buffer, name=self.code.fresh(buffer.name).name)
        return self.views[buffer], (*indices[:-2], build.add(build.mul(indices[-2], buffer.shape[-1]), indices[-1]))

    def defined_in(self, program: Program, outermost: str) -> Program:
        top = look_up(program, outermost)
        return rewritten(program, top, (*map(Define, self.views.values()), top), keeps_dependences=True)
