"""Distance vectors in a pair of loops, for accesses whose subscripts differ by constants."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Expr, For, Var


class Vector(NamedTuple):
    """So many iterations of the outer and the inner loop. None is any number.

    It `is_exact` if the accesses do meet at such a distance, and not just may.
    """

    outer: int | None
    inner: int | None
    is_exact: bool


def linear(value: Polynomial, loops: Sequence[For], is_invariant: Callable[[Expr], bool]) -> tuple[int, ...] | None:
    """How far a subscript moves in one iteration of each loop, if nothing else changes it."""
    moving: Mapping[Expr, For] = {loop.var: loop for loop in loops}
    for term in value.terms:
        if not (all(map(is_invariant, term)) or (len(term) == 1 and isinstance(term[0], Var) and term[0] in moving)):
            return None
    return tuple(value.terms.get((loop.var,), 0) * loop.step for loop in loops)


def distance_vector(
    first: Sequence[Polynomial],
    second: Sequence[Polynomial],
    loops: Sequence[For],
    is_invariant: Callable[[Expr], bool],
    inner: int | None = None,
) -> Vector | None:
    """How long after `first` the subscripts `second` name the same element, or None if they never do.

    With `inner`, only that distance in the inner loop is looked at.
    """
    equations: list[tuple[int, int, int]] = []
    for a, b in zip(first, second, strict=True):
        gap, paces = (a - b).constant, linear(a, loops, is_invariant)
        if gap is not None and paces is not None:
            equations.append((paces[0], paces[1], gap))
    outer = None
    for down, across, gap in equations * 2:
        if down and outer is None and (inner is not None or not across):
            outer = (gap - across * (inner or 0)) // down
        elif across and inner is None and (outer is not None or not down):
            inner = (gap - down * (outer or 0)) // across
    settled = [each for each in equations if (outer is not None or not each[0]) and (inner is not None or not each[1])]
    if any(down * (outer or 0) + across * (inner or 0) != gap for down, across, gap in settled):
        return None
    return Vector(outer, inner, len(settled) == len(first))
