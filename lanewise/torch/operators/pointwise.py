"""Operators on each element, and those that make a tensor from nothing. The arithmetic is `lanewise.jit`'s."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from lanewise.ir import BOOL, F64, I64, Const, Expr, Opcode, Type, build
from lanewise.ir.build import add, mul, select, sub
from lanewise.specializer.numpy.scalars import APPROXIMATE, COMPARISONS, OPERATIONS, cast, function
from lanewise.torch.indices import Index
from lanewise.torch.operators.table import LOWERINGS, TYPES, Operator, aten, broadcast, lowers, prims
from lanewise.torch.sizes import Unsupported
from lanewise.torch.tensors import Kind, Nest, Tensor, computed

Formula = Callable[..., Expr]  # of a nest and operands of one type

_APPROXIMATE_COST = 15


def pointwise(op: Operator, formula: Formula, *operands: Any, type_: Type | None = None, cost: int = 1) -> Tensor:
    """The operands are converted to `type_`, which is by default the result's."""
    common = type_ or op.type
    if common.is_integer and any(type(x) is int and not common.lowest <= x <= common.highest for x in operands):
        raise Unsupported(f"a number does not fit in {common}")  # some operators wrap it, and some raise

    def element(nest: Nest, at: Index) -> Expr:
        return formula(nest, *(broadcast(nest, each, at, common) for each in operands))

    return op.tensor(Kind.POINTWISE, operands, element, cost=cost)


def number(value: float, like: Expr) -> Expr:
    return cast(Const(float(value), F64), like.type)


def quotient(a: Expr, b: Expr) -> Expr:
    return build.op(Opcode.DIV, a, b)


def _register(name: str, lowering: Callable[..., Tensor]) -> None:
    """For each overload that takes only tensors and scalars, and writes to none."""
    packet = getattr(aten, name)
    for overload in ("default", "Tensor", "Scalar", "Tensor_Tensor", "Tensor_Scalar", "Scalar_Tensor", "self"):
        if overload in packet.overloads():
            LOWERINGS[getattr(packet, overload)] = lowering


def _plain(formula: Formula, cost: int, op: Operator, *operands: Any) -> Tensor:
    return pointwise(op, formula, *operands, cost=cost)


def _test(formula: Formula, op: Operator, *operands: Any) -> Tensor:
    """A comparison is made in its operands' common type, and not in the result's."""
    examples = [each.meta["val"] if isinstance(each, torch.fx.Node) else each for each in op.node.args]
    examples = [0 if isinstance(each, torch.SymInt) else each for each in examples]
    common = TYPES[torch.result_type(examples[0], examples[-1])]
    rounded = [
        cast(cast(Const(float(x), F64), common), F64) if common.is_storage and isinstance(x, int | float) else x
        for x in operands
    ]
    return pointwise(op, formula, *rounded, type_=common)


def _divisor(nest: Nest, b: Expr) -> Expr:
    if not b.type.is_float and not (isinstance(b, Const) and b.value):
        nest.require(build.op(Opcode.NE, b, build.const(0, b.type)), ZeroDivisionError, "division by zero")
    return b


def _sigmoid(_: Nest, x: Expr) -> Expr:
    return quotient(number(1, x), add(number(1, x), function("exp", build.op(Opcode.NEG, x))))


def _sign(_: Nest, x: Expr) -> Expr:
    return x if x.type.is_bool else sub(cast(build.gt(x, 0), x.type), cast(build.lt(x, 0), x.type))


def _signbit(nest: Nest, x: Expr) -> Expr:
    return OPERATIONS[np.signbit](nest, x) if x.type.is_float else build.lt(cast(x, I64), 0)


def _power(nest: Nest, base: Expr, exponent: Expr) -> Expr:
    if isinstance(exponent, Const) and exponent.value == -0.5:
        return quotient(number(1, base), function("sqrt", base))
    if base.type.is_float or (isinstance(exponent, Const) and exponent.value >= 0):  # type: ignore[operator]
        return OPERATIONS[np.power](nest, base, exponent)
    # The whole part of a negative power.
    natural = select(build.lt(exponent, 0), build.binary(Opcode.AND, exponent, 1), exponent)
    vanishes = build.all_of([build.lt(exponent, 0), build.ne(base, 1), build.ne(base, -1)])
    return select(vanishes, build.const(0, base.type), build.op(Opcode.POW, base, natural))


_NUMPY_NAMES = {
    **{name: name for name in "exp exp2 expm1 log log2 log10 log1p sqrt hypot sin cos tan sinh cosh tanh".split()},  # noqa: SIM905
    **{name: name for name in "floor ceil trunc reciprocal maximum minimum fmax fmin copysign".split()},  # noqa: SIM905
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{f"bitwise_{name}": f"bitwise_{name}" for name in ("and", "or", "xor", "not", "left_shift", "right_shift")},
    **{"abs": "absolute", "neg": "negative", "mul": "multiply", "round": "rint"},
    **{"div": "divide", "true_divide": "divide"},
    **{"clamp_min": "maximum", "clamp_max": "minimum", "__lshift__": "left_shift", "__rshift__": "right_shift"},
}
_TESTS = {
    **dict(zip(("eq", "ne", "lt", "le", "gt", "ge"), COMPARISONS, strict=True)),
    **{name: getattr(np, name) for name in ("isnan", "isinf")},
}
_FORMULAS: dict[str, tuple[Formula, int]] = {
    "relu": (lambda _, x: build.maximum(x, 0), 1),
    "hardtanh": (lambda _, x, low=-1, high=1: build.minimum(build.maximum(x, low), high), 2),
    "leaky_relu": (lambda _, x, slope=None: select(build.gt(x, 0), x, mul(x, slope or number(0.01, x))), 2),
    "sigmoid": (_sigmoid, _APPROXIMATE_COST),
    "silu": (lambda _, x: quotient(x, add(number(1, x), function("exp", build.op(Opcode.NEG, x)))), _APPROXIMATE_COST),
    "rsqrt": (lambda _, x: quotient(number(1, x), function("sqrt", x)), _APPROXIMATE_COST),
    "erf": (lambda _, x: function("erf", x), _APPROXIMATE_COST),
    "erfc": (lambda _, x: function("erfc", x), _APPROXIMATE_COST),
    "sign": (_sign, 2),
    "pow": (_power, 2),
    "remainder": (lambda nest, a, b: build.op(Opcode.MOD, a, _divisor(nest, b)), _APPROXIMATE_COST),
    "fmod": (lambda nest, a, b: function("fmod", a, _divisor(nest, b)), _APPROXIMATE_COST),
}

for _name, _other in _NUMPY_NAMES.items():
    _ufunc = getattr(np, _other)
    _FORMULAS[_name] = OPERATIONS[_ufunc], _APPROXIMATE_COST if _ufunc in APPROXIMATE else 1
for _name, (_formula, _cost) in _FORMULAS.items():
    _register(_name, partial(_plain, _formula, _cost))
for _name, _ufunc in _TESTS.items():
    _register(_name, partial(_test, OPERATIONS[_ufunc]))
_register("signbit", partial(_test, _signbit))
for _name in ("logical_and", "logical_or", "logical_xor", "logical_not"):
    _register(_name, partial(_plain, OPERATIONS[getattr(np, _name)], 1))


def _scaled(ufunc: np.ufunc, op: Operator, a: Any, b: Any, alpha: Any = 1) -> Tensor:
    if alpha == 1:
        return pointwise(op, OPERATIONS[ufunc], a, b)
    return pointwise(
        op, lambda nest, a, b, c: OPERATIONS[ufunc](nest, a, OPERATIONS[np.multiply](nest, b, c)), a, b, alpha
    )


_register("add", partial(_scaled, np.add))
_register("sub", partial(_scaled, np.subtract))


@lowers(aten.mul.Tensor, aten.div.Tensor)
def _times(op: Operator, a: Any, b: Any) -> Tensor:
    """A factor of rank 0 is not rounded to 16 bits, where it may not fit."""
    formula, cost = _FORMULAS[op.node.target._opname]
    type_ = computed(op.type) if isinstance(b, Tensor) and not b.shape else op.type
    return pointwise(op, formula, a, b, type_=type_, cost=cost)


@lowers(aten.div.Tensor_mode, aten.div.Scalar_mode)
def _divide(op: Operator, a: Any, b: Any, *, rounding_mode: str | None) -> Tensor:
    def formula(nest: Nest, a: Expr, b: Expr) -> Expr:
        if rounding_mode == "floor":
            return build.op(Opcode.FLOORDIV, a, _divisor(nest, b))
        if not a.type.is_float:
            return build.op(Opcode.FLOORDIV, sub(a, function("fmod", a, b)), _divisor(nest, b))
        exact = cast(cast(quotient(a, b), op.type), a.type)
        return function("trunc", exact) if rounding_mode else exact

    return pointwise(op, formula, a, b, cost=_APPROXIMATE_COST)


@lowers(aten.gelu.default)
def _gelu(op: Operator, x: Tensor, approximate: str = "none") -> Tensor:
    def formula(_: Nest, x: Expr) -> Expr:
        if approximate == "tanh":
            cubic = add(x, mul(number(0.044715, x), mul(mul(x, x), x)))
            curve = function("tanh", mul(number(math.sqrt(2 / math.pi), x), cubic))
        else:
            curve = function("erf", mul(x, number(math.sqrt(0.5), x)))
        return mul(mul(x, number(0.5, x)), add(number(1, x), curve))

    return pointwise(op, formula, x, cost=_APPROXIMATE_COST)


@lowers(aten.clamp.default, aten.clamp.Tensor)
def _clamp(op: Operator, x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    limits = {ufunc: limit for ufunc, limit in ((np.maximum, min), (np.minimum, max)) if limit is not None}

    def formula(nest: Nest, value: Expr, *ends: Expr) -> Expr:
        for ufunc, end in zip(limits, ends, strict=True):
            value = OPERATIONS[ufunc](nest, value, end)
        return value

    return pointwise(op, formula, x, *limits.values())


@lowers(aten.where.self)
def _where(op: Operator, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    def element(nest: Nest, at: Index) -> Expr:
        return select(broadcast(nest, condition, at, BOOL), *(broadcast(nest, side, at, op.type) for side in (a, b)))

    return op.tensor(Kind.POINTWISE, [a, b, condition], element)


@lowers(aten._to_copy.default, prims.convert_element_type.default)
def _convert(op: Operator, x: Tensor, *_: Any, **__: Any) -> Tensor:
    if x.type.is_float and op.type.is_integer and op.type != I64:  # as in C, through a wider integer
        return pointwise(op, lambda _, value: value, x, type_=I64)
    return pointwise(op, lambda _, value: value, x)


@lowers(aten.copy.default)
def _copy(op: Operator, _: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    return _convert(op, source)


def _filled(op: Operator, value: Any) -> Tensor:
    if isinstance(value, complex):
        raise Unsupported("complex numbers")
    return pointwise(op, lambda _, value: value, value, cost=0)


LOWERINGS[aten.scalar_tensor.default] = lambda op, value, **_: _filled(op, value)
for _operator in (aten.full.default, aten.full_like.default, aten.fill.Scalar):
    LOWERINGS[_operator] = lambda op, _, value, **__: _filled(op, value)


@lowers(aten.arange.start_step)
def _arange(op: Operator, start: Any, end: Any, step: Any = 1, **_: Any) -> Tensor:
    wide = F64 if op.type.is_float else I64

    def element(nest: Nest, at: Sequence[Expr]) -> Expr:
        first, gap = (broadcast(nest, each, [], wide) for each in (start, step))
        return cast(add(mul(cast(at[0], wide), gap), first), computed(op.type))

    return op.tensor(Kind.POINTWISE, [], element)


@lowers(prims.iota.default)
def _iota(op: Operator, length: Any, *, start: Any, step: Any, **_: Any) -> Tensor:
    return _arange(op, start, None, step)
