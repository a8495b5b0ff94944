"""How wide an access may be, by the toolkit's version, the architecture, the type and the address."""

from dataclasses import dataclass, replace

from lanewise import ir
from lanewise.gpu.device import Device
from lanewise_cuda.nvrtc import Version
from lanewise_cuda.product.intrinsics import FIRST_ARCHITECTURE, TENSOR_CORES

EIGHT_WIDE = Version(12, 8)
WIDE_ACCESSES = Version(12, 9)  # of 32 bytes, from sm_100


@dataclass(frozen=True)
class CudaDevice(Device):
    access_bytes: int = 16
    elements_per_round: int = 8  # each has an address of its own, and 16 of those spill

    @classmethod
    def of(cls, architecture: int, version: Version, builder: Version) -> "CudaDevice":
        """For the toolkit of `version`, in code that NVRTC `builder` can build too."""
        widths = (8, 4, 2, 1) if version >= EIGHT_WIDE else (4, 2, 1)
        access_bytes = 32 if architecture >= 100 and min(version, builder) >= WIDE_ACCESSES else 16
        device = cls(elements_per_thread=widths[0], widths=widths, access_bytes=access_bytes)
        if architecture < FIRST_ARCHITECTURE:
            return device
        return replace(device, copies_ahead=True, matrix_instructions=TENSOR_CORES)

    def max_width(self, dtype: ir.Type, alignment: int) -> int:
        """The most elements whose size divides every address with that alignment; 0 stands for any alignment."""
        return next(width for width in self.widths if alignment % (width * dtype.itemsize) == 0 or width == 1)

    def widest(self, dtype: ir.Type, stored: bool) -> int:
        # Eight single bytes have been reported to give wrong results on sm_80 and sm_90.
        return min(self.widths[0], self.access_bytes // dtype.itemsize, 4 if dtype.itemsize == 1 else 8)
