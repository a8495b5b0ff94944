"""Makes each tensor that a loop or a branch yields end up in one buffer, by copying it there."""

from mlir import ir

from lanewise_mlir.frontend.control import body_of, terminator
from lanewise_mlir.passes import nested_operations, run_passes


def yields_tensors(module: ir.Module) -> bool:
    return any(
        operation.name in ("scf.for", "scf.if", "affine.for", "affine.if")
        and any(isinstance(result.type, ir.RankedTensorType) for result in operation.results)
        for operation in nested_operations(module.operation)
    )


def add_destinations(module: ir.Module) -> None:
    """A loop's destination is what it carries. A branch gets a new one, which needs a static shape."""
    run_passes(module, "lower-affine")  # MLIR bufferizes only the loops of scf
    for operation in [each for each in nested_operations(module.operation) if each.name in ("scf.for", "scf.if")]:
        for at, type_ in enumerate(result.type for result in operation.results):
            if not isinstance(type_, ir.RankedTensorType):
                continue
            if operation.name == "scf.for":
                _yield_in(body_of(operation), at, body_of(operation).arguments[at + 1])
            elif type_.has_static_shape:
                before = ir.InsertionPoint(operation)
                empty = ir.Operation.create("tensor.empty", [type_], loc=operation.location, ip=before)
                for side in (0, 1):
                    _yield_in(body_of(operation, side), at, empty.result)


def _yield_in(block: ir.Block, at: int, destination: ir.Value) -> None:
    end, name = terminator(block), "bufferization.materialize_in_destination"
    operands = [end.operands[at], destination]
    copy = ir.Operation.create(name, [destination.type], operands, loc=end.location, ip=ir.InsertionPoint(end))
    end.operands[at] = copy.result
