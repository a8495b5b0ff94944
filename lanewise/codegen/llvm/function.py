"""Emits one function's structured statements as SSA: variables become values, and joins get phis."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice

from lanewise import ir
from lanewise.codegen.llvm import memory, runtime
from lanewise.codegen.llvm.addresses import Addresses
from lanewise.codegen.llvm.body import Body
from lanewise.codegen.llvm.dots import dot_function, dot_name
from lanewise.codegen.llvm.interfaces import OpenModule
from lanewise.codegen.llvm.operations import operation
from lanewise.codegen.llvm.syntax import constant, element_type, value_type
from lanewise.codegen.llvm.variables import UNSET, Edge, Join, Values, Variables
from lanewise.ir import build, walk
from lanewise.ir.dots import DOTS
from lanewise.ir.loops import is_positive
from lanewise.ir.vectors import leading_count

_UNLIKELY = '!prof !{!"branch_weights", i32 1, i32 2000}'
_LIKELY = '!prof !{!"branch_weights", i32 2000, i32 1}'

_MOST_INNER_LOOPS = 64
_REGROUPED = frozenset({ir.Opcode.ADD, ir.Opcode.SUB, ir.Opcode.MUL})
_DIVISIONS = frozenset({ir.Opcode.QUOT, ir.Opcode.REM})


@dataclass
class _Loop:
    latch: str
    exit: str
    changed: Collection[ir.Var]
    continues: list[Edge] = field(default_factory=list)
    breaks: list[Edge] = field(default_factory=list)


def result_type(function: ir.Function) -> str:
    types = [value_type(type_) for type_ in function.results]
    return types[0] if len(types) == 1 else "{" + ", ".join(types) + "}"


class FunctionEmitter:
    """`scope` is the function's debug scope. Helpers have none, so that inlining gives them their caller's lines."""

    def __init__(self, module: OpenModule, scope: int | None) -> None:
        self.module, self.scope, self.tag = module, scope, 0
        self.body = Body(module.declarations, module.support, module.location(scope, 0))
        self.addresses = Addresses(self.body)
        self.variables = Variables(self.body)
        self.values: Values = {}
        self.pointers: dict[ir.Buffer, str] = {}
        self.heap_slots: list[str] = []
        self.stack_bytes = 0
        self.reachable = True
        self._is_x86 = module.target.is_x86
        self._leading: dict[str, str] = {}  # how many lanes the masks of tails have
        self._loops: list[_Loop] = []
        self._failures: list[tuple[str, str]] = []

    def finish_with_status(self) -> str:
        """Ends a function that returns a status, through one exit that frees its local buffers."""
        body = self.body
        self.fail_unless(None, "0")
        body.start("exit")
        status = body.value("phi i32 " + ", ".join(f"[{code}, %{label}]" for label, code in self._failures))
        for slot in self.heap_slots:
            body.call("void", "free", ("ptr", body.value(f"load ptr, ptr {slot}")))
        body.do(f"ret i32 {status}")
        return self.text()

    def text(self) -> str:
        self.variables.write_phis()
        return self.body.text()

    def fail_unless(self, condition: str | None, status: str) -> None:
        self._failures.append((self.body.label, status))
        if condition is None:
            self.body.do("br label %exit")
            return
        passed = self.body.name("passed")
        self.body.do(f"br i1 {condition}, label %{passed}, label %exit, {_LIKELY}")
        self.body.start(passed)

    def block(self, block: ir.Block) -> None:
        for stmt in block:
            if self.reachable:
                self._statement(stmt)

    def _statement(self, stmt: ir.Stmt) -> None:
        match stmt:
            case ir.Assign():
                self.values[stmt.target] = self.value(stmt.value)
            case ir.Unpack(targets, call):
                self._unpack(targets, call)
            case ir.Store():
                stored, place = self.value(stmt.value), self._place(stmt, stmt.value.type)
                memory.store(self.body, place, stored, stmt.streaming, self.module.target.machine)
            case ir.If():
                self._branch(stmt)
            case ir.For() | ir.While():
                self._loop(stmt)
            case ir.Break():
                self._loops[-1].breaks += self._jump(self._loops[-1].exit, self._loops[-1].changed)
            case ir.Continue():
                self._loops[-1].continues += self._jump(self._loops[-1].latch, self._loops[-1].changed)
            case ir.Return(values):
                self._return(values)
            case ir.Check(condition, status):
                self.fail_unless(self.value(condition), str(int(status)))
            case ir.Define(buffer) if buffer.origin is None:
                runtime.allocate(self, stmt)
            case ir.Region(tag, body):
                outer, self.tag = self.tag, tag
                self.body.location = self.module.location(self.scope, tag)
                self.block(body)
                self.tag, self.body.location = outer, self.module.location(self.scope, outer)
            case ir.Parallel():
                runtime.fork(self, stmt)
            case ir.Effect("fence"):
                self.body.call("void", "llvm.x86.sse.sfence")
            case ir.Effect("prefetch", (address,)):
                memory.prefetch(self.body, self.addresses.pointer("null", "i8", [(self.value(address), "1")]))

    def _unpack(self, targets: tuple[ir.Var, ...], call: ir.Call) -> None:
        result, type_ = self.value(call), result_type(call.callee)
        for at, target in enumerate(targets):
            self.values[target] = (
                self.body.value(f"extractvalue {type_} {result}, {at}") if len(targets) > 1 else result
            )

    def _return(self, exprs: tuple[ir.Expr, ...]) -> None:
        typed = [self.typed(expr) for expr in exprs]
        type_, result = "{" + ", ".join(value_type(expr.type) for expr in exprs) + "}", "poison"
        for at, member in enumerate(typed if len(typed) > 1 else ()):
            result = self.body.value(f"insertvalue {type_} {result}, {member}, {at}")
        self.body.do(f"ret {typed[0]}" if len(typed) == 1 else f"ret {type_} {result}")
        self.reachable = False

    def _edge(self, changed: Collection[ir.Var]) -> Edge:
        """It holds only what its branch or loop changes, so that long functions take linear time."""
        return self.body.label, {var: self.values.get(var, UNSET) for var in changed}

    def _jump(self, label: str, changed: Collection[ir.Var]) -> list[Edge]:
        if not self.reachable:
            return []
        self.body.do(f"br label %{label}")
        self.reachable = False
        return [self._edge(changed)]

    def _enter(self, label: str) -> None:
        self.body.start(label)
        self.reachable = True

    def _join(self, label: str, edges: list[Edge]) -> None:
        if edges:
            self._enter(label)
            self.values |= dict.fromkeys(edges[0][1], Join(self.body, edges)) if len(edges) > 1 else edges[0][1]

    def _branch(self, branch: ir.If) -> None:
        body, changed = self.body, walk.assigned_in([branch])
        then, after = body.name("then"), body.name("after")
        otherwise = body.name("else") if branch.otherwise else after
        weights = f", {_UNLIKELY}" if branch.rare else ""
        body.do(f"br i1 {self.value(branch.condition)}, label %{then}, label %{otherwise}{weights}")
        before = self._edge(changed)
        edges = [] if branch.otherwise else [before]
        for label, side in ((then, branch.then), (otherwise, branch.otherwise)):
            if label != after:
                with body.conditional():
                    self._join(label, [before])
                    self.block(side)
                    edges += self._jump(after, changed)
        self._join(after, edges)

    def _loop(self, loop: ir.For | ir.While) -> None:
        """A `for` tests its range once before it starts, and from then on at the end of its body."""
        body, changed = self.body, walk.assigned_in([loop])
        head, frame = body.name("loop"), _Loop(body.name("next"), body.name("done"), changed)
        if isinstance(loop, ir.For):
            stop, test = self.value(loop.stop), "slt" if loop.step > 0 else "sgt"
            start = self.values[loop.var] = self.value(loop.start)
            self._stay_if(body.value(f"icmp {test} i64 {start}, {stop}"), "before", frame)
        with body.looping(hoists=not _is_long(loop)):
            entries = self._jump(head, changed)
            self._enter(head)
            self.values |= dict.fromkeys(changed, Join(body, entries))
            if isinstance(loop, ir.While):
                self._stay_if(self.value(loop.condition), "body", frame)
            self._loops.append(frame)
            self.block(loop.body)
            self._loops.pop()
            if frame.continues:
                self._join(frame.latch, frame.continues + self._jump(frame.latch, changed))
            if self.reachable and isinstance(loop, ir.For):
                stepped = self.values[loop.var] = body.value(f"add nsw {self.typed(loop.var)}, {loop.step}")
                body.do(f"br i1 {body.value(f'icmp {test} i64 {stepped}, {stop}')}, label %{head}, label %{frame.exit}")
                entries.append(self._edge(changed))
                frame.breaks.append(entries[-1])
            else:
                entries += self._jump(head, changed)
        self._join(frame.exit, frame.breaks)

    def _stay_if(self, condition: str, hint: str, loop: _Loop) -> None:
        label = self.body.name(hint)
        self.body.do(f"br i1 {condition}, label %{label}, label %{loop.exit}")
        loop.breaks.append(self._edge(loop.changed))
        self._enter(label)

    def typed(self, expr: ir.Expr) -> str:
        return f"{value_type(expr.type)} {self.value(expr)}"

    def value(self, expr: ir.Expr) -> str:
        match expr:
            case ir.Var():
                known = self.values.get(expr, UNSET)
                return known if isinstance(known, str) else self.variables.phi(known, expr)
            case ir.Const():
                return constant(expr)
            case ir.Op():
                return self._dot(expr) if expr.code in DOTS else self._operation(expr)
            case ir.Load():
                return memory.load(self.body, self._place(expr, expr.type), self.module.target.machine)
            case ir.Select():
                return self._select(expr)
            case ir.Call(callee, args):
                values = [self.value(arg) for arg in args]
                typed = ", ".join(f"{value_type(arg.type)} {value}" for arg, value in zip(args, values, strict=True))
                call = f"call fastcc {result_type(callee)} @{self.module.helper(callee)}({typed})"
                # Our routines cannot fail, so they may leave loops.
                is_free = callee.builtin and not callee.cold and all(arg.type.lanes == 1 for arg in args)
                return self._pure(call, *values) if is_free and args else self.body.value(call)
            case ir.Shuffle(first, second, picks):
                mask = constant(ir.Const(picks, ir.I32.widened(len(picks))))
                return self.body.value(
                    f"shufflevector {self.typed(first)}, {self.typed(second)}, <{len(picks)} x i32> {mask}"
                )
            case ir.Address(buffer):
                return self._pure(f"ptrtoint ptr {self._base(buffer)} to i64", self._base(buffer))
            case ir.Intrinsic("max_threads"):
                return self.body.value(f"sext i32 {self.body.call('i32', 'omp_get_max_threads')} to i64")
        raise NotImplementedError(expr)

    def _pure(self, instruction: str, *operands: str) -> str:
        return self.body.pure(instruction, operands, lambda: self.body.value(instruction))

    def _dot(self, op: ir.Op) -> str:
        target = self.module.target
        name = f"{dot_name(op.code, op.type)}.{target.cpu}"
        self.body.support[dot_function(op.code, op.type, target, name)] = None
        return self.body.value(f"call {value_type(op.type)} @{name}({', '.join(map(self.typed, op.args))})")

    def _operation(self, op: ir.Op) -> str:
        args, type_ = [self.value(arg) for arg in op.args], op.type
        if op.code in _REGROUPED and type_ == ir.I64:
            return self.addresses.arithmetic(op.code, *args)
        if type_.lanes > 1 or op.args[0].type.lanes > 1 or _must_wait(op):
            result = operation(self.body, op, args, self._is_x86)
            if type_.is_bool and (count := leading_count(op)):
                self._leading[result] = self.value(count)
            return result
        key = op.code, type_, op.args[0].type, *args
        return self.body.pure(key, args, lambda: operation(self.body, op, args, self._is_x86))

    def _select(self, select: ir.Select) -> str:
        parts = walk.subexpressions(select.then, select.otherwise) if select.condition.type.lanes == 1 else ()
        if not any(map(_must_wait, parts)) and len(parts) < 12:
            condition, then, otherwise = map(self.value, walk.operands(select))
            type_ = value_type(select.type)
            instruction = f"select {value_type(select.condition.type)} {condition}, {type_} {then}, {type_} {otherwise}"
            is_index = select.type == ir.I64
            return self._pure(instruction, condition, then, otherwise) if is_index else self.body.value(instruction)
        result = ir.Var(self.body.name("chosen"), select.type)
        self._branch(ir.If(select.condition, (ir.Assign(result, select.then),), (ir.Assign(result, select.otherwise),)))
        return self.value(result)

    def _base(self, root: ir.Buffer) -> str:
        return self.module.table(root) if root.contents else self.pointers[root]

    def _place(self, access: ir.Load | ir.Store, type_: ir.Type) -> memory.Place:
        offset = access.offset or build.ZERO
        is_gather = offset.type.lanes > 1
        buffer, element = access.buffer, element_type(memory.in_memory(type_))
        shifts = (buffer.offset, build.ZERO if is_gather else offset)
        steps = [(self.value(shift), "1") for shift in shifts if shift is not build.ZERO]
        steps += zip(map(self.value, access.indices), map(self.value, buffer.strides), strict=True)
        pointer = self.addresses.pointer(self._base(buffer.root), element, steps)
        mask = self.value(access.mask) if access.mask else None
        return memory.Place(
            pointer, type_, self.value(offset) if is_gather else None, mask, self._leading.get(mask or "")
        )


def _is_long(loop: ir.For | ir.While) -> bool:
    """What left such a loop would be spilled, and alive in all its blocks, which takes LLVM quadratic time."""
    inner = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.For | ir.While))
    return next(islice(inner, _MOST_INNER_LOOPS, None), None) is not None


def _must_wait(expr: ir.Expr) -> bool:
    """Whether it may only be evaluated once its condition is known to hold."""
    if isinstance(expr, ir.Op):
        return expr.code in _DIVISIONS and not is_positive(expr.args[1])
    return isinstance(expr, ir.Load | ir.Call | ir.Intrinsic)
