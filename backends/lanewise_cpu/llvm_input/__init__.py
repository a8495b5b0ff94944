"""LLVM IR as input: LLVM's own loop vectorizer, with its remarks as decisions. See docs/llvm-input.md."""

from lanewise.plugin import DirectFrontend, DirectJob, DirectOutput


class LlvmFrontend(DirectFrontend):
    backend = "cpu"
    artifact_kinds = ("library", "header", "object", "llvm", "asm")
    default_artifacts = ("library", "header")

    def compile(self, job: DirectJob) -> DirectOutput:
        from lanewise_cpu.llvm_input.compiler import compile_job

        return compile_job(job)
