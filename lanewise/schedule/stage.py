from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, partial

from lanewise.analysis.costs import own_cost
from lanewise.analysis.instances import Instances
from lanewise.analysis.liveness import without_dead_assignments
from lanewise.ir import Assign, Expr, Load, Select, Stmt, Store, Var, walk
from lanewise.program import Note, Program
from lanewise.schedule.ahead import Ahead
from lanewise.schedule.editing import (
    code_for,
    copied,
    find,
    may_change,
    named,
    nested,
    rewritten,
)
from lanewise.schedule.step import Count, LoopId, Loops, Name, Step, require

_MOST_OPERANDS, _LARGEST_INLINED = 8, 40


@dataclass(frozen=True)
class Stage(Step):
    """Computes ahead of a loop, into buffers, the operands that move `along` one loop and depend only on `axes`.

        for i:                                 for k: for j: packed[k, j] = f32(b[j, k])      # k@name, j@name
            for j: for k:              ->      for i:
                s += a[i, k] * f32(b[j, k])        for j: for k: s += a[i, k] * packed[k, j]

    The copy's loops nest in `order`, or else as the axes do. With `least_cost` it takes only terms that cost so many
    cycles, which need not load anything. Legal if the loop always computes the operands and never changes them.
    """

    loop: LoopId
    along: LoopId
    axes: Loops
    order: Loops = ()
    name: Name = "copy"
    least_cost: Count = 0

    def rewrite(self, program: Program) -> Program:
        loop, facts, code = find(program, self.loop), program.facts, code_for(program)
        order = self.order or self.axes
        is_listed = self.along in self.axes and sorted(order) == sorted(set(self.axes))
        require(is_listed, "unknown-loop", "`along` must be among the axes, and `order` must list each of them once")
        axes, memory = {id_: find(program, id_) for id_ in self.axes}, facts.memory(loop.var)
        innermost = max(axes.values(), key=lambda each: len(facts.around(each.var)))
        ahead = Ahead(program, code, loop, innermost, list(axes.values()), order)
        instances = cache(partial(Instances, loop, facts))

        @cache
        def is_steady(load: Load) -> bool:
            root = load.buffer.root
            if load.buffer in memory.local or may_change([load], memory.written - {root}, program.in_place):
                return False
            return root not in memory.written or not (self.least_cost or instances().is_overwritten(load))

        variables = {each.var for each in axes.values()}
        held: dict[Expr, Load] = {}
        temporaries: dict[Var, Expr] = {}

        def is_ready(expr: Expr) -> bool:
            is_known = all(var in variables or memory.is_invariant(var) for var in walk.variables(expr))
            return is_known and all(map(is_steady, walk.loads(expr)))

        def staged(expr: Expr) -> Expr:
            whole = walk.substitute(expr, temporaries) if temporaries else expr
            loads, parts = walk.loads(whole), walk.subexpressions(whole)
            is_worth = sum(map(own_cost, parts)) >= self.least_cost if self.least_cost else loads
            if not is_worth or axes[self.along].var not in walk.variables(whole):
                return expr
            if is_ready(whole):
                if whole not in held:
                    require(len(held) < _MOST_OPERANDS, "too-large", f"it has more than {_MOST_OPERANDS} operands")
                    loc = loads[0].loc if loads else innermost.loc
                    held[whole] = replace(ahead.scratch.element("packed", expr.type), loc=loc)
                return held[whole]
            return expr if isinstance(expr, Select) else walk.map_operands(expr, staged)

        writes = Counter(var for stmt in walk.statements(innermost.body) for var in walk.writes(stmt))
        stmts: list[Stmt] = []
        for stmt in innermost.body:
            if self.least_cost and isinstance(stmt, Assign) and writes[stmt.target] == 1:
                value = walk.substitute(stmt.value, temporaries)
                if is_ready(value) and len(walk.subexpressions(value)) <= _LARGEST_INLINED:
                    temporaries[stmt.target] = value
                    stmts.append(stmt)
                    continue
            stmts.append(walk.map_expressions(stmt, staged) if isinstance(stmt, Assign | Store) else stmt)
        live = facts.live_after(innermost.var) | facts.exposed(innermost.var)
        body = without_dead_assignments(tuple(stmts), frozenset(live)) if temporaries else tuple(stmts)
        require(held, "no-operand", f"nothing that {named(innermost)} always loads depends on just those loops")
        stores = tuple(Store(element.buffer, element.indices, expr, element.loc) for expr, element in held.items())
        copy = copied(nested(ahead.nest, stores), self.name, code)
        program = rewritten(program, innermost, (replace(innermost, body=body),), keeps_dependences=True)
        program = ahead.filled_by(copy, program)
        reason = f"A costly term is computed into a buffer, ahead of {named(loop)}"
        return program.noting(Note(self.along, "hoist", "precomputed", reason)) if self.least_cost else program
