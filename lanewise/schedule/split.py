from dataclasses import dataclass, replace

from lanewise.analysis.facts import source_name
from lanewise.ir import Define, For, Var, build
from lanewise.ir.builder import Code
from lanewise.ir.loops import made_id, quotient, strip_mined, trips, with_steady_bounds
from lanewise.program import Program
from lanewise.schedule.editing import code_for, find, is_known_ahead, require_no_break, rewritten
from lanewise.schedule.step import Count, Factor, LoopId, Name, Step
from lanewise.schedule.triangles import hull


@dataclass(frozen=True)
class Split(Step):
    """Cuts a loop into blocks. The loop over one block keeps the id.

        for i in range(N): A      ->      for block in range(ceil(N / factor)):      # i@name
                                              for i in range(block * factor, ...): A

    With `room`, a block has fewer iterations where their inner loops and local buffers would together have more
    iterations and elements than that, but a sixteenth of `factor` at least. Legal unless the loop has a `break`.
    """

    loop: LoopId
    factor: Factor
    name: Name = "block"
    room: Count = 0

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        require_no_break(loop)
        lead, steady = with_steady_bounds(loop, code.fresh)
        shorter = self._fitting(loop, program, code) if self.room else None
        block = code.fresh(f"{source_name(loop.var)}_{self.name}")
        blocks, inner = strip_mined(steady, self.factor, block, shorter)
        outer = replace(blocks, body=(inner,), label=made_id(loop.label, self.name))
        program = rewritten(program, loop, (*lead, *code.statements, outer), keeps_dependences=True)
        program.facts.note_blocks(outer.var, of=steady)
        return program

    def _fitting(self, loop: For, program: Program, code: Code) -> Var | None:
        """None where `factor` is known to fit. What is not known ahead of the loop does not count."""
        lengths = [trips(hull(stmt, [loop])) for stmt in loop.body if isinstance(stmt, For)]
        lengths += (build.product(x.buffer.shape) for x in loop.body if isinstance(x, Define) and not x.buffer.origin)
        known = (each for each in lengths if is_known_ahead(program.facts.memory(loop.var), each))
        fitting = quotient(build.const(self.room), build.maximum(build.total(known), 1))
        size = build.minimum(build.maximum(fitting, max(self.factor // 16, 1)), self.factor)
        return None if size == build.const(self.factor) else code.variable("size", size)
