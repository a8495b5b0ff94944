"""Takes the steps of a schedule: those that a policy drafts, or those that a user gives."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

from lanewise.analysis.access import by_root
from lanewise.analysis.facts import Blocker
from lanewise.errors import ScheduleError
from lanewise.ir import Block, For, Stmt, walk
from lanewise.ir.loops import is_aside, made_id
from lanewise.program import Note, Program
from lanewise.schedule.budget import Budget
from lanewise.schedule.step import Blocked, Step


class Draft:
    """A policy's schedule so far, with the program that it gives. The policy reads that, and only steps change it."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def loop(self, id_: str) -> For:
        found = self.program.facts.find(id_)
        assert found, id_
        return found

    def take(self, *steps: Step) -> None:
        """Raises Blocked."""
        for step in steps:
            result = step.apply(self.program)
            if isinstance(result, Blocker):
                raise Blocked(result)
            self.program = result

    def tries(self, *steps: Step) -> bool:
        """Takes all the steps, or none."""
        with self.attempt() as blockers:
            self.take(*steps)
        return not blockers

    @contextmanager
    def attempt(self) -> Iterator[list[Blocker]]:
        """Takes back the steps made inside if one of them is blocked. The list then holds what blocked it."""
        before, blockers = self.program, list[Blocker]()
        try:
            yield blockers
        except Blocked as blocked:
            self.program = before
            blockers.append(blocked.blocker)

    def missed(self, loop: For, kind: str, blocker: Blocker) -> None:
        self.program = self.program.noting(replace(Note.missed(loop.label, kind, blocker), is_aside=is_aside(loop)))


def scheduled(program: Program, policy: Callable[[Draft], None], kinds: Sequence[type[Step]]) -> Program:
    """Takes the steps of the option `schedule`, which may be of these kinds, or else those that the policy chooses."""
    draft = Draft(program := _prepared(program))
    if program.options.schedule is None:
        policy(draft)
        return draft.program
    budget = Budget(program.kernel.body)
    for number, given in enumerate(program.options.schedule, 1):
        try:
            draft.take(parsed_step(given, number, kinds))
            budget.charge(draft.program)
        except Blocked as blocked:
            why = f"{blocked.blocker.reason} [{blocked.blocker.code}]"
            raise ScheduleError(f"step {number} ({given['step']}) is not legal: {why}") from None
    return draft.program


def _prepared(program: Program) -> Program:
    """Gives ids to the compiler's own loops, and finds the outputs that may be streamed."""
    numbers, body = count(1), program.kernel.body

    def identified(block: Block) -> Block:
        return tuple(walk.map_blocks(labelled(stmt), identified) for stmt in block)

    def labelled(stmt: Stmt) -> Stmt:
        if isinstance(stmt, For) and not stmt.label:
            return replace(stmt, label=made_id("", str(next(numbers))))
        return stmt

    if not all(loop.label for loop in walk.every_loop(body)):
        program = program.with_body(identified(body))
    write_only = frozenset(root for root, sites in by_root(body).items() if root in program.outputs and len(sites) == 1)
    return program.changed(write_only=write_only)


def parsed_step(given: Mapping[str, Any], number: int, kinds: Sequence[type[Step]]) -> Step:
    """Raises ScheduleError, which names the step by its `number`."""
    from pydantic import ValidationError  # slow to import, and needed only here

    by_name = {kind.kind(): kind for kind in kinds}
    if given["step"] not in by_name:
        raise ScheduleError(f"step {number} is a {given['step']!r:.40}; this target has {', '.join(by_name)}")
    fields = json.dumps({name: value for name, value in given.items() if name != "step"})
    try:
        return _validator(by_name[given["step"]])(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place, why = ".".join(map(str, first["loc"])), first["msg"]
        if first["type"] == "predicate_failed":  # pydantic names only the function
            why = f"Input should be {'a power of two' if isinstance(first['input'], int) else 'an ASCII identifier'}"
        raise ScheduleError(f"step {number} ({given['step']}) has a bad field {place:.80}: {why}") from None


@cache
def _validator(kind: type[Step]) -> Callable[[str], Step]:
    from pydantic import TypeAdapter

    adapter = TypeAdapter(kind)
    return lambda text: adapter.validate_json(text, strict=True)
