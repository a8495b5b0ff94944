"""The interpreter, made to yield every result that the language allows instead of only the in-order one."""

import math
from dataclasses import dataclass
from typing import assert_never

from lanewise import ir
from lanewise.interpreter.machine import Execute, Exit, Frame, Interpreter
from lanewise.interpreter.memory import Array, Cells
from lanewise.interpreter.numbers import Operation, Value, operation
from lanewise.ir import Opcode
from lanewise.options import MathMode
from lanewise.verify.freedoms import Freedom, marked, with_tf32
from lanewise.verify.spans import ANYTHING, EITHER_ZERO, Uncertain, hull, lifted, within_ulps
from lanewise.verify.tallies import Product, Sum, Tally, fused_product, tf32_product

CPU_ULPS = 4
GPU_ULPS = 16  # the loosest bound that CUDA or OpenCL documents for one of the language's functions


@dataclass(frozen=True)
class Promise:
    """How close an artifact has to come."""

    math: MathMode = "default"
    ulps: int = CPU_ULPS
    tf32: bool = False  # a matrix product may round its f32 factors

    @staticmethod
    def of(target: str, math: MathMode = "default") -> "Promise":
        backend = target.partition(":")[0]
        return Promise(math, CPU_ULPS if backend in ("cpu", "mlir") else GPU_ULPS, (backend, math) == ("cuda", "fast"))


class TooLong(Exception):
    """The kernel ran more iterations than it was given, and may never end."""


class Reference(Interpreter):
    def __init__(self, promise: Promise) -> None:
        super().__init__()
        self._promise = promise
        self._routines: dict[int, Execute] = {}
        self.uncertain: dict[int, Uncertain] = {}  # by address: the elements whose memory does not tell their value
        self._iterations_left = 0
        self._alive: list[Array] = []  # so that no address is used twice in a run

    def start(self, iterations: int) -> None:
        """Makes ready for a new run."""
        self.uncertain.clear()
        self._alive.clear()
        self._iterations_left = iterations

    def routine(self, body: ir.Block) -> Execute:
        if id(body) not in self._routines:
            free = marked(body, self._promise.math)
            self._routines[id(body)] = super().routine(with_tf32(free) if self._promise.tf32 else free)
        return self._routines[id(body)]

    def iteration(self, body: ir.Block) -> Execute:
        once = super().iteration(body)

        def counted(frame: Frame) -> Exit:
            self._iterations_left -= 1
            if self._iterations_left < 0:
                raise TooLong
            return once(frame)

        return counted

    def cells(self, flat: Array) -> Cells:
        plain, uncertain, base, size = super().cells(flat), self.uncertain, flat.ctypes.data, flat.itemsize
        self._alive.append(flat)

        def read(at: int) -> Value:
            return uncertain.get(base + at * size, plain.read(at))

        def write(at: int, value: Value) -> None:
            if isinstance(value, Uncertain):
                uncertain[base + at * size] = value
            else:
                uncertain.pop(base + at * size, None)
                plain.write(at, value)

        return Cells(flat, read, write)

    def operation(self, op: ir.Op | ir.Intrinsic) -> Operation:
        operand = op.args[0].type
        if isinstance(op, ir.Intrinsic):
            return _freed(Freedom(op.name), operand, op.type)
        exact = super().operation(op)
        return lifted(self._loosened(exact, op) if operand.is_float else exact, op.code, operand, op.type)

    def _loosened(self, exact: Operation, op: ir.Op) -> Operation:
        if op.code in ir.APPROXIMATE or op.code is Opcode.POW:
            # One more, for the error of the interpreter's own result.
            return lambda *args: within_ulps(exact(*args), self._promise.ulps + 1, op.type)
        if op.code in (Opcode.MIN, Opcode.MAX):
            return lambda a, b: hull([a, b]) if a == b == 0 else exact(a, b)
        if op.code is Opcode.COPYSIGN:  # a NaN's sign is not promised
            return lambda a, b: hull([a, -a]) if math.isnan(b) else exact(a, b)
        if op.code is Opcode.BITCAST:
            return lambda a: ANYTHING if math.isnan(a) else exact(a)  # a NaN's payload is not promised
        return exact


def _freed(freedom: Freedom, operand: ir.Type, type_: ir.Type) -> Operation:
    match freedom:
        case Freedom.SUM | Freedom.PRODUCT:
            tally = Sum if freedom is Freedom.SUM else Product
            return lambda accumulator, term: tally.of(accumulator, type_).extended(term, type_)
        case Freedom.CARRY:
            convert = operation(Opcode.CAST, operand, type_)
            convert_any = lifted(convert, Opcode.CAST, operand, type_)
            return lambda value: value.cast(convert, type_) if isinstance(value, Tally) else convert_any(value)
        case Freedom.FUSE:
            return lifted(lambda a, b: fused_product(a, b, type_), Opcode.MUL, type_, type_)
        case Freedom.TF32:
            return lifted(tf32_product, Opcode.MUL, type_, type_)
        case Freedom.RECIPROCAL:
            return lifted(lambda a, b: hull([a / b, fused_product(a, 1 / b, type_)]), Opcode.DIV, type_, type_)
        case Freedom.EXTREME:
            return lifted(lambda value: EITHER_ZERO if value == 0 else value, Opcode.CAST, type_, type_)
    assert_never(freedom)
