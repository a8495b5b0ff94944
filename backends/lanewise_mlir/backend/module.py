"""A lowered kernel as the text of an MLIR module."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from lanewise import ir
from lanewise.abi import Names
from lanewise.codegen.llvm.dots import dot_function, dot_name
from lanewise.codegen.llvm.support import Support
from lanewise.codegen.llvm.targets import Target
from lanewise.ir import tables
from lanewise_mlir.backend.function import FunctionEmitter
from lanewise_mlir.backend.interfaces import OpenFunction
from lanewise_mlir.backend.memrefs import MemRef, MemRefType, reinterpreted
from lanewise_mlir.backend.structure import IS_GOING, JUMP, Structured
from lanewise_mlir.backend.syntax import Line, listed, value_type

ENTRY, _CHECKS = "lw.entry", "lw.checks"


@dataclass(frozen=True)
class Emitted:
    """`tags` has the region of each line of `text`. `inlined` and `cold` name functions.

    `supplied` has the LLVM IR of some that it only declares.
    """

    text: str
    tags: tuple[int, ...]
    inlined: frozenset[str]
    cold: frozenset[str]
    supplied: Mapping[str, Support]


def emit_module(kernel: ir.Kernel, symbol: str, target: Target) -> Emitted:
    module = Module(kernel, target)
    lines = [*module.main(symbol), *module.entry(symbol), *module.private]
    text = "".join(f"{line.text}\n" for line in lines)
    tags = tuple(line.tag for line in lines)
    return Emitted(text, tags, frozenset(module.inlined), frozenset(module.cold), module.supplied)


class Module:
    def __init__(self, kernel: ir.Kernel, target: Target) -> None:
        self.kernel, self.target = kernel, target
        self.private: list[Line] = []
        self.inlined, self.cold = {ENTRY, _CHECKS}, set[str]()
        self.supplied: dict[str, Support] = {}
        self._params = (*kernel.params, *kernel.sizes)
        self._names = Names(
            ("entry", "checks", "kernel", "store_fence", "prefetch", "level", "cpu_level"), may_hide_library=True
        )
        self._helpers: dict[ir.Function, str] = {}
        self.tables = {table: self._global(table) for table in tables.read_in(kernel.body)}
        self._externals: set[str] = set()

    def main(self, symbol: str) -> list[Line]:
        checks = tuple(takewhile(lambda stmt: isinstance(stmt, ir.Check), self.kernel.body))
        body = self.kernel.body[len(checks) :]
        self._add("The entry checks.", _CHECKS, self._function(Structured(checks), self._params))
        code = Structured(body)
        start, *stmts, end = code.body
        checked = ir.Assign(JUMP, ir.Intrinsic("entry_checks", (), ir.I32))
        code.body = (checked, ir.If(IS_GOING, (start, *stmts)), end)
        remark = "Returns 0, or a status that the C header names. Each size must be the value in the memrefs' shapes."
        return _defined(remark, f"@{symbol}", self._function(code, self._params))

    def call_checks(self, function: OpenFunction) -> str:
        args = [function.memory.root(param) if isinstance(param, ir.Buffer) else param for param in self._params]
        return function.call(_CHECKS, args, [JUMP])[0]

    def entry(self, symbol: str) -> list[Line]:
        function = FunctionEmitter(self, Structured(()))
        for param in self._params:
            function.take(param, MemRefType(param.dtype, (), (), 0, True) if isinstance(param, ir.Buffer) else None)
        args = [
            reinterpreted(function.body, function.memory.root(p), p, function.value) if isinstance(p, ir.Buffer) else p
            for p in self._params
        ]
        function.body.do(f"return {function.call(symbol, args, [JUMP])[0]} : i32")
        return _defined("The same with the C ABI's arguments: a buffer is its first element.", f"@{ENTRY}", function)

    def share(self, code: Structured, inputs: Sequence[ir.Var], memrefs: Mapping[ir.Buffer, MemRef]) -> str:
        name, function = f"lw.{self._names.fresh('share')}", FunctionEmitter(self, code)
        for var in inputs:
            function.take(var)
        for buffer, memref in memrefs.items():
            function.take(buffer, memref.type)
        function.emit()
        self._add("One thread's share of a nest.", name, function)
        return name

    def helper(self, helper: ir.Function) -> str:
        """The name of a helper, which is defined when it is first called."""
        if helper not in self._helpers:
            name = self._helpers[helper] = f"lw.{self._names.fresh(helper.name)}"
            (self.cold if helper.cold else self.inlined).add(name)
            function = self._function(Structured(helper.body, helper.results), helper.params)
            self.private += _defined("", f"private @{name}", function, helper.results)
        return self._helpers[helper]

    def external(self, name: str, results: str, parameters: str = "") -> str:
        if name not in self._externals:
            self._externals.add(name)
            self.private += [Line(f"func.func private @{name}({parameters}){results}"), Line("")]
        return name

    def dot(self, op: ir.Op) -> str:
        """The name of the function that does it. MLIR's dialects have only some of these instructions."""
        name = dot_name(op.code, op.type)
        self.supplied[name] = dot_function(op.code, op.type, self.target, name)
        return self.external(name, f" -> {value_type(op.type)}", ", ".join(value_type(arg.type) for arg in op.args))

    def _global(self, table: ir.Buffer) -> str:
        name, type_ = f"lw.{self._names.fresh(table.name)}", MemRefType.of(table)
        value = f'dense<"0x{tables.packed(table).hex()}"> {{alignment = {table.align} : i64}}'
        self.private += [Line(f'memref.global "private" constant @{name} : {type_} = {value}'), Line("")]
        return name

    def _function(self, code: Structured, params: Sequence[ir.Var | ir.Buffer]) -> FunctionEmitter:
        function = FunctionEmitter(self, code)
        for param in params:
            function.take(param)
        function.emit()
        return function

    def _add(self, remark: str, name: str, function: FunctionEmitter) -> None:
        self.private += _defined(remark, f"private @{name}", function)


def _defined(remark: str, name: str, function: FunctionEmitter, results: Sequence[ir.Type] = (ir.I32,)) -> list[Line]:
    heading = f"func.func {name}({', '.join(function.parameters)}){listed([value_type(t) for t in results])} {{"
    return [*([Line(f"// {remark}")] if remark else []), Line(heading), *function.body.lines(), Line("}"), Line("")]
