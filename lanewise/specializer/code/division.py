"""Divides positions into indices, with no division where the ranges show the result."""

from collections import Counter
from collections.abc import Sequence

from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Expr, build
from lanewise.specializer.code.ranges import Ranges, simplified


def divided(ranges: Ranges, index: Expr, extent: Expr) -> tuple[Expr, Expr]:
    """The quotient and the remainder: `(4 * i + j) // 4` is `i` where `j` is below 4."""
    divisor, whole, rest = Polynomial.of(extent), [], []
    for atoms, factor in Polynomial.of(index).terms.items():
        ((needed, count),) = divisor.terms.items() if len(divisor.terms) == 1 else [((extent,), 1)]
        if factor % count == 0 and not Counter(needed) - Counter(atoms):
            whole.append((tuple((Counter(atoms) - Counter(needed)).elements()), factor // count))
        else:
            rest.append((atoms, factor))
    quotient, left = Polynomial.collected(whole).expr(), simplified(Polynomial.collected(rest).expr())
    if ranges.is_natural(left):
        if ranges.at_most(build.add(left, 1), extent):
            return simplified(quotient), left
        return simplified(build.add(quotient, build.floordiv(left, extent))), build.mod(left, extent)
    return build.floordiv(index, extent), build.mod(index, extent)


def unravelled(ranges: Ranges, position: Expr, shape: Sequence[Expr]) -> list[Expr]:
    index: list[Expr] = []
    for extent in shape[:0:-1]:
        position, last = divided(ranges, position, extent)
        index.insert(0, last)
    return [position, *index] if shape else []
