from dataclasses import dataclass, replace

from lanewise.analysis.access import sure_loads, written_as
from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Assign, For, If, Load, Store, build, walk
from lanewise.ir.loops import advanced, trips, with_steady_bounds
from lanewise.program import Note, Program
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

FARTHEST_FORWARDED = 4


@dataclass(frozen=True)
class Forward(Step):
    """Keeps in variables what a loop stores and loads again within four iterations.

        for i in range(1, N):                     last = y[0]
            y[i] = y[i - 1] * a + x[i]      ->    for i in range(1, N): last = last * a + x[i]; y[i] = last

    Legal if each iteration makes the store and the farthest load, and no other statement stores to that buffer.
    """

    loop: LoopId

    def rewrite(self, program: Program) -> Program:
        loop, code = find(program, self.loop), code_for(program)
        require_no_jumps(loop)
        require_no_checks(loop)
        memory = program.facts.memory(loop.var)
        stores = (stmt for stmt in loop.body if isinstance(stmt, Store))
        found = {store.buffer: ages for store in stores if (ages := _ages(store, memory))}
        require(found, "no-operand", f"{named(loop)} does not always load what it has just stored")
        lead, steady = with_steady_bounds(loop, code.fresh)
        body, starts = list(loop.body), list[Assign]()
        for buffer, ages in found.items():
            at, store = next((at, s) for at, s in enumerate(body) if isinstance(s, Store) and s.buffer is buffer)
            held = [code.fresh(buffer.name, buffer.dtype) for _ in range(max(ages.values()))]
            for age, var in enumerate(held, 1):
                then = {loop.var: advanced(steady, build.const(-age))}
                starts.append(Assign(var, walk.substitute(build.load(buffer, *store.indices), then)))
            is_read_later = any(part in ages for part in walk.expressions(body[at + 1 :]))
            newest = code.fresh(buffer.name, buffer.dtype) if is_read_later or len(held) > 1 else held[0]
            body[at : at + 1] = Assign(newest, store.value, store.loc), replace(store, value=newest)
            body += (
                Assign(a, b, store.loc) for a, b in reversed([*zip(held, [newest, *held], strict=False)]) if a != b
            )
            body = list(walk.with_loads(body, {load: held[age - 1] for load, age in ages.items()}))
        block = (*lead, If(build.gt(trips(steady), 0), (*starts, replace(steady, body=tuple(body)))))
        first = written_as(next(load for ages in found.values() for load in ages))
        note = Note(loop.label, "forward", "recurrence", f"{first} is kept in a register, and not loaded")
        return rewritten(program, loop, block).noting(note)


def _ages(store: Store, memory: LoopMemory) -> dict[Load, int]:
    """The loads that read what the store wrote a few iterations ago, and how many."""
    loop, sites = memory.loop, memory.by_root[store.buffer.root]
    parts = [Polynomial.of(index).split(loop.var) for index in store.indices]
    if sum(site.writes for site in sites) > 1 or store.buffer in memory.local:
        return {}
    if not all(each and each[0].constant is not None and is_known_ahead(memory, *each[1].atoms) for each in parts):
        return {}
    places = {tuple(_subscripts(store, loop, age)): age for age in range(1, FARTHEST_FORWARDED + 1)}
    loads = [site.access for site in sites if isinstance(site.access, Load) and site.access.buffer is store.buffer]
    ages = {load: age for load in loads if (age := places.get(tuple(map(Polynomial.of, load.indices))))}
    # The elements between the farthest load and the store are then in the buffer too.
    farthest = max((ages.get(load, 0) for load in sure_loads(loop.body)), default=0) if len(places) > 1 else 0
    return {load: age for load, age in ages.items() if age <= farthest}


def _subscripts(store: Store, loop: For, age: int) -> list[Polynomial]:
    then = {loop.var: build.sub(loop.var, age * loop.step)}
    return [Polynomial.of(walk.substitute(index, then)) for index in store.indices]
