"""The buffers that loops and branches hand on.

The loop IR has no pointers, so a memref may go through as long as it stays the same one. A tensor is a value: where
its buffer changes, it is copied.
"""

from collections.abc import Sequence

from mlir import ir as mlir

from lanewise import ir
from lanewise.ir import build, walk
from lanewise_mlir.frontend.copies import copy, local
from lanewise_mlir.frontend.scope import Scope

Side = tuple[list[ir.Stmt], Sequence[mlir.Value]]  # a region's statements, and the values that it yields


def is_memref(value: mlir.Value) -> bool:
    return isinstance(value.type, mlir.MemRefType)


def tensor_places(operation: mlir.Operation) -> tuple[list[int], list[int]]:
    """Which results of a loop or a branch are tensors, and which of the values that it carries."""
    carried = operation.operands if operation.name == "scf.while" else operation.results
    results, carried = (
        [at for at, value in enumerate(values) if isinstance(value.type, mlir.RankedTensorType)]
        for values in (operation.results, carried)
    )
    return results, carried


def _tensors(scope: Scope) -> tuple[Sequence[int], Sequence[int]]:
    return scope.notes.tensors.get(scope.loc, ((), ()))


def keep(scope: Scope, sources: Sequence[mlir.Value], targets: Sequence[mlir.Value]) -> None:
    for source, target in zip(sources, targets, strict=True):
        if is_memref(source):
            scope.buffers[target] = scope.buffers[source]


def enter(scope: Scope, firsts: Sequence[mlir.Value], arguments: Sequence[mlir.Value]) -> None:
    """A loop keeps each tensor in the buffer that it starts in, which MLIR has made sure that it may overwrite."""
    taken = set()
    for at, (first, argument) in enumerate(zip(firsts, arguments, strict=True)):
        if is_memref(first):
            buffer = scope.buffers[first]
            if at in _tensors(scope)[1]:
                buffer = _copied(scope, argument, buffer) if buffer.root in taken else buffer
                taken.add(buffer.root)
            scope.buffers[argument] = buffer


def go_round(scope: Scope, yielded: Sequence[mlir.Value], arguments: Sequence[mlir.Value]) -> None:
    """Gives a loop's tensors their next values, all at once."""
    moves = []
    for at, (value, argument) in enumerate(zip(yielded, arguments, strict=True)):
        if is_memref(value) and scope.buffers[value] is not scope.buffers[argument]:
            if at not in _tensors(scope)[1]:
                raise scope.unsupported("that chooses between buffers")
            moves.append((value, scope.buffers[value], scope.buffers[argument]))
    written = {target.root for _, _, target in moves}
    sources = [_copied(scope, value, source) if source.root in written else source for value, source, _ in moves]
    for source, (_, _, target) in zip(sources, moves, strict=True):
        copy(scope, source, target)


def _copied(scope: Scope, named: mlir.Value, source: ir.Buffer) -> ir.Buffer:
    copy(scope, source, target := local(scope, named, source.shape))
    return target


def join(scope: Scope, sides: Sequence[Side], conditions: Sequence[ir.Expr]) -> None:
    """Gives the operation's results their buffers. `conditions` choose each side but the last."""
    for at, result in enumerate(scope.operation.results):
        if not is_memref(result):
            continue
        buffers = [scope.buffers[yielded[at]] for _, yielded in sides]
        is_own = any(isinstance(stmt, ir.Define) and stmt.buffer is buffers[0] for stmt in sides[0][0])
        if all(buffer is buffers[0] for buffer in buffers) and not is_own:
            scope.buffers[result] = buffers[0]
            continue
        if at not in _tensors(scope)[0]:
            raise scope.unsupported("that yields a buffer of its own" if is_own else "that chooses between buffers")
        target = scope.buffers[result] = local(scope, result, _shape(scope, sides, buffers, conditions))
        for (body, _), buffer in zip(sides, buffers, strict=True):
            with scope.region() as copying:
                copy(scope, buffer, target)
            body += copying


def _shape(
    scope: Scope, sides: Sequence[Side], buffers: Sequence[ir.Buffer], conditions: Sequence[ir.Expr]
) -> list[ir.Expr]:
    if any(
        walk.variables(*buffer.shape) & walk.assigned_in(body).keys()
        for (body, _), buffer in zip(sides, buffers, strict=True)
    ):
        raise scope.unsupported("that works out the shape of the tensor that it yields")
    shape = list(buffers[-1].shape)
    for condition, buffer in zip(conditions, buffers, strict=False):
        shape = [
            a if a == b else scope.steady(build.select(condition, a, b))
            for a, b in zip(buffer.shape, shape, strict=True)
        ]
    return shape
