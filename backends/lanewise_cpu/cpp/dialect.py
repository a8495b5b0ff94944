"""Statements in C++ with OpenMP: local buffers and thread teams."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from itertools import chain
from math import prod

from lanewise import ir
from lanewise.codegen.cfamily import Code, Line
from lanewise.codegen.cfamily.code import call, infix
from lanewise.codegen.cfamily.ranges import Range
from lanewise.codegen.llvm.teams import LEAST_SPEEDUP, LONGEST_PAUSE, SHORTEST_STALL
from lanewise.ir import Opcode, build, walk
from lanewise.status import Status
from lanewise_cpu.cpp.outline import Parameters, Share, outlined
from lanewise_cpu.cpp.support import Support
from lanewise_cpu.cpp.vectors import VectorPrinter

# OpenMP's threads and embedders' may have small stacks.
_MOST_ON_STACK = 48 * 1024
_TEAM_SIZES = Range(1, 1 << 15)

KERNEL = "lw_kernel"


class CppPrinter(VectorPrinter):
    """Without extensions, for MSVC, it writes standard C++17 and OpenMP 2.0."""

    def __init__(self, body: ir.Block, support: Support, has_fma: bool) -> None:
        super().__init__(body, support, has_fma)
        self.has_extensions = support.has_extensions
        self.may_throw = False
        self._shares: dict[str, Share] = {}
        self._locals: dict[object, str] = {}  # names that hold until the thing is defined again
        self._stack_bytes = 0

    def begin(self, ranges: Mapping[ir.Var, Range] | None = None) -> None:
        super().begin(ranges)
        self._locals = {}

    def with_shares(
        self, name: str, parameters: Parameters, body: ir.Block, ranges: Mapping[ir.Var, Range]
    ) -> list[list[Line]]:
        """A function that returns a status, after those that its teams run."""
        self.begin(ranges)
        self._stack_bytes, written = 0, walk.stored_in(body)
        declared = (
            f"{self.type_name(each.type)} {self.name(each)}"
            if isinstance(each, ir.Var)
            else f"{'const ' * (each not in written)}{self.memory_type_name(each.dtype)}* {self.name(each)}"
            for each in parameters
        )
        given = [each for each in parameters if isinstance(each, ir.Var)]
        body, shares = outlined(body, parameters, prefix="lw_share" if name == KERNEL else name)
        self._shares = shares
        own = self.routine(f"int32_t {name}({', '.join(declared)})", given, body, last="return 0;")
        inner = (self.with_shares(s.name, s.parameters, s.region.body, s.ranges) for s in shares.values())
        return [*chain.from_iterable(inner), own]

    def element(self, access: ir.Load | ir.Store) -> str:
        return super().element(replace(access, indices=tuple(map(self._subscript, access.indices))))

    def _subscript(self, index: ir.Expr) -> ir.Expr:
        """Adding a count can only wrap to below 0, which no subscript is. Compilers step such sums much better."""
        match index:
            case ir.Op(Opcode.ADD, (first, count)) if self._is_count(count):
                return ir.Intrinsic("sum", (self._subscript(first), self._subscript(count)), index.type)
        return index

    def _is_count(self, expr: ir.Expr) -> bool:
        if isinstance(expr, ir.Op):
            return expr.code is Opcode.ADD and self._is_count(expr.args[0]) and 0 < _constant(expr.args[1]) < 1024
        return expr in self.ranges and self.ranges[expr].low >= 0 if isinstance(expr, ir.Var) else _constant(expr) > 0

    def name(self, thing: ir.Var | ir.Buffer | ir.Function) -> str:
        return self._locals.get(thing) or super().name(thing)

    def function_prefix(self, function: ir.Function) -> str:
        if any(type_.lanes > 1 for type_ in function.results):
            return "LW_INLINE"
        if function.cold:
            return "__attribute__((noinline, cold)) static" if self.has_extensions else "static"
        return "inline"

    def statement(self, stmt: ir.Stmt) -> None:
        if isinstance(stmt, ir.If) and stmt.rare and self.has_extensions:
            stmt = replace(stmt, condition=ir.Intrinsic("rarely", (stmt.condition,), ir.BOOL))
        if isinstance(stmt, ir.Assign) and stmt.target not in self.visible:
            self._locals.pop(stmt.target, None)
            if isinstance(stmt.value, ir.Var) and self._is_mere_copy(stmt.target, stmt.value):
                self._locals[stmt.target], self.visible[stmt.target] = self.name(stmt.value), None
                self.ranges |= {stmt.target: self.ranges[stmt.value]} if stmt.value in self.ranges else {}
                return
        super().statement(stmt)

    def _is_mere_copy(self, target: ir.Var, source: ir.Var) -> bool:
        """One that lowering made of a value that never changes. A reader is spared it."""
        changes = any(var in self._scopes.reassigned or var in self._scopes.hoisted for var in (target, source))
        return ".v" in target.name and not changes

    def steps_safely(self, loop: ir.For, reach: Range) -> bool:
        """Lowering's own loops count iterations, of which no call lives to see 2**63."""
        return not loop.label or super().steps_safely(loop, reach)

    def unpack(self, stmt: ir.Unpack) -> None:
        super().unpack(stmt) if len(stmt.targets) > 1 else self.statement(ir.Assign(stmt.targets[0], stmt.call))

    def intrinsic(self, expr: ir.Intrinsic) -> Code:
        match expr:
            case ir.Intrinsic("rarely", (condition,)):
                return call("__builtin_expect", self.expression(condition), "false")
            case ir.Intrinsic("sum", (first, second)):
                return infix(self.expression(first), "+", self.value(second))
            case ir.Intrinsic("max_threads"):
                self.support.headers.add("<omp.h>")
                return Code("int64_t(omp_get_max_threads())", range=_TEAM_SIZES)
        return super().intrinsic(expr)

    def effect(self, stmt: ir.Effect) -> None:
        match stmt:
            case ir.Effect(name) if name in self._shares:
                self._team(self._shares[name])
            case ir.Effect("fence" | "prefetch") if not self.has_extensions:
                pass
            case ir.Effect("prefetch", (address,)):
                self.line(f"__builtin_prefetch(reinterpret_cast<const void*>({self.expression(address)}));")
            case ir.Effect("fence"):
                self.support.need("fence")
                self.line("lw_fence();")
            case _:
                super().effect(stmt)

    def _team(self, share: Share) -> None:
        self.support.headers.add("<omp.h>")
        region, changed = share.region, walk.assigned_in(share.region.body)
        share.ranges = {var: known for var, known in self.ranges.items() if var not in changed}
        share.ranges |= {region.thread: Range(0, _TEAM_SIZES.high), region.team: _TEAM_SIZES}
        arguments = [self.name(each) for each in share.parameters[2:]]
        self.support.need("pace", stall=repr(SHORTEST_STALL), pause=repr(LONGEST_PAUSE), speedup=repr(LEAST_SPEEDUP))
        threads, status = self.expression(region.threads), self.names.fresh("status")
        can_fail = any(isinstance(stmt, ir.Check | ir.Define) for stmt in walk.statements(region.body))
        if can_fail:
            self.line(f"int32_t {status} = 0;")
        with self.braces(f"if ({infix(threads, '>', Code('1'))})"):
            member = call(share.name, "lw_share.index", "lw_team.shares", *arguments)
            self.line(f"lw_pace lw_team({threads});")
            self.line("#pragma omp parallel num_threads(lw_team.threads)")
            with self.braces("for (lw_turns lw_share(lw_team); lw_share.is_left(); lw_share.advance())"):
                if can_fail:
                    with self.braces(f"if (const int32_t lw_own = {member})"):
                        self.line("#pragma omp critical(lw_status)")
                        self.line(f"{status} = lw_own;")
                else:
                    self.line(f"{member};")
        with self.braces("else"):
            self.line(f"{f'{status} = ' * can_fail}{call(share.name, '0', '1', *arguments)};")
        if can_fail:
            self.line(f"if ({status}) return {status};")

    def define(self, stmt: ir.Define) -> None:
        buffer = stmt.buffer
        # An unrolled loop defines one buffer several times in a block.
        name = self._locals[buffer] = self.names.fresh(buffer.name.partition(".")[0])
        element, extents = self.memory_type_name(buffer.dtype), list(map(build.integer_value, buffer.shape))
        count = max(prod(extent or 0 for extent in extents), 1)
        if any(buffer in share.partials for share in self._shares.values()):
            self._per_thread(element, name)
        elif None not in extents and self._stack_bytes + count * buffer.dtype.itemsize <= _MOST_ON_STACK:
            self._stack_bytes += count * buffer.dtype.itemsize
            self.line(f"alignas(64) {element} {name}[{count}]{' = {}' * stmt.zeroed};")
        else:
            self.support.need("heap")
            wanted = reduce(build.mul, (build.cast(extent, ir.F64) for extent in buffer.shape))
            owner = self.names.fresh(f"{name}_memory")
            self.line(f"const lw_heap<{element}> {owner}{{{self.expression(wanted)}, {str(stmt.zeroed).lower()}}};")
            self.line(f"{element}* const {name} = {owner}.data;")
            self.line(f"if (!{name}) return {Status.OUT_OF_MEMORY.value};  // {Status.OUT_OF_MEMORY.name}")

    def _per_thread(self, element: str, name: str) -> None:
        if self.has_extensions:
            self.line(f"{element} {name}[omp_get_max_threads()];")
            return
        self.support.headers |= {"<memory>", "<new>"}
        self.may_throw, owner = True, self.names.fresh(f"{name}_memory")
        self.line(f"const auto {owner} = std::make_unique<{element}[]>(omp_get_max_threads());")
        self.line(f"{element}* const {name} = {owner}.get();")


def _constant(expr: ir.Expr) -> int:
    return build.integer_value(expr) or 0
