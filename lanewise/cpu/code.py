"""Small tools for writing lowered code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from lanewise.ir import (
    Block,
    Call,
    Effect,
    Expr,
    For,
    Load,
    Var,
    build,
    walk,
)
from lanewise.ir.builder import Code
from lanewise.ir.layouts import byte_address
from lanewise.ir.loops import advanced, trips


def prefetch(expr: Expr, values: Mapping[Var, Expr]) -> Block:
    """A hint for a load, at an address that may lie outside its buffer; none if computing that could fault or hang."""
    if not isinstance(expr, Load):
        return ()
    address = byte_address(expr, values)
    parts = walk.subexpressions(address)
    is_risky = any(isinstance(part, Load) or (isinstance(part, Call) and not part.callee.builtin) for part in parts)
    return () if is_risky else (Effect("prefetch", (address,)),)


@contextmanager
def in_blocks(code: Code, loop: For, size: int) -> Iterator[For]:
    """Emits a loop over blocks of so many iterations, and gives the loop over one block."""
    total = code.let("trips", trips(loop))
    with code.loop("block", build.ZERO, total, size) as done:
        end = build.minimum(build.add(done, size), total)
        yield replace(loop, start=code.let("start", advanced(loop, done)), stop=code.let("stop", advanced(loop, end)))
