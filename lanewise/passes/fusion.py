"""Merges neighbouring loops over one range that share a buffer, so that its elements are used while still at hand."""

from dataclasses import replace

from lanewise.analysis.access import by_root
from lanewise.analysis.contraction import has_product_form
from lanewise.analysis.facts import MOST_ACCUMULATORS, Blocker
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.liveness import Liveness, exposed_in
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.reductions import find_reductions
from lanewise.ir import Assign, Block, Const, Define, For, Stmt, Var, walk
from lanewise.schedule.fuse import fused

# A longer body gains nothing more, and testing it again for each new neighbour would be quadratic.
_LARGEST_BODY = 40


def fuse_loops(block: Block, ranges: Ranges, in_place: InPlace, strict: bool) -> tuple[Block, dict[Var, Var]]:
    """The new block, and for the variable of each loop that is gone, that of the loop which took it in."""
    merged_into: dict[Var, Var] = {}
    liveness = Liveness(block)
    plain = {stmt.var for stmt in walk.statements(block) if isinstance(stmt, For) and _is_plain(stmt, liveness, strict)}
    escaping = {stmt.var: liveness.after(stmt) for stmt in walk.statements(block) if isinstance(stmt, For)}

    def visit(inner: Block, around: Ranges) -> Block:
        result: list[Stmt] = []
        for stmt in inner:
            at = _before_constants(result)
            first, between = result[at] if at >= 0 else None, result[at + 1 :]
            if (
                isinstance(first, For)
                and isinstance(stmt, For)
                and {first.var, stmt.var} <= plain
                and (
                    merged := _merged(
                        first, tuple(between), stmt, escaping[first.var] | escaping[stmt.var], around, in_place
                    )
                )
                and (merged := keeping_products(merged, first, stmt, around))
            ):
                merged_into[stmt.var] = first.var
                escaping[first.var] = escaping[first.var] | escaping[stmt.var]
                result[at:] = [*between, merged]
            else:
                result.append(stmt)
        return tuple(descend(stmt, around) for stmt in result)

    def keeping_products(merged: For, first: For, second: For, around: Ranges) -> For | None:
        """A matrix product gains far more from its tiles than from a neighbour, unless the two fuse all the way."""
        if not (has_product_form(first) or has_product_form(second)):
            return merged
        known = len(merged_into)
        whole = replace(merged, body=visit(merged.body, around.inside(merged)))
        if has_product_form(whole):
            return whole
        while len(merged_into) > known:
            merged_into.popitem()
        return None

    def descend(stmt: Stmt, around: Ranges) -> Stmt:
        return walk.map_blocks(
            stmt, lambda inner: visit(inner, around.inside(stmt) if isinstance(stmt, For) else around)
        )

    return visit(block, ranges), merged_into


def _before_constants(stmts: list[Stmt]) -> int:
    at = len(stmts) - 1
    while at >= max(len(stmts) - 4, 0) and isinstance(last := stmts[at], Assign) and isinstance(last.value, Const):
        at -= 1
    return at


def _is_plain(loop: For, liveness: Liveness, strict: bool) -> bool:
    """Whether its variables let it take lanes and threads. A serial loop would hold its neighbour back."""
    stmts = list(walk.statements(loop.body))
    if not loop.label or len(stmts) > _LARGEST_BODY or any(isinstance(stmt, Define) for stmt in stmts):
        return False
    reductions, others = find_reductions(loop, liveness.exposed(loop) & walk.assigned_in(loop.body).keys(), set())
    return not others and not (strict and any(each.rounds for each in reductions))


def _merged(first: For, between: Block, second: For, live: set[Var], ranges: Ranges, in_place: InPlace) -> For | None:
    if sum(1 for _ in walk.statements(first.body)) > _LARGEST_BODY or _is_crowded(first, second):
        return None
    memory = fused(first, between, second, live, ranges, in_place)
    if isinstance(memory, Blocker):
        return None
    later = by_root(second.body)
    shared = (root for root, own in later.items() if len(memory.by_root[root]) > len(own))
    return memory.loop if any(map(memory.partitions, shared)) else None


def _is_crowded(*loops: For) -> bool:
    """Whether one loop would have more accumulators than can take lanes."""
    body = [stmt for loop in loops for stmt in loop.body]
    return len(exposed_in(body) & walk.assigned_in(body).keys()) > MOST_ACCUMULATORS
