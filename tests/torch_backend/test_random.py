"""Seeded random graphs agree with eager PyTorch."""

import pytest
from support.compiled_graphs import assert_close, traced
from support.random_graphs import random_graph

pytestmark = pytest.mark.filterwarnings("error:a kernel refused")


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_eager(seed):
    function, args = random_graph(seed)
    weights, mode = range(1, len(args)) if seed % 2 else (), "symbolic" if seed % 4 == 0 else "fake"
    got, _ = traced(function, args, weights=weights, mode=mode)
    assert_close(got, function(*args), strides=False)
