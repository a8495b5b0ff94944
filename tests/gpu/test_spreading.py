"""Long rows, scans and histograms in many spellings: each is spread, and gives the interpreter's values."""

import numpy as np
import pytest
from support.agree import agree, parsed
from support.gpu_cases import PATHS, SPREAD, roles
from support.gpu_plans import CUDA, INTEL, source_only
from support.ptx import emulable
from support.sanitized import emulated_both_ways
from support.tools import need

import lanewise
from lanewise.gpu.launcher import Launcher

SIZES = {
    1: [(0,), (1,), (7,), (70,), (333,), (400,)],
    2: [(0, 5), (5, 0), (1, 1), (19, 7), (2, 70), (2, 88), (90, 3)],
    3: [(0, 5, 1), (5, 1, 9), (19, 2, 5), (2, 70, 3), (4, 0, 2), (2, 1, 70), (1, 2, 44)],
}
on_both = pytest.mark.parametrize("target", [CUDA, INTEL])


def loaded(source, target):
    with emulable():
        return emulated_both_ways(lanewise.compile(source, target=target))


def decided(source, **options):
    with source_only():
        decisions = lanewise.compile(source, target=CUDA, options=options).decisions
    return {each.id.removeprefix("k/"): each for each in decisions}


@pytest.mark.parametrize("name", SPREAD)
def test_the_values_on_a_small_device(name):
    names = [size.name for size in parsed(SPREAD[name]).sizes]
    sizes = [dict(zip(names, each, strict=True)) for each in SIZES[len(names)]]
    with emulable(small=True):
        result = agree(SPREAD[name], CUDA, sizes=sizes, values="whole", load=emulated_both_ways)
    assert [each.id for each in result.decisions if each.kind == "parallelize" and each.outcome == "missed"] == []


MILLIONS = 4 << 20


@on_both
@pytest.mark.parametrize(
    ("name", "sizes", "long_launches"),
    [
        ("softmax_through_a_buffer", {"R": 4, "C": MILLIONS}, 4),
        ("centred_columns", {"R": MILLIONS, "C": 3}, 2),
        ("channel_means", {"B": 2, "C": 3, "H": MILLIONS}, 2),
        ("scaled_heads", {"B": 2, "H": 3, "C": MILLIONS}, 1),
        ("prefix_sums", {"N": MILLIONS}, 2),
        ("sums_through_memory", {"N": MILLIONS}, 2),
        ("offsets_of_rows", {"R": 4, "C": MILLIONS}, 2),
        ("down_columns", {"R": MILLIONS, "C": 3}, 2),
        ("across_rows", {"R": 2, "C": MILLIONS}, 2),
        ("counted", {"N": MILLIONS, "B": 9}, 1),
        ("equalized_rows", {"R": 2, "C": MILLIONS}, 2),
        ("rows_in_branches", {"R": 2, "C": MILLIONS}, 4),
        ("chosen_columns", {"R": MILLIONS, "C": 3}, 1),
        ("nests_in_branches", {"N": MILLIONS}, 3),
        ("loss_of_rows", {"R": 2, "C": MILLIONS}, 2),
        ("packed_pairs", {"N": MILLIONS}, 2),
        ("kept_rows", {"N": MILLIONS, "D": 40}, 2),
    ],
)
def test_each_pass_over_the_data_fills_the_device(name, sizes, long_launches, target):
    with source_only():
        launcher = Launcher(lanewise.compile(SPREAD[name], target=target).artifact("launch"))
    arguments = [sizes.get(entry.name, at + 1 << 40) for at, entry in enumerate(launcher.signature)]
    launches = launcher.call(arguments).launches(0, 0)
    assert sum(each.groups >= 100 for each in launches) >= long_launches


@on_both
@pytest.mark.parametrize("bins", [7, 9000], ids=["shared", "global"])
@pytest.mark.parametrize("index", [-1, 9000])
def test_an_index_outside_the_bins_fails_the_call(target, bins, index):
    kernel, x, room = loaded(PATHS["histogram"].source, target), np.zeros(9000, "i4"), np.full(9002, 77)
    x[8500] = index
    with pytest.raises(lanewise.KernelError, match="BAD_INDEX"):
        kernel(x, room[1 : bins + 1])
    assert room[0] == 77 and (room[bins + 1 :] == 77).all()


@on_both
def test_packing_more_than_there_is_room_for_fails_the_call(target):
    source = """def k(x: i32[N], y: i32[M]):
    n = 0
    for i in range(N):
        if x[i] > 0:
            y[n] = x[i]
            n += 1
"""
    kernel, room = loaded(source, target), np.zeros(301, "i4")
    x = np.arange(17000, dtype="i4") * (np.arange(17000) % 57 == 1)
    kernel(x.astype("i4"), room[:299])
    np.testing.assert_array_equal(room, [*x[x > 0], 0, 0])
    room[:] = 0
    with pytest.raises(lanewise.KernelError, match="BAD_INDEX"):
        kernel(x.astype("i4"), room[:200])
    assert not room[200:].any()


@pytest.mark.parametrize(
    ("name", "sizes", "fill"),
    [
        ("nests_in_branches", {"N": 333}, {"x": 1, "out": [0, 1]}),
        ("nests_in_branches", {"N": 333}, {"x": 1, "out": [1, 1]}),
        ("nests_in_branches", {"N": 333}, {"x": 1, "out": [0, 0]}),
        ("rows_in_branches", {"R": 2, "C": 71}, {"x": [1, 4]}),
        ("rows_in_branches", {"R": 2, "C": 71}, {"x": [4, 1]}),
    ],
)
def test_each_way_through_the_branches_around_long_loops(name, sizes, fill):
    with emulable(small=True):
        agree(SPREAD[name], CUDA, sizes=[sizes], values="whole", fill=fill, load=emulated_both_ways)


def test_a_loop_in_a_branch_on_data_does_not_put_the_loop_around_it_on_the_host():
    source = """def k(x: i32[N, D], y: i32[D]):
    for i in range(N):
        if x[i, 0] > y[0]:
            for d in range(D):
                y[d] = x[i, d]
"""
    assert decided(source)["i/d:parallelize"].code == "one-group"


@pytest.mark.parametrize(
    "second", ["n += 1; y[n, 0] = x[i]", "y[n + 1, 0] = x[i]; n += 1", "y[n, 1] = y[0, 0]; n += 1"]
)
def test_packing_that_may_reach_another_iterations_row_stays_in_order(second):
    source = SPREAD["packed_pairs"].replace("y[n, 1] = x[i]\n            n += 1", second)
    assert decided(source)["i:parallelize"].outcome == "missed"


def test_a_long_scan_in_place_sees_its_own_stores():
    sizes = [{"N": 333}]
    with emulable(small=True):
        agree(SPREAD["exclusive_after_the_store"], CUDA, sizes=sizes, aliases={"y": ("x", 0)}, load=emulated_both_ways)


def test_a_running_maximum_keeps_a_nan():
    source = """def k(x: f32[N], y: f32[N]):
    top = f32(-inf)
    for i in range(N):
        top = max(top, x[i])
        y[i] = top
"""
    x, y = np.random.default_rng(0).normal(size=20001).astype("f4"), np.zeros(20001, "f4")
    x[9000] = np.nan
    loaded(source, CUDA)(x, y)
    np.testing.assert_array_equal(y, np.maximum.accumulate(x))


def test_the_partial_results_of_few_columns_are_combined_in_slices():
    need("g++")
    kernel = lanewise.compile(PATHS["columns"].source, target=CUDA).load(emulate=True)
    x, out = np.random.default_rng(0).integers(-3, 4, (16384 * 32 + 5, 2)).astype("f4"), np.ones(2, "f4")
    kernel(x, out)
    assert len(kernel.launched) == 3
    np.testing.assert_array_equal(out, x.sum(0) + 1)


def test_the_decisions_of_a_scan():
    found = decided(SPREAD["prefix_sums"])
    assert (found["i:parallelize"].code, found["i/total:carry"].code) == ("slices", "scan")
    assert found["i/total:carry"].details == {"operation": "sum"}
    assert found["i:parallelize"].details["at_other_sizes"] == ["one-group"]
    assert decided(SPREAD["prefix_sums"], schedule=[])["i:parallelize"].code == "not-scheduled"


@pytest.mark.parametrize("name", ["prefix_sums", "sums_through_memory"])
def test_a_scan_that_is_known_to_be_short_takes_one_group(name):
    found = decided(SPREAD[name].replace("N", "256"))
    assert (found["i:parallelize"].outcome, found["i:parallelize"].code) == ("applied", "one-group")
    assert "too short" in found["i:parallelize"].reason
    assert [each.code for each in found.values() if each.kind == "carry"] == ["scan"]


def test_a_total_over_rows_is_said_to_take_two_launches():
    decision = decided(SPREAD["loss_of_rows"])["r/loss:reduction"]
    assert "in slices" in decision.reason and decision.details["stages"] == 2


def test_a_team_shares_a_row_that_a_total_may_skip():
    source = """def k(x: i32[R, C], label: i32[R], out: i64[1]):
    for r in range(R):
        if label[r] >= 0:
            total = 0
            for c in range(C):
                total += x[r, c]
            out[0] += total * total
"""
    with emulable(small=True):
        result = agree(source, CUDA, sizes=[{"R": 19, "C": 7}, {"R": 3, "C": 70}], load=emulated_both_ways)
    assert [each.code for each in result.decisions if each.kind == "parallelize"] == ["slices", "team"]


def test_a_serial_loop_that_moves_inside_a_grid_is_run_by_each_thread():
    found = decided(SPREAD["down_columns"].replace("R", "64"))
    assert found["r:parallelize"].reason.endswith("Each thread runs it in order")


@on_both
@pytest.mark.parametrize("work", ["total += x[r, c]; y[r, c] = total", "y[r, at[r, c]] += x[r, c]"])
def test_floats_that_keep_their_order_take_a_thread_for_each_row(work, target):
    source = f"""
def k(x: f32[R, C], at: i32[R, C], y: f32[R, C]):
    for r in range(R):
        total = 0.0
        for c in range(C):
            {work}
"""
    with source_only():
        launcher = Launcher(lanewise.compile(source, target=target).artifact("launch"))
    sizes = {"R": 4, "C": MILLIONS}
    arguments = [sizes.get(entry.name, at + 1 << 40) for at, entry in enumerate(launcher.signature)]
    (launch,) = launcher.call(arguments).launches(0, 0)
    assert (roles([launch]), launch.groups) == ("map", 1)


@pytest.mark.parametrize("math", ["default", "fast"])
def test_a_running_sum_of_floats_stays_in_order(math):
    decision = decided(SPREAD["exclusive_after_the_store"].replace("i32", "f32"), math=math)["i:parallelize"]
    assert (decision.outcome, decision.code) == ("missed", "carried-variable")
    assert "rounded as it is in order" in decision.reason


@pytest.mark.parametrize(("bins", "shared"), [("B", 8192), ("8192", 8192), ("8193", 0)])
def test_a_histogram_says_whether_its_bins_are_shared(bins, shared):
    source = PATHS["histogram"].source.replace("B", bins)
    assert decided(source)["i/h:reduction"].details == {"operation": "sum", "shared_bins": shared}
    with source_only():
        assert (b"h_bins[" in lanewise.compile(source, target=CUDA).artifact("cuda")) == bool(shared)


def test_wider_bins_fix_a_histogram():
    narrow = decided(PATHS["histogram"].source.replace("i64", "u16"))["i:parallelize"]
    assert (narrow.outcome, narrow.fix) == ("missed", "Give `h` integers of 32 or 64 bits")
    assert decided(PATHS["histogram"].source.replace("i64", "u32"))["i:parallelize"].outcome == "applied"


@pytest.mark.parametrize("device", ["pvc", "dg2"])
def test_ocloc_builds_every_atomic(device):
    need("ocloc")
    assert b"atomic" in lanewise.compile(SPREAD["every_update"], target=f"intel:{device}", emit=["asm"]).artifact("asm")
