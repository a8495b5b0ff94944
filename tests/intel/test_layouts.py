"""The layout of an access, as the decisions report it, and what is planned without ocloc."""

import pytest
from lanewise_intel.layouts import FRIENDLY

import lanewise

pytestmark = pytest.mark.usefixtures("no_ocloc")


def planned(source, target="intel:pvc"):
    decisions = lanewise.compile(source, target=target, cache=False).decisions
    return {each.id.partition("/")[2].partition(":")[0]: each for each in decisions if each.kind == "send-hint"}


def layout(decision):
    return [tuple(dim.values()) for dim in decision.details["layout"]]


def test_views_fold_into_strides():
    source = """
def k(x: f32[8, 768], y: f32[8, 3, 128].strides(512, 128, 1)):
    heads = expand_shape(x, [[0], [1, 2]], (8, 3, 256))
    for t in range(8):
        for h in range(3):
            for d in range(128):
                y[t, h, d] = heads[t, h, d]
"""
    x = planned(source)["x"]
    assert layout(x) == [("d", 128, 1, False, False), ("h", 3, 256, False, False), ("t", 8, 768, False, False)]
    assert (x.details["kind"], x.details["tile"], x.details["bytes"]) == ("block", {"d": 64}, 256)
    assert {(each["kind"], each["code"]) for each in x.details["candidates"]} == {("2d", "toolchain")}


def test_sizes_of_the_call_are_friendly_and_guarded():
    source = """
def k(x: f32[R, C].strides(LD, 1), y: f32[R, C]):
    for r in range(R):
        for c in range(C):
            y[r, c] = x[r, c]
"""
    found = planned(source)
    assert layout(found["x"]) == [("c", FRIENDLY, 1, False, False), ("r", FRIENDLY, FRIENDLY, False, False)]
    assert "C % 4 == 0" in found["y"].details["guard"]


def test_complex_and_overflowing_dims():
    source = """
def k(at: i32[16], table: f32[100, 256], z: f32[16, 256], y: f32[16, 256]):
    for b in range(16):
        if b < 15:
            for d in range(256):
                y[b, d] = table[at[b], d] + z[b + 1, d] + z[b // 2, d]
"""
    found = planned(source)
    assert layout(found["table"])[1][2:] == (256, True, True)
    shifted, halved = sorted((layout(found[name])[1] for name in ("z", "z#2")), key=lambda dim: dim[4])
    assert shifted == ("b", 16, 256, True, False)
    assert (halved[0], halved[4]) == ("b // 2", True)


@pytest.mark.parametrize(("length", "size"), [(4096, 256), (100, 256), (48, 128), (31, None)])
def test_a_short_row_gets_a_smaller_message_or_none(length, size):
    x = planned(f"def k(x: f32[{length}], y: f32[{length}]):\n    for i in range({length}):\n        y[i] = x[i]\n")[
        "x"
    ]
    assert x.details.get("bytes") == size
    assert x.code == ("unconfirmed" if size else "short-row")
    assert x.details["larger_hint_dropped"] == (length == 4096)


def test_without_ocloc_there_is_source_and_a_way_to_get_the_rest():
    result = lanewise.compile("def k(x: f32[N]):\n    for i in range(N):\n        x[i] += 1\n", target="intel")
    assert (result.target, [each.kind for each in result.artifacts]) == ("intel:pvc", ["opencl", "launch"])
    assert [(each.code, "apt-get install" in each.message) for each in result.warnings] == [("no-ocloc", True)]
    (hint,) = (each for each in result.decisions if each.kind == "send-hint")
    assert (hint.outcome, hint.code, hint.evidence) == ("missed", "unconfirmed", ())
    assert (hint.details["kind"], hint.details["confirmed"]) == ("block", False)
    assert "apt-get install" in hint.fix


@pytest.mark.parametrize("target", ["intel:tgllp", "intel:dg2"])
@pytest.mark.parametrize(("dtype", "value"), [("f64", "x[i] * 2"), ("f32", "x[i] / sqrt(N)")])
def test_a_device_without_f64_refuses_it(target, dtype, value):
    with pytest.raises(lanewise.CompileError, match="has no f64") as caught:
        planned(f"def k(x: {dtype}[N]):\n    for i in range(N):\n        x[i] = {value}\n", target)
    assert [(each.line, each.code) for each in caught.value.diagnostics] == [(3, "unsupported-type")]
