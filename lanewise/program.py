"""A kernel on its way through the passes, with what is known about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

from lanewise.analysis.costs import TYPICAL_SIZE
from lanewise.analysis.dependences import Dependence
from lanewise.analysis.facts import Blocker, Facts
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.ranges import Ranges
from lanewise.ir import Block, Buffer, Check, Expr, For, Kernel, Opcode, Var, While, build
from lanewise.options import Options
from lanewise.safety import entry


@dataclass(frozen=True)
class Note:
    """What a pass, a step or a policy decided about a loop. The report checks it, and makes a decision of it."""

    loop: str
    kind: str
    code: str
    reason: str
    details: Mapping[str, Any] = field(default_factory=dict)
    applied: bool = True
    fix: str | None = None
    subject: str | None = None  # where it is not the loop
    guard: Expr | None = None  # it holds only for such calls
    shown_by: str | None = None  # "vector" for any such instruction, or a kind of them, or the name of one
    is_aside: bool = False  # as its loop is
    tag: int | None = None  # of the region to look in; by default, that of the first vector loop inside

    @staticmethod
    def missed(loop: str, kind: str, blocker: Blocker) -> "Note":
        return Note(loop, kind, blocker.code, blocker.reason, applied=False, fix=blocker.fix)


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
class Lanes:
    """A loop that is to be widened: `width` iterations to a register, `interleave` registers at a time.

    `tag` and the next number are those of its regions. `around` are the ids of the loops around it.
    """

    tag: int
    width: int
    interleave: int
    around: tuple[str, ...]
    nearest: Dependence | None = None  # the dependence that limits the lanes
    guard: Expr = build.TRUE  # other calls run a scalar copy
    apart: tuple[tuple[Buffer, Buffer], ...] = ()  # the pairs that the guard shows to be different arrays
    is_small: bool = False  # its variable stays below 2**53
    streaming: Streaming | None = None
    aligned: bool = False  # its whole vectors start where its first store meets a cache line
    transposed: bool = False  # it makes square tiles with the loop just around it
    wavefront: bool = False  # the loop just around it is serial, and runs in tiles of steps
    ahead: int = 0  # rows that the tiles prefetch

    @property
    def count(self) -> int:
        return self.width * self.interleave


class Placing(Protocol):
    """A GPU's step that says where a loop runs."""

    def kind(self) -> str: ...


@dataclass(frozen=True)
class Program:
    """After the shared passes, `kernel` is safe to run once `entry_checks` have passed, in order.

    It is then normalized: bound sizes are constants, accumulating loops are innermost, and accumulators are
    variables. Its loops keep the variables and labels that they have in `source`. Parameters overlap no output, except
    that each pair in `in_place` may be one and the same array. `fused` maps the variable of each loop that was merged
    into an earlier one to that loop's variable, and `counted` the id of each `while` that became a `for` to its own.
    """

    source: Kernel
    kernel: Kernel
    options: Options
    first_checks: tuple[Check, ...] = ()
    promises: tuple[Expr, ...] = ()  # the kernel's asserts
    outputs: frozenset[Buffer] = frozenset()
    in_place: InPlace = field(default_factory=lambda: InPlace((), frozenset(), ()))
    fused: Mapping[Var, Var] = field(default_factory=dict)
    counted: Mapping[str, Var] = field(default_factory=dict)
    compensation: Mapping[Buffer, Buffer] = field(default_factory=dict)  # by each buffer of lost bits, its totals' root
    log: tuple[Note, ...] = ()
    steps: tuple[Mapping[str, Any], ...] = ()  # the schedule so far
    lanes: Mapping[str, Lanes] = field(default_factory=dict)  # by the id of each loop that is to be widened
    placed: Mapping[str, tuple[Placing, ...]] = field(default_factory=dict)  # by the id of each loop that they name
    scratch: Mapping[Buffer, tuple[Expr, ...]] = field(default_factory=dict)  # steps' buffers, with the extents in use
    write_only: frozenset[Buffer] = frozenset()  # outputs that one statement stores to, and none reads
    copied: int = 0  # operations that steps have duplicated
    dots: frozenset[Opcode] = frozenset()  # the dot products that its vector code has
    known_facts: Facts | None = None
    # Each pass's name and result. Passes add to it only if it was started, since it keeps every kernel alive.
    history: tuple[tuple[str, "Program"], ...] = field(default=(), repr=False, compare=False)

    @property
    def strict(self) -> bool:
        return self.options.math == "strict"

    @property
    def ranges(self) -> Ranges:
        return Ranges(frozenset(self.kernel.sizes))

    def with_body(self, body: Block) -> "Program":
        """Facts are worked out again, unless nothing has changed."""
        return (
            self
            if body == self.kernel.body
            else replace(self, kernel=replace(self.kernel, body=body), known_facts=None)
        )

    @property
    def typical(self) -> dict[Var, Expr]:
        """The values of the integer arguments to plan for."""
        integers = (var for var in (*self.kernel.sizes, *self.kernel.scalars) if var.type.is_integer)
        return {var: build.const(self.options.sizes.get(var.name, TYPICAL_SIZE), var.type) for var in integers}

    def standing_for(self, loop: For | While) -> Var | None:
        """The variable of the loop that does a source loop's work. A `while` that stayed one has none."""
        var = loop.var if isinstance(loop, For) else self.counted.get(loop.label)
        while var and var in self.fused:
            var = self.fused[var]
        return var

    def noting(self, *notes: Note) -> "Program":
        return self.changed(log=(*self.log, *notes))

    def changed(self, **fields: Any) -> "Program":
        """For fields other than the kernel: the facts are kept."""
        return replace(self, known_facts=self.__dict__.get("facts", self.known_facts), **fields)

    @cached_property
    def facts(self) -> Facts:
        return self.known_facts or Facts(self.kernel.body, self.kernel.sizes, self.promises, self.strict)

    @cached_property
    def entry_checks(self) -> tuple[Check, ...]:
        """`first_checks`, then one for each pair of dense buffers that must not overlap: there may be very many."""
        return *self.first_checks, *entry.dense_checks(self.kernel, self.outputs, self.in_place)
