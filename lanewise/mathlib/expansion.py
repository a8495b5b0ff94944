"""Rewrites scalar IR until only the operations that machines have are left."""

import math
from dataclasses import dataclass, replace
from functools import cache

from lanewise import ir
from lanewise.ir import Opcode, build, walk
from lanewise.ir.dots import DOTS, by_shifts
from lanewise.mathlib.dots import dot_routine
from lanewise.mathlib.routines import routines


@dataclass(frozen=True, slots=True)
class Features:
    has_fma: bool = False
    has_f16: bool = False  # converts between f16 and f32
    native: frozenset[Opcode] = (
        frozenset()
    )  # float operations that the target's library has, POPCOUNT, and those on words
    branches: bool = False  # the code is scalar, so it pays only for the side of a branch that it takes


_ROUTINES = {
    Opcode.EXP: "exponential",
    Opcode.EXP2: "binary_exponential",
    Opcode.EXPM1: "exponential_less_one",
    Opcode.LOG: "logarithm",
    Opcode.LOG2: "binary_logarithm",
    Opcode.LOG10: "decimal_logarithm",
    Opcode.LOG1P: "logarithm_above_one",
    Opcode.SIN: "sine",
    Opcode.COS: "cosine",
    Opcode.TAN: "tangent",
    Opcode.ASIN: "arc_sine",
    Opcode.ACOS: "arc_cosine",
    Opcode.ATAN: "arc_tangent",
    Opcode.ATAN2: "arc_tangent_of_point",
    Opcode.SINH: "hyperbolic_sine",
    Opcode.COSH: "hyperbolic_cosine",
    Opcode.TANH: "hyperbolic_tangent",
    Opcode.ASINH: "area_sine",
    Opcode.ACOSH: "area_cosine",
    Opcode.ATANH: "area_tangent",
    Opcode.ERF: "error_function",
    Opcode.ERFC: "complementary_error_function",
    Opcode.HYPOT: "hypotenuse",
    Opcode.CBRT: "cube_root",
    Opcode.TRUNC: "truncate",
    Opcode.SIGN: "signum",
    Opcode.COPYSIGN: "with_sign",
    Opcode.FMOD: "truncated_remainder",
    Opcode.POPCOUNT: "count_ones",
    Opcode.POW: "power",
    Opcode.FLOORDIV: "floor_divide",
    Opcode.MOD: "modulo",
    Opcode.FMA: "fused",
    Opcode.SHL: "shift_left",
    Opcode.SHR: "shift_right",
}
_ON_WORDS = frozenset({*DOTS, Opcode.WORD})
_EXPANDED = frozenset({*_ROUTINES, *_ON_WORDS, Opcode.RSQRT, Opcode.CAST, Opcode.DIV})


def expand(block: ir.Block, features: Features) -> ir.Block:
    """A helper that one block calls twice stays one function, as does a routine across all blocks."""
    return _Expansion(features).block(block)


def expand_expression(expr: ir.Expr, features: Features) -> ir.Expr:
    return walk.rewrite(expr, _Expansion(features).expression)


def expand_function(function: ir.Function, features: Features) -> ir.Function:
    return _Expansion(features).function(function)


@cache
def _routine(function: ir.Function, type_: ir.Type, features: Features) -> ir.Function:
    suffix = "" if type_.is_storage else f"_{type_}"
    return replace(function, name=function.name + suffix, body=_Expansion(features, type_).block(function.body))


@cache
def _sincos(real: ir.Type, features: Features) -> ir.Function:
    return replace(_routine(routines(real, features.has_fma)["sine_and_cosine"], real, features), name="sincos")


@cache
def _constant_power(type_: ir.Type, exponent: int) -> ir.Function:
    """Square and multiply, unrolled."""
    base, result = ir.Var("base", type_), ir.Var("result", type_)
    steps: list[ir.Stmt] = [ir.Assign(result, base)]
    for bit in f"{exponent:b}"[1:]:
        square = build.mul(result, result)
        steps.append(ir.Assign(result, build.mul(square, base) if bit == "1" else square))
    return ir.Function(f"power_{exponent}_{type_}", (base,), (type_,), (*steps, ir.Return((result,))), builtin=True)


class _Expansion:
    def __init__(self, features: Features, library: ir.Type | None = None) -> None:
        self.features = features
        self.library = library  # the type whose routines the code being expanded belongs to
        self.helpers: dict[ir.Function, ir.Function] = {}

    def block(self, block: ir.Block) -> ir.Block:
        return tuple([walk.map_blocks(self._statement(stmt), self.block) for stmt in block])

    def _statement(self, stmt: ir.Stmt) -> ir.Stmt:
        """Most have nothing to expand, and looking is much quicker than rewriting."""
        for part in walk.subexpressions(*walk.operands(stmt)):
            if (type(part) is ir.Call or (type(part) is ir.Op and part.code in _EXPANDED)) and part.type.lanes == 1:
                return walk.map_expressions(stmt, lambda expr: walk.rewrite(expr, self.expression))
        return stmt

    def function(self, function: ir.Function) -> ir.Function:
        if self.library:
            return _routine(function, self.library, self.features)
        if function.builtin and function.name == "sincos":
            native = {Opcode.SIN, Opcode.COS} <= self.features.native
            return function if native else _sincos(function.results[0], self.features)
        if function.builtin:
            return function
        if function not in self.helpers:
            self.helpers[function] = replace(function, body=self.block(function.body))
        return self.helpers[function]

    def expression(self, expr: ir.Expr) -> ir.Expr:
        if expr.type.lanes > 1:
            return expr  # it was expanded before it was widened
        if isinstance(expr, ir.Call):
            callee = self.function(expr.callee)
            return _call(callee, *expr.args) if self.library else ir.Call(callee, expr.args, expr.loc)
        if not isinstance(expr, ir.Op):
            return expr
        if expr.code is Opcode.CAST:
            return self.cast(expr)
        if expr.code is Opcode.DIV and (factor := exact_reciprocal(expr.args[1])):
            return build.mul(expr.args[0], factor)
        if expr.code in _ON_WORDS and expr.code not in self.features.native:
            is_word = expr.code is Opcode.WORD
            return by_shifts(expr.args) if is_word else ir.Call(dot_routine(expr.code, expr.type), expr.args)
        if expr.code not in _ROUTINES and expr.code is not Opcode.RSQRT:
            return expr
        return self.float_operation(expr) if expr.type.is_float else self.integer_operation(expr)

    def call(self, name: str, type_: ir.Type, *args: ir.Expr) -> ir.Expr:
        return _call(_routine(routines(type_, self.features.has_fma)[name], type_, self.features), *args)

    def float_operation(self, op: ir.Op) -> ir.Expr:
        if op.code is Opcode.POW and (simple := self.simple_power(*op.args)):
            return simple
        if op.code in self.features.native or (op.code is Opcode.FMA and self.features.has_fma):
            return op
        if op.code is Opcode.RSQRT:
            return _reciprocal(build.op(Opcode.SQRT, *op.args))
        if op.code in (Opcode.SIN, Opcode.COS) and self.features.branches and not self.library:
            return self.call(f"{_ROUTINES[op.code]}_branching", op.type, *op.args)
        return self.call(_ROUTINES[op.code], op.type, *op.args)

    def simple_power(self, base: ir.Expr, exponent: ir.Expr) -> ir.Expr | None:
        """The constant exponents whose few roundings stay within the bound."""
        value = exponent.value if isinstance(exponent, ir.Const) else None
        if isinstance(value, float) and value in (1, 2, 3, 4):
            return ir.Call(_constant_power(base.type, int(value)), (base,))
        if value in (0.5, -0.5):
            root = self.call("half_power", base.type, base)
            return root if value == 0.5 else _reciprocal(root)
        if value in (1.5, -1.5):
            return self.call("three_halves_power" if value == 1.5 else "inverse_three_halves_power", base.type, base)
        return _reciprocal(base) if value == -1 else None

    def integer_operation(self, op: ir.Op) -> ir.Expr:
        if op.code is Opcode.POPCOUNT:
            return op if op.code in self.features.native else self.call(_ROUTINES[op.code], op.type, *op.args)
        (a, b), type_ = op.args, op.type
        known = build.integer_value(b)
        if op.code in (Opcode.SHL, Opcode.SHR):
            limit = build.integer_value(b.args[1]) if isinstance(b, ir.Op) and b.code is Opcode.AND else known
            if limit is not None and 0 <= limit < type_.bits:
                return op
        elif known is not None and op.code is Opcode.POW:
            return ir.Call(_constant_power(type_, known), (a,)) if known > 0 else build.const(known == 0, type_)
        elif known is not None and known > 0:
            return self.division_by_positive(op, known)
        elif op.code is not Opcode.POW and type_.bits == 64 and self.features.branches and not self.library:
            return self.call(f"{_ROUTINES[op.code]}_narrowing", type_, a, b)
        return self.call(_ROUTINES[op.code], type_, a, b)

    def division_by_positive(self, op: ir.Op, divisor: int) -> ir.Expr:
        a, is_modulo = op.args[0], op.code is Opcode.MOD
        if divisor.bit_count() == 1:
            code, operand = (Opcode.AND, divisor - 1) if is_modulo else (Opcode.SHR, divisor.bit_length() - 1)
            return build.binary(code, a, operand)
        if not op.type.is_signed:
            return build.op(Opcode.REM if is_modulo else Opcode.QUOT, *op.args)
        return self.call(f"{_ROUTINES[op.code]}_by_positive", op.type, *op.args)

    def cast(self, op: ir.Op) -> ir.Expr:
        value, target = op.args[0], op.type
        if value.type == target:
            return value
        if value.type.is_storage:
            value = self.widen(value)
        if target.is_storage:
            return self.narrow(value, target)
        if value.type.is_float and target.is_integer:
            return self.call(f"from_{value.type}", target, value)
        return op if value is op.args[0] else build.cast(value, target)

    def widen(self, value: ir.Expr) -> ir.Expr:
        if value.type == ir.F16 and self.features.has_f16:
            return build.cast(value, ir.F32)
        return self.call(f"from_{value.type}", ir.BF16, _bitcast(value, ir.U16))

    def narrow(self, value: ir.Expr, target: ir.Type) -> ir.Expr:
        if value.type == ir.F64:
            value = self.call("to_odd_f32", ir.BF16, value)
        elif value.type.is_integer and value.type.bits > 16 and target == ir.BF16:
            value = self.call("to_odd_f32", value.type, value)
        value = build.cast(value, ir.F32)
        if target == ir.F16 and self.features.has_f16:
            return build.cast(value, target)
        return _bitcast(self.call(f"to_{target}", ir.BF16, value), target)


def _call(function: ir.Function, *args: ir.Expr) -> ir.Expr:
    """A routine that is one expression is pasted in, unless that would repeat an argument's work."""
    match function.body:
        case (ir.Return(values=(value,)),) if not function.cold:
            parts = walk.subexpressions(value)
            values = dict(zip(function.params, args, strict=True))
            if all(isinstance(arg, ir.Var | ir.Const) or parts.count(param) == 1 for param, arg in values.items()):
                return walk.substitute(value, values)
    return ir.Call(function, args)


def exact_reciprocal(divisor: ir.Expr) -> ir.Expr | None:
    """Of a constant power of two."""
    value = divisor.value if isinstance(divisor, ir.Const) else None
    is_exact = isinstance(value, float) and abs(math.frexp(value)[0]) == 0.5 and 2.0**-100 < abs(value) < 2.0**100
    return build.const(1 / value, divisor.type) if is_exact and isinstance(value, float) else None


def _bitcast(value: ir.Expr, type_: ir.Type) -> ir.Expr:
    return ir.Op(Opcode.BITCAST, (value,), type_)


def _reciprocal(value: ir.Expr) -> ir.Expr:
    return build.op(Opcode.DIV, build.const(1, value.type), value)
