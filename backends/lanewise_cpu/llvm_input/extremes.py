"""Respells a float maximum or minimum that compares and selects, which LLVM vectorizes only if there is no NaN."""

import re
from typing import NamedTuple

from lanewise.llvm_text.syntax import NAME
from lanewise_cpu.llvm_input.loops import Loop, incoming
from lanewise_cpu.llvm_input.module import Instruction

_VALUE = rf"%{NAME}"
_SELECT = re.compile(rf"select (?:[a-z]+ )*i1 ({_VALUE}), (float|double) ({_VALUE}), \w+ ({_VALUE})")
_COMPARE = re.compile(rf"fcmp (?:[a-z]+ )*([ou])([gl])[te] \w+ ({_VALUE}), ({_VALUE})")


class Extreme(NamedTuple):
    """`phi` holds the best so far, and `select` the better of it and `value`. A `value` that is NaN never wins."""

    phi: Instruction
    compare: Instruction
    select: Instruction
    operation: str
    type: str
    value: str
    start: str


def find(loop: Loop) -> list[Extreme]:
    """Those whose running value nothing else in the loop reads."""
    phis = [phi for phi in loop.phis if re.match(r"phi (?:[a-z]+ )*(float|double) ", phi.text)]
    if loop.inner or not phis:
        return []
    defined, users = {each.result: each for each in loop.instructions}, loop.function.users
    found = (_extreme(loop, phi, defined) for phi in phis)
    return [
        each
        for each in filter(None, found)
        if users[each.phi.result] == {each.compare, each.select} and users[each.compare.result] == {each.select}
        if [user for user in users[each.select.result] if user.result in defined] == [each.phi]
    ]


def _extreme(loop: Loop, phi: Instruction, defined: dict[str, Instruction]) -> Extreme | None:
    start, carried = loop.start(phi), [value for value, label in incoming(phi) if label in loop.blocks]
    select = defined.get(carried[0]) if start and len(carried) == 1 else None
    if not (start and select and (selected := _SELECT.fullmatch(select.text))):
        return None
    condition, type_, if_true, if_false = selected.groups()
    if not ((compare := defined.get(condition)) and (compared := _COMPARE.fullmatch(compare.text))):
        return None
    order, direction, left, right = compared.groups()
    on_nan, value = (if_false, if_true) if order == "o" else (if_true, if_false)
    if {left, right} != {if_true, if_false} or on_nan != phi.result or value == phi.result:
        return None
    operation = "maximumnum" if (direction == "g") == (if_true == left) else "minimumnum"
    return Extreme(phi, compare, select, operation, type_, value, start)


def reorder(loop: Loop) -> None:
    """Lets the terms meet in any order, which can change only the sign of a zero.

    best = start                           best = start
    for v in x:                    ->      for v in x:
        if v > best: best = v                  best = maximumnum(best, v)
                                           if isnan(start): best = start
    """
    for at, (phi, compare, select, operation, type_, value, start) in enumerate(find(loop)):
        name, bits = f'%"lw extreme {loop.tag}.{at}"', 32 if type_ == "float" else 64
        call = f"call nsz {type_} @llvm.{operation}.f{bits}({type_} {phi.result}, {type_} {value})"
        block = next(block for label in loop.blocks if select in (block := loop.function.blocks[label]))
        block.insert(block.index(select), Instruction(name, call, {}))
        phi.text = phi.text.replace(f"[ {select.result},", f"[ {name},")
        compare.text = f"fcmp uno {type_} {start}, {start}"
        select.text = f"select i1 {compare.result}, {type_} {start}, {type_} {name}"
