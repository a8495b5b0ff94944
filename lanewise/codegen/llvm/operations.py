"""The LLVM instructions for each operation that is left after expansion."""

from lanewise.codegen.llvm.body import Body
from lanewise.codegen.llvm.syntax import constant, element_type, suffix, value_type, vector_of
from lanewise.ir import COMPARISONS, I32, Const, Op, Opcode, Type

_FLOAT = {Opcode.ADD: "fadd", Opcode.SUB: "fsub", Opcode.MUL: "fmul", Opcode.DIV: "fdiv"}
_INTEGER = {
    code: code.name.lower()
    for code in (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.SHL)
}
_BY_SIGN = {Opcode.SHR: ("lshr", "ashr"), Opcode.QUOT: ("udiv", "sdiv"), Opcode.REM: ("urem", "srem")}
_INTRINSICS = {
    Opcode.ABS: "fabs",
    Opcode.FLOOR: "floor",
    Opcode.CEIL: "ceil",
    Opcode.ROUND: "roundeven",
    Opcode.SQRT: "sqrt",
    Opcode.FMA: "fma",
    Opcode.MULADD: "fmuladd",
}


def operation(body: Body, op: Op, args: list[str], is_x86: bool) -> str:
    code, source = op.code, op.args[0].type
    operand = value_type(source)
    if code in COMPARISONS:
        return body.value(f"{_comparison(code, source)} {operand} {args[0]}, {args[1]}")
    match code:
        case Opcode.CAST:
            return _cast(body, args[0], source, op.type)
        case Opcode.BITCAST:
            target = value_type(op.type)
            return args[0] if target == operand else body.value(f"bitcast {operand} {args[0]} to {target}")
        case Opcode.TO_INT:
            target = value_type(op.type)
            converted = body.value(f"fpto{'s' if op.type.is_signed else 'u'}i {operand} {args[0]} to {target}")
            return body.value(f"freeze {target} {converted}")
        case Opcode.SPLAT:
            return splat(body, args[0], op.type)
        case Opcode.EXTRACT:
            return body.value(f"extractelement {operand} {args[0]}, i64 {args[1]}")
        case Opcode.INSERT:
            return body.value(f"insertelement {operand} {args[0]}, {element_type(source)} {args[2]}, i64 {args[1]}")
        case Opcode.ANY:
            return body.call("i1", f"llvm.vector.reduce.or.{suffix(source)}", (operand, args[0]))
    return _float(body, code, source, args, is_x86) if source.is_float else _integer(body, code, source, args)


def splat(body: Body, value: str, type_: Type) -> str:
    spelled = value_type(type_)
    one = body.value(f"insertelement {spelled} poison, {element_type(type_)} {value}, i64 0")
    return body.value(f"shufflevector {spelled} {one}, {spelled} poison, <{type_.lanes} x i32> zeroinitializer")


def picked(body: Body, type_: Type, first: str, second: str, lanes: range) -> str:
    """Some lanes of two vectors laid end to end."""
    if lanes == range(type_.lanes):
        return first
    spelled, picks = value_type(type_), constant(Const(tuple(lanes), I32.widened(len(lanes))))
    return body.value(f"shufflevector {spelled} {first}, {spelled} {second}, <{len(lanes)} x i32> {picks}")


def joined(body: Body, piece: Type, pieces: list[str], lanes: int) -> str:
    """The first lanes of the pieces laid end to end."""
    while len(pieces) > 1:
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [picked(body, piece, low, high, range(2 * piece.lanes)) for low, high in pairs]
        piece = piece.widened(2 * piece.lanes)
    return picked(body, piece, pieces[0], "zeroinitializer", range(lanes))


def _comparison(code: Opcode, type_: Type) -> str:
    name = code.name.lower()
    if type_.is_float:
        return "fcmp une" if code is Opcode.NE else f"fcmp o{name}"
    return f"icmp {'' if code in (Opcode.EQ, Opcode.NE) else 's' if type_.is_signed else 'u'}{name}"


def _intrinsic(body: Body, name: str, type_: Type, args: list[str]) -> str:
    spelled = value_type(type_)
    return body.call(spelled, f"llvm.{name}.{suffix(type_)}", *((spelled, arg) for arg in args))


def _float(body: Body, code: Opcode, type_: Type, args: list[str], is_x86: bool) -> str:
    spelled = value_type(type_)
    if code in _FLOAT:
        return body.value(f"{_FLOAT[code]} {spelled} {args[0]}, {args[1]}")
    if code is Opcode.NEG:
        return body.value(f"fneg {spelled} {args[0]}")
    if code is Opcode.ISNAN:
        return body.value(f"fcmp uno {spelled} {args[0]}, {args[0]}")
    if code not in (Opcode.MIN, Opcode.MAX):
        return _intrinsic(body, _INTRINSICS[code], type_, args)
    if not is_x86:
        return _intrinsic(body, "minimum" if code is Opcode.MIN else "maximum", type_, args)
    # minps and maxps pass on a NaN in one operand, and all ones is a NaN. llvm.maximum would also order the zeros.
    (a, b), mask = args, vector_of("i1", type_.lanes)
    wins = body.value(f"fcmp {'olt' if code is Opcode.MIN else 'ogt'} {spelled} {b}, {a}")
    chosen = body.value(f"select {mask} {wins}, {spelled} {b}, {spelled} {a}")
    is_nan = body.value(f"fcmp uno {spelled} {b}, {b}")
    if type_.lanes == 1:
        return body.value(f"select i1 {is_nan}, {spelled} {b}, {spelled} {chosen}")
    bits = vector_of(f"i{type_.bits}", type_.lanes)
    as_bits, all_ones = (
        body.value(f"bitcast {spelled} {chosen} to {bits}"),
        body.value(f"sext {mask} {is_nan} to {bits}"),
    )
    return body.value(f"bitcast {bits} {body.value(f'or {bits} {as_bits}, {all_ones}')} to {spelled}")


def _integer(body: Body, code: Opcode, type_: Type, args: list[str]) -> str:
    spelled = value_type(type_)
    match code:
        case Opcode.NOT:
            return body.value(
                f"xor {spelled} {args[0]}, {'-1' if type_.lanes == 1 else f'splat ({element_type(type_)} -1)'}"
            )
        case Opcode.NEG:
            return body.value(f"sub {spelled} zeroinitializer, {args[0]}")
        case Opcode.ABS if type_.is_signed:
            return body.call(spelled, f"llvm.abs.{suffix(type_)}", (spelled, args[0]), ("i1", "false"))
        case Opcode.ABS:
            return args[0]
        case Opcode.POPCOUNT:
            return _intrinsic(body, "ctpop", type_, args)
        case Opcode.MIN | Opcode.MAX if type_.lanes == 1:  # LLVM's quick instruction selector lacks the intrinsics
            test = _comparison(Opcode.LT if code is Opcode.MIN else Opcode.GT, type_)
            wins = body.value(f"{test} {spelled} {args[0]}, {args[1]}")
            return body.value(f"select i1 {wins}, {spelled} {args[0]}, {spelled} {args[1]}")
        case Opcode.MIN | Opcode.MAX:
            return _intrinsic(body, ("s" if type_.is_signed else "u") + code.name.lower(), type_, args)
    name = _INTEGER.get(code) or _BY_SIGN[code][type_.is_signed]
    return body.value(f"{name} {spelled} {args[0]}, {args[1]}")


def _cast(body: Body, value: str, source: Type, target: Type) -> str:
    before, after, half = value_type(source), value_type(target), vector_of("half", source.lanes)
    if source.is_storage:
        return body.value(f"fpext {half} {body.value(f'bitcast {before} {value} to {half}')} to {after}")
    if target.is_storage:
        return body.value(f"bitcast {half} {body.value(f'fptrunc {before} {value} to {half}')} to {after}")
    if before == after:
        return value
    if target.is_bool:
        return body.value(f"{_comparison(Opcode.NE, source)} {before} {value}, zeroinitializer")
    widens = source.is_bool or source.bits < target.bits
    if source.is_float:
        name = "fpext" if widens else "fptrunc"
    elif target.is_float:
        name = "sitofp" if source.is_signed else "uitofp"
    else:
        name = "trunc" if not widens else "sext" if source.is_signed else "zext"
    return body.value(f"{name} {before} {value} to {after}")
