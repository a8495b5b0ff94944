"""The way of a job: mapping, CUDA source, NVRTC, and the decisions checked against its PTX."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from lanewise import abi
from lanewise.codegen.cfamily import Source
from lanewise.errors import Diagnostic
from lanewise.gpu.description import describe
from lanewise.gpu.pipeline import map_program
from lanewise.gpu.plan import Plan
from lanewise.gpu.policy.tilings import TRANSPOSES
from lanewise.plugin import Artifact, Job, Output
from lanewise.printouts import printouts
from lanewise_cuda import evidence, nvrtc
from lanewise_cuda.decisions import access_decisions, register_decision
from lanewise_cuda.dialect import print_source
from lanewise_cuda.product.decisions import tensor_core_decisions
from lanewise_cuda.product.methods import PRODUCTS
from lanewise_cuda.widths import CudaDevice

_FLAGS = ("--std=c++17", "--generate-line-info", "--ptxas-options=-v", "--diag-suppress=177,550")
_TILINGS = (TRANSPOSES, PRODUCTS)
_MOST_REGISTERS = 255
# ptxas hoists loads until the registers are full, and may then lack one or two. It fits with another of its schedules.
_NEAR_MISS = 64  # bytes of spills
_OTHER_SCHEDULES = tuple(f"--ptxas-options=--register-usage-level={level}" for level in (3, 7))
_SUFFIXES = {"cuda": "cu", "ptx": "ptx", "cubin": "cubin", "launch": "launch.json", "sass": "sass"}


def compile_job(job: Job) -> Output:
    architecture, symbol, options = job.target.partition(":")[2], job.symbol, job.options
    wanted = nvrtc.Version.parse(options.cuda_version) if options.cuda_version else None
    compiler = nvrtc.choose(wanted)
    version = wanted or compiler.version
    device = CudaDevice.of(nvrtc.number_of(architecture), version, compiler.version)

    whole, signature = map_program(job.program, device, _TILINGS, symbol), abi.signature(job.program, options)
    title = f"The kernel {symbol}, compiled by Lanewise for {architecture} and CUDA {version}."
    exact = options.math != "fast"

    def build(chosen: Plan, *more: str) -> tuple[Source, nvrtc.Built]:
        text, flags = (
            print_source(chosen, symbol, signature, title, exact),
            (*_FLAGS, f"--fmad={str(not exact).lower()}"),
        )
        return text, compiler.build(text.text, f"{symbol}.cu", architecture, (*flags, *more))

    source, built = build(whole)
    if roomier := _with_more_registers(whole, evidence.resources(built.log)):
        source, built = build(roomier)
    for flag in _OTHER_SCHEDULES:
        if 0 < _spilled(built) <= _NEAR_MISS:
            built = min(built, build(roomier or whole, flag)[1], key=_spilled)

    contents: dict[str, Callable[[], bytes]] = {
        "cuda": source.text.encode,
        "ptx": built.ptx.encode,
        "cubin": lambda: built.cubin,
        "launch": lambda: describe(whole, symbol, job.target, signature),
        "sass": lambda: nvrtc.disassemble(built.cubin),
    }
    printed = printouts(symbol, whole.scheduled)
    artifacts = tuple(
        printed[kind]() if kind in printed else Artifact(kind, f"{symbol}.{_SUFFIXES[kind]}", contents[kind]())
        for kind in job.emit
    )
    decisions = (
        *whole.decisions,
        *access_decisions(whole, device, evidence.accesses_by_tag(built.ptx, source.tags)),
        *tensor_core_decisions(whole, built.ptx),
        register_decision(whole, evidence.resources(built.log)),
    )
    if version == compiler.version:
        return Output(artifacts, decisions)
    message = (
        f"the code is planned for CUDA {version}, but NVRTC {compiler.version} built it;"
        f" name a copy of NVRTC {version} in {nvrtc.SEARCH_VARIABLE} to have that build it"
    )
    return Output(artifacts, decisions, (Diagnostic.at(job.program.kernel.loc, "cuda-version", message),))


def _spilled(built: nvrtc.Built) -> int:
    return sum(each.spill_bytes for each in evidence.resources(built.log).values())


def _with_more_registers(whole: Plan, used: Mapping[str, evidence.Resources]) -> Plan | None:
    """ptxas spills a little to fit more groups on a core, unless it is told that one group is enough."""
    spilling = {name for name, each in used.items() if each.spill_bytes and each.registers < _MOST_REGISTERS}
    kernels = tuple(replace(each, resident_groups=1) if each.name in spilling else each for each in whole.kernels)
    return replace(whole, kernels=kernels) if spilling else None
