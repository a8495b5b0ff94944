"""The dot products of words in ordinary arithmetic, for scalars and for machines that lack the instruction."""

from functools import cache

from lanewise.ir import F32, I32, Assign, Expr, Function, Opcode, Return, Type, Var, build
from lanewise.ir.dots import DOTS, WORD, bitcast


@cache
def dot_routine(code: Opcode, type_: Type) -> Function:
    """`type_` is that of the total."""
    total, left, right, operands = Var("total", type_), Var("left", WORD), Var("right", WORD), DOTS[code]
    result, steps = Var("result", type_), list[Assign]()
    for at in range(operands.group):
        a, b, before = _element(left, operands.left, at), _element(right, operands.right, at), result if at else total
        if type_.is_float:
            steps.append(Assign(result, build.op(Opcode.MULADD, a, b, before)))
        else:
            steps.append(Assign(result, build.add(before, build.cast(build.mul(a, b), type_))))
    name = f"{code.name.lower()}_to_{type_}"
    return Function(name, (total, left, right), (type_,), (*steps, Return((result,))), builtin=True)


def _element(word: Expr, type_: Type, at: int) -> Expr:
    """As an i32 or an f32."""
    spare = WORD.bits - type_.bits
    if type_.is_float:
        return bitcast(
            build.binary(Opcode.AND, word, -1 << spare) if at else build.binary(Opcode.SHL, word, spare), F32
        )
    highest = build.binary(Opcode.SHL, word, spare - at * type_.bits)
    return build.cast(build.binary(Opcode.SHR, build.cast(highest, I32 if type_.is_signed else WORD), spare), I32)
