"""The artifacts that show what the passes made of a kernel."""

import json
from collections.abc import Callable
from dataclasses import replace

from lanewise.ir import For, Stmt, printer, walk
from lanewise.job import Artifact
from lanewise.program import Program


def listing(program: Program) -> str:
    """The IR, with each loop's id in a comment. On a GPU, the steps that place the loop follow its id."""

    def marked(stmt: Stmt) -> Stmt:
        stmt = walk.map_blocks(stmt, lambda block: tuple(map(marked, block)))
        if not (isinstance(stmt, For) and stmt.label in program.placed):
            return stmt
        return replace(stmt, label=f"{stmt.label}: {', '.join(step.kind() for step in program.placed[stmt.label])}")

    return printer.kernel(replace(program.kernel, body=tuple(map(marked, program.kernel.body))), ids=True)


def history(program: Program) -> str:
    """The IR after each pass, under `# after NAME`. A pass that left it as it was has only its heading."""
    sections, before = [], None
    for name, result in program.history:
        after = listing(result)
        sections.append(f"# after {name}: unchanged\n" if after == before else f"# after {name}\n{after}")
        before = after
    return "".join(sections)


def printouts(symbol: str, program: Program) -> dict[str, Callable[[], Artifact]]:
    """The artifacts `ir`, `passes` and `schedule`, of a program that has been through its target's passes."""

    def schedule() -> Artifact:
        steps = ",\n".join(f"  {json.dumps(step)}" for step in program.steps)
        return Artifact("schedule", f"{symbol}.schedule.json", f"[\n{steps}\n]\n".encode())

    def ir() -> Artifact:
        return Artifact("ir", f"{symbol}.ir", listing(program).encode())

    def passes() -> Artifact:
        return Artifact("passes", f"{symbol}.passes.ir", history(program).encode())

    return {"ir": ir, "passes": passes, "schedule": schedule}
