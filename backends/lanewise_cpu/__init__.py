"""The CPU back end: explicit vectors through LLVM, threads through OpenMP."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from lanewise.plugin import Backend, Job, Output

if TYPE_CHECKING:
    from lanewise.result import Result


class CpuBackend(Backend):
    artifact_kinds = ("library", "header", "object", "llvm", "asm", "cpp", "python", "ir", "schedule", "passes")
    default_artifacts = ("library", "header")
    options = (*Backend.options, "threads", "cxx_compiler", "schedule")

    def targets(self) -> tuple[str, ...]:
        from lanewise.codegen.llvm.targets import BUNDLES, TARGETS

        return ("cpu", *(f"cpu:{name}" for name in (*TARGETS, *BUNDLES)))

    def resolve(self, target: str) -> str:
        from lanewise.codegen.llvm.targets import host

        return f"cpu:{host()}" if target == "cpu" else super().resolve(target)

    def default_artifacts_for(self, target: str) -> tuple[str, ...]:
        return ("object", "header") if target.endswith("-windows") else self.default_artifacts

    def toolchain(self) -> Mapping[str, str]:
        from lanewise.codegen.llvm import codegen

        return codegen.toolchain()

    def limitations(self) -> tuple[str, ...]:
        from lanewise.codegen.llvm import cross

        return cross.limitations()

    def compile(self, job: Job) -> Output:
        from lanewise_cpu.compiler import compile_job

        return compile_job(job)

    def load(self, result: Result, *, emulate: bool, copy: bool = False, **options: Any) -> Callable[..., None]:
        from lanewise.runtime import load_library

        return load_library(result, copy)
