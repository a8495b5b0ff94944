"""Resolves each name in a kernel and its helpers to its object, in the scope of the function that uses it."""

import ast
import builtins
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from lanewise.decorator.bindings import UNBOUND, Bindings, closure
from lanewise.decorator.bytecode import assigns_global
from lanewise.decorator.definition import LOST, Definition, names_in, read
from lanewise.decorator.objects import TYPE_NAMES, builtin_name, number_text, table_text
from lanewise.frontend.tables import MOST_ELEMENTS
from lanewise.limits import Limits

_TABLES = (np.ndarray, tuple, list)


class Symbol(NamedTuple):
    """A helper, or a constant's text, with the name that it is used by."""

    name: str
    value: FunctionType | str


class Refusal(NamedTuple):
    message: str


# A string is a name that the compiler is left to judge: one of the language's own, a size, or a mistake.
Meaning = Symbol | Refusal | str


@dataclass
class Function:
    definition: Definition
    namespace: dict[str, Any]
    variables: set[str]
    in_annotations: dict[ast.Name, Meaning] = field(default_factory=dict)
    in_body: dict[ast.Name, Meaning] = field(default_factory=dict)

    @property
    def uses(self) -> dict[ast.Name, Meaning]:
        return self.in_annotations | self.in_body


@dataclass
class Program:
    functions: dict[Symbol, Function] = field(default_factory=dict)  # the kernel is the first
    sizes: frozenset[str] = frozenset()
    bindings: Bindings = field(default_factory=Bindings)
    incomplete: bool = False  # it uses a name that its file has yet to define


def resolve(kernel: FunctionType, sizes: frozenset[str] | None = None) -> Program:
    """Given the `sizes` that an earlier call found, they stay the kernel's sizes, so that its signature is stable."""
    program = Program()
    pending = [Symbol(kernel.__name__, kernel)]
    for symbol in pending:
        if isinstance(symbol.value, FunctionType) and symbol not in program.functions:
            scope = _Scope(program, symbol.value, None if program.functions else sizes)
            if not program.functions:
                program.sizes = frozenset(scope.sizes)
            program.functions[symbol] = scope.function
            pending += (meaning for meaning in scope.function.uses.values() if isinstance(meaning, Symbol))
    return program


class _Scope:
    def __init__(self, program: Program, python: FunctionType, known_sizes: frozenset[str] | None) -> None:
        self._program, self._python = program, python
        self._definition = definition = read(python, program.bindings.code(python))
        body = definition.node.body
        variables = {name.id for name in names_in(*body) if not isinstance(name.ctx, ast.Load)}
        variables |= {each.arg for each in ast.walk(definition.node.args) if isinstance(each, ast.arg)}
        self.function = Function(definition, python.__globals__, variables)
        self.sizes: set[str] = set()
        for annotation in definition.annotations:
            for name in names_in(annotation):
                is_type = name is _element_type(annotation)
                self.function.in_annotations[name] = self._type(name) if is_type else self._extent(name, known_sizes)
        # The compiler refuses `np.exp(x)`, and says what to write.
        dotted = {part.value for statement in body for part in ast.walk(statement) if isinstance(part, ast.Attribute)}
        for name in names_in(*body):
            if name.id not in variables:
                is_module = name in dotted and not isinstance(self._lookup(name, Bindings()), _TABLES)
                self.function.in_body[name] = name.id if name.id in self.sizes or is_module else self._meaning(name)

    def _meaning(self, name: ast.Name) -> Meaning:
        if isinstance(value := self._value(name), _TABLES):
            if isinstance(value, np.ndarray) and value.size > MOST_ELEMENTS:
                return Refusal(f"`{name.id}` has more than a table's {MOST_ELEMENTS} elements; pass it as a buffer")
            if text := table_text(value):
                if len(text) > (limit := Limits.from_environment().source_bytes):
                    return Refusal(f"`{name.id}` is over the {limit} bytes of a source as text; pass it as a buffer")
                self._program.bindings.watch(value)
                return Symbol(name.id, text)
        return _meaning(name.id, value)

    def _type(self, name: ast.Name) -> Meaning:
        if (value := self._value(name)) is LOST:
            return Refusal(f"`{name.id}` is a variable of a function that has returned; use it in the body too")
        meaning = _meaning(name.id, value)
        if isinstance(meaning, str) and (meaning == name.id or meaning in TYPE_NAMES):
            return meaning
        return Refusal(f"`{name.id}` is {_described(value)} here, which is not a type")

    def _extent(self, name: ast.Name, known_sizes: frozenset[str] | None) -> Meaning:
        # Looked up aside: a variable that is called like a size may change without a compile.
        is_number = number_text(self._lookup(name, Bindings())) is not None
        is_size = not is_number if known_sizes is None else name.id in known_sizes
        if is_size:
            self.sizes.add(name.id)
            return name.id
        if not is_number:
            return Refusal(f"`{name.id}` was a number when the kernel was defined, and no longer is")
        return _meaning(name.id, self._value(name))

    def _lookup(self, name: ast.Name, bindings: Bindings) -> object:
        if name in self._definition.given:
            return self._definition.given[name]
        return bindings.lookup(self._python, self._definition.mangled(name.id))

    def _value(self, name: ast.Name) -> object:
        value, key = self._lookup(name, self._program.bindings), self._definition.mangled(name.id)
        if key in closure(self._python):
            self._program.incomplete |= value is UNBOUND
        elif key not in self._python.__globals__:
            self._program.incomplete |= assigns_global(self._definition.scopes[0], key)
        return value


def _element_type(annotation: ast.expr) -> ast.expr:
    """The `f32` of `f32[R, C].align(16)`."""
    while isinstance(annotation, ast.Subscript | ast.Attribute | ast.Call):
        annotation = annotation.func if isinstance(annotation, ast.Call) else annotation.value
    return annotation


def _meaning(name: str, value: object) -> Meaning:
    if value is UNBOUND or value is vars(builtins).get(name, UNBOUND):
        return name
    if spelling := builtin_name(value):
        return spelling
    if isinstance(value, FunctionType) and value.__code__.co_name.isidentifier():
        return Symbol(name, value)
    if text := number_text(value):
        return Symbol(name, text)
    return Refusal(
        f"`{name}` is {_described(value)} here; a kernel can use only numbers, tables of them, helpers written with "
        "a plain def, and the functions and types that the kernel language has"
    )


def _described(value: object) -> str:
    name = getattr(value, "__name__", None)
    return f"the {type(value).__name__} `{name}`" if isinstance(name, str) else f"of type {type(value).__name__}"
