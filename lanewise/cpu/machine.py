"""What the planner knows about a CPU."""

from dataclasses import dataclass

from lanewise.cpu.instructions import Instruction
from lanewise.ir import Opcode, Type
from lanewise.mathlib import Features

KIB, MIB = 1 << 10, 1 << 20
CACHE_LINE = 64


@dataclass(frozen=True)
class Machine:
    """`l2` is for one core; `l3` is what a few cores can count on together. The best of `dots` come first."""

    vector_bytes: int
    registers: int
    has_fma: bool
    has_f16: bool
    smallest_masked: int | None  # the smallest element, in bytes, that masked loads and stores take
    has_streaming_stores: bool = True
    l1: int = 32 * KIB
    l2: int = 512 * KIB
    l3: int = 32 * MIB
    has_quick_gather: bool = False  # it beats loading lane by lane
    dots: tuple[Instruction, ...] = ()

    @property
    def features(self) -> Features:
        return Features(self.has_fma, self.has_f16, frozenset({Opcode.POPCOUNT}), branches=True)

    @property
    def vector_features(self) -> Features:
        """For code that is about to be widened. Only vectors have dot products."""
        dots = {Opcode.WORD, *(each.code for each in self.dots)}
        return Features(self.has_fma, self.has_f16, self.features.native | dots)

    def instruction(self, code: Opcode) -> Instruction | None:
        return next((each for each in self.dots if each.code is code), None)

    @property
    def has_mask_registers(self) -> bool:
        return self.smallest_masked == 1

    @property
    def tile_vectors(self) -> int:
        """The registers in a row of a product's widest register tile."""
        return max(self.registers // 8, 1)

    def lanes(self, type_: Type) -> int:
        """How many values of a type one register holds. Storage types are computed in f32."""
        return self.vector_bytes // (4 if type_.is_storage else type_.itemsize)

    def can_mask(self, type_: Type) -> bool:
        return self.smallest_masked is not None and type_.itemsize >= self.smallest_masked
