"""Looks names up as Python does, and remembers where, so that a call can cheaply tell if one was rebound."""

from collections.abc import Callable
from operator import is_
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np

UNBOUND = object()


class Bindings:
    def __init__(self) -> None:
        self._entries: dict[tuple[int, str], tuple[dict[str, Any], str, object]] = {}
        self._cells: dict[int, tuple[CellType, object]] = {}
        self._codes: dict[FunctionType, CodeType] = {}
        self._tables: dict[int, Callable[[], bool]] = {}

    def watch(self, table: object) -> None:
        """An array or a list can change without being rebound."""
        if isinstance(table, np.ndarray):
            state = table.dtype, table.shape, table.tobytes()
            self._tables[id(table)] = lambda: (table.dtype, table.shape, table.tobytes()) == state
        elif isinstance(table, list):
            items = table.copy()
            self._tables[id(table)] = lambda: len(table) == len(items) and all(map(is_, table, items))
        for item in table if isinstance(table, tuple | list) else ():
            self.watch(item)

    @property
    def functions(self) -> list[FunctionType]:
        """Those whose code was asked for."""
        return list(self._codes)

    def code(self, function: FunctionType) -> CodeType:
        return self._codes.setdefault(function, function.__code__)

    def lookup(self, function: FunctionType, name: str) -> object:
        """From the function's closure, its globals or its built-ins."""
        if cell := closure(function).get(name):
            return self._cells.setdefault(id(cell), (cell, contents(cell)))[-1]
        value = self._entry(function.__globals__, name)
        builtins = function.__builtins__  # type: ignore[attr-defined, unused-ignore]
        return self._entry(builtins, name) if value is UNBOUND else value

    def attribute(self, owner: object, name: str) -> object:
        """One that the object holds itself, as a module does its globals."""
        return self._entry(getattr(owner, "__dict__", {}), name)

    def hold(self) -> bool:
        """Whether every lookup would still find the same object, unchanged. Each call of a kernel pays for this."""
        for namespace, name, value in self._entries.values():
            if namespace.get(name, UNBOUND) is not value:
                return False
        for cell, value in self._cells.values():
            if contents(cell) is not value:
                return False
        for function, code in self._codes.items():
            if function.__code__ is not code:
                return False
        for is_unchanged in self._tables.values():  # noqa: SIM110 (a generator takes twice as long)
            if not is_unchanged():
                return False
        return True

    def _entry(self, namespace: dict[str, Any], name: str) -> object:
        return self._entries.setdefault((id(namespace), name), (namespace, name, namespace.get(name, UNBOUND)))[-1]


def closure(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return UNBOUND
