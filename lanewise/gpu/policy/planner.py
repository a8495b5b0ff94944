"""Cuts a kernel into launches, and picks the kind of device kernel for each from the structure of its loops."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from lanewise import ir
from lanewise.analysis.access import sites
from lanewise.analysis.contraction import find_contraction
from lanewise.analysis.liveness import exposed_in
from lanewise.codegen.cfamily.scopes import Scopes
from lanewise.gpu.lower import grids, team, tiles
from lanewise.gpu.lower.builder import capacity, when
from lanewise.gpu.lower.nests import Nest, can_repeat, contiguity, has, loaded_in
from lanewise.gpu.lower.recipes import Recipes
from lanewise.gpu.lower.split import Slicing, split
from lanewise.gpu.lower.tilings import Tilings
from lanewise.ir import build, walk
from lanewise.ir.walk import exits
from lanewise.passes.sums import closing, opening

SERIAL = "serial"

_SMALLEST_TILE = 16


class Scheduler:
    def __init__(self, recipes: Recipes, tilings: Tilings, body: ir.Block) -> None:
        context = self.context = recipes.context
        self.recipes, self.tilings = recipes, tilings
        self._shortest_row = context.device.subgroup  # on fewer iterations, a team would leave threads idle
        writes = Counter(var for stmt in walk.statements(body) for var in walk.writes(stmt))
        hoisted = Scopes.of(body, context.fixed).hoisted
        self._constant = {var for var, count in writes.items() if count == 1 and var not in hoisted}

    def steps(self, block: ir.Block) -> ir.Block:
        """The host's steps for a block. What no grid takes waits in `serial` for a launch of its own."""
        context = self.context
        steps: list[ir.Stmt] = []
        serial: list[ir.Stmt] = []

        def flush() -> None:
            if serial:
                steps.extend(self.recipes.launch(SERIAL, serial, partial(grids.single, tuple(serial))))
                serial.clear()

        for stmt in block:
            if isinstance(stmt, ir.Assign) and self._needs_no_launch(stmt, steps):
                continue
            if isinstance(stmt, ir.Define):
                room, checks = capacity(context, stmt.buffer, "call")
                context.reserve(stmt.buffer, room)
                serial += checks
            elif isinstance(stmt, ir.For) and self._is_long_reduction(stmt):
                parts = split(context, Nest((), (), ()), stmt, self._slicing(stmt, by_teams=True))
                if not self._can_wait(serial, parts.slices):
                    flush()
                steps += (*parts.steps, *self._by_teams(Nest((parts.slices,), ((),), parts.slices.body)))
                serial.append(parts.combining)
            elif self._is_launched(stmt):
                before, stmt, after = self._flushing(stmt)
                serial += before
                flush()
                steps += self._launched(stmt)
                serial += after
            else:
                serial.append(stmt)
        flush()
        return tuple(steps)

    def _flushing(self, stmt: ir.Stmt) -> tuple[ir.Block, ir.Stmt, ir.Block]:
        """A long sum that a loop on the host carries from launch to launch is flushed in each iteration."""
        if not isinstance(stmt, ir.For) or not (due := self.context.flush_due(stmt)).totals:
            return (), stmt, ()
        return opening(due.totals), replace(stmt, body=stmt.body + due.statements), closing(due.totals)

    def _needs_no_launch(self, stmt: ir.Assign, steps: list[ir.Stmt]) -> bool:
        context = self.context
        if stmt.target not in self._constant or loaded_in((stmt,)):
            return False
        if not stmt.target.type.is_float and context.knows(stmt.value):
            context.let(stmt, steps)
        elif all(var in context.on_host or var in context.recomputed for var in walk.reads(stmt)):
            context.recomputed[stmt.target] = stmt
        else:
            return False
        return True

    def _can_wait(self, serial: list[ir.Stmt], loop: ir.For) -> bool:
        """Whether statements such as `total = 0` can run after the loop that follows them."""
        plain = all(isinstance(stmt, ir.Assign) for stmt in serial) and not loaded_in(serial)
        return plain and exposed_in((loop,)).isdisjoint(walk.assigned_in(serial))

    def _is_long_reduction(self, loop: ir.For) -> bool:
        context = self.context
        spreads = context.is_worth_spreading(loop) and context.knows(loop.start, loop.stop)
        return spreads and bool(context.reductions(loop))

    def _is_launched(self, stmt: ir.Stmt) -> bool:
        """Whether it is a grid, or the host can steer it and it holds one."""
        context = self.context
        if not isinstance(stmt, ir.For | ir.If) or not context.knows(*walk.operands(stmt)):
            return False
        if isinstance(stmt, ir.If):
            return any(map(self._is_launched, (*stmt.then, *stmt.otherwise)))
        if context.is_independent(stmt):
            return any(map(context.is_worth_spreading, walk.statements((stmt,))))
        if self._is_long_reduction(stmt):
            return True
        if exits(stmt.body, ir.Break) or exits(stmt.body, ir.Continue):
            return False
        context.on_host.add(stmt.var)
        holds_grid = any(map(self._is_launched, stmt.body))
        context.on_host.remove(stmt.var)
        return holds_grid

    def _launched(self, stmt: ir.Stmt) -> ir.Block:
        if isinstance(stmt, ir.If):
            return (replace(stmt, then=self.steps(stmt.then), otherwise=self.steps(stmt.otherwise)),)
        assert isinstance(stmt, ir.For)
        context = self.context
        if context.is_independent(stmt):
            return self._product(stmt, self._nest(Nest.of(context, stmt)))
        if columns := self._columns(stmt):
            return self._by_threads(columns)
        context.on_host.add(stmt.var)
        context.schedules[stmt.var]["host"] = None
        return (replace(stmt, body=self.steps(stmt.body)),)

    def _columns(self, outer: ir.For) -> Nest | None:
        """A serial loop moved inside the parallel ones in it, if each of their iterations keeps to its own elements."""
        context = self.context
        match outer.body:
            case (ir.For() as inner,) if context.is_independent(inner) and context.knows(inner.start, inner.stop):
                nest = Nest.of(context, inner)
            case _:
                return None
        facts = context.facts[outer.var]
        if facts.obstacle or facts.reductions or any(nest.leads) or has(nest.body, ir.Define):
            return None
        written = context.with_partners(walk.stored_in(nest.body))
        accesses = [site.access for site in sites(nest.body) if site.access.buffer.root in written]
        for loop in nest.loops:
            for root in written:
                related = [each for each in accesses if each.buffer.root in context.with_partners([root])]
                axes = [{axis for axis, index in enumerate(each.indices) if index == loop.var} for each in related]
                if related and (any(each.buffer.origin for each in related) or not set.intersection(*axes)):
                    return None
        return replace(nest, body=(replace(outer, body=nest.body),))

    def _product(self, loop: ir.For, otherwise: ir.Block) -> ir.Block:
        context = self.context
        loops = [stmt for stmt in walk.statements((loop,)) if isinstance(stmt, ir.For)]
        product = find_contraction(loop, context.facts) if all(map(context.is_source, loops)) else None
        if not product or not context.is_worth_spreading(product.depth):
            return otherwise
        bounds = (
            bound
            for each in (*product.batch, product.rows, product.columns, product.depth)
            for bound in walk.operands(each)
        )
        return self.tilings.contraction(self.recipes, product, otherwise) if context.knows(*bounds) else otherwise

    def _nest(self, nest: Nest) -> ir.Block:
        context = self.context
        inner = [loop for loop in team.dealt_out(context, nest.body) if loop.label]
        along = sum(contiguity(loop.body, loop.var) for loop in inner)
        across = max(sum(contiguity(loop.body, outer.var) for loop in inner) for outer in nest.loops)
        by_teams = bool(inner) and (along > across or not across) and not any(self._serial_loops(nest.body))
        if not by_teams:
            whole = self._by_threads(nest)
        elif all(context.knows(loop.start, loop.stop) for loop in inner):
            is_long = build.any_of(dict.fromkeys(build.ge(context.trips(loop), self._shortest_row) for loop in inner))
            whole = when(is_long, self._by_teams(nest), self._by_threads(nest))
        else:
            whole = self._by_teams(nest)
        return self._in_slices(nest, inner[0], by_teams, whole) if len(inner) == 1 else whole

    def _serial_loops(self, block: ir.Block) -> Iterator[ir.Stmt]:
        """The long loops that a team could not share, nor anything in them."""
        context = self.context
        for stmt in block:
            if team.is_dealt_out(context, stmt):
                continue
            is_short = (
                isinstance(stmt, ir.For)
                and (build.integer_value(context.trips(stmt)) or self._shortest_row) < self._shortest_row
            )
            if isinstance(stmt, ir.For | ir.While) and not is_short and not any(team.dealt_out(context, stmt.body)):
                yield stmt
            for inner in walk.blocks(stmt):
                yield from self._serial_loops(inner)

    def _by_threads(self, nest: Nest) -> ir.Block:
        return self.tilings.elementwise(self.recipes, nest, self._mapped(nest))

    def _mapped(self, nest: Nest) -> ir.Block:
        context = self.context
        stores = tuple(stmt for stmt in walk.statements(nest.body) if isinstance(stmt, ir.Store))
        best = max(reversed(nest.loops), key=lambda loop: contiguity(nest.body, loop.var))
        plain = nest.ending_in(best) or nest
        steps = self.recipes.launch("map", nest.source, partial(grids.per_thread, plain))
        blanked = tuple(replace(store, value=build.ZERO) for store in stores)
        writing = max(reversed(nest.loops), key=lambda loop: contiguity(blanked, loop.var))
        for reading in nest.loops:
            turned = (
                nest.ending_in(reading, writing)
                if reading is not writing and contiguity(blanked, writing.var)
                else None
            )
            if turned and (crossing := tiles.crossing_loads(context, turned, reading, writing)):
                fills = build.all_of(build.ge(context.trips(loop), _SMALLEST_TILE) for loop in (reading, writing))
                return when(
                    fills,
                    self.recipes.launch("transpose", nest.source, partial(tiles.transposing, turned, crossing)),
                    self.recipes.as_fallback(steps),
                )
        return steps

    def _by_teams(self, nest: Nest) -> ir.Block:
        context = self.context
        if not any(team.dealt_out(context, nest.body)):
            return self._by_threads(nest)
        steps = self.recipes.launch("rows", nest.source, partial(grids.per_team, nest, ()))
        if resident := team.resident_loops(context, nest.body):
            fits = build.le(context.trips(resident[0]), team.ELEMENTS * context.device.largest_group)
            return when(
                fits,
                self.recipes.launch("held_rows", nest.source, partial(grids.per_team, nest, resident)),
                self.recipes.as_fallback(steps),
            )
        return steps

    def _slicing(self, loop: ir.For, by_teams: bool) -> Slicing:
        device = self.context.device
        if not by_teams:
            return Slicing(4 * device.threads, device.subgroup)
        is_swept = team.is_dealt_out(self.context, loop) and not has(loop.body, ir.For | ir.While)
        return Slicing(device.threads // device.group, device.subgroup * device.group if is_swept else 1)

    def _in_slices(self, nest: Nest, loop: ir.For, by_teams: bool, whole: ir.Block) -> ir.Block:
        """Where the nest has too few iterations to fill the device, slices of its one reduction run side by side."""
        context, body = self.context, nest.body
        at = next((at for at, stmt in enumerate(body) if stmt is loop), None)
        if at is None or not self._is_long_reduction(loop) or any(nest.leads) or exits(body, ir.Continue):
            return whole
        before, after, slicing = body[:at], body[at + 1 :], self._slicing(loop, by_teams)
        pays = build.all_of(
            [build.le(nest.items(context), slicing.jobs // 4), build.ge(context.trips(loop), 4 * slicing.granule)]
        )
        if pays == build.FALSE or not can_repeat(context, before, (loop,)):
            return whole
        parts = split(context, nest, loop, slicing)
        loops = (*nest.loops, parts.slices) if by_teams else (parts.slices, *nest.loops)
        first = Nest(loops, ((),) * len(loops), (*before, *parts.slices.body))
        second = replace(nest, body=(*before, parts.combining, *after))
        alone = context.device.fewest_alone
        few = build.lt(nest.items(context), alone) if alone else build.TRUE
        combine = when(
            build.all_of([build.ge(parts.count, self._shortest_row), few]),
            self._by_teams(second),
            self._by_threads(second),
        )
        sliced = self.recipes.as_fallback(self._by_teams(first)) if by_teams else self._by_threads(first)
        return when(pays, (*parts.steps, *sliced, *self.recipes.as_fallback(combine)), whole)
