"""PyTorch's symbolic sizes, as the IR's polynomials and as Python."""

from typing import Any

import sympy
import torch
from torch.utils._sympy.functions import Max
from torch.utils._sympy.printers import PythonPrinter

from lanewise.analysis.polynomial import Polynomial
from lanewise.ir import I64, Const, Expr, Op, Opcode, Var, build
from lanewise.specializer.code.ranges import simplified

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

_TYPICAL = 64  # of a size that only the data decides


class Unsupported(Exception):
    """This node runs in PyTorch. The message says why."""


class Sizes:
    """What is not a sum or a product, such as `(s0 + 1) // 2`, is a variable of its own, which the caller computes."""

    def __init__(self) -> None:
        self.sources: dict[sympy.Symbol, str] = {}  # Python that reads each symbol from the inputs
        self.variables: dict[sympy.Expr, Var] = {}
        self.naturals: set[Var] = set()
        self._hints: dict[Expr, int] = {}

    def bind(self, value: Any, python: str) -> None:
        if isinstance(value, torch.SymInt) and isinstance(value.node.expr, sympy.Symbol):
            self.sources.setdefault(value.node.expr, python)

    def knows(self, value: Any) -> bool:
        return bool(value.node.expr.free_symbols <= self.sources.keys())

    def python(self, value: Any) -> str:
        if isinstance(value, int):
            return str(value)
        return str(PythonPrinter().doprint(value.node.expr if isinstance(value, SYMBOLIC) else value))

    def expr(self, value: Any) -> Expr:
        if isinstance(value, int):
            return build.const(value)
        if not isinstance(value, torch.SymInt) or not self.knows(value):
            raise Unsupported("a size or a scalar is known only while the graph runs")
        return simplified(self._converted(value.node.expr, value.node.shape_env))

    def _converted(self, term: sympy.Expr, shapes: Any) -> Expr:
        if term.is_Integer:
            return build.const(int(term))
        if term.is_Pow and term.exp.is_Integer and term.exp > 0:
            return build.product([self._converted(term.base, shapes)] * int(term.exp))
        if (term.is_Add or term.is_Mul) and all(part.is_integer for part in term.args):
            return (build.total if term.is_Add else build.product)(self._converted(part, shapes) for part in term.args)
        bounds = shapes.bound_sympy(term)
        if bounds.lower < 0 and any(shapes.bound_sympy(symbol).lower < 0 for symbol in term.free_symbols):
            # It may be part of a size, as in `x[-n:]`, and a kernel refuses a negative size variable.
            below = self._variable(Max(-term, 0), shapes)
            return build.sub(self._variable(Max(term, 0), shapes) if bounds.upper > 0 else build.ZERO, below)
        return self._variable(term, shapes)

    def _variable(self, term: sympy.Expr, shapes: Any) -> Var:
        if term not in self.variables:
            self.variables[term] = var = Var(f"S{len(self.variables)}", I64)
            hint = term.xreplace(shapes.backed_var_to_val)
            self._hints[var] = int(hint) if hint.is_number else _TYPICAL
            if shapes.bound_sympy(term).lower >= 0:
                self.naturals.add(var)
        return self.variables[term]

    def is_natural(self, expr: Expr) -> bool:
        terms = Polynomial.of(expr).terms.items()
        return all(factor >= 0 and self.naturals.issuperset(atoms) for atoms, factor in terms)

    def hint(self, expr: Expr) -> int:
        """Its value in the call that was traced. Only for choices that cannot change a result."""
        if isinstance(expr, Const):
            return int(expr.value)  # type: ignore[arg-type]
        if isinstance(expr, Op) and expr.code in (Opcode.MIN, Opcode.MAX, Opcode.FLOORDIV):
            folded = build.binary(expr.code, *(build.const(self.hint(arg)) for arg in expr.args))
            return self.hint(folded)
        polynomial, total = Polynomial.of(expr), 0
        if polynomial.atoms == [expr] and polynomial.terms == {(expr,): 1}:
            return self._hints.get(expr, _TYPICAL)
        for atoms, factor in polynomial.terms.items():
            for atom in atoms:
                factor *= self.hint(atom)
            total += factor
        return total
