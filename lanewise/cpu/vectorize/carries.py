"""Variables that pass from lane to lane: the value of the iteration before, or a scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from lanewise.analysis.lockstep import Carry
from lanewise.analysis.reductions import COMBINERS, Kind, identity_of
from lanewise.cpu.vectorize.widen import Tail, wide
from lanewise.ir import I64, Assign, Block, Expr, If, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.vectors import SEGMENT_BYTES, any_lane, extract, shuffle, splat


@dataclass(frozen=True)
class Prelude:
    """A carry's slice, on variables of its own. It leaves the iteration's term in `term`."""

    carry: Carry
    term: Var
    block: Block


def prelude_of(code: Code, carry: Carry) -> Prelude:
    var, block = carry.var, carry.slice.block
    names = {each: code.fresh(each.name, each.type) for each in walk.assigned_in(block)}
    copies = (Assign(name, each) for each, name in names.items() if each in carry.slice.inputs and each != var)
    start = [Assign(names[var], identity_of(carry.fold, var.type))] if carry.fold else []
    return Prelude(carry, names[var], (*start, *copies, *walk.renamed(block, names)))


def emit_carries(
    code: Code, preludes: Sequence[Prelude], lanes: int, tail: Tail | None, widen: Callable[[Block, list[Var]], None]
) -> None:
    """Gives each lane of the variables what it starts its iteration with. The scalars get what the last lane leaves."""
    last = build.cast(build.sub(tail.count, 1), I64) if tail else lanes - 1
    for at, prelude in enumerate(preludes):
        var, fold, terms = prelude.carry.var, prelude.carry.fold, wide(prelude.term, lanes)
        code.emit(Assign(terms, build.const(0, terms.type)))
        widen(prelude.block, [*(each.carry.var for each in preludes[:at]), prelude.term])
        if fold is None:
            code.emit(Assign(wide(var, lanes), _shifted(terms, splat(var, lanes))), Assign(var, extract(terms, last)))
            continue
        scan = code.capture(partial(_scan, code, var, fold, terms, last))
        if fold in ("min", "max"):  # a new extreme is rare
            start = splat(var, lanes)
            is_kept = (build.le if fold == "max" else build.ge)(terms, start)
            scan = (Assign(wide(var, lanes), start), If(any_lane(build.negation(is_kept)), scan, rare=True))
        code.emit(*scan)


def _scan(code: Code, var: Var, fold: Kind, terms: Expr, last: Expr | int) -> None:
    lanes = terms.type.lanes
    combiner, identity, totals = COMBINERS[fold], splat(identity_of(fold, var.type), lanes), terms
    for picks in _scan_picks(lanes, SEGMENT_BYTES // var.type.itemsize):
        totals = code.let("scan", build.op(combiner, totals, shuffle(totals, picks, identity)))
    before = build.sub(totals, terms) if fold == "sum" else _shifted(totals, identity)
    code.emit(Assign(wide(var, lanes), build.op(combiner, splat(var, lanes), before)))
    code.emit(Assign(var, build.op(combiner, var, extract(totals, last))))


def _shifted(vector: Expr, first: Expr) -> Expr:
    """Each lane gets the value of the one before."""
    lanes = vector.type.lanes
    return shuffle(first, range(lanes - 1, 2 * lanes - 1), vector)


def _scan_picks(lanes: int, segment: int) -> list[list[int]]:
    """The lanes that each round adds: shifts within segments, then the totals of segments. Others add the identity."""
    rounds = []
    for size in (1 << power for power in range(lanes.bit_length() - 1)):
        if size < segment:
            rounds.append([lane - size if lane % segment >= size else lanes + lane for lane in range(lanes)])
        else:
            rounds.append([lane // size * size - 1 if lane & size else lanes + lane for lane in range(lanes)])
    return rounds
