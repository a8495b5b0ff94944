from dataclasses import dataclass, replace

from lanewise.analysis.access import written_as
from lanewise.analysis.instances import Instances
from lanewise.ir import Assign, Expr, Op, Opcode, Stmt, Store, build, walk
from lanewise.program import Program
from lanewise.schedule.editing import (
    code_for,
    find,
    is_known_ahead,
    named,
    require_no_checks,
    require_no_jumps,
    rewritten,
)
from lanewise.schedule.step import LoopId, Step, require
from lanewise.schedule.triangles import if_it_runs


@dataclass(frozen=True)
class Promote(Step):
    """Keeps in a variable an element that each iteration updates, where other steps have made that possible.

        for k: y[i] -= A(k)      ->      t = y[i]
                                         for k: t -= A(k)
                                         y[i] = t

    The updates keep their order and each rounding. Legal if no other access in the loop can reach the element.
    """

    loop: LoopId

    def rewrite(self, program: Program) -> Program:
        loop, facts, code = find(program, self.loop), program.facts, code_for(program)
        require_no_jumps(loop)
        require_no_checks(loop)
        memory = facts.memory(loop.var)
        is_straight = all(isinstance(stmt, Assign | Store) for stmt in loop.body)
        stores = [stmt for stmt in loop.body if isinstance(stmt, Store)]
        is_fixed = is_straight and len(stores) == 1 and is_known_ahead(memory, *stores[0].indices, *walk.operands(loop))
        require(is_fixed, "no-operand", f"{named(loop)} is not straight code that stores to one element")
        (store,), root = stores, stores[0].buffer.root
        element = replace(build.load(store.buffer, *store.indices), loc=store.loc)
        instances = Instances(loop, facts)
        written = next(site for site in instances.by_root[root] if site.writes)
        others = (site for site in instances.by_root[root] if not site.writes and site.access != element)
        is_met = any(instances.can_meet(written, site, lambda _: instances.inside_loops()) for site in others)
        is_aliased = any(program.in_place.may_be_one(root, other) for other in memory.by_root)
        require(not (is_met or is_aliased), "dependence", f"another access may reach {written_as(store)}")

        held = code.fresh(written_as(store), element.type)
        # Behind a bitcast the update is no reduction, so nothing regroups it.
        body: list[Stmt] = [
            Assign(held, _fenced(stmt.value), stmt.loc) if stmt is store else stmt for stmt in loop.body
        ]
        updates = replace(loop, body=walk.with_loads(body, {element: held}))
        block = Assign(held, element, store.loc), updates, replace(store, value=held)
        return rewritten(program, loop, if_it_runs(loop, block), keeps_dependences=True)


def _fenced(value: Expr) -> Expr:
    return Op(Opcode.BITCAST, (value,), value.type) if value.type.is_float else value
