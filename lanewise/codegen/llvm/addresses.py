"""Addresses in the form that machines take: a base that the loop leaves alone, an index, and a constant.

Accesses that step together then share one index, and neighbours share a base. LLVM's strength reduction would find the
same by search, at a third of all its time.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

from lanewise.codegen.llvm.body import Body
from lanewise.ir import I64, Opcode

# The factor of each i64 value. That of "1" is the constant term.
Terms: TypeAlias = dict[str, int]

_INSTRUCTIONS = {Opcode.ADD: "add", Opcode.SUB: "sub", Opcode.MUL: "mul"}
# How far back a subscript is taken apart. Chains of assignments can be of any length.
_MOST_STEPS = 6


class Addresses:
    """All of this arithmetic wraps, so it can be regrouped freely."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self._origins: dict[str, tuple[Opcode, str, str]] = {}

    def arithmetic(self, code: Opcode, a: str, b: str) -> str:
        """The sum, difference or product of two i64 values."""
        instruction = f"{_INSTRUCTIONS[code]} i64 {a}, {b}"
        result = self.body.pure(instruction, (a, b), lambda: self.body.value(instruction))
        self._origins[result] = code, a, b
        return result

    def pointer(self, base: str, element: str, steps: Iterable[tuple[str, str]]) -> str:
        """`steps` are the subscripts, each with its stride."""
        terms: Terms = defaultdict(int)
        for index, stride in steps:
            self._add_product(terms, index, stride, 1, _MOST_STEPS)
        constant = I64.wrap(terms.pop("1", 0))
        levels: dict[int, Terms] = defaultdict(dict)
        for value, factor in terms.items():
            levels[self.body.depth(value)][value] = factor
        for step in (*(self._total(levels[depth]) for depth in sorted(levels)), str(constant)):
            base = self._advanced(base, element, step, may_move=step.startswith("%"))
        return base

    def _advanced(self, base: str, element: str, step: str, may_move: bool) -> str:
        """A constant step stays beside its access, where it costs no instruction and no register."""
        if step == "0":
            return base
        instruction = f"getelementptr {element}, ptr {base}, i64 {step}"
        if not may_move:
            return self.body.value(instruction)
        # A machine folds the last step into the access only within one block.
        block = self.body.label if self.body.is_changing(step) else ""
        return self.body.pure((instruction, block), (base, step), lambda: self.body.value(instruction))

    def _add(self, terms: Terms, value: str, factor: int, steps: int) -> None:
        if (known := _literal(value)) is not None:
            terms["1"] += factor * known
        elif not steps or value not in self._origins:
            terms[value] += factor
        else:
            code, a, b = self._origins[value]
            if code is Opcode.MUL:
                self._add_product(terms, a, b, factor, steps - 1)
            else:
                self._add(terms, a, factor, steps - 1)
                self._add(terms, b, factor if code is Opcode.ADD else -factor, steps - 1)

    def _add_product(self, terms: Terms, a: str, b: str, factor: int, steps: int) -> None:
        """What changes fastest in one side is multiplied on its own, so that the rest can leave the loop."""
        for one, other in ((a, b), (b, a)):
            if (known := _literal(other)) is not None:
                return self._add(terms, one, factor * known, steps)
        depth = self.body.depth
        fast, slow = (a, b) if depth(a) >= depth(b) else (b, a)
        parts = [fast]
        if depth(fast) > depth(slow):
            inner: Terms = defaultdict(int)
            self._add(inner, fast, 1, steps)
            fastest = {value: count for value, count in inner.items() if depth(value) == depth(fast)}
            parts = [self._total(fastest), self._total({v: count for v, count in inner.items() if v not in fastest})]
        for part in parts:
            if part != "0":
                terms[self._times(part, slow)] += factor
        return None

    def _times(self, a: str, b: str) -> str:
        return b if a == "1" else a if b == "1" else self.arithmetic(Opcode.MUL, a, b)

    def _total(self, terms: Terms) -> str:
        total = "0"
        for value in sorted(terms, key=lambda each: (self.body.depth(each), each)):
            if factor := I64.wrap(terms[value]):
                term = self._times(value, str(factor))
                total = term if total == "0" else self.arithmetic(Opcode.ADD, total, term)
        return total


def _literal(value: str) -> int | None:
    return None if value.startswith("%") else 0 if value == "zeroinitializer" else int(value)
