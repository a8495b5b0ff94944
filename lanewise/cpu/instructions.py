"""The table of dot-product instructions. `ir/dots.py` has the types and the shape of each row's operation."""

from typing import NamedTuple

from lanewise.ir import Opcode


class Extension(NamedTuple):
    """What a CPU may have beyond its level. LLVM, GCC and Clang all know it by `name`, and define `macro`.

    On x86 the `bit` is in a `register` (0 is EAX) of this `subleaf` of CPUID 7. On Arm it is in AT_HWCAP.
    """

    name: str
    macro: str
    bit: int
    subleaf: int = 0
    register: int = 0


AVX512_VNNI = Extension("avx512vnni", "__AVX512VNNI__", 11, register=2)
AVX512_BF16 = Extension("avx512bf16", "__AVX512BF16__", 5, subleaf=1)
AVX_VNNI = Extension("avxvnni", "__AVXVNNI__", 4, subleaf=1)
DOTPROD = Extension("dotprod", "__ARM_FEATURE_DOTPROD", 20)


class Instruction(NamedTuple):
    """`llvm` has its intrinsics for registers of 16, 32 and 64 bytes, and `c` the name that they share in C.

    One that `accumulates` takes the total as its first operand; the others are followed by an addition. One that gives
    16-bit sums is first followed by `then`, which multiplies those by 1.
    """

    name: str
    code: Opcode
    llvm: tuple[str, ...]
    c: str
    accumulates: bool = False
    extension: Extension | None = None
    then: "Instruction | None" = None

    @property
    def cost(self) -> int:
        """In instructions."""
        return 1 + (self.then.cost if self.then else not self.accumulates)


def _x86(name: str, first: str = "sse2") -> tuple[str, ...]:
    return f"x86.{first}.{name}{'.128' * (first != 'sse2')}", f"x86.avx2.{name}"


def _sized(name: str) -> tuple[str, ...]:
    return tuple(f"x86.{name}.{bits}" for bits in (128, 256, 512))


_PMADDWD = Instruction("pmaddwd", Opcode.DOT_I16, (*_x86("pmadd.wd"), "x86.avx512.pmaddw.d.512"), "madd_epi16")
_PMADDUBSW = Instruction(
    "pmaddubsw",
    Opcode.DOT_U8_I8_SMALL,
    (*_x86("pmadd.ub.sw", "ssse3"), "x86.avx512.pmaddubs.w.512"),
    "maddubs_epi16",
    then=_PMADDWD,
)
_PSADBW = Instruction("psadbw", Opcode.DISTANCE_U8, (*_x86("psad.bw"), "x86.avx512.psad.bw.512"), "sad_epu8")

SSSE3 = _PSADBW, _PMADDUBSW, _PMADDWD
VNNI = (
    Instruction("vpdpbusd", Opcode.DOT_U8_I8, _sized("avx512.vpdpbusd"), "dpbusd_epi32", True, AVX512_VNNI),
    Instruction("vpdpwssd", Opcode.DOT_I16, _sized("avx512.vpdpwssd"), "dpwssd_epi32", True, AVX512_VNNI),
)
VEX_VNNI = tuple(each._replace(c=each.c.replace("_", "_avx_"), extension=AVX_VNNI) for each in VNNI)
BFLOAT = (Instruction("vdpbf16ps", Opcode.DOT_BF16, _sized("avx512bf16.dpbf16ps"), "dpbf16_ps", True, AVX512_BF16),)
NEON_DOT = (
    Instruction("sdot", Opcode.DOT_I8, ("aarch64.neon.sdot.v4i32.v16i8",), "vdotq_s32", True, DOTPROD),
    Instruction("udot", Opcode.DOT_U8, ("aarch64.neon.udot.v4i32.v16i8",), "vdotq_u32", True, DOTPROD),
)
