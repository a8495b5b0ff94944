"""An Intel GPU as the shared mapping sees it."""

from dataclasses import dataclass, field

from lanewise import ir
from lanewise.gpu.device import Device
from lanewise.gpu.weight import weight
from lanewise_intel.devices import BLOCK_READ_ALIGNMENT, BLOCK_WRITE_ALIGNMENT, SUBGROUP
from lanewise_intel.layouts import fitted
from lanewise_intel.steering import Steering

_HEAVY = 80  # about four math functions


@dataclass(frozen=True)
class IntelDevice(Device):
    """It has two variants: one with block messages, and one that is all scattered and needs no guard."""

    steering: Steering = field(kw_only=True)
    subgroup: int = SUBGROUP
    interleave: int = SUBGROUP
    widths: tuple[int, ...] = (16, 1)
    elements_per_round: int = 4  # each scattered load holds four registers of addresses
    fewest_alone: int | None = 1024

    @classmethod
    def of(cls, kernel: ir.Kernel, steering: Steering) -> "IntelDevice":
        """Arithmetic hides the latency of a heavy kernel's loads, so more copies of it would only slow the compile."""
        elements = 4 if weight(kernel.body) > _HEAVY else 8
        xe = steering.xe
        return cls(
            threads=xe.threads,
            elements_per_thread=elements,
            matrix_instructions=xe.matrix_instructions,
            steering=steering,
        )

    def stream_width(self, access: ir.Load | ir.Store, loop: ir.For, stored: bool) -> int:
        hint = self.steering.block_hint(access, loop)
        # To the mapping, one element a lane is no wide access; two take two messages of the hint's size.
        return fitted(loop, max(hint.elements // self.subgroup, 2), self.subgroup) if hint else 1

    def alignment(self, dtype: ir.Type, width: int, stored: bool) -> int:
        return max(BLOCK_WRITE_ALIGNMENT if stored else BLOCK_READ_ALIGNMENT, dtype.itemsize)
