"""Integer arithmetic and operations on bits."""

from functools import reduce

from lanewise_cuda.ptx.builder import Builder, Translation
from lanewise_cuda.ptx.syntax import B32, B64, INTEGERS, PRED, Instruction, Type

_WORDS = ("b32", "b64", "u32", "u64", "s32", "s64")
_BYTE = Type("b", 8)


def _doubled(type_: Type) -> Type:
    return Type(type_.kind, 2 * type_.bits)


def _sign(type_: Type) -> str:
    return "s" if type_.kind == "s" else "u"


def _sum(b: Builder, instruction: Instruction, verb: str, type_: Type, x: str, y: str, carries_in: bool) -> str:
    """With `.cc`, the carry or the borrow goes to the condition code."""
    carries_out = instruction.take("cc")
    if not (carries_in or carries_out):
        return b.binary(verb, type_, x, y)
    flag, unsigned, wide = b.slot("carry", "i1", "false"), Type("u", type_.bits), _doubled(type_)
    total = b.binary(verb, wide, b.resize(x, unsigned, wide.bits), b.resize(y, unsigned, wide.bits))
    if carries_in:
        total = b.binary(verb, wide, total, b.resize(b.value(f"load i1, ptr {flag}"), PRED, wide.bits))
    if carries_out:
        b.emit(f"store i1 {b.resize(b.binary('lshr', wide, total, type_.bits), wide, 1)}, ptr {flag}")
    return b.resize(total, wide, type_.bits)


def _add(b: Builder, instruction: Instruction) -> None:
    type_, verb = instruction.type(INTEGERS), instruction.opcode[:3]
    x, y = b.sources(type_, type_)
    b.result(_sum(b, instruction, verb, type_, x, y, instruction.opcode != verb), type_)


def _multiply(b: Builder, instruction: Instruction) -> None:
    part, type_ = instruction.need("lo", "hi", "wide"), instruction.type(INTEGERS)
    wide = _doubled(type_)
    kept = wide if part == "wide" else type_
    x, y, *addend = b.sources(type_, type_) if instruction.opcode == "mul" else b.sources(type_, type_, kept)
    if part == "lo":
        value = b.binary("mul", type_, x, y)
    else:
        value = b.binary("mul", wide, b.resize(x, type_, wide.bits), b.resize(y, type_, wide.bits))
    if part == "hi":
        value = b.resize(b.binary("lshr", wide, value, type_.bits), wide, type_.bits)
    b.result(
        _sum(b, instruction, "add", kept, value, addend[0], instruction.opcode == "madc") if addend else value, kept
    )


def _dot(b: Builder, instruction: Instruction) -> None:
    """dp4a multiplies four bytes by four, and dp2a two halves by the low or the high two bytes."""
    count = int(instruction.opcode[2])
    first = 2 if count == 2 and instruction.need("lo", "hi") == "hi" else 0
    left, right = (Type(instruction.type(("u32", "s32")).kind, bits) for bits in (32 // count, 8))
    x, y, total = b.sources(B32, B32, B32)

    def part(word: str, type_: Type, at: int) -> str:
        return b.resize(b.resize(b.binary("lshr", B32, word, at * type_.bits), B32, type_.bits), type_, 32)

    for at in range(count):
        total = b.binary("add", B32, total, b.binary("mul", B32, part(x, left, at), part(y, right, first + at)))
    b.result(total, B32)


def _divide(b: Builder, instruction: Instruction) -> None:
    """A device gives an unspecified value where the host would trap."""
    type_ = instruction.type(INTEGERS)
    x, y = b.sources(type_, type_)
    by_zero = traps = b.binary("icmp eq", type_, y, 0)
    if type_.kind == "s":
        is_least = b.binary("icmp eq", type_, x, 1 << type_.bits - 1)
        traps = b.binary("or", PRED, by_zero, b.binary("and", PRED, is_least, b.binary("icmp eq", type_, y, -1)))
    value = b.binary(_sign(type_) + instruction.opcode, type_, x, b.select(traps, type_, 1, y))
    b.result(b.select(by_zero, type_, -1, value), type_)


def _unary(b: Builder, instruction: Instruction) -> None:
    type_ = instruction.type((*INTEGERS, "pred"))
    (x,) = b.sources(type_)
    match instruction.opcode:
        case "neg":
            b.result(b.binary("sub", type_, 0, x), type_)
        case "not":
            b.result(b.binary("xor", type_, x, -1), type_)
        case "abs":
            b.result(b.intrinsic("abs", type_, x, more=", i1 false"), type_)
        case "brev":
            b.result(b.intrinsic("bitreverse", type_, x), type_)
        case "popc":
            b.result(b.resize(b.intrinsic("ctpop", type_, x), type_, 32), B32)
        case "clz":
            b.result(b.resize(b.intrinsic("ctlz", type_, x, more=", i1 false"), type_, 32), B32)


def _find_bit(b: Builder, instruction: Instruction) -> None:
    """The place of the highest bit that differs from the sign, or all ones."""
    type_ = instruction.type(_WORDS)
    (x,) = b.sources(type_)
    if type_.kind == "s":
        x = b.binary("xor", type_, x, b.binary("ashr", type_, x, type_.bits - 1))
    zeros = b.resize(b.intrinsic("ctlz", type_, x, more=", i1 false"), type_, 32)
    place = zeros if instruction.take("shiftamt") else b.binary("sub", B32, type_.bits - 1, zeros)
    b.result(b.select(b.binary("icmp eq", type_, x, 0), B32, -1, place), B32)


def combined(b: Builder, verb: str, type_: Type, x: str, y: str) -> str:
    """For add, and, or, xor, min and max."""
    return b.intrinsic(_sign(type_) + verb, type_, x, y) if verb in ("min", "max") else b.binary(verb, type_, x, y)


def _combine(b: Builder, instruction: Instruction) -> None:
    type_ = instruction.type((*INTEGERS, "pred"))
    b.result(combined(b, instruction.opcode, type_, *b.sources(type_, type_)), type_)


def _shifted(b: Builder, verb: str, type_: Type, x: str, amount: str) -> str:
    """An amount beyond the width shifts everything out."""
    if amount.isdigit() and int(amount) < type_.bits:
        return b.binary(verb, type_, x, amount)
    value = b.binary(verb, type_, x, b.resize(b.intrinsic("umin", B32, amount, type_.bits - 1), B32, type_.bits))
    return value if verb == "ashr" else b.select(b.binary("icmp ult", B32, amount, type_.bits), type_, value, 0)


def _right(type_: Type) -> str:
    return "ashr" if type_.kind == "s" else "lshr"


def _shift(b: Builder, instruction: Instruction) -> None:
    type_ = instruction.type(INTEGERS)
    b.result(_shifted(b, "shl" if instruction.opcode == "shl" else _right(type_), type_, *b.sources(type_, B32)), type_)


def _pair(b: Builder, low: str, high: str) -> str:
    return b.binary("or", B64, b.resize(low, B32, 64), b.binary("shl", B64, b.resize(high, B32, 64), 32))


def _funnel_shift(b: Builder, instruction: Instruction) -> None:
    direction, mode, _ = instruction.need("l", "r"), instruction.need("wrap", "clamp"), instruction.need("b32")
    low, high, amount = b.sources(B32, B32, B32)
    amount = b.binary("and", B32, amount, 31) if mode == "wrap" else b.intrinsic("umin", B32, amount, 32)
    dropped = amount if direction == "r" else b.binary("sub", B32, 32, amount)
    b.result(b.resize(b.binary("lshr", B64, _pair(b, low, high), b.resize(dropped, B32, 64)), B64, 32), B32)


def _field(b: Builder, type_: Type, start: str, length: str) -> tuple[str, str]:
    """A bit field's first bit, and as many low ones as it is long. Only the low byte of each operand counts."""
    ones = b.binary("xor", type_, _shifted(b, "shl", type_, "-1", b.binary("and", B32, length, 255)), -1)
    return b.binary("and", B32, start, 255), ones


def _extract_bits(b: Builder, instruction: Instruction) -> None:
    type_ = instruction.type(_WORDS)
    x, start, length = b.sources(type_, B32, B32)
    start, ones = _field(b, type_, start, length)
    value = b.binary("and", type_, _shifted(b, _right(type_), type_, x, start), ones)
    if type_.kind == "s":
        sign = b.binary("xor", type_, ones, b.binary("lshr", type_, ones, 1))
        value = b.binary("sub", type_, b.binary("xor", type_, value, sign), sign)
    b.result(value, type_)


def _insert_bits(b: Builder, instruction: Instruction) -> None:
    type_ = instruction.type(_WORDS)
    x, into, start, length = b.sources(type_, type_, B32, B32)
    start, ones = _field(b, type_, start, length)
    changes = b.binary("xor", type_, into, _shifted(b, "shl", type_, x, start))
    b.result(
        b.binary("xor", type_, into, b.binary("and", type_, changes, _shifted(b, "shl", type_, ones, start))), type_
    )


def _permute(b: Builder, instruction: Instruction) -> None:
    """Each digit of the selector picks one of eight bytes, or from 8 on that byte's sign."""
    instruction.need("b32")
    low, high, selector = b.sources(B32, B32, B32)
    both = _pair(b, low, high)

    def picked(at: int) -> str:
        digit = b.binary("lshr", B32, selector, 4 * at)
        shift = b.resize(b.binary("shl", B32, b.binary("and", B32, digit, 7), 3), B32, 64)
        byte = b.resize(b.binary("lshr", B64, both, shift), B64, 8)
        spreads = b.binary("icmp ne", B32, b.binary("and", B32, digit, 8), 0)
        byte = b.select(spreads, _BYTE, b.binary("ashr", _BYTE, byte, 7), byte)
        return b.binary("shl", B32, b.resize(byte, _BYTE, 32), 8 * at)

    b.result(reduce(lambda x, y: b.binary("or", B32, x, y), map(picked, range(4))), B32)


TABLE: dict[str, Translation] = {
    **dict.fromkeys(("add", "addc", "sub", "subc"), _add),
    **dict.fromkeys(("mul", "mad", "madc"), _multiply),
    **dict.fromkeys(("dp2a", "dp4a"), _dot),
    **dict.fromkeys(("div", "rem"), _divide),
    **dict.fromkeys(("neg", "not", "abs", "brev", "popc", "clz"), _unary),
    **dict.fromkeys(("and", "or", "xor", "min", "max"), _combine),
    **dict.fromkeys(("shl", "shr"), _shift),
    "shf": _funnel_shift,
    "bfind": _find_bit,
    "bfe": _extract_bits,
    "bfi": _insert_bits,
    "prmt": _permute,
}
