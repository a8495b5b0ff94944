from dataclasses import dataclass, replace
from typing import Annotated

from annotated_types import MaxLen

from lanewise.analysis.access import sites
from lanewise.ir import Buffer, Define, Expr, If, Slice, Var, build, printer, walk
from lanewise.ir.folding import folded, with_known_branches
from lanewise.ir.layouts import map_accesses, with_layout
from lanewise.program import Note, Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import code_for, copied, find, require_no_new_sums, rewritten, substituted
from lanewise.schedule.step import LoopId, Name, Step, require, required


@dataclass(frozen=True)
class Pin(Step):
    """Gives a copy of a loop to the calls in which all of these integer arguments, such as strides, are 1.

        for i: y[i * inc] = A      ->      if inc == 1:
                                               for i: y[i] = A      # i@name
                                           else:
                                               for i: y[i * inc] = A

    Legal unless a floating-point total would become a reduction.
    """

    loop: LoopId
    arguments: Annotated[tuple[LoopId, ...], MaxLen(16)]
    name: Name = "unit"

    def rewrite(self, program: Program) -> Program:
        loop, code, kernel = find(program, self.loop), code_for(program), program.kernel
        require(self.arguments, "no-operand", "no argument is named")
        integers = {var.name: var for var in (*kernel.scalars, *kernel.sizes) if var.type.is_integer}
        pinned = [required(integers.get(x), "no-operand", f"there is no integer {x!r:.80}") for x in self.arguments]
        ones: dict[Var, Expr] = {var: build.const(1, var.type) for var in pinned}
        local, seen = program.facts.memory(loop.var).local, dict[Buffer, Buffer]()
        for buffer in dict.fromkeys(site.access.buffer for site in sites(loop.body)):
            if buffer not in local and not walk.variables(*buffer.strides).isdisjoint(ones):
                whole = Slice(buffer, (build.ZERO,) * len(buffer.shape), (1,) * len(buffer.shape))
                view = with_layout(buffer, lambda expr: folded(walk.substitute(expr, ones)))
                seen[buffer] = replace(view, name=code.fresh(buffer.name).name, origin=whole, align=0, contents=())
        copy = map_accesses(copied((loop,), self.name, code), lambda x: (seen.get(x.buffer, x.buffer), x.indices))
        guard = build.all_of(build.eq(var, 1) for var in ones)
        copy = with_known_branches(substituted(copy, ones))
        require_no_new_sums(loop, copy)
        branch = If(guard, (*map(Define, seen.values()), *copy), (loop,), loop.loc)
        program = rewritten(paying_for(program, (loop,), 1), loop, (branch,), keeps_dependences=True)
        reason = f"Calls with {printer.expression(guard)} take code of their own"
        return program.noting(Note(loop.label, "specialize", "unit-stride", reason, {"copy": self.name}, guard=guard))
