"""The passes that make a kernel safe: checks of its subscripts, and of its arguments at the call."""

from collections.abc import Mapping
from dataclasses import replace

from lanewise.analysis.in_place import InPlace, keep_values
from lanewise.errors import CompileError, Diagnostic
from lanewise.ir import Expr, For, Kernel, Var, build, walk
from lanewise.passes.normalize import bound_sizes, normalized
from lanewise.program import Program
from lanewise.safety import entry
from lanewise.safety.bounds import make_safe


def check_bounds(program: Program) -> Program:
    """Raises CompileError for an access that can only be out of bounds."""
    kernel, bound = program.kernel, bound_sizes(program)
    try:
        body, size_conditions, promises = make_safe(kernel)
    except CompileError as error:
        # Every access to an empty buffer is out of bounds, yet a call may reach none: a 0 alone is no fault.
        if build.ZERO not in bound.values():
            raise
        if faults := _faults_without_zeros(error, program.source, bound):
            raise CompileError(*faults) from None
        body, size_conditions, promises = make_safe(kernel, rejects=False)
    checks = (
        *entry.size_checks(kernel, bound),
        *entry.wrap_checks(kernel),
        *size_conditions,
        *entry.alignment_checks(kernel),
    )
    needed = tuple(check for check in checks if check.condition != build.TRUE)
    return replace(program, kernel=replace(kernel, body=body), first_checks=needed, promises=tuple(promises))


def _faults_without_zeros(error: CompileError, source: Kernel, bound: Mapping[Var, Expr]) -> list[Diagnostic]:
    """Those in the places that `error` names."""
    places = {(each.line, each.column) for each in error.diagnostics}
    try:
        make_safe(normalized(source, {size: value for size, value in bound.items() if value != build.ZERO}))
    except CompileError as other:
        return [each for each in other.diagnostics if (each.line, each.column) in places]
    return []


def find_in_place(program: Program) -> Program:
    """Settles which parameters may be one array. Later passes must keep the order of such a pair's accesses."""
    kernel, facts = program.kernel, program.facts
    outputs = frozenset(walk.stored_in(kernel.body) & set(kernel.buffers))
    loops = (facts.memory(stmt.var) for stmt in walk.statements(kernel.body) if isinstance(stmt, For))
    in_place = InPlace(kernel.buffers, outputs, loops)
    keep_values(kernel, outputs, in_place)
    return program.changed(outputs=outputs, in_place=in_place)


def check_overlaps(program: Program) -> Program:
    checks = entry.padded_checks(program.kernel, program.outputs, program.in_place)
    needed = (check for check in checks if check.condition != build.TRUE)
    return program.changed(first_checks=(*program.first_checks, *needed))
