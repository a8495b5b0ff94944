"""The signature of a compiled kernel: the arguments of its C function, in order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    from lanewise import ir
    from lanewise.options import Options
    from lanewise.program import Program

Extent: TypeAlias = int | str  # a string is a Python expression of size names
Role: TypeAlias = Literal["in", "out", "inout"]


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Literal["scalar", "buffer", "size"]
    dtype: str
    role: Role | None = None
    shape: tuple[Extent, ...] = ()
    strides: tuple[Extent, ...] = ()  # in elements
    align: int = 0  # in bytes: the promise of `.align`, or else the size of an element
    bound: int | None = None  # the value that `options.bind` gave a size

    @property
    def is_output(self) -> bool:
        return self.role in ("out", "inout")

    def to_json(self) -> dict[str, Any]:
        entry: dict[str, Any] = {"name": self.name, "kind": self.kind, "dtype": self.dtype}
        if self.kind == "buffer":
            entry |= {"role": self.role, "shape": list(self.shape), "strides": list(self.strides), "align": self.align}
        return entry if self.bound is None else entry | {"bound": self.bound}

    @staticmethod
    def from_json(entry: Mapping[str, Any]) -> Parameter:
        return Parameter(
            entry["name"],
            entry["kind"],
            entry["dtype"],
            entry.get("role"),
            tuple(entry.get("shape", ())),
            tuple(entry.get("strides", ())),
            entry.get("align", 0),
            entry.get("bound"),
        )


def signature(program: Program, options: Options) -> tuple[Parameter, ...]:
    # Imported here: a machine that only loads results has no use for the IR.
    from lanewise import ir
    from lanewise.ir import walk

    kernel = program.kernel
    loaded = {expr.buffer.root for expr in walk.expressions(kernel.body) if isinstance(expr, ir.Load)}
    # A pass may keep a temporary in an output, which reads it only after writing it.
    read = {expr.buffer.root for expr in walk.expressions(program.source.body) if isinstance(expr, ir.Load)}
    given = program.source.params[: len(kernel.params) - kernel.results]
    loaded &= {param for param, written in zip(kernel.params, given, strict=False) if written in read}
    params = [
        _buffer(param, "in" if param not in program.outputs else "inout" if param in loaded else "out")
        if isinstance(param, ir.Buffer)
        else Parameter(param.name, "scalar", str(param.type))
        for param in kernel.params
    ]
    return (*params, *(Parameter(size.name, "size", "i64", bound=options.bind.get(size.name)) for size in kernel.sizes))


def _buffer(buffer: ir.Buffer, role: Role) -> Parameter:
    shape, strides = tuple(map(_extent, buffer.shape)), tuple(map(_extent, buffer.strides))
    align = max(buffer.align, buffer.dtype.itemsize)
    return Parameter(buffer.name, "buffer", str(buffer.dtype), role, shape, strides, align)


def _extent(expr: ir.Expr) -> Extent:
    from lanewise.ir.build import integer_value
    from lanewise.ir.printer import expression

    value = integer_value(expr)
    return expression(expr) if value is None else value
