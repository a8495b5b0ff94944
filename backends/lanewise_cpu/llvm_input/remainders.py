"""Finds the loops that the compiler which made the IR split off from others, for their last few iterations."""

import re

from lanewise_cpu.llvm_input.loops import Loop


def is_remainder(loop: Loop, hints: str) -> bool:
    if not (phis := loop.phis):
        return False
    if "llvm.loop.isvectorized" in hints:  # a main loop counts from 0, and the others go on from where it stopped
        return loop.start(phis[0]) != "0"
    return "llvm.loop.unroll.disable" in hints and "mustprogress" not in hints and _counts_to_a_remainder(loop)


def _counts_to_a_remainder(loop: Loop) -> bool:
    """What an unrolled loop leaves runs up to `n & 3`, or the like."""
    defined = loop.function.defined
    test = next((defined[name] for name in loop.jump.locals[:1] if name in defined), None)
    bounds = [defined[name].text for name in test.locals if name in defined] if test else []
    return loop.start(loop.phis[-1]) == "0" and any(re.fullmatch(r"and i\d+ \S+, (1|3|7|15)", each) for each in bounds)
