"""The OpenCL source, run on the CPU under the hardware's rules, against the interpreter."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from lanewise_intel.devices import DEVICES
from support.agree import agree_on
from support.corpus import CORPUS, check_corpus_kernel
from support.gpu_cases import PATHS, roles
from support.products import PRODUCTS
from support.random_kernels import check_random_kernel, for_random_kernels
from support.sanitized import in_both_orders
from support.tools import need

import lanewise

TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64, "i32": np.int32}
# Each of its rows is a reduction over a whole group, which is slow on fibers.
FEWER = {"forward_substitution": {"sizes": [{"N": 0}, {"N": 9}, {"N": 33}], "values": "whole"}}
PRODUCT = """
def k(a: {dtype}[B, {a}], b: {dtype}[{b}], bias: {total}[N], out: {total}[B, M, N]):
    for n in range(B):
        for i in range(M):
            for j in range(N):
                total = bias[j]
                for p in range(K):
                    total += a[n, {ai}] * b[{bi}]
                out[n, i, j] = max(total, -9)
"""


def emulator(result):
    need("g++")
    return result.load(emulate=True, flags=["-O0"])


def emulated(result):
    return in_both_orders(emulator(result))


def compiled(source, device="pvc"):
    return lanewise.compile(source, target=f"intel:{device}", cache=False)


def placed(values, dtype, skew=0):
    """A copy that starts `skew` elements past a multiple of 64 bytes, among values that no result can ignore."""
    size = np.dtype(dtype).itemsize
    room = np.full(values.size + 256, 1000, dtype)
    first = 64 + -room.ctypes.data % 64 // size + skew
    array = room[first : first + values.size].reshape(values.shape)
    array[...] = values
    return array


def whole(seed, *shape):
    return np.random.default_rng(seed).integers(-4, 5, shape)


@pytest.mark.usefixtures("no_ocloc")
@pytest.mark.parametrize("name", PATHS)
def test_every_path_of_the_mapping(name):
    agree_on(PATHS[name].trials(), PATHS[name].source, "intel:pvc", load=emulated)


@pytest.mark.usefixtures("no_ocloc")
@pytest.mark.parametrize("name", CORPUS)
def test_corpus(name):
    check_corpus_kernel(name, "intel:pvc", load=emulated, **FEWER.get(name, {}))


@for_random_kernels(8)
def test_random_kernels_build_and_agree(case):
    need("ocloc")
    result = check_random_kernel(case, "intel:pvc", load=emulated)
    assert result.artifact("zebin")


@pytest.mark.usefixtures("no_ocloc")
@pytest.mark.parametrize(
    ("device", "dtype", "turned"),
    [
        ("pvc", "f16", ""),
        ("pvc", "bf16", "b"),
        ("pvc", "f16", "a"),
        ("pvc", "f32", ""),
        ("pvc", "f32", "ab"),
        ("pvc", "f64", ""),
        ("dg2", "bf16", ""),
        ("dg2", "f16", "b"),
        ("dg2", "i32", "b"),
        ("tgllp", "f16", ""),
    ],
)
def test_products(device, dtype, turned):
    """With whole tiles, with edges that a surface pads, with pitches that miss its rules, and misaligned."""
    total = "f32" if "16" in dtype else dtype
    names = {"a": "M, K", "ai": "i, p", "b": "K, N", "bi": "p, j"}
    names = {key: text[::-1].replace(" ,", ", ") if key[0] in turned else text for key, text in names.items()}
    kernel = emulator(compiled(PRODUCT.format(dtype=dtype, total=total, **names), device))
    used = set()
    for m, n, k, skew in [(32, 64, 64, 0), (20, 72, 104, 0), (9, 68, 70, 0), (16, 64, 64, 2), (5, 19, 33, 1)]:
        a, b, bias = whole(1, 2, m, k), whole(2, k, n), whole(3, n)
        given = (a.transpose(0, 2, 1) if "a" in turned else a), (b.T if "b" in turned else b)
        out = placed(np.zeros((2, m, n)), TYPES[total])
        kernel(*(placed(each, TYPES[dtype], skew) for each in given), placed(bias, TYPES[total]), out)
        np.testing.assert_array_equal(out, np.maximum(a @ b + bias, -9))
        assert roles(kernel.launched) == "product"
        used.add(kernel.launched[0].kernel)
    has_surfaces = device == "pvc" and bool(turned or "16" in dtype)
    assert len(used) >= 2 + has_surfaces


@pytest.mark.usefixtures("no_ocloc")
@pytest.mark.parametrize("device", ["dg2", "pvc"])
@pytest.mark.parametrize("name", ["bf16", "f16_turned", "bf16_by_i8", "i8", "f32"])
def test_a_product_with_few_tiles_is_split(name, device):
    kernel = emulator(compiled(PRODUCTS[name].source, device))
    for sizes in ((8, 1056, 64), (5, 1061, 19)):
        PRODUCTS[name].check(kernel, *sizes)
        assert roles(kernel.launched) == "product combine"


@pytest.mark.usefixtures("no_ocloc")
def test_a_long_systolic_sum_keeps_its_accuracy(monkeypatch):
    monkeypatch.setitem(DEVICES, "pvc", DEVICES["pvc"]._replace(threads=64))  # so that the depth is not split
    names = {"a": "M, K", "ai": "i, p", "b": "N, K", "bi": "j, p"}
    kernel, k = compiled(PRODUCT.format(dtype="f16", total="f32", **names)).load(emulate=True), 40_000
    out, tenth = placed(np.zeros((1, 4, 16)), "f4"), np.float16(0.1)
    kernel(placed(np.full((1, 4, k), tenth), "f2"), placed(np.full((16, k), tenth), "f2"), np.zeros(16, "f4"), out)
    assert roles(kernel.launched) == "product"
    np.testing.assert_allclose(out, k * float(tenth) ** 2, rtol=1e-5)


@pytest.mark.usefixtures("no_ocloc")
def test_elementwise_tiles():
    source = """
def k(x: f16[B, R, C], z: f32[C, R], out: f16[B, R, C]):
    for b in range(B):
        for r in range(R):
            for c in range(C):
                out[b, r, c] = x[b, r, c] - z[c, r] + r
"""
    kernel = emulator(compiled(source))
    for r, c, skew, is_tiled in [(16, 128, 0, True), (20, 72, 0, True), (20, 40, 0, True), (20, 72, 8, False)]:
        x, z = whole(1, 2, r, c), whole(2, c, r)
        both = placed(x, "f2", skew)
        kernel(both, placed(z, "f4"), both)
        np.testing.assert_array_equal(both, x - z.T + np.arange(r)[:, None])
        assert (roles(kernel.launched) == "tiles") == is_tiled


STREAM = "def k(x: f32[N], y: f32[N]):\n    for i in range(64):\n        y[i] = x[i]\n"
TURNED = """
def k(x: f32[64, 16].align(64), y: f32[16, 64].align(64)):
    for r in range(64):
        for c in range(16):
            y[c, r] = x[r, c]
"""


@pytest.mark.usefixtures("no_ocloc")
@pytest.mark.parametrize(
    ("source", "old", "new", "rule"),
    [
        (STREAM, "(__global uint*)&y[", "(__global uint*)&y[1 + ", "16-byte aligned"),
        (STREAM, "(const __global uint*)&x[", "(const __global uint*)&x[get_sub_group_local_id() + ", "one address"),
        (TURNED, "(long)&x[", "4 + (long)&x[", "64-byte aligned"),
        (TURNED, "63, 63, 63", "63, 63, 71", "pitch"),
    ],
)
def test_the_emulation_refuses_what_the_hardware_would(source, old, new, rule):
    result = compiled(source)
    text, launch = result.artifacts
    assert old.encode() in text.content
    spoiled = replace(text, content=text.content.replace(old.encode(), new.encode()))
    shapes = [(128,)] * 2 if source == STREAM else [(64, 16), (16, 64)]
    with pytest.raises(lanewise.KernelError, match=rule):
        emulator(replace(result, artifacts=(spoiled, launch)))(*(placed(np.zeros(each), "f4") for each in shapes))
