"""Reads MLIR into the loop IR: check the text, parse, check the module, bufferize with MLIR's passes, import."""

from mlir import ir

from lanewise.errors import CompileError, Diagnostic
from lanewise.ir import Kernel
from lanewise.limits import Limits
from lanewise_mlir.frontend import admission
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
            module = ir.Module.parse(source.text)
        except ir.MLIRError as error:
            raise source.errors(error, "syntax") from None
        try:
            function = admission.admit(module, entry, source)
            run_passes(module, *_TO_MEMREFS)
            return import_kernel(module, function, source)
        except ir.MLIRError as error:
            raise source.errors(error, "not-bufferizable") from None
        except RecursionError:
            raise CompileError(Diagnostic(1, 1, "too-deep", "the nesting depth is too great to compile")) from None
