"""The CPUs that code can be made for. A named CPU is one of the feature levels, tuned."""

import ctypes
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache

from lanewise.cpu.instructions import BFLOAT, DOTPROD, NEON_DOT, SSSE3, VEX_VNNI, VNNI, Extension, Instruction
from lanewise.cpu.machine import KIB, MIB, Machine
from lanewise.ir import Opcode

X86, ARM, WINDOWS = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "x86_64-pc-windows-msvc"
AT_HWCAP = 16


@dataclass(frozen=True)
class Target:
    """`cpu` and `extensions` set the instructions that may be used; `tune` only their choice and order."""

    triple: str
    cpu: str
    tune: str
    machine: Machine
    extensions: tuple[Extension, ...] = ()

    def using(self, operations: Iterable[Opcode]) -> "Target":
        """With just the extensions that these operations on vectors take."""
        rows = filter(None, map(self.machine.instruction, operations))
        return replace(self, extensions=tuple(sorted({each.extension for each in rows if each.extension})))

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_windows(self) -> bool:
        return self.triple == WINDOWS


def attributes(target: Target) -> str:
    """Those of a function compiled for the target. Without the width, LLVM would split 64-byte vectors in two."""
    width = 8 * target.machine.vector_bytes
    cpu = f'"target-cpu"="{target.cpu}" "tune-cpu"="{target.tune}"'
    if target.extensions:
        # Where it is not told that vpdpwssd is fast, LLVM splits it to shorten chains that a tile's others hide.
        features = [*(each.name for each in target.extensions), *["fast-dpwssd"] * target.is_x86]
        cpu += f' "target-features"="+{",+".join(features)}"'
    stack = "uwtable" if target.is_windows else '"probe-stack"="inline-asm"'
    if width > 128:
        # LLVM aligns its spills only with a frame pointer, and a slot across two pages slows a loop several times.
        stack += ' "frame-pointer"="all"'
    return f'nounwind {cpu} "min-legal-vector-width"="{width}" "prefer-vector-width"="{width}" {stack}'


_V2 = Target(X86, "x86-64-v2", "generic", Machine(16, 16, False, False, smallest_masked=None, l2=256 * KIB, dots=SSSE3))
_V3 = Target(X86, "x86-64-v3", "generic", Machine(32, 16, True, True, smallest_masked=4, l2=256 * KIB, dots=SSSE3))
_V4 = Target(
    X86,
    "x86-64-v4",
    "generic",
    Machine(64, 32, True, True, smallest_masked=1, l2=1 * MIB, has_quick_gather=True, dots=SSSE3),
)
# The microcode that mends Gather Data Sampling makes these CPUs' gathers several times as slow.
_V4_SLOW_GATHER = replace(_V4, machine=replace(_V4.machine, has_quick_gather=False))
_NEON = Machine(16, 32, True, True, smallest_masked=None, has_streaming_stores=False, l1=64 * KIB, l2=1 * MIB)


def _tuned(level: Target, tune: str, l1: int, l2: int, l3: int, *dots: Instruction) -> Target:
    machine = replace(level.machine, l1=l1 * KIB, l2=l2 * KIB, l3=l3 * MIB, dots=(*dots, *level.machine.dots))
    return replace(level, tune=tune, machine=machine)


_TUNED = (
    _tuned(_V3, "haswell", 32, 256, 16),
    _tuned(_V3, "broadwell", 32, 256, 16),
    _tuned(_V3, "skylake", 32, 256, 12),
    _tuned(_V3, "alderlake", 48, 1280, 24, *VEX_VNNI),
    _tuned(_V3, "znver2", 32, 512, 16),
    _tuned(_V3, "znver3", 32, 512, 32),
    _tuned(_V4_SLOW_GATHER, "skylake-avx512", 32, 1024, 24),
    _tuned(_V4_SLOW_GATHER, "cascadelake", 32, 1024, 32, *VNNI),
    _tuned(_V4_SLOW_GATHER, "icelake-server", 48, 1280, 48, *VNNI),
    _tuned(_V4, "sapphirerapids", 48, 2048, 96, *VNNI, *BFLOAT),
    _tuned(_V4, "emeraldrapids", 48, 2048, 128, *VNNI, *BFLOAT),
    _tuned(_V4, "znver4", 32, 1024, 32, *VNNI, *BFLOAT),
    _tuned(_V4, "znver5", 48, 1024, 32, *VNNI, *BFLOAT),
)

TARGETS = {
    **{level.cpu: level for level in (_V2, _V3, _V4)},
    "aarch64": Target(ARM, "generic", "generic", _NEON),
    "aarch64-dotprod": Target(ARM, "generic", "generic", replace(_NEON, dots=NEON_DOT)),
    **{target.tune: target for target in _TUNED},
}

# These hold a variant for each level, the best first, and run the first that the CPU can.
BUNDLES = {
    "x86-64-multi": (_V4, _V3, _V2),
    "x86-64-windows": tuple(replace(level, triple=WINDOWS) for level in (_V4, _V3, _V2)),
}

_LEVEL_FEATURES = {
    "x86-64-v3": ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"),
    "x86-64-v4": ("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"),
}


def variants(name: str) -> tuple[Target, ...]:
    return BUNDLES.get(name) or (TARGETS[name],)


@cache
def host() -> str:
    """The name of the best target that this machine runs. A hypervisor may hide features that its CPU has."""
    if platform.machine() in ("aarch64", "arm64"):
        ask = getattr(ctypes.CDLL(None), "getauxval", None)
        return "aarch64-dotprod" if ask and ask(ctypes.c_ulong(AT_HWCAP)) >> DOTPROD.bit & 1 else "aarch64"
    from llvmlite import binding

    return best_x86(binding.get_host_cpu_name(), binding.get_host_cpu_features())


def best_x86(name: str, features: Mapping[str, bool]) -> str:
    """The CPU's own target if it has all of that. Else the one with most of its extensions, if any, or its level."""
    level = _V2.cpu
    for candidate, needed in _LEVEL_FEATURES.items():
        if not all(map(features.get, needed)):
            break
        level = candidate
    offered = {each.tune: {row.extension.name for row in each.machine.dots if row.extension} for each in _TUNED}
    runnable = [each for each in offered if TARGETS[each].cpu == level and all(map(features.get, offered[each]))]
    if name in runnable:
        return name

    def merit(other: str) -> tuple[int, bool]:
        return len(offered[other]), other.startswith("znver") == name.startswith("znver")

    return max(filter(offered.get, runnable), key=merit, default=level)
