"""Refuses a kernel that rounds a loaded or passed integer to f32, unasked, and keeps the result in a wider type.

NumPy computes `i64 + f32` in f64. Here it is an f32, which is harmless only while the result stays one. The one
form that only warns is dequantizing into an f64: a 32-bit integer times an f32 is as accurate as that f32 is.
"""

import ast
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from lanewise.errors import Diagnostic
from lanewise.frontend.intervals import interval
from lanewise.frontend.scope import Scopes, reached
from lanewise.frontend.source import Node
from lanewise.ir import (
    F32,
    F64,
    Assign,
    Call,
    Expr,
    For,
    Function,
    Kernel,
    Load,
    Loc,
    Op,
    Return,
    Select,
    Stmt,
    Store,
    Type,
    Unpack,
    Var,
    walk,
)


class _Origin(Enum):
    GIVEN = auto()  # it comes from a 32- or 64-bit integer that was loaded or passed, and has all its digits


class _Rounding(NamedTuple):
    node: Node
    dequantizes: bool


# What a value comes from: no such integer, one that is whole, or one that has been rounded.
_Source: TypeAlias = _Origin | _Rounding | None


def check_digits(kernel: Kernel, scopes: Scopes) -> list[Diagnostic]:
    """Raises the error, or gives the warnings."""
    warnings: dict[Node, Diagnostic] = {}
    if any(scope.arithmetic.roundings for scope in reached(kernel, scopes)):
        given = {var: _Origin.GIVEN for var in kernel.scalars if var.type.is_integer and _is_wide(var.type)}
        _Tracer(kernel, scopes, {}, warnings).results(given)
    return list(warnings.values())


def _is_wide(type_: Type) -> bool:
    return type_.bits >= 32 and type_ != F32


def _rank(source: _Source) -> int:
    return 0 if source is None else 1 if isinstance(source, _Origin) else 2 if source.dequantizes else 3


def _worst(*sources: _Source) -> _Source:
    return max(sources, key=_rank, default=None)


class _Tracer:
    """Follows the values of one function, for one choice of where its arguments come from."""

    def __init__(
        self,
        function: Kernel | Function,
        scopes: Scopes,
        calls: dict[tuple[Function, tuple[_Source, ...]], list[_Source]],
        warnings: dict[Node, Diagnostic],
    ) -> None:
        self.warnings = warnings
        self.body, self.scope, self.scopes, self.calls = function.body, scopes[function], scopes, calls
        self.held: dict[Var, _Source] = {}
        self.returned: list[_Source] = [None] * (len(function.results) if isinstance(function, Function) else 0)

    def results(self, arguments: Mapping[Var, _Source]) -> list[_Source]:
        self.held.update(arguments)
        stmts = list(walk.statements(self.body))
        readers = defaultdict(list)
        for at, stmt in enumerate(stmts):
            for var in walk.reads(stmt):
                readers[var].append(at)
        pending, waiting = deque(range(len(stmts))), set(range(len(stmts)))
        while pending:
            waiting.remove(at := pending.popleft())
            for var, source in zip(walk.writes(stmts[at]), self._statement(stmts[at]), strict=False):
                if var not in self.scope.builder.temporaries:
                    self._keep(source, var.type, stmts[at].loc)
                if _rank(source) > _rank(self.held.get(var)):
                    self.held[var] = source
                    pending += [reader for reader in readers[var] if reader not in waiting]
                    waiting.update(readers[var])
        return self.returned

    def _statement(self, stmt: Stmt) -> Sequence[_Source]:
        """The sources of the variables that it sets."""
        if isinstance(stmt, Unpack):
            return self._call(stmt.call)
        sources = list(map(self._source, walk.operands(stmt)))
        match stmt:
            case Store():
                self._keep(sources[0], stmt.buffer.dtype, stmt.loc)
            case Return():
                self.returned = list(map(_worst, self.returned, sources))
        return sources[:1] if isinstance(stmt, Assign | For) else ()

    def _call(self, call: Call) -> list[_Source]:
        callee, sources = call.callee, tuple(map(self._source, call.args))
        if callee.builtin:
            return [_worst(*sources)] * len(callee.results)
        for param, source in zip(callee.params, sources, strict=True):
            self._keep(source, param.type, call.loc)
        if (callee, sources) not in self.calls:
            arguments = dict(zip(callee.params, sources, strict=True))
            self.calls[callee, sources] = _Tracer(callee, self.scopes, self.calls, self.warnings).results(arguments)
        return self.calls[callee, sources]

    def _source(self, expr: Expr) -> _Source:
        if isinstance(expr, Var):
            return self.held.get(expr)
        if isinstance(expr, Call):
            return self._call(expr)[0]
        sources = list(map(self._source, walk.operands(expr)))
        if expr.type.bits < 32:
            return None
        if isinstance(expr, Load):
            return _Origin.GIVEN if expr.type.is_integer and max(map(abs, interval(expr, {}))) > 1 << 24 else None
        source = _worst(*sources[isinstance(expr, Select) :])
        if source is _Origin.GIVEN and isinstance(expr, Op) and expr.type == F32:
            return self._rounding(expr)
        return source

    def _rounding(self, cast: Op) -> _Rounding | None:
        if id(cast) not in self.scope.arithmetic.roundings:
            return None  # the author asked for it
        _, node = self.scope.arithmetic.roundings[id(cast)]
        is_product = isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Mult)
        return _Rounding(node, is_product and cast.args[0].type.bits == 32)

    def _keep(self, source: _Source, type_: Type, loc: Loc) -> None:
        if _is_wide(type_) and isinstance(source, _Rounding):
            text, node = self.scope.source, source.node
            message = (
                f"`{text.quote(node)}` rounds an integer to f32, but line {loc.line} keeps the result "
                f"in {type_}; cast the integer with `f64(...)` to keep its digits, or with `f32(...)` to round it"
            )
            if not (source.dequantizes and type_ == F64):
                raise text.error(node, "lost-digits", message)
            self.warnings.setdefault(node, text.diagnostic(node, "rounded-factor", message))
