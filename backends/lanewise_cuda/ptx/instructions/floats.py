"""Arithmetic in f32 and f64. An approximate instruction gives the C library's value, which is within its bounds."""

from collections.abc import Callable
from functools import reduce

from lanewise_cuda.ptx.builder import Builder, Translation, constant
from lanewise_cuda.ptx.syntax import B64, F32, F64, FLOATS, Instruction, Type

ROUNDINGS = ("rn", "rz", "rm", "rp", "rna")  # as the runtime numbers them

_LEAST_NORMAL = constant(0x00800000, F32)
_LIBRARY = {"ex2": "exp2f", "lg2": "log2f", "sin": "sinf", "cos": "cosf", "tanh": "tanhf"}


def flushed(b: Builder, value: str) -> str:
    """A subnormal f32 becomes a zero of its sign."""
    is_small = b.binary("fcmp olt", F32, b.intrinsic("fabs", F32, value), _LEAST_NORMAL)
    return b.select(is_small, F32, b.binary("fmul", F32, value, "0.0"), value)


def saturated(b: Builder, value: str, type_: Type) -> str:
    """From 0 to 1, and 0 for NaN."""
    value = b.select(b.binary("fcmp ogt", type_, value, "0.0"), type_, value, "0.0")
    return b.select(b.binary("fcmp olt", type_, value, "1.0"), type_, value, "1.0")


def directed(b: Builder, name: str, rounding: str, result: Type, type_: Type, *values: str) -> str:
    """An operation that does not round to the nearest."""
    operands = (f"{type_.llvm} {value}" for value in (*values, values[0], values[0])[:3])
    return b.call(result.llvm, f"lw_{name}", f"i32 {ROUNDINGS.index(rounding)}", *operands)


def _rounded(b: Builder, instruction: Instruction, type_: Type, values: list[str]) -> str:
    """Without a rounding, ptxas may fuse a product into a sum; here each is rounded."""
    rounding = instruction.take("rn", "rz", "rm", "rp", "approx", "full")
    verb, values = ("div", ["1.0", *values]) if instruction.opcode == "rcp" else (instruction.opcode, values)
    if rounding in ("rz", "rm", "rp"):
        return directed(b, f"{verb}_{type_}", rounding, type_, type_, *values)
    if (instruction.opcode, rounding) == ("div", "approx"):  # which gives 0 for the largest divisors
        return b.binary("fmul", F32, values[0], flushed(b, b.binary("fdiv", F32, "1.0", values[1])))
    return b.intrinsic(verb, type_, *values) if verb in ("fma", "sqrt") else b.binary(f"f{verb}", type_, *values)


def _approximate(b: Builder, instruction: Instruction, type_: Type, values: list[str]) -> str:
    instruction.need("approx")
    if instruction.opcode != "rsqrt":
        return b.call("float", _LIBRARY[instruction.opcode], f"float {values[0]}")
    wide = values[0] if type_ == F64 else b.value(f"fpext float {values[0]} to double")
    value = b.binary("fdiv", F64, "1.0", b.intrinsic("sqrt", F64, wide))
    return value if type_ == F64 else b.value(f"fptrunc double {value} to float")


def _extreme(b: Builder, instruction: Instruction, type_: Type, values: list[str]) -> str:
    name = f"{instruction.opcode}imum" if instruction.take("NaN") else f"{instruction.opcode}imumnum"
    return reduce(lambda x, y: b.intrinsic(name, type_, x, y), values)


def _sign(b: Builder, instruction: Instruction, type_: Type, values: list[str]) -> str:
    if instruction.opcode == "neg":
        return b.value(f"fneg {type_.llvm} {values[0]}")
    return b.intrinsic("fabs" if instruction.opcode == "abs" else "copysign", type_, *reversed(values))


def _upper_half(b: Builder, value: str) -> str:
    """With `.ftz`, the approximations in f64 read and write only the upper 32 bits, and flush subnormals."""
    bits = b.to_bits(value, F64)
    is_small = b.binary("icmp eq", B64, b.binary("and", B64, bits, 0x7FF << 52), 0)
    return b.from_bits(b.binary("and", B64, bits, b.select(is_small, B64, 1 << 63, -1 << 32)), F64)


def _with_modifiers(operation: Callable[[Builder, Instruction, Type, list[str]], str], *counts: int) -> Translation:
    """Wraps an operation on one of `counts` operands in `.ftz` and `.sat`."""

    def translate(b: Builder, instruction: Instruction) -> None:
        type_, given = instruction.type(FLOATS), len(instruction.operands) - 1
        values = b.sources(*[type_] * (given if given in counts else counts[0]))
        if instruction.take("ftz"):
            flush = flushed if type_ == F32 else _upper_half
            value = flush(b, operation(b, instruction, type_, [flush(b, each) for each in values]))
        else:
            value = operation(b, instruction, type_, values)
        b.result(saturated(b, value, type_) if instruction.take("sat") else value, type_)

    return translate


TABLE: dict[str, Translation] = {
    **dict.fromkeys(("add", "sub", "mul", "div"), _with_modifiers(_rounded, 2)),
    **dict.fromkeys(("sqrt", "rcp"), _with_modifiers(_rounded, 1)),
    "fma": _with_modifiers(_rounded, 3),
    **dict.fromkeys((*_LIBRARY, "rsqrt"), _with_modifiers(_approximate, 1)),
    **dict.fromkeys(("min", "max"), _with_modifiers(_extreme, 2, 3)),
    **dict.fromkeys(("neg", "abs"), _with_modifiers(_sign, 1)),
    "copysign": _with_modifiers(_sign, 2),
}
