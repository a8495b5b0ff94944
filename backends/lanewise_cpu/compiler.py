"""One compile for a CPU: plan, lower, emit, and check the plan against the assembly."""

from collections.abc import Callable
from functools import cache

from lanewise import abi, vector
from lanewise.llvm import codegen
from lanewise.llvm.link import link
from lanewise.llvm.listing import Listing
from lanewise.llvm.module import emit_module
from lanewise.llvm.targets import TARGETS
from lanewise.plugin import Artifact, Job, Output


def compile_job(job: Job) -> Output:
    target, symbol = TARGETS[job.target.removeprefix("cpu:")], job.symbol
    plan = vector.make_plan(job.program, target.machine, job.options)
    lowered = vector.lower(job.program, plan, target.machine, job.options)
    module = emit_module(lowered, symbol, target)
    listing = Listing(codegen.to_assembly(module, target))
    object_file = cache(lambda: codegen.assemble(listing.text, target))
    library = f"lib{symbol}.so"
    makers: dict[str, Callable[[], Artifact]] = {
        "library": lambda: Artifact("library", library, link(object_file(), library, target)),
        "header": lambda: abi.header(job),
        "object": lambda: Artifact("object", f"{symbol}.o", object_file()),
        "llvm": lambda: Artifact("llvm", f"{symbol}.ll", module.encode()),
        "asm": lambda: Artifact("asm", f"{symbol}.s", listing.text.encode()),
    }
    decisions = vector.report(job.program, plan, lowered, listing, job.options)
    return Output(tuple(makers[kind]() for kind in job.emit), decisions)
