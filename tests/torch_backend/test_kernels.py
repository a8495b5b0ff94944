"""Which kernels a graph becomes, and how they run."""

import mmap

import pytest
import torch
import torch.nn.functional as F
from support.compiled_graphs import assert_close, traced

from lanewise.torch.execution.memory import LARGE
from lanewise.torch.execution.weights import SHARED

pytestmark = pytest.mark.filterwarnings("error:a kernel refused")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def kernels(function, x, *weights, mode="fake"):
    """Those that each call runs, once the results have been compared."""
    results, compiled = traced(function, (x, *weights), weights=range(1, len(weights) + 1), mode=mode)
    assert_close(results, function(x, *weights))
    assert not compiled.calls
    return [launch for launch in compiled.launches if not launch.is_folded]


def outcomes(launch, kind):
    return {each.outcome for each in launch.result.decisions if each.kind == kind}


@pytest.mark.parametrize("columns", [3, 64, 150])
def test_a_product_is_tiled_and_shared_whatever_its_last_panel_has(columns):
    x, w, scale = torch.randn(200, 600), torch.randn(columns, 600), torch.randn(200, 1)
    (launch,) = kernels(lambda x, w, scale: F.linear(x, w).relu() * scale, x, w, scale)
    assert outcomes(launch, "tile") == {"applied"}
    shared = [each for each in launch.result.decisions if each.kind == "parallelize"]
    assert any(each.outcome == "applied" for each in shared) and not any("dependence" in each.code for each in shared)


@pytest.mark.parametrize(("groups", "filters"), [(3, 8), (4, 3), (2, 70)])
def test_each_group_of_a_convolution_is_tiled(groups, filters):
    x, w = torch.randn(2, groups * 8, 9, 7), torch.randn(groups * filters, 8, 3, 3)
    launches = kernels(lambda x, w, b: F.conv2d(x, w, b, padding=1, groups=groups), x, w, torch.randn(len(w)))
    assert any(outcomes(each, "tile") == {"applied"} and " * x_" in each.source.text for each in launches)


def test_graphs_share_a_packed_weight_and_each_notices_a_change():
    w, inputs = torch.randn(70, 40), [torch.randn(rows, 40) for rows in (1, 9)]
    before = set(SHARED)
    graphs = [traced(F.linear, (x, w), weights=[1])[1] for x in inputs]
    assert len(set(SHARED) - before) == 1
    w.data[3, 7] = 50  # the first graph watches it anew before the second looks
    for graph, x in zip(graphs, inputs, strict=True):
        assert_close(graph.run([x, w]), F.linear(x, w))
    assert len(set(SHARED) - before) == 1


@pytest.mark.parametrize("depth", [512, 500, 7])
def test_a_single_row_is_summed_in_groups(depth):
    x, w = torch.rand(1, depth), torch.rand(300, depth)
    (result,), _ = traced(F.linear, (x, w), weights=[1])
    errors = result / F.linear(x.double(), w.double()) - 1
    assert errors.square().mean().sqrt() < 1e-7  # one chain of 500 terms has 3e-7


def test_a_gather_stays_out_of_a_product():
    def function(rows, table, w):
        x = F.embedding(rows, table)
        return F.linear(x, w) + x

    gather, product = kernels(function, torch.randint(30, (20,)), torch.randn(30, 32), torch.randn(32, 32))
    assert "assert" in gather.source.text and "assert" not in product.source.text


def test_a_product_writes_the_padding_of_its_reader():
    def function(x, wide, depthwise):
        return F.conv2d(F.conv2d(x, wide).relu(), depthwise, padding=1, groups=32)

    x = torch.randn(2, 8, 12, 15).contiguous(memory_format=torch.channels_last)
    first, _ = kernels(function, x, torch.randn(32, 8, 1, 1), torch.randn(32, 1, 3, 3))
    assert outcomes(first, "tile") == {"applied"}


@pytest.mark.parametrize(
    ("shape", "filters", "padding"), [((1, 32, 14, 14), 64, 1), ((2, 35, 23, 19), 70, 0), ((1, 40, 3, 135), 32, (2, 1))]
)
def test_winograd_is_as_exact_as_eager(shape, filters, padding):
    def function(x, w, bias):
        return F.conv2d(x, w, bias, padding=padding)

    given = torch.randn(shape), torch.randn(filters, shape[1], 3, 3), torch.randn(filters)
    (ours,), compiled = traced(function, given, weights=(1, 2))
    exact = function(*(each.double() for each in given))
    assert (ours - exact).norm() <= 2 * (function(*given) - exact).norm()
    (launch,) = (each for each in compiled.launches if "pixels" in each.source.text)
    assert outcomes(launch, "tile") == {"applied"}


def test_winograd_keeps_a_nan_to_its_windows():
    x = torch.randn(1, 32, 14, 14)
    x[0, 3, 4, 7] = torch.nan
    kernels(lambda x, w: F.conv2d(x, w, padding=1), x, torch.randn(64, 32, 3, 3))


def test_group_norm_with_the_channels_last_does_not_divide():
    x = (torch.randn(2, 24, 9, 7) + 5).contiguous(memory_format=torch.channels_last)
    launches = kernels(lambda x, w, b: F.silu(F.group_norm(x, 6, w, b)), x, torch.randn(24), torch.randn(24))
    assert not any("//" in each.source.text for each in launches)


def test_attention_passes_a_nan_on():
    q, k = torch.randn(1, 2, 20, 8), torch.randn(1, 2, 20, 8)
    k[0, 0, 3, 1] = q[0, 1, 5, 0] = torch.nan
    kernels(lambda q, k: F.scaled_dot_product_attention(q, k, k.nan_to_num()), q, k)


def test_sizes_of_their_own_share_a_kernel():
    launches = kernels(lambda x, y: (x.exp(), y.exp()), torch.randn(5), torch.randn(7), mode="symbolic")
    assert len(launches) == 2 and len({each.source.text for each in launches}) == 1


def test_a_large_result_asks_for_huge_pages(monkeypatch):
    advised = []
    monkeypatch.setattr("lanewise.torch.execution.memory._madvise", lambda *given: advised.append(given))
    (large, _), _ = traced(lambda x: (x + 1, x[:9] * 2), (torch.ones(LARGE // 4),))
    ((start, length, _),) = advised
    assert start % mmap.PAGESIZE == 0 and start + length == large.data_ptr() + large.nbytes
