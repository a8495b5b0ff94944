"""Rewrites of a program that come before its mapping."""

from dataclasses import replace

from lanewise import ir
from lanewise.analysis.access import address, sites
from lanewise.analysis.polynomial import Polynomial
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.split import is_in_a_layout
from lanewise.ir import build, walk
from lanewise.passes.multiply_add import fuse_products


def prepared(context: Context) -> ir.Block:
    body = context.program.kernel.body
    return _simplified(
        context, body if context.facts.strict else fuse_products(walk.map_helpers(body, context.in_order))
    )


def _simplified(context: Context, block: ir.Block) -> ir.Block:
    result: list[ir.Stmt] = []
    for stmt in block:
        stmt = walk.map_blocks(stmt, lambda inner: _simplified(context, inner))
        if isinstance(stmt, ir.Define):  # a view folds into its accesses
            result += () if stmt.buffer.origin else _zero_filled(context, stmt)
        else:
            result.append(_merged(context, stmt) if isinstance(stmt, ir.For) else stmt)
    return tuple(result)


def _zero_filled(context: Context, define: ir.Define) -> ir.Block:
    buffer, at = define.buffer, context.var("at")
    if not define.zeroed:
        return (define,)
    count = build.product(buffer.shape)
    whole = ir.Collapse(buffer, (tuple(range(len(buffer.shape))),))
    flat = ir.Buffer(buffer.name, buffer.dtype, (count,), (build.ONE,), build.ZERO, origin=whole)
    fill = context.parallel_loop(at, count, (ir.Store(flat, (at,), build.const(0, buffer.dtype)),))
    return replace(define, zeroed=False), fill


def _merged(context: Context, outer: ir.For) -> ir.For:
    """One loop in place of two, where each row of every buffer ends just where the next begins."""
    match outer.body:
        case (ir.For() as inner,) if all(_is_plain(context, loop) for loop in (outer, inner)):
            pass
        case _:
            return outer
    pair, body = (outer.var, inner.var), inner.body
    if [each.variables for each in context.reductions(outer)] != [each.variables for each in context.reductions(inner)]:
        return outer
    blank = walk.rewrite_block(body, lambda expr: replace(expr, indices=()) if isinstance(expr, ir.Load) else expr)
    for stmt in walk.statements(blank):
        if not walk.reads(replace(stmt, indices=()) if isinstance(stmt, ir.Store) else stmt).isdisjoint(pair):
            return outer
    if any(is_in_a_layout(body, var) for var in pair) or not all(
        _is_dense(address(site.access), outer, inner) for site in sites(body)
    ):
        return outer
    context.merged[outer.var] = inner.var
    count = context.count("count", build.mul(context.trips(outer), context.trips(inner)), [])
    return replace(inner, stop=count, body=walk.substitute_block(body, {outer.var: build.ZERO}))


def _is_plain(context: Context, loop: ir.For) -> bool:
    return loop.start == build.ZERO and loop.step == 1 and context.is_parallel(loop) and context.is_fixed(loop.stop)


def _is_dense(place: Polynomial, outer: ir.For, inner: ir.For) -> bool:
    rows, columns = place.split(outer.var), place.split(inner.var)
    hidden = walk.variables(*(atom for atom in place.atoms if not isinstance(atom, ir.Var)))
    if not (rows and columns and hidden.isdisjoint((outer.var, inner.var))) or outer.var in columns[0].atoms:
        return False
    return rows[0] == columns[0] * Polynomial.of(inner.stop)
