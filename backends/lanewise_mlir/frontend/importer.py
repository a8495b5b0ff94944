"""Imports the operations of a block, each by its name."""

from collections.abc import Callable

from mlir import ir as mlir

from lanewise.ir import views
from lanewise_mlir.frontend import arithmetic, buffers, control, structured
from lanewise_mlir.frontend.scope import Scope

HANDLERS: dict[str, Callable[[Scope, mlir.Operation], None]] = {
    **dict.fromkeys(arithmetic.OPERATIONS, arithmetic.import_operation),
    **control.HANDLERS,
    **structured.HANDLERS,
    **buffers.HANDLERS,
}


def import_block(scope: Scope, block: mlir.Block) -> mlir.Operation:
    """Returns the terminator, which belongs to the operation around the block."""
    *operations, terminator = (view.operation for view in block.operations)
    outer = scope.operation, scope.loc
    for operation in operations:
        scope.operation, scope.loc = operation, scope.source.place(operation.location) or outer[1]
        if operation.name not in HANDLERS:
            raise scope.unsupported()
        if operation.name in arithmetic.OPERATIONS and any(
            isinstance(t.type, mlir.ShapedType) for t in operation.results
        ):
            raise scope.unsupported("on whole buffers")
        try:
            HANDLERS[operation.name](scope, operation)
        except views.ViewError as error:
            raise scope.error("bad-view", f"in `{scope.source.written(operation.location)}`, {error}") from None
    scope.operation, scope.loc = outer
    return terminator
