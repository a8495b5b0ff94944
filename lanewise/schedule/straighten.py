"""Rewrites a loop's body as loads, then arithmetic, then stores, with no access under a condition.

if c: t[i, j] = t[i - 1, j - 1] + 1            diagonal = t[i - 1, j - 1]; above = t[i - 1, j]
else: t[i, j] = t[i - 1, j]            ->      if c: cell = diagonal + 1
                                               else: cell = above
                                               t[i, j] = cell
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from lanewise.analysis.access import Access, before_checks, sites, sure_loads
from lanewise.analysis.distances import linear
from lanewise.analysis.liveness import without_dead_assignments
from lanewise.analysis.lockstep import are_apart
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Assign, Block, Buffer, Expr, For, Load, Stmt, Store, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.program import Program
from lanewise.schedule.editing import is_known_ahead

_Element = tuple[Buffer, tuple[Polynomial, ...]]


class Straight(NamedTuple):
    """The body does what the loop's did if `guard` holds ahead of the nest, and no loop of that is empty."""

    body: Block
    guard: Expr


def straightened(code: Code, nest: Sequence[For], program: Program) -> Straight:
    """For the last loop of a nest with steps of 1 or -1. Accesses that it cannot follow stay where they are."""
    body, memory = nest[-1].body, program.facts.memory(nest[0].var)

    def is_followed(access: Access) -> bool:
        paces = (linear(index, nest, lambda x: is_known_ahead(memory, x)) for index in _element(access)[1])
        return all(each is not None and sum(map(abs, each)) <= 1 for each in paces)

    found = [site.access for site in sites(body)]
    stores = {_element(each): each for each in found if isinstance(each, Store)}
    for store in stores.values():
        if not all(is_followed(x) and _is_settled(store, x) for x in found if x.buffer.root is store.buffer.root):
            return Straight(body, build.TRUE)
    elements = {_element(each): each for each in found if is_followed(each)}
    held = {key: code.fresh(each.buffer.name, each.buffer.dtype) for key, each in elements.items()}
    loads = {key: Load(x.buffer, x.indices, x.buffer.dtype, x.loc) for key, x in elements.items()}
    made = (
        *(Assign(held[key], load, load.loc) for key, load in loads.items()),
        *_in_variables(body, held),
        *(Store(store.buffer, store.indices, held[key], store.loc) for key, store in stores.items()),
    )
    unchecked = before_checks(body)
    sure = {*map(_element, sure_loads(unchecked)), *(_element(x) for x in unchecked if isinstance(x, Store))}
    inside = (test for key, load in loads.items() if key not in sure for test in _at_corners(load, nest))
    guard = build.all_of([*dict.fromkeys(inside), are_apart(tuple(_overtaken(body, program)))])
    return Straight(without_dead_assignments(made, frozenset(walk.assigned_in(body))), guard)


def _element(access: Access) -> _Element:
    return access.buffer, tuple(map(Polynomial.of, access.indices))


def _is_settled(a: Access, b: Access) -> bool:
    """Whether in one iteration they are always the same element, or never."""
    gaps = [(x - y).constant for x, y in zip(_element(a)[1], _element(b)[1], strict=False)]
    return a.buffer is b.buffer and (any(gaps) or None not in gaps)


def _in_variables(block: Block, held: dict[_Element, Var]) -> Block:
    def read(expr: Expr) -> Expr:
        is_held = isinstance(expr, Load) and _element(expr) in held
        return held[_element(expr)] if is_held and isinstance(expr, Load) else walk.map_operands(expr, read)

    def statement(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Store):
            return Assign(held[_element(stmt)], read(stmt.value), stmt.loc)
        return walk.map_blocks(walk.map_expressions(stmt, read), lambda inner: tuple(map(statement, inner)))

    return tuple(map(statement, block))


def _at_corners(load: Load, nest: Sequence[For]) -> Iterator[Expr]:
    """A subscript that follows one loop, and is in bounds at both ends of it, is so throughout."""
    ends = [{x.var: x.start for x in nest}, {x.var: build.sub(x.stop, x.step) for x in nest}]
    for (index, extent), values in product(zip(load.indices, load.buffer.shape, strict=True), ends):
        yield build.within(Polynomial.of(walk.substitute(index, values)).expr(), extent)


def _overtaken(body: Block, program: Program) -> Iterator[tuple[Buffer, Buffer]]:
    """The pairs of parameters for which, as one array, an access would pass a store."""
    stored: dict[Buffer, None] = {}
    for access in (site.access for site in sites(body)):
        root = access.buffer.root
        yield from ((each, root) for each in stored if program.in_place.may_be_one(each, root))
        stored |= {root: None} if isinstance(access, Store) else {}
