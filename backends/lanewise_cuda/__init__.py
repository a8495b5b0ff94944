"""The CUDA back end. Importing it, and loading a result, need nothing of the compiler. See docs/cuda.md."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from lanewise.errors import how_to_install
from lanewise.plugin import Backend, Job, Output
from lanewise_cuda import nvrtc

if TYPE_CHECKING:
    from lanewise.result import Result
    from lanewise.routing.cost import Workload

_ARCHITECTURES = "75 80 86 87 88 89 90 90a 100 100a 100f 103 103a 103f 110 110a 110f 120 120a 120f 121 121a 121f"


class CudaBackend(Backend):
    artifact_kinds = ("cuda", "ptx", "cubin", "launch", "sass", "ir", "passes", "schedule")
    default_artifacts = ("cuda", "ptx", "cubin", "launch")
    options = (*Backend.options, "cuda_version", "schedule")
    environment = (nvrtc.SEARCH_VARIABLE,)

    def targets(self) -> tuple[str, ...]:
        older = sorted({number for library in nvrtc.configured() for number in library.architectures if number < 75})
        return ("cuda", *(f"cuda:sm_{name}" for name in (*older, *_ARCHITECTURES.split())))

    def resolve(self, target: str) -> str:
        return "cuda:sm_80" if target == "cuda" else super().resolve(target)

    def unavailable(self) -> str | None:
        if sys.platform == "darwin":
            return "NVIDIA has no NVRTC for a Mac: compile for CUDA on Linux, as in a container"
        return None if nvrtc.versions() else f"NVRTC is not installed: {how_to_install('cuda')}"

    def toolchain(self) -> Mapping[str, str]:
        return {"nvrtc": ", ".join(nvrtc.versions()), **nvrtc.disassembler_version()}

    def estimate(self, job: Job, workload: Workload) -> float:
        from lanewise.routing import cost

        return cost.GPU.seconds(workload)

    def compile(self, job: Job) -> Output:
        from lanewise_cuda.compiler import compile_job

        return compile_job(job)

    def load(self, result: Result, *, emulate: bool, **options: Any) -> Callable[..., None]:
        if emulate:
            from lanewise_cuda.emulation import PtxEmulator

            return PtxEmulator(result, **options)
        from lanewise_cuda.loader import load

        return load(result, **options)
