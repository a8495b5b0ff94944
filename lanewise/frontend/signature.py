"""Reads a function's parameters from their annotations."""

import ast
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from lanewise.errors import CompileError
from lanewise.frontend.buffers import named_type
from lanewise.frontend.expressions import Expressions
from lanewise.frontend.scope import Globals, Kinds, Scope
from lanewise.frontend.source import counted, elements, returned_by, suggestion
from lanewise.frontend.survey import Survey, survey
from lanewise.ir import I64, TYPES, Buffer, Const, Expr, Op, Opcode, Type, Var, build, views

_TYPE_LIKE = re.compile(r"bool|(bf|[fiu])[0-9]+")
_USUAL_TYPES = {"float": "f32", "float32": "f32", "double": "f64", "float64": "f64", "half": "f16", "int": "i32"}
_LARGEST_ALIGNMENT = 1 << 30
_IN_FORMULAS = (Opcode.ADD, Opcode.SUB, Opcode.NEG, Opcode.MUL, Opcode.FLOORDIV, Opcode.MOD)


class Signature(NamedTuple):
    params: tuple[Var | Buffer, ...]
    sizes: tuple[Var, ...]


def kernels_among(definitions: Mapping[str, ast.FunctionDef]) -> list[str]:
    """The functions that take a buffer, that no other calls, and that return no value."""
    candidates = uncalled(definitions)
    return [name for name in candidates if not _returns_a_value(definitions[name])] or candidates


def uncalled(definitions: Mapping[str, ast.FunctionDef]) -> list[str]:
    """Of those that take a buffer. If each is called, some are recursive, which is for the compiler to report."""
    candidates = [name for name, node in definitions.items() if takes_buffers(node)]
    called = {name for node in definitions.values() for name in _called(node)} if len(candidates) > 1 else set()
    return [name for name in candidates if name not in called] or candidates


def _returns_a_value(node: ast.FunctionDef) -> bool:
    return any(isinstance(part, ast.Return) and returned_by(part) for part in ast.walk(node))


def _called(node: ast.FunctionDef) -> set[str]:
    parts = list(ast.walk(node))
    names = {part.func.id for part in parts if isinstance(part, ast.Call) and isinstance(part.func, ast.Name)}
    names -= {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
    return names - {argument.arg for argument in node.args.args}


def takes_buffers(node: ast.FunctionDef) -> bool:
    """Whether a parameter is written as a buffer, rightly or not."""
    arguments = (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)
    return any(isinstance(argument.annotation, ast.Subscript | ast.Call) for argument in arguments)


def read_signature(module: Globals, node: ast.FunctionDef) -> Signature:
    source, arguments = module.source, node.args
    for form, parts in (
        ("a default value", arguments.defaults),
        ("a positional-only parameter", arguments.posonlyargs),
        ("a keyword-only parameter", arguments.kwonlyargs),
        ("a starred parameter", [arguments.vararg or arguments.kwarg]),
        ("a return annotation (the type is inferred)", [node.returns]),
        ("a type parameter", getattr(node, "type_params", [])),
    ):
        if parts and parts[0]:
            raise source.unsupported(parts[0], form)
    reader = _Annotations(module, arguments.args)
    params = tuple(map(reader.parameter, arguments.args))
    return Signature(params, tuple(Var(name, I64) for name in reader.scope.fixed))


class _Annotations:
    def __init__(self, module: Globals, arguments: list[ast.arg]) -> None:
        self.source = module.source
        self.scope = Scope(module, Survey(), Kinds())
        self.names: set[str] = set()
        for argument in arguments:
            if argument.arg in self.names:
                raise self.source.error(argument, "duplicate-name", f"there are two parameters named `{argument.arg}`")
            self.names.add(argument.arg)

    def parameter(self, argument: ast.arg) -> Var | Buffer:
        name, node = argument.arg, argument.annotation
        if node is None:
            raise self._error(argument, f"`{name}` needs a type, as in `{name}: f32` or `{name}: f32[N]`")
        if isinstance(node, ast.Subscript | ast.Call):
            survey(self.source, [ast.copy_location(ast.Expr(node), node)])
            return self._buffer(argument, node)
        type_ = self._type(node)
        if type_.is_storage:
            raise self._error(node, f"{type_} is only for the elements of buffers; make `{name}` an f32")
        return Var(name, type_)

    def _error(self, node: ast.expr | ast.arg, message: str) -> CompileError:
        return self.source.error(node, "bad-parameter", message)

    def _type(self, node: ast.expr) -> Type:
        if isinstance(node, ast.Name) and node.id in TYPES:
            return named_type(self.scope, node)
        text = self.source.quote(node)
        hint = suggestion(_USUAL_TYPES.get(text, text), TYPES) or f"; the types are {', '.join(TYPES)}"
        raise self.source.error(node, "unknown-type", f"`{text}` is not a type{hint}")

    def _buffer(self, argument: ast.arg, node: ast.expr) -> Buffer:
        match node:
            case ast.Subscript():
                return self._dense(argument, node)
            case ast.Call(func=ast.Attribute(value=inner, attr="strides" | "align" as method), keywords=[]):
                buffer = self._buffer(argument, inner)
                if any(isinstance(part, ast.Attribute) and part.attr == method for part in ast.walk(inner)):
                    raise self._error(node, f"`.{method}` is given twice")
                return self._aligned(buffer, node) if method == "align" else self._strided(buffer, node)
        text = self.source.quote(node)
        raise self._error(node, f"`{text}` is not a buffer type, such as `f32[R, C].strides(LD, 1).align(16)`")

    def _dense(self, argument: ast.arg, node: ast.Subscript) -> Buffer:
        dtype, items = self._type(node.value), elements(node.slice)
        if len(items) > views.HIGHEST_RANK:
            raise self._error(node, f"a buffer has at most {views.HIGHEST_RANK} axes, not {len(items)}")
        shape = [self._formula(item, "an extent") for item in items]
        try:
            return replace(views.local(dtype, shape).buffer, name=argument.arg, loc=self.source.loc(argument))
        except views.ViewError as error:
            raise self._error(node, str(error)) from None

    def _strided(self, buffer: Buffer, node: ast.Call) -> Buffer:
        if len(node.args) != len(buffer.shape):
            raise self._error(node, f"`{buffer.name}` needs {counted(len(buffer.shape), 'stride')}, one for each axis")
        return replace(buffer, strides=tuple(self._formula(item, "a stride") for item in node.args))

    def _aligned(self, buffer: Buffer, node: ast.Call) -> Buffer:
        align = build.integer_value(self._formula(node.args[0], "an alignment")) if len(node.args) == 1 else None
        if not align or align & (align - 1) or align > _LARGEST_ALIGNMENT:
            raise self._error(node, "`.align` takes one constant: a number of bytes that is a power of two, up to 2^30")
        return replace(buffer, align=max(align, buffer.dtype.itemsize))

    def _formula(self, node: ast.expr, role: str) -> Expr:
        self._declare_sizes(node, role)
        expr, text = Expressions(self.scope).index(node, role), self.source.quote(node)
        if self.scope.arithmetic.faults:
            raise CompileError(self.scope.arithmetic.faults[0])
        if self.scope.builder.statements:
            raise self._error(node, f"`{text}` is too long for {role}")
        if not _is_formula(expr):
            raise self._error(node, f"{role} is made of sizes and integers with `+ - * // %`, and `{text}` is not")
        if not 0 <= (build.integer_value(expr) or 0) <= views.LARGEST_EXTENT:
            raise self._error(node, f"{role} must be from 0 to 2^47, and `{text}` is not")
        return expr

    def _declare_sizes(self, node: ast.expr, role: str) -> None:
        parts = list(ast.walk(node))
        if any(isinstance(part, ast.Call | ast.Slice) for part in parts):
            raise self._error(node, f"{role} is an integer or a formula of size names, not `{self.source.quote(node)}`")
        names = [part for part in parts if isinstance(part, ast.Name)]
        for name in sorted(names, key=lambda name: (name.lineno, name.col_offset)):
            if name.id in self.names:
                raise self._error(name, f"`{name.id}` is a parameter; a size needs a name of its own, and no parameter")
            if name.id not in self.scope.module.constants:
                if _TYPE_LIKE.fullmatch(name.id):
                    raise self._error(name, f"`{name.id}` looks like a type, so it cannot name a size")
                self.scope.fix(name.id, Var(name.id, I64))


def _is_formula(expr: Expr) -> bool:
    if isinstance(expr, Op):
        return expr.code in _IN_FORMULAS and all(map(_is_formula, expr.args))
    return isinstance(expr, Const | Var)
