"""Prints device kernels. A dialect gives the keywords, the intrinsics, and the vector types and accesses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from lanewise import ir, mathlib
from lanewise.codegen.cfamily import Code, Line, Precedence, Printer
from lanewise.codegen.cfamily.ranges import Range
from lanewise.gpu import plan
from lanewise.gpu.launcher import MOST_GROUPS
from lanewise.ir import build, walk

WORKSPACE, STATUS = "lw_workspace", "lw_status"


def expanded(kernels: Sequence[plan.DeviceKernel], features: mathlib.Features) -> tuple[plan.DeviceKernel, ...]:
    """The kernels with only the operations that the device has. They share their helpers."""
    bodies = mathlib.expand(tuple(ir.Region(0, kernel.body) for kernel in kernels), features)
    return tuple(replace(kernel, body=walk.blocks(body)[0]) for kernel, body in zip(kernels, bodies, strict=True))


class KernelPrinter(Printer):
    """A dialect also implements `kernel_prefix`, `shuffle`, `vector_expression` and `vector_store`.

    A vector is loaded from a buffer, stored to one, or read from an element of a private array; EXTRACT and INSERT
    pick its lanes by an index that is constant once UNROLLED loops are unrolled.
    """

    global_space: ClassVar[str] = ""  # goes before the type that a pointer to device memory points to
    shared_space: ClassVar[str]
    restrict: ClassVar[str]
    # The text of each intrinsic and effect of `plan`, with {0} for its argument.
    spellings: ClassVar[Mapping[str, str]]
    pragmas: ClassVar[Mapping[str, str]] = {
        plan.UNROLLED: "#pragma unroll",
        plan.PIPELINED: "#pragma unroll 4",
        plan.ROLLED: "#pragma unroll 1",
        plan.TAIL: "#pragma unroll 1",
    }

    def __init__(self, whole: plan.Plan, taken: Iterable[str] = ()) -> None:
        super().__init__([*taken, *(kernel.name for kernel in whole.kernels)])
        self.plan = whole
        self.current: plan.DeviceKernel | None = None

    def kernel_prefix(self, kernel: plan.DeviceKernel) -> str:
        """All that goes before a kernel's name."""
        raise NotImplementedError

    def shuffle(self, value: Code, lane: Code, type_: ir.Type) -> Code:
        raise NotImplementedError

    def kernel(self, kernel: plan.DeviceKernel) -> list[Line]:
        self.current = kernel
        self.begin(self.plan.ranges)
        params = [self.parameter(param, param in kernel.read_only) for param in kernel.params]
        params += [f"{self.global_space}{self.type_name(ir.U8)}* {WORKSPACE}"] if kernel.placed else []
        params += [f"{self.global_space}{self.type_name(ir.I32)}* {STATUS}"] if kernel.uses_status else []
        heading = f"{self.kernel_prefix(kernel)} {kernel.name}({', '.join(params) or 'void'})"
        given = (param for param in kernel.params if isinstance(param, ir.Var))
        lines = [
            Line(f"// {kernel.summary.encode('ascii', 'replace').decode()}"),
            *self.routine(heading, given, kernel.body),
        ]
        self.current = None
        return lines

    def parameter(self, param: ir.Var | ir.Buffer, is_read_only: bool) -> str:
        """A bool is passed as a byte.

        Only memory that stays as it is gets a qualifier. To a device compiler, `restrict` also means that no other
        thread writes it, so a value loaded before a barrier would be used again after it.
        """
        if isinstance(param, ir.Var):
            return f"{self.memory_type_name(param.type)} {self.name(param)}"
        element = self.memory_type_name(param.dtype)
        pointer = f"const {element}* {self.restrict}" if is_read_only else f"{element}*"
        return f"{self.global_space}{pointer} {self.name(param)}"

    def define(self, stmt: ir.Define) -> None:
        assert self.current
        buffer, name = stmt.buffer, self.name(stmt.buffer)
        element, count = self.memory_type_name(buffer.dtype), build.integer_value(build.product(buffer.shape))
        if buffer in self.current.placed:
            pointer, offset = f"{self.global_space}{element}*", self.value(self.current.placed[buffer])
            self.line(f"{pointer} const {name} = ({pointer})({WORKSPACE} + {offset.at_least(Precedence.PRODUCT)});")
        elif buffer in self.current.shared:
            self.line(f"{self.shared_space} {element} {name}[{count}];")
        elif buffer in self.current.in_memory:
            self.line(f"volatile {element} {name}[{count}];")
        else:
            self.line(f"{element} {name}[{max(count or 1, 1)}]{self.zero_initializer() if stmt.zeroed else ''};")

    def zero_initializer(self) -> str:
        return " = {0}"

    def loop(self, loop: ir.For, pragma: str = "") -> None:
        super().loop(loop, self.pragmas.get(loop.label, pragma))

    def check(self, check: ir.Check) -> None:
        if not self.current:
            super().check(check)
            return
        with self.braces(f"if ({self.expression(build.negation(check.condition))})"):
            self.line(f"{self.spellings[plan.REPORT].format(check.status.value)};  // {check.status.name}")
            self.line("return;")

    def effect(self, stmt: ir.Effect) -> None:
        self.line(
            "return;" if stmt == plan.EXIT else f"{self.spellings[stmt.name].format(*map(self.value, stmt.args))};"
        )

    def intrinsic(self, expr: ir.Intrinsic) -> Code:
        args = [self.expression(arg) for arg in expr.args]
        if expr.name == plan.SHUFFLE:
            return self.shuffle(args[0], args[1], expr.type)
        known = {plan.THREAD.name: Range(0, 1023), plan.GROUP.name: Range(0, MOST_GROUPS)}.get(expr.name)
        return Code(self.spellings[expr.name].format(*args), Precedence.PREFIX, known)
