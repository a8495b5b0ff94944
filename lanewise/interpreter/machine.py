"""What each scalar node means. A node is translated once, to a closure that runs it on a frame."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from lanewise import ir
from lanewise.errors import KernelError
from lanewise.interpreter.memory import Array, Cells, Window, cells_of, element_strides, flattened, footprint
from lanewise.interpreter.numbers import Operation, Value, dtype_of, operation, value_of
from lanewise.ir import build, printer, tables
from lanewise.status import Status


class Jump(Enum):
    BREAK = auto()
    CONTINUE = auto()


Frame: TypeAlias = dict[int, Value]  # by slot: each variable's value and each buffer's window
Evaluate: TypeAlias = Callable[[Frame], Value]
Exit: TypeAlias = Jump | tuple[Value, ...] | None  # a jump, a helper's results, or on to the next statement
Execute: TypeAlias = Callable[[Frame], Exit]


class Interpreter:
    """Runs kernels, helpers and expressions. A subclass may change `operation`, `cells`, `routine` and `iteration`."""

    def __init__(self) -> None:
        self._slots: dict[ir.Var | ir.Buffer, int] = {}
        self._functions: dict[ir.Function, Operation] = {}

    def run(self, kernel: ir.Kernel, arguments: Mapping[str, Value]) -> None:
        """Raises KernelError where the call is refused. What was written by then stays written."""
        frame = self.frame({one: arguments[one.name] for one in (*kernel.scalars, *kernel.sizes)})
        if any(arguments[size.name] < 0 for size in kernel.sizes):
            raise KernelError("a size is negative", Status.BAD_SIZE)
        for buffer in kernel.buffers:
            _check_argument(buffer, arguments[buffer.name], *self._layout(buffer)(frame))
        frame |= self.frame({buffer: arguments[buffer.name] for buffer in kernel.buffers})
        frame |= self.frame({table: _array_of(table) for table in tables.read_in(kernel.body)})
        self.routine(kernel.body)(frame)

    def frame(self, values: Mapping[ir.Var | ir.Buffer, Value]) -> Frame:
        def bound(owner: ir.Var | ir.Buffer, value: Value) -> Value:
            if isinstance(owner, ir.Var):
                return value_of(value, owner.type)
            return Window(owner.name, self.cells(flattened(value)), 0, value.shape, element_strides(value))

        return {self._slot(owner): bound(owner, value) for owner, value in values.items()}

    def function(self, helper: ir.Function) -> Operation:
        """The helper as a Python function that returns a tuple."""
        if helper not in self._functions:
            slots, body = [self._slot(param) for param in helper.params], self.routine(helper.body)
            self._functions[helper] = lambda *args: body(dict(zip(slots, args, strict=True)))
        return self._functions[helper]

    def operation(self, op: ir.Op | ir.Intrinsic) -> Operation:
        if isinstance(op, ir.Intrinsic):
            raise _lowered(op)
        return operation(op.code, op.args[0].type, op.type)

    def cells(self, flat: Array) -> Cells:
        return cells_of(flat)

    def routine(self, body: ir.Block) -> Execute:
        """The whole body of a kernel or a helper."""
        return self._block(body)

    def iteration(self, body: ir.Block) -> Execute:
        """The body of a loop."""
        return self._block(body)

    def expression(self, expr: ir.Expr) -> Evaluate:
        match expr:
            case _ if expr.type.lanes > 1:
                pass
            case ir.Const():
                value = value_of(expr.value, expr.type)
                return lambda frame: value
            case ir.Var():
                return itemgetter(self._slot(expr))
            case ir.Op() | ir.Intrinsic():
                return self._applied(self.operation(expr), expr.args)
            case ir.Select():
                condition, then, otherwise = map(self.expression, (expr.condition, expr.then, expr.otherwise))
                return lambda frame: then(frame) if condition(frame) else otherwise(frame)
            case ir.Load(offset=None, mask=None):
                slot, indices = self._slot(expr.buffer), self._tuple(expr.indices)
                return lambda frame: frame[slot].cells.read(frame[slot].position(indices(frame)))
            case ir.Call():
                results = self._applied(self.function(expr.callee), expr.args)
                return lambda frame: results(frame)[0]
            case ir.Address():
                slot = self._slot(expr.buffer)
                return lambda frame: frame[slot].cells.flat.ctypes.data
        raise _lowered(expr)

    def _slot(self, owner: ir.Var | ir.Buffer) -> int:
        return self._slots.setdefault(owner, len(self._slots))

    def _applied(self, function: Operation, args: tuple[ir.Expr, ...]) -> Evaluate:
        match [self.expression(arg) for arg in args]:
            case [a]:
                return lambda frame: function(a(frame))
            case [a, b]:
                return lambda frame: function(a(frame), b(frame))
            case many:
                return lambda frame: function(*[arg(frame) for arg in many])

    def _tuple(self, exprs: tuple[ir.Expr, ...]) -> Evaluate:
        return self._applied(lambda *values: values, exprs)

    def _layout(self, buffer: ir.Buffer) -> Callable[[Frame], tuple[tuple[int, ...], tuple[int, ...]]]:
        shape, strides = self._tuple(buffer.shape), self._tuple(buffer.strides)

        def layout(frame: Frame) -> tuple[tuple[int, ...], tuple[int, ...]]:
            extents, steps = shape(frame), strides(frame)
            if not buffer.origin and min(extents + steps) < 0:
                raise KernelError(f"{buffer.name} has a negative extent or stride", Status.BAD_SIZE)
            return extents, steps

        return layout

    def _block(self, block: ir.Block) -> Execute:
        steps = [self._statement(stmt) for stmt in block]

        def in_order(frame: Frame) -> Exit:
            for step in steps:
                if (leaving := step(frame)) is not None:
                    return leaving
            return None

        return steps[0] if len(steps) == 1 else in_order

    def _statement(self, stmt: ir.Stmt) -> Execute:
        match stmt:
            case ir.Assign():
                slot, value = self._slot(stmt.target), self.expression(stmt.value)
                return lambda frame: frame.__setitem__(slot, value(frame))
            case ir.Unpack():
                slots = [self._slot(target) for target in stmt.targets]
                results = self._applied(self.function(stmt.call.callee), stmt.call.args)
                return lambda frame: frame.update(zip(slots, results(frame), strict=True))
            case ir.Store(offset=None, mask=None):
                return self._store(stmt)
            case ir.For():
                return self._for(stmt)
            case ir.While():
                return self._while(stmt)
            case ir.If():
                condition = self.expression(stmt.condition)
                then, otherwise = self._block(stmt.then), self._block(stmt.otherwise)
                return lambda frame: then(frame) if condition(frame) else otherwise(frame)
            case ir.Break():
                return lambda frame: Jump.BREAK
            case ir.Continue():
                return lambda frame: Jump.CONTINUE
            case ir.Return():
                return self._tuple(stmt.values)
            case ir.Define():
                return self._define(stmt.buffer)
            case ir.Check():
                return self._check(stmt)
            case ir.Region():
                return self._block(stmt.body)
        raise _lowered(stmt)

    def _store(self, store: ir.Store) -> Execute:
        slot, indices, value = self._slot(store.buffer), self._tuple(store.indices), self.expression(store.value)

        def write(frame: Frame) -> None:
            window, stored = frame[slot], value(frame)
            window.cells.write(window.position(indices(frame)), stored)

        return write

    def _for(self, loop: ir.For) -> Execute:
        slot, bounds, body = self._slot(loop.var), self._tuple((loop.start, loop.stop)), self.iteration(loop.body)

        def repeat(frame: Frame) -> Exit:
            start, stop = bounds(frame)
            for index in range(start, stop, loop.step):
                frame[slot] = index
                if (leaving := body(frame)) is not None and leaving is not Jump.CONTINUE:
                    return None if leaving is Jump.BREAK else leaving
            return None

        return repeat

    def _while(self, loop: ir.While) -> Execute:
        condition, body = self.expression(loop.condition), self.iteration(loop.body)

        def repeat(frame: Frame) -> Exit:
            while condition(frame):
                if (leaving := body(frame)) is not None and leaving is not Jump.CONTINUE:
                    return None if leaving is Jump.BREAK else leaving
            return None

        return repeat

    def _define(self, buffer: ir.Buffer) -> Execute:
        slot, root = self._slot(buffer), self._slot(buffer.root)
        offset, layout = self.expression(buffer.offset), self._layout(buffer)

        def define(frame: Frame) -> None:
            shape, strides = layout(frame)
            cells = frame[root].cells if buffer.origin else self.cells(_zeros(buffer, footprint(shape, strides)))
            frame[slot] = Window(buffer.name, cells, offset(frame), shape, strides)

        return define

    def _check(self, check: ir.Check) -> Execute:
        condition = self.expression(check.condition)

        def require(frame: Frame) -> None:
            if not condition(frame):
                raise KernelError(f"{printer.expression(check.condition)} does not hold", check.status)

        return require


def _lowered(node: ir.Expr | ir.Stmt) -> ValueError:
    return ValueError(f"the interpreter runs scalar IR, and this {type(node).__name__} is lowered")


def _array_of(table: ir.Buffer) -> Array:
    shape = [build.integer_value(extent) or 0 for extent in table.shape]
    return np.frombuffer(tables.packed(table), dtype_of(table.dtype)).reshape(shape)


def _zeros(buffer: ir.Buffer, count: int) -> Array:
    try:
        return np.zeros(count, dtype_of(buffer.dtype))
    except (MemoryError, ValueError) as error:
        raise KernelError(f"no room for {buffer.name}", Status.OUT_OF_MEMORY) from error


def _check_argument(buffer: ir.Buffer, array: Array, shape: tuple[int, ...], strides: tuple[int, ...]) -> None:
    if array.dtype != dtype_of(buffer.dtype) or array.shape != shape:
        raise KernelError(f"{buffer.name} must be {buffer.dtype}{list(shape)}, not {array.dtype}{list(array.shape)}")
    axes = zip(shape, strides, array.strides, strict=True)
    if array.size and any(extent > 1 and given != stride * array.itemsize for extent, stride, given in axes):
        raise KernelError(f"{buffer.name} must have the strides {list(strides)}, not {element_strides(array)}")
    if array.size and buffer.align and array.ctypes.data % buffer.align:
        raise KernelError(f"{buffer.name} is not aligned to {buffer.align} bytes", Status.MISALIGNED)
