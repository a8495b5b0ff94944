"""The way of a job: mapping steered by hints, OpenCL C, ocloc, and the decisions checked against its disassembly."""

from collections.abc import Sequence

from lanewise import abi, ir
from lanewise.errors import CompileError, Diagnostic
from lanewise.gpu.description import describe
from lanewise.gpu.pipeline import map_program
from lanewise.gpu.plan import DeviceKernel
from lanewise.gpu.printer import expanded
from lanewise.ir import walk
from lanewise.plugin import Artifact, Job, Output
from lanewise.printouts import printouts
from lanewise_intel import matcher, ocloc
from lanewise_intel.decisions import Reporter
from lanewise_intel.device import IntelDevice
from lanewise_intel.devices import DEVICES, OLDEST_OCLOC, SUBGROUP, Read2d, Xe
from lanewise_intel.dialect import FEATURES, build_options, print_source, subgroup_of
from lanewise_intel.patches import SurfaceTransfer
from lanewise_intel.steering import Steering
from lanewise_intel.steps import tilings
from lanewise_intel.uses import uses

_SUFFIXES = {"opencl": "cl", "spirv": "spv", "zebin": "zebin", "launch": "launch.json", "asm": "asm"}


def compile_job(job: Job) -> Output:
    xe, tool = DEVICES[job.target.partition(":")[2]], ocloc.find()
    return _compile(job, xe, tool, xe.reads_2d(tool.release if tool else OLDEST_OCLOC))


def _compile(job: Job, xe: Xe, tool: ocloc.Ocloc | None, reads: tuple[Read2d, ...]) -> Output:
    source, symbol, exact = job.program.kernel, job.symbol, job.options.math != "fast"
    steering = Steering(source, xe, reads)
    whole = map_program(job.program, IntelDevice.of(source, steering), tilings(steering), symbol)
    kernels = expanded(whole.kernels, FEATURES)
    if not xe.has_f64:
        _refuse_f64(source, kernels, xe)
    printed = print_source(
        whole, kernels, f"The kernel {symbol}, compiled by Lanewise for {xe.name}.", exact, xe.dpas_lanes
    )

    accesses, options = uses(whole), build_options(exact)
    watched = {kernel: None for use in accesses for kernel, transfer in use.transfers if matcher.is_wide(transfer)}
    code = matcher.build(tool, xe, printed, options, watched) if tool else None
    reporter = Reporter(whole, steering, code)
    # A 2D built-in that gives the wrong message gives wrong values too, so the job starts again without it.
    wrong = {
        each.surface.read for use in accesses for _, each in reporter.refuted(use) if isinstance(each, SurfaceTransfer)
    }
    if wrong:
        return _compile(job, xe, tool, tuple(read for read in reads if read not in wrong))

    narrow = {kernel.name: lanes for kernel in kernels if (lanes := subgroup_of(kernel, xe.dpas_lanes)) != SUBGROUP}
    launch = describe(
        whole,
        symbol,
        job.target,
        abi.signature(job.program, job.options),
        subgroups=narrow,
        build_options=list(options),
    )
    contents = {"opencl": printed.text.encode(), "launch": launch}
    if code:
        contents |= {"spirv": code.built.spirv, "zebin": code.built.zebin, "asm": code.listing.encode()}
    shown = printouts(symbol, whole.scheduled)
    artifacts = tuple(
        shown[kind]() if kind in shown else Artifact(kind, f"{symbol}.{_SUFFIXES[kind]}", contents[kind])
        for kind in job.emit
        if kind in contents or kind in shown
    )
    decisions = (*whole.decisions, *reporter.decisions(accesses))
    if code:
        return Output(artifacts, decisions)
    message = (
        f"ocloc was not found, so there is no spirv, zebin or asm, and no hint is confirmed. {ocloc.HOW_TO_INSTALL}"
    )
    return Output(artifacts, decisions, (Diagnostic.at(source.loc, "no-ocloc", message),))


def _refuse_f64(source: ir.Kernel, kernels: Sequence[DeviceKernel], xe: Xe) -> None:
    def uses_f64(stmt: ir.Stmt) -> bool:
        return any(expr.type.element == ir.F64 for expr in walk.subexpressions(*walk.operands(stmt)))

    bodies = [kernel.body for kernel in kernels]
    bodies += [function.body for function in walk.callees(tuple(stmt for body in bodies for stmt in body))]
    if not any(uses_f64(stmt) for body in bodies for stmt in walk.statements(body)):
        return
    own = (source.body, *(function.body for function in walk.callees(source.body) if not function.builtin))
    place = next((stmt.loc for body in own for stmt in walk.statements(body) if uses_f64(stmt)), source.loc)
    message = (
        f"{xe.name} has no f64; use f32, or a device such as intel:pvc."
        " A float made only of literals and integers is an f64 too: write sqrt(f32(C)) for sqrt(C)"
    )
    raise CompileError(Diagnostic.at(place, "unsupported-type", message))
