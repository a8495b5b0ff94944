"""Respells a float maximum or minimum that compares and selects, which LLVM vectorizes only if there is no NaN."""

import re
from typing import NamedTuple

from lanewise.llvm_text.syntax import NAME
from lanewise_cpu.llvm_input.loops import Loop, incoming
from lanewise_cpu.llvm_input.module import Instruction

_VALUE = rf"%{NAME}"
_SELECT = re.compile(rf"select (?:[a-z]+ )*i1 ({_VALUE}), (float|double) ({_VALUE}), \w+ ({_VALUE})")
_COMPARE = re.compile(rf"fcmp (?:[a-z]+ )*([ou])([gl])[te] \w+ ({_VALUE}), ({_VALUE})")


class Step(NamedTuple):
    """`select` keeps the better of `value` and the best so far. A `value` that is NaN never wins."""

    compare: Instruction
    select: Instruction
    operation: str
    type: str
    value: str


class Extreme(NamedTuple):
    """`phi` carries the best. An unrolled loop takes several steps from it."""

    phi: Instruction
    start: str
    steps: list[Step]


def find(loop: Loop) -> list[Extreme]:
    """Those whose running value nothing else in the loop reads."""
    phis = [phi for phi in loop.phis if re.match(r"phi (?:[a-z]+ )*(float|double) ", phi.text)]
    if loop.inner or not phis:
        return []
    own = set(loop.instructions)
    return [*filter(None, (_extreme(loop, phi, own) for phi in phis))]


def _extreme(loop: Loop, phi: Instruction, own: set[Instruction]) -> Extreme | None:
    start, carried = loop.start(phi), [value for value, label in incoming(phi) if label in loop.blocks]
    if not start or len(carried) != 1:
        return None
    steps, best, users = list[Step](), phi.result, loop.function.users
    while best != carried[0]:
        step = _step(best, users.get(best, set()))
        if not step or step.select not in own or users[step.compare.result] != {step.select}:
            return None
        steps.append(step)
        best = step.select.result
    is_one_operation = len({step.operation for step in steps}) == 1
    return Extreme(phi, start, steps) if is_one_operation and users[best] & own == {phi} else None


def _step(best: str, users: set[Instruction]) -> Step | None:
    if len(users) != 2:
        return None
    compare, select = sorted(users, key=lambda each: each.opcode != "fcmp")
    if not ((selected := _SELECT.fullmatch(select.text)) and (compared := _COMPARE.fullmatch(compare.text))):
        return None
    condition, type_, if_true, if_false = selected.groups()
    order, direction, left, right = compared.groups()
    on_nan, value = (if_false, if_true) if order == "o" else (if_true, if_false)
    if condition != compare.result or {left, right} != {if_true, if_false} or on_nan != best or value == best:
        return None
    operation = "maximumnum" if (direction == "g") == (if_true == left) else "minimumnum"
    return Step(compare, select, operation, type_, value)


def reorder(loop: Loop) -> None:
    """Lets the terms meet in any order, which can change only the sign of a zero.

    best = start                           best = start
    for v in x:                    ->      for v in x:
        if v > best: best = v                  best = maximumnum(best, v)
                                           if isnan(start): best = start
    """
    for at, (phi, start, steps) in enumerate(find(loop)):
        best = phi.result
        for number, (compare, select, operation, type_, value) in enumerate(steps):
            name, bits = f'%"lw extreme {loop.tag}.{at}.{number}"', 32 if type_ == "float" else 64
            call = f"call nsz {type_} @llvm.{operation}.f{bits}({type_} {best}, {type_} {value})"
            block = next(block for label in loop.blocks if select in (block := loop.function.blocks[label]))
            block.insert(block.index(select), Instruction(best := name, call, {}))
            compare.text = f"fcmp uno {type_} {start}, {start}"
            select.text = f"select i1 {compare.result}, {type_} {start}, {type_} {name}"
        phi.text = phi.text.replace(f"[ {steps[-1].select.result},", f"[ {best},")
