"""Writes down what the binder did for one call, as steps that dispatcher.ll takes for all calls with the same key.

A key settles the types, the ranks, and which strides count. The steps infer the sizes, check each extent, stride and
scalar, and call the kernel. For `x: f32[N], y: f32[N + 1]` they are:

    N = x.shape[0];  N + 1 == y.shape[0];  1 == x.strides[0];  1 == y.strides[0];  kernel(x.address, y.address, N)

A step that declines leaves the call to the binder, so the steps need be neither complete nor helpful.
"""

import ast
import struct
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from lanewise.abi.parameters import Extent, Parameter
from lanewise.runtime.arrays import ArrayView
from lanewise.runtime.binding import Arguments, integer_range, stride_counts
from lanewise.runtime.dispatcher import NUMBERS, Kind, is_described, kinds
from lanewise.runtime.extents import parsed, solve
from lanewise.runtime.machine_code import REALS
from lanewise.runtime.meaning import announce_tensor, check_tensor, torch_of
from lanewise.runtime.openmp import orphaned

Register = int
Equation = tuple[Extent, Callable[[], Register]]  # an extent or a stride, and what loads the value that it must have

_GREATEST = (1 << 63) - 1


class Op(IntEnum):
    """With the operands a and b."""

    CONSTANT = 0  # a
    FACT = 1  # the arrays' address, extent or stride number a
    EMPTY = 2  # declines unless the dict at the address a is empty
    CALL = 3  # the kernel at b, through the thunk at a, with the registers before this one
    INTEGER = 4  # argument a
    REAL = 5  # argument a, as the bits of a double
    TRUTH = 6  # argument a
    ASK = 7  # declines if the Python function at b raises for argument a
    EQUAL = 8  # from here on, a and b are registers; declines unless they are equal
    AT_MOST = 9  # declines unless a <= b
    ADD = 10  # declines on overflow, as the next does
    MULTIPLY = 11
    DIVIDE = 12  # rounds down; declines unless a >= 0 and b > 0
    MINIMUM = 13


def steps_for(
    signature: Sequence[Parameter], given: Mapping[str, Any], bound: Arguments, thunk: int, kernel: int
) -> bytes | None:
    """`given` has the arguments in the order of the call, which the binder passed. None if steps cannot do its work."""
    if not all(_is_plain(value, bound.arrays.get(name)) for name, value in given.items()):
        return None
    steps = _Steps(given, bound)
    steps.append(Op.EMPTY, id(orphaned))
    if not steps.infer_sizes(signature):
        return None
    frame = [steps.argument(entry) for entry in signature]
    tensors = {name: torch for name, value in given.items() if (torch := torch_of(value))}
    asks = [(name, check_tensor) for name in tensors]
    asks += [(entry.name, announce_tensor) for entry in signature if entry.is_output and entry.name in tensors]
    for name, function in asks:
        steps.append(Op.ASK, list(given).index(name), id(_lasting(function, tensors[name])))
    for register in frame:
        steps.copy(register)
    steps.append(Op.CALL, thunk, kernel)
    return steps.packed()


def _is_plain(value: Any, array: ArrayView | None) -> bool:
    if array is None:
        return type(value) in NUMBERS
    # A complex tensor may be lazily conjugated.
    is_laid_out = kinds.get(type(value), Kind.NOTHING) >= Kind.LAYOUT
    return is_laid_out and is_described(value) and not (torch_of(value) and array.dtype.startswith("complex"))


@cache
def _lasting(function: Callable[[Any, Any], None], torch: Any) -> Callable[[Any], None]:
    """Steps hold only its address."""
    return partial(function, torch)


class _Steps:
    def __init__(self, given: Mapping[str, Any], bound: Arguments) -> None:
        self._given, self._bound = given, bound
        self._steps: list[tuple[Op, int, int]] = []
        self._registers: dict[tuple[Op, int, int], Register] = {}
        self._sizes: dict[str, Register] = {}
        self._addresses: dict[str, int] = {}  # where each array's facts start
        facts = 0
        for name in given:
            if name in bound.arrays:
                self._addresses[name] = facts
                facts += 1 + 2 * len(bound.arrays[name].shape)

    def packed(self) -> bytes:
        return b"".join(struct.pack("3q", *step) for step in self._steps)

    def append(self, op: Op, a: int, b: int = 0) -> Register:
        """Takes no step twice."""
        if (op, a, b) not in self._registers:
            self._registers[op, a, b] = len(self._steps)
            self._steps.append((op, a, b))
        return self._registers[op, a, b]

    def copy(self, register: Register) -> None:
        self._steps.append((Op.MINIMUM, register, register))

    def argument(self, entry: Parameter) -> Register:
        if entry.kind == "buffer":
            return self.append(Op.FACT, self._addresses[entry.name])
        if entry.kind == "size":
            return self._sizes[entry.name]
        if entry.dtype in REALS:
            return self.append(Op.REAL, list(self._given).index(entry.name))
        return self._integer(entry.name, integer_range(entry.dtype))

    def infer_sizes(self, signature: Sequence[Parameter]) -> bool:
        """As the binder does, but one at a time. False if that does not find them all."""
        for entry in signature:
            if entry.kind == "size" and entry.name in self._given:
                self._sizes[entry.name] = self._integer(entry.name, range(_GREATEST + 1))
            elif entry.bound is not None:
                self._sizes[entry.name] = self._constant(entry.bound)
        checked, idle = self._equations(signature)
        while self._solve_one(checked) or self._solve_one(idle):
            pass
        if self._sizes.keys() != self._bound.sizes.keys():
            return False
        for extent, load in checked:
            if (wanted := self._value(extent, self._sizes)) != (found := load()):
                self.append(Op.EQUAL, wanted, found)
        return True

    def _equations(self, signature: Sequence[Parameter]) -> tuple[list[Equation], list[Equation]]:
        extents, strides, idle = list[Equation](), list[Equation](), list[Equation]()
        for entry in (entry for entry in signature if entry.shape):
            array = self._bound.arrays[entry.name]
            for axis, (extent, stride, _) in enumerate(zip(entry.shape, entry.strides, array.shape, strict=False)):
                extents.append((extent, partial(self._extent, entry.name, axis)))
                if stride_counts(array, axis):
                    strides.append((stride, partial(self._stride, entry.name, axis)))
                elif array.strides[axis] >= array.itemsize:
                    idle.append((stride, partial(self._stride, entry.name, axis)))
                else:
                    idle.append((stride, partial(self._product, entry.name, range(axis + 1, len(array.shape)))))
        return extents + strides, idle

    def _solve_one(self, equations: Sequence[Equation]) -> bool:
        known = {name: self._bound.sizes[name] for name in self._sizes}
        for extent, load in equations:  # in the binder's order, since idle strides may contradict each other
            names = _names(extent) & self._bound.sizes.keys() - known
            if len(names) != 1 or not names <= solve([(extent, 0)], known).keys():
                continue
            (name,) = names
            size = load()
            if extent != name:  # it is linear in the size, so two of its values give the slope
                at_0, at_1 = (self._value(extent, self._sizes | {name: self._constant(at)}) for at in (0, 1))
                above, slope = self._difference(size, at_0), self._difference(at_1, at_0)
                size = self.append(Op.DIVIDE, *(self.append(Op.MULTIPLY, each, slope) for each in (above, slope)))
            self._sizes[name] = size  # not negative, as the key has the sign of each stride
            return True
        return False

    def _value(self, extent: Extent | ast.expr, sizes: Mapping[str, Register]) -> Register:
        match extent:
            case int(number) | ast.Constant(int(number)):
                return self._constant(number)
            case str(text):
                return self._value(parsed(text), sizes)
            case ast.Name(name):
                return sizes[name]
            case ast.UnaryOp(ast.USub(), operand):
                return self._negated(self._value(operand, sizes))
            case ast.BinOp(left, sign, right):
                return self._combined(type(sign), self._value(left, sizes), self._value(right, sizes))
            case ast.Call(ast.Name(function), [left, right]):
                return self._combined(function, self._value(left, sizes), self._value(right, sizes))
        return self._declined()

    def _combined(self, operation: object, a: Register, b: Register) -> Register:
        match operation:
            case ast.Add:
                return self.append(Op.ADD, a, b)
            case ast.Sub:
                return self._difference(a, b)
            case ast.Mult:
                return self.append(Op.MULTIPLY, a, b)
            case ast.FloorDiv:
                return self.append(Op.DIVIDE, a, b)
            case ast.Mod:
                return self._difference(a, self.append(Op.MULTIPLY, self.append(Op.DIVIDE, a, b), b))
            case "min":
                return self.append(Op.MINIMUM, a, b)
            case "max":
                return self._negated(self.append(Op.MINIMUM, self._negated(a), self._negated(b)))
        return self._declined()

    def _integer(self, name: str, valid: range) -> Register:
        op = Op.TRUTH if type(self._given[name]) is np.bool_ else Op.INTEGER
        number = self.append(op, list(self._given).index(name))
        if valid[0] >= -_GREATEST:
            self.append(Op.AT_MOST, self._constant(valid[0]), number)
        if valid[-1] < _GREATEST:
            self.append(Op.AT_MOST, number, self._constant(valid[-1]))
        return number

    def _extent(self, name: str, axis: int) -> Register:
        return self.append(Op.FACT, self._addresses[name] + 1 + 2 * axis)

    def _stride(self, name: str, axis: int) -> Register:
        return self.append(Op.FACT, self._addresses[name] + 2 + 2 * axis)

    def _product(self, name: str, axes: range) -> Register:
        return reduce(partial(self.append, Op.MULTIPLY), (self._extent(name, axis) for axis in axes), self._constant(1))

    def _difference(self, a: Register, b: Register) -> Register:
        return self.append(Op.ADD, a, self._negated(b))

    def _negated(self, a: Register) -> Register:
        return self.append(Op.MULTIPLY, a, self._constant(-1))

    def _constant(self, number: int) -> Register:
        return self.append(Op.CONSTANT, number) if abs(number) <= _GREATEST else self._declined()

    def _declined(self) -> Register:
        return self.append(Op.EQUAL, self._constant(0), self._constant(1))


def _names(extent: Extent) -> set[str]:
    return set() if isinstance(extent, int) else {n.id for n in ast.walk(parsed(extent)) if isinstance(n, ast.Name)}
