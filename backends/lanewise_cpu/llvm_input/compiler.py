"""One compile of LLVM IR: parse, admit, rewrite, optimize, add the math and the C ABI, and report."""

import re

from lanewise.abi import safe_symbol
from lanewise.abi.c_header import header_for
from lanewise.codegen.llvm.artifacts import Makers, native_makers
from lanewise.codegen.llvm.imports import undefined_symbols
from lanewise.codegen.llvm.link import link_foreign
from lanewise.codegen.llvm.listing import Listing
from lanewise.codegen.llvm.targets import TARGETS, Target
from lanewise.errors import Diagnostic, RequestError
from lanewise.plugin import DirectJob, DirectOutput, Output
from lanewise_cpu.llvm_input import admission, process, remarks, variants
from lanewise_cpu.llvm_input.entry import Entry, choose_entry
from lanewise_cpu.llvm_input.module import Module
from lanewise_cpu.llvm_input.report import Reporter
from lanewise_cpu.llvm_input.rewriting import Rewriter
from lanewise_cpu.llvm_input.source import Source

_UNCHECKED = (
    "code from LLVM IR has no bounds checks and no entry checks: its caller must pass buffers that are large enough"
)


def compile_job(job: DirectJob) -> DirectOutput:
    if (target := TARGETS.get(job.target.removeprefix("cpu:"))) is None:
        raise RequestError(f"LLVM IR compiles for one Linux CPU, not {job.target}; valid CPUs: {', '.join(TARGETS)}")
    source = Source(job.source, job.limits)
    with process.start() as llvm:
        module = Module(llvm.ask("canonical", job.source))
        admission.admit(module, source)
        entry = Entry.of(choose_entry(module, job.entry), job.options.symbol, module, source)
        name, symbol = entry.function.name, entry.symbol
        admission.count_operations(module, name, source)
        plan = Rewriter(module, name, target, reorders=job.options.math == "fast")
        text = llvm.ask("optimize", plan.text(entry.inner), target.triple, target.cpu)
        optimized, verdicts = Module(text), remarks.verdicts(llvm.said())
        text = re.sub(r"(?m)^@llvm\.compiler\.used = .*", "", text)
        code = llvm.ask("finish", text, _support(optimized, entry, target), target.triple, target.cpu)
    listing, object_file, signature = Listing(code["asm"]), bytes.fromhex(code["object"]), entry.signature(optimized)
    makers: Makers = {
        **native_makers(symbol, target, code["llvm"], listing.text, lambda: object_file, link_foreign),
        "header": lambda: header_for(symbol, signature),
    }
    warnings = (Diagnostic(source.line(name), 1, "no-bounds-checks", _UNCHECKED), *_missing(object_file, source))
    decisions = Reporter(source, plan, verdicts, optimized, listing).decisions()
    return DirectOutput(
        name, symbol, signature, Output(tuple(makers[kind]() for kind in job.emit), decisions, warnings)
    )


def _support(optimized: Module, entry: Entry, target: Target) -> str:
    """The math that the optimized code calls, and the exported function."""
    called = {each.callee: None for function in optimized.functions.values() for each in function.instructions}
    routines = filter(None, (variants.routine_for(name) for name in called if name.startswith("lw.math.")))
    support = variants.definitions(routines, target)
    support.definitions.append(entry.exported(target))
    return support.text()


def _missing(object_file: bytes, source: Source) -> list[Diagnostic]:
    """`safe_symbol` knows the names of the C library, which every program has."""
    names = [name for name in undefined_symbols(object_file) if safe_symbol(name) != f"{name}_kernel"]
    message = "the code uses `{}` but does not define it, so the program that loads it must"
    return [Diagnostic(source.line(name), 1, "undefined-symbol", message.format(name)) for name in names]
