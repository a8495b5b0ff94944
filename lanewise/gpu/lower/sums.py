"""A thread's sums of a tile of a product. Long f32 sums settle into a second set, which keeps them accurate."""

from collections.abc import Callable, Iterable
from functools import partial

from lanewise import ir
from lanewise.analysis.reductions import LONGEST_CHAIN
from lanewise.gpu import host
from lanewise.gpu.lower.builder import Builder, unrolled, when
from lanewise.gpu.lower.products import Tile
from lanewise.ir import Opcode, build
from lanewise.passes.sums import settled

_OUTER, _INNER = ir.Var("outer.g", ir.I64), ir.Var("inner.g", ir.I64)
_SETTLING = "running", "total", "next"


def is_long(type_: ir.Type, terms: ir.Expr, chain: int = LONGEST_CHAIN) -> bool:
    """Whether a sum may have more than `chain` terms, and would drift."""
    known = build.integer_value(terms)
    return type_ == ir.F32 and (known is None or known > chain)


class Sums:
    """An array of `shape`, whose rows are vectors if `as_vectors`. Each addition to a sum brings it `terms` terms.

    The second set lies `in_memory` where it would take too many registers, and then only a long call touches it.
    """

    def __init__(
        self,
        builder: Builder,
        tile: Tile,
        shape: tuple[int, int],
        *,
        terms: int = 1,
        in_memory: bool = False,
        as_vectors: bool = False,
    ) -> None:
        self.shape, self._builder, self._zero, self._chain = shape, builder, tile.zero, terms * LONGEST_CHAIN
        type_ = tile.zero.type
        self.array = builder.array("sums", *((type_.widened(shape[1]), shape[0]) if as_vectors else (type_, *shape)))
        self._settled: ir.Buffer | None = None
        if is_long(type_, builder.context.trips(tile.product.depth), self._chain):
            self._settled = (builder.memory_array if in_memory else builder.array)("settled", type_, *shape)
        self._settles = build.gt(build.sub(tile.stop, tile.first), self._chain) if in_memory else build.TRUE

    def each(self, body: Callable[[ir.Expr, ir.Expr], Iterable[ir.Stmt]]) -> ir.Block:
        return unrolled(_OUTER, self.shape[0], lambda a: unrolled(_INNER, self.shape[1], lambda b: body(a, b)))

    def get(self, outer: ir.Expr, inner: ir.Expr) -> ir.Expr:
        if self.array.dtype.lanes == 1:
            return build.load(self.array, outer, inner)
        return ir.Op(Opcode.EXTRACT, (build.load(self.array, outer), inner), self._zero.type)

    def set(self, outer: ir.Expr, inner: ir.Expr, value: ir.Expr) -> ir.Stmt:
        if self.array.dtype.lanes == 1:
            return ir.Store(self.array, (outer, inner), value)
        return ir.Store(self.array, (outer,), build.op(Opcode.INSERT, build.load(self.array, outer), inner, value))

    def around(self, work: ir.Block) -> ir.Block:
        """Starts the sums, runs the work that adds to them, and leaves them whole."""
        start = (ir.Define(self.array, zeroed=False), *self.each(lambda a, b: (self.set(a, b, self._zero),)))
        if not (second := self._settled):
            return (*start, *work)
        clear = self.each(lambda a, b: (ir.Store(second, (a, b), self._zero),))
        merge = self.each(lambda a, b: (self.set(a, b, build.add(build.load(second, a, b), self.get(a, b))),))
        return (
            *start,
            ir.Define(second, zeroed=False),
            *when(self._settles, clear),
            *work,
            *when(self._settles, merge),
        )

    def settling(self, turn: ir.Expr, terms: int) -> ir.Block:
        """Starts a turn of a loop that adds so many terms in each."""
        if not (second := self._settled):
            return ()
        running, total, scratch = (self._builder.context.var(name, self._zero.type) for name in _SETTLING)
        totals = self._builder.array("totals", self._zero.type, self.shape[1])

        def settle(a: ir.Expr, b: ir.Expr) -> ir.Block:
            taken = ir.Assign(running, self.get(a, b)), ir.Assign(total, build.load(totals, b))
            return (*taken, *settled(running, total, scratch), self.set(a, b, running), ir.Store(second, (a, b), total))

        def row(a: ir.Expr) -> ir.Block:
            """Its loads come first, so that it waits for memory only once."""
            loads = unrolled(_INNER, self.shape[1], lambda b: (ir.Store(totals, (b,), build.load(second, a, b)),))
            return (ir.Define(totals, zeroed=False), *loads, *unrolled(_INNER, self.shape[1], partial(settle, a)))

        is_due = build.all_of([build.eq(host.rem(turn, self._chain // terms), 0), build.gt(turn, 0)])
        return when(is_due, unrolled(_OUTER, self.shape[0], row))
