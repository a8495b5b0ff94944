"""The loop vectorizer's remarks, as a verdict for each loop."""

import re
from dataclasses import dataclass

from lanewise.analysis.facts import Blocker
from lanewise.codegen.llvm.module import UNTAGGED_LINE

_REMARK = re.compile(r"^remark: [^\n:]*:(\d+):\d+: (.*)(?:\n(?!remark:|warning:)([^.\n]+))?", re.MULTILINE)
_VECTORIZED = re.compile(r"vectorized loop \(vectorization width: (\d+), interleaved count: (\d+)\)")
_ENDINGS = re.compile(
    r"loop not vectorized( \(|$)|interleaved loop|.*explicitly disabled|.*indicates that vectorization"
)

_RESTRICT = "Mark pointers that do not overlap as `noalias` (`restrict` in C)"
# What a remark holds, the code for it, and the fix. The first that fits decides.
_CAUSES = (
    (
        "reorder floating-point",
        "float-order",
        'Set the option math to "fast", or give the operations the flag `reassoc`',
    ),
    ("indirect dependence|unknown data dependence", "unknown-dependence", None),
    ("unsafe dependent memory", "dependence", None),
    ("array bounds|reorder memory|runtime (pointer )?check", "unknown-dependence", _RESTRICT),
    ("library call", "call", "Make the IR with -fno-math-errno"),
    ("call instruction|return type", "call", "Define the callee here, or give it a vector variant"),
    ("early exit|number of loop iterations|uncountable", "early-exit", None),
    ("reduction|phi|induction", "carried-variable", None),
    ("control flow|switch", "control-flow", None),
    ("not beneficial|interleaved loop|trip count", "not-profitable", None),
)


@dataclass(frozen=True)
class Verdict:
    """`width` is 1 for a loop that stayed scalar."""

    remarks: tuple[str, ...]
    width: int = 1
    interleave: int = 1

    @property
    def blocker(self) -> Blocker:
        for pattern, code, fix in _CAUSES:
            if remark := next((each for each in self.remarks if re.search(pattern, each, re.IGNORECASE)), None):
                return Blocker(code, _plain(remark), fix)
        return Blocker("not-vectorizable", _plain(self.remarks[0]))


def _plain(remark: str) -> str:
    return remark.removeprefix("loop not vectorized: ")


def verdicts(log: str) -> dict[int, Verdict]:
    """By tag. A cause is placed at an instruction, perhaps a callee's, so it goes to the loop that is named next."""
    found: dict[int, Verdict] = {}
    causes: list[str] = []
    for line, first, detail in _REMARK.findall(log):
        remark = re.split(r"\. (?:Use #pragma|Try )|; allow", first)[0] + (f" ({detail.lower()})" if detail else "")
        if "indicates that interleaving" in remark:  # a second opinion on the loop before
            continue
        tag = int(line) - UNTAGGED_LINE
        causes.append(remark)
        if vectorized := _VECTORIZED.match(remark):
            found[tag] = Verdict(tuple(causes), int(vectorized[1]), int(vectorized[2]))
        elif _ENDINGS.match(remark):
            found.setdefault(tag, Verdict(tuple(causes)))
        else:
            continue
        causes = []
    return found
