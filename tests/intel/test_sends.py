"""Hints against the machine code that ocloc makes."""

import re
from pathlib import Path

import pytest
from lanewise_intel import ocloc, zebin
from lanewise_intel.devices import DEVICES, PLAIN

import lanewise

pytestmark = pytest.mark.usefixtures("with_ocloc")

KERNELS = Path(__file__).parents[2] / "benchmarks" / "kernels"
STREAMED = {
    "argmax": "x",
    "bias_gelu": "x bias out",
    "black_scholes": "spot strike years call",
    "column_sum": "x out",
    "dot": "x y",
    "jacobi": "x out",
    "matmul": "a b out",
    "polar": "r t x y",
    "rms_norm": "x weight out",
    "saxpy": "x y out",
    "softmax": "x out",
    "transposed": "x out",
}
AXPY = """
def k(x: f32[4096].align(64), z: f32[4096].strides(37), y: f32[4096].align(64)):
    for i in range(4096):
        y[i] = x[i] * x[i] + z[i]
"""
PRODUCT = """
def k(a: {0}[32, 100]{1}.align(64), b: {0}[100, 64].align(64), out: f32[32, 64].align(64)):
    for i in range(32):
        for j in range(64):
            total = 0.0
            for p in range(100):
                total += a[i, p] * b[p, j]
            out[i, j] = total
"""
ROWS = """
def k(x: f16[64, 100]{}.align(64), w: f16[100].align(64), out: f16[64, 100]{}.align(64)):
    for r in range(64):
        for c in range(100):
            out[r, c] = x[r, c] * w[c]
"""


def devices(*names):
    return pytest.mark.parametrize("target", [f"intel:{name}" for name in names], indirect=True)


@pytest.fixture
def target(request):
    if not DEVICES[request.param.removeprefix("intel:")].in_every_ocloc:
        request.getfixturevalue("current_ocloc")
    return request.param


def compiled(source, target="intel:pvc", emit=("opencl", "zebin", "asm")):
    return lanewise.compile(source, target=target, emit=list(emit), cache=False)


def of_kind(result, kind):
    return [each for each in result.decisions if each.kind == kind]


def hints(result):
    return {each.subject: each for each in of_kind(result, "send-hint")}


def assert_confirmed(result, decision, kind, message):
    lines = {" ".join(line.split()) for line in result.artifact("asm").decode().splitlines()}
    assert (decision.outcome, decision.details["confirmed"]) == ("applied", True), decision.reason
    assert re.fullmatch(kind, decision.details["kind"])
    assert decision.evidence
    assert all(line in lines and re.search(message, line) for line in decision.evidence)


def suggested_stride(decision):
    return f".strides({re.search(r'a stride of ([0-9]+)', decision.fix)[1]}, 1)"


@devices("pvc", "bmg", "lnl")
@pytest.mark.parametrize("name", STREAMED)
def test_benchmark_kernels_stream_in_whole_messages_and_do_not_spill(name, target):
    result = compiled((KERNELS / f"{name}.lw").read_text(), target)
    streamed = [each for each in of_kind(result, "send-hint") if each.subject in STREAMED[name].split()]
    assert {each.subject for each in streamed} == set(STREAMED[name].split())
    for decision in streamed:
        is_halved = name == "matmul" and decision.subject != "a"  # to make room for a long sum's compensation
        message = r"d32x32t|d64x16t" if is_halved else r"d32x64t|d64x32t|load_block2d"
        assert_confirmed(result, decision, "block|2d", message)
    assert [(each.code, each.details["registers"]) for each in of_kind(result, "registers")] == [("no-spills", 128)]


def test_a_shallow_product_keeps_its_whole_tile():
    result = compiled((KERNELS / "matmul.lw").read_text().replace("K", "256"))
    for decision in hints(result).values():
        assert_confirmed(result, decision, "block", r"d32x64t|d64x32t")


@pytest.mark.parametrize(
    ("target", "size", "message"),
    [
        ("intel:tgllp", 128, "oword block"),
        ("intel:dg2", 128, "oword block"),
        ("intel:mtl", 128, "t.a64"),
        *((f"intel:{name}", 256, "t.a64") for name in ("pvc", "bmg", "lnl", "ptl-h")),
    ],
    indirect=["target"],
)
def test_each_device_gets_its_largest_block_and_every_artifact(target, size, message):
    result = compiled(AXPY, target, emit=("opencl", "spirv", "zebin", "launch", "asm"))
    found = hints(result)
    for name, verb in (("x", "load|read"), ("y", "store|write")):
        assert_confirmed(result, found[name], "block", message)
        assert (found[name].details["bytes"], found[name].details["tile"]) == (size, {"i": size // 4})
        assert re.search(verb, found[name].details["message"])
    assert (found["z"].outcome, found["z"].code, found["z"].details["kind"]) == ("missed", "strided", "scattered")
    assert result.artifact("spirv")[:4] == bytes.fromhex("03022307")
    assert result.artifact("zebin")[:4] == b"\x7fELF"
    assert not re.search(r"\bmad .*:f ", result.artifact("asm").decode()), "a product and a sum were fused"


@devices("pvc", "bmg")
def test_the_same_request_gives_the_same_bytes(target):
    assert compiled(AXPY, target).artifacts == compiled(AXPY, target).artifacts


def test_the_prologue_holds_block_loads_that_count_for_nothing():
    result = compiled("def k(x: f32[256].strides(37)):\n    for i in range(256):\n        x[i] += 1\n", "intel:dg2")
    listing = zebin.Listing(result.artifact("asm").decode(), 1)
    entry = zebin.Zebin(result.artifact("zebin")).entry(re.search(r"// kernel (\w+)", listing.text)[1])
    blocks = [each.address for each in zebin.instructions(listing) if "oword" in each.text]
    assert blocks and max(blocks) < entry
    assert {send.kind for send in zebin.sends(listing, entry, 32)} == {"scattered"}


@devices("pvc", "bmg", "lnl", "ptl-h")
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_padding_an_operand_as_suggested_gives_2d_sends_into_dpas(dtype, target):
    before = compiled(PRODUCT.format(dtype, ""), target)
    assert_confirmed(before, a := hints(before)["a"], "block", "load.ugm")
    assert "from 200 to 208 bytes" in a.fix
    assert [each["code"] for each in a.details["candidates"] if each["kind"] == "2d"] == ["pitch"]
    after = compiled(PRODUCT.format(dtype, suggested_stride(a)), target)
    assert_confirmed(after, hints(after)["a"], "2d", r"load_block2d\.ugm\.d16\.")
    assert_confirmed(after, hints(after)["b"], "2d", r"load_block2d\.ugm\.d16v\.")
    assert (hints(after)["a"].details["tile"], hints(after)["a"].details["bytes"]) == ({"p": 32, "i": 8}, 512)
    (dpas,) = of_kind(after, "dpas")
    assert dpas.outcome == "applied"
    assert all(line.startswith("dpas.8x8 (16|") and f":{dtype[0].replace('f', 'h')}f" in line for line in dpas.evidence)


def test_padding_rows_as_suggested_gives_better_sends():
    before = hints(compiled(ROWS.format("", "")))
    assert [(before[name].details["kind"], before[name].code) for name in ("x", "out")] == [
        ("block", "contiguous"),
        ("scattered", "offset"),
    ]
    after = compiled(ROWS.format(suggested_stride(before["x"]), suggested_stride(before["out"])))
    assert_confirmed(after, hints(after)["x"], "2d", "load_block2d")
    assert_confirmed(after, hints(after)["out"], "block", "store.ugm")


def test_dg2_has_dpas_but_no_2d_sends():
    result = compiled(PRODUCT.format("f16", ".strides(104, 1)"), "intel:dg2")
    assert of_kind(result, "dpas")[0].evidence[0].startswith("dpas.8x8 (8|")
    assert {each.details["kind"] for each in of_kind(result, "send-hint")} == {"block"}
    assert b"block2d" not in result.artifact("asm")


def building(monkeypatch, change):
    """Has ocloc build something other than the source that was printed, line for line."""
    build = ocloc.Ocloc.build
    monkeypatch.setattr(ocloc.Ocloc, "build", lambda tool, source, *rest: build(tool, change(source), *rest))


def test_a_neighbours_block_sends_do_not_confirm_an_access(monkeypatch):
    pointer = r"intel_sub_group_block_read4\((\(const __global uint\*\)&x\[.*\])\)"
    building(monkeypatch, lambda source: re.sub(pointer, r"vload4(get_sub_group_local_id(), \1)", source))
    found = hints(compiled(AXPY.replace(".strides(37)", "")))
    assert (found["x"].outcome, found["x"].code, found["x"].details["kind"]) == ("missed", "not-in-code", "scattered")
    assert (found["z"].outcome, found["y"].outcome) == ("applied", "applied")


@pytest.mark.parametrize("row", ["r", "0"])
def test_merged_and_hoisted_loads_do_not_refute_an_access(row):
    source = f"""
def k(x: f32[R + 1, 258].align(64), w: f32[R, 8], y: f32[256].align(64)):
    for i in range(256):
        total = 0.0
        for r in range(R):
            for d in range(3):
                total += x[{row}, i + d] * w[r, d]
        y[i] = total
"""
    result = compiled(source)
    assert_confirmed(result, hints(result)["x"], "block", "d32x64t")


def test_a_2d_read_that_gives_another_message_is_not_used(monkeypatch):
    def half_as_tall(source):
        source = source.replace(PLAIN.name, "u16_m4k16v2").replace("ushort16 __builtin", "ushort8 __builtin")
        return source.replace("as_ushort16(__builtin", "(ushort16)((ushort8)0, __builtin")

    building(monkeypatch, half_as_tall)
    result = compiled(ROWS.format(".strides(104, 1)", ".strides(104, 1)"))
    assert_confirmed(result, hints(result)["x"], "block", "load.ugm")
    assert PLAIN.name.encode() not in result.artifact("opencl")


def test_spills_are_reported():
    values = [f"v{at}" for at in range(150)]
    loads = "".join(f"        {name} = x[i, {at}]\n" for at, name in enumerate(values))
    source = f"""
def k(x: f32[N, 150], n: i32):
    for i in range(N):
{loads}        for t in range(n):
{"".join(f"            {a} = {a} * {b}{chr(10)}" for a, b in zip(values, values[1:] + values[:1], strict=True))}
        x[i, 0] = {" + ".join(values)}
"""
    (decision,) = of_kind(compiled(source), "registers")
    assert (decision.outcome, decision.code) == ("missed", "spills")
    assert decision.details["spill_bytes"] > 0


def test_names_that_opencl_has_taken_stay_usable():
    source = """
def dot(barrier: f32[N], as_float4: f32[N], get_group_id: f16[N], kernel: i32, local: f32[1]):
    half = 0.0
    for upsample in range(N):
        half += barrier[upsample] * as_float4[upsample] + get_group_id[upsample] * kernel
    local[0] = half
"""
    assert {each.outcome for each in of_kind(compiled(source), "send-hint")} == {"applied"}
