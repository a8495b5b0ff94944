"""Why an access moves one element at a time, in the words that every GPU back end uses."""

from lanewise import ir
from lanewise.analysis.access import Site, stride, written_as
from lanewise.analysis.facts import source_name
from lanewise.ir import build, printer, walk

MAKE_CONTIGUOUS = "Lay the buffer out so that the innermost parallel loop walks its last axis, with a stride of 1"


def why_strided(access: ir.Load | ir.Store, loop: ir.For) -> str:
    step = build.mul(stride(access, loop.var) or build.ZERO, loop.step)
    return f"{written_as(access)} moves by {printer.expression(step)} elements as `{source_name(loop.var)}` advances"


def why_unstreamed(site: Site) -> tuple[str, str, str | None]:
    """The code, the reason and the fix."""
    access, text = site.access, written_as(site.access)
    loops = [loop for loop in site.loops if isinstance(loop, ir.For)]
    changing = walk.assigned_in(site.loops[0].body).keys() - {loop.var for loop in loops}
    strides = [stride(access, loop.var, changing) for loop in loops]
    if not loops or None in strides:
        return "gather", f"The address of {text} is no fixed step from one iteration to the next", None
    if all(each == build.ZERO for each in strides):
        return "invariant", f"{text} is the same element in every iteration", None
    if build.ONE not in strides:
        return (
            "strided",
            why_strided(access, next(loop for loop, each in zip(loops, strides, strict=True) if each != build.ZERO)),
            MAKE_CONTIGUOUS,
        )
    reason = (
        f"{text} is not moved ahead of its use: its loop is not the one that threads share, or it is conditional,"
        " or its order against another access matters, or the loop's body is too large to unroll"
    )
    return "in-order", reason, None
