"""The search on bare layouts, and its route."""

import pytest
from lanewise_intel.hints import Dim, Layout, search
from support.service import Server, problem


def found(element_bytes, *dims, min_bytes=256, allow_2d=True, elements=1 << 20):
    return search(Layout(element_bytes, elements, dims), min_bytes, allow_2d)


def tiles(*args, **named):
    return [(hint.kind, dict(hint.tile)) for hint in found(*args, **named).hints]


def test_a_matrix_has_a_2d_tile_and_a_block():
    matrix = Dim("m", 1024, 1024), Dim("k", 1024, 1)
    assert tiles(2, *matrix) == [("2d", {"k": 32, "m": 32}), ("block", {"k": 128})]
    assert tiles(2, *matrix, allow_2d=False, min_bytes=128) == [("block", {"k": 64})]
    best = found(2, *matrix).hints[0]
    assert (best.width_dim, best.height_dim, best.width_bytes, best.pitch_bytes) == ("k", "m", 64, 2048)


def test_a_block_spans_dense_short_rows_and_repeated_names():
    assert tiles(4, Dim("c", 8, 1), Dim("r", 64, 8), allow_2d=False) == [("block", {"c": 8, "r": 8})]
    assert tiles(4, Dim("c", 8, 1), Dim("c", 64, 8), allow_2d=False) == [("block", {"c": 64})]


@pytest.mark.parametrize(
    "dims",
    [
        [Dim("i", 256, 37)],
        [Dim("i", 100, 1)],  # a tail
        [Dim("i", 1024, 1, complex=True)],
        [Dim("c", 64, 1), Dim("r", 9, 66)],  # rows that lose the alignment
        [Dim("c", 64, 1), Dim("r", 9, 68, can_overflow=True)],
    ],
)
def test_layouts_without_a_block(dims):
    assert tiles(4, *dims, allow_2d=False) == []


def test_a_dim_may_overflow_only_by_whole_messages():
    dims = Dim("c", 64, 1), Dim("r", 9, 128, can_overflow=True)
    assert tiles(4, *dims, allow_2d=False, elements=1280) == [("block", {"c": 64})]
    assert tiles(4, *dims, allow_2d=False, elements=1152) == []


def test_a_run_folded_into_rows_is_dropped_and_reported():
    result = found(4, Dim("i", 4096, 1))
    assert [hint.kind for hint in result.hints] == ["block"]
    assert result.dropped.elements == 512
    assert found(4, Dim("i", 64, 1), allow_2d=False).dropped is None


def test_one_row_has_no_pitch():
    (hint,) = (hint for hint in found(4, Dim("i", 24, 1), min_bytes=64).hints if hint.kind == "2d")
    assert (hint.tile, hint.height_dim, hint.pitch_bytes) == ((("i", 16),), None, 0)


def test_the_route(tmp_path):
    dims = [{"name": "m", "size": 1024, "stride": 1024}, {"name": "k", "size": 1024, "stride": 1}]
    request = {"element_bytes": 2, "buffer_elements": 1 << 20, "min_bytes": 256, "allow_2d": True, "dims": dims}
    surface = {"width_dim": "k", "height_dim": "m", "width_bytes": 64, "pitch_bytes": 2048}
    # Each dim of size 1 doubles the branches.
    dozen = [{"name": f"d{at}", "size": 1, "stride": 1} for at in range(11)] + [dims[0]]
    faults = [
        {"element_bytes": 3},
        {"element_bytes": True},
        {"min_bytes": 48},
        {"dims": []},
        {"dims": [dims[0] | {"size": 0}]},
        {"dims": [dims[0] | {"stride": -1}]},
        {"dims": [dims[0] | {"pitch": 1}]},
    ]
    with Server(tmp_path) as server:

        def post(**changes):
            return server.http.post("/v1/send-hints", json=request | changes)

        assert post().json() == {
            "larger_hint_dropped": False,
            "hints": [
                {"kind": "2d", "elements": 1024, "tile": {"k": 32, "m": 32}, **surface},
                {"kind": "block", "elements": 128, "tile": {"k": 128}},
            ],
        }
        assert post(dims=dozen).json()["hints"] == []
        assert "12" in problem(post(dims=[*dozen, dims[1]]), 422, "bad-request")["detail"]
        assert [post(**fault).status_code for fault in faults] == [422] * len(faults)
