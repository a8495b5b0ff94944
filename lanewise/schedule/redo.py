"""A quick form of a floating-point sum that may give a NaN of its own, with the exact form behind it."""

from collections.abc import Collection

from lanewise.analysis.facts import source_name
from lanewise.ir import Assign, Block, Expr, For, If, Opcode, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.schedule.editing import copied

EXACT = "exact"


def redone_if_nan(quick: For, exact: For, sums: Collection[Var], code: Code, also_if: Expr = build.FALSE) -> Block:
    """Both loops add to `sums`, and have no other effect. They add the same, unless `quick` makes one NaN or `also_if`.

    part = 0
    for k: part += quick terms
    if isnan(part):
        part = 0
        for k: part += exact terms      # k@exact
    s += part
    """
    parts = {var: code.fresh(source_name(var), var.type) for var in sums}
    start = tuple(Assign(part, build.const(-0.0, part.type), exact.loc) for part in parts.values())
    is_spoiled = build.any_of([*(build.op(Opcode.ISNAN, part) for part in parts.values()), also_if])
    again = If(is_spoiled, (*start, *copied(walk.renamed((exact,), parts), EXACT, code)), loc=exact.loc, rare=True)
    end = (Assign(var, build.add(var, part), exact.loc) for var, part in parts.items())
    return *start, *walk.renamed((quick,), parts), again, *end
