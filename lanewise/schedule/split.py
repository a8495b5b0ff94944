from dataclasses import dataclass, replace

from lanewise.analysis.facts import source_name
from lanewise.ir.loops import made_id, strip_mined, with_steady_bounds
from lanewise.program import Program
from lanewise.schedule.editing import code_for, find, require_no_break, rewritten
from lanewise.schedule.step import Factor, LoopId, Name, Step


@dataclass(frozen=True)
class Split(Step):
    """Cuts a loop into blocks. The loop over one block keeps the id.

        for i in range(N): A      ->      for block in range(ceil(N / factor)):      # i@name
                                              for i in range(block * factor, ...): A

    Legal unless the loop has a `break`.
    """

    loop: LoopId
    factor: Factor
    name: Name = "block"

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        require_no_break(loop)
        lead, steady = with_steady_bounds(loop, code.fresh)
        blocks, inner = strip_mined(steady, self.factor, code.fresh(f"{source_name(loop.var)}_{self.name}"))
        outer = replace(blocks, body=(inner,), label=made_id(loop.label, self.name))
        program = rewritten(program, loop, (*lead, outer), keeps_dependences=True)
        program.facts.note_blocks(outer.var, of=steady)
        return program
