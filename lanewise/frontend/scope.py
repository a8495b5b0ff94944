"""What each name in a function means at the statement that is being lowered."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

from lanewise.frontend import folding
from lanewise.frontend.arithmetic import Arithmetic
from lanewise.frontend.builder import Builder
from lanewise.frontend.flow import Flow
from lanewise.frontend.intervals import Interval
from lanewise.frontend.source import Node, Source
from lanewise.frontend.survey import Survey
from lanewise.frontend.unset import flag_of
from lanewise.frontend.values import Kind, Table, Value
from lanewise.ir import I64, Assign, Buffer, Call, Expr, Function, Kernel, Load, Op, Opcode, Var, walk
from lanewise.ir.labels import Labels
from lanewise.ir.views import LARGEST_EXTENT
from lanewise.status import Status

_LARGEST_LAYOUT_EXPRESSION = 32


class Helper(NamedTuple):
    function: Function
    results: tuple[Kind, ...]
    statuses: tuple[Status, ...]  # those that it can fail with; see failures.py


class Inlined(NamedTuple):
    """A helper that touches memory or returns nothing, with what lowering it on its own has settled."""

    node: ast.FunctionDef
    params: tuple[Var | Buffer, ...]
    sizes: tuple[Var, ...]
    results: tuple[Kind, ...]
    survey: Survey
    kinds: "Kinds"
    read_early: frozenset[ast.AST]
    integer_powers: set[Node]
    writes: bool  # whether it stores to a parameter


class Globals(Protocol):
    """The names that a file defines."""

    source: Source
    constants: dict[str, Value | Table]
    definitions: dict[str, ast.FunctionDef]

    def helper(self, name: str) -> Helper | Inlined: ...
    def inline(self, caller: "Scope", call: ast.Call, helper: Inlined, args: list[Value | Buffer]) -> list[Value]: ...


@dataclass
class Kinds:
    """The type of each variable so far: the promotion of all that it has been seen to hold."""

    of: dict[str, Kind] = field(default_factory=dict)
    widened: list[str] = field(default_factory=list)  # those whose earlier uses are now stale


class Scope:
    """The state of one pass over one function. One that is inlined writes into the body of its `caller`."""

    def __init__(
        self, module: Globals, survey: Survey, kinds: Kinds, *, in_kernel: bool = False, caller: "Scope | None" = None
    ) -> None:
        self.module, self.source, self.survey, self.kinds = module, module.source, survey, kinds
        self.in_kernel = in_kernel
        self.skips_dead_code = self.source.trusted or caller is not None  # an inlined helper has been checked whole
        self.builder: Builder = caller.builder if caller else Builder()
        self.arithmetic: Arithmetic = caller.arithmetic if caller else Arithmetic(self.source, self.builder)
        self.labels: Labels = caller.labels if caller else Labels()
        self.flow = Flow()
        self.sizes: dict[str, Var] = {}
        self.params: dict[str, Var | Buffer] = {}
        self.untouched: dict[Var, Expr] = {}  # the copies of assigned parameters that no statement so far has assigned
        self.fixed: dict[str, Expr] = {}  # sizes, and the parameters and loop variables that nothing assigns
        self.buffers: dict[str, Buffer] = {}
        self.ended_buffers: set[str] = set()
        self.variables_read: list[str] = []
        self.maybe_unset: dict[str, None] = {}  # the variables whose reads check that a loop has set them
        self.literal_buffers: set[Buffer] = set()  # tables whose elements behave as literals, and their views
        self.read_early: frozenset[ast.AST] = frozenset()  # in one statement with a helper that writes
        self.result_count: int | None = None
        self.replaying = False  # statements are being retyped out of order; see inference.py
        self._block_buffers: set[str] = set()
        self._meanings: dict[ast.Name, Value | Buffer] = {}
        self._variable_names: dict[str, str] = {}
        self._steady: set[Var] = caller._steady if caller else set()
        self._formulas: dict[Var, Expr] = caller._formulas if caller else {}

    def declare(self, params: tuple[Var | Buffer, ...], sizes: tuple[Var, ...], node: Node) -> None:
        self.sizes = {size.name: size for size in sizes}
        self.builder.ranges |= dict.fromkeys(sizes, Interval(0, LARGEST_EXTENT))
        self.params = {param.name: param for param in params}
        for param in (*params, *sizes):
            self.builder.unique(param.name)
        for param in (*params, *sizes):
            if isinstance(param, Buffer):
                self.bind_buffer(node, param.name, param)
            elif param.name in self.survey.assignments and param.name not in self.sizes:
                self.assign(node, param.name, Value(param))
                self.untouched[self.variable(param.name)] = folding.cast(param, self.kinds.of[param.name].type)
            else:
                self.fix(param.name, param)

    def receive(
        self, params: Sequence[Var | Buffer], args: Sequence[Value | Buffer], sizes: Mapping[Var, Expr], node: Node
    ) -> None:
        """As `declare`, for a helper that is inlined."""
        self.sizes = {size.name: size for size in sizes}
        self.fixed |= {size.name: value for size, value in sizes.items()}
        self.params = {param.name: param for param in params}
        for param, arg in zip(params, args, strict=True):
            if isinstance(arg, Buffer):
                self.bind_buffer(node, param.name, arg)
            else:
                self.assign(node, param.name, arg)

    def fix(self, name: str, var: Var) -> None:
        self.fixed[name] = var
        self._steady.add(var)

    def is_local(self, name: str) -> bool:
        return name in self.survey.assignments or name in self.params or name in self.fixed or name in self.buffers

    def hides(self, name: str) -> bool:
        """Whether the author has given the name a meaning, which a built-in one yields to."""
        return self.is_local(name) or name in self.module.constants or name in self.module.definitions

    def read(self, node: ast.Name) -> Value | Buffer:
        """The meaning of a local name."""
        name = node.id
        if node in self._meanings:
            return self._meanings[node]
        if not self.replaying and (name in self.buffers or name in self.fixed):
            self._meanings[node] = self.buffers.get(name) or Value(self.fixed[name])
            return self._meanings[node]
        if name not in self.kinds.of or not (self.replaying or self.flow.has(name)):
            self._check_is_set(node)
        self.variables_read.append(name)
        return Value(self.variable(name), self.kinds.of[name].weak)

    def _check_is_set(self, node: ast.Name) -> None:
        name = node.id
        if name not in self.flow.set_by_loops:
            raise self.source.error(node, "unassigned", self._why_unassigned(name))
        self.maybe_unset[name] = None
        self.arithmetic.require(node, flag_of(self.variable(name)), Status.UNSET_VARIABLE)

    def _why_unassigned(self, name: str) -> str:
        if name in self.ended_buffers:
            return f"the buffer `{name}` ended with the block that made it; make it before that block"
        if name in self.kinds.of:
            return f"`{name}` may have no value here; set it before the loop or branch that assigns it"
        return f"`{name}` is read before it is assigned"

    def variable(self, name: str) -> Var:
        if name not in self._variable_names:
            self._variable_names[name] = self.builder.unique(name)
        return Var(self._variable_names[name], self.kinds.of[name].type)

    def hold(self, node: Node, name: str, kind: Kind) -> Kind:
        """Widens the type of `name` until it can hold `kind`."""
        before = self.kinds.of.setdefault(name, kind)
        after = self.kinds.of[name] = self.arithmetic.common(node, [before, kind])
        if after != before:
            self.kinds.widened.append(name)
        return after

    def check_assignable(self, node: Node, name: str) -> None:
        if self.replaying:
            return
        if name in self.sizes:
            raise self.source.error(node, "bad-assignment", f"`{name}` is a size, which only the caller sets")
        if name in self.buffers:
            message = f"`{name}` is a buffer; assign to an element, as in `{name}[i] = ...`, or use another name"
            raise self.source.error(node, "bad-assignment", message)

    def target(self, node: Node, name: str, kind: Kind) -> Var:
        """The variable `name`, which is about to be given a value of `kind`."""
        self.check_assignable(node, name)
        self.hold(node, name, Kind(I64) if kind.weak and kind.type.is_integer else kind)
        self.flow.add(name)
        self.untouched.pop(var := self.variable(name), None)
        return var

    def assign(self, node: Node, name: str, value: Value) -> None:
        var = self.target(node, name, value.kind)
        expr = self.arithmetic.convert(node, value, var.type)
        self.builder.emit(Assign(var, expr, self.builder.loc))
        is_once = self.survey.assignments[name] + (name in self.params) == 1
        if is_once and var.type.is_integer and not self.source.trusted:
            self._note_formula(var, expr)

    def _note_formula(self, var: Var, expr: Expr) -> None:
        """After `half = N // 2`, a view's layout can say `N // 2`, which the caller's sizes decide."""
        if self.builder.size(expr) <= _LARGEST_LAYOUT_EXPRESSION:
            formula = self.expanded(expr)
            if self.builder.size(formula) <= _LARGEST_LAYOUT_EXPRESSION and self._is_steady(formula):
                self._formulas[var] = formula

    def expanded(self, expr: Expr) -> Expr:
        """The expression with formulas in place of the variables that have one."""

        def expand(part: Expr) -> Expr:
            if isinstance(part, Op) and part.code is Opcode.CAST:
                return folding.cast(part.args[0], part.type)
            if isinstance(part, Op) and part.code is not Opcode.BITCAST:
                return folding.operation(part.code, *part.args)
            return self._formulas.get(part, part) if isinstance(part, Var) else part

        return walk.rewrite(expr, expand)

    def _is_steady(self, expr: Expr) -> bool:
        return not any(
            isinstance(part, Load | Call) or (isinstance(part, Var) and part not in self._steady)
            for part in walk.subexpressions(expr)
        )

    def steady(self, expr: Expr) -> Expr:
        """A small expression that keeps the present value of `expr` for as long as this block lasts."""
        expr = self.expanded(expr)
        return self.small(expr) if self._is_steady(expr) else self._snapshot(expr)

    def small(self, expr: Expr) -> Expr:
        return expr if self.builder.size(expr) <= _LARGEST_LAYOUT_EXPRESSION else self._snapshot(expr)

    def _snapshot(self, expr: Expr) -> Var:
        var = self.builder.snapshot(expr)
        self._steady.add(var)
        return var

    def bind_buffer(self, node: Node, name: str, buffer: Buffer) -> None:
        if self.replaying:
            return
        if name in self.fixed or name in self.flow.assigned:
            message = f"`{name}` holds a number, so it cannot also name a buffer; use another name"
            raise self.source.error(node, "bad-assignment", message)
        if name in self.buffers and name not in self._block_buffers:
            message = f"`{name}` names a buffer outside this block, and a loop or branch cannot change which one"
            raise self.source.error(node, "bad-assignment", message)
        self.buffers[name] = buffer
        self._block_buffers.add(name)

    @contextmanager
    def block(self) -> Iterator[None]:
        """The buffers and formulas of a block end with it."""
        outer, self._block_buffers = self._block_buffers, set()
        formulas = len(self._formulas)
        yield
        for name in self._block_buffers:
            del self.buffers[name]
        self.ended_buffers |= self._block_buffers
        self._block_buffers = outer
        while len(self._formulas) > formulas:
            self._formulas.popitem()

    def visible(self) -> Mapping[str, object]:
        """Every name that the author may have meant."""
        return {**self.module.constants, **self.survey.assignments, **self.fixed, **self.buffers}


Scopes: TypeAlias = Mapping[Kernel | Function, Scope]  # the last pass over each of the author's functions


def reached(kernel: Kernel, scopes: Scopes) -> list[Scope]:
    return [scopes[kernel], *(scopes[callee] for callee in walk.callees(kernel.body) if not callee.builtin)]
