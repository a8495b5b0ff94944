"""Reads what an operation keeps in attributes: operand groups, mixed static and dynamic lists, and affine maps."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from mlir import ir as mlir

from lanewise import ir
from lanewise.ir import build
from lanewise_mlir.frontend.scope import Scope
from lanewise_mlir.frontend.types import static


def segments(operation: mlir.Operation) -> list[list[mlir.Value]]:
    operands, ends = list(operation.operands), accumulate(operation.attributes["operandSegmentSizes"], initial=0)
    return [operands[start:stop] for start, stop in pairwise(ends)]


def mixed(scope: Scope, statics: Sequence[int], dynamics: Sequence[mlir.Value]) -> list[ir.Expr]:
    """Each `?` of `statics` takes the next of `dynamics`."""
    given = iter(dynamics)
    return [scope.steady(scope.scalar(next(given))) if static(v) is None else build.const(v) for v in statics]


def applied(scope: Scope, affine: mlir.AffineMap, operands: Sequence[ir.Expr]) -> list[ir.Expr]:
    """The results of a map, whose operands are its dimensions and then its symbols."""
    inputs = [scope.steady(operand) for operand in operands]

    def value(expr: mlir.AffineExpr) -> ir.Expr:
        spine = []  # a long sum leans left, and must not be followed by recursion
        while isinstance(expr, mlir.AffineBinaryExpr):
            spine.append(expr)
            expr = expr.lhs
        if isinstance(expr, mlir.AffineConstantExpr):
            result: ir.Expr = build.const(expr.value)
        else:
            result = inputs[expr.position + (affine.n_dims if isinstance(expr, mlir.AffineSymbolExpr) else 0)]
        for step in reversed(spine):
            result = scope.shallow(_combined(step, result, scope.steady(value(step.rhs))))
        return result

    return [value(result) for result in affine.results]


def _combined(step: mlir.AffineExpr, left: ir.Expr, right: ir.Expr) -> ir.Expr:
    match step:
        case mlir.AffineAddExpr():
            return build.add(left, right)
        case mlir.AffineMulExpr():
            return build.mul(left, right)
        case mlir.AffineModExpr():
            return build.mod(left, right)
        case mlir.AffineCeilDivExpr():
            return build.floordiv(build.add(left, build.sub(right, 1)), right)
    return build.floordiv(left, right)


def satisfied(scope: Scope, integer_set: mlir.Attribute, operands: Sequence[ir.Expr]) -> ir.Expr:
    """The bindings cannot read the constraints of a set, so its text is parsed again as a map."""
    text = str(integer_set).replace("affine_set", "affine_map").replace(" : ", " -> ")
    tests = re.findall(r" ([>=])= 0", text)
    values = applied(scope, mlir.Attribute.parse(re.sub(r" [>=]= 0", "", text)).value, operands)
    return build.all_of((build.ge if test == ">" else build.eq)(v, 0) for test, v in zip(tests, values, strict=True))


def extreme(scope: Scope, code: ir.Opcode, values: Sequence[ir.Expr]) -> ir.Expr:
    if not values:
        raise scope.unsupported("with an empty map")
    result = values[0]
    for value in values[1:]:
        result = scope.shallow(build.binary(code, result, value))
    return result
