"""A roofline model of a kernel's running time. It is meant to rank devices, not to predict a measurement."""

from dataclasses import dataclass
from typing import NamedTuple


class Stage(NamedTuple):
    """Part of a kernel's work: `operations` in all, of which `width` can run at once."""

    operations: float
    width: float


@dataclass(frozen=True)
class Workload:
    stages: tuple[Stage, ...]
    memory_bytes: float  # each element that is touched counts once
    phases: float  # how often parallel work starts and must be waited for

    @property
    def operations(self) -> float:
        return sum(stage.operations for stage in self.stages)

    @property
    def parallelism(self) -> float:
        """The work over the length of its longest chain."""
        chain = sum(stage.operations / stage.width for stage in self.stages)
        return self.operations / chain if chain else 1.0


@dataclass(frozen=True)
class Machine:
    call_seconds: float
    phase_seconds: float
    lanes: int  # operations in flight at full speed
    lane_operations_per_second: float
    bytes_per_second: float

    def seconds(self, workload: Workload) -> float:
        """With the buffers already in this machine's memory."""
        steps = sum(stage.operations / min(stage.width, self.lanes) for stage in workload.stages)
        busy = max(steps / self.lane_operations_per_second, workload.memory_bytes / self.bytes_per_second)
        return self.call_seconds + workload.phases * self.phase_seconds + busy


# Round figures for a class of device. A back end that knows its target better can `replace` some.
CPU_CORE = Machine(1e-7, 0, 8, 3e9, 15e9)
CPU = Machine(1e-7, 0, 64, 3e9, 50e9)  # 8 cores of 8 lanes
GPU = Machine(5e-6, 3e-6, 50_000, 3e8, 1500e9)
INTEGRATED_GPU = Machine(2e-5, 5e-6, 5_000, 1.5e8, 50e9)
