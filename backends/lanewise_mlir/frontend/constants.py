"""The elements of constants, as arrays. They are limited in bytes, and become read-only tables."""

import re
from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
from mlir import ir as mlir
from numpy.typing import NDArray

from lanewise import ir
from lanewise.interpreter.numbers import dtype_of
from lanewise.ir import tables
from lanewise_mlir.frontend.outline import STRING, unquoted
from lanewise_mlir.frontend.source import Source
from lanewise_mlir.frontend.types import element_type

_KEY = re.compile(rf"dense_resource<({STRING}|[^>]*)>")
_MOST_BYTES = 8  # times the limit on the source, in which no element of a constant is shorter than a byte


class Constants:
    def __init__(self, source: Source, resources: Mapping[str, str]) -> None:
        self._source, self._resources = source, resources
        self._arrays: dict[mlir.Attribute, NDArray[Any]] = {}
        self._tables: dict[mlir.Attribute, ir.Buffer] = {}
        self._bytes = 0

    def array(self, value: mlir.Attribute, location: mlir.Location) -> NDArray[Any]:
        """Of a dense constant that is no splat."""
        if value not in self._arrays:
            dtype = element_type(value.type)
            self._count(prod(value.type.shape) * dtype.itemsize, location)
            if not isinstance(value, mlir.DenseElementsAttr):
                flat = self._blob(value, dtype, location)
            else:
                flat = _bfloats(value) if dtype == ir.BF16 else np.array(value)
            self._arrays[value] = flat.reshape(value.type.shape)
        return self._arrays[value]

    def attribute(self, array: NDArray[Any], type_: mlir.Type) -> mlir.Attribute:
        """A new constant. MLIR has only its name."""
        value = mlir.Attribute.parse(f'dense_resource<"folded {len(self._arrays)}"> : {type_}')
        self._arrays[value] = array
        return value

    def table(self, value: mlir.Attribute, name: str, location: mlir.Location) -> ir.Buffer:
        if value not in self._tables:
            array, dtype = self.array(value, location), element_type(value.type)
            numbers = (array.astype(np.float32) if dtype.is_storage else array).ravel().tolist()
            place = self._source.place(location) or ir.NOWHERE
            self._tables[value] = tables.table(name, dtype, array.shape or [1], numbers, place)
        return self._tables[value]

    def _count(self, size: int, location: mlir.Location) -> None:
        self._bytes += size
        if self._bytes > (most := _MOST_BYTES * self._source.limits.ir_source_bytes):
            message = f"the constants take more than the limit of {most} bytes, which is {_MOST_BYTES} ir_source_bytes"
            raise self._source.error(location, "source-too-large", message)

    def _blob(self, value: mlir.Attribute, dtype: ir.Type, location: mlir.Location) -> NDArray[Any]:
        """A blob is hex digits: four bytes of alignment, then the elements."""
        key = unquoted(_KEY.findall(str(value))[0])
        digits, size = self._resources.get(key), prod(value.type.shape) * dtype.itemsize
        if digits is None:
            fault = "is not in the file's `{-# dialect_resources ... #-}`; print the module without eliding constants"
        elif not re.fullmatch("0x[0-9a-fA-F]{8,}", digits) or len(digits) % 2:
            fault = "is not a string of hex digits"
        elif len(data := bytes.fromhex(digits[10:])) != size:
            fault = f"has {len(data)} bytes, but its type takes {size}"
        else:
            return np.frombuffer(data, np.uint8) != 0 if dtype.is_bool else np.frombuffer(data, dtype_of(dtype))
        raise self._source.error(location, "bad-constant", f"the resource `{key:.80}` {fault}")


def is_dense(value: mlir.Attribute) -> bool:
    """The bindings give a resource no class of its own."""
    return isinstance(value, mlir.DenseElementsAttr) or str(value).startswith("dense_resource<")


def is_splat(value: mlir.Attribute) -> bool:
    return isinstance(value, mlir.DenseElementsAttr) and value.is_splat


def _bfloats(value: mlir.DenseElementsAttr) -> NDArray[Any]:
    """The bindings give no access to bf16 elements. MLIR prints them as numbers, or as raw bytes if there are many."""
    text, bfloat = str(value).partition(">")[0], dtype_of(ir.BF16)
    if '"' in text:
        return np.frombuffer(bytes.fromhex(text.split('"')[1][2:]), bfloat)
    words = re.findall(r"-?\d[\w.+-]*", text)
    return np.array([np.uint16(int(w, 16)).view(bfloat) if "x" in w else float(w) for w in words], bfloat)
