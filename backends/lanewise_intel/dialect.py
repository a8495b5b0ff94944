"""OpenCL C, with Intel's sub-group extensions."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from lanewise import ir, mathlib
from lanewise.codegen.cfamily import Code, Line, Precedence, Source
from lanewise.codegen.cfamily.code import call, infix
from lanewise.codegen.cfamily.ranges import Range
from lanewise.gpu import plan
from lanewise.gpu.printer import STATUS, KernelPrinter
from lanewise.ir import Opcode, build, walk
from lanewise_intel.devices import DPAS, PLAIN, READS_2D, SUBGROUP
from lanewise_intel.product import PACK

_LOOSE = {Opcode.TAN, Opcode.ATAN, Opcode.ATAN2, Opcode.ATANH, Opcode.ERFC}  # OpenCL lets these be off by 5 to 16 ULP
FEATURES = mathlib.Features(has_fma=True, has_f16=True, native=ir.APPROXIMATE - _LOOSE | {Opcode.POW, Opcode.POPCOUNT})

_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}
_BLOCK_SUFFIXES = {8: "_uc", 16: "_us", 32: "", 64: "_ul"}
_FENCES = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
_PLACES = {Opcode.QUOT: "get_sub_group_id", Opcode.REM: "get_sub_group_local_id"}
_READS = {read.builtin: read for read in READS_2D}
_TYPE_NAMES = [*(sign + name for name in _INTEGERS.values() for sign in ("", "u")), "half", "float", "double"]
_LANES = ("", "2", "4", "8", "16")
# The built-ins that the source may call, which a user's name must not hide.
_TAKEN = [
    *("barrier", "sub_group_barrier", "work_group_any", "popcount", "rsqrt", "sincos", "upsample"),
    *(name.replace("atomic", prefix) for name in plan.ATOMICS for prefix in ("atomic", "atom")),
    *("get_group_id", "get_sub_group_id", "get_sub_group_local_id", "intel_sub_group_shuffle", *DPAS.values()),
    *("convert_float", "convert_half_rte"),
    *(f"as_{name}{lanes}" for name in _TYPE_NAMES for lanes in _LANES),
    *(
        f"intel_sub_group_block_{verb}{suffix}{lanes}"
        for verb in ("read", "write")
        for suffix in _BLOCK_SUFFIXES.values()
        for lanes in _LANES
    ),
]


def build_options(exact: bool) -> tuple[str, ...]:
    return (
        "-cl-std=CL2.0",
        "-cl-intel-greater-than-4GB-buffer-required",  # or offsets have 32 bits on some devices
        *(["-cl-fp32-correctly-rounded-divide-sqrt"] if exact else []),
        "-Dcl_intel_subgroup_matrix_multiply_accumulate",  # older compilers declare DPAS only then
    )


def subgroup_of(kernel: plan.DeviceKernel, dpas_lanes: int) -> int:
    """A product's fallback keeps the tile of its DPAS kernel, but its lanes share nothing, so any size serves."""
    return dpas_lanes if uses_dpas(kernel) else SUBGROUP


def uses_dpas(kernel: plan.DeviceKernel) -> bool:
    return any(isinstance(expr, ir.Intrinsic) and expr.name in DPAS.values() for expr in walk.expressions(kernel.body))


def print_source(
    whole: plan.Plan, kernels: Sequence[plan.DeviceKernel], title: str, exact: bool, dpas_lanes: int
) -> Source:
    """`kernels` are the plan's, expanded for FEATURES."""
    printer = OpenClPrinter(whole, dpas_lanes)
    functions = printer.callees(*(kernel.body for kernel in kernels))
    printed = list(map(printer.kernel, kernels))
    head = (
        f"// {title}",
        f"// Build it with: {' '.join(build_options(exact))}",
        f"#pragma OPENCL FP_CONTRACT {'OFF' if exact else 'ON'}",
    )
    return Source.of(["\n".join(head), "\n".join(printer.helpers.values()), *functions, *printed])


class OpenClPrinter(KernelPrinter):
    long_suffix = "L"
    global_space = "__global "
    table_prefix = "__attribute__((aligned({}))) __global const"
    shared_space = "__local"
    restrict = "restrict"
    spellings: ClassVar[Mapping[str, str]] = {
        plan.GROUP.name: "(long)get_group_id(0)",
        plan.STATUS_IS_SET.name: f"work_group_any(*(volatile __global int*){STATUS})",
        plan.BARRIER.name: f"barrier({_FENCES})",
        plan.SUBGROUP_BARRIER.name: f"sub_group_barrier({_FENCES})",
        plan.REPORT: f"atomic_max({STATUS}, {{0}})",
    }

    def __init__(self, whole: plan.Plan, dpas_lanes: int) -> None:
        super().__init__(whole, _TAKEN)
        self._dpas_lanes, self._lanes = dpas_lanes, SUBGROUP

    def kernel_prefix(self, kernel: plan.DeviceKernel) -> str:
        self._lanes = subgroup_of(kernel, self._dpas_lanes)
        return f"__attribute__((intel_reqd_sub_group_size({self._lanes}))) __kernel void"

    def type_name(self, type_: ir.Type) -> str:
        if type_.lanes > 1:
            return f"{self.memory_type_name(type_.element)}{type_.lanes}"
        if type_.is_integer or type_.is_storage:
            return "u" * (not type_.is_signed) + _INTEGERS[type_.bits]
        return super().type_name(type_)

    def library_call(self, name: str, type_: ir.Type, args: Sequence[Code]) -> Code:
        return call(name, *args)

    def function(self, function: ir.Function) -> list[Line]:
        if not (function.builtin and function.name == "sincos"):
            return super().function(function)
        real = self.type_name(function.results[0])
        heading = f"static inline void {self.name(function)}({real} a, {real}* s, {real}* c)"
        return [Line(f"{heading} {{ *s = sincos(a, c); }}")]

    def bitcast(self, value: Code, source: ir.Type, target: ir.Type) -> Code:
        """The operand is converted first, since C may have widened it."""
        return self._as(target, Code(f"({self.type_name(source)}){value.at_least(Precedence.PREFIX)}"))

    def _as(self, type_: ir.Type, value: Code) -> Code:
        return call(f"as_{self.type_name(type_)}", value)

    def storage_cast(self, value: Code, source: ir.Type, target: ir.Type) -> Code:
        self.helpers.setdefault("halves", "#pragma OPENCL EXTENSION cl_khr_fp16 : enable")
        body = "return convert_float(as_half(a));" if source == ir.F16 else "return as_ushort(convert_half_rte(a));"
        return call(self.helper(f"lw_{source}_to_{target}", target, {"a": source}, body), value)

    def shuffle(self, value: Code, lane: Code, type_: ir.Type) -> Code:
        carrier = self.type_name(type_ if type_.bits >= 32 else ir.I32)
        operands = (f"({to}){each.at_least(Precedence.PREFIX)}" for to, each in ((carrier, value), ("uint", lane)))
        moved = call("intel_sub_group_shuffle", *operands)
        return moved if type_.bits >= 32 else Code(f"({self.type_name(type_)}){moved}", Precedence.PREFIX)

    def operation(self, op: ir.Op) -> Code:
        """The compiler keeps a value once for the whole sub-group only if it can see that all lanes share it."""
        if op.code in _PLACES and op.args == (plan.THREAD, build.const(self._lanes)):
            most = self._lanes if op.code is Opcode.REM else self.plan.device.largest_group // self._lanes
            return Code(f"(long){_PLACES[op.code]}()", Precedence.PREFIX, Range(0, most - 1))
        if op.code is Opcode.POPCOUNT:  # C may have widened the operand
            return call("popcount", self._convert(self.expression(op.args[0]), op.type))
        return super().operation(op)

    def intrinsic(self, expr: ir.Intrinsic) -> Code:
        if expr == plan.THREAD:  # from the sub-group, since OpenCL does not promise which work-items share one
            text = f"(long)(get_sub_group_id() * {self._lanes} + get_sub_group_local_id())"
            return Code(text, Precedence.PREFIX, Range(0, self.plan.device.largest_group - 1))
        if expr.name in _READS:
            return self._read_2d(expr)
        if expr.name == PACK:
            return call("upsample", *map(self.expression, reversed(expr.args)))
        if expr.name in DPAS.values():
            left, right, sums = expr.args
            signed = (self._as(each.type._replace(kind="i"), self.expression(each)) for each in (left, right))
            return call(expr.name, *signed, self.expression(sums))
        return super().intrinsic(expr)

    def _read_2d(self, expr: ir.Intrinsic) -> Code:
        first, *numbers = expr.args
        assert isinstance(first, ir.Load)
        result = "ushort16" if _READS[expr.name] is PLAIN else "uint8"
        self.helpers[expr.name] = f"{result} {expr.name}(long base, int width, int height, int pitch, int2 at);"
        body = "int2 at; at[0] = x; at[1] = y; return at;"
        point = self.helper("lw_point", ir.I32.widened(2), {"x": ir.I32, "y": ir.I32}, body)
        *extents, x, y = map(self.value, numbers)
        return self._as(expr.type, call(expr.name, f"(long)&{self.element(first)}", *extents, call(point, x, y)))

    def _block_access(self, verb: str, access: ir.Load | ir.Store, type_: ir.Type, *value: Code) -> Code:
        word = self.type_name(ir.Type("u", type_.bits))
        place = f"({'const ' * (verb == 'read')}__global {word}*)&{self.element(access)}"
        return call(f"intel_sub_group_block_{verb}{_BLOCK_SUFFIXES[type_.bits]}{type_.lanes}", place, *value)

    def vector_expression(self, expr: ir.Expr) -> Code:
        if isinstance(expr, ir.Load):
            return self._as(expr.type, self._block_access("read", expr, expr.type))
        if isinstance(expr, ir.Shuffle):  # always one half of its first operand
            name = f"lw_{'upper' if expr.picks[0] else 'lower'}_{expr.type}"
            copies = " ".join(f"r[{to}] = a[{at}];" for to, at in enumerate(expr.picks))
            body = f"{self.type_name(expr.type)} r; {copies} return r;"
            return call(self.helper(name, expr.type, {"a": expr.first.type}, body), self.expression(expr.first))
        assert isinstance(expr, ir.Op) and expr.code is Opcode.EXTRACT
        lane = Code(f"{self.expression(expr.args[0])}[{self.value(expr.args[1])}]")
        return infix(lane, "!=", Code("0")) if expr.type.is_bool else lane

    def vector_store(self, stmt: ir.Store) -> None:
        type_ = stmt.value.type
        words = self._as(type_._replace(kind="u"), self.expression(stmt.value))
        self.line(f"{self._block_access('write', stmt, type_, words)};")

    def statement(self, stmt: ir.Stmt) -> None:
        match stmt:
            case ir.Store(value=ir.Op(Opcode.INSERT, (_, lane, value))):
                self.line(f"{self.element(stmt)}[{self.value(lane)}] = {self.value(value)};")
            case ir.Store(value=ir.Intrinsic(name, (operand,))) if name in plan.ATOMICS:
                self._atomic(name, stmt, operand)
            case _:
                super().statement(stmt)

    def _atomic(self, name: str, store: ir.Store, operand: ir.Expr) -> None:
        """Those on 64 bits are extensions, with names of their own."""
        if operand.type.bits == 64:
            name, extension = name.replace("atomic", "atom"), "base" if name == "atomic_add" else "extended"
            self.helpers[f"{extension} atomics"] = f"#pragma OPENCL EXTENSION cl_khr_int64_{extension}_atomics : enable"
        value = self.expression(operand).at_least(Precedence.PREFIX)
        self.line(f"{name}(&{self.element(store)}, ({self.type_name(operand.type)}){value});")
