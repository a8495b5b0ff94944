"""The PTX, run on the CPU, against the interpreter."""

import numpy as np
import pytest
from support.agree import agree_on, parsed, with_strides
from support.corpus import CORPUS, check_corpus_kernel
from support.gpu_cases import PATHS, roles
from support.random_kernels import check_random_kernel, for_random_kernels
from support.sanitized import emulated_both_ways
from support.tools import need

import lanewise
from lanewise.gpu.launcher import Launcher

TARGET = "cuda:sm_90"


def compiled(source, **options):
    return lanewise.compile(source, target=TARGET, options=options)


@pytest.mark.parametrize("name", PATHS)
def test_sizes_pick_the_kernels(name):
    source = PATHS[name].source
    launcher = Launcher(compiled(source).artifact("launch"))
    for given, expected in PATHS[name].calls:
        sizes = with_strides(parsed(source), given)
        arguments = [sizes.get(entry.name, at + 1 << 32) for at, entry in enumerate(launcher.signature)]
        assert roles(launcher.call(arguments).launches(0, 0)) == expected, given


@pytest.mark.parametrize("name", PATHS)
def test_every_path(name):
    agree_on(PATHS[name].trials(), PATHS[name].source, TARGET, load=emulated_both_ways)


@pytest.mark.parametrize("name", CORPUS)
def test_corpus(name):
    check_corpus_kernel(name, TARGET, load=emulated_both_ways)


@for_random_kernels(10)
def test_random_kernels(case):
    check_random_kernel(case, TARGET, load=emulated_both_ways)


def test_the_large_tile_of_a_product():
    need("g++")
    kernel, rng = compiled(PATHS["product"].source).load(emulate=True), np.random.default_rng(0)
    x, w, bias = (rng.integers(-4, 5, shape).astype("f4") for shape in ((2049, 20), (1030, 20), 1030))
    out = np.full((2049, 1030), np.nan, "f4")
    kernel(x, w, bias, out)
    assert roles(kernel.launched) == "large_product"
    np.testing.assert_array_equal(out, np.maximum(x @ w.T + bias, 0))


LONG_SUM = """
def k(x: f32[N].strides(0), out: f32[1]):
    total = 0.0
    for i in range(N):
        total += x[i]
        {}
    out[0] = total
"""


@pytest.mark.parametrize("more", ["pass", "out[0] = out[0] * 0.5 + 1"], ids=["on a grid", "on one thread"])
def test_long_sums_stay_accurate(more):
    need("g++")
    kernel, out = compiled(LONG_SUM.format(more)).load(emulate=True), np.zeros(1, "f4")
    kernel(np.broadcast_to(np.float32(0.1), 10**8), out)
    assert out[0] == pytest.approx(1e8 * float(np.float32(0.1)), rel=2e-6)
    kernel(np.broadcast_to(np.float32(3e38), 5000), out)
    assert out[0] == np.inf


def test_a_check_that_the_host_cannot_make_still_comes_before_any_store():
    need("g++")
    source = """
def k(a: f32, x: f32[N], y: f32[M]):
    for i in range(N):
        x[i] = 1
    if a * a > 2:
        for i in range(N):
            y[i] = 2
"""
    kernel, x, y = compiled(source).load(emulate=True), np.zeros(9, "f4"), np.zeros(8, "f4")
    with pytest.raises(lanewise.KernelError, match="OUT_OF_BOUNDS"):
        kernel(2.0, x, y)
    assert not x.any()
    kernel(1.0, x, y)
    assert x.all()
