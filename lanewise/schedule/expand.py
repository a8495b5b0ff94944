from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby

from lanewise.analysis.facts import Blocker, source_name
from lanewise.analysis.liveness import exposed_in
from lanewise.ir import Assign, Block, For, Load, Stmt, Store, Var, While, walk
from lanewise.program import Program
from lanewise.schedule.editing import code_for, find, is_known_ahead, named, place_in, require_no_jumps, rewritten
from lanewise.schedule.scratch import Scratch, require_short_sums, restored, saved
from lanewise.schedule.step import Blocked, LoopId, Step, require


@dataclass(frozen=True)
class Expand(Step):
    """Gives each iteration its own element for the variables that an inner loop needs or lets live on.

        for c:                            for c:
            s = 0                             s[c] = 0
            for r: s += x[r, c]   ->          for r: s[c] += x[r, c]
            y[c] = s                          y[c] = s[c]

    Legal if no such variable passes from one iteration to the next, or out of the loop.
    """

    loop: LoopId
    across: LoopId

    def rewrite(self, program: Program) -> Program:
        loop, inner = find(program, self.loop), find(program, self.across)
        facts, code = program.facts, code_for(program)
        place_in(loop, inner)
        live = facts.exposed(inner.var) | facts.live_after(inner.var)
        variables = [var for var in walk.assigned_in(loop.body) if var in live]
        for var in variables:
            is_own = var not in facts.exposed(loop.var) and var not in facts.live_after(loop.var)
            require(is_own, "carried-variable", f"`{source_name(var)}` outlives an iteration of {named(loop)}")
        memory = facts.memory(loop.var)
        require(is_known_ahead(memory, loop.start), "varying-bounds", f"the start of {named(loop)} may change")
        for each in walk.statements(loop.body):
            if isinstance(each, For | While) and not walk.assigned_in(each.body).keys().isdisjoint(variables):
                if isinstance(each, While):
                    raise Blocked(Blocker("while-loop", "a `while` loop sets one of the variables"))
                require_no_jumps(each)
                require_short_sums(program, each, variables)
        in_layouts = walk.variables(*(part for view in memory.local for part in walk.layout(view)))
        require(in_layouts.isdisjoint(variables), "local-buffer", "a view's layout reads one of the variables")
        require_no_jumps(loop)
        scratch = Scratch(code, memory, [loop])
        held = {var: scratch.element(source_name(var), var.type) for var in variables}
        expanded = replace(loop, body=_expanded(loop.body, held))
        return rewritten(scratch.added_to(program), loop, (*code.statements, expanded))


def _expanded(block: Block, held: dict[Var, Load]) -> Block:
    """Between loops a value stays in its variable, unless one statement is all that uses it."""
    result: list[Stmt] = []
    for has_loops, group in groupby(block, lambda stmt: bool(walk.every_loop((stmt,)))):
        run = tuple(group)
        if has_loops:
            for stmt in run:
                stmt = walk.map_expressions(stmt, lambda expr: walk.substitute(expr, held))
                result.append(walk.map_blocks(stmt, lambda inner: _expanded(inner, held)))
            continue
        mentions = Counter(var for stmt in run for var in {*walk.reads(stmt), *walk.writes(stmt)} if var in held)
        if all(isinstance(stmt, Assign) for stmt in run) and max(mentions.values(), default=0) < 2:
            result += (_in_memory(stmt, held) for stmt in run if isinstance(stmt, Assign))
            continue
        changed = [var for var in walk.assigned_in(run) if var in held]
        needed = exposed_in((*run, *(saved(var, held[var]) for var in changed)))
        result += (restored(var, element) for var, element in held.items() if var in needed)
        result += (*run, *(saved(var, held[var]) for var in changed))
    return tuple(result)


def _in_memory(stmt: Assign, held: dict[Var, Load]) -> Stmt:
    value, element = walk.substitute(stmt.value, held), held.get(stmt.target)
    return Store(element.buffer, element.indices, value, stmt.loc) if element else replace(stmt, value=value)
