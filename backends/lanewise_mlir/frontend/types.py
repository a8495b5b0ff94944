"""MLIR's types in the loop IR. A signless integer is a signed one; an operation that needs it unsigned casts it."""

from math import prod

from mlir import ir as mlir

from lanewise import ir
from lanewise.ir import build

MOST_ELEMENTS = 1 << 59
_SCALARS = {
    **{name: type_ for name, type_ in ir.TYPES.items() if name[0] in "if" or name == "bf16"},
    **{f"{sign}i{bits}": ir.TYPES[f"{kind}{bits}"] for sign, kind in ("si", "uu") for bits in (8, 16, 32, 64)},
    "i1": ir.BOOL,
    "index": ir.I64,
}


def is_supported(type_: mlir.Type) -> bool:
    if not isinstance(type_, mlir.RankedTensorType | mlir.MemRefType):
        return str(type_) in _SCALARS
    if isinstance(type_, mlir.RankedTensorType) and type_.encoding is not None:
        return False
    return str(type_.element_type) in _SCALARS and prod(max(extent, 1) for extent in type_.shape) <= MOST_ELEMENTS


def element_type(type_: mlir.Type) -> ir.Type:
    return _SCALARS[str(type_.element_type if isinstance(type_, mlir.ShapedType) else type_)]


def static(value: int) -> int | None:
    """An extent, a stride or an offset of MLIR's, with None for `?`."""
    return None if value == -(1 << 63) else value


def held_as(type_: ir.Type) -> ir.Type:
    """A value of f16 or bf16 is held in an f32."""
    return ir.F32 if type_.is_storage else type_


def stored(value: ir.Expr, type_: ir.Type) -> ir.Expr:
    """A held value in the type that it stands for."""
    match value:
        case ir.Op(ir.Opcode.CAST, (narrow,)) if type_.is_storage and narrow.type == type_:
            return narrow
    return build.cast(value, type_)


def rounded(value: ir.Expr, type_: ir.Type) -> ir.Expr:
    """The value converted to a type, and held."""
    return build.cast(stored(value, type_), held_as(type_))
