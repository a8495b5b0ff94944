"""Long rows, scans and histograms in many spellings: each is spread, and gives the interpreter's values."""

import pytest
from support.agree import agree, parsed
from support.gpu_cases import SPREAD
from support.gpu_plans import CUDA
from support.ptx import emulable
from support.sanitized import in_both_orders
from support.tools import need

SIZES = {
    1: [(0,), (1,), (7,), (70,), (333,), (400,)],
    2: [(0, 5), (5, 0), (1, 1), (19, 7), (2, 70), (2, 88), (90, 3)],
    3: [(0, 5, 1), (5, 1, 9), (19, 2, 5), (2, 70, 3), (4, 0, 2), (2, 1, 70), (1, 2, 44)],
}


def emulated(result):
    return in_both_orders(result.load(emulate=True, flags=["-O0"]))


@pytest.mark.parametrize("name", SPREAD)
def test_the_values_on_a_small_device(name):
    need("g++")
    names = [size.name for size in parsed(SPREAD[name]).sizes]
    sizes = [dict(zip(names, each, strict=True)) for each in SIZES[len(names)]]
    with emulable(small=True):
        result = agree(SPREAD[name], CUDA, sizes=sizes, values="whole", load=emulated)
    assert [each.id for each in result.decisions if each.kind == "parallelize" and each.outcome == "missed"] == []
