"""The analyses that all back ends share. `analyse` runs them in order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from lanewise.analysis import entry
from lanewise.analysis.access import Site, by_root
from lanewise.analysis.accumulators import sink_accumulating_loops
from lanewise.analysis.bounds import make_safe
from lanewise.analysis.facts import Blocker, Facts, LoopFacts
from lanewise.analysis.in_place import InPlace
from lanewise.analysis.inductions import with_closed_counters
from lanewise.analysis.inspector import with_inspector
from lanewise.analysis.liveness import without_dead_assignments
from lanewise.analysis.normalize import as_branches, bind_sizes, eager_flags, without_idle_loops
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.temporaries import fuse_through_temporaries
from lanewise.errors import CompileError, Diagnostic
from lanewise.ir import Buffer, Check, Expr, For, Kernel, Var, build, walk
from lanewise.options import Options
from lanewise.passes.promote import promote_elements
from lanewise.passes.spelling import plain_sums
from lanewise.passes.totals import hold_totals

__all__ = ["Blocker", "Facts", "InPlace", "LoopFacts", "Program", "analyse"]


@dataclass(frozen=True)
class Program:
    """A kernel that is safe to run once `entry_checks` have passed, in order, and what is known about it.

    `kernel` is normalized: bound sizes are constants, accumulating loops are innermost, and accumulators are
    variables. Its loops keep the variables and labels that they have in `source`; a loop with no label belongs to
    the dry run that checks indices before anything is written. Parameters overlap no output, except that each pair
    in `in_place` may be one and the same array. `fused` maps the variable of each loop that was merged into an
    earlier one to that loop's variable.
    """

    source: Kernel
    kernel: Kernel
    first_checks: tuple[Check, ...]
    outputs: frozenset[Buffer]
    in_place: InPlace
    fused: Mapping[Var, Var]
    facts: Facts

    @cached_property
    def entry_checks(self) -> tuple[Check, ...]:
        """`first_checks`, then one for each pair of dense buffers that must not overlap: there may be very many."""
        return *self.first_checks, *entry.dense_checks(self.kernel, self.outputs, self.in_place)

    @cached_property
    def sites_by_root(self) -> Mapping[Buffer, list[Site]]:
        return by_root(self.kernel.body)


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
