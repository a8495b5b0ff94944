from dataclasses import dataclass, replace

from lanewise.analysis.facts import source_name
from lanewise.ir import Expr, For, Op, Opcode, build, walk
from lanewise.ir.layouts import map_layouts
from lanewise.ir.loops import ceil_div, is_positive, made_id, with_steady_bounds
from lanewise.program import Program
from lanewise.schedule.editing import code_for, find, is_known_ahead, named, require_no_break, rewritten, substituted
from lanewise.schedule.step import LoopId, Name, Step, required


@dataclass(frozen=True)
class Delinearize(Step):
    """Takes the divisions that `coalesce` made out of a loop, or a piece of one, by running it a row at a time.

        for j in range(a, b):                 for row in range(a // W, ceil(b / W)):      # j@name
            A(j, j // W, j % W)      ->           for j in the row's part of range(W): A(row * W + j, row, j)

    Legal unless the loop has a `break`.
    """

    loop: LoopId
    name: Name = "rows"

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        require_no_break(loop)
        memory = program.facts.memory(loop.var)
        quotients = (x for x in walk.expressions(loop.body) if isinstance(x, Op) and x.code is Opcode.QUOT)
        divisors = (x.args[1] for x in quotients if x.args[0] == loop.var and loop.step == 1)
        found = (each for each in divisors if is_positive(each) and is_known_ahead(memory, each))
        by = required(next(found, None), "no-operand", f"nothing divides the variable of {named(loop)}")
        lead, steady = with_steady_bounds(loop, code.fresh)
        row, column = (code.fresh(source_name(loop.var)) for _ in range(2))
        parts: dict[Expr, Expr] = {build.op(Opcode.QUOT, loop.var, by): row, build.op(Opcode.REM, loop.var, by): column}

        def undivided(expr: Expr) -> Expr:
            return parts.get(expr, expr) if isinstance(expr, Op) and expr.args[0] == loop.var else expr

        first = build.mul(row, by)
        body = map_layouts(walk.rewrite_block(loop.body, undivided), lambda expr: walk.rewrite(expr, undivided))
        start, stop = build.maximum(build.sub(steady.start, first), 0), build.minimum(build.sub(steady.stop, first), by)
        body = substituted(body, {loop.var: build.add(first, column)})
        inner = replace(loop, var=column, start=start, stop=stop, body=body, length=None)
        rows = build.quot(steady.start, by), ceil_div(steady.stop, by)
        outer = For(row, *rows, 1, (inner,), made_id(loop.label, self.name), loop.loc)
        return rewritten(program, loop, (*lead, outer))
