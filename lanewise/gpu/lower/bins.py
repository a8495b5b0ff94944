"""Histograms: atomic updates, and the copies of the bins that a team keeps in shared memory."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from lanewise import ir
from lanewise.analysis.access import Site, by_root
from lanewise.analysis.facts import LoopFacts
from lanewise.analysis.histograms import with_updates
from lanewise.analysis.reductions import COMBINERS, identity_of
from lanewise.gpu import host, plan
from lanewise.gpu.atomics import atomic, atomic_code
from lanewise.gpu.lower.builder import Builder, Team, when
from lanewise.gpu.steps.share import MOST_BIN_BYTES
from lanewise.ir import Opcode, build, walk

_KINDS = {code: kind for kind, code in COMBINERS.items()}
_MOST_NARROW_TERM = 1 << 8


def with_atomics(body: ir.Block, roots: Collection[ir.Buffer], facts: LoopFacts) -> ir.Block:
    return with_updates(body, roots, facts, lambda update: atomic(COMBINERS[update.kind], update.store))


def unconverted(loop: ir.For, roots: Collection[ir.Buffer]) -> list[ir.Buffer]:
    """Those of the buffers that the loop still updates by plain stores."""
    stores = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Store) and not atomic_code(stmt))
    return [root for root in dict.fromkeys(store.buffer.root for store in stores) if root in roots]


class SharedBins:
    """A team's copy of the part of one buffer that a loop updates atomically. It serves the calls that it `fits`."""

    def __init__(self, builder: Builder, team: Team, loop: ir.For, sites: Sequence[Site], room: int) -> None:
        context, device, first = builder.context, builder.device, sites[0].access
        code = atomic_code(first)
        assert isinstance(first, ir.Store) and code
        self.builder, self.team, self._store, self._code = builder, team, first, code
        self._axes = _moving_axes(loop, sites)
        self._extents = [first.buffer.shape[axis] for axis in self._axes]
        self._count = builder.on_host("bins", host.saturated_product(self._extents))
        self._dtype, is_exact = _counter(builder, loop, sites, code)
        self._identity = identity_of(_KINDS[code], self._dtype)
        # Teams that are a sub-group each share a group, and so its memory.
        most_teams, known = device.group // device.subgroup, build.integer_value(self._count)
        teams = build.select(build.gt(team.size, device.subgroup), build.ONE, build.const(most_teams))
        self.most = room // self._dtype.itemsize
        needed = self.most + 1 if known is None else known * most_teams
        has_room = build.TRUE if needed <= self.most else build.le(build.mul(self._count, teams), self.most)
        self.fits = build.all_of([has_room, is_exact]) if (known or 1) <= self.most else build.FALSE
        self._elements, self._first = max(min(needed, self.most), 1), context.var("first_bin")
        self._array = builder.array(f"{first.buffer.name.partition('.')[0]}_bins", self._dtype, self._elements)

    def opened(self) -> ir.Block:
        self.builder.shared.append(self._array)
        self.builder.context.shared_bins[self._store.buffer.root.name.partition(".")[0]] = self.most
        first = ir.Assign(self._first, build.mul(build.quot(plan.THREAD, self.team.size), self._count))
        at = self.builder.context.var("bin")
        return (first, self._each(at, (ir.Store(self._array, (build.add(self._first, at),), self._identity),)))

    def redirected(self, block: ir.Block) -> ir.Block:
        def statement(stmt: ir.Stmt) -> ir.Stmt:
            if not (isinstance(stmt, ir.Store) and stmt.buffer is self._store.buffer):
                return walk.map_blocks(stmt, self.redirected)
            indices = (stmt.indices[axis] for axis in self._axes)
            at = build.total((self._first, *map(build.mul, indices, build.suffix_products(self._extents))))
            term = build.cast(walk.operands(stmt.value)[0], self._dtype)
            return atomic(self._code, ir.Store(self._array, (at,), term, stmt.loc))

        return tuple(map(statement, block))

    def closed(self) -> ir.Block:
        """Only a bin that the loop has changed is merged, so only subscripts that it has checked are used."""
        context, store = self.builder.context, self._store
        at, value, indices = context.var("bin"), context.var("value", self._dtype), list(store.indices)
        for axis, extent, below in zip(self._axes, self._extents, build.suffix_products(self._extents), strict=True):
            indices[axis] = build.quot(at, below) if axis == self._axes[0] else host.rem(build.quot(at, below), extent)
        merge = replace(store, indices=tuple(indices), value=build.cast(value, store.buffer.dtype))
        taken = ir.Assign(value, build.load(self._array, build.add(self._first, at)))
        return (self._each(at, (taken, *when(build.ne(value, self._identity), (atomic(self._code, merge),)))),)

    def _each(self, at: ir.Var, body: ir.Block) -> ir.For:
        turn, team = self.builder.context.var("turn"), self.team
        place = ir.Assign(at, build.add(build.mul(turn, team.size), team.thread))
        turns = host.ceil_div(self._count, team.size)
        return ir.For(turn, build.ZERO, turns, 1, (place, *when(build.lt(at, self._count), body)), plan.ROLLED)


def shared_bins(builder: Builder, team: Team, loop: ir.For, roots: Sequence[ir.Buffer], room: int) -> list[SharedBins]:
    """Copies of those buffers that can have one, in `room` bytes of the group's memory or what is left of that."""
    sizes = (build.integer_value(build.product(each.shape)) or 0 for each in builder.shared)
    taken = sum(size * each.dtype.itemsize for size, each in zip(sizes, builder.shared, strict=True))
    each_room, changing = min(room, MOST_BIN_BYTES - taken) // len(roots), walk.assigned_in((loop,))

    def copies() -> Iterator[SharedBins]:
        for root, sites in by_root(loop.body).items():
            buffer = sites[0].access.buffer
            is_steady = walk.variables(*walk.layout(buffer)).isdisjoint(changing)
            is_one_view = root in roots and is_steady and all(site.access.buffer is buffer for site in sites)
            if is_one_view and builder.context.knows(*(buffer.shape[axis] for axis in _moving_axes(loop, sites))):
                yield SharedBins(builder, team, loop, sites, each_room)

    return [each for each in copies() if each.fits != build.FALSE] if each_room > 0 else []


def _moving_axes(loop: ir.For, sites: Sequence[Site]) -> list[int]:
    """The others have one subscript throughout the loop, as `r` in `h[r, x[r, c]]`."""
    changing, written = walk.assigned_in((loop,)), walk.stored_in(loop.body)

    def stands_still(indices: tuple[ir.Expr, ...]) -> bool:
        is_loaded = bool(walk.loads(indices[0])) and len(written) > 1
        return len(set(indices)) == 1 and walk.variables(indices[0]).isdisjoint(changing) and not is_loaded

    columns = zip(*(site.access.indices for site in sites), strict=True)
    return [axis for axis, indices in enumerate(columns) if not stands_still(indices)]


def _counter(builder: Builder, loop: ir.For, sites: Sequence[Site], code: Opcode) -> tuple[ir.Type, ir.Expr]:
    """The type of a shared bin, and when that holds all that a team adds. Only 32-bit atomics are fast there."""
    dtype, most = sites[0].access.buffer.dtype, list[ir.Expr]()
    for site in sites:
        (term,) = map(_largest, walk.operands(walk.operands(site.access)[0]))
        trips = [builder.context.most_trips(each) if isinstance(each, ir.For) else None for each in (loop, *site.loops)]
        if dtype.bits == 32 or code is not Opcode.ADD or not (term <= _MOST_NARROW_TERM and all(trips)):
            return dtype, build.TRUE
        most.append(host.saturated_product((build.const(int(term)), *filter(None, trips))))
    return ir.U32, build.le(builder.on_host("most_counted", build.total(most)), ir.U32.highest)


def _largest(term: ir.Expr) -> float:
    """A bound on a term that is never negative, and otherwise infinity."""
    match term:
        case ir.Const(int(value)) if value >= 0:
            return value
        case ir.Select(_, then, otherwise):
            return max(_largest(then), _largest(otherwise))
        case ir.Op(Opcode.CAST, (narrow,)) if narrow.type in (ir.BOOL, ir.U8):
            return ir.U8.highest
    return math.inf
