"""Index arithmetic. A reshape divides, and the division should vanish wherever the layout allows."""

from collections import Counter
from collections.abc import Callable, Sequence

from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Expr, Op, Opcode, build, walk
from lanewise.specializer.code.ranges import Ranges, simplified

Index = Sequence[Expr]


def are_equal(a: Expr, b: Expr) -> bool:
    return a == b or Polynomial.of(a) == Polynomial.of(b)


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


def divisions(expr: Expr) -> int:
    return sum(isinstance(x, Op) and x.code in (Opcode.FLOORDIV, Opcode.MOD) for x in walk.subexpressions(expr))


def address(index: Index, strides: Sequence[Expr]) -> Expr:
    """With `i // n * n + i % n` put together again."""
    total = simplified(build.total(map(build.mul, index, strides)))
    for atom in Polynomial.of(total).atoms:
        if isinstance(atom, Op) and atom.code is Opcode.MOD and (parts := Polynomial.of(total).split(atom)):
            number, extent = atom.args
            spelled = Polynomial.of(number) - Polynomial.of(extent) * Polynomial.of(build.floordiv(number, extent))
            if divisions(joined := simplified((parts[0] * spelled + parts[1]).expr())) < divisions(total):
                return address([joined], [build.ONE])
    return total


def unravelled(ranges: Ranges, position: Expr, shape: Sequence[Expr]) -> list[Expr]:
    index: list[Expr] = []
    for extent in shape[:0:-1]:
        position, last = divided(ranges, position, extent)
        index.insert(0, last)
    return [position, *index] if shape else []


def groups(
    before: Sequence[Expr], after: Sequence[Expr], hint: Callable[[Expr], int]
) -> list[tuple[list[int], list[int]]]:
    """The runs of axes that a reshape turns into each other. Axes of extent 1 are in none."""
    pending = [[at for at, extent in enumerate(shape) if extent != build.ONE] for shape in (before, after)]
    found: list[tuple[list[int], list[int]]] = []
    run: tuple[list[int], list[int]] = [], []
    while any(pending):
        counts = [build.product(shape[at] for at in axes) for shape, axes in zip((before, after), run, strict=True)]
        side = not pending[0] or (bool(pending[1]) and hint(counts[1]) < hint(counts[0]))
        run[side].append(pending[side].pop(0))
        counts[side] = build.mul(counts[side], (before, after)[side][run[side][-1]])
        if are_equal(*counts) or not any(pending):
            found.append(run)
            run = [], []
    return found
