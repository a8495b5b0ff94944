"""Vector loads and stores for each access pattern."""

from dataclasses import replace

from lanewise.analysis.access import Access
from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import I32, Const, Expr, Load, Store, Type, build
from lanewise.ir.builder import Code
from lanewise.ir.layouts import offset_by
from lanewise.ir.vectors import extract, insert, ramp, shuffle, splat

# Up to this stride, reading whole vectors and shuffling beats reading lane by lane.
LARGEST_SHUFFLED = 4


def shuffles_under_condition(element: Type) -> bool:
    """Narrower elements have no masked load before AVX-512."""
    return element.itemsize >= 4


def _reversed(vector: Expr) -> Expr:
    return shuffle(vector, range(vector.type.lanes - 1, -1, -1))


def _spread(access: Access, stride: Polynomial, lanes: int) -> Expr:
    steps = (
        build.mul(ramp(lanes), splat(stride.expr(), lanes)) if stride.constant is None else ramp(lanes, stride.constant)
    )
    return build.add(splat(access.offset or build.ZERO, lanes), steps)


def strided_load(
    code: Code, load: Load, stride: Polynomial, lanes: int, mask: Expr | None, leading: Expr | None
) -> Expr:
    """`load` is the first lane's. Nothing is read outside the span from the first active lane to the last.

    If the mask has just so many `leading` lanes, those of the whole vectors that are shuffled cost less.
    """
    step, type_ = stride.constant, load.type.widened(lanes)
    if step == 1:
        return replace(load, type=type_, mask=mask)
    if step == -1:
        return _reversed(replace(load, type=type_, offset=offset_by(load, 1 - lanes), mask=mask and _reversed(mask)))
    if step and abs(step) <= LARGEST_SHUFFLED and (mask is None or leading or shuffles_under_condition(load.type)):
        return _shuffled_load(code, replace(load, type=type_), step, mask, leading)
    if mask is not None:
        return replace(load, type=type_, offset=_spread(load, stride, lanes), mask=mask)
    if step == 0:
        return splat(load, lanes)
    result: Expr = build.const(0, type_)
    distance = code.let("stride", stride.expr())
    for lane in range(lanes):
        element = replace(load, offset=offset_by(load, build.mul(distance, lane)))
        result = code.let("lanes", insert(result, lane, element))
    return result


def _shuffled_load(code: Code, load: Load, step: int, mask: Expr | None, leading: Expr | None) -> Expr:
    lanes = load.type.lanes
    wanted = [lane * step for lane in range(lanes)]
    low, end = min(wanted), max(wanted) + 1
    # The last piece is moved back to end at the last element, so that nothing past it is read.
    starts = [min(start, end - lanes) for start in range(low, end, lanes)]
    reach = leading and splat(code.let("reach", build.mul(build.sub(leading, 1), abs(step))), lanes)

    def piece(start: int) -> Expr:
        span = range(start, start + lanes)
        if reach:
            own: Expr | None = build.le(Const(tuple(map(abs, span)), I32.widened(lanes)), reach)
        else:
            own = mask and shuffle(mask, [lanes if at % step else at // step for at in span])
        return replace(load, offset=offset_by(load, start), mask=own)

    result = code.let("piece", piece(starts[0]))
    places = [at - low if at - low < lanes else 0 for at in wanted]
    for start in starts[1:]:
        picks = [
            lanes + at - start if start <= at < start + lanes else place
            for at, place in zip(wanted, places, strict=True)
        ]
        result, places = code.let("piece", shuffle(result, picks, piece(start))), list(range(lanes))
    return result


def strided_store(code: Code, store: Store, stride: Polynomial) -> None:
    """`store` has the first lane's address, and a vector for its value."""
    lanes = store.value.type.lanes
    if stride.constant == 1:
        code.emit(store)
    elif stride.constant == -1:
        mask = store.mask and _reversed(store.mask)
        code.emit(replace(store, value=_reversed(store.value), offset=offset_by(store, 1 - lanes), mask=mask))
    elif store.mask or stride.constant is None:
        code.emit(replace(store, offset=_spread(store, stride, lanes)))
    else:  # a scatter would work out in a vector the addresses that are constants here
        value = code.let("value", store.value)
        for lane in range(lanes):
            code.emit(replace(store, value=extract(value, lane), offset=offset_by(store, stride.constant * lane)))
