"""One compile of LLVM IR: parse, admit, rewrite, optimize, add the math and the C ABI, and report."""

import re
from functools import partial

from lanewise.abi.c_header import header_for
from lanewise.codegen.llvm.artifacts import Makers, native_makers
from lanewise.codegen.llvm.link import link_foreign
from lanewise.codegen.llvm.listing import Listing
from lanewise.codegen.llvm.targets import TARGETS, Target
from lanewise.errors import Diagnostic, RequestError
from lanewise.llvm_text.names import demangled
from lanewise.plugin import DirectJob, DirectOutput, Output
from lanewise_cpu.llvm_input import admission, libraries, process, remarks, rust, variants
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
    with process.start(source) as llvm:
        module = Module(llvm.ask("canonical", job.source))
        kernel = choose_entry(module, job.entry)
        name = module.aliased(kernel)
        admission.admit(module, name, source)
        entry = Entry.of(kernel, module.functions[name], job.options.symbol, module, source)
        symbol = entry.symbol
        admission.count_operations(module, name, source)
        plan = Rewriter(module, name, target, reorders=job.options.math == "fast")
        text = llvm.ask("optimize", plan.text(entry.inner), target.triple, target.cpu)
        optimized, verdicts = Module(text), remarks.verdicts(llvm.said())
        text = re.sub(r"(?m)^@llvm\.compiler\.used = .*", "", text)
        code = llvm.ask("finish", text, _support(module, optimized, entry, target), target.triple, target.cpu)
    listing, object_file = Listing(_keeping_used_labels(code["asm"])), bytes.fromhex(code["object"])
    signature, needed = entry.signature(optimized), libraries.needed(object_file)
    link = partial(link_foreign, needed=needed)
    makers: Makers = {
        **native_makers(symbol, target, code["llvm"], listing.text, lambda: object_file, link),
        "header": lambda: header_for(symbol, signature),
    }
    warnings = (Diagnostic(source.line(name), 1, "no-bounds-checks", _UNCHECKED), *_missing(object_file, source))
    decisions = Reporter(source, plan, verdicts, optimized, listing).decisions()
    return DirectOutput(
        kernel, symbol, signature, Output(tuple(makers[kind]() for kind in job.emit), decisions, warnings)
    )


def _support(module: Module, optimized: Module, entry: Entry, target: Target) -> str:
    """The math and the parts of Rust's library that the optimized code calls, and the exported function."""
    called = {each.callee: None for function in optimized.functions.values() for each in function.instructions}
    routines = filter(None, (variants.routine_for(name) for name in called if name.startswith("lw.math.")))
    support = variants.definitions(routines, target)
    types = (f"{name} = type {text}" for name, text in module.types.items())
    runtime = [*rust.runtime(optimized), *libraries.static_parts(optimized)]
    support.definitions += [*types, *runtime, entry.exported(target)]
    return support.text()


def _keeping_used_labels(assembly: str) -> str:
    """A listing drops the `.Ltmp` labels of debug lines, but the tables of exception handlers have such labels too."""
    used = set(re.findall(r"\.Ltmp(\d+)\b(?!:)", assembly))
    return re.sub(r"\.Ltmp(\d+)\b", lambda found: f".Lcall{found[1]}" if found[1] in used else found[0], assembly)


def _missing(object_file: bytes, source: Source) -> list[Diagnostic]:
    message = "the code uses `{:.200}` but does not define it, so the program that loads it must"
    return [
        Diagnostic(source.line(name), 1, "undefined-symbol", message.format(demangled(name)))
        for name in libraries.missing(object_file)
    ]
