"""One compile through MLIR: schedule, lower, emit, run MLIR's passes, and check the log against the assembly."""

from functools import cache

from lanewise import abi
from lanewise.codegen.llvm import codegen
from lanewise.codegen.llvm.artifacts import Makers, native_makers
from lanewise.codegen.llvm.checking import checked
from lanewise.codegen.llvm.listing import Listing
from lanewise.codegen.llvm.targets import TARGETS
from lanewise.cpu.estimates import Profiled
from lanewise.cpu.pipeline import lower
from lanewise.plugin import Artifact, Job, Output
from lanewise.printouts import printouts
from lanewise_mlir.backend import lowering
from lanewise_mlir.backend.module import emit_module
from lanewise_mlir.backend.native import completed


def compile_job(job: Job) -> Output:
    target, symbol = TARGETS[job.target.removeprefix("mlir:")], job.symbol
    program = lower(job.program, target.machine)
    profiled = Profiled(job.program, program)
    lowered, target = profiled.tagged.kernel, target.using(program.dots)
    emitted = emit_module(lowered, symbol, target)
    module = lowering.with_simple_views(emitted.text)
    simplified = str(module) if "mlir-lowered" in job.emit else ""
    llvm = completed(lowering.to_llvm(module), emitted, lowered, symbol, target)
    listing = Listing(codegen.to_assembly(llvm, target))
    object_file = cache(lambda: codegen.assemble(listing.text, target))
    makers: Makers = {
        **native_makers(symbol, target, llvm, listing.text, object_file),
        "mlir": lambda: Artifact("mlir", f"{symbol}.mlir", emitted.text.encode()),
        "mlir-lowered": lambda: Artifact("mlir-lowered", f"{symbol}.lowered.mlir", simplified.encode()),
        "header": lambda: abi.header(job),
        **printouts(symbol, program),
    }
    decisions = checked(profiled, listing, target)
    return Output(tuple(makers[kind]() for kind in job.emit), decisions)
