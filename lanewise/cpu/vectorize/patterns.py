"""How each access of a loop moves from lane to lane."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from lanewise.analysis.access import accesses, guarded_loads, written_as
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.reductions import Reduction
from lanewise.cpu.vectorize.branches import straightened
from lanewise.cpu.vectorize.memory import LARGEST_SHUFFLED, shuffles_under_condition
from lanewise.cpu.vectorize.uniformity import Uniformity
from lanewise.ir import Block, For, If, Load, Var, While, walk

Pattern: TypeAlias = Literal["uniform", "contiguous", "reversed", "strided", "gathered"]


def pattern(stride: Polynomial | None) -> Pattern:
    if stride is None:
        return "gathered"
    known: dict[int | None, Pattern] = {0: "uniform", 1: "contiguous", -1: "reversed"}
    return known.get(stride.constant, "strided")


def patterns_of(
    loop: For, reductions: Sequence[Reduction], carried: Sequence[Var]
) -> tuple[dict[str, Pattern], tuple[str, ...]]:
    """The pattern of each access, as written, and the strided loads that read whole vectors and shuffle them."""
    body, state = straightened(loop.body), [*carried, *(var for each in reductions for var in each.variables)]
    uniformity = Uniformity(body, {loop.var: loop.step}, state, state, masked=False)
    patterns, shuffled = dict[str, Pattern](), dict[str, None]()

    def visit(block: Block, masked: bool) -> None:
        for stmt in block:
            for access in accesses(stmt):
                step = uniformity.stride(access)
                patterns[written_as(access)] = pattern(step)
                is_near = step is not None and 1 < abs(step.constant or 0) <= LARGEST_SHUFFLED
                if is_near and isinstance(access, Load):
                    is_guarded = masked or access in guarded_loads(*walk.operands(stmt))
                    if not is_guarded or shuffles_under_condition(access.type):
                        shuffled[written_as(access)] = None
            splits = isinstance(stmt, For | While) and uniformity.diverges(stmt)
            splits = splits or (isinstance(stmt, If) and not uniformity.is_uniform(stmt.condition))
            for inner in walk.blocks(stmt):
                visit(inner, masked or splits)

    visit(body, False)
    return patterns, tuple(shuffled)
