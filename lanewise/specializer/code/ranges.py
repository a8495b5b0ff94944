"""Proves facts about indices and extents, so that slices need no clamps and subscripts no wrapping."""

from lanewise.analysis.polynomial import Polynomial
from lanewise.frontend.intervals import Interval, interval
from lanewise.ir import I64, Const, Expr, Op, Opcode, Select, Var, build, printer, walk

_MOST_STEPS = 8  # each replaces one term by a bound of it


def simplified(expr: Expr) -> Expr:
    """One spelling for each polynomial, so that equal extents compare equal."""
    terms = sorted(Polynomial.of(expr).terms.items(), key=lambda term: (term[1] < 0, not term[0], _spelling(term[0])))
    total: Expr = build.ZERO
    for atoms, factor in terms:
        if factor < 0 and total != build.ZERO:
            total = build.sub(total, build.mul(build.product(atoms), -factor))
        else:
            total = build.add(total, build.mul(build.product(atoms), factor))
    return total


def _spelling(atoms: tuple[Expr, ...]) -> list[str]:
    return [printer.expression(atom) for atom in atoms]


class Ranges:
    """Knows only of variables that keep their value, so a fact holds wherever its variables can be read."""

    def __init__(self) -> None:
        self.definitions: dict[Var, Expr] = {}
        self.intervals: dict[Var, Interval] = {}
        self.bounds: dict[Var, tuple[Expr, Expr]] = {}  # of loop variables, both included
        self.hopes: set[Var] = set()  # arguments that may be taken not to be negative
        self.assumed: set[Var] = set()  # those that a proof did take so

    def interval(self, expr: Expr) -> Interval:
        return interval(expr, self.intervals)

    def expanded(self, expr: Expr) -> Expr:
        """With each variable replaced by what it was set to."""
        return walk.substitute(expr, self.definitions)

    def difference(self, a: Expr, b: Expr) -> int | None:
        return (Polynomial.of(self.expanded(a)) - Polynomial.of(self.expanded(b))).constant

    def equal(self, a: Expr, b: Expr) -> bool:
        return a == b or self.difference(a, b) == 0

    def at_most(self, a: Expr, b: Expr) -> bool:
        return self.is_natural(build.sub(b, a))

    def is_natural(self, expr: Expr) -> bool:
        """Whether it is surely not negative."""
        polynomial = Polynomial.of(self.expanded(expr))
        used = self._proof(polynomial, _MOST_STEPS)
        self.assumed |= used or set()
        return used is not None

    def minimum(self, a: Expr, b: Expr) -> Expr:
        return a if self.at_most(a, b) else b if self.at_most(b, a) else build.minimum(a, b)

    def maximum(self, a: Expr, b: Expr) -> Expr:
        return b if self.at_most(a, b) else a if self.at_most(b, a) else build.maximum(a, b)

    def _proof(self, polynomial: Polynomial, steps: int) -> set[Var] | None:
        """The hopes that it takes to show `polynomial >= 0`, or None."""
        if (constant := polynomial.constant) is not None:
            return set() if constant >= 0 else None
        if not steps:
            return None
        # An inner loop's bounds may name an outer loop's variable, so the newest variable goes first.
        loops = list(self.bounds)
        atom = max(polynomial.atoms, key=lambda atom: self._rank(atom, loops))
        if (parts := polynomial.split(atom)) is None:
            return None
        slope, rest = parts
        for sign in (1, -1):
            if (used := self._proof(slope * sign, steps - 1)) is None:
                continue
            every, limits = self._limits(atom, is_lower=sign > 0)
            proofs = (self._proof(slope * Polynomial.of(limit) + rest, steps - 1) for limit in limits)
            found = [proof for proof in proofs if proof is not None]
            if found and (not every or len(found) == len(limits)):
                return used.union(*(found if every else found[:1]), self.hopes & {atom})
        return None

    def _rank(self, atom: Expr, loops: list[Var]) -> tuple[int, bool]:
        newest = max((loops.index(var) for var in walk.variables(atom) if var in self.bounds), default=-1)
        return newest, not isinstance(atom, Var)

    def _limits(self, atom: Expr, is_lower: bool) -> tuple[bool, list[Expr]]:
        """Bounds of an atom on one side, and whether it takes all of them together to bound it."""
        match atom:
            case Var() if atom in self.bounds:
                return False, [self.expanded(self.bounds[atom][not is_lower])]
            case Var() if atom in self.hopes and is_lower:
                return False, [build.ZERO]
            case Op(Opcode.MIN | Opcode.MAX as code, args):
                return (code is Opcode.MIN) == is_lower, list(args)
            case Select(_, then, otherwise):
                return True, [then, otherwise]
            case Op(Opcode.MOD, (_, divisor)) if self.is_natural(divisor):
                return False, [build.ZERO if is_lower else divisor]
            case Op(Opcode.FLOORDIV, (number, divisor)) if self.is_natural(number) and self.is_natural(divisor):
                return False, [build.ZERO if is_lower else number]
        known = self.interval(atom)
        limit = known.low if is_lower else known.high
        return False, [Const(limit, I64)] if abs(limit) < 1 << 40 else []
