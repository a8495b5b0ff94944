"""What a module and its functions need of each other: a call defines a helper, and a team starts a function."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from lanewise import ir
from lanewise.codegen.llvm.targets import Target
from lanewise_mlir.backend.memory import Memory
from lanewise_mlir.backend.memrefs import MemRef
from lanewise_mlir.backend.structure import Structured
from lanewise_mlir.backend.syntax import Body


class OpenFunction(Protocol):
    """A `function.FunctionEmitter`."""

    module: "OpenModule"
    body: Body
    memory: Memory
    values: ChainMap[ir.Expr, str]

    def value(self, expr: ir.Expr) -> str: ...
    def call(self, function: str, args: Sequence[ir.Expr | MemRef], results: Sequence[ir.Var]) -> list[str]: ...
    def region(self, closing: str = "}") -> AbstractContextManager[None]: ...


class OpenModule(Protocol):
    """A `module.Module`."""

    target: Target
    tables: dict[ir.Buffer, str]  # the symbol of each

    def helper(self, helper: ir.Function) -> str: ...
    def dot(self, op: ir.Op) -> str: ...
    def external(self, name: str, results: str, parameters: str = "") -> str: ...
    def share(self, code: Structured, inputs: Sequence[ir.Var], memrefs: Mapping[ir.Buffer, MemRef]) -> str: ...
    def call_checks(self, function: OpenFunction) -> str: ...
