from dataclasses import dataclass, replace

from lanewise.analysis.facts import source_name
from lanewise.analysis.reductions import COMBINERS, identity_of
from lanewise.ir import F32, F64, Assign, Stmt, build, walk
from lanewise.ir.loops import most_trips
from lanewise.program import Program
from lanewise.schedule.editing import code_for, find, named, require_no_jumps, rewritten
from lanewise.schedule.step import LoopId, Step, require

_FEW = 16  # additions, which lose little beside those of a part


@dataclass(frozen=True)
class Rfactor(Step):
    """Gives each iteration partial results of its own. The total of an f32 sum is an f64, unless they are few.

        for block:                        total = 0
            for k: s += A         ->      for block:
                                              part = 0
                                              for k: part += A
                                              total += part
                                          s += total

    Legal for sums, products, minima, maxima and bitwise folds, unless strict math keeps their order.
    """

    loop: LoopId

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        require_no_jumps(loop)
        folds = [each for each in program.facts[loop.var].reductions if each.kind in COMBINERS]
        require(folds, "no-reduction", f"{named(loop)} has no sum or other fold")
        is_ordered = program.strict and any(each.rounds for each in folds)
        require(not is_ordered, "strict-math", "strict math keeps the order")
        parts = {each.var: code.fresh(source_name(each.var), each.var.type) for each in folds}
        opening, merging, closing = list[Stmt](), list[Stmt](), list[Stmt]()
        for each in folds:
            var, part, combiner, loc = each.var, parts[each.var], COMBINERS[each.kind], each.updates[0].loc
            type_ = F64 if (each.kind, var.type) == ("sum", F32) and most_trips(loop) > _FEW else var.type
            total = code.variable(source_name(var), identity_of(each.kind, type_))
            opening.append(Assign(part, each.identity, loc))
            merging.append(Assign(total, build.op(combiner, total, build.cast(part, type_)), loc))
            closing.append(Assign(var, build.op(combiner, var, build.cast(total, var.type)), loc))
        factored = replace(loop, body=(*opening, *walk.renamed(loop.body, parts), *merging))
        return rewritten(program, loop, (*code.statements, factored, *closing), keeps_dependences=True)
