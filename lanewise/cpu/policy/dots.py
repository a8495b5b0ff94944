"""Which of the machine's dot products a register tile takes."""

from collections.abc import Iterator
from dataclasses import dataclass

from lanewise.cpu.machine import Machine
from lanewise.ir import For, walk
from lanewise.ir.dots import DOTS
from lanewise.program import Program
from lanewise.schedule import Blocked, Dot
from lanewise.schedule.dot import OPERATIONS

_TYPICAL_ROWS = 100  # that share a sum of the columns


@dataclass(frozen=True)
class Dots:
    """A word holds `group` iterations of the depth loop, and the tile loads `right` vectors of words for its columns.

    It `has_column_sums` if an offset costs a sum that depends only on the column. `spare` are the registers that it
    takes for what an instruction leaves to add.
    """

    step: Dot
    group: int
    right: int
    has_column_sums: bool
    spare: int


def dots_for(depth: For, columns: For, program: Program, machine: Machine) -> Dots | None:
    """For the innermost depth loop of a product."""
    if not any(load.type.bits <= 16 for load in walk.loads(*(x for stmt in depth.body for x in walk.operands(stmt)))):
        return None
    priced = list(_priced(depth, columns, program, machine))
    return min(priced, key=lambda each: each[0])[1] if priced else None


def _priced(depth: For, columns: For, program: Program, machine: Machine) -> Iterator[tuple[float, Dots]]:
    """Each that fits, with its instructions for a column and an iteration of the depth."""
    for elements, operation in OPERATIONS.items():
        if (instruction := machine.instruction(operation)) is None:
            continue
        step, group = Dot(depth.label, elements, columns.label), DOTS[operation].group
        try:
            pairs = [part[:2] for _, parts in step.parts(program) for part in parts]
        except Blocked:
            continue
        right = {each for pair in pairs for each in pair if each and columns.var in walk.variables(each)}
        products, extra = [pair for pair in pairs if all(pair)], {pair for pair in pairs if not all(pair)}
        # Only an operand of the row alone, or of the column alone, can be packed.
        if products and all(len(right.intersection(pair)) == 1 for pair in products):
            rows = sum(not right.isdisjoint(pair) for pair in extra)
            dots = Dots(step, group, len(right), rows > 0, instruction.cost - 1)
            yield instruction.cost * (len(products) * _TYPICAL_ROWS + rows) / group, dots
