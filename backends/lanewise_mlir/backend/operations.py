"""The arith, math and vector operations for each operation that is left after expansion."""

from lanewise.codegen.llvm.targets import Target
from lanewise.ir import COMPARISONS, I64, Op, Opcode, Type, build
from lanewise_mlir.backend.syntax import Body, element_type, sized_type, value_type, vector_of

_FLOAT = {
    Opcode.ADD: "arith.addf",
    Opcode.SUB: "arith.subf",
    Opcode.MUL: "arith.mulf",
    Opcode.DIV: "arith.divf",
    Opcode.NEG: "arith.negf",
    Opcode.MIN: "arith.minimumf",
    Opcode.MAX: "arith.maximumf",
    Opcode.ABS: "math.absf",
    Opcode.FLOOR: "math.floor",
    Opcode.CEIL: "math.ceil",
    Opcode.ROUND: "math.roundeven",
    Opcode.SQRT: "math.sqrt",
    Opcode.FMA: "math.fma",
    Opcode.MULADD: "math.fma",
}
_INTEGER = {code: code.name.lower() for code in (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.AND, Opcode.OR, Opcode.XOR)}
_INTEGER[Opcode.SHL] = "shl"
_BY_SIGN = {Opcode.SHR: "shr", Opcode.QUOT: "div", Opcode.REM: "rem", Opcode.MIN: "min", Opcode.MAX: "max"}


def sized(body: Body, value: str, type_: Type) -> str:
    """The value with an i64 in place of an `index`."""
    return body.value(f"arith.index_cast {value} : index to i64") if type_ == I64 else value


def unsized(body: Body, value: str, type_: Type) -> str:
    return body.value(f"arith.index_cast {value} : i64 to index") if type_ == I64 else value


def operation(body: Body, op: Op, args: list[str], target: Target) -> str:
    code, source = op.code, op.args[0].type
    operand = value_type(source)
    if code in COMPARISONS:
        return _compared(body, code, source, *args)
    match code:
        case Opcode.CAST | Opcode.BITCAST | Opcode.TO_INT:
            return unsized(body, _converted(body, code, sized(body, args[0], source), source, op.type), op.type)
        case Opcode.SPLAT:
            scalar = sized(body, args[0], source)
            return body.value(f"vector.broadcast {scalar} : {element_type(source)} to {value_type(op.type)}")
        case Opcode.EXTRACT:
            lane = body.value(f"vector.extract {args[0]}[{_lane(op, args)}] : {element_type(source)} from {operand}")
            return unsized(body, lane, op.type)
        case Opcode.INSERT:
            scalar, types = sized(body, args[2], source.element), f"{element_type(source)} into {operand}"
            return body.value(f"vector.insert {scalar}, {args[0]}[{_lane(op, args)}] : {types}")
        case Opcode.ANY:
            return body.value(f"vector.reduction <or>, {args[0]} : {operand} into i1")
    return _float(body, code, source, args, target) if source.is_float else _integer(body, code, source, args)


def _lane(op: Op, args: list[str]) -> int | str:
    known = build.integer_value(op.args[1])
    return known if known is not None and 0 <= known < op.args[0].type.lanes else args[1]


def _compared(body: Body, code: Opcode, type_: Type, a: str, b: str) -> str:
    name = code.name.lower()
    if type_.is_float:
        predicate = "cmpf une" if code is Opcode.NE else f"cmpf o{name}"
    else:
        predicate = f"cmpi {'' if code in (Opcode.EQ, Opcode.NE) else 's' if type_.is_signed else 'u'}{name}"
    return body.value(f"arith.{predicate}, {a}, {b} : {value_type(type_)}")


def selected(body: Body, condition: str, lanes: int, then: str, otherwise: str, type_: Type) -> str:
    mask = f"{vector_of('i1', lanes)}, " if lanes > 1 else ""
    return body.value(f"arith.select {condition}, {then}, {otherwise} : {mask}{value_type(type_)}")


def _float(body: Body, code: Opcode, type_: Type, args: list[str], target: Target) -> str:
    spelled = value_type(type_)
    if code is Opcode.ISNAN:
        return body.value(f"arith.cmpf uno, {args[0]}, {args[0]} : {spelled}")
    if code is Opcode.MULADD and not target.machine.has_fma:
        product = _float(body, Opcode.MUL, type_, args[:2], target)
        return _float(body, Opcode.ADD, type_, [product, args[2]], target)
    if code in (Opcode.MIN, Opcode.MAX) and target.is_x86:
        # On x86, arith.maximumf also pays for the signs of zero, which the language leaves open.
        a, b = args
        wins = _compared(body, Opcode.LT if code is Opcode.MIN else Opcode.GT, type_, b, a)
        chosen = selected(body, wins, type_.lanes, b, a, type_)
        return selected(body, _float(body, Opcode.ISNAN, type_, [b], target), type_.lanes, b, chosen, type_)
    return body.value(f"{_FLOAT[code]} {', '.join(args)} : {spelled}")


def _integer(body: Body, code: Opcode, type_: Type, args: list[str]) -> str:
    match code:
        case Opcode.NOT:
            return _integer(body, Opcode.XOR, type_, [args[0], body.constant(build.const(-1, type_))])
        case Opcode.NEG:
            return _integer(body, Opcode.SUB, type_, [body.constant(build.const(0, type_)), args[0]])
        case Opcode.ABS if type_.is_signed:
            return _integer(body, Opcode.MAX, type_, [args[0], _integer(body, Opcode.NEG, type_, args)])
        case Opcode.ABS:
            return args[0]
        case Opcode.POPCOUNT:
            return body.value(f"math.ctpop {args[0]} : {value_type(type_)}")
    name = _INTEGER.get(code) or _BY_SIGN[code] + ("s" if type_.is_signed else "u")
    return body.value(f"arith.{name}i {args[0]}, {args[1]} : {value_type(type_)}")


def _converted(body: Body, code: Opcode, value: str, source: Type, target: Type) -> str:
    before, after, half = sized_type(source), sized_type(target), vector_of("f16", source.lanes)

    def step(name: str, operand: str, old: str, new: str) -> str:
        return body.value(f"arith.{name} {operand} : {old} to {new}")

    if before == after:
        return value
    if source.lanes != target.lanes:
        return body.value(f"vector.bitcast {value} : {before} to {after}")
    if code is Opcode.BITCAST:
        return step("bitcast", value, before, after)
    if code is Opcode.TO_INT:
        return step("fptosi" if target.is_signed else "fptoui", value, before, after)
    if source.is_storage:
        return step("extf", step("bitcast", value, before, half), half, after)
    if target.is_storage:
        return step("bitcast", step("truncf", value, before, half), half, after)
    if target.is_bool:
        plain = source._replace(kind="u") if source == I64 else source
        return _compared(body, Opcode.NE, plain, value, body.constant(build.const(0, plain)))
    widens = source.is_bool or source.bits < target.bits
    if source.is_float:
        return step("extf" if widens else "truncf", value, before, after)
    if target.is_float:
        return step("sitofp" if source.is_signed else "uitofp", value, before, after)
    return step("trunci" if not widens else "extsi" if source.is_signed else "extui", value, before, after)
