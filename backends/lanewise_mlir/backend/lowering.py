"""MLIR's own passes, from the emitted text down to LLVM IR."""

from mlir import ir
from mlir._mlir_libs._mlirDialectsLLVM import translate_module_to_llvmir

from lanewise_mlir.passes import new_context, run_passes

SIMPLIFY_VIEWS = ("expand-strided-metadata", "lower-affine")
TO_LLVM = (
    "convert-scf-to-openmp",
    "convert-scf-to-cf",
    "convert-vector-to-llvm",
    "convert-to-llvm",
    "reconcile-unrealized-casts",
    "ensure-debug-info-scope-on-llvm-func{emission-kind=DebugDirectivesOnly}",
)


def with_simple_views(text: str) -> ir.Module:
    """The module, with each view folded to a base, an offset, sizes and strides."""
    module = ir.Module.parse(text, new_context())
    run_passes(module, *SIMPLIFY_VIEWS)
    return module


def to_llvm(module: ir.Module) -> str:
    """The debug line of each instruction is its operation's line in the emitted text."""
    run_passes(module, *TO_LLVM)
    left: list[str] = []

    def note(operation: ir.Operation) -> ir.WalkResult:
        if not operation.name.startswith(("llvm.", "omp.", "builtin.module")):
            left.append(operation.name)
        return ir.WalkResult.ADVANCE

    # A translation that fails takes the process down.
    module.operation.walk(note)
    if left:
        raise RuntimeError(f"MLIR did not lower {left[0]}")
    return str(translate_module_to_llvmir(module.operation))
