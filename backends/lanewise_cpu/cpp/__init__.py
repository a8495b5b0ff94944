"""The `cpp` artifact: the schedule of the library, as one C++17 file with the same ABI and checks."""

from dataclasses import replace

from lanewise import abi, ir
from lanewise.analysis.ranges import LARGEST_SIZE
from lanewise.codegen.cfamily import Line, Source
from lanewise.codegen.cfamily.code import call
from lanewise.codegen.cfamily.ranges import Range
from lanewise.codegen.llvm.targets import Target
from lanewise.cpu.overlaps import written_out
from lanewise.cpu.pipeline import lower
from lanewise.plugin import Job
from lanewise.status import Status
from lanewise_cpu.cpp.dialect import KERNEL, CppPrinter
from lanewise_cpu.cpp.outline import used_in
from lanewise_cpu.cpp.support import Support

_COMMANDS = {
    "gcc": "g++ -std=c++17 -O3 -march=native -ffp-contract=off{openmp} -c",
    "clang": "clang++ -std=c++17 -O3 -march=native -ffp-contract=off{openmp} -c",
    "icx": "icpx -std=c++17 -O3 -march=native -fp-model=precise -ffp-contract=off{openmp} -c",
    "clang-cl": "clang-cl /std:c++17 /O2 -march=native /clang:-ffp-contract=off{openmp} /c",
    "msvc": "cl /std:c++17 /O2 /arch:AVX2 /fp:precise /EHsc{openmp} /c",
}

_HEADING = """\
// The kernel {symbol}, planned by Lanewise for {cpu}. Its results are exact only if the compiler
// neither fuses nor reorders floating-point operations:
//
//     {command} {symbol}.cpp
//
// In order: support code, the kernel's helpers, each thread's share of the work, the kernel, the exported function."""

_EXPORT = """\
#if defined(_WIN32)
#define LW_EXPORT extern "C" __declspec(dllexport)
#else
#define LW_EXPORT extern "C"{visibility}
#endif"""


def cpp_source(job: Job, target: Target) -> str:
    return source_and_target(job, target)[0]


def source_and_target(job: Job, target: Target) -> tuple[str, Target]:
    """The target has the extensions that the source gains from. It builds without them too."""
    program, compiler = job.program, job.options.cxx_compiler
    # C++17 has no 16-bit floats, and MSVC's code no intrinsics.
    machine = replace(target.machine, has_f16=False, dots=() if compiler == "msvc" else target.machine.dots)
    lowered = lower(program, machine)
    kernel = lowered.kernel
    checks = kernel.body[: len(written_out(program))]
    body = kernel.body[len(checks) :]
    support = Support(has_extensions=compiler != "msvc", dots=machine.dots)
    printer = CppPrinter(kernel.body, support, machine.has_fma)
    used = used_in(body)
    passed = [each for each in (*kernel.params, *kernel.sizes) if each in used]
    checked = {size: Range(0, LARGEST_SIZE) for size in kernel.sizes if size.name not in job.options.bind}
    functions = [*printer.callees(kernel.body), *printer.with_shares(KERNEL, passed, body, checked)]
    exported = _exported(printer, job, kernel, checks, passed)
    openmp = (" /openmp" if compiler in ("msvc", "clang-cl") else " -fopenmp") * ("<omp.h>" in support.headers)
    cpu = target.cpu if target.is_x86 else "aarch64"
    sections: list[str | list[Line]] = [
        _HEADING.format(symbol=job.symbol, cpu=cpu, command=_COMMANDS[compiler].format(openmp=openmp)),
        support.includes(),
        _EXPORT.format(visibility=' __attribute__((visibility("default")))' * support.has_extensions),
        "namespace {",
        *support.texts.values(),
        "\n".join(sorted(printer.aliases.values())),
        "\n".join(printer.helpers.values()),
        *functions,
        "}  // namespace",
        exported,
    ]
    return Source.of(sections).text, target.using(lowered.dots)


def _exported(
    printer: CppPrinter, job: Job, kernel: ir.Kernel, checks: ir.Block, passed: list[ir.Var | ir.Buffer]
) -> list[Line]:
    printer.begin()
    parameters = (*kernel.params, *kernel.sizes)
    types = [type_ for type_, _ in abi.c_parameters(abi.signature(job.program, job.options), abi.Names())]
    declared = ", ".join(type_ + printer.name(each) for type_, each in zip(types, parameters, strict=True))
    arguments = (
        f"{'(uint8_t*)' * (isinstance(each, ir.Buffer) and each.dtype.is_bool)}{printer.name(each)}" for each in passed
    )
    run = f"return {call(KERNEL, *arguments)};"
    if printer.may_throw:
        run = f"try {{ {run} }} catch (const std::bad_alloc&) {{ return {Status.OUT_OF_MEMORY.value}; }}"
    given = (*kernel.scalars, *kernel.sizes)
    return printer.routine(f"LW_EXPORT int32_t {job.symbol}({declared})", given, checks, last=run)
