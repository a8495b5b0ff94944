"""Index arithmetic as polynomials, whose atoms are the expressions that are not sums or products."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from lanewise.ir import I64, Const, Expr, Op, Opcode, Var, build, printer

Monomial = tuple[Expr, ...]

# Multiplying out stops here: a product of sums can have exponentially many terms.
_MOST_TERMS = 64


@dataclass(frozen=True, slots=True)
class Polynomial:
    terms: dict[Monomial, int]

    @staticmethod
    def of(expr: Expr | int) -> Polynomial:
        if isinstance(expr, Var):
            return Polynomial({(expr,): 1})
        if isinstance(expr, int):
            return Polynomial({(): expr} if expr else {})
        if isinstance(expr, Const) and isinstance(expr.value, int):
            return Polynomial.of(expr.value)
        if isinstance(expr, Op) and expr.type == I64:
            match expr.code, expr.args:
                case Opcode.ADD, (a, b):
                    return Polynomial.of(a) + Polynomial.of(b)
                case Opcode.SUB, (a, b):
                    return Polynomial.of(a) - Polynomial.of(b)
                case Opcode.NEG, (a,):
                    return -Polynomial.of(a)
                case Opcode.SHL, (a, Const(int(amount))) if 0 <= amount < 32:
                    return Polynomial.of(a) * (1 << amount)
                case Opcode.MUL, (a, b):
                    left, right = Polynomial.of(a), Polynomial.of(b)
                    if len(left.terms) * len(right.terms) <= _MOST_TERMS:
                        return left * right
        return Polynomial({(expr,): 1})

    @staticmethod
    def collected(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
        sums: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            sums[monomial] = sums.get(monomial, 0) + coefficient
        return Polynomial({monomial: coefficient for monomial, coefficient in sums.items() if coefficient})

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __add__(self, other: Polynomial | int) -> Polynomial:
        terms = self.terms.copy()
        for monomial, coefficient in _lifted(other).terms.items():
            terms[monomial] = total = terms.get(monomial, 0) + coefficient
            if not total:
                del terms[monomial]
        return Polynomial(terms)

    def __neg__(self) -> Polynomial:
        return Polynomial({monomial: -coefficient for monomial, coefficient in self.terms.items()})

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if (factor := other if isinstance(other, int) else other.constant) is not None:
            return Polynomial({term: count * factor for term, count in self.terms.items()} if factor else {})
        pairs = ((a, b) for a in self.terms.items() for b in _lifted(other).terms.items())
        return Polynomial.collected((_merged(a[0], b[0]), a[1] * b[1]) for a, b in pairs)

    @property
    def constant(self) -> int | None:
        """The value, if there are no atoms."""
        return None if any(self.terms) else self.terms.get((), 0)

    @property
    def atoms(self) -> list[Expr]:
        return list(dict.fromkeys(atom for monomial in self.terms for atom in monomial))

    def split(self, atom: Expr) -> tuple[Polynomial, Polynomial] | None:
        """The slope and the rest in `slope * atom + rest`, or None if a higher power of the atom occurs."""
        if any(monomial.count(atom) > 1 for monomial in self.terms):
            return None
        slope = {tuple(a for a in term if a != atom): factor for term, factor in self.terms.items() if atom in term}
        return Polynomial(slope), Polynomial({term: factor for term, factor in self.terms.items() if atom not in term})

    def partition(self, chosen: Callable[[Expr], bool]) -> tuple[Polynomial, Polynomial]:
        """The terms with a chosen atom, and the others."""
        picked = Polynomial({term: factor for term, factor in self.terms.items() if any(map(chosen, term))})
        return picked, self - picked

    def expr(self) -> Expr:
        # The constant comes last, where code generators fold it into an address.
        ordered = sorted(self.terms.items(), key=lambda term: not term[0])
        return build.total(build.mul(build.product(monomial), factor) for monomial, factor in ordered)


def _lifted(value: Polynomial | int) -> Polynomial:
    return Polynomial.of(value) if isinstance(value, int) else value


def _merged(a: Monomial, b: Monomial) -> Monomial:
    if not (a and b):
        return a or b
    return tuple(sorted(a + b, key=lambda atom: atom.name if isinstance(atom, Var) else printer.expression(atom)))
