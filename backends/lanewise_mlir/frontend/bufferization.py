"""Takes an admitted module to one function on memrefs, with MLIR's passes, and notes what those would lose."""

import re
from collections import Counter

from mlir import ir

from lanewise_mlir.frontend import packing, reductions
from lanewise_mlir.frontend.constants import Constants
from lanewise_mlir.frontend.handover import tensor_places
from lanewise_mlir.frontend.rewrites import created, made_by, rewrite
from lanewise_mlir.frontend.scope import Notes
from lanewise_mlir.frontend.source import Source
from lanewise_mlir.passes import nested_operations, run_passes

_BAD_DIVISOR = re.compile(r"(?:mod|floordiv|ceildiv) [-0]")
_LONGEST_CHAIN = 32
_INLINE = "inline{default-pipeline=''}"
_TO_MEMREFS = (
    "one-shot-bufferize{allow-return-allocs-from-loops bufferize-function-boundaries"
    " function-boundary-type-conversion=identity-layout-map}",
    "linalg-generalize-named-ops",
)


def bufferize(module: ir.Module, kernel: ir.Operation, constants: Constants, source: Source, excerpt: Source) -> Notes:
    rewrite(module, constants, source)
    types = kernel.attributes["function_type"].value.inputs
    notes = Notes(constants, tuple(at for at, type_ in enumerate(types) if isinstance(type_, ir.RankedTensorType)))
    for operation in list(nested_operations(module.operation)):
        name, place = operation.name, source.place(operation.location)
        if place and name in packing.NAMES:
            with operation.location:
                notes.packings[place] = packing.stand_in(operation)
        elif place and name.startswith(("scf.", "affine.")) and len(operation.regions):
            notes.tensors[place] = tensor_places(operation)
    try:
        run_passes(module, _INLINE)
        if any(map(_needs_scf, nested_operations(module.operation))):
            _check_divisors(module, source)
            run_passes(module, "lower-affine")
            reductions.restore(module, excerpt)
            run_passes(module, _INLINE)
        # As a `linalg.map`, an operation that reads its `outs` would be bufferized as if it did not.
        run_passes(module, "convert-elementwise-to-linalg", "linalg-generalize-named-ops")
        _cut_chains(module)
        run_passes(module, *_TO_MEMREFS)
    except ir.MLIRError as error:
        raise source.errors(error, "not-bufferizable") from None
    return notes


def _cut_chains(module: ir.Module) -> None:
    """MLIR's analysis takes cubic time in the operations that could share a buffer, so few are let share one."""
    origins: dict[ir.Value, ir.Value] = {}
    writers = Counter[ir.Value]()
    for operation in [each for each in nested_operations(module.operation) if each.name.startswith("linalg.")]:
        results = list(operation.results) if len(operation.regions) else []
        for at, result in enumerate(results, len(operation.operands) - len(results)):
            destination = operation.operands[at]
            origin = origins.get(destination, destination)
            if writers[origin] >= _LONGEST_CHAIN:
                origin = operation.operands[at] = _fresh(destination, operation)
            origins[result] = origin
            writers[origin] += 1


def _fresh(tensor: ir.Value, user: ir.Operation) -> ir.Value:
    """The same tensor, in a buffer of its own."""
    if made_by(tensor, "tensor.empty"):
        return created(tensor.owner, "tensor.empty", tensor.type, tensor.owner.operands)
    segments = ir.DenseI32ArrayAttr.get([0, 1, 0])
    return created(user, "bufferization.alloc_tensor", tensor.type, [tensor], operandSegmentSizes=segments)


def _check_divisors(module: ir.Module, source: Source) -> None:
    """`lower-affine` aborts on these."""
    for operation in nested_operations(module.operation):
        attributes = operation.attributes if operation.name.startswith("affine.") else ()
        if any(_BAD_DIVISOR.search(str(attributes[at].attr)) for at in range(len(attributes))):
            raise source.unsupported(operation, "with a divisor that is not positive")


def _needs_scf(operation: ir.Operation) -> bool:
    """Affine operations give plainer subscripts, but MLIR does not bufferize them and seldom inlines them in a loop.

    A reduction says only in scf how it starts and folds.
    """
    if operation.name in ("affine.for", "affine.if"):
        return any(isinstance(result.type, ir.RankedTensorType) for result in operation.results)
    return operation.name == "func.call" or (operation.name == "affine.parallel" and len(operation.results) > 0)
