"""Access patterns: where a load or store goes, and how it moves from one iteration to the next."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeAlias

from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import (
    Block,
    Buffer,
    Check,
    Collapse,
    Const,
    Expand,
    Expr,
    For,
    Load,
    Select,
    Slice,
    Stmt,
    Store,
    Transpose,
    Var,
    While,
    build,
    printer,
    walk,
)

Access: TypeAlias = Load | Store


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """An access in a block, with the block's loops around it. `order` is its place in the order of evaluation."""

    access: Access
    loops: tuple[For | While, ...]
    order: int

    @property
    def writes(self) -> bool:
        return isinstance(self.access, Store)


def sites(block: Block) -> list[Site]:
    def visit(inner: Block, loops: tuple[For | While, ...]) -> Iterator[tuple[Access, tuple[For | While, ...]]]:
        for stmt in inner:
            inside = (*loops, stmt) if isinstance(stmt, For | While) else loops
            for part in walk.subexpressions(*walk.operands(stmt)):
                if isinstance(part, Load):
                    yield part, inside if isinstance(stmt, While) else loops
            if isinstance(stmt, Store):
                yield stmt, loops
            for nested in walk.blocks(stmt):
                yield from visit(nested, inside)

    return [Site(access, loops, order) for order, (access, loops) in enumerate(visit(block, ()))]


def accesses(stmt: Stmt) -> list[Access]:
    """Those of the statement itself."""
    loads: list[Access] = [*sorted(walk.loads(*walk.operands(stmt)), key=lambda load: load.loc)]
    return [*loads, stmt] if isinstance(stmt, Store) else loads


def by_root(block: Block) -> dict[Buffer, list[Site]]:
    groups: dict[Buffer, list[Site]] = {}
    for site in sites(block):
        groups.setdefault(site.access.buffer.root, []).append(site)
    return groups


def guarded_loads(*roots: Expr) -> list[Load]:
    """The loads that run only on one side of a conditional expression."""
    selects = (part for part in walk.subexpressions(*roots) if isinstance(part, Select))
    sides = (side for select in selects for side in (select.then, select.otherwise))
    return walk.loads(*sides)


def sure_loads(body: Block) -> list[Load]:
    """Those that each iteration makes, in a body with no jumps."""
    operands = [operand for stmt in body if not isinstance(stmt, While) for operand in walk.operands(stmt)]
    found: list[Load] = []
    for part in operands:
        found += [part] if isinstance(part, Load) else []
        operands += [part.condition] if isinstance(part, Select) else walk.operands(part)
    return list(dict.fromkeys(found))


def has_check(block: Iterable[Stmt]) -> bool:
    """No dependence says which accesses a check makes safe, so nothing that follows one may overtake it."""
    return any(isinstance(stmt, Check) for stmt in walk.statements(block))


def before_checks(body: Block) -> Block:
    """The statements ahead of the first that makes a check. Later ones may be safe only because of it."""
    return tuple(takewhile(lambda stmt: not has_check((stmt,)), body))


def is_direct(access: Access) -> bool:
    """Whether its address takes no other load."""
    return not walk.loads(*access.indices, access.offset or build.ZERO)


def written_as(access: Access) -> str:
    """The compiler's own buffers go by the name of what they hold."""
    held, is_own, _ = access.buffer.name.partition(".")
    return access.loc.text or (held if is_own else printer.expression(build.load(access.buffer, *access.indices)))


def address(access: Access) -> Polynomial:
    """In elements from the start of the root buffer."""
    return Polynomial.of(build.add(build.flat_index(access.buffer, access.indices), access.offset or 0))


def stride(access: Access, var: Var, varying: Collection[Var] = ()) -> Expr | None:
    """How many elements the access moves when `var` grows by 1, or None if that is no fixed amount.

    `varying` names the other variables that change with `var`; an address that reads one is a gather.
    """
    # Most subscripts stand still or are the variable itself, and need no multiplying out.
    buffer, moves = access.buffer, {var, *varying}.intersection
    shifts = [(shift, build.ONE) for shift in (buffer.offset, access.offset) if shift and shift is not build.ZERO]
    steps = [*shifts, *zip(access.indices, buffer.strides, strict=True)]
    match [step for step in steps if moves(walk.variables(*step))]:
        case []:
            return build.ZERO
        case [(index, Const() as pitch)] if index == var:
            return pitch
        case moving_steps:
            parts = Polynomial.of(build.total(build.mul(*step) for step in moving_steps)).split(var)
    if parts is None:
        return None
    slope, rest = parts
    moving = walk.variables(*slope.atoms, *rest.atoms)
    return None if var in moving or not moving.isdisjoint(varying) else slope.expr()


def runs_along(loads: Iterable[Load], loop: For, farthest: int = 1) -> bool:
    """Whether each stands still in the loop, or moves forwards by at most so many elements."""
    near = [build.const(step) for step in range(farthest + 1)]
    return all(stride(load, loop.var) in near for load in loads)


def in_source(buffer: Buffer, indices: tuple[Expr, ...]) -> tuple[Expr, ...]:
    """The subscripts of a view's element in the buffer that the view was taken of."""
    match buffer.origin:
        case Transpose(_, order):
            return tuple(indices[order.index(axis)] for axis in range(len(order)))
        case Slice(_, starts, steps):
            kept = iter(indices)
            pairs = zip(starts, steps, strict=True)
            return tuple(
                start if step is None else build.add(start, build.mul(next(kept), step)) for start, step in pairs
            )
        case Expand(_, groups):
            return tuple(_merged([indices[a] for a in group], [buffer.shape[a] for a in group]) for group in groups)
        case Collapse(source, groups):
            pairs_ = zip(indices, groups, strict=True)
            return tuple(part for index, group in pairs_ for part in _parted(index, [source.shape[a] for a in group]))
    return indices


def _merged(indices: list[Expr], extents: list[Expr]) -> Expr:
    return build.total(map(build.mul, indices, build.suffix_products(extents)))


def _parted(index: Expr, extents: list[Expr]) -> list[Expr]:
    quotients = [build.floordiv(index, below) for below in build.suffix_products(extents)]
    return [quotients[0], *map(build.mod, quotients[1:], extents[1:])]


def frames(access: Access) -> dict[Buffer, tuple[Expr, ...]]:
    """The access's subscripts in its own buffer and in each that it is a view of, nearest first."""
    buffer, indices = access.buffer, access.indices
    found = {buffer: indices}
    while buffer.origin:
        buffer, indices = buffer.origin.source, in_source(buffer, indices)
        found[buffer] = indices
    return found
