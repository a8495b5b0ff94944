"""The two things that a loop may carry, besides reductions, and still be spread: scans and histograms."""

from lanewise import ir
from lanewise.analysis.facts import Blocker, source_name
from lanewise.analysis.histograms import histogram_kinds
from lanewise.analysis.scans import scan_blocker, scan_of
from lanewise.program import Note, Program
from lanewise.schedule.editing import look_up
from lanewise.schedule.step import Blocked, forbid


def as_scan(program: Program, id_: str) -> list[Note]:
    """Raises Blocked unless the loop is a scan."""
    loop = look_up(program, id_)
    forbid(scan_blocker(loop, program.facts))
    scan = scan_of(loop, program.facts[loop.var].carried, program.in_place)
    assert scan
    reason = "Threads fold their own terms of `{}`, learn what comes before them, and run their iterations from that"
    names = ((each, source_name(each.var)) for each in scan.folds)
    return [_noted(loop, "carry", "scan", reason.format(name), name, each.kind) for each, name in names]


def as_histogram(program: Program, id_: str) -> list[Note]:
    """Raises Blocked unless the loop is a histogram."""
    loop = look_up(program, id_)
    if isinstance(kinds := histogram_kinds(loop, program.facts), Blocker):
        raise Blocked(kinds)
    reason = "`{}` takes integer atomics, which give one result in any order"
    return [_noted(loop, "reduction", "atomic", reason.format(root.name), root.name, kinds[root]) for root in kinds]


def as_any(program: Program, loop: ir.For) -> list[Note]:
    """Raises Blocked unless the loop is parallel, a scan or a histogram."""
    facts = program.facts[loop.var]
    return [] if facts.parallel else (as_scan if facts.carried else as_histogram)(program, loop.label)


def _noted(loop: ir.For, kind: str, code: str, reason: str, subject: str, operation: str) -> Note:
    return Note(loop.label, kind, code, reason, {"operation": operation}, subject=subject)
