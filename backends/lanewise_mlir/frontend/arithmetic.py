"""The arith and math dialects, with MLIR's meaning. Where MLIR leaves a result undefined, nothing traps."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from mlir import ir as mlir

from lanewise import ir
from lanewise.ir import Expr, Opcode, build
from lanewise_mlir.frontend import functions
from lanewise_mlir.frontend.scope import Scope
from lanewise_mlir.frontend.types import element_type, held_as, rounded, stored

Rule: TypeAlias = Callable[..., Expr | tuple[Expr, ...]]  # takes the scope, then the operands

_ORDERINGS = (Opcode.LT, Opcode.LE, Opcode.GT, Opcode.GE)
_INTEGER_TESTS = (Opcode.EQ, Opcode.NE, *_ORDERINGS, *_ORDERINGS)
_FLOAT_TESTS = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
_OPPOSITES = {"gt": Opcode.LE, "ge": Opcode.LT, "lt": Opcode.GE, "le": Opcode.GT}
_SMALLEST_NORMAL = {ir.F16: 2.0**-14, ir.BF16: 2.0**-126, ir.F32: 2.0**-126, ir.F64: 2.0**-1022}


def import_operation(scope: Scope, operation: mlir.Operation) -> None:
    found = OPERATIONS[operation.name](scope, *scope.scalars(operation.operands))
    for result, value in zip(operation.results, found if isinstance(found, tuple) else (found,), strict=True):
        scope.bind(result, value)


def _result_type(scope: Scope) -> ir.Type:
    return element_type(scope.operation.results[0].type)


def _operand_type(scope: Scope) -> ir.Type:
    return element_type(scope.operation.operands[0].type)


def _constant(scope: Scope) -> Expr:
    return build.const(scope.operation.attributes["value"].value, held_as(_result_type(scope)))


def _signed(value: Expr) -> Expr:
    """An i1 that is set is -1."""
    return build.op(Opcode.NEG, build.cast(value, ir.I8)) if value.type.is_bool else value


def _unsigned(value: Expr) -> Expr:
    return build.cast(value, ir.Type("u", value.type.bits))


def _truncated(value: Expr, type_: ir.Type) -> Expr:
    return build.ne(build.binary(Opcode.AND, value, 1), 0) if type_.is_bool else build.cast(value, type_)


def _integer(view: Callable[[Expr], Expr], rule: Opcode | Rule) -> Rule:
    """`view` says how the operation reads its operands' bits."""

    def apply(scope: Scope, *args: Expr) -> Expr:
        is_natural = view is _unsigned and all(map(scope.is_natural, args)) and args[0].type == ir.I64
        seen = args if is_natural and rule is not Opcode.SHR else tuple(map(view, args))
        value = build.binary(rule, *seen) if isinstance(rule, Opcode) else rule(scope, *seen)
        assert not isinstance(value, tuple)
        return _truncated(value, args[0].type)

    return apply


def _bitwise(code: Opcode, scope: Scope, a: Expr, b: Expr) -> Expr:
    return build.negation(a) if code is Opcode.XOR and b == build.TRUE else build.op(code, a, b)


def _truncating(is_quotient: bool, scope: Scope, a: Expr, b: Expr) -> Expr:
    if scope.is_natural(a) and scope.is_natural(b):
        return build.floordiv(a, b) if is_quotient else build.mod(a, b)
    code = Opcode.QUOT if is_quotient else Opcode.REM
    if build.integer_value(b) not in (None, 0, -1):
        return build.binary(code, a, b)
    a, b = scope.reusable(a), scope.reusable(b)
    traps = scope.reusable(build.any_of([build.eq(b, 0), build.eq(b, -1)]))
    value = build.op(code, a, build.select(traps, build.const(1, b.type), b))
    return build.select(traps, build.mul(a, b), value) if is_quotient else value


def _rounding_up(scope: Scope, a: Expr, b: Expr) -> Expr:
    a, b = scope.reusable(a), scope.reusable(b)
    if scope.is_natural(a) and (build.integer_value(b) or 0) > 0:
        return build.floordiv(build.add(a, build.sub(b, 1)), b)
    return build.add(build.floordiv(a, b), build.cast(build.ne(build.mod(a, b), 0), a.type))


def _integer_power(scope: Scope, a: Expr, b: Expr) -> Expr:
    a, b = scope.reusable(a), scope.reusable(b)
    is_unit = build.eq(build.op(Opcode.ABS, a), 1)
    return build.op(Opcode.POW, a, build.select(is_unit, build.binary(Opcode.AND, b, 1), b))


def _counted(name: str, scope: Scope, value: Expr) -> Expr:
    width = 1 if _operand_type(scope).is_bool else value.type.bits
    if name == "cttz":
        value = scope.reusable(value)
        value = build.binary(Opcode.AND, build.op(Opcode.NOT, value), build.sub(value, 1))
    if name == "ctlz":
        return build.sub(build.const(width, ir.U64), functions.call("bit_length", build.cast(_unsigned(value), ir.U64)))
    return build.minimum(build.op(Opcode.POPCOUNT, _unsigned(value)), width)


def _compare_integers(scope: Scope, a: Expr, b: Expr) -> Expr:
    predicate = scope.operation.attributes["predicate"].value
    is_unsigned = predicate >= 6 and not (scope.is_natural(a) and scope.is_natural(b) and a.type == ir.I64)
    return build.binary(_INTEGER_TESTS[predicate], *map(_unsigned if is_unsigned else _signed, (a, b)))


def _compare_floats(scope: Scope, a: Expr, b: Expr) -> Expr:
    test = _FLOAT_TESTS.split()[scope.operation.attributes["predicate"].value]
    if test in ("false", "true"):
        return build.const(test == "true", ir.BOOL)
    if test in ("one", "ueq", "ord", "uno"):
        a, b = scope.reusable(a), scope.reusable(b)
        either = [build.lt(a, b), build.gt(a, b)] if test in ("one", "ueq") else [_is_nan(a), _is_nan(b)]
        return build.any_of(either) if test in ("one", "uno") else build.negation(build.any_of(either))
    if test[0] == "o" or test == "une":
        return build.op(Opcode[test[1:].upper()], a, b)
    return build.negation(build.op(_OPPOSITES[test[1:]], a, b))


def _is_nan(value: Expr) -> Expr:
    return (
        build.const(value.value != value.value, ir.BOOL)
        if isinstance(value, ir.Const)
        else build.op(Opcode.ISNAN, value)
    )


def _float(rule: Opcode | str) -> Rule:
    def apply(scope: Scope, *args: Expr) -> Expr:
        value = build.op(rule, *args) if isinstance(rule, Opcode) else functions.call(rule, *args)
        return rounded(value, _result_type(scope))

    return apply


def _accumulator(scope: Scope) -> int | None:
    """Which operand a loop carries, if one is."""
    return next((at for at, value in enumerate(scope.operation.operands) if value in scope.accumulators), None)


def _extreme(code: Opcode, scope: Scope, a: Expr, b: Expr) -> Expr:
    """`maximumf` and `minimumf`, for which -0.0 is below 0.0. In a reduction, either zero may win."""
    constants = [side for side in (a, b) if isinstance(side, ir.Const)]
    if any(side.value != 0 for side in constants) or _accumulator(scope) is not None:
        return build.op(code, a, b)
    if code is Opcode.MAX and (zero := build.const(0, a.type)) in constants:
        return build.add(build.op(code, a, b), zero)
    a, b = scope.reusable(a), scope.reusable(b)
    bits = (ir.Op(Opcode.BITCAST, (side,), ir.Type("i", a.type.bits)) for side in (a, b))
    tie = ir.Op(Opcode.BITCAST, (build.op(Opcode.AND if code is Opcode.MAX else Opcode.OR, *bits),), a.type)
    return build.select(build.eq(a, b), tie, build.op(code, a, b))


def neutral(name: str, type_: ir.Type) -> ir.Const:
    """What `arith.maxnumf` or `arith.minnumf` can put in the place of a NaN."""
    return build.const(-math.inf if name == "arith.maxnumf" else math.inf, type_)


def _extreme_number(code: Opcode, scope: Scope, *args: Expr) -> Expr:
    """`maxnumf` and `minnumf`, which drop a NaN. A loop that accumulates with one has made its accumulator a number."""
    a, b = map(scope.reusable, args)
    beats, at = build.gt if code is Opcode.MAX else build.lt, _accumulator(scope)
    if at is None or (seen := scope.accumulators[scope.operation.operands[at]]) is None:
        return build.select(build.any_of([beats(a, b), _is_nan(b)]), a, b)
    total, value = (a, b) if at == 0 else (b, a)
    worst = neutral(scope.operation.name, value.type)
    if isinstance(seen, ir.Var):
        scope.emit(ir.Assign(seen, build.op(Opcode.OR, seen, build.eq(value, value)), scope.loc))
    return build.op(code, total, build.select(beats(value, worst), value, worst))


def _converted(view: Callable[[Expr], Expr], scope: Scope, value: Expr) -> Expr:
    if "roundingmode" in scope.operation.attributes and scope.operation.attributes["roundingmode"].value != 0:
        raise scope.unsupported("with a rounding mode other than to_nearest_even")
    target = _result_type(scope)
    return rounded(view(value), target) if target.is_float else _truncated(view(value), target)


def _to_integer(kind: ir.Type, scope: Scope, value: Expr) -> Expr:
    target = _result_type(scope)
    return _truncated(build.cast(value, kind._replace(bits=target.bits)), target)


def _bitcast(scope: Scope, value: Expr) -> Expr:
    source, target = _operand_type(scope), _result_type(scope)
    return value if source == target else rounded(ir.Op(Opcode.BITCAST, (stored(value, source),), target), target)


def _is_normal(scope: Scope, value: Expr) -> Expr:
    size, smallest = scope.reusable(build.op(Opcode.ABS, value)), _SMALLEST_NORMAL[_operand_type(scope)]
    return build.all_of([build.ge(size, build.const(smallest, size.type)), _compared_to_inf(Opcode.LT, scope, size)])


def _compared_to_inf(code: Opcode, scope: Scope, value: Expr) -> Expr:
    return build.op(code, build.op(Opcode.ABS, value), build.const(math.inf, value.type))


def _float_power(scope: Scope, base: Expr, exponent: Expr) -> Expr:
    known = build.integer_value(exponent)
    real = (
        build.cast(_signed(exponent), base.type)
        if known is None or abs(known) > 1 << 24
        else build.const(known, base.type)
    )
    return rounded(build.op(Opcode.POW, base, real), _result_type(scope))


def _sincos(scope: Scope, angle: Expr) -> tuple[Expr, ...]:
    angle = scope.reusable(angle)
    return tuple(rounded(build.op(code, angle), _result_type(scope)) for code in (Opcode.SIN, Opcode.COS))


def _rules() -> dict[str, Rule]:
    arith: dict[str, Rule] = {
        "constant": _constant,
        "select": lambda scope, *args: build.select(*args),
        "cmpi": _compare_integers,
        "cmpf": _compare_floats,
        "bitcast": _bitcast,
        "fptosi": partial(_to_integer, ir.I8),
        "fptoui": partial(_to_integer, ir.U8),
        "remf": _float(Opcode.FMOD),
        "shli": _integer(_signed, Opcode.SHL),
        "floordivsi": _integer(_signed, Opcode.FLOORDIV),
        "divsi": _integer(_signed, partial(_truncating, True)),
        "remsi": _integer(_signed, partial(_truncating, False)),
        "divui": _integer(_unsigned, Opcode.FLOORDIV),
        "remui": _integer(_unsigned, Opcode.MOD),
    }
    arith |= {f"{name}i": _integer(_signed, Opcode[name.upper()]) for name in ("add", "sub", "mul")}
    arith |= {f"{name}i": partial(_bitwise, Opcode[name.upper()]) for name in ("and", "or", "xor")}
    arith |= {f"{name}f": _float(Opcode[name.upper()]) for name in ("add", "sub", "mul", "div", "neg")}
    arith |= dict.fromkeys(("extsi", "trunci", "index_cast", "sitofp", "extf", "truncf"), partial(_converted, _signed))
    arith |= dict.fromkeys(("extui", "index_castui", "uitofp"), partial(_converted, _unsigned))
    for sign, view in (("s", _signed), ("u", _unsigned)):
        arith |= {f"{name}{sign}i": _integer(view, Opcode[name.upper()]) for name in ("min", "max", "shr")}
        arith[f"ceildiv{sign}i"] = _integer(view, _rounding_up)
    for name, code in (("min", Opcode.MIN), ("max", Opcode.MAX)):
        arith |= {f"{name}imumf": partial(_extreme, code), f"{name}numf": partial(_extreme_number, code)}

    exact = (Opcode.FMA, Opcode.FLOOR, Opcode.CEIL, Opcode.TRUNC, Opcode.COPYSIGN, Opcode.SQRT)
    maths: dict[str, Rule] = {
        "absf": _float(Opcode.ABS),
        "roundeven": _float(Opcode.ROUND),
        "round": _float("round_away"),
        "powf": _float(Opcode.POW),
        "fpowi": _float_power,
        "sincos": _sincos,
        "clampf": lambda scope, value, low, high: build.maximum(build.minimum(value, high), low),
        "absi": _integer(_signed, lambda scope, value: build.op(Opcode.ABS, value)),
        "ipowi": _integer(_signed, _integer_power),
        "isnan": lambda scope, value: _is_nan(value),
        "isinf": partial(_compared_to_inf, Opcode.EQ),
        "isfinite": partial(_compared_to_inf, Opcode.LT),
        "isnormal": _is_normal,
    }
    maths |= {code.name.lower(): _float(code) for code in (*exact, *ir.APPROXIMATE)}
    maths |= {name: _integer(_unsigned, partial(_counted, name)) for name in ("ctpop", "ctlz", "cttz")}
    return {
        f"{dialect}.{name}": rule
        for dialect, rules in (("arith", arith), ("math", maths))
        for name, rule in rules.items()
    }


OPERATIONS = _rules()
