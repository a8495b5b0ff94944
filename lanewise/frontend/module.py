"""A file: its constants, helpers and kernels, and the limits that span them."""

import ast
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter

from lanewise.errors import CompileError, Diagnostic
from lanewise.frontend import failures, inlining, lints, tables
from lanewise.frontend.assignments import result_slot
from lanewise.frontend.digits import check_digits
from lanewise.frontend.expressions import Expressions
from lanewise.frontend.inference import lower_body
from lanewise.frontend.returns import always_returns
from lanewise.frontend.scope import Helper, Inlined, Kinds, Scope
from lanewise.frontend.signature import kernels_among, read_signature, takes_buffers, uncalled
from lanewise.frontend.source import Source, counted, elements, error_at_start, is_docstring, suggestion
from lanewise.frontend.survey import Survey, survey
from lanewise.frontend.values import Table, Value, literal
from lanewise.frontend.wrapping import narrow_overflows
from lanewise.ir import Buffer, Define, Function, Kernel, Return, Var, build, walk
from lanewise.ir.layouts import map_accesses
from lanewise.ir.tables import read_in as tables_read

_LARGEST_CONSTANT = 8  # nodes: one such as `exp(f32(1))` is left to run time, and repeated at each use


class Module:
    def __init__(self, source: Source, constants: Mapping[str, bool | int | float] | None = None) -> None:
        self.source = source
        self.constants: dict[str, Value | Table] = {name: literal(number) for name, number in (constants or {}).items()}
        self.definitions: dict[str, ast.FunctionDef] = {}
        self._surveys: dict[str, Survey] = {}
        self._helpers: dict[str, Helper | Inlined] = {}
        self._warnings: dict[str, list[Diagnostic]] = {}
        self._scopes: dict[Kernel | Function, Scope] = {}
        for node in source.tree.body:
            self._define(node)

    def compile(self, entry: str | None) -> tuple[Kernel, tuple[Diagnostic, ...]]:
        """Checks the whole file; the warnings are those of the chosen kernel and the helpers that it reaches."""
        order = self._callees_first()
        listed = kernels_among(self.definitions)
        entry, names = self._entry(entry, listed), set(listed)
        self._check_inlined_sizes(order)
        kernels = {}
        for name in order:
            if name not in names:
                self.helper(name)
            if name == entry or name in names:
                kernels[name] = self._kernel(name)
        reached = {entry}
        for name in reversed(order):
            if name in reached:
                reached.update(callee.id for callee, _ in self._calls(name))
        warnings = {warning for name in reached for warning in self._warnings[name]}
        return _with_an_axis(kernels[entry]), tuple(
            sorted(warnings, key=lambda w: (w.line, w.column, w.code, w.message))
        )

    def helper(self, name: str) -> Helper | Inlined:
        if name not in self._helpers:
            self._helpers[name] = self._lower_helper(self.definitions[name])
        return self._helpers[name]

    def inline(self, caller: Scope, call: ast.Call, helper: Inlined, args: list[Value | Buffer]) -> list[Value]:
        return inlining.inline(caller, call, helper, args)

    def _define(self, node: ast.stmt) -> None:
        match node:
            case ast.FunctionDef():
                self._check_new_name(node, node.name)
                if node.decorator_list and not (self.source.trusted and _is_cold(node)):
                    raise self.source.unsupported(node.decorator_list[0], "a decorator")
                self.definitions[node.name] = node
            case ast.Assign():
                for callee, _ in [] if self.source.trusted else survey(self.source, [node]).calls:
                    if callee.id in self.definitions:
                        raise self.source.error(callee, "not-constant", f"a constant cannot call `{callee.id}`")
                self._define_constants(node.targets, node.value)
            case ast.Expr() | ast.Pass() | ast.For() | ast.While() | ast.If() | ast.AugAssign() | ast.Assert():
                if not is_docstring(node):
                    raise self.source.unsupported(node, "a statement outside a function, other than a constant,")
            case _:
                raise self.source.unsupported(node)

    def _check_new_name(self, node: ast.stmt | ast.expr, name: str) -> None:
        if name in self.definitions or name in self.constants:
            raise self.source.error(node, "duplicate-name", f"`{name}` is already defined; use another name")

    def _define_constants(self, targets: list[ast.expr], node: ast.expr) -> None:
        pairs = [pair for target in targets for pair in self._paired(target, node)]
        first_names = {item: name.id for name, item in reversed(pairs)}
        values = {item: self._constant(item, first_names[item]) for item in dict.fromkeys(item for _, item in pairs)}
        for name, item in pairs:
            self._check_new_name(name, name.id)
            self.constants[name.id] = values[item]

    def _paired(self, target: ast.expr, node: ast.expr) -> list[tuple[ast.Name, ast.expr]]:
        if isinstance(target, ast.Name):
            return [(target, node)]
        if not isinstance(target, ast.Tuple):
            raise self.source.unsupported(target, f"assignment to `{self.source.quote(target)}` outside a function")
        if len(target.elts) != len(values := elements(node)):
            message = f"this gives {counted(len(values), 'value')} to {counted(len(target.elts), 'name')}"
            raise self.source.error(target, "tuple-size", message)
        return [pair for both in zip(target.elts, values, strict=True) for pair in self._paired(*both)]

    def _constant(self, node: ast.expr, name: str) -> Value | Table:
        scope = Scope(self, Survey(), Kinds())
        number = partial(self._number, Expressions(scope))
        value = tables.read_table(scope, node, name, number) if tables.is_table(scope, node) else number(node)
        if scope.arithmetic.faults:
            raise CompileError(scope.arithmetic.faults[0])
        return value

    def _number(self, lower: Expressions, node: ast.expr) -> Value:
        value, builder = lower.value(node), lower.builder
        if builder.statements or builder.size(value.expr) > _LARGEST_CONSTANT or walk.loads(value.expr):
            raise self.source.error(node, "not-constant", f"`{self.source.quote(node)}` does not fold to a number")
        return value

    def _entry(self, entry: str | None, kernels: list[str]) -> str:
        if not kernels:
            for node in self.definitions.values():
                read_signature(self, node)  # a missing annotation is the likelier fault
            raise error_at_start(
                "no-kernel", "there is no kernel: a function with a buffer parameter, like `x: f32[N]`"
            )
        entry = entry and unicodedata.normalize("NFKC", entry)  # as Python's parser does with the names in the file
        if entry is not None and not (entry in self.definitions and takes_buffers(self.definitions[entry])):
            message = f"there is no kernel named {entry[:100]!a}; the file has {', '.join(kernels[:20])}"
            raise error_at_start("unknown-entry", message + suggestion(entry, kernels))
        return (
            entry or uncalled(self.definitions)[-1]
        )  # if that returns a value, it is more likely a fault than a helper

    def _survey(self, name: str) -> Survey:
        if name not in self._surveys:
            self._surveys[name] = survey(self.source, self.definitions[name].body)
        return self._surveys[name]

    def _calls(self, name: str) -> list[tuple[ast.Name, int]]:
        """The calls in a function of others in the file, each with the depth of its block."""
        found = self._survey(name)
        local = {*found.assignments, *(argument.arg for argument in self.definitions[name].args.args)}
        return [call for call in found.calls if call[0].id in self.definitions and call[0].id not in local]

    def _callees_first(self) -> list[str]:
        graph = {name: [callee for callee, _ in self._calls(name)] for name in self.definitions}
        try:
            return list(TopologicalSorter({name: [c.id for c in graph[name]] for name in graph}).static_order())
        except CycleError as error:
            callee, caller = error.args[1][:2]
            call = next(call for call in graph[caller] if call.id == callee)
            through = "" if callee == caller else f" through `{callee}`"
            message = f"`{caller}` calls itself{through}, but helpers cannot be recursive; write a loop"
            raise self.source.error(call, "recursion", message) from None

    def _check_inlined_sizes(self, order: list[str]) -> None:
        limits = self.source.limits
        operations: dict[str, int] = {}
        depths: dict[str, int] = {}
        for name in order:
            own, calls = self._survey(name), self._calls(name)
            operations[name] = own.operations + sum(operations[callee.id] for callee, _ in calls)
            depths[name] = max([own.depth, *(depth + 1 + depths[callee.id] for callee, depth in calls)])
            node = self.definitions[name]
            if operations[name] > limits.operations:
                message = f"with its helpers inlined, `{name}` is over the limit of {limits.operations} operations"
                raise self.source.error(node, "too-many-operations", message)
            if depths[name] > limits.nesting_depth:
                raise self.source.error(node, "too-deep", self.source.too_deep(f"the calls in `{name}` are nested"))

    def _kernel(self, name: str) -> Kernel:
        node = self.definitions[name]
        signature = read_signature(self, node)
        scope = lower_body(self, node, signature, self._survey(name), is_kernel=True)
        kernel = Kernel(name, signature.params, signature.sizes, tuple(scope.builder.statements), self.source.loc(node))
        self._scopes[kernel] = scope
        self._warnings[name] = [
            *lints.warnings(node, scope),
            *check_digits(kernel, self._scopes),
            *narrow_overflows(kernel, self._scopes),
        ]
        return kernel

    def _lower_helper(self, node: ast.FunctionDef) -> Helper | Inlined:
        signature, loc = read_signature(self, node), self.source.loc(node)
        scope = lower_body(self, node, signature, self._survey(node.name), is_kernel=False)
        if scope.flow.reachable and scope.result_count:
            message = f"`{node.name}` is a helper that returns a value, so it must end in `return` on every path"
            raise self.source.error(node, "bad-return", message)
        kinds = tuple(scope.kinds.of[result_slot(position)] for position in range(scope.result_count or 0))
        results, body = tuple(kind.type for kind in kinds), tuple(scope.builder.statements)
        if not self.source.trusted:
            self._warnings[node.name] = lints.warnings(node, scope)
            defines = any(isinstance(stmt, Define) for stmt in walk.statements(body))
            if not kinds or defines or takes_buffers(node) or tables_read(body):
                writes = not walk.stored_in(body).isdisjoint(signature.params)
                powers = scope.arithmetic.integer_powers
                return Inlined(node, *signature, kinds, scope.survey, scope.kinds, scope.read_early, powers, writes)
        if not always_returns(body):  # as after `while True:`; never reached, but later passes need not prove that
            body += (Return(tuple(build.const(0, type_) for type_ in results), loc),)
        params = tuple(param for param in signature.params if isinstance(param, Var))
        function = Function(node.name, params, results, body, loc, self.source.trusted, _is_cold(node))
        function, statuses = failures.reporting(function)
        if not self.source.trusted:
            self._scopes[function] = scope
        return Helper(function, kinds, statuses)


def _with_an_axis(kernel: Kernel) -> Kernel:
    """Past the front end, a buffer of rank 0 has the shape [1]. Only parameters can have that rank."""
    axis = (build.ONE,)
    new = {buffer: replace(buffer, shape=axis, strides=axis) for buffer in kernel.buffers if not buffer.shape}
    if not new:
        return kernel
    params = tuple(new.get(param, param) if isinstance(param, Buffer) else param for param in kernel.params)
    body = map_accesses(kernel.body, lambda x: (new.get(x.buffer, x.buffer), x.indices or (build.ZERO,)))
    return replace(kernel, params=params, body=body)


def _is_cold(node: ast.FunctionDef) -> bool:
    return [getattr(decorator, "id", None) for decorator in node.decorator_list] == ["cold"]


class Library(Mapping[str, Function]):
    def __init__(self, module: Module) -> None:
        self._module = module

    def __getitem__(self, name: str) -> Function:
        helper = self._module.helper(name)
        assert isinstance(helper, Helper)
        return helper.function

    def __contains__(self, name: object) -> bool:
        return name in self._module.definitions

    def __iter__(self) -> Iterator[str]:
        return iter(self._module.definitions)

    def __len__(self) -> int:
        return len(self._module.definitions)
