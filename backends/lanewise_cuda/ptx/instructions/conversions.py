"""Moves between registers, and conversions between types."""

from functools import reduce

from lanewise_cuda.ptx.builder import Builder, Translation
from lanewise_cuda.ptx.instructions.floats import ROUNDINGS, directed, flushed, saturated
from lanewise_cuda.ptx.syntax import B32, F32, F64, INTEGERS, NUMBERS, TYPES, Instruction, Type, items

_NARROW = {"f16": (5, 10), "bf16": (8, 7), "tf32": (8, 10)}  # the bits of exponent and of fraction
_WHOLE = {"rni": "roundeven", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_DIRECTIONS = ROUNDINGS[:4]


def _packed(b: Builder, parts: list[str], whole: Type) -> str:
    """The first part is the lowest."""
    each = Type("b", whole.bits // len(parts))
    moved = (b.binary("shl", whole, b.resize(part, each, whole.bits), at * each.bits) for at, part in enumerate(parts))
    return reduce(lambda x, y: b.binary("or", whole, x, y), moved)


def _move(b: Builder, instruction: Instruction) -> None:
    type_ = instruction.type((*NUMBERS, "pred"))
    targets, sources = map(items, instruction.operands)
    each = Type("b", type_.bits // max(len(targets), len(sources)))
    if len(sources) > 1:
        b.result(_packed(b, [b.read(source, each) for source in sources], type_), type_)
    elif len(targets) > 1:
        whole = b.read(sources[0], type_)
        for at, target in enumerate(targets):
            b.write(target, b.resize(b.binary("lshr", type_, whole, at * each.bits), type_, each.bits), each)
    else:
        b.write(targets[0], b.read(sources[0], type_), type_)


def _to_double(b: Builder, value: str, type_: Type) -> str:
    return value if type_ == F64 else b.value(f"fpext float {value} to double")


def _widened(b: Builder, value: str, type_: Type) -> str:
    """An f16 or a bf16 as an f32."""
    word = b.resize(value, type_, 32)
    if type_.kind == "bf":
        return b.from_bits(b.binary("shl", B32, word, 16), F32)
    return b.call("float", "lw_widen_f16", f"i32 {word}")


def _narrowed(b: Builder, value: str, source: Type, target: Type, rounding: str) -> str:
    form = (f"i32 {number}" for number in (ROUNDINGS.index(rounding), *_NARROW[str(target)]))
    bits = b.call("i32", "lw_narrow", f"double {_to_double(b, value, source)}", *form)
    return b.binary("shl", B32, bits, 13) if target.kind == "tf" else b.resize(bits, B32, 16)


def _from_integer(b: Builder, instruction: Instruction, value: str, source: Type, target: Type) -> str:
    sign = "s" if source.kind == "s" else "u"
    if str(target) in INTEGERS:
        return b.resize(value, source, target.bits)
    rounding = instruction.need(*_DIRECTIONS)
    if not target.is_float:
        instruction.refuse(f"it has no conversion from an integer to .{target}")
    if rounding == "rn":
        return b.value(f"{sign}itofp {source.llvm} {value} to {target.llvm}")
    return directed(b, f"{sign}64_to_{target}", rounding, target, Type(sign, 64), b.resize(value, source, 64))


def _to_integer(b: Builder, instruction: Instruction, value: str, source: Type, target: Type) -> str:
    """It always saturates. NaN gives 0, or only the top bit if either type has 64 bits."""
    instruction.take("sat")
    whole = b.intrinsic(_WHOLE[instruction.need(*_WHOLE)], source, value)
    result = b.value(f"call {target.llvm} @llvm.fpto{target.kind}i.sat({source.llvm} {whole})")
    if 64 not in (source.bits, target.bits):
        return result
    return b.select(b.binary("fcmp uno", source, value, value), target, 1 << target.bits - 1, result)


def _between_floats(b: Builder, instruction: Instruction, value: str, source: Type, target: Type) -> str:
    if not target.is_float:
        return _narrowed(b, value, source, target, instruction.need(*ROUNDINGS))
    if source == target:
        return b.intrinsic(_WHOLE[rounding], source, value) if (rounding := instruction.take(*_WHOLE)) else value
    if target == F64:
        return _to_double(b, value, source)
    if (rounding := instruction.need(*_DIRECTIONS)) == "rn":
        return b.value(f"fptrunc double {value} to float")
    return directed(b, "f64_to_f32", rounding, F32, F64, value)


def _convert(b: Builder, instruction: Instruction) -> None:
    if pair := instruction.take("f16x2", "bf16x2"):
        rounding, _ = instruction.need("rn", "rz"), instruction.need("f32")
        high, low = (_narrowed(b, value, F32, TYPES[pair[:-2]], rounding) for value in b.sources(F32, F32))
        b.result(_packed(b, [low, high], B32), B32)
        return
    target, source = instruction.type(TYPES), instruction.type((*NUMBERS, "f16", "bf16"))
    (value,), flushes = b.sources(source), instruction.take("ftz")
    if str(source) in INTEGERS:
        value = _from_integer(b, instruction, value, source, target)
    else:
        value, source = (value, source) if source.is_float else (_widened(b, value, source), F32)
        value = flushed(b, value) if flushes and source == F32 else value
        value = (_to_integer if str(target) in INTEGERS else _between_floats)(b, instruction, value, source, target)
    value = flushed(b, value) if flushes and target == F32 else value
    b.result(saturated(b, value, target) if target.is_float and instruction.take("sat") else value, target)


TABLE: dict[str, Translation] = {"mov": _move, "cvt": _convert}
