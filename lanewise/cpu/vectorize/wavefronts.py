"""A wavefront in registers: each lane walks a row, and takes from its neighbour what that has just stored.

Rows are loaded and stored a tile of steps at a time, and transposed.
"""

from collections.abc import Callable, Container
from dataclasses import replace

from lanewise.analysis.wavefront import Passed, Wavefront
from lanewise.cpu.vectorize.transposing import store_tile, transposed_tile
from lanewise.cpu.vectorize.widen import wide, widen
from lanewise.ir import Assign, Block, Buffer, Expr, For, If, Load, Region, Store, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import offset_by
from lanewise.ir.loops import round_down, trips
from lanewise.ir.vectors import insert, shuffle, splat
from lanewise.program import Lanes

# Of each row. With less, rows that share a set of the cache keep evicting each other; more only adds code.
_TILE_BYTES, _LONGEST_TILE = 32, 8


class WavefrontLoop:
    """`steps` is the serial loop, and `rows` the one in it that has the lanes. Steps that fill no tile are scalar."""

    def __init__(
        self, code: Code, steps: For, rows: For, plan: Wavefront, lanes: Lanes, aliases: Container[frozenset[Buffer]]
    ) -> None:
        self.code, self.steps, self.rows, self.plan, self.lanes, self.aliases = code, steps, rows, plan, lanes, aliases
        self.width = lanes.width
        sizes = (access.buffer.dtype.itemsize for access, _ in plan.crossing)
        self.length = min(_TILE_BYTES // max(sizes, default=_TILE_BYTES), _LONGEST_TILE, lanes.width)
        self.tiled = {each: pace for each, pace in plan.crossing if isinstance(each, Load)}
        self.deferred = [(each, pace) for each, pace in plan.crossing if isinstance(each, Store)]
        self.stored = {store.buffer: code.fresh("stored", store.value.type) for store in plan.stores}
        self.loaded = {load: code.fresh("loaded", load.type) for load in (*plan.passed, *self.tiled)}
        self.loaded |= {_element(store): self.stored[store.buffer] for store in plan.held}

    def emit(self, for_machine: Callable[[Block], Block]) -> None:
        code, steps, plan = self.code, self.steps, self.plan
        start, stop = code.let("start", steps.start), code.let("stop", steps.stop)
        steps = replace(steps, start=start, stop=stop, length=None)
        whole = code.let("whole", round_down(trips(steps), self.length))
        has_tiles = build.ge(whole, max([1, *(each.delay for each in plan.passed.values())]))
        end = code.let("end", build.add(start, build.select(has_tiles, whole, build.ZERO)))
        body = for_machine(self._body())
        with code.nested(lambda inner: If(has_tiles, inner)):
            code.emit(Assign(self.rows.var, self.rows.start))
            queues = {load: self._queue(load, how, start) for load, how in plan.passed.items()}
            code.emit(Assign(steps.var, start))
            code.emit(*(Assign(self._wide(self.stored[x.buffer]), self._vector(_element(x))) for x in plan.held))
            with (
                code.loop("first", start, end, self.length) as first,
                code.nested(lambda tile: Region(self.lanes.tag, tile, self.rows.loc)),
            ):
                self._tile(first, body, queues)
            code.emit(*(replace(each, value=self._wide(self.stored[each.buffer])) for each in plan.held))
        if self.length > 1 or plan.passed:
            rows = replace(self.rows, body=for_machine(self.rows.body))
            names = {each.var: code.fresh("left") for each in (steps, rows)}
            code.emit(*walk.renamed((replace(steps, start=end, body=(rows,)),), names))

    def _wide(self, var: Var) -> Var:
        return wide(var, self.width)

    def _body(self) -> Block:
        """With variables in place of the accesses that registers serve."""
        waiting = {store.buffer for store in (*self.plan.held, *(each for each, _ in self.deferred))}
        head = self.rows.body[: len(self.rows.body) - len(self.plan.stores)]
        results = (Assign(self.stored[store.buffer], store.value, store.loc) for store in self.plan.stores)
        made = (store for store in self.plan.stores if store.buffer not in waiting)
        return *walk.with_loads(head, self.loaded), *results, *made

    def _vector(self, load: Load) -> Expr:
        var = self.code.fresh("lanes", load.type)
        widen(self.code, (Assign(var, load),), self.width, {self.rows.var: 1}, [var])
        return self._wide(var)

    def _queue(self, load: Load, how: Passed, start: Expr) -> list[Var]:
        """The values of its source that are yet to be loaded, the oldest first. At the start, memory has them."""
        queue, picks = [], [min(max(lane + how.shift, 0), self.width - 1) for lane in range(self.width)]
        for step in range(how.delay):
            self.code.emit(Assign(self.steps.var, build.add(start, step)))
            queue.append(self.code.variable("earlier", shuffle(self._vector(load), picks)))
        return queue

    def _shifted(self, load: Load, earlier: Expr, shift: int) -> Expr:
        """The lanes that have no such neighbour load from memory."""
        width, lane = self.width, self.rows.var
        edge = range(shift) if shift > 0 else range(width + shift, width)
        if not edge:
            return earlier
        first, *others = (walk.substitute(load, {lane: build.add(lane, at)}) for at in edge)
        outside, places = splat(first, width), [(at - shift) % width for at in edge]
        for place, value in zip(places[1:], others, strict=True):
            outside = self.code.let("edge", insert(outside, place, value))
        # As a rotation of the two vectors laid end to end, it is one instruction.
        picks = [(at - shift) % width + width * (at in edge) for at in range(width)]
        return shuffle(earlier, picks, outside)

    def _tile(self, first: Var, body: Block, queues: dict[Load, list[Var]]) -> None:
        code, time, lane, length = self.code, self.steps.var, self.rows.var, self.length
        state = list(dict.fromkeys((*self.loaded.values(), *self.stored.values())))
        code.emit(Assign(time, first))
        tiles = {}
        for load, pace in self.tiled.items():
            lowest = load if pace > 0 else replace(load, offset=offset_by(load, 1 - length))
            tiles[load] = transposed_tile(code, lowest, lane, self.width, length)[::pace]
        results: dict[Buffer, list[Expr]] = {store.buffer: [] for store, _ in self.deferred}
        for at in range(length):
            code.emit(Assign(time, build.add(first, at)))
            code.emit(*(Assign(self._wide(self.loaded[load]), tile[at]) for load, tile in tiles.items()))
            for load, queue in queues.items():
                value = self._shifted(load, queue[0], self.plan.passed[load].shift)
                code.emit(Assign(self._wide(self.loaded[load]), value))
            widen(code, body, self.width, {lane: 1}, state, aliases=self.aliases)
            for load, queue in queues.items():
                source = self.plan.passed[load].source
                newest = self._wide(self.loaded[source] if isinstance(source, Load) else self.stored[source.buffer])
                code.emit(*map(Assign, queue, [*queue[1:], newest]))
            for buffer, values in results.items():
                values.append(code.let("step", self._wide(self.stored[buffer])))
        code.emit(Assign(time, first))
        for store, pace in self.deferred:
            lowest_store = store if pace > 0 else replace(store, offset=offset_by(store, 1 - length))
            store_tile(code, lowest_store, lane, results[store.buffer][::pace])


def _element(store: Store) -> Load:
    return Load(store.buffer, store.indices, store.buffer.dtype, store.loc)
