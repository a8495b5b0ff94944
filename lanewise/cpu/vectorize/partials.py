"""Reductions in pieces: a partial result in each lane or thread, and the merging of them into the whole."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from lanewise.analysis.reductions import COMBINERS, Reduction
from lanewise.cpu.peephole.masks import IntegerMasks, as_integers
from lanewise.cpu.vectorize.dots import DotSum
from lanewise.cpu.vectorize.widen import wide
from lanewise.ir import I32, I64, Assign, Block, Expr, For, If, Load, Opcode, Type, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.loops import advanced
from lanewise.ir.vectors import SEGMENT_BYTES, any_lane, extract, ramp, shuffle, splat
from lanewise.ir.walk import after_updates

# Positions are i32, so that they take no more registers than the values do. A longer loop runs in blocks.
LONGEST_TRACKED = 1 << 30
_NEVER = -LONGEST_TRACKED
_TOGETHER = SEGMENT_BYTES // I32.itemsize


def fold_lanes(code: Code, vector: Expr, combiner: Opcode, lanes: int = 1) -> Expr:
    """Combines the halves of a vector until `lanes` are left."""
    if vector.type.is_bool and combiner is Opcode.OR and lanes == 1:
        return any_lane(vector)
    while (half := vector.type.lanes // 2) >= lanes:
        whole = code.let("folding", vector)
        vector = (
            build.op(combiner, shuffle(whole, range(half)), shuffle(whole, range(half, 2 * half)))
            if half > 1
            else (build.op(combiner, extract(whole, 0), extract(whole, 1)))
        )
    return vector


def fold_together(code: Code, vectors: Sequence[Expr], combiner: Opcode) -> Expr:
    """As many vectors as a segment has lanes, each folded into one of those. They share the shuffles."""
    size, lanes = len(vectors), vectors[0].type.lanes
    evens = [start + side + at for start in range(0, lanes, size) for side in (0, lanes) for at in range(0, size, 2)]
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        halves = ((shuffle(a, evens, b), shuffle(a, [at + 1 for at in evens], b)) for a, b in pairs)
        vectors = [code.let("folding", build.op(combiner, *each)) for each in halves]
    return code.let("folded", fold_lanes(code, vectors[0], combiner, size))


def any_in_lanes(code: Code, mask: Expr, element: Type, lanes: int) -> Expr:
    """Fewer lanes, with one set if any was. As integers that fill a register, or LLVM would pack them into bytes."""
    return build.lt(fold_lanes(code, as_integers(mask, element), Opcode.OR, lanes), 0)


class LanePartials:
    """The accumulators of a vector loop. `body` is the loop's, with what it takes to tell which lane wins a choice.

    `packed` are the folds that are held in so few lanes, and `mask` the integer of which a register holds the width.
    The body sets only the operands of `dots`, which are packed too.
    """

    def __init__(
        self,
        code: Code,
        loop: For,
        body: Block,
        reductions: Sequence[Reduction],
        packed: Mapping[Var, int],
        mask: Type,
        dots: Mapping[Var, DotSum],
    ) -> None:
        self.code, self.loop, self.packed, self.mask = code, loop, packed, mask
        self.dots, self.operands = dots, list(dict.fromkeys(x for each in dots.values() for x in each.operands))
        self.folds = [reduction for reduction in reductions if reduction.kind in COMBINERS]
        self.choices = {code.fresh("position", I32): r for r in reductions if r.kind not in COMBINERS}
        self.stamp = code.fresh("stamp", I32)
        self.recomputed: dict[Var, Expr] = {}
        changing = walk.assigned_in(body)
        for position, reduction in self.choices.items():
            body = after_updates(body, reduction.var, Assign(position, self.stamp))
            for var in reduction.payload if reduction.beats else reduction.variables:
                # An unrolled loop leaves several values, and the position does not say which it was.
                values = {s.value for s in walk.statements(body) if isinstance(s, Assign) and s.target == var}
                parts = walk.subexpressions(*values)
                if len(values) == 1 and not any(isinstance(part, Load) or part in changing for part in parts):
                    self.recomputed[var] = values.pop()
        self.body = body

    @property
    def state(self) -> list[Var]:
        chosen = [var for r in self.choices.values() for var in r.variables if var not in self.recomputed]
        return [*(r.var for r in self.folds if r.var not in self.dots), *self.operands, *chosen, *self.choices]

    def start_folds(self, lanes: int) -> None:
        for r in self.folds:
            holder = self._holder(r.var, lanes)
            start = build.const(0, holder.type) if self._is_flag(r.var) else splat(r.identity, holder.type.lanes)
            self.code.emit(Assign(holder, start))

    def _is_flag(self, var: Var) -> bool:
        return var.type.is_bool and var in self.packed

    def _holder(self, var: Var, lanes: int) -> Var:
        held, element = self.packed.get(var), self.mask if self._is_flag(var) else var.type
        return Var(f"{var.name}.packed{held}", element.widened(held)) if held else wide(var, lanes)

    @contextmanager
    def packing(self, lanes: int, masked: bool) -> Iterator[None]:
        """Around a pass through the body, whose terms for a packed fold are combined until they fit its lanes."""
        sums = [r for r in self.folds if r.var in self.packed]
        with self.code.diverted() as block:
            self.code.emit(
                *(Assign(wide(r.var, lanes), splat(r.identity, lanes)) for r in sums if r.var not in self.dots)
            )
            self.code.emit(*(Assign(wide(x, lanes), build.const(0, x.type.widened(lanes))) for x in self.operands))
            yield
        has_flags = not masked and any(self._is_flag(r.var) for r in sums)
        masks = IntegerMasks(tuple(block), self.mask) if has_flags else None
        self.code.emit(*(masks.block if masks else block))
        shared: dict[Expr, Expr] = {}
        for r in sums:
            terms: Expr = wide(r.var, lanes)
            if self._is_flag(r.var):
                terms = masks.twins[wide(r.var, lanes)] if masks else as_integers(terms, self.mask)
            elif r.var in self.dots:
                terms = self.dots[r.var].terms(self.code, r.var.type, lanes, shared)
            holder, combiner = self._holder(r.var, lanes), COMBINERS[r.kind]
            terms = fold_lanes(self.code, terms, combiner, holder.type.lanes)
            self.code.emit(Assign(holder, build.op(combiner, holder, terms)))

    def narrow_folds(self, lanes: int, fewer: int) -> None:
        for r in (r for r in self.folds if fewer < lanes and r.var not in self.packed):
            self.code.emit(
                Assign(wide(r.var, fewer), fold_lanes(self.code, wide(r.var, lanes), COMBINERS[r.kind], fewer))
            )

    def finish_folds(self, lanes: int) -> None:
        alike: dict[tuple[Opcode, Type], list[tuple[Var, Expr]]] = defaultdict(list)
        for r in self.folds:
            holder = self._holder(r.var, lanes)
            parts = build.lt(holder, 0) if self._is_flag(r.var) else holder
            alike[COMBINERS[r.kind], parts.type].append((r.var, parts))
        for (combiner, type_), left in alike.items():
            while type_.bits == I32.bits and min(len(left), type_.lanes) >= _TOGETHER:
                group, left = left[:_TOGETHER], left[_TOGETHER:]
                folded = fold_together(self.code, [parts for _, parts in group], combiner)
                for at, (var, _) in enumerate(group):
                    self.code.emit(Assign(var, build.op(combiner, var, extract(folded, at))))
            for var, parts in left:
                self.code.emit(Assign(var, build.op(combiner, var, fold_lanes(self.code, parts, combiner))))

    def start_choices(self, lanes: int) -> None:
        for position, reduction in self.choices.items():
            self.code.emit(Assign(wide(position, lanes), build.const(_NEVER, I32.widened(lanes))))
            for var in reduction.variables:
                start = var if var == reduction.var and reduction.beats else build.const(0, var.type)
                self.code.emit(Assign(wide(var, lanes), splat(start, lanes)))

    def mark(self, iterations: Expr) -> None:
        """Starts a pass through the body, whose first lane is so many iterations into the loop."""
        if self.choices:
            self.code.emit(Assign(self.stamp, build.cast(iterations, I32)))

    def finish_choices(self, loop: For, lanes: int) -> None:
        code = self.code
        for position, reduction in self.choices.items():
            places = code.let("places", build.add(wide(position, lanes), ramp(lanes, 1, I32)))
            contending = build.ge(places, 0)
            if reduction.beats:
                values = wide(reduction.var, lanes)
                best = fold_lanes(code, values, Opcode.MAX if reduction.kind == "argmax" else Opcode.MIN)
                contending = build.op(Opcode.AND, contending, build.eq(values, splat(best, lanes)))
            first_wins = reduction.beats in (Opcode.GT, Opcode.LT)
            nobody = I32.highest if first_wins else _NEVER
            contenders = build.select(contending, places, build.const(nobody, places.type))
            winner = code.let(
                "winner", build.cast(fold_lanes(code, contenders, Opcode.MIN if first_wins else Opcode.MAX), I64)
            )
            lane, iteration = build.binary(Opcode.AND, winner, lanes - 1), {self.loop.var: advanced(loop, winner)}
            taken = (
                Assign(var, walk.substitute(self.recomputed[var], iteration))
                if var in self.recomputed
                else Assign(var, extract(wide(var, lanes), lane))
                for var in reduction.variables
            )
            code.emit(If(build.ne(winner, nobody), tuple(taken)))
