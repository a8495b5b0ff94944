"""Kernels on a device with tiny groups, where sizes that the interpreter can afford reach every schedule."""

from pathlib import Path

import pytest
from support.agree import agree, parsed
from support.ptx import emulable
from support.random_kernels import check_random_kernel, for_random_kernels
from support.sanitized import emulated_both_ways
from support.tools import need

AWKWARD = Path(__file__).with_name("awkward.lw").read_text().split("\n\n\n")
SIZES = [(0, 5, 1), (1, 1, 17), (5, 17, 2), (17, 0, 3), (19, 18, 5), (2, 70, 3), (70, 2, 1)]


@pytest.fixture(scope="module", autouse=True)
def small_device():
    need("g++")
    with emulable(small=True):
        yield


@pytest.mark.parametrize("source", AWKWARD, ids=lambda source: source[4 : source.index("(")])
def test_awkward_control_flow_and_scratch(source):
    names = [size.name for size in parsed(source).sizes]
    sizes = [dict(zip(names, each, strict=False)) for each in SIZES]
    result = agree(source, "cuda:sm_90", sizes=sizes, values="whole", load=emulated_both_ways)
    assert len({decision.id for decision in result.decisions}) == len(result.decisions)


def test_a_panel_with_fewer_lines_than_the_group_has_warps():
    source = """
def product(a: f32[M, K], b: f32[K, N], y: f32[N, M]):
    for i in range(M):
        for j in range(N):
            for k in range(K):
                y[j, i] += a[i, k] * b[k, j]
"""
    agree(source, "cuda:sm_90", sizes=[{"M": 16, "K": 17, "N": 17}], values="whole", load=emulated_both_ways)


@for_random_kernels(10)
def test_random_kernels(case):
    check_random_kernel(case, "cuda:sm_90", load=emulated_both_ways)
