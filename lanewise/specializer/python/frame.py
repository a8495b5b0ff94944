"""The state of a specialization, and of each function call within it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import NamedTuple

from lanewise.decorator.bindings import Bindings
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Abandoned, Raises, Refusal
from lanewise.specializer.code.tree import Group, Leave, Place
from lanewise.specializer.numpy import memory
from lanewise.specializer.numpy.values import Array, Number, Stream, Value, arrays_in, mapped
from lanewise.specializer.python import joins
from lanewise.specializer.python.joins import REFUSED, Edge, Join, Names, Slots
from lanewise.specializer.python.source import Source


class Exit(NamedTuple):
    """One way for the whole call to end: with a value, or with an exception and its arguments."""

    site: Group  # for the statements that hand the value to the caller
    value: Value
    error: type[BaseException] | None


@dataclass
class Program:
    builder: Builder
    bindings: Bindings
    outside: Callable[[object, str], Value]  # the value of a global, by its name
    run: Callable[[Frame, list[ast.stmt]], None]  # statements hold expressions, and calls in those hold statements
    body: Group
    exits: list[Exit] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    calls: list[ast.AST] = field(default_factory=list)  # the functions that are being inlined

    def leave(self, value: Value, error: type[BaseException] | None = None) -> None:
        for array in arrays_in(value):
            memory.require_current(self.builder, array.storage)
        self.exits.append(Exit(self.builder.emit(Group(self.builder.place)), value, error))
        self.builder.emit(Leave(self.builder.place, self.body))


@dataclass
class Jumps:
    """Where `break` and `continue` go."""

    on_break: Callable[[], None]
    on_continue: Callable[[], None]


@dataclass(eq=False)
class Frame:
    program: Program
    function: FunctionType  # whose globals it sees
    source: Source
    names: Names
    variables: frozenset[str]
    parent: Frame | None = None  # of an inner function
    is_library: bool = False  # its faults are shown at the user's call
    is_reached: bool = True
    on_return: Callable[[Value], None] = print
    returns: list[Edge] = field(default_factory=list)
    jumps: list[Jumps] = field(default_factory=list)
    carried: frozenset[str] = frozenset()
    slots: Slots | None = None
    uses: dict[str, int] = field(default_factory=dict)  # how often each name is read in the source

    @property
    def builder(self) -> Builder:
        return self.program.builder

    @contextmanager
    def at(self, node: ast.stmt | ast.expr | None = None) -> Iterator[Place]:
        """Records a refusal at this node, and writes the exit for an exception that is certain."""
        builder, outer = self.builder, self.builder.place
        builder.place = place = outer if self.is_library or node is None else self.source.place(node)
        try:
            yield place
        except Refusal as refusal:
            refusal.place = refusal.place or place
            self.program.refusals.append(refusal)
            raise Abandoned from None
        except Raises as raised:
            self.program.leave(tuple(self.program.outside(each, "") for each in raised.arguments), raised.error)
            raise Abandoned(is_reached=False) from None
        finally:
            builder.place = outer

    @contextmanager
    def carrying(self, names: frozenset[str]) -> Iterator[Join]:
        """Around a branch or a loop that sets these names for what follows it."""
        outer = self.carried, self.slots
        self.carried, self.slots = self.carried | names, self.slots or Slots(self.builder)
        try:
            yield Join(self.builder, self.slots)
        finally:
            self.carried, self.slots = outer

    def edge(self) -> list[Edge]:
        """The end of the present path, if a call can get there."""
        return [joins.edge(self.builder, self.names)] if self.is_reached else []

    def resume(self, join: Join, edges: list[Edge], live: frozenset[str]) -> None:
        self.is_reached = bool(edges)
        self.names = join.joined(edges, live) if edges else {}

    def bind(self, name: str, value: Value) -> None:
        builder = self.builder
        if isinstance(value, Stream):
            raise Refusal("an iterator cannot be given a name; write it in the `for` statement")
        is_plain = isinstance(value, Number) and all(map(builder.is_plain, value.parts))
        if isinstance(value, Number) and name in self.carried and self.slots and not is_plain:
            value = joins.in_slots(builder, self.slots, name, value)
        elif value is not REFUSED:
            value = mapped(value, lambda expr: builder.named(expr, name))
        if isinstance(value, Array) and self.uses.get(name, 0) > 1:
            memory.reused(builder, value)
        if isinstance(value, Array) and not self.is_library and builder.hints[value.storage.buffer.name] == "array":
            builder.hints[value.storage.buffer.name] = name
        self.names[name] = value
        self.names.pop(joins.is_set(name), None)

    def inner(self, names: Names) -> Frame:
        """The scope of a comprehension."""
        return replace(self, names=names, variables=frozenset(names), parent=self, carried=frozenset(), slots=None)
