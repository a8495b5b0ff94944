"""Kernels that between them take every path of the GPU mapping, each with the sizes that lead there."""

import pathlib
from dataclasses import dataclass, field

from support.agree import trials_of
from support.corpus import below, rising_to


@dataclass(frozen=True)
class Path:
    """`calls` pairs sizes with the roles of the kernels that they launch, in order of first use."""

    source: str
    calls: list
    values: tuple = ("whole",)
    settings: dict = field(default_factory=dict)

    def trials(self):
        return trials_of(self.source, [sizes for sizes, _ in self.calls], self.values, **self.settings)


def roles(launches):
    """`rows` for a launch of `softmax_rows3_x4`; the kernels here are all called `k`."""
    names = (launch.kernel.removeprefix("k_").rpartition("_x")[0].rstrip("0123456789") for launch in launches)
    return " ".join(dict.fromkeys(names))


# Long rows, scans and histograms in many spellings, by name.
SPREAD = {
    source[4 : source.index("(")]: f"def k{source[source.index('(') :]}"
    for source in (pathlib.Path(__file__).parents[1] / "gpu" / "spread.lw").read_text("utf-8").split("\n\n\n")
}

PATHS = {
    "mixed_widths": Path(
        """
def k(x: f16[R, C].strides(LD, 1), bias: f32[C], keep: bool[C], y: bf16[R, C], small: i8[R, C]):
    for r in range(R):
        for c in range(C):
            if keep[c]:
                y[r, c] = x[r, c] + bias[c]
            else:
                y[r, c] = 0
            small[r, c] += 1
""",
        [({"R": 3, "C": columns}, "map") for columns in (1, 8, 12, 18, 67, 1040)]
        + [({"R": 4, "C": 21, "LD": 24}, "map")],
    ),
    "in_place_twice": Path(
        """
def k(x: f32[N], y: f32[N], z: f32[N]):
    for i in range(N):
        y[i] = x[i] + 1
        z[i] = x[i] * 2
""",
        [({"N": 1032}, "map"), ({"N": 5}, "map")],
        settings={"aliases": {"y": ("x", 0)}},
    ),
    "backwards_in_steps": Path(
        """
def k(x: i32[N], y: i32[N]):
    for i in range(N - 1, 2, -3):
        if x[i] == 2:
            continue
        y[i] = x[i - 3] * i
""",
        [({"N": 3500}, "map"), ({"N": 2}, "")],
    ),
    "embedding": Path(
        """
def k(at: i32[B], table: f32[V, D], out: f32[B, D]):
    for b in range(B):
        for d in range(D):
            out[b, d] = table[at[b], d]
""",
        [({"B": 9, "V": 5, "D": 36}, "map"), ({"B": 3, "V": 0, "D": 4}, "map"), ({"B": 3, "V": 2, "D": 0}, "map")],
        settings={"fill": {"at": below("V")}},
    ),
    "whole_array": Path(
        """
def k(x: f32[N], y: f32[N], out: f32[3], at: i64[3]):
    total = 1.0
    best = f32(-inf)
    low = f32(inf)
    first = -1
    last = -1
    zero = -1
    for i in range(N):
        total += x[i] * y[i]
        if x[i] > best:
            best = x[i]
            first = i
        if x[i] <= low:
            low = x[i]
            last = i
        if y[i] == 0:
            zero = i
    out[0], out[1], out[2] = total, best, low
    at[0], at[1], at[2] = first, last, zero
""",
        [({"N": 0}, "serial"), ({"N": 3}, "rows serial"), ({"N": 9003}, "rows serial")],
    ),
    "normalized": Path(
        """
def k(x: f64[R, C].strides(LD, 1), out: f64[R, C]):
    top = f64(1)
    for r in range(R):
        for c in range(C):
            top = max(top, abs(x[r, c]))
    scale = 1 / top
    for r in range(R):
        for c in range(C):
            out[r, c] = x[r, c] * scale
""",
        [({"R": 37, "C": 70, "LD": 72}, "rows serial map"), ({"R": 2, "C": 1, "LD": 1}, "rows serial map")],
    ),
    "row_passes": Path(
        """
def k(x: f32[R, C], out: f32[R, C]):
    for r in range(R):
        top = f32(-inf)
        for c in range(C):
            top = max(top, x[r, c])
        total = 0.0
        for c in range(C):
            out[r, c] = x[r, c] - top
            total += out[r, c]
        for c in range(C):
            out[r, c] *= total
""",
        [
            ({"R": 5, "C": 7}, "map"),
            ({"R": 6, "C": 100}, "held_rows"),
            ({"R": 2, "C": 1101}, "held_rows"),
            ({"R": 1, "C": 8196}, "rows"),
        ],
    ),
    "row_neighbours": Path(
        """
def k(x: i32[R, C], y: i32[R, C]):
    for r in range(R):
        t = zeros(i32, C)
        for c in range(C):
            t[c] += x[r, c] * 3
        y[r, 0] = t[C - 1]
        for c in range(C):
            x[r, c] = t[C - 1 - c] + y[r, 0]
""",
        [({"R": 5, "C": 3}, "map"), ({"R": 5, "C": 40}, "held_rows"), ({"R": 2, "C": 700}, "held_rows")],
    ),
    "long_rows": Path(
        """
def k(x: i16[R, C], out: i64[R]):
    for r in range(R):
        best = i16(0)
        at = -1
        for c in range(C):
            if x[r, c] >= best:
                best = x[r, c]
                at = c
        out[r] = at
""",
        [({"R": 7, "C": 66}, "rows"), ({"R": 2, "C": 16400}, "rows")],
    ),
    "passes_over_a_long_row": Path(
        SPREAD["softmax_through_a_buffer"],
        [({"R": 1, "C": 32772}, "rows"), ({"R": 3, "C": 40}, "held_rows")],
    ),
    "passes_down_columns": Path(
        SPREAD["centred_columns"],
        [({"R": 1100, "C": 4}, "map rows"), ({"R": 130, "C": 3}, "map")],
    ),
    "prefix_sums": Path(
        SPREAD["prefix_sums"],
        [({"N": 16391}, "rows serial"), ({"N": 2051}, "serial"), ({"N": 0}, "serial")],
    ),
    "prefix_sums_in_place": Path(
        SPREAD["exclusive_after_the_store"],
        [({"N": 70}, "serial")],
        settings={"aliases": {"y": ("x", 0)}},
    ),
    "packed_rows": Path(
        SPREAD["packed_rows"],
        [({"R": 1, "C": 16388}, "rows map"), ({"R": 5, "C": 130}, "rows"), ({"R": 5, "C": 3}, "map")],
    ),
    "histogram": Path(
        """
def k(x: i32[N], h: i64[B]):
    for b in range(B):
        h[b] = 0
    for i in range(N):
        h[x[i]] += 1
""",
        [({"N": 8300, "B": 7}, "map rows"), ({"N": 301, "B": 8193}, "map rows"), ({"N": 9, "B": 0}, "rows")],
        settings={"fill": {"x": below("B")}},
    ),
    "every_update": Path(SPREAD["every_update"], [({"N": 700}, "rows")], ("whole", "wide")),
    "histograms_of_rows": Path(SPREAD["masks_of_rows"], [({"R": 6, "C": 32, "B": 5}, "rows")]),
    "columns": Path(
        """
def k(x: f32[R, C], out: f32[C]):
    for c in range(C):
        for r in range(R):
            out[c] += x[r, c]
""",
        [({"R": 70, "C": 12}, "map"), ({"R": 200, "C": 9}, "map"), ({"R": 1100, "C": 8}, "map rows")],
    ),
    "recurrence_down_columns": Path(
        """
def k(x: f32[R, C]):
    for r in range(1, R):
        for c in range(C):
            x[r, c] = x[r - 1, c] * 0.5 - x[r, c]
""",
        [({"R": 9, "C": 132}, "map"), ({"R": 3, "C": 7}, "map")],
        ("random",),
    ),
    "sparse_rows": Path(
        """
def k(start: i32[R + 1], column: i32[Z], value: f32[Z], x: f32[C], y: f32[R]):
    for r in range(R):
        total = 0.0
        for j in range(start[r], start[r + 1]):
            total += value[j] * x[column[j]]
        y[r] = total
""",
        [({"R": 9, "Z": 900, "C": 31}, "rows"), ({"R": 9, "Z": 900, "C": 30}, "rows")],
        settings={"fill": {"start": rising_to("Z"), "column": list(range(31))}},
    ),
    "time_steps": Path(
        """
def k(u: f32[N], v: f32[N], log: f32[T]):
    for t in range(T):
        for i in range(1, N - 1):
            v[i] = u[i - 1] + u[i + 1]
        log[t] = v[N // 2]
        for i in range(1, N - 1):
            u[i] = v[i] - log[t]
""",
        [({"N": 1100, "T": 3}, "map serial")],
    ),
    "until_settled": Path(
        """
def k(x: i32[N], y: i32[N]):
    changed = True
    while changed:
        changed = False
        for i in range(N):
            y[i] = max(x[i], x[i // 2])
        for i in range(N):
            changed = changed or x[i] != y[i]
            x[i] = y[i]
""",
        [({"N": 300}, "serial"), ({"N": 1}, "serial")],
    ),
    "scratch_of_each_thread": Path(
        """
def k(x: i32[N], sizes: u8[N], y: i32[N]):
    for i in range(N):
        t = zeros(i32, sizes[i] + 1)
        few = zeros(i32, 4)
        for j in range(1, t.shape[0]):
            t[j] = t[j - 1] * 3 + x[i]
            few[j % 4] += t[j]
        y[i] = t[t.shape[0] - 1] + few[1]
""",
        [({"N": 70}, "map")],
    ),
    "transposed": Path(
        """
def k(x: f16[B, R, C], z: f32[B, C, R], out: f32[B, C, R]):
    for b in range(B):
        for r in range(R):
            for c in range(C):
                out[b, c, r] = x[b, r, c] + z[b, c, r]
""",
        [
            ({"B": 2, "R": 72, "C": 16}, "transpose"),
            ({"B": 1, "R": 17, "C": 67}, "transpose"),
            ({"B": 2, "R": 3, "C": 40}, "map"),
        ],
    ),
    "product": Path(
        """
def k(x: f32[M, K], w: f32[N, K], bias: f32[N], out: f32[M, N]):
    for i in range(M):
        for j in range(N):
            total = bias[j]
            for p in range(K):
                total += x[i, p] * w[j, p]
            out[i, j] = max(total, 0)
""",
        [
            ({"M": 16, "K": 140, "N": 17}, "product"),
            ({"M": 66, "K": 7, "N": 16}, "product"),
            ({"M": 1, "K": 64, "N": 5}, "rows"),
        ],
    ),
}
