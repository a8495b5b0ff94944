"""Compares a compiled kernel with the interpreter, on buffers that touch guard pages.

Results must match bit for bit, except where the language lets a compiler reorder, fuse or approximate: there the
interpreter carries the range of every allowed result. Both sides must refuse the same calls.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from lanewise import ir
from lanewise.verify.compare import Comparer, Finding, Loaded, Verdict
from lanewise.verify.isolation import Crash, isolated
from lanewise.verify.reference import Promise
from lanewise.verify.trials import Trial, edge_trials

__all__ = ["Finding", "Loaded", "Promise", "Trial", "Verdict", "edge_trials", "verify", "verify_isolated"]


def verify(kernel: ir.Kernel, loaded: Loaded, trials: Iterable[Trial], promise: Promise) -> Iterator[Finding]:
    """One finding for each trial. An access to a guard page ends the process."""
    return map(Comparer(kernel, loaded, promise).finding, trials)


def verify_isolated(
    kernel: ir.Kernel, load: Callable[[], Loaded], trials: Sequence[Trial], promise: Promise, patience: float = 120
) -> list[Finding]:
    """As `verify`, but loads and runs the artifact in another process. A crash or a hang is the last finding."""
    findings: list[Finding] = []
    try:
        for finding in isolated(lambda: verify(kernel, load(), trials, promise), patience):
            findings.append(finding)
    except Crash as crash:
        trial = trials[min(len(findings), len(trials) - 1)]
        findings.append(Finding(str(trial), Verdict.MISMATCH, f"the artifact crashed: {crash}"))
    return findings
