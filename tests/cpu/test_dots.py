"""The dot-product instructions: each is found in the assembly, and each plan gives the interpreter's values."""

import gzip

import numpy as np
import pytest
from support.agree import agree
from support.cpp import Builder
from support.foreign import arm_linux, older_x86

import lanewise
from lanewise.codegen.llvm.targets import best_x86

V3, ICELAKE, ZEN4, ARM = "cpu:x86-64-v3", "cpu:icelake-server", "cpu:znver4", "cpu:aarch64-dotprod"
SUBJECT = {"symbol": "subject"}
LENGTHS = [{"N": n} for n in (0, 1, 3, 31, 64, 67, 261)]
TILE_SIZES = [{"M": 3, "N": 19, "K": k} for k in (0, 1, 7, 8)] + [{"M": 2, "N": 5, "K": 134}]
# The ends of every type, in runs, so that neighbouring products are at their largest together.
EXTREMES = {"i8": (-128, 127), "u8": (0, 255), "i16": (-32768, 32767), "u16": (0, 65535)}


def extremes(**types):
    def runs(type_):
        return lambda rng, count, sizes: np.repeat(rng.choice(EXTREMES[type_], count), 4)[:count].astype(int)

    return {name: runs(type_) for name, type_ in types.items()}


def along(a, b, update, total="i32"):
    return f"""def along(a: {a}[N], b: {b}[N], zero: i32, out: {total}[1]):
    s = {total}(0)
    for k in range(N):
        {update}
    out[0] = s
"""


def product(a, b, term, total="i32", right="b[j, k]"):
    shape = "N, K" if right == "b[j, k]" else "K, N"
    return f"""def product(a: {a}[M, K], b: {b}[{shape}], zeros_of_a: i32[M], zero: i32, out: {total}[M, N]):
    for i in range(M):
        for j in range(N):
            s = {total}(0)
            for k in range(K):
                s += {term.replace("A", "a[i, k]").replace("B", right)}
            out[i, j] = s
"""


def tile(elements, width=8):
    """Both operands are packed into words, and two rows share a vector of columns."""
    return [
        {"step": "dot", "loop": "i/j/k", "elements": elements, "columns": "i/j"},
        {"step": "stage", "loop": "i", "along": "i/j", "axes": ["i/j", "i/j/k"], "name": "right"},
        {"step": "stage", "loop": "i", "along": "i", "axes": ["i", "i/j/k"], "name": "left"},
        {"step": "jam", "loop": "i", "factor": 2, "tail": "repeat"},
        {"step": "vectorize", "loop": "i/j", "width": width},
        {"step": "vectorize", "loop": "i/j/k@right", "width": width},
        {"step": "vectorize", "loop": "i/j/k@left", "width": width},
    ]


def dot_of(result):
    (decision,) = (each for each in result.decisions if each.kind == "dot-product")
    return decision


def assert_has(result, instruction):
    decision = dot_of(result)
    assert (decision.outcome, decision.code) == ("applied", instruction)
    assert instruction in decision.evidence[0]


PLAIN = "s += i32(a[k]) * i32(b[k])"
# The types of a and b, the update, the total's type, and the instruction with AVX2, with VNNI and on Arm.
SUMS = {
    "signed": ("i8", "i8", PLAIN, "i32", "pmaddwd", "vpdpbusd", "sdot"),
    "mixed": ("i8", "u8", PLAIN, "i32", "pmaddwd", "vpdpbusd", "sdot"),
    "unsigned": ("u8", "u8", "s -= u32(a[k]) * u32(b[k])", "u32", "pmaddwd", "vpdpbusd", "udot"),
    "words": ("i16", "i16", PLAIN, "i32", "pmaddwd", "vpdpwssd", None),
    "wide total": ("u8", "i8", PLAIN, "i64", "pmaddwd", "vpdpbusd", "sdot"),
    "seven bits": ("u8", "i8", "s += i32(a[k] >> 1) * i32(b[k])", "i32", "pmaddubsw", "vpdpbusd", "sdot"),
    "zero point": ("u8", "i8", "s += (i32(a[k]) - zero) * (b[k] + i32(3))", "i32", "pmaddwd", "vpdpbusd", "sdot"),
    "condition": ("u8", "i8", f"if b[k] != 127: {PLAIN}", "i32", "pmaddwd", "vpdpbusd", "sdot"),
    "squares": ("u8", "u8", "d = i32(a[k]) - i32(b[k]); s += d * d", "i32", "pmaddwd", "vpdpwssd", None),
    "distance": ("u8", "u8", "s += abs(i32(a[k]) - i32(b[k]))", "i32", "psadbw", "psadbw", "udot"),
    "signed distance": ("i8", "i8", "s += abs(i32(a[k]) - i32(b[k]))", "i64", "psadbw", "vpdpbusd", "udot"),
    "bytes": ("u8", "u8", "s += a[k]", "i64", "psadbw", "vpdpbusd", "udot"),
    "count": ("u8", "u8", "s += i32(a[k] == b[k])", "i32", "psadbw", "vpdpbusd", "sdot"),
}


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return arm_linux(tmp_path_factory.mktemp("arm"))


@pytest.mark.parametrize("name", SUMS)
def test_a_sum_along_the_lanes(name, arm):
    a, b, update, total, avx2, vnni, neon = SUMS[name]
    source, trials = along(a, b, update, total), {"sizes": LENGTHS, "values": "edges"}
    assert_has(agree(source, V3, **trials), avx2)
    assert_has(lanewise.compile(source, target=ICELAKE), vnni)
    for target in ("cpu", V3, "cpu:x86-64-v2"):
        agree(source, target, fill=extremes(a=a, b=b), **trials)
    if neon:
        assert_has(agree(source, ARM, options=SUBJECT, load=arm.load, sizes=LENGTHS[-2:], values="edges"), neon)


def test_each_level_of_a_bundle_has_its_own():
    source = along("i8", "i8", PLAIN)
    levels = dot_of(agree(source, "cpu:x86-64-multi", sizes=LENGTHS)).details["levels"]
    assert [each["code"] for each in levels.values()] == ["pmaddwd"] * 3
    assert_has(lanewise.compile(source, target="cpu:x86-64-windows"), "pmaddwd")


def test_what_could_wrap_or_saturate_is_left_alone():
    """Two products of -32768 do not fit in 32 bits, and the author's own product here wraps in 16."""
    for a, update, total in (("i16", PLAIN, "i64"), ("u8", "s += i16(i16(a[k]) * i16(b[k]))", "i32")):
        agree(along(a, a, update, total), V3, sizes=LENGTHS, fill=extremes(a=a, b=a))
    assert dot_of(lanewise.compile(along("i32", "i8", PLAIN), target=V3)).code == "no-fit"


def blocks(w, length, term, x="B, 64", dot="i32"):
    return f"""def blocks(w: {w}[R, B, {length}], scale: f32[R, B], zero: u8[R, B], x: i8[{x}], out: f32[R]):
    for r in range(R):
        total = 0.0
        for b in range(B):
            dot = {dot}(0)
            for k in range({length}):
                v = i32(w[r, b, k])
                dot += {term}
            total += f32(dot) * scale[r, b]
        out[r] = total
"""


LOW, HIGH = "((v & 15) - 8)", "((v >> 4) - 8)"
# The kernel, and its instruction with AVX2.
BLOCKS = {
    "8 bits": (blocks("i8", 32, "v * x[b, k]", "B, 32"), "pmaddwd"),
    "4 bits": (blocks("u8", 16, f"{LOW} * x[b, k] + {HIGH} * x[b, k + 16]", "B, 32"), "pmaddubsw"),
    "4 bits in turns": (blocks("u8", 32, f"{LOW} * x[b, 2 * k] + {HIGH} * x[b, 2 * k + 1]"), "pmaddubsw"),
    "zero points": (blocks("u8", 48, "((v >> 4) - zero[r, b]) * x[B - 1 - b, k]", dot="i64"), "pmaddubsw"),
    "one row of x": (blocks("i8", 24, "abs(v - x[k])", "24"), "psadbw"),
    "long": (blocks("u8", 128, "v * x[b * 128 + k]", "B * 128"), "pmaddwd"),
}


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_takes_a_lane(name, arm):
    (source, instruction), sizes = BLOCKS[name], [{"R": 5, "B": 3}, {"R": 1, "B": 16}, {"R": 4, "B": 21}]
    trials = {"sizes": sizes, "values": "random", "fill": {"scale": [1.0, -1.0, 0.5]}}
    result = agree(source, V3, **trials)
    assert_has(result, instruction)
    assert [each.subject for each in result.decisions if (each.kind, each.outcome) == ("vectorize", "applied")] == ["b"]
    agree(source, **trials)
    agree(source, ARM, options=SUBJECT, load=arm.load, **trials)


def test_a_block_reads_nothing_that_a_check_guards():
    source = blocks("i8", 32, "v * x[b, k]").replace("i32(w[r, b, k])", "i32(w[r, zero[r, b], k])")
    agree(source, V3, sizes=[{"R": 1, "B": 9}], fill={"zero": [0, 8, 3]})
    agree(source, V3, sizes=[{"R": 1, "B": 9}], fill={"zero": [0, 255]}, refused=True)


TIMES = "i32(A) * i32(B)"
# The types of a and b, the term, the step's elements, and a target with the instruction for those.
TILES = {
    "mixed": ("u8", "i8", TIMES, "u8_i8", ICELAKE, "vpdpbusd"),
    "signed": ("i8", "i8", TIMES, "u8_i8", "cpu:alderlake", "vpdpbusd"),
    "unsigned": ("u8", "u8", TIMES, "u8_i8", ZEN4, "vpdpbusd"),
    "zero points": ("u8", "u8", "(i32(A) - zeros_of_a[i]) * (i32(B) - zero)", "u8_i8", ICELAKE, "vpdpbusd"),
    "nibbles": ("i8", "u8", "i32(A) * (i32(B & 15) - 8) - i32(A) * (i32(B) >> 4)", "u8_i8_small", V3, "pmaddubsw"),
    "widened": ("i8", "u8", TIMES, "i16", V3, "pmaddwd"),
    "words": ("i16", "u16", TIMES, "i16", ICELAKE, "vpdpwssd"),
    "sdot": ("u8", "i8", TIMES, "i8", ARM, "sdot"),
    "udot": ("u8", "u8", TIMES, "u8", ARM, "udot"),
}


@pytest.mark.parametrize("right", ["b[j, k]", "b[k, j]"])
@pytest.mark.parametrize("name", TILES)
def test_a_tile_runs_on_any_cpu(name, right, arm):
    a, b, term, elements, target, instruction = TILES[name]
    source, options = product(a, b, term, right=right), {"schedule": tile(elements)}
    assert_has(lanewise.compile(source, target=target, options=options), instruction)
    agree(source, V3, options=options, sizes=TILE_SIZES, values="edges")
    agree(source, options={"schedule": tile(elements, 16)}, sizes=TILE_SIZES, values="edges", fill=extremes(a=a, b=b))
    if target == ARM:
        agree(source, ARM, options=options | SUBJECT, load=arm.load, sizes=TILE_SIZES[-2:], values="edges")


HALVES = product("bf16", "bf16", "A * B", "f32")


def test_a_subnormal_bf16_is_not_flushed():
    options = {"schedule": tile("bf16")}
    assert_has(lanewise.compile(HALVES, target=ZEN4, options=options), "vdpbf16ps")
    assert dot_of(agree(HALVES, V3, options=options, sizes=TILE_SIZES)).code == "no-instruction"
    fill = {"a": [2.0**-130, 0.0, 0.0], "b": [2.0**100, 2.0**101]}
    result = agree(HALVES, options=options, sizes=TILE_SIZES, values="whole", fill=fill, emit=["library", "ir"])
    assert "nan_if_subnormal" in result.artifact("ir").decode()
    agree(HALVES, options=options, sizes=TILE_SIZES, values="whole", fill={"a": [np.inf, 1.0, 2.0, np.nan, 3.0]})


@pytest.mark.parametrize("name", ["signed", "distance", "seven bits"])
def test_mlir_has_the_instructions(name):
    pytest.importorskip("mlir")
    a, b, update, total, avx2, vnni, neon = SUMS[name]
    source = along(a, b, update, total)
    assert_has(agree(source, "mlir:x86-64-v3", sizes=LENGTHS, values="edges"), avx2)
    assert_has(lanewise.compile(source, target="mlir:icelake-server"), vnni)
    assert_has(lanewise.compile(source, target="mlir:aarch64-dotprod"), neon)
    agree(BLOCKS["4 bits"][0], "mlir", sizes=[{"R": 5, "B": 19}], values="whole")
    agree(product(a, b, TIMES), "mlir", options={"schedule": tile("u8_i8")}, sizes=TILE_SIZES, values="edges")


CPP_SUMS = [
    ("signed", ICELAKE),
    ("words", "cpu:alderlake"),
    ("seven bits", V3),
    ("signed distance", V3),
    ("unsigned", ARM),
]


@pytest.mark.parametrize("flags", ["-march=native", "-march=x86-64"])
def test_cpp_is_right_with_the_instructions_and_without(tmp_path, flags):
    builder = Builder(tmp_path, "g++", "-O1", flags)
    cases = [(along(*SUMS[name][:4]), target, {}, LENGTHS) for name, target in CPP_SUMS]
    cases += [(BLOCKS["4 bits"][0], ICELAKE, {}, [{"R": 5, "B": 19}])]
    cases += [(HALVES, ZEN4, {"schedule": tile("bf16")}, TILE_SIZES)]
    cases = [
        (source, target, {"symbol": f"k{at}"} | more, sizes) for at, (source, target, more, sizes) in enumerate(cases)
    ]
    results = (lanewise.compile(source, target=target, emit=["cpp"], options=more) for source, target, more, _ in cases)
    builder.build(*(each.artifact("cpp").decode() for each in results if each.target != ARM))
    for source, target, options, sizes in cases:
        agree(source, target, options=options, sizes=sizes, emit=["cpp"], load=builder.load)


def test_a_library_demands_only_the_extensions_that_it_uses(tmp_path, tmp_path_factory):
    old_arm = arm_linux(tmp_path_factory.mktemp("arm"), "-cpu", "cortex-a53")
    a, out = np.ones(99, np.int8), np.zeros(1, np.int32)
    for system, target in ((older_x86(tmp_path, "Haswell"), "cpu:alderlake"), (old_arm, ARM)):
        without, with_dots = (
            system.load(lanewise.compile(along("i8", "i8", update), target=target, options=SUBJECT))
            for update in ("s |= a[k]", PLAIN)
        )
        without(a, a, 0, out)
        assert out[0] == 1
        with pytest.raises(lanewise.KernelError, match="UNSUPPORTED_CPU"):
            with_dots(a, a, 0, out)


AVX2 = "avx2 bmi bmi2 f16c fma lzcnt movbe"
AVX512 = f"{AVX2} avx512f avx512bw avx512cd avx512dq avx512vl"


@pytest.mark.parametrize(
    ("name", "features", "target"),
    [
        ("icelake-server", f"{AVX512} avx512vnni", "icelake-server"),
        ("icelake-server", AVX512, "x86-64-v4"),
        ("sapphirerapids", f"{AVX512} avx512vnni", "cascadelake"),
        ("sapphirerapids", AVX2, "x86-64-v3"),
        ("graniterapids", f"{AVX512} avx512vnni avx512bf16 avxvnni", "sapphirerapids"),
        ("znver6", f"{AVX512} avx512vnni avx512bf16", "znver4"),
        ("arrowlake", f"{AVX2} avxvnni", "alderlake"),
        ("znver3", AVX2, "znver3"),
    ],
)
def test_the_host_gets_the_best_target_that_it_runs(name, features, target):
    assert best_x86(name, dict.fromkeys(features.split(), True)) == target


@pytest.mark.parametrize(("update", "is_used"), [(PLAIN, True), ("s |= a[k]", False)])
def test_a_package_is_built_with_the_extension_and_checks_for_it(update, is_used):
    package = lanewise.compile(along("u8", "i8", update), target=ICELAKE, emit=["python"]).artifact("python")
    text = gzip.decompress(package)
    assert (b"-mavx512vnni" in text, b'__builtin_cpu_supports("avx512vnni")' in text) == (is_used, is_used)
