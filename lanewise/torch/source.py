"""Finishes a nest, and writes it in the kernel language. Equal nests give equal text, and so compile once."""

import re
from collections.abc import Callable
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import NamedTuple

from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import I64, Expr, Load, Op, Var, build, walk
from lanewise.specializer.code import tree
from lanewise.specializer.code.division import divided
from lanewise.specializer.code.printer import Printer
from lanewise.specializer.code.ranges import simplified
from lanewise.specializer.code.structure import structured
from lanewise.specializer.code.tree import Allocate, Assign, Block, Check, If, Loop, Statement
from lanewise.torch.tensors import Nest, Tensor


class Source(NamedTuple):
    text: str
    buffers: dict[str, Tensor]  # by the names of the parameters
    sizes: dict[str, str]  # the graph's name for each


def source_of(nest: Nest) -> Source:
    for level in reversed(nest.every_level):
        _sort(level.sites)
    body = structured(nest, nest.body, keeps_loops=True)
    if nest.own_loops and nest.has_product:
        _sum_first(nest, body)
    if nest.renamed:
        _in_rows(nest, body)
        _rewrite(body, lambda expr: walk.substitute(expr, nest.renamed))
    _merge_loops(body)
    printer = Printer()
    declared = [f"{buffer.name}: {buffer.dtype}[{printer.listed(buffer.shape)}]" for buffer in nest.buffers.values()]
    sizes = walk.variables(*(extent for buffer in nest.buffers.values() for extent in buffer.shape))
    read = {part for each in tree.walk(body) for part in walk.subexpressions(*each.operands) if isinstance(part, Var)}
    declared += [f"{var.name}: i64" for var in nest.sizes.variables.values() if var in read - sizes]
    lines = [f"def fused({', '.join(declared)}):", *(text for text, _ in printer.lines(body, "    ", set()))]
    # Each layer's cache has a size of its own, and they share a kernel all the same.
    names: dict[str, str] = {}
    text = re.sub(r"\bS\d+\b", lambda found: names.setdefault(found[0], f"N{len(names)}"), "\n".join([*lines, ""]))
    buffers = {buffer.name: tensor for tensor, buffer in nest.buffers.items()}
    return Source(text, buffers, {own: name for name, own in names.items()})


def _sort(sites: Block) -> None:
    """Each after those whose values it uses."""
    setters = {each.target: site for site in sites for each in site.blocks[0] if isinstance(each, Assign)}
    needs = {}
    for site in sites:
        parts = walk.subexpressions(*(expr for each in tree.walk([site]) for expr in each.operands))
        needs[site] = [setters[part] for part in parts if isinstance(part, Var) and setters.get(part, site) is not site]
    sites[:] = TopologicalSorter(needs).static_order()


def _sum_first(nest: Nest, body: Block) -> None:
    """Moves what a product's sum does not need behind it, so that it takes no registers from the sum.

    for i:                              for i:
        a = A[i]                            for j:
        for j:                    ->            for k: s += ...
            b = B[j]                            a = A[i]; b = B[j]
            for k: s += ...
    """
    blocks = [each.body for each in tree.walk(body) if each in nest.own_loops and isinstance(each, Loop)]
    inner = blocks[-1]
    end = next((at + 1 for at, each in enumerate(inner) if isinstance(each, Loop)), 0)
    later, needed = inner[end:], set[Expr]()
    del inner[end:]
    for block in reversed(blocks):
        for statement in block[::-1]:
            parts = list(tree.walk([statement]))
            if statement in nest.own_loops:
                continue
            if isinstance(statement, Loop) or any(isinstance(x, Assign) and x.target in needed for x in parts):
                needed |= walk.variables(*(expr for each in parts for expr in each.operands))
            else:
                block.remove(statement)
                later.insert(0, statement)
    is_padded = nest.renamed and build.mod(nest.columns, nest.own_loops[-1].header[1]) != build.ZERO
    inner += [If(nest.place, build.lt(next(iter(nest.renamed)), nest.columns), later)] if is_padded else later


def _in_rows(nest: Nest, body: Block) -> None:
    """Gives the result an axis for its columns. In one flat axis, the last panel would seem to reach the next row."""
    (column,), flat = nest.renamed, nest.buffers[nest.root]
    (store,) = (each for each in tree.walk(body) if isinstance(each, Assign) and isinstance(each.target, Load))
    assert isinstance(store.target, Load)
    rows, rest = divided(nest.ranges, flat.shape[0], nest.columns)
    row, offset = divided(nest.ranges, simplified(build.sub(store.target.indices[0], column)), nest.columns)
    if rest == offset == build.ZERO:
        nest.buffers[nest.root] = build.dense_buffer(flat.name, flat.dtype, [rows, nest.columns])
        store.target = build.load(nest.buffers[nest.root], row, column)


def _rewrite(block: Block, change: Callable[[Expr], Expr]) -> None:
    for statement in tree.walk(block):
        match statement:
            case Assign(_, target, value):
                statement.value = change(value)
                if isinstance(target, Load):
                    statement.target = replace(target, indices=tuple(map(change, target.indices)))
            case Check() | If():
                statement.condition = change(statement.condition)
            case Loop():
                statement.header = tuple(map(change, statement.header))


def _merge_loops(block: Block) -> None:
    """Makes one loop of two where every subscript walks them as one.

    for i in range(R):
        for j in range(C): A(i * C + j)    ->    for j in range(R * C): A(j)
    """
    for outer in block:
        for inner in outer.blocks:
            _merge_loops(inner)
        while isinstance(outer, Loop) and len(outer.body) == 1 and isinstance(loop := outer.body[0], Loop):
            if not (outer.var and loop.var and outer.header[0] == loop.header[0] == build.ZERO):
                break
            if not all(_walks_as_one(each, outer.var, loop) for each in tree.walk([loop])):
                break
            _rewrite(loop.body, lambda expr, var=outer.var: _without(expr, var))  # type: ignore[misc]
            count = simplified(build.mul(outer.header[1], loop.header[1]))
            outer.var, outer.header, outer.body = loop.var, (build.ZERO, count, build.ONE), loop.body


def _without(expr: Expr, var: Var) -> Expr:
    def change(part: Expr) -> Expr:
        if isinstance(part, Load):
            return replace(part, indices=tuple(map(simplified, part.indices)))
        return build.ZERO if part == var else part

    return walk.rewrite(expr, change)


def _walks_as_one(statement: Statement, row: Var, loop: Loop) -> bool:
    column, length = loop.var, Polynomial.of(loop.header[1])
    assert column

    def holds(expr: Expr) -> bool:
        if expr.type != I64 or not isinstance(expr, Var | Op):
            return all(map(holds, walk.operands(expr)))
        polynomial = Polynomial.of(expr)
        along, down = polynomial.split(column), polynomial.split(row)
        if not along or not down or {row, column} & {*along[0].atoms} or along[0] * length != down[0]:
            return False
        return all(holds(part) for atom in polynomial.atoms for part in walk.operands(atom))

    return not isinstance(statement, Allocate) and all(map(holds, statement.operands))
