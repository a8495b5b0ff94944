"""The edits: each replaces some text in one of a few everyday kernels."""

from typing import NamedTuple

SIZES = {"N": 32_768, "R": 128, "C": 256, "M": 192, "K": 192, "L": 192, "T": 31}

KERNELS = {
    "scale": """
def k(a: f32, x: f32[N], p: i32[N], y: f32[N]):
    for i in range(N):
        y[i] = a * x[i] + p[i]
""",
    "integers": """
def k(d: i32, p: i32[N], q: i32[N], out: i32[N]):
    for i in range(N):
        out[i] = p[i] * q[i] + d
""",
    "longs": """
def k(p: i64[N], q: i64[N], out: i64[N]):
    for i in range(N):
        out[i] = p[i] + q[i]
""",
    "pixels": """
def k(a: u8[N], b: u8[N], out: u8[N]):
    for i in range(N):
        out[i] = u8((i32(a[i]) + i32(b[i])) >> 1)
""",
    "sample": """
def k(x: f32[16 * N], y: f32[N]):
    for i in range(N):
        y[i] = x[i] * 2
""",
    "activation": """
def k(x: f32[N], y: f32[N]):
    for i in range(N):
        y[i] = x[i] / (1 + exp(-x[i]))
""",
    "dot": """
def k(x: f32[N], y: f32[N], out: f32[1]):
    s = 0.0
    for i in range(N):
        s += x[i] * y[i]
    out[0] = s
""",
    "softmax": """
def k(x: f32[R, C], y: f32[R, C]):
    for r in range(R):
        most = x[r, 0]
        for c in range(C):
            most = max(most, x[r, c])
        total = 0.0
        for c in range(C):
            y[r, c] = exp(x[r, c] - most)
            total += y[r, c]
        scale = 1 / total
        for c in range(C):
            y[r, c] *= scale
""",
    "grid": """
def k(x: f32[C, C], y: f32[C, C]):
    for i in range(1, C - 1):
        for j in range(1, C - 1):
            y[i, j] = x[i, j - 1] + x[i, j + 1]
""",
    "product": """
def k(a: f32[M, K], b: f32[K, L], c: f32[M, L]):
    for i in range(M):
        for j in range(L):
            s = 0.0
            for t in range(K):
                s += a[i, t] * b[t, j]
            c[i, j] = s
""",
    "bytes product": """
def k(a: i8[R, C], v: i8[C], out: i32[R]):
    for r in range(R):
        s = i32(0)
        for c in range(C):
            s += i32(a[r, c]) * i32(v[c])
        out[r] = s
""",
    "filter": """
def k(x: f32[N + 64], w: f32[64], y: f32[N]):
    for i in range(N):
        s = 0.0
        for t in range(8):
            s += w[t] * x[i + t]
        y[i] = s
""",
    "running sum": """
def k(x: f32[N], y: f32[N]):
    s = 0.0
    for i in range(N):
        s += x[i]
        y[i] = s
""",
    "roots": """
def root(v: f32):
    r = v
    for _ in range(3):
        r = 0.5 * (r + v / r)
    return r

def k(x: f32[N], y: f32[N]):
    for i in range(N):
        y[i] = root(x[i])
""",
    "search": """
def k(x: f32[N], out: i64[1]):
    out[0] = -1
    for i in range(N):
        if x[i] > 50:
            out[0] = i
            break
""",
}


class Edit(NamedTuple):
    kernel: str
    name: str
    old: str
    new: str

    @property
    def sources(self) -> tuple[str, str]:
        before = KERNELS[self.kernel]
        assert self.old in before, self
        return before, before.replace(self.old, self.new)


_SCALED = "y[i] = a * x[i] + p[i]"
_BLEND = "out[i] = u8((i32(a[i]) + i32(b[i])) >> 1)"

EDITS = (
    Edit("scale", "Renames a buffer", "x", "values"),
    Edit("scale", "Adds a constant", "+ p[i]", "+ p[i] + 1"),
    Edit("scale", "Clamps at 0", "a * x[i] + p[i]", "max(a * x[i] + p[i], 0)"),
    Edit("scale", "Chooses between two values", "a * x[i]", "(a * x[i] if x[i] > 1 else x[i])"),
    Edit("scale", "Reads backwards", "x[i]", "x[N - 1 - i]"),
    Edit("scale", "Skips the first element", "range(N)", "range(1, N)"),
    Edit(
        "scale", "Adds a short serial loop", _SCALED, f"{_SCALED}\n    for i in range(1, min(N, 4)): y[i] += y[i - 1]"
    ),
    Edit("scale", "Divides", "a * x[i]", "a / x[i]"),
    Edit("scale", "Gathers", "x[i] + p[i]", "x[p[i]]"),
    Edit("scale", "Scatters", "y[i] =", "y[p[i]] ="),
    Edit("scale", "Reads the last result", "x[i]", "y[max(i - 1, 0)]"),
    Edit("scale", "Takes a logarithm", "x[i]", "log(x[i])"),
    Edit("scale", "Takes a float power", "a * x[i]", "x[i] ** a"),
    Edit("scale", "Takes an integer power", "p[i]\n", "p[i] ** (p[i] & 3)\n"),
    Edit("scale", "Takes a float remainder", "a * x[i]", "x[i] % a"),
    Edit("scale", "Adds a running sum", _SCALED, f"{_SCALED}\n    for i in range(1, N): y[i] += y[i - 1]"),
    Edit(
        "scale",
        "Repeats the loop 4 times",
        "for i in range(N):\n        y[i] =",
        "for _ in range(4):\n      for i in range(N):\n        y[i] +=",
    ),
    Edit("integers", "Masks bits", "p[i] * q[i]", "(p[i] & 255) * q[i]"),
    Edit("integers", "Divides by 8", "p[i] * q[i]", "p[i] * q[i] // 8"),
    Edit("integers", "Divides by an element", "p[i] * q[i]", "p[i] // q[i]"),
    Edit("integers", "Takes a 64-bit remainder", "p[i] * q[i]", "i32(i64(p[i]) * q[i] % 1000000007)"),
    Edit("integers", "Counts into bins", "out[i] =", "out[p[i] & 255] +="),
    Edit("longs", "Subtracts", "+", "-"),
    Edit("longs", "Divides", "+", "//"),
    Edit("longs", "Goes through floats", "p[i] + q[i]", "i64(f64(p[i]) * 0.3) + q[i]"),
    Edit("pixels", "Rounds up", ")) >>", ") + 1) >>"),
    Edit("pixels", "Stores only where bright", _BLEND, f"if a[i] > 127: {_BLEND}"),
    Edit("pixels", "Blends in floats", "(i32(a[i]) + i32(b[i])) >> 1", "f32(a[i]) * 0.3 + f32(b[i]) * 0.7"),
    Edit("sample", "Shifts the reads", "x[i]", "x[i + 8]"),
    Edit("sample", "Reads every second element", "x[i]", "x[2 * i]"),
    Edit("sample", "Reads every 16th element", "x[i]", "x[16 * i]"),
    Edit("activation", "Scales the argument", "-x[i]", "-1.702 * x[i]"),
    Edit("activation", "Drops the numerator", "x[i] /", "1 /"),
    Edit("activation", "Computes in f64", "x[i] / (1 + exp(-x[i]))", "f32(x[i] / (1 + exp(-f64(x[i]))))"),
    Edit("activation", "Uses three functions", "x[i] / (1 + exp(-x[i]))", "x[i] * tanh(log(1 + exp(x[i])))"),
    Edit("dot", "Sums squared differences", "x[i] * y[i]", "(x[i] - y[i]) ** 2"),
    Edit("dot", "Sums absolute values", "x[i] * y[i]", "abs(x[i] * y[i])"),
    Edit("dot", "Decays the sum", "s += x[i]", "s = s * x[i] * 0.5 + x[i]"),
    Edit("dot", "Sums square roots", "x[i] * y[i]", "sqrt(x[i] / y[i])"),
    Edit("softmax", "Adds a temperature", "exp(x[r, c] - most)", "exp((x[r, c] - most) * 0.7)"),
    Edit("softmax", "Takes a logarithm for each row", "1 / total", "1 / log(1 + total)"),
    Edit("softmax", "Divides each element", "*= scale", "/= total"),
    Edit(
        "softmax",
        "Adds a running sum",
        "y[r, c] *= scale",
        "y[r, c] *= scale\n        for c in range(1, C):\n            y[r, c] += y[r, c - 1]",
    ),
    Edit("softmax", "Sharpens with a power", "y[r, c] *= scale", "y[r, c] = (y[r, c] * scale) ** most"),
    Edit("grid", "Adds the other axis", "x[i, j + 1]", "x[i, j + 1] + x[i - 1, j] + x[i + 1, j]"),
    Edit("grid", "Takes the mean", "x[i, j - 1] + x[i, j + 1]", "0.5 * (x[i, j - 1] + x[i, j + 1])"),
    Edit("grid", "Swaps the loops", "i in range(1, C - 1):\n        for j", "j in range(1, C - 1):\n        for i"),
    Edit("grid", "Reads transposed", "x[i, j - 1] + x[i, j + 1]", "x[j - 1, i] + x[j + 1, i]"),
    Edit("grid", "Updates in place", "x[i, j - 1]", "y[i, j - 1]"),
    Edit("product", "Adds a ReLU", "= s\n", "= max(s, 0)\n"),
    Edit("product", "Accumulates", "c[i, j] =", "c[i, j] +="),
    Edit("product", "Wraps the subscripts", "b[t, j]", "b[j % K, t % L]"),
    Edit("product", "Bounds the sum by the column", "range(K)", "range(min(K, K + j))"),
    Edit("product", "Clamps each term", "a[i, t] * b[t, j]", "min(abs(a[i, t] * b[t, j]), 6)"),
    Edit("product", "Divides each term", "a[i, t] * b", "a[i, t] / b"),
    Edit("product", "Sums in f64", "s = 0.0", "s = f64(0)"),
    Edit("bytes product", "Starts at a bias", "i32(0)", "i32(7)"),
    Edit("bytes product", "Shifts each term", "i32(a[r, c]) * i32(v[c])", "(i32(a[r, c]) * i32(v[c]) * 77) >> 3"),
    Edit("filter", "Reverses the taps", "w[t]", "w[7 - t]"),
    Edit("filter", "Has 9 taps", "range(8)", "range(9)"),
    Edit("filter", "Has 32 taps", "range(8)", "range(32)"),
    Edit("running sum", "Leaks", "s += x[i]", "s = 0.9 * s + x[i]"),
    Edit("running sum", "Scales the input", "+= x[i]", "+= 2 * x[i]"),
    Edit("running sum", "Takes a root of the sum", "s += x[i]", "s = sqrt(s * s + x[i])"),
    Edit("roots", "Starts at another guess", "r = v\n", "r = v + 1\n"),
    Edit("roots", "Takes 12 steps", "range(3)", "range(12)"),
    Edit("search", "Tests the magnitude", "x[i] >", "abs(x[i]) >"),
    Edit("search", "Tests a function", "x[i] > 50", "exp(x[i]) > 50"),
)
