"""What became of each loop: the loops of the optimized module, by the tags of those that they came from."""

import re
from collections import Counter
from math import prod
from typing import NamedTuple

from lanewise.analysis.costs import TYPICAL_SIZE
from lanewise.codegen.llvm.module import UNTAGGED_LINE
from lanewise.llvm_text.syntax import NAME
from lanewise_cpu.llvm_input.loops import Loop, find_loops, incoming
from lanewise_cpu.llvm_input.module import Instruction, Module

_LOCATION = re.compile(r"!DILocation\(line: (\d+)(?:.*inlinedAt: (!\d+))?")
_STEP = re.compile(rf"(?:add|or|getelementptr) (?:[a-z]+ )*(?:(\w+), )?\w+ (%{NAME}), (?:i\d+ )?(-?\d+)")
_ACCESSED = re.compile(r"(?:load|store) (?:<\d+ x )?(\w+)")
_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "ptr": 8} | {f"i{8 * size}": size for size in (1, 2, 4, 8)}


class Survivor(NamedTuple):
    """One pass through it does `advance` of the `elements` of a call. Vectors and unrolling make that more than 1."""

    is_outer: bool
    advance: int
    elements: int


def survivors(optimized: Module) -> dict[int, Survivor]:
    """Of a loop's copies, such as a vector loop and its remainder, the one that advances most stands for it."""
    found: dict[int, Survivor] = {}
    for function in (each for each in optimized.functions.values() if each.blocks):
        loops, around = find_loops(function, 0, Counter())[0], dict[Loop, list[int]]()
        for loop in loops:
            advance, span = _counting(loop)
            spans = [*around.get(loop, ()), span]
            around |= dict.fromkeys(loop.inner, spans)
            survivor = Survivor(bool(loop.inner), advance, prod(spans))
            if tag := _tag(loop, optimized):
                found[tag] = max(survivor, found.get(tag, survivor), key=lambda each: (not each.is_outer, each.advance))
    return found


def _tag(loop: Loop, optimized: Module) -> int:
    """Passes can lose a loop's own metadata. Then it is the outermost loop that its instructions came from."""

    def tag_of(node: str) -> int:
        while found := _LOCATION.search(optimized.metadata.get(node, "")):
            if int(found[1]) > UNTAGGED_LINE:
                return int(found[1]) - UNTAGGED_LINE
            node = found[2] or ""  # a helper's code belongs to the loop that called it
        return 0

    listed = re.findall(r"!\d+", optimized.metadata.get(loop.jump.metadata.get("llvm.loop", ""), ""))
    own = loop.blocks.difference(*(inner.blocks for inner in loop.inner))
    held = {each.metadata.get("dbg", "") for label in own for each in loop.function.blocks[label]}
    return next(filter(None, map(tag_of, listed)), 0) or min(filter(None, map(tag_of, held)), default=0)


def _counting(loop: Loop) -> tuple[int, int]:
    """By how many elements its finest counter steps, and how many it covers. Only a constant bound tells that."""
    defined = loop.function.defined
    accessed = (_BYTES.get(found[1], 1) for each in loop.instructions if (found := _ACCESSED.match(each.text)))
    element_bytes, steps, span = min(accessed, default=1), [], TYPICAL_SIZE
    test = next((defined[name] for name in loop.jump.locals[:1] if name in defined), None)
    for phi in loop.phis:
        following = next((value for value, label in incoming(phi) if label in loop.blocks), "")
        if not (step := _step(phi, following, defined)):
            continue
        steps.append(max(abs(step) // (element_bytes if phi.text.startswith("phi ptr") else 1), 1))
        bound = test and re.search(rf"({re.escape(following)}|{re.escape(phi.result)}), (-?\d+)$", test.text)
        if bound and re.fullmatch(r"-?\d+", start := loop.start(phi) or ""):
            span = max(abs(int(bound[2]) - int(start)), 1)
    return min(steps, default=1), span


def _step(phi: Instruction, value: str, defined: dict[str, Instruction]) -> int:
    """The constant by which a value is past a phi, in bytes for a pointer. It is 0 for any other value."""
    total = 0
    while value != phi.result:
        if not (value in defined and (found := _STEP.fullmatch(defined[value].text))):
            return 0
        total, value = total + int(found[3]) * _BYTES.get(found[1], 1), found[2]
    return total
