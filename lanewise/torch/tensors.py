"""A graph's tensors, each as a formula for one element, and the loop nests that the formulas are written into.

Reading an element only reserves a place for it, in the outermost loop where its index is known. What goes there, a
load or the formula itself, is settled later, when all the reads of that tensor are known.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from lanewise.frontend.intervals import Interval
from lanewise.ir import F32, I64, Buffer, Const, Expr, Load, Type, Var, build, walk
from lanewise.specializer.code.builder import Builder, Care
from lanewise.specializer.code.ranges import simplified
from lanewise.specializer.code.tree import Allocate, Block, Group, Loop, Place
from lanewise.specializer.numpy.scalars import cast
from lanewise.torch.indices import Index, address
from lanewise.torch.sizes import Sizes

Element = Callable[["Nest", Index], Expr]

_NOWHERE = Place("", 0, 0, "")


def computed(type_: Type) -> Type:
    """The type in which elements of this type are held while they are worked on."""
    return F32 if type_.is_storage else type_


class Kind(Enum):
    GIVEN = auto()  # an input, or what PyTorch computed
    VIEW = auto()  # only another way to index its operand
    POINTWISE = auto()
    REDUCTION = auto()
    PRODUCT = auto()  # a reduction that has to be its kernel's whole nest
    WHOLE = auto()  # has no formula, and writes all of its elements itself


@dataclass(eq=False)
class Tensor:
    kind: Kind
    shape: tuple[Expr, ...]
    type: Type
    order: tuple[int, ...]  # the axes of the layout that suits it, from the slowest
    node: Any  # of the graph
    element: Element | None = None
    write: Callable[[Nest], None] | None = None
    cost: int = 1  # of one element, in additions and loads, if nothing that it reads were stored
    is_static: bool = False  # the weights alone decide it
    reads_memory: bool = True
    is_checked: bool = False  # its formula checks a subscript
    is_stored: bool = False
    strides: tuple[Expr, ...] | None = None  # once it has memory
    name: str = ""  # the Python variable, if PyTorch sees it
    column: int | None = None  # of a product: the axis that the innermost loop has to run along
    terms: int = 0  # of a product: in each of its sums, at the traced sizes
    uses: list[Use] = field(default_factory=list)

    @property
    def size(self) -> Expr:
        return simplified(build.product(self.shape))

    @property
    def span(self) -> Expr:
        """How many elements of memory it reaches over."""
        assert self.strides is not None
        last = (build.mul(build.sub(extent, 1), step) for extent, step in zip(self.shape, self.strides, strict=True))
        return simplified(build.add(build.total(last), 1))


@dataclass(eq=False)
class Level:
    """The start of a loop's body or of a branch, where elements are read for the code in it."""

    sites: Block
    trips: int  # how often it runs, at the traced sizes
    guards: frozenset[Var] = frozenset()  # a read that depends on these is valid only in here


@dataclass(frozen=True)
class Use:
    nest: Nest
    levels: tuple[Level, ...]
    index: tuple[Expr, ...]
    var: Var
    site: Group


class Nest(Builder):
    """The kernel that stores one tensor."""

    def __init__(self, root: Tensor, sizes: Sizes) -> None:
        super().__init__(_NOWHERE, Care.USUAL)
        self.root, self.sizes = root, sizes
        self.ranges.intervals |= dict.fromkeys(sizes.naturals, Interval(0, 1 << 47))
        self.body = self.block
        self.levels: tuple[Level, ...] = (Level(self.reserve(), 1),)
        self.every_level = list(self.levels)
        self.own_loops: list[Loop] = []  # those over the root's elements
        self.innermost: Level | None = None  # the body of the last of them
        self.buffers: dict[Tensor, Buffer] = {}
        self.inlined: list[Tensor] = [root]
        self.renamed: dict[Var, Expr] = {}  # the variables of loops that were cut
        self.columns: Expr = build.ONE  # of all the panels, without the padding of the last
        self._panels: tuple[Expr, Expr] | None = None
        self._homes: dict[Var, Level] = {}
        self._read: dict[tuple[Tensor, tuple[Expr, ...], Level], Var] = {}

    @property
    def has_product(self) -> bool:
        return any(each.kind is Kind.PRODUCT for each in self.inlined)

    @contextmanager
    def _level(self, trips: int, guards: frozenset[Var] = frozenset()) -> Iterator[Level]:
        self.every_level.append(level := Level(self.reserve(), self.levels[-1].trips * trips, guards))
        with self.at((*self.levels, level), self.block):
            yield level

    @contextmanager
    def at(self, levels: tuple[Level, ...], block: Block) -> Iterator[None]:
        outer, self.levels = self.levels, levels
        try:
            with self.inside(block):
                yield
        finally:
            self.levels = outer

    @contextmanager
    def loop(self, stop: Expr, start: Expr = build.ZERO, hint: str = "i") -> Iterator[Var]:
        var = self.counter(hint, start, stop)
        loop = self.emit(Loop(self.place, var, (start, stop, build.ONE)))
        with self.inside(loop.body), self._level(max(self.sizes.hint(simplified(build.sub(stop, start))), 1)) as level:
            self._homes[var] = level
            yield var

    @contextmanager
    def loops(self, shape: Sequence[Expr], order: Sequence[int] | None = None) -> Iterator[list[Expr]]:
        index: list[Expr] = [build.ZERO] * len(shape)
        with ExitStack() as nest:
            for axis in range(len(shape)) if order is None else order:
                if shape[axis] != build.ONE:
                    index[axis] = nest.enter_context(self.loop(shape[axis]))
            yield index

    @contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        with super().when(condition), self._level(1, frozenset(walk.variables(condition))):
            yield

    def guarded(self, condition: Expr, then: Callable[[], Expr], otherwise: Expr) -> Expr:
        """A value whose reads are valid only where the condition holds."""
        if isinstance(condition, Const):
            return then() if condition.value else otherwise
        result = self.slot("value", otherwise.type)
        self.assign(result, otherwise)
        with self.when(condition):
            self.assign(result, then())
        return result

    def read(self, tensor: Tensor, index: Index) -> Expr:
        """The index may depend on loop variables, sizes and what other reads gave."""
        at = tuple(build.ZERO if extent == build.ONE else x for x, extent in zip(index, tensor.shape, strict=True))
        if tensor.kind is Kind.VIEW:
            assert tensor.element
            return tensor.element(self, at)
        used = walk.variables(*at)
        homes = {self._homes[var] for var in used if var in self._homes}
        depth = max((at for at, level in enumerate(self.levels) if level in homes or level.guards & used), default=0)
        level = self.levels[depth]
        if (key := (tensor, at, level)) not in self._read:
            self._read[key] = var = self.variable("x", computed(tensor.type))
            self._homes[var] = level
            level.sites.append(site := Group(self.place))
            tensor.uses.append(Use(self, self.levels[: depth + 1], at, var, site))
        return self._read[key]

    def cell(self, tensor: Tensor, index: Index) -> Load:
        if tensor not in self.buffers:
            name = self.name("out" if tensor is self.root else "in")
            self.buffers[tensor] = build.dense_buffer(name, tensor.type, [tensor.span])
        assert tensor.strides is not None
        return build.load(self.buffers[tensor], address(index, tensor.strides))

    def scratch(self, name: str, type_: Type, shape: Sequence[Expr]) -> Buffer:
        buffer = build.dense_buffer(self.name(name), type_, shape)
        self.emit(Allocate(self.place, buffer, build.dense_buffer("", type_, []), []))
        return buffer

    def store(self, index: Index, value: Expr) -> None:
        self.assign(self.cell(self.root, index), cast(value, self.root.type))

    def panels(self, width: int) -> tuple[Expr, Expr]:
        """Cuts the innermost loop into panels, and runs all the others inside each. Gives the panel and the column.

        for i:                      for p:
            for j: A(i, j)    ->        for i:
                                            for c in range(width): A(i, p * width + c)
        """
        if self._panels:
            return self._panels
        loop, extent = self.own_loops[-1], self.own_loops[-1].header[1]
        assert loop.var and self.innermost
        count = build.floordiv(build.add(extent, width - 1), width)
        panel, column = self.counter("p", build.ZERO, count), self.variable("c", I64)
        start = build.mul(panel, width)
        self.columns = extent
        self.renamed[loop.var] = build.add(start, column)
        loop.var, loop.header = column, (build.ZERO, build.const(width), build.ONE)
        self._homes[panel] = self._homes[column] = self.innermost
        self.body[1:] = [Loop(self.place, panel, (build.ZERO, count, build.ONE), self.body[1:])]
        self._panels = panel, column
        return self._panels
