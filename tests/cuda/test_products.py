"""Tiled products: their PTX against NumPy and the interpreter, and their decisions."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from lanewise_cuda.widths import CudaDevice
from support.agree import agree
from support.gpu_cases import roles
from support.gpu_plans import source_only
from support.products import PRODUCTS, Product, aligned
from support.ptx import emulable

import lanewise
from lanewise.gpu.launcher import Launcher

TARGET = "cuda:sm_90"


@cache
def compiled(product, target=TARGET):
    return lanewise.compile(product.source, target=target, options={"math": product.math})


def decision(result, kind="tensor-core", subject="k"):
    (found,) = (each for each in result.decisions if (each.kind, each.subject) == (kind, subject))
    return found


@pytest.fixture
def few_cores(monkeypatch):
    """Four large tiles fill this device."""
    real = CudaDevice.of
    monkeypatch.setattr(CudaDevice, "of", lambda *target: replace(real(*target), threads=4 * 2048))


@pytest.mark.usefixtures("few_cores")
@pytest.mark.parametrize("name", PRODUCTS)
def test_each_tile_at_each_width(name):
    product = PRODUCTS[name]
    with emulable():
        kernel = lanewise.compile(product.source, target=TARGET, options={"math": product.math}).load(emulate=True)
    large = "product" if product.out.endswith("64") else "large_product"
    for sizes, expected, is_wide in [
        ((80, 400, 48), "product", True),
        ((37, 45, 29), "product", False),
        ((144, 208, 272), large, True),
        ((131, 75, 201), large, False),
        ((32, 1552, 16), "product combine", True),
        ((17, 1100, 19), "product combine", False),
        ((16, 0, 16), "product", True),
    ]:
        for kernel.order in ("forward", "backward"):
            product.check(kernel, *sizes)
        assert (roles(kernel.launched), not kernel.launched[0].kernel.endswith("_x1")) == (expected, is_wide)


SPELLINGS = {
    "fused_epilogue": """
def k(x: f16[B, M, K], w: f16[N, K], bias: f32[N], y: f16[B, M, N]):
    for b in range(B):
        for i in range(M):
            for j in range(N):
                s = bias[j]
                for k in range(K):
                    s += x[b, i, k] * w[j, k]
                if s < -3:
                    continue
                y[b, i, j] = y[b, i, j] + s * tanh(s)
""",
    "subtracts_from_a_part": """
def k(a: bf16[M, K], b: bf16[K, N], c: f32[M, N]):
    for i in range(1, M):
        for k in range(K - 3):
            for j in range(N - 1):
                c[i, j] -= a[i, k] * b[k, j]
""",
    "subtracts_in_the_other_order": """
def k(a: f16[M, K], b: f16[K, N], c: f32[M, N]):
    for i in range(M):
        for j in range(N):
            for k in range(K):
                c[i, j] -= b[k, j] * f32(a[i, k] > 0)
""",
    "sums_signed_bytes_without_a_sign": """
def k(a: i8[M, K], b: i8[K, N], c: u64[M, N]):
    for i in range(M):
        for j in range(N):
            for k in range(K):
                c[i, j] += -u64(a[i, k]) * -u64(b[k, j])
""",
    "through_views": """
def k(a: f16[B, M, K], b: f16[B, N, K], c: f32[B, M, N]):
    for z in range(B):
        other = b[B - 1 - z]
        for i in range(M):
            row = a[z, i]
            out = c[z, i]
            for j in range(N):
                column = other[j]
                for k in range(K):
                    out[j] += row[k] * column[k]
""",
    "rounds_its_operands": """
def k(a: f32[M, K], scale: f32[K], b: f32[K, N], c: f32[N, M]):
    for i in range(M):
        for j in range(N):
            s = 0.0
            for k in range(K - 1):
                s += bf16(a[i, k] * scale[k]) * bf16(b[k, j])
            c[j, i] = s
""",
    "unpacks_nibbles": """
def k(a: u8[M, K], w: u8[K, N], at: u8[N], table: i32[M], c: i32[M, N]):
    for i in range(M):
        for j in range(N):
            s = i32(0)
            for k in range(K):
                s += (i32(a[i, k]) - 128) * (i32(w[k, j] & 15) - 8)
            c[i, j] = s + table[at[j] & 3]
""",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_agree_with_the_interpreter(name):
    batch = {"B": 2} if "[B," in SPELLINGS[name] else {}
    sizes = [batch | dict(zip("MKN", each, strict=True)) for each in ((8, 48, 16), (5, 35, 7), (5, 0, 8), (5, 600, 5))]
    with emulable():
        result = agree(SPELLINGS[name], TARGET, sizes=sizes, values=("whole", "random"))
    assert decision(result).outcome == "applied"


def test_verify_allows_tf32_only_under_fast_math():
    source, sizes = PRODUCTS["tf32"].source, [{"M": 4, "K": 9, "N": 4}]
    with emulable():
        rounding = agree(source, TARGET, options={"math": "fast"}, sizes=sizes, values=("random", "wide", "edges"))
        with pytest.raises(AssertionError, match="elements are wrong"):
            agree(source, TARGET, sizes=sizes, values="random", load=lambda _: rounding.load(emulate=True))


@pytest.mark.parametrize("name", ["f16_turned", "f32"])
@pytest.mark.parametrize("columns", [16, 130], ids=["small", "large"])
def test_a_long_sum_does_not_drift(name, columns, monkeypatch):
    """On a device that one tile fills, so that the depth is not split."""
    real, product, terms = CudaDevice.of, replace(PRODUCTS[name], layout="nt"), 20_000
    monkeypatch.setattr(CudaDevice, "of", lambda *target: replace(real(*target), threads=2048))
    with emulable():
        kernel = lanewise.compile(product.source, target=TARGET).load(emulate=True)
    tenths, out = (
        aligned(np.full((130, terms), 0.1, f"f{int(product.left[1:]) // 8}")),
        aligned(np.zeros((72, columns), "f4")),
    )
    kernel(tenths[:72], tenths[:columns], out)
    assert roles(kernel.launched) == ("product" if columns < 64 else "large_product")
    np.testing.assert_allclose(out, terms * float(tenths[0, 0]) ** 2, rtol=4e-6)


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90", "sm_100"])
@pytest.mark.parametrize("name", ["bf16", "f16_turned", "i8", "tf32"])
def test_products_use_tensor_cores_and_do_not_spill(name, architecture):
    result = compiled(PRODUCTS[name], f"cuda:{architecture}")
    found = decision(result)
    assert (found.outcome, found.code) == ("applied", "mma")
    assert found.details["kernel"].startswith("k_large_product")
    assert found.evidence[0].startswith("mma.sync.aligned.m16n8k")
    assert decision(result, "registers").details["spill_bytes"] == 0
    for operand, instruction in (("a", "cp.async.cg"), ("b", "cp.async.cg"), ("c", "st.global.v")):
        assert decision(result, "vector-access", operand).evidence[0].startswith(instruction)


def launch(product, *sizes):
    launcher = Launcher(compiled(product).artifact("launch"))
    return launcher.call([1 << 40, 2 << 40, 3 << 40, *sizes])


@pytest.mark.parametrize("name", ["bf16", "f32"])
def test_few_tiles_are_split_until_they_fill_the_device(name):
    call = launch(PRODUCTS[name], 128, 65536, 128)
    first, _ = call.launches(0, 0)
    assert (first.groups, call.workspace_bytes) == (256, 64 * 128 * 128 * 4)


@pytest.mark.parametrize("sizes", [(4096, 4096, 4096), (1024, 1024, 1024), (64, 256, 64)])
def test_a_call_asks_for_no_workspace_that_its_launches_do_not_use(sizes):
    assert launch(PRODUCTS["bf16"], *sizes).workspace_bytes == 0


def test_a_split_product_reports_the_stores_of_the_kernel_that_combines():
    with emulable():
        result = lanewise.compile(PRODUCTS["bf16"].source, target=TARGET, options={"bind": {"M": 128, "N": 128}})
    _, last = Launcher(result.artifact("launch")).call([1 << 40, 2 << 40, 3 << 40, 128, 4096, 128]).launches(0, 0)
    assert last.kernel.endswith("_x1")
    assert decision(result, "vector-access", "c").details["width"] == 1


def test_the_fix_for_a_narrow_copy_names_the_alignment_that_widens_it():
    def promising(alignment):
        source = PRODUCTS["i8"].source.replace("[M, K]", f"[M, K].align({alignment})")
        with emulable():
            return decision(lanewise.compile(source, target=TARGET, options={"bind": {"M": 64}}), "vector-access", "a")

    narrow, wide = promising(4), promising(16)
    assert (narrow.code, narrow.details["width"]) == ("alignment", 4)
    assert narrow.fix.startswith("Promise `.align(16)`")
    assert (wide.code, wide.details["width"], wide.fix) == ("contiguous", 16, None)


def test_a_load_that_the_compiler_moved_does_not_count_against_its_neighbour():
    with emulable():
        result = lanewise.compile(Product("f32", "f32", "f32", "tn").source, target=TARGET, options={"bind": {"K": 16}})
    assert decision(result, "vector-access", "b").evidence[0].startswith("ld.global.v4.f32")


BF16, F32 = PRODUCTS["bf16"].source, PRODUCTS["f32"].source
WINDOW = """
def k(x: f16[C, W], w: f16[F, C, 3], y: f32[F, V]):
    for f in range(F):
        for v in range(V):
            s = 0.0
            for c in range(C):
                for k in range(3):
                    s += x[c, v + k] * w[f, c, k]
            y[f, v] = s
"""


@pytest.mark.parametrize(
    ("code", "source", "request_", "fixed"),
    [
        ("precision", F32, {}, {"options": {"math": "fast"}}),
        ("precision", Product("f16", "bf16", "f32").source, {}, {"options": {"math": "fast"}}),
        ("architecture", BF16, {"target": "cuda:sm_75"}, {"target": "cuda:sm_80"}),
        ("operand-type", PRODUCTS["f64_turned"].source, {}, None),
        ("operand-type", Product("i16", "i8", "i32").source, {}, None),
        ("strict-math", BF16, {"options": {"math": "strict"}}, None),
        ("too-small", BF16, {"options": {"bind": {"M": 2}}}, None),
        ("too-small", BF16, {"options": {"bind": {"K": 8}}}, None),
        ("not-scheduled", BF16, {"options": {"schedule": [{"step": "grid", "loops": ["i", "i/j"]}]}}, None),
        ("no-product", WINDOW, {}, None),
    ],
)
def test_the_decision_says_what_blocked_it(code, source, request_, fixed):
    with source_only():
        found = decision(lanewise.compile(source, **{"target": TARGET} | request_))
    assert (found.outcome, found.code, bool(found.fix)) == ("missed", code, bool(fixed))
    if fixed:
        with emulable():
            assert decision(lanewise.compile(source, **{"target": TARGET} | fixed)).outcome == "applied"


ROW_SCALE, TRIPLING = "x = r[i]\n", "for _ in range(j % 3):\n                c[i, j] *= 3\n"
SCALED = BF16.replace("):", ", r: f32[M]):", 1).replace("= s\n", "= s * x\n")
GATHERING = BF16.replace("):", ", at: i32[M]):", 1)
GATHER = """\
    rows = zeros(bf16, M, K)
    for i in range(M):
        for k in range(K):
            rows[i, k] = a[at[i], k]
"""


@pytest.mark.parametrize(
    ("source", "fixed"),
    [
        (SCALED.replace("for j", f"{ROW_SCALE}        for j"), SCALED.replace("s = ", f"{ROW_SCALE}            s = ")),
        (
            f"{BF16}            {TRIPLING}",
            f"{BF16}    for i in range(M):\n        for j in range(N):\n            {TRIPLING}",
        ),
        (
            GATHERING.replace("a[i, k]", "a[at[i], k]"),
            GATHERING.replace("a[i, k]", "rows[i, k]").replace("):\n", f"):\n{GATHER}", 1),
        ),
    ],
    ids=["between_the_loops", "beside_the_sum", "checked"],
)
def test_the_decision_names_the_code_that_is_in_the_way(source, fixed):
    with source_only():
        found = decision(lanewise.compile(source, target=TARGET))
        assert (found.code, bool(found.fix)) == ("imperfect-nest", True)
        assert b"mma.sync" in lanewise.compile(fixed, target=TARGET).artifact("cuda")


def test_a_product_in_a_helper_has_a_decision():
    source = "def times(x: f32, y: f32):\n    return x * y\n" + BF16.replace("f32(a[i, k]) * ", "times(a[i, k], ")
    with source_only():
        found = decision(lanewise.compile(source.replace("[k, j])", "[k, j]))"), target=TARGET))
    assert (found.code, found.reason) == ("no-product", "A helper multiplies its factors")


def test_a_plan_that_the_code_does_not_bear_out_is_missed():
    with source_only():
        assert decision(lanewise.compile(BF16, target=TARGET)).code == "not-in-code"
