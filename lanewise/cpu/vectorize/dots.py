"""Sums of narrow integers along the lanes, by dot products of neighbouring lanes.

    s += i32(a[k]) * i32(b[k])      ->      l = a[k]; r = b[k]      # widened like any other code
                                            partials = dot(partials, words of l, words of r)

The operands start each pass as 0, so a lane that is masked off adds nothing.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count

from lanewise.analysis.dots import Fitting, Part, with_temporaries_inlined
from lanewise.cpu.instructions import Instruction
from lanewise.cpu.machine import Machine
from lanewise.cpu.vectorize.widen import wide
from lanewise.ir import I32, I64, Assign, Block, Const, Expr, For, If, Load, Opcode, Stmt, Type, Var, While, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.dots import DOTS, WORD, bitcast
from lanewise.ir.loops import is_arithmetic
from lanewise.ir.vectors import SEGMENT_BYTES, splat

# For each total, its instruction and the parts of each of its updates.
Chosen = dict[Var, tuple[Instruction, list[list[Part]]]]


@dataclass(frozen=True)
class DotSum:
    """The operands of its `parts` are constants, or variables that the body sets."""

    instruction: Instruction
    parts: tuple[Part, ...]

    @property
    def group(self) -> int:
        return DOTS[self.instruction.code].group

    @property
    def operands(self) -> list[Var]:
        return list(dict.fromkeys(each for part in self.parts for each in part[:2] if isinstance(each, Var)))

    def lanes(self, type_: Type, width: int) -> int:
        """Of the terms for so many iterations."""
        return width // self.group // (2 if self._is_pooled(type_) else 1)

    def _is_pooled(self, type_: Type) -> bool:
        return self.instruction.code is Opcode.DISTANCE_U8 and type_.bits == I64.bits

    def terms(self, code: Code, type_: Type, lanes: int, shared: dict[Expr, Expr]) -> Expr:
        """What a pass of so many lanes adds to a total. The sums of one pass have the dot products in `shared` once."""
        is_wide, count = type_.bits > I32.bits, self.lanes(type_, lanes)
        result: Expr = build.const(0, type_.widened(count))
        zero = build.const(0, (I32 if is_wide else type_).widened(lanes // self.group))
        for part in sorted(self.parts, key=lambda each: build.integer_value(each.scale) == 1):
            words = [bitcast(wide(x, lanes) if isinstance(x, Var) else splat(x, lanes), WORD) for x in part[:2] if x]
            if build.integer_value(part.scale) == 1 and not is_wide:
                result = code.let("dots", build.op(self.instruction.code, result, *words))
                continue
            if (dot := build.op(self.instruction.code, zero, *words)) not in shared:
                shared[dot] = code.let("dots", dot)
            own = bitcast(shared[dot], type_) if self._is_pooled(type_) else build.cast(shared[dot], type_)
            result = build.add(result, build.mul(own, splat(part.scale, count)))
        return result


def with_dot_operands(
    body: Block, var: Var, sums: Collection[Var], machine: Machine, width: int | None = None
) -> tuple[Block, dict[Var, DotSum]]:
    """The body of the loop over `var`, with the operands of those `sums` that fit an instruction in place of them."""
    sums = [each for each in sums if each.type.is_integer]
    if not (sums and machine.dots and any(map(is_narrow, walk.expressions(body)))):
        return body, {}
    inlined = _inlined(body, sums)
    deep = walk.assigned_in(each for each in walk.statements(body) if isinstance(each, For | While))
    updates = [stmt for stmt in walk.statements(inlined) if isinstance(stmt, Assign) and stmt.target in sums]

    def suits(row: Instruction, total: Var, parts: list[Part]) -> bool:
        """A scale is also worked out in a pass in which no lane asks for it."""
        is_filled = width is None or width * WORD.itemsize >= SEGMENT_BYTES * DOTS[row.code].group
        return is_filled and total not in deep and all(is_arithmetic(part.scale) for part in parts)

    chosen = best_rows(updates, {var, *walk.assigned_in(body)}, machine, suits)
    return _Operands(chosen).of(inlined) if chosen else (body, {})


def best_rows(
    updates: Sequence[Assign],
    changing: Collection[Var],
    machine: Machine,
    suits: Callable[[Instruction, Var, list[Part]], bool],
) -> Chosen:
    """Of the integer sums that fit one. Wider data than a row's elements would first have to be packed."""
    uses, chosen = Counter(load for update in updates for load in walk.loads(update.value)), Chosen()

    def weight(part: Part) -> float:
        """The sum of an operand is shared among the totals that have it."""
        loads = _loads(part)
        return 1 if all(part[:2]) or not loads else 1 / min(uses[load] for load in loads)

    for total in dict.fromkeys(each.target for each in updates):
        priced = []
        for row in machine.dots if total.type.is_integer and total.type.bits >= I32.bits else ():
            fitting, group = Fitting(row.code, changing, weight), DOTS[row.code].group
            fitted = [fitting.parts(each) or [] for each in updates if each.target == total]
            parts = [part for each in fitted for part in each]
            sizes = [load.type.bits for part in parts for load in _loads(part)]
            if all(fitted) and sizes and max(sizes) * group <= WORD.bits and suits(row, total, parts):
                priced.append((sum(row.cost * weight(part) + _arithmetic(part) for part in parts) / group, row, fitted))
        if priced:
            chosen[total] = min(priced, key=lambda each: each[0])[1:]
    return chosen


def is_narrow(expr: Expr) -> bool:
    return expr.type.is_integer and expr.type.bits < I32.bits


def _loads(part: Part) -> list[Load]:
    return walk.loads(*filter(None, part[:2]))


def _arithmetic(part: Part) -> int:
    """Roughly, the instructions that make its operands."""
    pending, found = list(filter(None, part[:2])), 0
    for expr in pending:
        if walk.loads(expr) != [expr]:
            pending += (operands := walk.operands(expr))
            found += len(operands) > 1 or any(each.type.bits != expr.type.bits for each in operands)
    return found


def _inlined(block: Block, sums: Collection[Var]) -> Block:
    inner = (
        walk.map_blocks(each, lambda side: _inlined(side, sums)) if isinstance(each, If) else each for each in block
    )
    return with_temporaries_inlined(tuple(inner), sums)


class _Operands:
    def __init__(self, chosen: Chosen) -> None:
        self.chosen, self.numbers = chosen, count()
        self.parts: dict[Var, list[Part]] = {total: [] for total in chosen}

    def of(self, body: Block) -> tuple[Block, dict[Var, DotSum]]:
        body = self._block(body)
        return body, {total: DotSum(row, tuple(self.parts[total])) for total, (row, _) in self.chosen.items()}

    def _block(self, block: Block) -> Block:
        result, held = list[Stmt](), dict[Expr, Var]()

        def operand(value: Expr, update: Assign) -> Var:
            if value not in held:
                held[value] = Var(f"operand_{value.type}.d{next(self.numbers)}", value.type)
                result.append(replace(update, target=held[value], value=value))
            return held[value]

        for stmt in block:
            if not (isinstance(stmt, Assign) and stmt.target in self.chosen):
                result.append(walk.map_blocks(stmt, self._block))
                is_plain = isinstance(stmt, Assign) and stmt.target not in walk.variables(*held)
                held = held if is_plain else {}
                continue
            row, fitted = self.chosen[stmt.target]
            for left, right, scale in fitted.pop(0):
                a, b = (x or build.const(1, type_) for x, type_ in zip((left, right), DOTS[row.code], strict=True))
                # One of the two at least must be 0 in the lanes that do not run.
                a = a if isinstance(a, Const) and not isinstance(b, Const) else operand(a, stmt)
                self.parts[stmt.target].append(Part(a, b if isinstance(b, Const) else operand(b, stmt), scale))
        return tuple(result)
