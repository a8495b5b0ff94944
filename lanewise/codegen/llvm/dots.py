"""A dot product of vectors of words as an LLVM function to inline, which takes them a register at a time."""

from functools import cache

from lanewise.codegen.llvm.body import Body
from lanewise.codegen.llvm.operations import joined, picked
from lanewise.codegen.llvm.support import Support
from lanewise.codegen.llvm.syntax import element_type, value_type, vector_of
from lanewise.codegen.llvm.targets import Target, attributes
from lanewise.cpu.instructions import Instruction
from lanewise.ir import I16, I64, Opcode, Type
from lanewise.ir.dots import DOTS, WORD
from lanewise.ir.vectors import SEGMENT_BYTES


def dot_name(code: Opcode, type_: Type) -> str:
    return f"lw.{code.name.lower()}.{type_}"


@cache
def dot_function(code: Opcode, type_: Type, target: Target, name: str) -> Support:
    """`type_` is that of the totals."""
    body, words, instruction = Body({}, {}, ""), WORD.widened(type_.lanes), target.machine.instruction(code)
    assert instruction, code
    lanes = min(max(type_.lanes, SEGMENT_BYTES // WORD.itemsize), target.machine.lanes(WORD))
    pieces = []
    for start in range(0, type_.lanes, lanes):
        given = (type_, "%total"), (words, "%left"), (words, "%right")
        own = (picked(body, each, value, "zeroinitializer", range(start, start + lanes)) for each, value in given)
        pieces.append(_in_register(body, instruction, type_.widened(lanes), *own))
    spelled = value_type(type_)
    body.do(f"ret {spelled} {joined(body, type_.widened(lanes), pieces, type_.lanes)}")
    heading = f"{spelled} @{name}({spelled} %total, {value_type(words)} %left, {value_type(words)} %right)"
    definition = f"define internal {heading} alwaysinline {attributes(target)} {{\n{body.text()}\n}}"
    return Support(f"declare {heading}", definition, tuple(body.declarations), is_inlined=True)


def _in_register(body: Body, instruction: Instruction, type_: Type, total: str, left: str, right: str) -> str:
    spelled, operands, size = value_type(type_), DOTS[instruction.code], type_.lanes * WORD.itemsize

    def filled(element: Type) -> str:
        return vector_of("bfloat" if element.is_storage else element_type(element), size // element.itemsize)

    def call(row: Instruction, result: str, *args: tuple[str, str]) -> str:
        return body.call(result, f"llvm.{row.llvm[(size // SEGMENT_BYTES).bit_length() - 1]}", *args)

    elements = filled(operands.left)
    args = [(elements, body.value(f"bitcast {filled(WORD)} {each} to {elements}")) for each in (left, right)]
    if instruction.accumulates:
        return call(instruction, spelled, (spelled, total), *args)
    if instruction.then:
        pairs = filled(I16)
        sums = call(instruction.then, spelled, (pairs, call(instruction, pairs, *args)), (pairs, "splat (i16 1)"))
    elif instruction.code is Opcode.DISTANCE_U8:
        sums = body.value(f"bitcast {filled(I64)} {call(instruction, filled(I64), *args)} to {spelled}")
    else:
        sums = call(instruction, spelled, *args)
    return body.value(f"add {spelled} {total}, {sums}")
