"""Local buffers, loops over all of a buffer, and copies."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from mlir import ir as mlir

from lanewise import ir
from lanewise.ir import build, views, walk
from lanewise.status import Status
from lanewise_mlir.frontend.scope import Scope
from lanewise_mlir.frontend.types import element_type, stored


def local(scope: Scope, named: mlir.Value, shape: Sequence[ir.Expr]) -> ir.Buffer:
    """A new buffer, with the name and the elements of a value."""
    view = views.local(element_type(named.type), shape or [build.ONE])
    for condition in view.conditions:
        scope.require(condition, Status.BAD_SIZE)
    return scope.define(view.buffer, scope.source.name(named))


@contextmanager
def over(scope: Scope, extents: Sequence[ir.Expr], axes: Iterable[int], indices: list[ir.Expr]) -> Iterator[None]:
    """Loops over some axes, and sets their entries of `indices`. An axis of extent 1 needs no loop."""
    with ExitStack() as loops:
        for axis in axes:
            is_single = extents[axis] == build.ONE
            indices[axis] = (
                build.ZERO if is_single else loops.enter_context(scope.loop(f"d{axis}", build.ZERO, extents[axis]))
            )
        yield


@contextmanager
def over_all(scope: Scope, extents: Sequence[ir.Expr]) -> Iterator[list[ir.Expr]]:
    indices = list(extents)
    with over(scope, extents, range(len(extents)), indices):
        yield indices


def copy(scope: Scope, source: ir.Buffer, target: ir.Buffer) -> None:
    if source.root is target.root and walk.layout(source) == walk.layout(target):
        return
    for a, b in zip(source.shape, target.shape, strict=True):
        scope.require_equal(a, b)
    fill = scope.fill_of(source)
    with over_all(scope, source.shape) as indices:
        scope.store(scope.element(target, indices), stored(fill or scope.element(source, indices), target.dtype))
    scope.note_fill(target, fill)
