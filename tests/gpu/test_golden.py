"""What each of the GPU's steps makes of a small kernel. LANEWISE_UPDATE_GOLDEN=1 rewrites the files in golden/."""

import json
import os
from pathlib import Path

import pytest
from lanewise_intel.steps import SubgroupProduct, SubgroupTiles
from support.agree import agree, parsed
from support.gpu_plans import CUDA, INTEL, as_json, source_only
from support.ptx import emulable
from support.sanitized import emulated_both_ways
from support.tools import need

import lanewise
from lanewise.gpu import steps
from lanewise.gpu.steps import Collapse, Grid, Histogram, Hold, Host, Product, Scan, Share, Slices, Teams, Transpose
from lanewise.schedule import Forward

SCALE = """def k(x: f32[R, C], y: f32[R, C]):
    for r in range(R):
        for c in range(C):
            y[r, c] = 2 * x[r, c]
"""
RECURRENCE = """def k(x: i32[R, C]):
    for r in range(1, R):
        for c in range(C):
            x[r, c] += x[r - 1, C - 1 - c]
"""
TOTAL = """def k(x: f32[N], y: f32[1]):
    s = 0.0
    for i in range(N):
        s += x[i]
    y[0] = s
"""
ROW_SUMS = """def k(x: f32[R, C], y: f32[R]):
    for r in range(R):
        s = 0.0
        for c in range(C):
            s += x[r, c]
        y[r] = s
"""
CENTRED = """def k(x: i32[R, C], y: i32[R, C]):
    for r in range(R):
        top = i32(0)
        for c in range(C):
            top = max(top, x[r, c])
        for c in range(C):
            y[r, c] = x[r, c] - top
"""
TRANSPOSE = """def k(x: f32[R, C], y: f32[C, R]):
    for c in range(C):
        for r in range(R):
            y[c, r] = x[r, c]
"""
PRODUCT = """def k(a: i32[M, K], b: i32[K, N], y: i32[M, N]):
    for i in range(M):
        for j in range(N):
            s = i32(0)
            for p in range(K):
                s += a[i, p] * b[p, j]
            y[i, j] = s
"""
PREFIX_SUMS = """def k(x: i32[N], y: i32[N]):
    for i in range(1, N):
        y[i] = y[i - 1] + x[i]
"""
GRAND_TOTAL = """def k(x: i32[R, C], y: i32[1]):
    for r in range(R):
        for c in range(C):
            y[0] += x[r, c] * c
"""
COUNTS = """def k(x: u8[N], h: i32[256]):
    for i in range(N):
        h[x[i]] += 1
"""
CR, IJ = ("c", "c/r"), ("i", "i/j")

CASES = {
    "collapse": (SCALE, CUDA, [Collapse(("r", "r/c")), Grid(("r/c",))]),
    "grid": (SCALE, CUDA, [Grid(("r", "r/c"))]),
    "host": (RECURRENCE, CUDA, [Host("r"), Grid(("r/c",))]),
    "teams": (ROW_SUMS, CUDA, [Grid(("r",)), Teams(("r",)), Share("r/c")]),
    "share": (TOTAL, CUDA, [Share("i")]),
    "slices": (TOTAL, CUDA, [Slices("i", "teams", 8, 4), Share("i")]),
    "slices_in_a_nest": (ROW_SUMS, CUDA, [Grid(("r",)), Slices("r/c", "threads", 256, 2)]),
    "slices_of_two_loops": (
        CENTRED,
        CUDA,
        [Grid(("r",)), Slices("r/c", "threads", 256, 2), Slices("r/c#2", "threads", 256, 2)],
    ),
    "slices_of_a_nested_loop": (
        GRAND_TOTAL,
        CUDA,
        [Slices("r", "teams", 8, 1), Slices("r/c", "teams", 8, 4), Share("r/c")],
    ),
    "scan": (PREFIX_SUMS, CUDA, [Forward("i"), Scan("i")]),
    "scan_in_slices": (PREFIX_SUMS, CUDA, [Forward("i"), Slices("i", "teams", 8, 2), Scan("i")]),
    "histogram": (COUNTS, CUDA, [Slices("i", "teams", 8, 4), Histogram("i")]),
    "hold": (CENTRED, CUDA, [Teams(("r",)), Share("r/c"), Share("r/c#2"), Hold(("r/c", "r/c#2"))]),
    "transpose": (TRANSPOSE, CUDA, [Grid(CR), Transpose(CR)]),
    "product": (PRODUCT, CUDA, [Grid(IJ), Product(IJ)]),
    "subgroup-tiles": (TRANSPOSE, INTEL, [Grid(CR), SubgroupTiles(CR)]),
    "product_in_subgroups": (PRODUCT, INTEL, [Grid(IJ), SubgroupProduct(IJ)]),
}


@pytest.fixture(autouse=True)
def no_device_compiler():
    with source_only():
        yield


def outline(host_steps, indent=""):
    """The launches of a variant, and the branches and loops around them."""
    for step in host_steps:
        if "launch" in step:
            yield f"{indent}launch {step['launch']}"
        elif "if" in step:
            yield from (f"{indent}if {json.dumps(step['if'])}", *outline(step["then"], indent + "    "))
            yield from (f"{indent}else", *outline(step["else"], indent + "    ")) if step["else"] else ()
        elif "for" in step:
            yield from (f"{indent}for {step['for']}", *outline(step["do"], indent + "    "))


def test_each_step_has_a_case():
    kinds = [*(getattr(steps, name) for name in steps.__all__), SubgroupProduct, SubgroupTiles]
    assert {name.partition("_")[0] for name in CASES} == {kind.kind() for kind in kinds}


@pytest.mark.parametrize("name", CASES)
def test_the_ir_and_the_launches(name):
    (source, target, taken), path = CASES[name], Path(__file__).with_name("golden") / f"{name}.txt"
    result = lanewise.compile(source, target=target, options={"schedule": as_json(taken)}, emit=["ir", "launch"])
    launches = outline(json.loads(result.artifact("launch"))["variants"][-1]["steps"])
    heading = (f"# {json.dumps(step)}" for step in as_json(taken))
    text = "\n".join([*heading, result.artifact("ir").decode(), *launches, ""])
    if os.environ.get("LANEWISE_UPDATE_GOLDEN"):
        path.write_text(text, "utf-8")
    assert text == path.read_text("utf-8")


@pytest.mark.parametrize("name", CASES)
def test_the_values(name):
    need("g++")
    source, target, taken = CASES[name]
    names = [size.name for size in parsed(source).sizes]
    sizes = [dict(zip(names, each, strict=False)) for each in [(0, 3, 1), (3, 37, 2), (16, 32, 17)]]
    with emulable():
        agree(
            source, target, options={"schedule": as_json(taken)}, sizes=sizes, values="whole", load=emulated_both_ways
        )
