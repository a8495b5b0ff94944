from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from lanewise.analysis.dots import Fitting, Part, with_temporaries_inlined
from lanewise.analysis.facts import source_name
from lanewise.analysis.liveness import without_dead_assignments
from lanewise.ir import BF16, U16, Assign, Call, Expr, For, Function, Opcode, Return, Type, Var, build, walk
from lanewise.ir.builder import Code
from lanewise.ir.dots import DOTS, WORD, bitcast, word
from lanewise.ir.loops import advanced, ceil_div, is_arithmetic, trips, with_steady_bounds
from lanewise.program import Program
from lanewise.schedule.budget import paying_for
from lanewise.schedule.editing import code_for, find, look_up, named, rewritten
from lanewise.schedule.redo import redone_if_nan
from lanewise.schedule.step import LoopId, Step, forbid, require, required

Elements: TypeAlias = Literal["u8_i8", "u8_i8_small", "i8", "u8", "i16", "bf16"]
OPERATIONS: dict[Elements, Opcode] = {
    "u8_i8": Opcode.DOT_U8_I8,
    "u8_i8_small": Opcode.DOT_U8_I8_SMALL,
    "i8": Opcode.DOT_I8,
    "u8": Opcode.DOT_U8,
    "i16": Opcode.DOT_I16,
    "bf16": Opcode.DOT_BF16,
}

_BITS = Var("bits", U16)
_IS_SUBNORMAL = build.lt(build.sub(build.binary(Opcode.AND, _BITS, 0x7FFF), 1), 0x7F)
_MARKED = Function(
    "nan_if_subnormal",
    (_BITS,),
    (U16,),
    (Return((build.select(_IS_SUBNORMAL, build.const(0x7FC0, U16), _BITS),)),),
    builtin=True,
)


@dataclass(frozen=True)
class Dot(Step):
    """Takes a sum of products a 32-bit word of `elements` at a time. Past the loop's end, elements are 0.

        for k in range(K):                       for k in range(ceil(K / 4)):
            s += i32(a[k]) * i32(b[k])    ->         s = dot(s, word(a[4 * k] + 128, ...), word(b[4 * k], ...))
                                                     c = dot(c, word(1, 1, 1, 1), word(b[4 * k], ...))
                                                 s += -128 * c

    An offset, as above or a zero point, costs a sum of the other operand. Where there is a choice, that is the one that
    moves with the loop `columns`, so that rows can share it. A subnormal bf16 becomes NaN, and a sum that is NaN runs
    again as it was, k@exact. Legal if the loop only adds such products to 32-bit sums.
    """

    loop: LoopId
    elements: Elements
    columns: LoopId = ""

    def rewrite(self, program: Program) -> Program:
        loop, code, operation = find(program, self.loop), code_for(program), OPERATIONS[self.elements]
        updates, group = self.parts(program), DOTS[operation].group
        program = paying_for(program, loop.body, 4 * group)
        lead, steady = with_steady_bounds(loop, code.fresh)
        words = _Words(steady, operation, code, self._columns(program))
        for update, parts in updates:
            for part in parts:
                words.add(update, part)
        length = loop.length and (-(-loop.length[0] // group), -(-loop.length[1] // group))
        quick = For(
            words.var, build.ZERO, ceil_div(trips(steady), group), 1, (*words.body,), loop.label, loop.loc, length
        )
        if DOTS[operation].left.is_float:
            block = redone_if_nan(quick, steady, dict.fromkeys(update.target for update, _ in updates), code)
        else:
            block = (*code.statements, quick, *words.corrections)
        return rewritten(program, loop, (*lead, *block))

    def parts(self, program: Program) -> list[tuple[Assign, list[Part]]]:
        """Checks the step, and gives each update of a sum with what it adds."""
        loop, columns = find(program, self.loop), self._columns(program)
        known = program.facts[loop.var]
        forbid(known.blocker)
        is_straight = all(isinstance(stmt, Assign) for stmt in loop.body)
        require(is_straight, "control-flow", f"{named(loop)} has a branch, a loop, a check or a store")
        sums = frozenset(each.var for each in known.reductions if each.kind == "sum" and each.var.type.bits == 32)
        require(sums and len(sums) == len(known.reductions), "no-reduction", f"{named(loop)} is not all 32-bit sums")

        def weight(part: Part) -> float:
            return 1 + (columns is not None and columns not in walk.variables(*filter(None, part[:2]))) / 2

        body = without_dead_assignments(with_temporaries_inlined(loop.body, sums), sums)
        updates = [stmt for stmt in body if isinstance(stmt, Assign) and stmt.target in sums]
        require(len(updates) == len(body), "too-large", f"the terms of {named(loop)} are too long")
        fitting = Fitting(OPERATIONS[self.elements], {loop.var, *sums}, weight)
        reason = f"a term of {named(loop)} is no product of operands that fit {self.elements}"
        return [(update, required(fitting.parts(update) or None, "no-operand", reason)) for update in updates]

    def _columns(self, program: Program) -> Var | None:
        return look_up(program, self.columns).var if self.columns else None


class _Words:
    """The body of the loop over words, and what follows it. What comes before it is emitted."""

    def __init__(self, loop: For, operation: Opcode, code: Code, columns: Var | None) -> None:
        self.loop, self.operation, self.code, self.columns = loop, operation, code, columns
        self.var = code.fresh(source_name(loop.var))
        self.body, self.corrections = list[Assign](), list[Assign]()
        self._sums: dict[tuple[Expr | None, Expr | None, Type], Var] = {}

    def add(self, update: Assign, part: Part) -> None:
        total, count, key = update.target, trips(self.loop), (part.left, part.right, update.target.type)
        if part.left and part.right and part.scale == build.const(1, total.type):
            self.body.append(replace(update, value=self._dot(total, part)))
            return
        if (part.left or part.right) and key not in self._sums:
            own = self._sums[key] = self.code.variable("correction", build.const(0, total.type))
            self.body.append(Assign(own, self._dot(own, part), update.loc))
        scale = part.scale
        if not (is_arithmetic(scale) or (self.loop.length and self.loop.length[0])):
            scale = build.select(build.gt(count, 0), scale, build.const(0, scale.type))
        term = build.mul(scale, self._sums.get(key) or build.cast(count, total.type))
        self.corrections.append(replace(update, value=build.add(total, term)))

    def _dot(self, total: Var, part: Part) -> Expr:
        words = self._word(part.left), self._word(part.right)
        if total.type.is_float or self.columns is None or self.columns in walk.variables(*words):
            return build.op(self.operation, total, *words)
        # All columns share it, so it is an operand to pack, and then costs the tile a scalar addition.
        return build.add(total, build.op(self.operation, build.const(0, total.type), *words))

    def _word(self, element: Expr | None) -> Expr:
        loop, group = self.loop, DOTS[self.operation].group
        bits, count = Type("u", WORD.bits // group), trips(loop)
        if element is None:
            return build.const(WORD.highest // bits.highest, WORD)
        element = Call(_MARKED, (bitcast(element, U16),)) if element.type == BF16 else build.cast(element, bits)
        is_whole = build.integer_value(build.mod(count, group)) == 0

        def at(place: int) -> Expr:
            done = build.add(build.mul(self.var, group), place)
            value = walk.substitute(element, {loop.var: advanced(loop, done)})
            return value if is_whole or not place else build.select(build.lt(done, count), value, build.const(0, bits))

        return word([at(place) for place in range(group)])
