"""CUDA C++: the kernels, and the host function that launches them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import ClassVar

from lanewise import abi, ir, mathlib
from lanewise.analysis.liveness import without_dead_assignments
from lanewise.codegen.cfamily import Code, Line, Precedence, Source
from lanewise.codegen.cfamily.code import call, infix
from lanewise.gpu import plan
from lanewise.gpu.launcher import MOST_GROUPS
from lanewise.gpu.printer import STATUS, WORKSPACE, KernelPrinter, expanded
from lanewise.ir import Opcode, build, walk
from lanewise.status import Status
from lanewise_cuda.product import intrinsics

_LOOSE = {Opcode.ERFC}  # CUDA's may be off by more than 4 ULP
_FEATURES = mathlib.Features(has_fma=True, has_f16=True, native=ir.APPROXIMATE - _LOOSE | {Opcode.POW, Opcode.POPCOUNT})
_ATOMICS = {code: f"atomic{code.name.title()}" for code in plan.ATOMICS.values()}
_POOL = "lw_pool"
_RETURN = "return"  # on the host, Effect(value)

_LAUNCH = f"""\
template <class... Parameters, class... Arguments>
static bool lw_launch(void (*kernel)(Parameters...), int64_t groups, int64_t threads, cudaStream_t stream,
                      Arguments... arguments) {{
    if (groups == 0) return true;
    if (groups < 0 || groups > {MOST_GROUPS}) return false;
    return [&](Parameters... values) {{
        void* places[] = {{(void*)&values..., nullptr}};
        return cudaLaunchKernel(kernel, dim3((unsigned)groups), dim3((unsigned)threads), places, 0, stream);
    }}((Parameters)arguments...) == cudaSuccess;
}}"""
_LOAD = """\
static __device__ inline {pack} {name}(const {element}* from) {{
    {pack} pack;
    asm volatile("ld.global.{suffix} {registers}, [%{count}];" : {operands} : "l"(from) : "memory");
    return pack;
}}"""
_STORE = """\
static __device__ inline void {name}({element}* to, {pack} pack) {{
    asm volatile("st.global.{suffix} [%0], {registers};" : : "l"(to), {operands} : "memory");
}}"""
_EXTREME = """\
static __device__ inline float lw_{verb}_f32(float a, float b) {{
#if __CUDA_ARCH__ >= 800
    asm("{verb}.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a {beats} b || a != a ? a : b;
#endif
}}"""
_POPCOUNT = """\
template <class T>
static __host__ __device__ inline T lw_popcount(T a) {
#ifdef __CUDA_ARCH__
    return sizeof a == 8 ? __popcll(a) : __popc((unsigned)a);
#else
    return a ? 1 + lw_popcount<T>(a & (a - 1)) : 0;
#endif
}"""
_TO_BF16 = """\
#if __CUDA_ARCH__ >= 800
    uint16_t lw_bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(lw_bits) : "f"({0}));
    return lw_bits;
#else"""
_SIZING = "// The bytes of workspace that a call with these arguments needs, or minus the status that would refuse it."
_ENTRY = """\
// Enqueues the kernel on a stream, and returns 0 or the status of a failed check. It neither allocates nor waits.
// The workspace is device memory, aligned to 256 bytes, or null if none is needed. Once the stream has run, the
// device's status word holds 0, or the status of a check that failed there."""


def _word(vector: ir.Type) -> ir.Type:
    """What the registers that hold a vector hold."""
    return vector.element if vector.itemsize >= 4 else ir.Type("u", min(vector.bits * vector.lanes, 32))


def _bytes(array: ir.Buffer) -> int:
    return (build.integer_value(build.product(array.shape)) or 0) * array.dtype.itemsize


def support_file(name: str) -> str:
    return files(__package__).joinpath(name).read_text()


def print_source(whole: plan.Plan, symbol: str, signature: Sequence[abi.Parameter], title: str, exact: bool) -> Source:
    printer = CudaPrinter(whole, symbol, exact)
    kernels = expanded(whole.kernels, _FEATURES)
    sizing, entry = mathlib.expand(tuple(ir.Region(0, _host_code(whole, each)) for each in (False, True)), _FEATURES)
    printer.on_both = set(walk.callees((sizing, entry)))
    functions = printer.callees(*(kernel.body for kernel in kernels), (sizing, entry))
    device = list(map(printer.kernel, kernels))
    arguments = f"cudaStream_t lw_stream, void* {WORKSPACE}, int32_t* {STATUS}"
    host = [
        [Line(_SIZING), *printer.host(f"int64_t {symbol}_workspace_bytes", signature, "", sizing, refuses_with=-1)],
        [*map(Line, _ENTRY.splitlines()), *printer.host(f"int32_t {symbol}", signature, arguments, entry, 1)],
    ]
    return Source.of(
        [
            f"// {title}\n{support_file('prelude.cuh')}",
            "\n".join(printer.helpers.values()),
            *functions,
            *device,
            f"#ifndef __CUDACC_RTC__\n{_LAUNCH}",
            *host,
            "#endif",
        ]
    )


def _host_code(whole: plan.Plan, launching: bool) -> ir.Block:
    chosen: ir.Block = ()
    for variant in reversed(whole.variants):
        work = (
            (*variant.steps, ir.Effect(_RETURN, (build.ZERO,)))
            if launching
            else (ir.Effect(_RETURN, (variant.workspace,)),)
        )
        body = (*variant.definitions, *work)
        chosen = (ir.If(variant.guard, body), *chosen) if chosen else body
    clearing = (ir.Effect(plan.REPORT),) if launching else ()
    return (*whole.checks, *_without_unread((*whole.definitions, *clearing, *chosen), whole))


def _without_unread(block: ir.Block, whole: plan.Plan) -> ir.Block:
    """The block with each launch's arguments spelled out, less the definitions that nothing then reads."""

    def spelled(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.Effect) and stmt.name == plan.LAUNCH:
            params = whole.kernels[build.integer_value(stmt.args[0]) or 0].params
            return replace(stmt, args=(*stmt.args, *(param for param in params if isinstance(param, ir.Var))))
        return walk.map_blocks(stmt, lambda inner: tuple(map(spelled, inner)))

    return without_dead_assignments(tuple(map(spelled, block)))


class CudaPrinter(KernelPrinter):
    helper_prefix = "static __host__ __device__ inline"
    table_prefix = "static __device__ __align__({}) const"
    shared_space = "__shared__ __align__(16)"
    restrict = "__restrict__"
    spellings: ClassVar[Mapping[str, str]] = {
        plan.THREAD.name: "(int64_t)threadIdx.x",
        plan.GROUP.name: "(int64_t)blockIdx.x",
        plan.STATUS_IS_SET.name: f"__syncthreads_or(*(volatile int32_t*){STATUS})",
        plan.BARRIER.name: "__syncthreads()",
        plan.SUBGROUP_BARRIER.name: "__syncwarp()",
        plan.REPORT: f"atomicMax({STATUS}, {{0}})",
        intrinsics.COMMIT.name: 'asm volatile("cp.async.commit_group;" : : : "memory")',
        intrinsics.WAIT: 'asm volatile("cp.async.wait_group {0};" : : : "memory")',
        intrinsics.PERMUTE: "__byte_perm({0}, {1}, {2})",
    }

    def __init__(self, whole: plan.Plan, symbol: str, exact: bool) -> None:
        super().__init__(whole, [symbol, f"{symbol}_workspace_bytes", *_ATOMICS.values()])
        self.on_both: set[ir.Function] = set()  # the helpers that the host calls too
        self._exact, self._on_host, self._refuses_with = exact, False, 1

    def kernel_prefix(self, kernel: plan.DeviceKernel) -> str:
        bounds = ", ".join(map(str, filter(None, (kernel.most_threads, kernel.resident_groups))))
        return f'extern "C" __global__ void __launch_bounds__({bounds})'

    def function_prefix(self, function: ir.Function) -> str:
        sides = "__host__ __device__" if function in self.on_both else "__device__"
        return f"static {sides} {'__noinline__' if function.cold else 'inline'}"

    def host(
        self, name: str, signature: Sequence[abi.Parameter], more: str, body: ir.Stmt, refuses_with: int
    ) -> list[Line]:
        source = self.plan.source
        self.begin()
        self._on_host, self._refuses_with = True, refuses_with
        given = (*source.params, *source.sizes)
        types = (type_ for type_, _ in abi.c_parameters(signature, abi.Names()))
        params = [*(type_ + self.name(param) for type_, param in zip(types, given, strict=True)), *filter(None, [more])]
        return self.routine(f'extern "C" {name}({", ".join(params)})', (*source.scalars, *source.sizes), (body,))

    def check(self, check: ir.Check) -> None:
        if not self._on_host:
            super().check(check)
            return
        failed = self.expression(build.negation(check.condition))
        self.line(f"if ({failed}) return {self._refuses_with * check.status.value};  // {check.status.name}")
        if check.status is Status.BAD_SIZE:  # the checks on the sizes' ranges come first, one for each
            self.ranges.update(
                {size: self.plan.ranges[size] for size in walk.variables(check.condition) if size in self.plan.ranges}
            )

    def effect(self, stmt: ir.Effect) -> None:
        failure = f"return {Status.DEVICE_ERROR.value};  // {Status.DEVICE_ERROR.name}"
        if stmt.name == intrinsics.COPY:
            self.line(f"{self._wrapped(intrinsics.copier(stmt.args[1].type), stmt.args[:2], stmt.args[2:])};")
        elif not self._on_host:
            super().effect(stmt)
        elif stmt.name == _RETURN:
            self.line(f"return {self.value(stmt.args[0])};")
        elif stmt.name == plan.REPORT:
            optional = "" if self.plan.uses_status else f"{STATUS} && "
            self.line(f"if ({optional}cudaMemsetAsync({STATUS}, 0, 4, lw_stream) != cudaSuccess) {failure}")
        else:
            kernel = self.plan.kernels[build.integer_value(stmt.args[0]) or 0]
            own = [WORKSPACE] * bool(kernel.placed) + [STATUS] * kernel.uses_status
            grid = map(self.value, stmt.args[1:3])
            launch = call("lw_launch", kernel.name, *grid, "lw_stream", *map(self.name, kernel.params), *own)
            self.line(f"if (!{launch}) {failure}")

    def intrinsic(self, expr: ir.Intrinsic) -> Code:
        if not (wrapper := intrinsics.WRAPPERS.get(expr.name)):
            return super().intrinsic(expr)
        self.type_name(expr.type)  # the wrapper's text needs it declared
        return self._wrapped(wrapper, expr.args[: wrapper.addresses], expr.args[wrapper.addresses :])

    def _wrapped(self, wrapper: intrinsics.Wrapper, elements: Sequence[ir.Expr], values: Sequence[ir.Expr]) -> Code:
        self.helpers[wrapper.name] = wrapper.text
        addresses = (f"&{self.element(each)}" for each in elements if isinstance(each, ir.Load))
        return call(wrapper.name, *addresses, *map(self.value, values))

    def define(self, stmt: ir.Define) -> None:
        assert self.current
        if stmt.buffer not in (pool := self.current.overlaid):
            super().define(stmt)
            return
        if stmt.buffer is next(iter(pool)):
            self.line(f"__shared__ __align__(128) uint8_t {_POOL}[{max(pool[each] + _bytes(each) for each in pool)}];")
        pointer = f"{self.memory_type_name(stmt.buffer.dtype)}*"
        self.line(f"{pointer} const {self.name(stmt.buffer)} = ({pointer})({_POOL} + {pool[stmt.buffer]});")

    def float_arithmetic(self, code: Opcode, type_: ir.Type, a: Code, b: Code) -> Code:
        if code in (Opcode.MUL, Opcode.DIV) and self._exact and not self._on_host:
            return call(f"__{'f' if type_.bits == 32 else 'd'}{code.name.lower()}_rn", a, b)
        return super().float_arithmetic(code, type_, a, b)

    def library_call(self, name: str, type_: ir.Type, args: Sequence[Code]) -> Code:
        if name == "sqrt" and self._exact:
            return call(f"__{'f' if type_.bits == 32 else 'd'}sqrt_rn", *args)
        return super().library_call(name, type_, args)

    def function(self, function: ir.Function) -> list[Line]:
        if not (function.builtin and function.name == "sincos"):
            lines = super().function(function)
            if not (function.builtin and function.name == "to_bf16"):
                return lines
            shortcut = _TO_BF16.format(self.name(function.params[0])).splitlines()
            return [lines[0], *map(Line, shortcut), *lines[1:-1], Line("#endif"), lines[-1]]
        real, both = (
            self.type_name(function.results[0]),
            self.library_call("sincos", function.results[0], [Code("a, s, c")]),
        )
        return [
            Line(f"static __device__ inline void {self.name(function)}({real} a, {real}* s, {real}* c) {{ {both}; }}")
        ]

    def operation(self, op: ir.Op) -> Code:
        if op.code is Opcode.POPCOUNT:
            self.helpers["lw_popcount"] = _POPCOUNT
            return call(f"lw_popcount<{self.type_name(op.type)}>", self.value(op.args[0]))
        if op.code not in (Opcode.MIN, Opcode.MAX) or op.type != ir.F32 or self._on_host:
            return super().operation(op)
        verb = op.code.name.lower()
        self.helpers[f"lw_{verb}_f32"] = _EXTREME.format(verb=verb, beats="<" if op.code is Opcode.MIN else ">")
        return call(f"lw_{verb}_f32", *map(self.value, op.args))

    def storage_cast(self, value: Code, source: ir.Type, target: ir.Type) -> Code:
        self.helpers.setdefault("halves", support_file("halves.cuh").rstrip())
        return call(f"lw_{source}_to_{target}", value)

    def shuffle(self, value: Code, lane: Code, type_: ir.Type) -> Code:
        moved = call("__shfl_sync", "0xffffffff", value if type_.bits >= 32 else f"(int){value}", lane)
        return moved if type_.bits >= 32 else Code(f"({self.type_name(type_)}){moved}", Precedence.PREFIX)

    def type_name(self, type_: ir.Type) -> str:
        if type_.lanes == 1:
            return super().type_name(type_)
        name, word = f"lw_{type_}", "" if type_.itemsize >= 4 else f", {self.type_name(_word(type_))}"
        self.helpers.setdefault("packs", support_file("packs.cuh").rstrip())
        self.helpers[name] = f"typedef lw_pack<{self.memory_type_name(type_.element)}, {type_.lanes}{word}> {name};"
        return name

    def zero_initializer(self) -> str:
        return " = {}"

    def vector_expression(self, expr: ir.Expr) -> Code:
        if isinstance(expr, ir.Load):
            return call(self._mover("load", expr.type), f"&{self.element(expr)}")
        assert isinstance(expr, ir.Op) and expr.code is Opcode.EXTRACT
        lane = call(f"{self.expression(expr.args[0])}.get", self.value(expr.args[1]))
        return infix(lane, "!=", Code("0")) if expr.type.is_bool else lane

    def vector_store(self, stmt: ir.Store) -> None:
        if self.current and stmt.buffer in self.current.shared:
            self.line(f"*({self.type_name(stmt.value.type)}*)&{self.element(stmt)} = {self.value(stmt.value)};")
            return
        self.line(f"{self._mover('store', stmt.value.type)}(&{self.element(stmt)}, {self.value(stmt.value)});")

    def _mover(self, verb: str, type_: ir.Type) -> str:
        """A wide access is written in PTX: left to itself, the compiler sometimes splits one."""
        name, pack, element = f"lw_{verb}_{type_}", self.type_name(type_), self.memory_type_name(type_.element)
        word = _word(type_)
        count = type_.itemsize * type_.lanes // word.itemsize
        constraint = {ir.F32: "f", ir.F64: "d"}.get(word) or {16: "h", 32: "r", 64: "l"}[word.bits]
        registers = ", ".join(f"%{at + (verb == 'store')}" for at in range(count))
        self.helpers[name] = (_LOAD if verb == "load" else _STORE).format(
            name=name,
            pack=pack,
            element=element,
            count=count,
            suffix=f"v{count}." * (count > 1) + (str(word) if word.is_float else f"b{word.bits}"),
            registers=f"{{{registers}}}" if count > 1 else registers,
            operands=", ".join(f'"{"=" * (verb == "load")}{constraint}"(pack.words[{at}])' for at in range(count)),
        )
        return name

    def statement(self, stmt: ir.Stmt) -> None:
        match stmt:
            case ir.Store(value=ir.Op(Opcode.INSERT, (_, lane, value))):
                self.line(f"{call(f'{self.element(stmt)}.set', self.value(lane), self.value(value))};")
            case ir.Store(value=ir.Intrinsic(name, (operand,))) if name in plan.ATOMICS:
                self._atomic(plan.ATOMICS[name], stmt, operand)
            case _:
                super().statement(stmt)

    def _atomic(self, code: Opcode, store: ir.Store, operand: ir.Expr) -> None:
        """CUDA declares these for `int` and `long long`, and most of them only unsigned."""
        is_signed = operand.type.is_signed and code in (Opcode.MIN, Opcode.MAX)
        word = f"{'signed' if is_signed else 'unsigned'} {'int' if operand.type.bits == 32 else 'long long'}"
        value = self.expression(operand).at_least(Precedence.PREFIX)
        self.line(f"{_ATOMICS[code]}(({word}*)&{self.element(store)}, ({word}){value});")
