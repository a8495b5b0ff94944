"""Loads, stores, atomics and asynchronous copies. Each access is checked, by the runtime or by `CHECK_GLOBAL`."""

import re

from lanewise_cuda.ptx.builder import Builder, Translation
from lanewise_cuda.ptx.instructions.integers import combined
from lanewise_cuda.ptx.layout import SPACE_SHIFT, SPACES
from lanewise_cuda.ptx.syntax import B32, B64, INTEGERS, PRED, Instruction, Type, items, literal

_LOAD, _STORE, _ATOMIC = range(3)  # as the runtime numbers them
_ADDRESS = re.compile(r"\[([^+\]]+)(?:\+([^\]]+))?\]")
_SPELLINGS = {"shared::cta": "shared", "const": "global"}
# Threads take turns on one core, so these change nothing.
_CACHING = re.compile(r"nc|ca|cg|cs|lu|cv|wb|wt|L1::\w+|L2::(\d+B|evict_\w+)")
_ORDERING = re.compile("weak|volatile|relaxed|acquire|release|acq_rel|sc|cta|gpu|gl|sys")

# The check of an access to global memory, in IR so that LLVM can inline it. It takes the address of `lw_move_window`.
CHECK_GLOBAL = """
define internal ptr @.global(ptr %thread, i32 %line, i32 %use, i64 %address, i32 %size, i64 %n) alwaysinline {{
  %field = getelementptr i8, ptr %thread, i64 24
  %windows = load ptr, ptr %field
  %window = getelementptr [2 x i64], ptr %windows, i64 %n
  %second = getelementptr i64, ptr %window, i64 1
  %start = load i64, ptr %window
  %count = load i64, ptr %second
  %offset = sub i64 %address, %start
  %is_inside = icmp ult i64 %offset, %count
  br i1 %is_inside, label %inside, label %ask
inside:
  %low = trunc i64 %address to i32
  %mask = sub i32 %size, 1
  %excess = and i32 %low, %mask
  %is_aligned = icmp eq i32 %excess, 0
  br i1 %is_aligned, label %done, label %ask
ask:
  call void inttoptr (i64 {} to ptr)(ptr %thread, i32 %line, i32 %use, i64 %address, i32 %size, ptr %window) cold
  br label %done
done:
  %place = inttoptr i64 %address to ptr
  ret ptr %place
}}"""


def _ignore(instruction: Instruction, *patterns: re.Pattern[str]) -> None:
    instruction.modifiers = [each for each in instruction.modifiers if not any(one.fullmatch(each) for one in patterns)]


def _space(instruction: Instruction) -> str:
    space = instruction.take(*SPACES, *_SPELLINGS, "param") or "generic"
    return _SPELLINGS.get(space, space)


def _parts(b: Builder, operand: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(operand) or b.instruction.refuse(f"{operand} is not an address")
    return found[1], literal(found[2] or "0", B64)


def address(b: Builder, operand: str) -> str:
    """As 64 bits, of which only the low 32 count in shared and local memory."""
    base, offset = _parts(b, operand)
    is_register = not base[0].isdigit() and b.variable(base).space == "reg"
    type_ = Type("b", b.register(base).bits) if is_register else B64
    value = b.resize(b.read(base, type_), type_, 64)
    return b.binary("add", B64, value, offset) if offset else value


def _place(b: Builder, space: str, operand: str, use: int, size: int, stored: str = "null") -> str:
    if space == "param":
        name, offset = _parts(b, operand)
        variable = b.variable(name)
        if variable.space != "param":
            b.instruction.refuse(f"{name} is not a parameter")
        if offset + size > (variable.size or 0) or offset % size:
            b.instruction.refuse(f"{size} bytes at byte {offset} of {name} are out of bounds or misaligned")
        return b.value(f"getelementptr i8, ptr {b.parameter(variable)}, i64 {offset}")
    if space == "global":
        window, b.layout.windows = b.layout.windows, b.layout.windows + 1
        access = f"i32 {b.instruction.line}, i32 {use}, i64 {address(b, operand)}, i32 {size}"
        return b.value(f"call ptr @.global(ptr %thread, {access}, i64 {window})")
    if space in ("shared", "generic"):
        b.layout.grain = min(b.layout.grain, size)
    return b.runtime("ptr", f"lw_{space}", f"i32 {use}", f"i64 {address(b, operand)}", f"i32 {size}", f"ptr {stored}")


def _elements(instruction: Instruction, operand: str) -> tuple[Type, list[str], int]:
    """The type, the registers, and the bytes of them all."""
    _ignore(instruction, _CACHING, _ORDERING)
    type_, count = instruction.type(), int((instruction.take("v2", "v4", "v8") or "v1")[1])
    if len(registers := items(operand)) != count or len(instruction.operands) != 2:
        instruction.refuse(f"it must have an address and {count} values")
    return type_, registers, count * type_.bits // 8


def _element(b: Builder, place: str, type_: Type, at: int) -> str:
    return b.value(f"getelementptr {type_.llvm}, ptr {place}, i64 {at}") if at else place


def _load(b: Builder, instruction: Instruction) -> None:
    type_, targets, size = _elements(instruction, instruction.operands[0])
    place = _place(b, _space(instruction), instruction.operands[1], _LOAD, size)
    for at, target in enumerate(targets):
        b.write(target, b.value(f"load {type_.llvm}, ptr {_element(b, place, type_, at)}, align 1"), type_)


def _store(b: Builder, instruction: Instruction) -> None:
    (type_, sources, size), space = _elements(instruction, instruction.operands[-1]), _space(instruction)
    values = [b.read(source, type_) for source in sources]

    def fill(place: str) -> str:
        for at, value in enumerate(values):
            b.emit(f"store {type_.llvm} {value}, ptr {_element(b, place, type_, at)}, align 1")
        return place

    # Whether a store to shared memory races depends on its value.
    stored = fill(b.slot("stored", "[32 x i8]")) if space in ("shared", "generic") else "null"
    fill(_place(b, space, instruction.operands[0], _STORE, size, stored))


def _atomic(b: Builder, instruction: Instruction) -> None:
    """No other thread runs between the load and the store."""
    _ignore(instruction, _ORDERING)
    verb = instruction.need("add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec")
    type_, space = instruction.type(INTEGERS), _space(instruction)
    target, operand, *sources = instruction.operands if instruction.opcode == "atom" else ["_", *instruction.operands]
    x, *y = (b.read(source, type_) for source in sources)
    place = _place(b, space, operand, _ATOMIC, type_.bits // 8)
    old = b.value(f"load {type_.llvm}, ptr {place}")
    match verb:
        case "exch":
            new = x
        case "cas":
            new = b.select(b.binary("icmp eq", type_, old, x), type_, y[0], old)
        case "inc":
            new = b.select(b.binary("icmp uge", type_, old, x), type_, 0, b.binary("add", type_, old, 1))
        case "dec":
            wraps = b.binary("or", PRED, b.binary("icmp eq", type_, old, 0), b.binary("icmp ugt", type_, old, x))
            new = b.select(wraps, type_, x, b.binary("sub", type_, old, 1))
        case _:
            new = combined(b, verb, type_, old, x)
    b.emit(f"store {type_.llvm} {new}, ptr {place}")
    b.write(target, old, type_)


def _convert_address(b: Builder, instruction: Instruction) -> None:
    verb, space = "sub" if instruction.take("to") else "add", instruction.need(*SPACES, *_SPELLINGS)
    instruction.need("u64")
    b.result(b.binary(verb, B64, b.sources(B64)[0], SPACES[_SPELLINGS.get(space, space)] << SPACE_SHIFT), B64)


def _copy(b: Builder, instruction: Instruction) -> None:
    instruction.need("async")
    form = instruction.need("ca", "cg", "commit_group", "wait_group", "wait_all")
    if form in ("commit_group", "wait_all"):
        b.runtime("void", "lw_commit_copies")
    if form in ("wait_group", "wait_all"):
        pending = literal(instruction.operands[0], B32) if form == "wait_group" else 0
        b.runtime("void", "lw_wait_for_copies", f"i32 {pending}")
    if form not in ("ca", "cg"):
        return
    _ignore(instruction, _CACHING)
    instruction.need("shared", "shared::cta")
    instruction.need("global")
    target, source, written, *more = instruction.operands
    if (size := literal(written, B32)) not in ((4, 8, 16) if form == "ca" else (16,)):
        instruction.refuse(f"it cannot copy {size} bytes")
    b.layout.grain = min(b.layout.grain, size)
    if more and not more[0][0].isdigit() and b.variable(more[0]).type == PRED:  # whether to ignore the source
        read = b.select(b.read(more[0], PRED), B32, 0, size)
    else:
        read = b.read(more[0] if more else written, B32)
    places = f"i32 {b.resize(address(b, target), B64, 32)}", f"i64 {address(b, source)}"
    b.runtime("void", "lw_copy_async", *places, f"i32 {size}", f"i32 {read}")


def _fence(b: Builder, instruction: Instruction) -> None:
    _ignore(instruction, _ORDERING)


TABLE: dict[str, Translation] = {
    "ld": _load,
    "st": _store,
    "atom": _atomic,
    "red": _atomic,
    "cvta": _convert_address,
    "cp": _copy,
    "fence": _fence,
    "membar": _fence,
}
