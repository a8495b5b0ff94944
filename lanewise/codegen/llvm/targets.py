"""The CPUs that code can be made for. A named CPU is one of the feature levels, tuned."""

import platform
from dataclasses import dataclass, replace
from functools import cache

from lanewise.cpu.machine import KIB, MIB, Machine

X86, ARM, WINDOWS = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "x86_64-pc-windows-msvc"


@dataclass(frozen=True)
class Target:
    """`cpu` sets the instructions that may be used; `tune` only their choice and order."""

    triple: str
    cpu: str
    tune: str
    machine: Machine

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_windows(self) -> bool:
        return self.triple == WINDOWS


_V2 = Target(X86, "x86-64-v2", "generic", Machine(16, 16, False, False, smallest_masked=None, l2=256 * KIB))
_V3 = Target(X86, "x86-64-v3", "generic", Machine(32, 16, True, True, smallest_masked=4, l2=256 * KIB))
_V4 = Target(X86, "x86-64-v4", "generic", Machine(64, 32, True, True, smallest_masked=1, l2=1 * MIB))
_NEON = Machine(16, 32, True, True, smallest_masked=None, has_streaming_stores=False, l1=64 * KIB, l2=1 * MIB)


def _tuned(level: Target, tune: str, l1: int, l2: int, l3: int) -> Target:
    return replace(level, tune=tune, machine=replace(level.machine, l1=l1 * KIB, l2=l2 * KIB, l3=l3 * MIB))


_TUNED = (
    _tuned(_V3, "haswell", 32, 256, 16),
    _tuned(_V3, "broadwell", 32, 256, 16),
    _tuned(_V3, "skylake", 32, 256, 12),
    _tuned(_V3, "alderlake", 48, 1280, 24),
    _tuned(_V3, "znver2", 32, 512, 16),
    _tuned(_V3, "znver3", 32, 512, 32),
    _tuned(_V4, "skylake-avx512", 32, 1024, 24),
    _tuned(_V4, "cascadelake", 32, 1024, 32),
    _tuned(_V4, "icelake-server", 48, 1280, 48),
    _tuned(_V4, "sapphirerapids", 48, 2048, 96),
    _tuned(_V4, "emeraldrapids", 48, 2048, 128),
    _tuned(_V4, "znver4", 32, 1024, 32),
    _tuned(_V4, "znver5", 48, 1024, 32),
)

TARGETS = {
    **{level.cpu: level for level in (_V2, _V3, _V4)},
    "aarch64": Target(ARM, "generic", "generic", _NEON),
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
        return "aarch64"
    from llvmlite import binding

    features, name, level = binding.get_host_cpu_features(), binding.get_host_cpu_name(), _V2.cpu
    for candidate, needed in _LEVEL_FEATURES.items():
        if not all(map(features.get, needed)):
            break
        level = candidate
    return name if name in TARGETS and TARGETS[name].cpu == level else level
