"""What each step makes of a small kernel. LANEWISE_UPDATE_GOLDEN=1 rewrites the files in golden/."""

import json
import os
from pathlib import Path

import pytest
from support.agree import agree
from support.random_schedules import AVX2, unscheduled

from lanewise.analysis import costs
from lanewise.cpu.vectorize import lowering
from lanewise.ir import printer
from lanewise.schedule import (
    STEPS,
    Coalesce,
    Cut,
    Delinearize,
    Distribute,
    Dot,
    Expand,
    Extract,
    Forward,
    Fuse,
    Guess,
    Hoist,
    Jam,
    Length,
    Lift,
    Merge,
    Pad,
    Parallelize,
    Peel,
    Permute,
    Pin,
    Prefetch,
    Preload,
    Privatize,
    Promote,
    Recompute,
    Reorder,
    Rfactor,
    Separate,
    Skew,
    Specialize,
    Speculate,
    Split,
    Stage,
    Tensorize,
    Timetile,
    Unroll,
    Vectorize,
)
from lanewise.schedule.replay import Draft

SCALE = """def scale(x: f32[N], y: f32[N]):
    for i in range(N):
        y[i] = 2 * x[i]
"""
TOTAL = """def total(x: f32[N], y: f32[1]):
    s = 0.0
    for i in range(N):
        s += x[i]
    y[0] = s
"""
TRANSPOSE = """def transposed(x: f32[R, C], y: f32[C, R]):
    for c in range(C):
        for r in range(R):
            y[c, r] = x[r, c]
"""
COLUMNS = """def columns(x: i32[R, C], y: i32[C]):
    for c in range(C):
        s = i32(0)
        for r in range(R):
            s += x[r, c]
        y[c] = s
"""
PRODUCT = """def product(a: f32[M, K], b: f16[N, K], y: f32[M, N]):
    for i in range(M):
        for j in range(N):
            s = 0.0
            for k in range(K):
                s += a[i, k] * b[j, k]
            y[i, j] = s
"""
DOT = """def dot(a: {0}[K], b: {0}[K], y: {1}[1]):
    s = {1}(0)
    for k in range(K):
        s += {1}(a[k]) * {1}(b[k])
    y[0] = s
"""
TWO_LOOPS = """def two(y: f32[N], z: i32[N]):
    for i in range(N):
        y[i] = 1
    for j in range(N):
        z[j] = 2
"""
TWO_STORES = """def two(x: f32[N], y: f32[N], z: f32[N]):
    for i in range(N):
        t = x[i] + 1
        y[i] = t
        z[i] = t * t
"""
TRIANGLE = """def triangle(a: i32[N, N], y: i32[N, N]):
    for i in range(N):
        for j in range(i):
            s = i32(0)
            for k in range(i + 1):
                s += a[i, k] * a[k, j]
            y[i, j] = s
"""
NORMED = """def normed(a: i32[N, N], y: i32[N, N]):
    for i in range(N):
        for j in range(N):
            s, norm = i32(0), i32(1)
            for k in range(N):
                s += a[i, k] * a[j, k]
                norm += abs(a[j, k])
            y[i, j] = s - norm
"""
ELIMINATE = """def eliminate(a: f32[N, N]):
    for k in range(N):
        for i in range(k + 1, N):
            a[i, k] /= a[k, k]
            for j in range(k + 1, N):
                a[i, j] -= a[i, k] * a[k, j]
"""
PADDED = """def padded(x: f32[N], w: f32[3], y: f32[N]):
    for i in range(N):
        s = 0.0
        for k in range(3):
            if i + k < N:
                s += x[i + k] * w[k]
        y[i] = s
"""
BLOCKED = [Split("k", 4), Separate(("k", "k/i", "k/i/j"), "after")]
STEPS_IN_TIME = """def heat(a: f32[N], b: f32[N]):
    for t in range(3):
        for i in range(1, N - 1):
            b[i] = a[i - 1] + a[i + 1]
        for i in range(1, N - 1):
            a[i] = b[i]
"""
BLUR = """def blur(x: f32[N + 2], y: f32[N]):
    t = zeros(f32, N + 1)
    for i in range(N + 1):
        t[i] = x[i] + x[i + 1]
    for j in range(N):
        y[j] = t[j] + t[j + 1]
"""
TABLE = """def paths(t: i32[M + 1, N + 1]):
    for i in range(M):
        for j in range(N):
            t[i + 1, j + 1] = t[i, j + 1] + t[i + 1, j]
"""
WAVE = Skew(("i", "i/j"), 2, lag=1)


def one_loop(parameters, *lines, bounds="N"):
    return f"def kernel({parameters}):\n    for i in range({bounds}):\n" + "".join(
        f"        {line}\n" for line in lines
    )


TWO_ROWS = "x: f32[N], y: f32[N]"

CASES = {
    "pin": (one_loop("x: f32[N].strides(S), y: f32[N]", "y[i] = x[i]"), [Pin("i", ("S",))]),
    "peel": (one_loop(TWO_ROWS, "y[i] = x[max(i - 1, 0)] + x[(i + 1) % N]"), [Peel("i")]),
    "cut": (one_loop("y: f32[N]", "y[i] += y[N // 2]"), [Cut("i")]),
    "merge": (one_loop("y: f32[N, C]", "for c in range(C): y[i, c] *= 2"), [Merge(("i", "i/c"), 4)]),
    "permute": (one_loop(TWO_ROWS, "x[i] = y[i - 1]", "y[i] = i", bounds="1, N"), [Permute("i", (1, 0))]),
    "preload": (one_loop(TWO_ROWS, "x[i] = i", "y[i] = x[i + 1]", bounds="N - 1"), [Preload("i")]),
    "forward": (one_loop("y: f32[N]", "y[i] = y[i - 1] - y[i - 2]", bounds="2, N"), [Forward("i")]),
    "guess": (
        one_loop(TWO_ROWS, "y[i] = y[i - 1] * 0.5 + x[i]", bounds="1, N"),
        [Forward("i"), Guess("i", 2, shortest=1)],
    ),
    "speculate": (one_loop(TWO_ROWS, "if x[i] > 3: break", "y[i] = x[i]"), [Speculate("i", 4)]),
    "privatize": (one_loop("x: u8[N], h: i32[2]", "h[x[i] & 1] += 1"), [Privatize("i", 2)]),
    "stage_costly": (
        one_loop("x: f32[C], y: f32[N, C]", "for c in range(C): y[i, c] += x[c] / 3"),
        [Stage("i", "i/c", ("i/c",), least_cost=4)],
    ),
    "timetile": (STEPS_IN_TIME, [Timetile("t", 2, cache=0, band=16)]),
    "recompute": (BLUR, [Recompute("j", ("i",), cache=16)]),
    "skew": (TABLE, [WAVE]),
    "tensorize_wavefront": (TABLE, [WAVE, Tensorize(("i/j", "i"), "wavefront", 2)]),
    "vectorize_aligned": (SCALE, [Vectorize("i", 4, align=True)]),
    "split": (SCALE, [Split("i", 8)]),
    "reorder": (TRANSPOSE, [Reorder(("c/r", "c"))]),
    "fuse": (TWO_LOOPS, [Fuse("j", into="i")]),
    "distribute": (TWO_STORES, [Distribute(("i",), 2)]),
    "lift": (COLUMNS, [Lift("c/r", out_of=("c",))]),
    "expand": (COLUMNS, [Expand("c", across="c/r")]),
    "stage": (PRODUCT, [Stage("i", along="i/j", axes=("i/j/k", "i/j"))]),
    "rfactor": (TOTAL, [Split("i", 64), Rfactor("i@block")]),
    "dot": (DOT.format("i8", "i32"), [Dot("k", "u8_i8")]),
    "dot_bf16": (DOT.format("bf16", "f32"), [Dot("k", "bf16")]),
    "extract": (TRIANGLE, [Split("i", 4), Extract("i/j/k", out_of=("i", "i/j"))]),
    "separate": (ELIMINATE, BLOCKED),
    "promote": (ELIMINATE, [*BLOCKED, Promote("k")]),
    "hoist": (NORMED, [Hoist("i/j/k", out_of="i", axes=("i/j",))]),
    "pad": (PADDED, [Pad("i/k")]),
    "coalesce": (TRANSPOSE, [Coalesce(("c", "c/r"))]),
    "delinearize": (TRANSPOSE, [Coalesce(("c", "c/r")), Split("c/r", 8), Delinearize("c/r")]),
    "unroll": (SCALE, [Unroll("i", 2)]),
    "unroll_spread": (SCALE, [Unroll("i", 2, spread=True)]),
    "unroll_in_full": (SCALE.replace("N", "3"), [Unroll("i")]),
    "jam": (COLUMNS, [Jam("c", 2)]),
    "jam_repeat": (TRANSPOSE, [Jam("c", 2, tail="repeat")]),
    "specialize": (SCALE, [Specialize("i", (Length("i", at_most=4),), "short")]),
    "prefetch": (TRANSPOSE, [Prefetch("c/r", along="c/r", distance=8)]),
    "prefetch_over": (PRODUCT, [Prefetch("i/j/k", along="i/j", distance=1, over="i")]),
    "parallelize": (TOTAL, [Parallelize(("i",), granules=(16,))]),
    "parallelize_rounds": (SCALE, [Parallelize(("i",), rounds=2)]),
    "vectorize": (SCALE, [Vectorize("i", 4)]),
    "tensorize": (TRANSPOSE, [Tensorize(("c", "c/r"), "transpose", 2)]),
}


def taken(name):
    source, steps = CASES[name]
    draft = Draft(unscheduled(source))
    draft.take(*steps)
    return draft.program


def test_each_step_has_a_case():
    assert {name.partition("_")[0] for name in CASES} == {kind.kind() for kind in STEPS}


@pytest.mark.parametrize("name", CASES)
def test_the_ir(name):
    program, path = taken(name), Path(__file__).with_name("golden") / f"{name}.txt"
    heading = "".join(f"# {json.dumps(step)}\n" for step in program.steps)
    program = lowering.run(AVX2, program)  # lanes are only a mark until then
    text = heading + printer.kernel(program.kernel, ids=True)
    if os.environ.get("LANEWISE_UPDATE_GOLDEN"):
        path.write_text(text, "utf-8")
    assert text == path.read_text("utf-8")


@pytest.mark.parametrize("name", CASES)
def test_the_values(name, monkeypatch):
    monkeypatch.setattr(costs, "THREAD_WORK", 0)
    program = taken(name)
    names = [size for size in program.kernel.sizes if size.name != "S"]
    sizes = [{size.name: length + at for at, size in enumerate(names)} for length in (0, 1, 8, 19)]
    agree(CASES[name][0], options={"schedule": list(program.steps)}, sizes=sizes, values="whole")
