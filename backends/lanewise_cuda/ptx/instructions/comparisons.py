"""Comparison and selection."""

from lanewise_cuda.ptx.builder import Builder, Translation
from lanewise_cuda.ptx.instructions.floats import flushed
from lanewise_cuda.ptx.syntax import F32, PRED, Instruction, Type

_ORDERS = ("lt", "le", "gt", "ge")
_EQUALITY = {"eq": "icmp eq", "ne": "icmp ne"}
_UNSIGNED = {
    name: f"icmp u{order}" for name, order in zip((*_ORDERS, "lo", "ls", "hi", "hs"), _ORDERS * 2, strict=True)
}
_TESTS = {
    "b": _EQUALITY,
    "s": _EQUALITY | {order: f"icmp s{order}" for order in _ORDERS},
    "u": _EQUALITY | _UNSIGNED,
    "f": {
        **{name: f"fcmp o{name}" for name in (*_EQUALITY, *_ORDERS)},
        **{f"{name}u": f"fcmp u{name}" for name in (*_EQUALITY, *_ORDERS)},
        "num": "fcmp ord",
        "nan": "fcmp uno",
    },
}


def _compared(b: Builder, instruction: Instruction, type_: Type) -> str:
    """The comparison, combined with a predicate if there is one."""
    verb = instruction.take("and", "or", "xor")
    x, y, *other = b.sources(type_, type_, PRED) if verb else b.sources(type_, type_)
    if type_ == F32 and instruction.take("ftz"):
        x, y = flushed(b, x), flushed(b, y)
    holds = b.binary(_TESTS[type_.kind][instruction.need(*_TESTS[type_.kind])], type_, x, y)
    return b.binary(verb, PRED, holds, other[0]) if verb else holds


def _set_predicate(b: Builder, instruction: Instruction) -> None:
    b.result(_compared(b, instruction, instruction.type()), PRED)


def _set(b: Builder, instruction: Instruction) -> None:
    result = instruction.type(("u32", "s32", "f32"))
    holds = _compared(b, instruction, instruction.type())
    b.result(b.select(holds, result, *(("1.0", "0.0") if result.is_float else ("-1", "0"))), result)


def _select(b: Builder, instruction: Instruction) -> None:
    type_ = instruction.type()
    x, y, condition = b.sources(type_, type_, PRED)
    b.result(b.select(condition, type_, x, y), type_)


TABLE: dict[str, Translation] = {"setp": _set_predicate, "set": _set, "selp": _select}
