"""The plan: what will be done with each loop. The planner makes it, lowering obeys it, the report checks it."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from lanewise.analysis.contraction import Contraction
from lanewise.analysis.facts import Blocker
from lanewise.ir import Buffer, Expr, For, Load, Var, build

Pattern: TypeAlias = Literal["uniform", "contiguous", "reversed", "strided", "gathered"]


@dataclass(frozen=True)
class Threads:
    """A team shares the iterations of `loops`, a perfect nest, once `work` (in cycles) pays for more than one.

    With several `rounds`, threads take turns along the loop, which evens out iterations of unequal length.
    """

    tag: int
    loops: tuple[Var, ...]
    work: Expr
    threshold: int
    rounds: int = 1


@dataclass(frozen=True)
class Streaming:
    """Stores to `buffers` bypass the cache when the nest moves more than `threshold` of its `traffic` bytes."""

    buffers: tuple[Buffer, ...]
    traffic: Expr
    threshold: int

    @property
    def is_worthwhile(self) -> Expr:
        return build.gt(self.traffic, self.threshold)


@dataclass(frozen=True)
class Strips:
    """The vector loop moves inside blocks of `rows` iterations of `inner`, for `columns` of its own at a time.

    Up to `narrow` columns are walked from top to bottom instead, in registers.
    With `threads`, a team can share the blocks instead of the columns, and sum its partial rows afterwards.
    """

    inner: Var
    rows: int
    columns: int
    any_order: bool
    threads: Threads | None = None
    narrow: int = 0


@dataclass(frozen=True)
class Transposing:
    """`loads` are contiguous along `across`: square tiles of them are read that way and transposed in registers.

    Tiles go down `block` of their rows at a time, and prefetch those that lie `ahead`.
    """

    across: Var
    loads: tuple[Load, ...]
    block: int
    ahead: int = 0


@dataclass(frozen=True)
class Lanes:
    """The loop runs `width` iterations to a register, `interleave` registers at a time; a masked loop ends it.

    `packed` has the integer sums that would take several registers, with the fewer lanes that each is held in.
    `shuffled` are the strided loads, as written, that read whole vectors and shuffle them.
    `padded` are scratch buffers with room for the last vector, whole.
    With a `stencil_tag`, a vector that lies between two others is shuffled out of them, in a region with that tag.
    """

    tag: int
    width: int
    interleave: int
    patterns: dict[str, Pattern]
    streaming: Streaming | None = None
    strips: Strips | None = None
    transposing: Transposing | None = None
    packed: dict[Var, int] = field(default_factory=dict)
    shuffled: tuple[str, ...] = ()
    padded: tuple[Buffer, ...] = ()
    stencil_tag: int | None = None

    @property
    def count(self) -> int:
        return self.width * self.interleave


@dataclass(frozen=True)
class Tiles:
    """A matrix product in register tiles of `rows` x `columns`, over packed panels of `depth` x `panel`.

    Where it is `thin` at the call, its long operand is read in place instead.
    """

    contraction: Contraction
    rows: int
    columns: int
    depth: int
    panel: int
    row_block: int
    kept: int  # elements of a packed left operand that a thread keeps from one panel to the next
    thin: Expr = build.FALSE
    unroll: int = 4  # steps of the depth


@dataclass
class Plan:
    """Each table is keyed by a loop's variable. `tiles` is by the nest's outermost loop, `threads` likewise."""

    lanes: dict[Var, Lanes] = field(default_factory=dict)
    threads: dict[Var, Threads] = field(default_factory=dict)
    jams: dict[Var, int] = field(default_factory=dict)
    tiles: dict[Var, Tiles] = field(default_factory=dict)
    unrolled: set[Var] = field(default_factory=set)
    no_lanes: dict[Var, Blocker] = field(default_factory=dict)
    no_threads: dict[Var, Blocker] = field(default_factory=dict)

    def granule(self, loop: For) -> int:
        """The number of iterations that belong together when threads divide the loop."""
        for tiles in self.tiles.values():
            if loop.var in (tiles.contraction.rows.var, tiles.contraction.columns.var):
                return tiles.rows if loop.var == tiles.contraction.rows.var else tiles.columns
        for var, lanes in self.lanes.items():
            if var == loop.var or (lanes.transposing and lanes.transposing.across == loop.var):
                return max(lanes.count, 16)
        return self.jams.get(loop.var, 1)
