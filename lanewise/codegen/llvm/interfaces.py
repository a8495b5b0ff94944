"""What a module and its functions need of each other: a call defines a helper, and a team starts a function."""

from typing import Protocol

from lanewise import ir
from lanewise.codegen.llvm.body import Body
from lanewise.codegen.llvm.support import Support
from lanewise.codegen.llvm.targets import Target
from lanewise.codegen.llvm.variables import Values


class OpenFunction(Protocol):
    """A `function.FunctionEmitter`."""

    module: "OpenModule"
    scope: int | None
    body: Body
    values: Values
    pointers: dict[ir.Buffer, str]
    heap_slots: list[str]
    stack_bytes: int

    def block(self, block: ir.Block) -> None: ...
    def value(self, expr: ir.Expr) -> str: ...
    def typed(self, expr: ir.Expr) -> str: ...
    def fail_unless(self, condition: str | None, status: str) -> None: ...
    def finish_with_status(self) -> str: ...


class OpenModule(Protocol):
    """A `module.Module`."""

    declarations: dict[str, None]
    support: dict[Support, None]

    @property
    def target(self) -> Target: ...
    def location(self, scope: int | None, tag: int) -> str: ...
    def helper(self, helper: ir.Function) -> str: ...
    def table(self, table: ir.Buffer) -> str: ...
    def start_function(self, role: str) -> tuple[str, OpenFunction]: ...
    def define(self, heading: str, function: OpenFunction) -> None: ...
