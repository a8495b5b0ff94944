"""Candidates from the policy: what it plans for the given sizes, or for a machine that differs in one respect."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from itertools import takewhile
from random import Random
from typing import Any

from lanewise import ir
from lanewise.cpu.machine import Machine
from lanewise.cpu.pipeline import passes
from lanewise.options import Options
from lanewise.passes.manager import run_passes
from lanewise.passes.shared import analyse
from lanewise.program import Program
from lanewise.schedule import STEPS, Blocked
from lanewise.schedule.replay import Draft, parsed_step, scheduled
from lanewise.tune.steps import Steps


class Planner:
    def __init__(self, kernel: ir.Kernel, options: Options, machine: Machine, sizes: Mapping[str, int]) -> None:
        self._machine = machine
        self._plain = analyse(kernel, options)
        self._hinted = analyse(kernel, replace(options, sizes=dict(sizes)))
        self._unscheduled = _up_to_schedule(self._plain, machine, inclusive=False)

    def plans(self, rng: Random) -> Iterator[Callable[[], Steps | None]]:
        """Each is made when called, so that the search can watch its clock in between."""
        yield partial(_planned, self._hinted, self._machine)
        for factor in (2, 4):
            pairs = [
                (program, each) for program in (self._hinted, self._plain) for each in _varied(self._machine, factor)
            ]
            yield from (partial(_planned, *pair) for pair in rng.sample(pairs, len(pairs)))

    def legal(self, steps: Steps) -> Steps | None:
        """The steps in the compiler's own spelling, less those whose loops are gone. None if another is illegal."""

        def take(draft: Draft) -> None:
            for number, step in enumerate(steps, 1):
                try:
                    draft.take(parsed_step(step, number, STEPS))
                except Blocked as blocked:
                    if blocked.blocker.code != "unknown-loop":
                        raise

        try:
            return [dict(step) for step in scheduled(self._unscheduled, take, STEPS).steps]
        except Blocked:
            return None


def _up_to_schedule(program: Program, machine: Machine, *, inclusive: bool) -> Program:
    every = passes(machine)
    count = len(list(takewhile(lambda each: each.name != "schedule", every)))
    return run_passes(every[: count + inclusive], program)


def _planned(program: Program, machine: Machine) -> Steps | None:
    with suppress(Exception):  # the policy owes nothing to a machine that does not exist
        return [dict(step) for step in _up_to_schedule(program, machine, inclusive=True).steps]
    return None


def _varied(machine: Machine, factor: int) -> Iterator[Machine]:
    for field in fields(machine):
        value = getattr(machine, field.name)
        if isinstance(value, int):
            others = [not value] if isinstance(value, bool) else [value * factor, max(value // factor, 1)]
            changes: list[dict[str, Any]] = [{field.name: other} for other in others]
            yield from (replace(machine, **change) for change in changes)
