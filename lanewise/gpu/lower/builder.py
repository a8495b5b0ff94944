"""The state of one device kernel while it is made, at one width."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from lanewise import ir
from lanewise.codegen.cfamily.ranges import Range
from lanewise.gpu import host, plan
from lanewise.gpu.lower.context import Context
from lanewise.ir import build, walk
from lanewise.status import Status

PRIVATE_BYTES = 512  # a thread's larger buffers lie in the workspace
SLICE_ALIGNMENT = 32
UNKNOWN_BYTES = {"call": 64 << 20, "team": 1 << 20, "thread": 1 << 18}  # for a buffer whose size depends on data
_SCRATCH_BYTES = 256 << 20  # a launch has as many threads as have room in this

UNIT = ir.Var("unit.g", ir.I64)  # the team's place in its launch; where threads work alone, each is a team


@dataclass(frozen=True)
class Grid:
    """`units` teams of `team` threads run `body`, in groups of `group` threads."""

    body: ir.Block
    units: ir.Expr
    team: ir.Expr
    group: ir.Expr
    most_threads: int
    summary: str
    place: ir.Expr | None = None  # of a thread's team in its group, if there is a cheaper way than to divide
    resident_groups: int = 0


@dataclass(frozen=True)
class Team:
    """Threads that work together. `thread` counts from 0 to `size`."""

    thread: ir.Expr
    size: ir.Expr


ALONE = Team(build.ZERO, build.ONE)


def unrolled(var: ir.Var, trips: int, body: Callable[[ir.Expr], Iterable[ir.Stmt]]) -> ir.Block:
    if trips == 1:
        return tuple(body(build.ZERO))
    return (ir.For(var, build.ZERO, build.const(trips), 1, tuple(body(var)), plan.UNROLLED),)


def when(condition: ir.Expr, then: Iterable[ir.Stmt], otherwise: Iterable[ir.Stmt] = ()) -> ir.Block:
    then, otherwise = tuple(then), tuple(otherwise)
    if (known := build.integer_value(condition)) is not None:
        return then if known else otherwise
    return (ir.If(condition, then, otherwise),) if then or otherwise else ()


def iteration(loop: ir.For, number: ir.Expr) -> ir.Assign:
    """Sets a loop's variable to what it is in the iteration of that number."""
    return ir.Assign(loop.var, build.add(loop.start, build.mul(number, loop.step)))


def capacity(context: Context, buffer: ir.Buffer, owner: str) -> tuple[ir.Expr, ir.Block]:
    """How many elements to set aside for a local buffer, and the check that it needs if its size is not known."""
    bounds = [context.upper_bound(extent) for extent in buffer.shape]
    if all(bounds):
        return host.saturated_product(build.maximum(bound, 0) for bound in bounds if bound), ()
    room = build.const(UNKNOWN_BYTES[owner] // buffer.dtype.itemsize)
    return room, (ir.Check(build.le(host.saturated_product(buffer.shape), room), Status.OUT_OF_MEMORY, buffer.loc),)


class Builder:
    def __init__(self, context: Context, width: int, is_lean: bool = False) -> None:
        self.context, self.device, self.width = context, context.device, width
        self.is_lean = is_lean  # nothing is unrolled or moved ahead
        self.steps: list[ir.Stmt] = []  # the host's, just before this launch
        self.guards: dict[ir.Expr, None] = {}
        self.shared: list[ir.Buffer] = []
        self.overlaid: dict[ir.Buffer, int] = {}
        self.in_memory: list[ir.Buffer] = []
        self.placed: dict[ir.Buffer, ir.Expr] = {}
        self.regions: list[tuple[ir.Var, ir.Expr]] = []
        self.transfers: list[plan.Transfer] = []
        self.repeats = False  # whether the code being made lies in a loop, and so reuses its shared memory
        self.item = context.var("item")  # the team's number; UNIT too, unless it takes several launches
        self._slices: list[tuple[ir.Var, ir.Expr]] = []  # each scratch buffer's offset, and its bytes a team

    def on_host(self, name: str, value: ir.Expr, most: int = host.MOST_TRIPS) -> ir.Expr:
        """Names a count that the host works out and passes."""
        return self.context.count(name, value, self.steps, most)

    def array(self, name: str, dtype: ir.Type, *shape: int) -> ir.Buffer:
        return build.dense_buffer(self.context.unique(name), dtype, [build.const(extent) for extent in shape])

    def shared_array(self, name: str, dtype: ir.Type, *shape: int) -> ir.Buffer:
        self.shared.append(self.array(name, dtype, *shape))
        return self.shared[-1]

    def overlaid_array(self, name: str, dtype: ir.Type, offset: int, *shape: int) -> ir.Buffer:
        """A shared array that lies so many bytes into a pool, where it may overlap those that live at other times."""
        array = self.shared_array(name, dtype, *shape)
        self.overlaid[array] = offset
        return array

    def memory_array(self, name: str, dtype: ir.Type, *shape: int) -> ir.Buffer:
        """A thread's own array that takes none of its registers."""
        self.in_memory.append(self.array(name, dtype, *shape))
        return self.in_memory[-1]

    def spread(self, loop: ir.For, way: str) -> None:
        """Bears out what a step has logged of the loop."""
        self.context.ways[loop.label].add(way)

    def local(self, define: ir.Define, team: Team | None) -> ir.Block:
        """A local buffer for each thread of `team`, or, with none, one for the whole team."""
        buffer = define.buffer
        elements = build.integer_value(build.product(buffer.shape))
        if team and elements is not None and elements * buffer.dtype.itemsize <= PRIVATE_BYTES:
            return (define,)
        room, checks = capacity(self.context, buffer, "thread" if team else "team")
        if buffer not in self.placed:
            owners = team or ALONE
            size = self.on_host("slice", host.rounded_up(build.mul(room, buffer.dtype.itemsize), SLICE_ALIGNMENT))
            offset = self.context.var(f"{buffer.name.partition('.')[0]}_at")
            self.context.on_host.add(offset)
            self._slices.append((offset, host.saturated_product((size, owners.size))))
            owner = build.add(build.mul(UNIT, owners.size), owners.thread)
            self.placed[buffer] = build.add(offset, build.mul(owner, size))
        return (*checks, define)

    def with_locals(self, block: ir.Block, team: Team) -> ir.Block:
        """Finds room for the local buffers of code that each thread of `team` runs for itself."""
        result: list[ir.Stmt] = []
        for stmt in block:
            if isinstance(stmt, ir.Define):
                result += self.local(stmt, team)
            else:
                result.append(walk.map_blocks(stmt, lambda inner: self.with_locals(inner, team)))
        return tuple(result)

    def launches(self, grid: Grid) -> tuple[ir.Block, Callable[[int], ir.Block]]:
        """The kernel's body, and the host's steps for it once it has an index."""
        context, units = self.context, self.on_host("items", grid.units)
        first: ir.Expr = build.ZERO
        batch = now = units
        batches: Callable[[ir.Block], ir.Block] = tuple
        if self._slices:
            each = build.maximum(build.total(size for _, size in self._slices), 1)
            most = build.quot(build.const(_SCRATCH_BYTES), each)
            batch = self.on_host("batch", host.clamped(most, 1, units if context.is_fixed(units) else _SCRATCH_BYTES))
            self.regions += [(offset, build.mul(size, batch)) for offset, size in self._slices]
            number, first, now = context.var("number"), context.var("first_item"), context.var("items_now")
            context.on_host |= {first, now}
            context.ranges |= dict.fromkeys((first, now), Range(0, host.MOST_TRIPS))
            lead = (
                ir.Assign(first, build.mul(number, batch)),
                ir.Assign(now, build.minimum(batch, build.sub(units, first))),
            )

            def batches(launch: ir.Block) -> ir.Block:
                return (ir.For(number, build.ZERO, host.ceil_div(units, batch), 1, (*lead, *launch)),)

        teams = build.ONE if grid.team == grid.group else self.on_host("teams", build.quot(grid.group, grid.team), 1024)
        inside = build.ZERO if teams == build.ONE else grid.place or host.quot(plan.THREAD, grid.team)
        body = (ir.Assign(self.item, build.add(first, UNIT)), *grid.body)
        body = (
            ir.Assign(UNIT, build.add(build.mul(plan.GROUP, teams), inside)),
            *when(build.TRUE if teams == build.ONE else build.lt(UNIT, now), body),
        )

        def steps(index: int) -> ir.Block:
            launch = ir.Effect(plan.LAUNCH, (build.const(index), host.ceil_div(now, teams), grid.group))
            return (*self.steps, *batches((launch,)))

        return body, steps
