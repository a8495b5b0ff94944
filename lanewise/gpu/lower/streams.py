"""Streams: the addresses that a loop is sure to walk, which can be moved ahead of time and several elements at once."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from lanewise import ir
from lanewise.analysis.access import Access, address, stride
from lanewise.analysis.polynomial import Polynomial
from lanewise.gpu.atomics import atomic_code
from lanewise.gpu.lower.builder import SLICE_ALIGNMENT, Builder
from lanewise.gpu.lower.context import Context
from lanewise.gpu.plan import Narrowing
from lanewise.ir import build, walk
from lanewise.ir.walk import exits
from lanewise.status import Status

_MOST_STREAMS = 24
_MOST_PLACES = 32  # in one written buffer, which are compared in pairs


@dataclass(eq=False)
class Stream:
    """`members` are the accesses, as `place` gives them, that all touch the element of `access` in each iteration."""

    access: Access
    loop: ir.For
    members: set[Hashable] = field(default_factory=set)
    loaded: bool = False
    last_store: tuple[Access, ir.For] | None = None
    width: int = 1
    narrowing: Narrowing | None = None
    guard: ir.Expr = build.TRUE


def place(access: Access) -> Hashable:
    return access.buffer, access.indices


def walk_of(
    access: Access, var: ir.Var, changing: Collection[ir.Var], written: Collection[ir.Buffer]
) -> Hashable | None:
    """What identifies the addresses that an access takes as `var` runs, if they are evenly spaced."""
    if stride(access, var, changing) in (None, build.ZERO):
        return None
    parts = address(access).split(var)
    assert parts
    inner = walk.subexpressions(*access.indices)
    if any(isinstance(part, ir.Load) and part.buffer.root in written for part in inner):
        return None
    return parts


def find_streams(
    builder: Builder, parts: Sequence[tuple[ir.For | None, ir.Block]], changing: Collection[ir.Var], widest: int
) -> list[Stream]:
    """The streams of blocks that run one after another, each in its loop or in none. The loops have equal bounds.

    An address that reads a `changing` variable is no stream.
    """
    survey = _Survey(builder, [stmt for _, block in parts for stmt in block], changing)
    touched: set[Hashable] = set()
    stored: set[Hashable] = set()
    for loop, block in parts:
        survey.loop, survey.certain = loop, True
        survey.block(block, touched, stored)
    tangled = survey.tangled()
    chosen = [
        (key, each) for key, each in survey.streams.items() if key in touched and each.access.buffer.root not in tangled
    ]
    for key, each in chosen:
        each.loaded |= key not in stored
    streams = [each for _, each in chosen if each.members.isdisjoint(survey.checked)][:_MOST_STREAMS]
    held = {each.access.buffer.root for each in streams}
    for a, b in survey.reordered:
        if a in held or b in held:
            builder.guards[build.ne(ir.Address(a), ir.Address(b))] = None
    for each in streams:
        _widen(builder, each, min(widest, builder.width))
    return streams


class _Survey:
    def __init__(self, builder: Builder, block: Sequence[ir.Stmt], changing: Collection[ir.Var]) -> None:
        self.builder, self.changing = builder, changing
        self.written = builder.context.with_partners(walk.stored_in(block))
        self.own = {stmt.buffer for stmt in walk.statements(block) if isinstance(stmt, ir.Define)} | {*builder.shared}
        self.loop: ir.For | None = None
        self.certain = True  # no `continue` has been passed
        self.streams: dict[Hashable, Stream] = {}
        self.places: dict[ir.Buffer, dict[Hashable, tuple[Access, Hashable | None]]] = defaultdict(dict)
        self.stores: dict[ir.Buffer, None] = {}
        self.reordered: dict[tuple[ir.Buffer, ir.Buffer], None] = {}  # would go wrong if they were one array
        self.checked: set[Hashable] = set()  # safe only after a check in the loop
        self._indices_checked: set[ir.Expr] = set()
        self._views_checked = False

    def block(self, block: ir.Block, touched: set[Hashable], stored: set[Hashable]) -> None:
        """Adds to the keys that every path has touched, and that every path has stored."""
        for stmt in block:
            for operand in walk.operands(stmt):
                self._expression(operand, touched, stored)
            if isinstance(stmt, ir.Store):
                self._access(stmt, touched, stored)
            elif isinstance(stmt, ir.Check):
                casts = (part for part in walk.subexpressions(stmt.condition) if part.type == ir.U64)
                self._indices_checked.update(operand for cast in casts for operand in walk.operands(cast))
                self._views_checked |= stmt.status is not Status.BAD_INDEX
            if isinstance(stmt, ir.For | ir.While):  # its stores come before its next iteration's loads
                self.stores.update(
                    {each.buffer.root: None for each in walk.statements(stmt.body) if isinstance(each, ir.Store)}
                )
            ends = [(set(touched), set(stored)) for _ in walk.blocks(stmt)]
            for inner, end in zip(walk.blocks(stmt), ends, strict=True):
                self.block(inner, *end)
            self.certain &= not exits((stmt,), ir.Continue)
            if isinstance(stmt, ir.If) and self.certain:
                touched |= ends[0][0] & ends[1][0]
                stored |= ends[0][1] & ends[1][1]

    def _expression(self, expr: ir.Expr, touched: set[Hashable], stored: set[Hashable]) -> None:
        if isinstance(expr, ir.Select):
            self._expression(expr.condition, touched, stored)
            then, otherwise = set[Hashable](), set[Hashable]()
            self._expression(expr.then, then, stored)
            self._expression(expr.otherwise, otherwise, stored)
            touched |= then & otherwise
            return
        for operand in walk.operands(expr):
            self._expression(operand, touched, stored)
        if isinstance(expr, ir.Load):
            self._access(expr, touched, stored)

    def _access(self, access: Access, touched: set[Hashable], stored: set[Hashable]) -> None:
        root, loop = access.buffer.root, self.loop
        if root in self.own:
            return
        partners = self.builder.context.partners[root]
        self.reordered.update({(other, root): None for other in self.stores if other in partners})
        if isinstance(access, ir.Store):
            self.stores[root] = None
        is_movable = not atomic_code(access)
        addresses = walk_of(access, loop.var, self.changing, self.written) if loop and is_movable else None
        key = addresses and (root, addresses)
        self.places[root][place(access)] = access, key
        if not (loop and key):
            return
        stream = self.streams.setdefault(key, Stream(access, loop))
        stream.members.add(place(access))
        if self._is_checked(access):
            self.checked.add(place(access))
        if isinstance(access, ir.Store):
            stream.last_store = access, loop
        else:
            stream.loaded |= key not in stored
        if self.certain:
            touched.add(key)
            stored.update([key] if isinstance(access, ir.Store) else [])

    def _is_checked(self, access: Access) -> bool:
        if not self._indices_checked and not self._views_checked:
            return False
        loads = walk.loads(*access.indices)
        inner = any(map(self._is_checked, loads))
        return (
            inner
            or (self._views_checked and bool(access.buffer.origin))
            or not self._indices_checked.isdisjoint(access.indices)
        )

    def tangled(self) -> set[ir.Buffer]:
        """The buffers in which a store might touch what another access does, so that their order matters."""
        found = {root for root in self.stores if not _are_apart(list(self.places[root].values()))}
        if self.builder.width == 1:  # the last variant cannot assume that arrays differ
            found.update(root for pair in self.reordered for root in pair)
        return found


def _are_apart(places: Sequence[tuple[Access, Hashable | None]]) -> bool:
    def differ(a: Access, b: Access) -> bool:
        gaps = ((Polynomial.of(x) - Polynomial.of(y)).constant for x, y in zip(a.indices, b.indices, strict=False))
        return a.buffer is b.buffer and any(gaps)

    pairs = combinations(places, 2)
    return len(places) <= _MOST_PLACES and all(key == other or differ(a, b) for (a, key), (b, other) in pairs)


def _widen(builder: Builder, stream: Stream, widest: int) -> None:
    """Picks the widest access that the device has and that the addresses can be aligned for."""
    access, loop = stream.access, stream.loop
    if stride(access, loop.var) != build.ONE or loop.step != 1:
        stream.narrowing = "strided"
        return
    align(builder, stream, min(widest, builder.device.stream_width(access, loop, stream.last_store is not None)))


def align(builder: Builder, stream: Stream, width: int) -> None:
    """Gives a contiguous stream the most of `width` that its addresses can be aligned for, and guards the variant."""
    access, loop, device = stream.access, stream.loop, builder.device
    root, stored = access.buffer.root, stream.last_store is not None
    parts = address(access).split(loop.var)
    assert parts
    first = parts[1] + Polynomial.of(loop.start)
    promise = root.align or (0 if root in builder.context.program.kernel.buffers else SLICE_ALIGNMENT)
    while width > 1:
        alignment = device.alignment(root.dtype, width, stored)
        pitches = pitch_conditions(builder.context, first, max(alignment // root.dtype.itemsize, 1))
        if pitches is not None and not 0 < promise < alignment:
            based = [] if promise else [build.eq(build.mod(ir.Address(root), alignment), 0)]
            stream.width, stream.guard = width, build.all_of([*based, *pitches])
            builder.guards.update(dict.fromkeys([*based, *pitches]))
            return
        stream.narrowing = "offset" if pitches is None else "promise"
        width //= 2


def pitch_conditions(context: Context, first: Polynomial, multiple: int) -> Iterable[ir.Expr] | None:
    """What the arguments must satisfy for `first` to be a multiple, whatever the other variables are.

    The conditions all hold when the sizes are multiples themselves, so no two streams can ask for opposite things.
    """
    pitches: dict[Hashable, Polynomial] = defaultdict(lambda: Polynomial.of(0))
    for monomial, factor in first.terms.items():
        if factor % multiple:
            fixed = tuple(atom for atom in monomial if context.is_fixed(atom))
            if not fixed:
                return None
            pitches[tuple(atom for atom in monomial if atom not in fixed)] += Polynomial({fixed: factor})
    return list(dict.fromkeys(build.eq(build.mod(pitch.expr(), multiple), 0) for pitch in pitches.values()))
