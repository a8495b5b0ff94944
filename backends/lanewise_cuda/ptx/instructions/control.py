"""Branches, calls and barriers."""

from lanewise_cuda.ptx.builder import Builder, Translation
from lanewise_cuda.ptx.syntax import B32, PRED, Instruction, items


def _branch(b: Builder, instruction: Instruction) -> None:
    instruction.take("uni")
    b.end_block(f"br label {b.label(instruction.operands[0])}")


def _return(b: Builder, instruction: Instruction) -> None:
    instruction.take("uni")
    b.end_block("ret void")


def _trap(b: Builder, instruction: Instruction) -> None:
    b.runtime("void", "lw_trap")


def _call(b: Builder, instruction: Instruction) -> None:
    """Like a kernel, a function takes an array of pointers to its parameters, with its results first."""
    instruction.take("uni")
    (name,) = (operand for operand in instruction.operands if operand[0] != "(")
    callee = b.module.functions.get(name) or instruction.refuse(f"the function {name} is not defined")
    given = [b.variable(each) for operand in instruction.operands if operand != name for each in items(operand)]
    expected = [("param", each.size) for each in (*callee.results, *callee.parameters)]
    if [(each.space, each.size) for each in given] != expected:
        instruction.refuse(f"these are not the parameters of {name}")
    array = b.slot(name, f"[{len(given)} x ptr]")
    for at, variable in enumerate(given):
        b.emit(f"store ptr {b.parameter(variable)}, ptr {b.value(f'getelementptr ptr, ptr {array}, i64 {at}')}")
    b.emit(f'call void @"{name}"(ptr %thread, ptr {array})')
    b.callees.append(callee)


def _barrier(b: Builder, instruction: Instruction) -> None:
    if instruction.take("warp"):
        instruction.need("sync")
        b.runtime("void", "lw_warp_barrier", f"i32 {b.read(instruction.operands[0], B32)}")
        return
    instruction.take("cta")
    if instruction.opcode == "barrier":
        instruction.need("aligned")
    reduces = instruction.need("sync", "red") == "red"
    if len(instruction.operands) != (3 if reduces else 1):
        instruction.refuse("only barriers of the whole block are known")
    if not reduces:
        b.runtime("i32", "lw_barrier", "i32 0")
        return
    votes = b.runtime("i32", "lw_barrier", f"i32 {b.resize(b.read(instruction.operands[2], PRED), PRED, 32)}")
    verb = instruction.need("popc", "and", "or")
    type_ = instruction.type(["u32" if verb == "popc" else "pred"])
    if verb != "popc":
        votes = b.binary("icmp uge", B32, votes, 1 if verb == "or" else b.read("%ntid.x", B32))
    b.result(votes, type_)


TABLE: dict[str, Translation] = {
    "bra": _branch,
    "ret": _return,
    "trap": _trap,
    "call": _call,
    "bar": _barrier,
    "barrier": _barrier,
}
