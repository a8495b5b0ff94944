"""What some consecutive iterations make of a loop's reductions, starting from nothing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lanewise import ir
from lanewise.analysis.reductions import Reduction
from lanewise.gpu.lower.context import Context
from lanewise.gpu.steps.slices import needs_flag
from lanewise.ir import Opcode, build, walk
from lanewise.schedule.partials import merged


class Partial:
    """It lives in `variables`: those of the reductions, which are `results`, and flags that a choice was made."""

    def __init__(self, context: Context, reductions: Sequence[Reduction]) -> None:
        self._reductions = reductions
        self._flags = {each.var: context.var("found", ir.BOOL) for each in reductions if needs_flag(each)}
        self.results = [var for each in reductions for var in each.variables]
        self.variables = [*self.results, *self._flags.values()]

    def cleared(self) -> ir.Block:
        neutral = {each.var: _neutral(each) for each in self._reductions}
        return tuple(ir.Assign(var, neutral.get(var, build.const(0, var.type))) for var in self.variables)

    def tracked(self, body: ir.Block) -> ir.Block:
        """The loop's body, which now sets the flags."""
        for var, flag in self._flags.items():
            body = walk.after_updates(body, var, ir.Assign(flag, build.TRUE))
        return body

    def merged(self, later: Mapping[ir.Var, ir.Expr], into: Mapping[ir.Var, ir.Var] | None = None) -> ir.Block:
        """Takes a later partial result into the results, or into other variables that stand for ours."""
        into, result = into or {var: var for var in self.results}, list[ir.Stmt]()
        for each in self._reductions:
            flag = self._flags.get(each.var)
            values = {into[var]: later[var] for var in each.variables}
            result.append(merged(replace(each, var=into[each.var]), values, later[flag] if flag else build.TRUE))
            if flag and flag in into:
                result.append(ir.Assign(into[flag], build.op(Opcode.OR, into[flag], later[flag])))
        return tuple(result)


def _neutral(reduction: Reduction) -> ir.Const:
    type_ = reduction.var.type
    if reduction.kind == "argmax":
        return build.const(-math.inf if type_.is_float else type_.lowest, type_)
    if reduction.kind == "argmin":
        return build.const(math.inf if type_.is_float else type_.highest, type_)
    return reduction.identity
