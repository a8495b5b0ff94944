"""Fuses the loops around local buffers, and shrinks each buffer to what one iteration needs: a row, or a variable."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from itertools import count
from math import prod
from typing import NamedTuple

from lanewise.analysis.access import Access, Site, accesses, by_root, frames
from lanewise.analysis.contraction import has_product_form
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.liveness import without_dead_assignments
from lanewise.analysis.ranges import Ranges
from lanewise.ir import (
    Assign,
    Block,
    Break,
    Buffer,
    Call,
    Collapse,
    Const,
    Continue,
    Define,
    Expr,
    For,
    Load,
    Stmt,
    Store,
    Var,
    build,
    walk,
)
from lanewise.ir.walk import exits
from lanewise.passes.fusion import fuse_loops
from lanewise.program import Program
from lanewise.schedule.fuse import fusion_note

# A buffer that has become a variable lets more loops fuse, and so on, one level of the nest in each round.
_MOST_ROUNDS = 6
# Around a shorter row it is the outer loop that should have the lanes, which a buffer inside it would prevent.
_SHORTEST_ROW = 16


def run(program: Program) -> Program:
    body, fused = fuse_through_temporaries(program.kernel.body, program.ranges, program.in_place, program.strict)
    loops = {loop.var: loop for loop in walk.every_loop(program.kernel.body)}
    notes = (fusion_note(loops[var], loops[into]) for var, into in fused.items())
    return program.with_body(body).changed(fused=fused).noting(*notes)


def fuse_through_temporaries(
    block: Block, ranges: Ranges, in_place: InPlace, strict: bool
) -> tuple[Block, dict[Var, Var]]:
    """As `fuse_loops`. Run it once every access is known to be safe."""
    if not any(isinstance(stmt, Define) and not stmt.buffer.origin for stmt in walk.statements(block)):
        return fuse_loops(block, ranges, in_place, strict)
    block, merged_into, numbers = _without_views_of_locals(block), dict[Var, Var](), count()
    for _ in range(_MOST_ROUNDS):
        block, fused = fuse_loops(_hoisted(block), ranges, in_place, strict)
        merged_into |= fused
        variables = [each for each in _temporaries(block) if not each.axes]
        if not (fused or variables):
            break
        block = without_dead_assignments(_shrunk(block, variables, numbers))
    block = _in_outputs(block, in_place)
    return _shrunk(block, [each if each.pays else each.whole for each in _temporaries(block)], numbers), merged_into


def _map_accesses(block: Block, change: Callable[[Load], Load | Var]) -> Block:
    def load(expr: Expr) -> Expr:
        return change(expr) if isinstance(expr, Load) else expr

    def statement(stmt: Stmt) -> Stmt:
        if not isinstance(stmt, Store):
            return walk.map_blocks(stmt, lambda inner: tuple(map(statement, inner)))
        place = change(Load(stmt.buffer, stmt.indices, stmt.buffer.dtype, stmt.loc))
        if isinstance(place, Var):
            return Assign(place, stmt.value, stmt.loc)
        return replace(stmt, buffer=place.buffer, indices=place.indices)

    return tuple(map(statement, walk.rewrite_block(block, load)))


def _is_transparent(view: Buffer) -> bool:
    """Whether a view's subscripts in its root need no division."""
    while origin := view.origin:
        if isinstance(origin, Collapse):
            return False
        view = origin.source
    return True


def _without_views_of_locals(block: Block) -> Block:
    defined = [stmt.buffer for stmt in walk.statements(block) if isinstance(stmt, Define)]
    local = set(defined)
    opaque = {buffer.root for buffer in defined if not _is_transparent(buffer)}
    gone = {view for view in defined if view.origin and view.root in local and view.root not in opaque}

    def in_root(load: Load) -> Load:
        root = load.buffer.root
        return replace(load, buffer=root, indices=frames(load)[root]) if load.buffer in gone else load

    return _without(_map_accesses(block, in_root), gone) if gone else block


def _hoisted(block: Block) -> Block:
    """Moves definitions and arithmetic from between loops to before them, so that the loops are neighbours."""
    result: list[Stmt] = []
    loops: list[Stmt] = []
    read, changed = set[Var](), set[Var]()
    for stmt in (walk.map_blocks(each, _hoisted) for each in block):
        is_pure = isinstance(stmt, Assign) and not any(isinstance(e, Load | Call) for e in walk.expressions([stmt]))
        is_free = changed.isdisjoint((*walk.reads(stmt), *walk.writes(stmt))) and read.isdisjoint(walk.writes(stmt))
        is_constant = isinstance(stmt, Assign) and isinstance(stmt.value, Const)  # fusion looks past those itself
        if isinstance(stmt, For) or (loops and is_constant):
            loops.append(stmt)
            read |= walk.read_in([stmt])
            changed |= walk.assigned_in([stmt]).keys()
        elif is_free and (is_pure or isinstance(stmt, Define)):
            result.append(stmt)
        else:
            result += [*loops, stmt]
            loops, read, changed = [], set(), set()
    return *result, *loops


class _Use(NamedTuple):
    """An access, with the statements around it that are not also around its buffer's definition."""

    access: Access
    path: tuple[Stmt, ...]


@dataclass(frozen=True)
class _Temporary:
    """Each iteration of the nest `loops` has its own part of the buffer, which spans `axes`."""

    define: Define
    uses: list[_Use]
    loops: tuple[For, ...]
    axes: tuple[int, ...]

    @property
    def whole(self) -> "_Temporary":
        return replace(self, loops=(), axes=tuple(range(len(self.define.buffer.shape))))

    @property
    def pays(self) -> bool:
        shape = self.define.buffer.shape
        if not (self.axes and self.loops):
            return not self.axes
        length = prod(build.integer_value(shape[axis]) or _SHORTEST_ROW for axis in self.axes)
        is_row = all(extent == build.ONE for extent in shape[self.axes[-1] + 1 :])
        return is_row and length >= _SHORTEST_ROW and not any(map(has_product_form, self.loops))

    @property
    def is_written_first(self) -> bool:
        """Whether its zeros go unread: the first access stores to every element."""
        (first, path), *others = self.uses
        nest, shape = path[len(self.loops) :], self.define.buffer.shape
        plain = [loop for loop in nest if isinstance(loop, For) and (loop.start, loop.step) == (build.ZERO, 1)]
        spans = [(first.indices[axis], shape[axis]) for axis in self.axes if shape[axis] != build.ONE]
        if not isinstance(first, Store) or not len(nest) == len(plain) == len(spans):
            return False
        if any(exits(loop.body, Break) or exits(loop.body, Continue) for loop in plain):
            return False
        inside = [use.access for use in others if nest and any(stmt is nest[0] for stmt in use.path)]
        covers = set(spans) == {(loop.var, loop.stop) for loop in plain}
        return covers and all(access.indices == first.indices for access in inside)


def _temporaries(block: Block) -> list[_Temporary]:
    """The local buffers that are in use and have no views."""
    defines: dict[Buffer, tuple[Define, int]] = {}
    uses: dict[Buffer, list[_Use]] = defaultdict(list)

    def visit(inner: Block, path: tuple[Stmt, ...]) -> None:
        for stmt in inner:
            if isinstance(stmt, Define) and stmt.buffer.origin:
                defines.pop(stmt.buffer.root, None)
            elif isinstance(stmt, Define):
                defines[stmt.buffer] = stmt, len(path)
            for access in accesses(stmt):
                if access.buffer in defines:
                    uses[access.buffer].append(_Use(access, path[defines[access.buffer][1] :]))
            for nested in walk.blocks(stmt):
                visit(nested, (*path, stmt))

    visit(block, ())
    return [_divided(define, uses[buffer]) for buffer, (define, _) in defines.items() if uses[buffer]]


def _divided(define: Define, uses: list[_Use]) -> _Temporary:
    axes = [axis for axis, extent in enumerate(define.buffer.shape) if extent != build.ONE]
    loops: list[For] = []
    for around in zip(*(use.path for use in uses), strict=False):
        if not isinstance(loop := around[0], For) or any(other is not loop for other in around):
            break
        own = [axis for axis in axes if all(use.access.indices[axis] == loop.var for use in uses)]
        if not own:
            break
        axes.remove(own[0])
        loops.append(loop)
    return _Temporary(define, uses, tuple(loops), tuple(axes))


def _in_outputs(block: Block, in_place: InPlace) -> Block:
    """Keeps a row in the output that is computed from it, whose cache misses then overlap the work on the row."""
    sites, homes = by_root(block), dict[Buffer, Buffer]()
    local = {stmt.buffer for stmt in walk.statements(block) if isinstance(stmt, Define)}
    for each in _temporaries(block):
        buffer, (first, first_path), (last, path) = each.define.buffer, each.uses[0], each.uses[-1]
        if not (each.loops and each.axes and each.is_written_first and path and isinstance(loop := path[-1], For)):
            continue
        *earlier, store = loop.body
        if not isinstance(store, Store) or (output := store.buffer).root in local or output.origin:
            continue
        # The last nest must be like the first, which covers the row, and be all that touches the output.
        spans = [[(e.start, e.stop, e.step) if isinstance(e, For) else None for e in p] for p in (first_path, path)]
        is_alike = spans[0] == spans[1] and (output.shape, output.dtype) == (buffer.shape, buffer.dtype)
        if not is_alike or len(sites[output]) > 1 or first_path[-1] is loop or len(path) != len(each.loops) + 1:
            continue
        reads = [use.access for use in each.uses if use.path[-1] is loop]
        if not all(isinstance(stmt, Assign) for stmt in earlier) or any(r.indices != store.indices for r in reads):
            continue
        # An input that may be the output's own array must have been read by the time that the row is written.
        written = next(site for site in sites[buffer] if site.access is first)
        shared = [site for other in sites if in_place.may_be_one(output, other) for site in sites[other]]
        if (
            loop.var in last.indices
            and output not in homes.values()
            and all(_precedes(site, written) for site in shared)
        ):
            homes[buffer] = output

    def moved(load: Load) -> Load:
        return replace(load, buffer=homes[load.buffer]) if load.buffer in homes else load

    return _without(_map_accesses(block, moved), homes) if homes else block


def _precedes(site: Site, store: Site) -> bool:
    is_beside = bool(site.loops) and site.loops[-1] is store.loops[-1]
    is_same = site.access.indices == store.access.indices and not site.access.buffer.origin
    is_inside = any(loop is store.loops[-1] for loop in site.loops)
    return site.order < store.order and (not is_inside or (is_beside and is_same))


def _without(block: Block, buffers: Container[Buffer]) -> Block:
    kept = (stmt for stmt in block if not (isinstance(stmt, Define) and stmt.buffer in buffers))
    return tuple(walk.map_blocks(stmt, lambda inner: _without(inner, buffers)) for stmt in kept)


def _shrunk(block: Block, temporaries: list[_Temporary], numbers: Iterator[int]) -> Block:
    homes: dict[Buffer, tuple[Var | Buffer, tuple[int, ...]]] = {}
    starts: dict[Var | Buffer, list[Stmt]] = defaultdict(list)  # by the loop's variable, or by the buffer if it stays
    for each in temporaries:
        old, start = each.define.buffer, starts[each.loops[-1].var if each.loops else each.define.buffer]
        if each.axes:
            new = build.dense_buffer(old.name, old.dtype, [old.shape[axis] for axis in each.axes], old.loc)
            homes[old] = new, each.axes
            start.append(Define(new, each.define.loc, each.define.zeroed and not each.is_written_first))
        else:
            var = Var(f"{old.name.lstrip('.')}.element{next(numbers)}", old.dtype)
            homes[old] = var, ()
            start.append(Assign(var, build.const(0, old.dtype), each.define.loc))

    def moved(load: Load) -> Load | Var:
        home, axes = homes.get(load.buffer, (load.buffer, range(len(load.indices))))
        return (
            home if isinstance(home, Var) else replace(load, buffer=home, indices=tuple(load.indices[a] for a in axes))
        )

    def started(inner: Block) -> Block:
        result: list[Stmt] = []
        for stmt in (walk.map_blocks(each, started) for each in inner):
            if isinstance(stmt, Define) and stmt.buffer in homes:
                result += starts[stmt.buffer]
            else:
                result.append(replace(stmt, body=(*starts[stmt.var], *stmt.body)) if isinstance(stmt, For) else stmt)
        return tuple(result)

    return started(_map_accesses(block, moved)) if homes else block
