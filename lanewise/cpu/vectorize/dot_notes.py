"""The log of a vector loop's dot products, and of the integer sums of products in it that have none."""

from collections.abc import Iterator, Mapping

from lanewise.analysis.dots import terms_of
from lanewise.analysis.facts import Blocker, source_name
from lanewise.cpu.instructions import Instruction
from lanewise.cpu.machine import Machine
from lanewise.cpu.vectorize.dots import DotSum
from lanewise.ir import Assign, For, Op, Opcode, Var, walk
from lanewise.ir.dots import DOTS
from lanewise.program import Note

_KIND = "dot-product"
_LACKING = Blocker(
    "no-instruction", "this CPU has no instruction for the schedule's dot product, so it is shifts and products"
)
_UNFIT = Blocker("no-fit", "its products are taken one to a lane: none of this CPU's dot products fits them")


def dot_notes(loop: For, tag: int, dots: Mapping[Var, DotSum], machine: Machine) -> Iterator[Note]:
    """One for each loop with such a sum: this one, which has the lanes, and those inside."""
    if dots:
        yield applied(loop, tag, next(iter(dots.values())).instruction)
    for inner in walk.every_loop((loop,))[bool(dots) :]:
        updates = [stmt for stmt in inner.body if isinstance(stmt, Assign) and _may_be_dot(stmt)]
        terms = [term for each in updates for _, term in terms_of(each.value, each.target) if isinstance(term, Op)]
        if code := next((term.code for term in terms if term.code in DOTS), None):
            row = machine.instruction(code)
            yield applied(inner, tag, row) if row else Note.missed(inner.label, _KIND, _LACKING)
        elif any(term.code is Opcode.MUL and all(map(walk.loads, term.args)) for term in terms):
            yield Note.missed(inner.label, _KIND, _UNFIT)


def _may_be_dot(stmt: Assign) -> bool:
    is_dot = isinstance(stmt.value, Op) and stmt.value.code in DOTS
    return is_dot or (stmt.target.type.is_integer and stmt.target in walk.variables(stmt.value))


def applied(loop: For, tag: int, row: Instruction) -> Note:
    group = DOTS[row.code].group
    reason = f"{group} iterations over `{source_name(loop.var)}` are summed into each lane by {row.name}"
    details = {"group": group, **({"extension": row.extension.name} if row.extension else {})}
    return Note(loop.label, _KIND, row.name, reason, details, shown_by=row.name, tag=tag)
