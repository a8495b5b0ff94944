"""Stores whose elements take turns in memory, such as a pixel's channels, are written as whole vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lanewise.analysis.access import address
from lanewise.analysis.polynomial import Polynomial
from lanewise.cpu.vectorize.memory import strided_store
from lanewise.ir import Const, Expr, Load, Op, Opcode, Select, Store, Var, walk
from lanewise.ir.builder import Code
from lanewise.ir.layouts import offset_by
from lanewise.ir.signatures import VECTOR_OPCODES
from lanewise.ir.vectors import shuffle

_MOST_TRACED = 64  # operations of one value


@dataclass
class Origins:
    """Where vector variables got their values, for as long as working them out again would give the same."""

    computed: dict[Var, Expr] = field(default_factory=dict)
    strided: dict[Expr, tuple[Load, int]] = field(default_factory=dict)  # the first lane's load, and the stride
    _read: set[Var] = field(default_factory=set)

    def assign(self, var: Var, value: Expr) -> None:
        inputs = walk.variables(value)
        if var in self._read or var in inputs:
            self.forget()
        if var not in inputs:
            self.computed[var] = value
            self._read |= inputs

    def load(self, vector: Expr, first: Load, step: int) -> None:
        self.strided[vector] = first, step
        self._read |= walk.variables(first)

    def forget(self) -> None:
        self.computed, self.strided, self._read = {}, {}, set()


@dataclass
class StoreGroup:
    """Stores with one small stride, held back in the hope that together they cover whole vectors."""

    step: int
    stores: list[Store]

    def takes(self, store: Store) -> bool:
        """Whether a store with the group's stride fills one of its gaps."""
        gap = (address(store) - address(self.stores[0])).constant
        taken = list(map(self._place, self.stores))
        fits = gap is not None and gap not in taken and max(*taken, gap) - min(*taken, gap) < self.step
        return fits and store.buffer is self.stores[0].buffer

    def _place(self, store: Store) -> int:
        return (address(store) - address(self.stores[0])).constant or 0

    def write(self, code: Code, origins: Origins) -> None:
        if len(self.stores) < self.step:
            for store in self.stores:
                strided_store(code, store, Polynomial.of(self.step))
            return
        stores = sorted(self.stores, key=self._place)
        lanes, first, values = stores[0].value.type.lanes, stores[0], [store.value for store in stores]
        pieces = []
        for start in range(0, lanes * self.step, lanes):
            sources = [divmod(at, self.step) for at in range(start, start + lanes)]
            piece = (None if first.mask else _Piece(sources, origins).of(values)) or _interleaved(values, sources)
            mask = first.mask and shuffle(first.mask, [lane for lane, _ in sources])
            pieces.append(replace(first, value=code.let("piece", piece), offset=offset_by(first, start), mask=mask))
        code.emit(*pieces)


def _interleaved(values: Sequence[Expr], sources: Sequence[tuple[int, int]]) -> Expr:
    """Each of `sources` is a lane, and the place of a vector among the values."""
    lanes, (first, *others) = len(sources), dict.fromkeys(values[member] for _, member in sources)
    piece, places = first, [lane for lane, _ in sources]
    for value in others:
        pairs = zip(sources, places, strict=True)
        picks = [lanes + lane if values[member] == value else place for (lane, member), place in pairs]
        piece, places = shuffle(piece, picks, value), list(range(lanes))
    return piece if others else shuffle(first, places)


@dataclass
class _Piece:
    """Where a group's values are all worked out alike, does that on the elements as they lie in memory.

    y[2 * i] = x[2 * i] * a; y[2 * i + 1] = x[2 * i + 1] * b      ->      y[k : k + 8] = x[k : k + 8] * (a, b, a, ...)
    """

    sources: Sequence[tuple[int, int]]
    origins: Origins
    operations: int = 0
    shuffled: int = 0  # operands that are interleaved after all

    def of(self, values: Sequence[Expr]) -> Expr | None:
        """None where interleaving the results takes fewer shuffles."""
        piece = self._of(values)
        return piece if self.shuffled <= 1 and self.operations <= _MOST_TRACED else None

    def _of(self, values: Sequence[Expr]) -> Expr:
        self.operations += 1
        traced = list(map(self._traced, values))
        first, is_one = traced[0], len(set(values)) == 1
        if all(isinstance(each, Const) or (isinstance(each, Op) and each.code is Opcode.SPLAT) for each in traced):
            is_uniform = len(set(traced)) == 1 and not (isinstance(first, Const) and isinstance(first.value, tuple))
            return first if is_uniform else _interleaved(traced, self.sources)
        if loaded := self._loaded(traced):
            return loaded
        is_cast = isinstance(first, Op) and first.code is Opcode.CAST
        if (
            (is_cast or not is_one)
            and self.operations <= _MOST_TRACED
            and len(set(map(_form, traced))) == 1
            and _form(first)
        ):
            operands = iter([self._of(column) for column in zip(*map(walk.operands, traced), strict=True)])
            return walk.map_operands(first, lambda _: next(operands))
        if self.operations <= _MOST_TRACED and {_form(each) for each in traced} == _sum_and_difference(first):
            a, b = (self._of(column) for column in zip(*map(walk.operands, traced), strict=True))
            both = [Op(each.code, (a, b), a.type) for each in traced if isinstance(each, Op)]
            return _interleaved(both, [(lane, member) for lane, (_, member) in enumerate(self.sources)])
        self.shuffled += 1
        return _interleaved(values, self.sources)

    def _traced(self, value: Expr) -> Expr:
        while isinstance(value, Var) and value in self.origins.computed:
            value = self.origins.computed[value]
        return value

    def _loaded(self, values: Sequence[Expr]) -> Expr | None:
        """The piece as a shuffle of memory. It reads nothing outside the span that the strided loads did."""
        found = [
            self.origins.strided[each] for each in values if isinstance(each, Var) and each in self.origins.strided
        ]
        if len(found) < len(values) or {(load.buffer, step) for load, step in found} != {
            (found[0][0].buffer, len(values))
        }:
            return None
        base, lanes = found[0][0], len(self.sources)
        gaps = [gap for load, _ in found if (gap := (address(load) - address(base)).constant) is not None]
        if len(gaps) < len(values):
            return None
        wanted = [lane * len(values) + gaps[member] for lane, member in self.sources]
        low = min(*wanted, max(gaps) + (lanes - 1) * len(values) + 1 - lanes)
        high = max(max(wanted) + 1 - lanes, low)
        if high - low > lanes:
            return None
        first, second = (replace(base, type=values[0].type, offset=offset_by(base, start)) for start in (low, high))
        picks = [at - low if at - low < lanes else lanes + at - high for at in wanted]
        return shuffle(first, picks, second if high > low else None)


def _sum_and_difference(value: Expr) -> set[tuple[object, ...] | None]:
    """The forms of a complex product's parts, or a butterfly's. Both are worked out, and each lane takes one."""
    return {(code, value.type, value.type) for code in (Opcode.ADD, Opcode.SUB)}


def _form(value: Expr) -> tuple[object, ...] | None:
    """What two values must share for one operation on vectors to stand for both."""
    types = [operand.type for operand in walk.operands(value)]
    if any(type_.lanes != value.type.lanes for type_ in types):
        return None
    if isinstance(value, Op) and value.code not in VECTOR_OPCODES:
        return value.code, *types
    return (Select,) if isinstance(value, Select) else None
