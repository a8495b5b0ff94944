"""The passes that every target starts with."""

from collections.abc import Mapping
from dataclasses import replace

from lanewise.analysis.facts import Facts
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.ranges import Ranges
from lanewise.errors import CompileError, Diagnostic
from lanewise.ir import Expr, For, Kernel, Var, build, walk
from lanewise.options import Options
from lanewise.passes.dead_code import without_dead_assignments, without_idle_loops
from lanewise.passes.dry_run import with_inspector
from lanewise.passes.inductions import with_closed_counters
from lanewise.passes.normalize import as_branches, bind_sizes, eager_flags
from lanewise.passes.promote import promote_elements
from lanewise.passes.sink import sink_accumulating_loops
from lanewise.passes.spelling import plain_sums
from lanewise.passes.temporaries import fuse_through_temporaries
from lanewise.passes.totals import hold_totals
from lanewise.program import Program
from lanewise.safety import entry
from lanewise.safety.bounds import make_safe


def _normalized(source: Kernel, bound: Mapping[Var, Expr]) -> Kernel:
    kernel = bind_sizes(replace(source, body=with_closed_counters(source.body)), bound)
    return replace(kernel, body=as_branches(kernel.body))


def _shared_faults(error: CompileError, kernel: Kernel) -> list[Diagnostic]:
    """The faults of `kernel` in the places that `error` names."""
    places = {(each.line, each.column) for each in error.diagnostics}
    try:
        make_safe(kernel)
    except CompileError as other:
        return [each for each in other.diagnostics if (each.line, each.column) in places]
    return []


def analyse(source: Kernel, options: Options) -> Program:
    bound: dict[Var, Expr] = {s: build.const(options.bind[s.name]) for s in source.sizes if s.name in options.bind}
    strict, ranges = options.math == "strict", Ranges(frozenset(source.sizes))
    kernel = _normalized(source, bound)
    try:
        body, size_conditions, promises = make_safe(kernel)
    except CompileError as error:
        # Every access to an empty buffer is out of bounds, yet a call may reach none: a 0 alone is no fault.
        if build.ZERO not in bound.values():
            raise
        others = {size: value for size, value in bound.items() if value != build.ZERO}
        if faults := _shared_faults(error, _normalized(source, others)):
            raise CompileError(*faults) from None
        body, size_conditions, promises = make_safe(kernel, rejects=False)
    body = without_idle_loops(without_dead_assignments(with_inspector(eager_flags(body, ranges))))
    body = sink_accumulating_loops(body, ranges)

    outputs = frozenset(walk.stored_in(body) & set(kernel.buffers))
    facts = Facts(body, kernel.sizes, promises, strict)
    loops = (facts.memory(stmt.var) for stmt in walk.statements(body) if isinstance(stmt, For))
    in_place = InPlace(kernel.buffers, outputs, loops)
    fused, hosts = fuse_through_temporaries(body, ranges, in_place)
    promoted = as_branches(promote_elements(fused, ranges, in_place, strict))
    if not strict:
        promoted = hold_totals(plain_sums(promoted), ranges, in_place)
    if promoted != body:
        body = promoted
        facts = facts.of(body)

    checks = (
        *entry.size_checks(kernel, bound),
        *entry.wrap_checks(kernel),
        *size_conditions,
        *entry.alignment_checks(kernel),
        *entry.padded_checks(kernel, outputs, in_place),
    )
    needed = tuple(check for check in checks if check.condition != build.TRUE)
    return Program(source, replace(kernel, body=body), needed, outputs, in_place, hosts, facts)
