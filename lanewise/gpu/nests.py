"""Nests of independent loops whose bounds the host knows: what a grid is made of."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from types import UnionType

from lanewise import ir
from lanewise.analysis.access import sites, stride
from lanewise.gpu.known import Known
from lanewise.ir import build, walk
from lanewise.ir.loops import trips
from lanewise.program import Program


def has(block: Iterable[ir.Stmt], kind: type | UnionType | tuple[type, ...]) -> bool:
    return any(isinstance(stmt, kind) for stmt in walk.statements(block))


def loaded_in(block: Iterable[ir.Stmt]) -> set[ir.Buffer]:
    return {expr.buffer.root for expr in walk.expressions(block) if isinstance(expr, ir.Load)}


def contiguity(block: ir.Block, var: ir.Var) -> int:
    """How much of a block's traffic moves to the next element when `var` does. Stores and inner loops count more."""
    changing = walk.assigned_in(block).keys() - {
        stmt.var for stmt in walk.statements(block) if isinstance(stmt, ir.For)
    }
    moving = (site for site in sites(block) if stride(site.access, var, changing) in (build.ONE, build.const(-1)))
    return sum((2 + site.writes) * (4 if site.loops else 1) for site in moving)


def with_partners(program: Program, roots: Iterable[ir.Buffer]) -> set[ir.Buffer]:
    """The buffers, and those that may be the same arrays."""
    roots = set(roots)
    return roots.union(*(pair for pair in program.in_place if not roots.isdisjoint(pair)))


def without_views(loop: ir.For) -> ir.For:
    return replace(loop, body=views_folded(loop.body))


def views_folded(block: ir.Block) -> ir.Block:
    """An access carries its view's layout, so on a GPU the statement that makes the view has nothing to do."""
    kept = (stmt for stmt in block if not (isinstance(stmt, ir.Define) and stmt.buffer.origin))
    return tuple(walk.map_blocks(stmt, views_folded) for stmt in kept)


def is_in_a_layout(block: ir.Block, var: ir.Var) -> bool:
    """Such as that of a view of one row, where rewriting the block does not reach."""
    return any(var in walk.variables(*walk.layout(site.access.buffer)) for site in sites(block))


def walks_memory_in_loops(body: ir.Block) -> bool:
    return any(site.loops and not _is_short(site.loops) for site in sites(body))


def _is_short(loops: Sequence[ir.For | ir.While]) -> bool:
    """Whether loops run so few times in all that they count as straight code."""
    counts = [known_trips(loop) if isinstance(loop, ir.For) else None for loop in loops]
    return None not in counts and math.prod(count or 0 for count in counts) <= 4


def known_trips(loop: ir.For) -> int | None:
    return build.integer_value(trips(loop))


def can_repeat(program: Program, lead: ir.Block, rest: ir.Block) -> bool:
    """Whether each thread that runs a part of `rest` can first run `lead` for itself."""
    if not all(isinstance(stmt, ir.Assign | ir.Unpack | ir.Check | ir.If) for stmt in walk.statements(lead)):
        return False
    return loaded_in(lead).isdisjoint(with_partners(program, walk.stored_in(rest)))


def unguarded(block: ir.Block, is_wanted: Callable[[ir.If], bool]) -> tuple[ir.Block, list[ir.Expr]]:
    """The block as it runs where the conditions of some branches with no `else` hold, and those conditions."""
    result: list[ir.Stmt] = []
    conditions: list[ir.Expr] = []
    for stmt in block:
        if isinstance(stmt, ir.If) and not stmt.otherwise and is_wanted(stmt):
            inner, more = unguarded(stmt.then, is_wanted)
            result, conditions = [*result, *inner], [*conditions, stmt.condition, *more]
        else:
            result.append(stmt)
    return tuple(result), conditions


def predicated(block: ir.Block, is_wanted: Callable[[ir.Stmt], bool], flag: Callable[[], ir.Var]) -> ir.Block:
    """Splits the branches that hold wanted statements, so that each of those is all of one branch in the block itself.

    if c: A; wanted; B      ->      taken = c; if taken: A; if taken: wanted; if taken: B
    """

    def holds_one(stmt: ir.Stmt) -> bool:
        return is_wanted(stmt) or (isinstance(stmt, ir.If) and any(map(holds_one, (*stmt.then, *stmt.otherwise))))

    def split(inner: ir.Block, around: ir.Expr) -> Iterator[ir.Stmt]:
        def guarded(*stmts: ir.Stmt) -> ir.Block:
            return stmts if around == build.TRUE else (ir.If(around, stmts),)

        for holds, run in groupby(inner, holds_one):
            if not holds:
                yield from guarded(*run)
                continue
            for stmt in run:
                if not isinstance(stmt, ir.If):
                    yield from guarded(stmt)
                    continue
                sides = ((stmt.condition, stmt.then), (build.negation(stmt.condition), stmt.otherwise))
                flags = [(flag(), condition, side) for condition, side in sides if side]
                yield from (ir.Assign(taken, build.FALSE) for taken, _, _ in flags if around != build.TRUE)
                yield from guarded(*(ir.Assign(taken, condition) for taken, condition, _ in flags))
                for taken, _, side in flags:
                    yield from split(side, taken)

    return tuple(split(block, build.TRUE))


@dataclass(frozen=True)
class Nest:
    """`leads[k]` runs in `loops[k]`, ahead of the next loop or of `body`. The loops' own bodies are not used."""

    loops: tuple[ir.For, ...]
    leads: tuple[ir.Block, ...]
    body: ir.Block

    @classmethod
    def of(cls, loop: ir.For, depth: int) -> "Nest":
        """So many loops, each of which ends the one before."""
        if depth == 1:
            return cls((loop,), ((),), loop.body)
        *lead, inner = loop.body
        assert isinstance(inner, ir.For)
        rest = cls.of(inner, depth - 1)
        return cls((loop, *rest.loops), (tuple(lead), *rest.leads), rest.body)

    @classmethod
    def deepest(cls, program: Program, loop: ir.For, known: Known) -> "Nest":
        """The most that one grid could take, from an independent loop on."""
        depth, last = 1, loop
        while last.body and isinstance(inner := last.body[-1], ir.For) and program.facts[inner.var].independent:
            if not (known.knows(inner.start, inner.stop) and can_repeat(program, last.body[:-1], (inner,))):
                break
            depth, last = depth + 1, inner
        return cls.of(loop, depth)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(loop.label for loop in self.loops)

    @property
    def item(self) -> tuple[ir.Expr, ...]:
        """For each loop, how many of its iterations have gone before."""
        return tuple(build.quot(build.sub(loop.var, loop.start), loop.step) for loop in self.loops)

    @property
    def source(self) -> ir.Block:
        body = self.body
        for loop, lead in zip(reversed(self.loops), reversed(self.leads), strict=True):
            body = (replace(loop, body=(*lead, *body)),)
        return body

    def ending_in(self, *labels: str) -> "Nest":
        """For a nest with no leads, whose items a grid may number in any order."""
        last = [loop for label in labels for loop in self.loops if loop.label == label]
        return replace(self, loops=(*(loop for loop in self.loops if loop.label not in labels), *last))
