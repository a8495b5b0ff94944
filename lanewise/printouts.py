"""The artifacts that show what the passes made of a kernel."""

import json
from collections.abc import Callable

from lanewise.ir import printer
from lanewise.job import Artifact
from lanewise.program import Program


def printouts(symbol: str, program: Program) -> dict[str, Callable[[], Artifact]]:
    """The artifacts `ir` and `schedule`, of a program that has been through its target's passes."""

    def schedule() -> Artifact:
        steps = ",\n".join(f"  {json.dumps(step)}" for step in program.steps)
        return Artifact("schedule", f"{symbol}.schedule.json", f"[\n{steps}\n]\n".encode())

    def ir() -> Artifact:
        return Artifact("ir", f"{symbol}.ir", printer.kernel(program.kernel, ids=True).encode())

    return {"ir": ir, "schedule": schedule}
