"""The Intel GPU back end. Importing it, and loading a result, need nothing of the compiler. See docs/intel.md."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from lanewise.plugin import Backend, Job, Output
from lanewise_intel import hints, ocloc
from lanewise_intel.devices import DEVICES

if TYPE_CHECKING:
    from lanewise.result import Result
    from lanewise.routing.cost import Workload


class IntelBackend(Backend):
    """It is never unavailable: without ocloc it still gives the source and the launch description."""

    artifact_kinds = ("opencl", "spirv", "zebin", "launch", "asm", "ir", "passes", "schedule")
    default_artifacts = ("opencl", "spirv", "zebin", "launch")
    options = (*Backend.options, "schedule")
    environment = (ocloc.VARIABLE,)

    def targets(self) -> tuple[str, ...]:
        tool = ocloc.find()
        known = (xe.name for xe in DEVICES.values() if xe.in_every_ocloc or (tool and xe.ocloc_name in tool.devices))
        return ("intel", *(f"intel:{name}" for name in known))

    def resolve(self, target: str) -> str:
        return "intel:pvc" if target == "intel" else super().resolve(target)

    def toolchain(self) -> Mapping[str, str]:
        tool = ocloc.find()
        return {"ocloc": tool.version if tool else "not installed"}

    def estimate(self, job: Job, workload: Workload) -> float:
        from lanewise.routing import cost

        return (cost.INTEGRATED_GPU if DEVICES[job.target.partition(":")[2]].integrated else cost.GPU).seconds(workload)

    def compile(self, job: Job) -> Output:
        from lanewise_intel.compiler import compile_job

        return compile_job(job)

    def load(self, result: Result, *, emulate: bool, **options: Any) -> Callable[..., None]:
        if emulate:
            from lanewise_intel.emulation import emulated

            return emulated(result, **options)
        from lanewise_intel.loader import load

        return load(result, **options)

    def send_hints(self, request: Mapping[str, Any]) -> dict[str, object]:
        """The answer to a valid request of `POST /v1/send-hints`."""
        dims = tuple(hints.Dim(**dim) for dim in request["dims"])
        layout = hints.Layout(request["element_bytes"], request["buffer_elements"], dims)
        found = hints.search(layout, request["min_bytes"], request["allow_2d"])
        return {"larger_hint_dropped": found.dropped is not None, "hints": [hint.to_json() for hint in found.hints]}
