"""Emits one function's structured statements as scf: variables become values that regions carry and yield."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from lanewise import ir
from lanewise.analysis.liveness import Liveness
from lanewise.ir import build, tables, walk
from lanewise.ir.dots import DOTS
from lanewise.ir.vectors import any_lane
from lanewise_mlir.backend import teams
from lanewise_mlir.backend.interfaces import OpenModule
from lanewise_mlir.backend.memory import Memory, is_gather
from lanewise_mlir.backend.memrefs import MemRef, MemRefType
from lanewise_mlir.backend.operations import operation, selected
from lanewise_mlir.backend.structure import IS_GOING, TEAM_STATUS, Structured, may_trap
from lanewise_mlir.backend.syntax import Body, listed, value_type

_LARGEST_EAGER = 12


def types_of(values: Sequence[ir.Expr]) -> list[str]:
    return [value_type(value.type) for value in values]


class FunctionEmitter:
    def __init__(self, module: OpenModule, code: Structured) -> None:
        self.module, self.code, self.body = module, code, Body()
        self.values: ChainMap[ir.Expr, str] = ChainMap()
        self.memory = Memory(self.body, self.value)
        self.parameters: list[str] = []
        self._liveness = Liveness(code.body)

    def take(self, param: ir.Var | ir.Buffer, type_: MemRefType | None = None) -> None:
        """Adds a parameter."""
        name = self.body.name(param.name)
        if isinstance(param, ir.Buffer):
            self.memory.named[param] = memref = MemRef(name, type_ or MemRefType.of(param))
            self.parameters.append(f"{name}: {memref.type}")
        else:
            self.values[param] = name
            self.parameters.append(f"{name}: {value_type(param.type)}")

    def call(self, function: str, args: Sequence[ir.Expr | MemRef], results: Sequence[ir.Var]) -> list[str]:
        values = ", ".join(arg.name if isinstance(arg, MemRef) else self.value(arg) for arg in args)
        types = ", ".join(str(arg.type) if isinstance(arg, MemRef) else value_type(arg.type) for arg in args)
        text = f"func.call @{function}({values}) : ({types}){listed(types_of(results)) or ' -> ()'}"
        return self.body.values(text, [result.name for result in results])

    def emit(self) -> None:
        *stmts, end = self.code.body
        for table in tables.read_in(self.code.body) if self.module.tables else ():
            self.memory.define_table(table, self.module.tables[table])
        self._block(stmts)
        self._end("return", walk.operands(end))

    def _block(self, block: Sequence[ir.Stmt]) -> None:
        allocated: list[MemRef] = []
        self._statements(block, allocated)
        for memref in reversed(allocated):
            self.body.do(f"memref.dealloc {memref.name} : {memref.type}")

    def _statements(self, block: Sequence[ir.Stmt], allocated: list[MemRef]) -> None:
        for stmt in block:
            match stmt:
                case ir.Region(tag, body):
                    outer, self.body.tag = self.body.tag, tag
                    self._statements(body, allocated)
                    self.body.tag = outer
                case ir.Define(buffer) if buffer.origin:
                    self.memory.define_view(buffer)
                case ir.Define(buffer) if buffer in self.code.on_stack:
                    self.memory.define_on_stack(buffer)
                case ir.Define(buffer):
                    allocated.append(self.memory.define_on_heap(buffer, IS_GOING))
                case _ if not self._liveness.is_dead(stmt):
                    self._statement(stmt)

    def _statement(self, stmt: ir.Stmt) -> None:
        match stmt:
            case ir.Assign(target, expr):
                self.values[target] = self.body.named(lambda: self.value(expr), target.name)
            case ir.Unpack(targets, call):
                self._set(targets, self.call(self.module.helper(call.callee), call.args, targets))
            case ir.Store():
                self.memory.store(stmt)
            case ir.If():
                self._branch(stmt, [var for var in walk.assigned_in([stmt]) if var in self._liveness.after(stmt)])
            case ir.For():
                self._for(stmt)
            case ir.While():
                self._while(stmt)
            case ir.Effect("fence"):
                self.call(self.module.external("lw.store_fence", ""), (), ())
            case ir.Effect("prefetch", args):
                self.call(self.module.external("lw.prefetch", "", "index"), args, ())
            case ir.Effect(name) if name in self.code.teams:
                teams.fork(self, *self.code.teams[name])
            case _:
                raise NotImplementedError(stmt)

    def _set(self, variables: Sequence[ir.Var], values: Sequence[str]) -> None:
        self.values.update(zip(variables, values, strict=True))

    @contextmanager
    def region(self, closing: str = "}") -> Iterator[None]:
        """What is defined inside is forgotten afterwards."""
        values, memory = self.values, self.memory
        self.values, self.memory = values.new_child(), memory.inner()
        with self.body.region(closing):
            yield
        self.values, self.memory = values, memory

    def _end(self, terminator: str, results: Sequence[ir.Expr]) -> None:
        if results:
            self.body.do(f"{terminator} {', '.join(map(self.value, results))} : {', '.join(types_of(results))}")
        elif terminator != "scf.yield":
            self.body.do(terminator)

    def _branch(self, branch: ir.If, changed: Sequence[ir.Var]) -> None:
        heading = f"scf.if {self.value(branch.condition)}{listed(types_of(changed))} {{"
        results = self.body.values(heading, [var.name for var in changed])
        sides = walk.blocks(branch) if changed or branch.otherwise else (branch.then,)
        for at, side in enumerate(sides, 1):
            with self.region("}" if at == len(sides) else "} else {"):
                self._block(side)
                self._end("scf.yield", changed)
        self._set(changed, results)

    def _carried(self, loop: ir.For | ir.While) -> tuple[list[ir.Var], list[str], str]:
        """The variables that outlive an iteration, their names inside it, and the list that sets those at first."""
        live = self._liveness.exposed(loop) | self._liveness.after(loop)
        carried = [var for var in walk.assigned_in(loop.body) if var in live]
        names = [self.body.name(var.name) for var in carried]
        return (
            carried,
            names,
            ", ".join(f"{name} = {self.value(var)}" for name, var in zip(names, carried, strict=True)),
        )

    def _for(self, loop: ir.For) -> None:
        # scf.for only counts up, so a loop that counts down runs over the complement, which never wraps.
        bounds = [bound if loop.step > 0 else build.sub(build.const(-1), bound) for bound in (loop.start, loop.stop)]
        start, stop, step = map(self.value, (*bounds, build.const(abs(loop.step))))
        counter, (carried, names, firsts) = self.body.name(loop.var.name), self._carried(loop)
        state = f" iter_args({firsts}) -> ({', '.join(types_of(carried))})" if carried else ""
        heading = f"scf.for {counter} = {start} to {stop} step {step}{state} {{"
        results = self.body.values(heading, [var.name for var in carried])
        with self.region():
            self._set([loop.var, *carried], [counter, *names])
            if loop.step < 0:
                self.values[loop.var] = self.value(build.sub(build.const(-1), loop.var))
            self._block(loop.body)
            self._end("scf.yield", carried)
        self._set(carried, results)

    def _while(self, loop: ir.While) -> None:
        carried, names, firsts = self._carried(loop)
        types, hints = ", ".join(types_of(carried)), [var.name for var in carried]
        results = self.body.values(f"scf.while {f'({firsts}) ' if carried else ''}: ({types}) -> ({types}) {{", hints)
        with self.region("} do {"):
            self._set(carried, names)
            self._end(f"scf.condition({self.value(loop.condition)})", carried)
        with self.region():
            self._set(carried, [self.body.name(hint) for hint in hints])
            if carried:
                self.body.do(f"^body({', '.join(f'{self.values[var]}: {value_type(var.type)}' for var in carried)}):")
            self._block(loop.body)
            self._end("scf.yield", carried) if carried else self.body.do("scf.yield")
        self._set(carried, results)

    def value(self, expr: ir.Expr) -> str:
        match expr:
            case ir.Var():  # idle lanes and skipped guards pass on variables that nothing has set
                return self.values.get(expr) or self.body.constant(build.const(0, expr.type))
            case ir.Const():
                return self.body.constant(expr)
            case ir.Op(code, args) if code in DOTS:
                return self.call(self.module.dot(expr), args, [ir.Var("", expr.type)])[0]
            case ir.Op():
                return operation(self.body, expr, [self.value(arg) for arg in expr.args], self.module.target)
            case ir.Load():
                return self._load(expr)
            case ir.Select():
                return self._select(expr)
            case ir.Call(callee, args):
                return self.call(self.module.helper(callee), args, [ir.Var("", expr.type)])[0]
            case ir.Shuffle(first, second, picks):
                operands = f"{self.value(first)}, {self.value(second)} {list(picks)}"
                return self.body.value(f"vector.shuffle {operands} : {', '.join(types_of([first, second]))}")
            case ir.Address(buffer):
                return self.memory.address(buffer)
            case ir.Intrinsic("max_threads"):
                (count,) = self.call(self.module.external("omp_get_max_threads", " -> i32"), (), [ir.Var("", ir.I32)])
                return self.body.value(f"arith.index_cast {count} : i32 to index")
            case ir.Intrinsic("entry_checks"):
                return self.module.call_checks(self)
            case ir.Intrinsic() if expr == TEAM_STATUS:
                return self.values[expr]
        raise NotImplementedError(expr)

    def _load(self, load: ir.Load) -> str:
        """Where the CPU has no masks for a type, LLVM branches on each lane, so whole vectors go without."""
        if not load.mask or self.module.target.machine.can_mask(load.type) or is_gather(load):
            return self.memory.load(load)
        is_partial = self.value(any_lane(build.negation(load.mask)))
        result = self.body.value(f"scf.if {is_partial} -> {value_type(load.type)} {{")
        for side, closing in ((load, "} else {"), (replace(load, mask=None), "}")):
            with self.region(closing):
                self.body.do(f"scf.yield {self.memory.load(side)} : {value_type(load.type)}")
        return result

    def _select(self, select: ir.Select) -> str:
        lanes, sides = select.condition.type.lanes, (select.then, select.otherwise)
        if lanes > 1 or (len(walk.subexpressions(*sides)) < _LARGEST_EAGER and not any(map(may_trap, sides))):
            condition, then, otherwise = map(self.value, walk.operands(select))
            return selected(self.body, condition, lanes, then, otherwise, select.type)
        result = self.body.value(f"scf.if {self.value(select.condition)} -> {value_type(select.type)} {{")
        for side, closing in zip(sides, ("} else {", "}"), strict=True):
            with self.region(closing):
                self._end("scf.yield", [side])
        return result
