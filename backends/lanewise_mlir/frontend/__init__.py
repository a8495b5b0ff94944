"""Reads MLIR into the loop IR: check the text, parse, check the module, bufferize with MLIR's passes, import."""

from contextlib import suppress

from mlir import ir

from lanewise.errors import CompileError, Diagnostic
from lanewise.ir import Kernel
from lanewise.limits import Limits
from lanewise_mlir.frontend import admission, destinations
from lanewise_mlir.frontend.kernel import import_kernel
from lanewise_mlir.frontend.source import Source
from lanewise_mlir.passes import new_context, run_passes

_TO_MEMREFS = (
    "inline{default-pipeline=''}",
    "convert-elementwise-to-linalg",
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}",
    "linalg-generalize-named-ops",
)


def parse(text: str, entry: str | None, limits: Limits) -> Kernel:
    source = Source(text, limits)
    with new_context() as context:
        context.allow_unregistered_dialects = True  # so that the check of the module can name their operations
        try:
            return _with_fewest_copies(source, entry)
        except RecursionError:
            raise CompileError(Diagnostic(1, 1, "too-deep", "the nesting depth is too great to compile")) from None


def _with_fewest_copies(source: Source, entry: str | None) -> Kernel:
    """Tensors that loops and branches yield are updated in place if they all can be, and are copied otherwise."""
    module, function = _admitted(source, entry)
    try:
        return _imported(module, function, source)
    except CompileError:
        module, function = _admitted(source, entry)
        if destinations.yields_tensors(module):
            with suppress(CompileError, ir.MLIRError):
                destinations.add_destinations(module)
                return _imported(module, function, source)
        raise


def _admitted(source: Source, entry: str | None) -> tuple[ir.Module, ir.Operation]:
    try:
        module = ir.Module.parse(source.text)
    except ir.MLIRError as error:
        raise source.errors(error, "syntax") from None
    return module, admission.admit(module, entry, source)


def _imported(module: ir.Module, function: ir.Operation, source: Source) -> Kernel:
    try:
        run_passes(module, *_TO_MEMREFS)
    except ir.MLIRError as error:
        raise source.errors(error, "not-bufferizable") from None
    return import_kernel(module, function, source)
