"""The devices, and the messages that each ocloc really emits for them.

Some built-ins compile without a word and give the wrong message, or none. So only those listed here are used, and
the disassembly is checked all the same. docs/intel.md lists the ones that fail.
"""

from typing import NamedTuple

from lanewise import ir
from lanewise.gpu.instructions import MatrixInstruction

SUBGROUP = 16
BLOCK_READ_ALIGNMENT, BLOCK_WRITE_ALIGNMENT = 4, 16
SURFACE_ALIGNMENT, PITCH_ALIGNMENT, LARGEST_SURFACE = 64, 16, 1 << 24

Release = tuple[int, int]
OLDEST_OCLOC: Release = (22, 43)

IpVersion = tuple[int, int]  # a GPU's architecture and release, without its stepping


class Read2d(NamedTuple):
    """A 2D read of `columns` by `rows` units, each of `unit_bytes`."""

    name: str
    unit_bytes: int
    columns: int
    rows: int
    message: str  # its data type in the disassembly
    since: Release = OLDEST_OCLOC

    @property
    def bytes(self) -> int:
        return self.unit_bytes * self.columns * self.rows

    @property
    def builtin(self) -> str:
        return f"__builtin_IB_subgroup_block_read_flat_{self.name}"


# Lane n gets 8 rows of column n, then 8 of column n + 16.
PLAIN = Read2d("u16_m8k16v2", 2, 32, 8, "d16")
# Lane n gets 16 rows of column n, two to a word: the right operand of DPAS.
PAIRED = Read2d("transform_u16_k16", 2, 16, 16, "d16v")
# Lane n gets 8 words of row n.
TRANSPOSED = Read2d("transpose_u32_k8", 4, 8, 16, "d32t")
READS_2D = (PLAIN, PAIRED, TRANSPOSED)

DPAS = {half: f"intel_sub_group_{half}_{half}_matrix_mad_k16" for half in (ir.F16, ir.BF16)}


class Xe(NamedTuple):
    name: str
    ip_versions: tuple[IpVersion, ...]  # of the GPUs that have all that its code uses
    block_bytes: int  # of its largest block read
    register_bytes: int
    threads: int  # about as many work-items as fill it
    dpas_lanes: int = 0  # the sub-group size that DPAS needs, if it has DPAS
    has_f64: bool = True
    has_2d: bool = False
    integrated: bool = False
    in_every_ocloc: bool = False
    acronym: str = ""  # ocloc's name for it, if that is another

    @property
    def ocloc_name(self) -> str:
        return self.acronym or self.name

    @property
    def matrix_instructions(self) -> tuple[MatrixInstruction, ...]:
        rows = (MatrixInstruction(name, half, half, ir.F32, 8, self.dpas_lanes, 16) for half, name in DPAS.items())
        return tuple(rows) if self.dpas_lanes else ()

    def reads_2d(self, ocloc: Release) -> tuple[Read2d, ...]:
        return tuple(read for read in READS_2D if self.has_2d and ocloc >= read.since)


_XE_LP = ((12, 0), (12, 1), (12, 2), (12, 3), (12, 4), (12, 10))  # Tiger Lake to Raptor Lake, and DG1
_XE_HPG = ((12, 55), (12, 56), (12, 57))

DEVICES = {
    device.name: device
    for device in (
        Xe("tgllp", _XE_LP, 128, 32, 1 << 14, has_f64=False, integrated=True, in_every_ocloc=True),
        # ocloc emits 2D messages for it too, but they are not known to work on this hardware.
        Xe("dg2", _XE_HPG, 128, 32, 1 << 16, dpas_lanes=8, has_f64=False, in_every_ocloc=True),
        # 12.61 is a Ponte Vecchio too, but one without DPAS.
        Xe("pvc", ((12, 60),), 256, 64, 1 << 17, dpas_lanes=16, has_2d=True, in_every_ocloc=True),
        Xe("mtl", ((12, 70), (12, 71), (12, 74)), 128, 32, 1 << 14, integrated=True),
        Xe("bmg", ((20, 1), (20, 2)), 256, 64, 1 << 15, dpas_lanes=16, has_2d=True),
        Xe("lnl", ((20, 4),), 256, 64, 1 << 13, dpas_lanes=16, has_2d=True, integrated=True, acronym="lnl-m"),
        Xe("ptl-h", ((30, 0), (30, 1), (30, 3)), 256, 64, 1 << 14, dpas_lanes=16, has_2d=True, integrated=True),
    )
}
