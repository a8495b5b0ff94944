"""Matrix products in each type and layout, with NumPy's results. Their values are whole, so every order is exact."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

DTYPES = {"bf16": ml_dtypes.bfloat16} | {f"{kind}{8 * n}": f"{kind}{n}" for kind in "fiu" for n in (1, 2, 4, 8)}


@dataclass(frozen=True)
class Product:
    """`layout` has a `t` for each operand that is stored transposed."""

    left: str
    right: str
    out: str
    layout: str = "nn"
    math: str = "default"

    @property
    def source(self):
        (a0, a1), (b0, b1) = (
            pair[::-1] if way == "t" else pair for pair, way in zip((("i", "k"), ("k", "j")), self.layout, strict=True)
        )
        sizes = {"i": "M", "j": "N", "k": "K"}
        total = "f32" if self.out.endswith("f16") else self.out
        return f"""
def k(a: {self.left}[{sizes[a0]}, {sizes[a1]}], b: {self.right}[{sizes[b0]}, {sizes[b1]}], c: {self.out}[M, N]):
    for i in range(M):
        for j in range(N):
            s = {total}(0)
            for k in range(K):
                s += {total}(a[{a0}, {a1}]) * {total}(b[{b0}, {b1}])
            c[i, j] = s
"""

    def check(self, kernel, rows, terms, columns):
        rng = np.random.default_rng(rows)
        a, b = _values(rng, self.left, (rows, terms)), _values(rng, self.right, (terms, columns))
        c = np.full((rows, columns), 77, DTYPES[self.out])
        stored = (each.T if way == "t" else each for each, way in zip((a, b), self.layout, strict=True))
        kernel(*map(aligned, stored), c := aligned(c))
        np.testing.assert_array_equal(c, (a.astype("f8") @ b.astype("f8")).astype("i8").astype(c.dtype))


def _values(rng, name, shape):
    low, high = {"i8": (-128, 128), "u8": (0, 256)}.get(name, (-4, 5))
    return rng.integers(low, high, shape).astype(DTYPES[name])


def aligned(values):
    """A copy that starts at a multiple of 64 bytes, as a device's allocation does."""
    room = np.empty(values.nbytes + 64, "u1")
    copy = room[-room.ctypes.data % 64 :][: values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


# Between them, each row of the table and each way to load either operand's fragments.
PRODUCTS = {
    "bf16": Product("bf16", "bf16", "bf16"),
    "f16_turned": Product("f16", "f16", "f32", "tt"),
    "i8": Product("i8", "i8", "i32"),
    "u8_by_i8_turned": Product("u8", "i8", "i32", "tt"),
    "i8_by_u8_in_i64": Product("i8", "u8", "i64", "nt"),
    "u8_in_u16": Product("u8", "u8", "u16", "tn"),
    "bf16_by_i8": Product("bf16", "i8", "f32", "nt"),
    "tf32": Product("f32", "f32", "f32", math="fast"),
    "tf32_turned": Product("f32", "f32", "f32", "tt", math="fast"),
    "f32": Product("f32", "f32", "f32"),
    "i16_left_turned": Product("i16", "i16", "i16", "tn"),
    "f64_turned": Product("f64", "f64", "f64", "tt"),
}
