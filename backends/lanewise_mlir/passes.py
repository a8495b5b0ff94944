"""Runs MLIR in this process."""

from collections.abc import Iterator

from mlir import ir
from mlir.passmanager import PassManager


def new_context() -> ir.Context:
    """One that loads dialects as they are met, and starts no threads: its process may fork."""
    context = ir.Context(load_on_create_dialects=[])
    context.enable_multithreading(False)
    return context


def run_passes(module: ir.Module, *passes: str) -> None:
    PassManager.parse(f"builtin.module({','.join(passes)})", module.context).run(module.operation)


def nested_operations(outer: ir.Operation) -> Iterator[ir.Operation]:
    """Every operation inside `outer`, in the order of the text."""
    for region in outer.regions:
        for block in region.blocks:
            for view in block.operations:
                yield view.operation
                yield from nested_operations(view.operation)
