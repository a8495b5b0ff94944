"""A whole back end: it writes an outline of a kernel's loops, with a `|` before those that may run in parallel."""

from lanewise import abi, ir
from lanewise.decisions import Decision
from lanewise.ir import walk
from lanewise.plugin import Artifact, Backend, Job, Output


class OutlineBackend(Backend):
    artifact_kinds = ("outline", "header")
    default_artifacts = ("outline",)

    def targets(self) -> tuple[str, ...]:
        return ("outline",)

    def toolchain(self) -> dict[str, str]:
        return {"outline": "1.0"}

    def compile(self, job: Job) -> Output:
        loops = [stmt for stmt in walk.statements(job.program.kernel.body) if isinstance(stmt, ir.For) and stmt.label]
        text = "".join(f"{'|' if job.program.facts[loop.var].parallel else ' '} {loop.label}\n" for loop in loops)
        artifacts = {"outline": Artifact("outline", f"{job.symbol}.txt", text.encode()), "header": abi.header(job)}
        return Output(tuple(artifacts[kind] for kind in job.emit), tuple(_decision(job, loop) for loop in loops))


def _decision(job: Job, loop: ir.For) -> Decision:
    name, line = f"{job.program.kernel.name}/{loop.label}:mark", loop.loc.line
    if blocker := job.program.facts[loop.var].blocker:
        return Decision(name, "mark", "missed", loop.label, line, blocker.code, blocker.reason, blocker.fix)
    return Decision(name, "mark", "applied", loop.label, line, "parallel", "Its iterations may run in any order")
