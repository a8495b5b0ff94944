"""Value types: a scalar type, or several lanes of one."""

import struct
from functools import cache
from typing import Literal, NamedTuple


class Type(NamedTuple):
    kind: Literal["bool", "i", "u", "f", "bf"]
    bits: int
    lanes: int = 1

    def __str__(self) -> str:
        name = "bool" if self.kind == "bool" else f"{self.kind}{self.bits}"
        return name if self.lanes == 1 else f"{name}x{self.lanes}"

    @property
    def element(self) -> "Type":
        return self.widened(1)

    def widened(self, lanes: int) -> "Type":
        return self if lanes == self.lanes else _known_type(self.kind, self.bits, lanes)

    @property
    def itemsize(self) -> int:
        """Bytes that one element takes in memory."""
        return self.bits // 8

    @property
    def is_bool(self) -> bool:
        return self.kind == "bool"

    @property
    def is_integer(self) -> bool:
        return self.kind in ("i", "u")

    @property
    def is_signed(self) -> bool:
        return self.kind == "i"

    @property
    def is_float(self) -> bool:
        return self.kind in ("f", "bf")

    @property
    def is_storage(self) -> bool:
        """f16 and bf16 are only loaded, stored, cast and bitcast: they have no arithmetic."""
        return self.is_float and self.bits == 16

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.is_signed else 0

    @property
    def highest(self) -> int:
        return 1 if self.is_bool else (1 << self.bits - self.is_signed) - 1

    def stored_bits(self, value: float) -> int:
        """Of a value that this storage type holds exactly."""
        return int.from_bytes(struct.pack(">e" if self.kind == "f" else ">f", value)[:2])

    def wrap(self, value: int) -> int:
        return (value - self.lowest) % (1 << self.bits) + self.lowest


_known_type = cache(Type)  # finding one is several times as quick as making it

BOOL = Type("bool", 8)
I8, I16, I32, I64 = (Type("i", bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Type("u", bits) for bits in (8, 16, 32, 64))
F16, F32, F64 = (Type("f", bits) for bits in (16, 32, 64))
BF16 = Type("bf", 16)

TYPES = {str(type_): type_ for type_ in (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64)}
