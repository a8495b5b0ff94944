"""Runs a list of passes, and shows each one's result to whoever is watching."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from lanewise.program import Program

Observer: TypeAlias = Callable[[str, Program], None]

_OBSERVERS: ContextVar[tuple[Observer, ...]] = ContextVar("observers", default=())


class Pass(NamedTuple):
    name: str
    run: Callable[[Program], Program]


def run_passes(passes: Iterable[Pass], program: Program) -> Program:
    for name, run in passes:
        program = run(program)
        if program.history:
            program = recorded(name, program)
        for observer in _OBSERVERS.get():
            observer(name, program)
    return program


def recorded(name: str, program: Program) -> Program:
    return replace(program, history=(*program.history, (name, program)))


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Calls `observer` with the name and the result of each pass that this thread runs."""
    token = _OBSERVERS.set((*_OBSERVERS.get(), observer))
    try:
        yield
    finally:
        _OBSERVERS.reset(token)
