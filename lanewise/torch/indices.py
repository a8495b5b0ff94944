"""Index arithmetic. A reshape divides, and the division should vanish wherever the layout allows."""

from collections.abc import Callable, Sequence

from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import Expr, Op, Opcode, build, walk
from lanewise.specializer.code.ranges import simplified

Index = Sequence[Expr]


def are_equal(a: Expr, b: Expr) -> bool:
    return a == b or Polynomial.of(a) == Polynomial.of(b)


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
