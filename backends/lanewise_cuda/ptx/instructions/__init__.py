"""The translation of each opcode, after the PTX ISA. An opcode that serves integers and floats has one for each."""

from lanewise_cuda.ptx.builder import Translation
from lanewise_cuda.ptx.instructions import comparisons, control, conversions, floats, integers, memory, warps
from lanewise_cuda.ptx.syntax import FLOATS, Instruction

_TABLE: dict[str, Translation] = {
    opcode: translation
    for group in (floats, integers, comparisons, conversions, memory, control, warps)
    for opcode, translation in group.TABLE.items()
}


def translation_of(instruction: Instruction) -> Translation:
    if instruction.opcode in floats.TABLE and not FLOATS.keys().isdisjoint(instruction.modifiers):
        return floats.TABLE[instruction.opcode]
    return _TABLE.get(instruction.opcode) or instruction.refuse(f"the opcode {instruction.opcode} is unknown")
