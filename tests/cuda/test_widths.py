"""The rule for access widths, and the decisions that report it."""

import re
from dataclasses import replace

import pytest
from lanewise_cuda import compiler, dialect

import lanewise
from lanewise.gpu.launcher import Launcher

COPY = "def k(x: {0}[N]{1}, y: {0}[N]{1}):\n    for i in range(N):\n        y[i] = x[i]\n"

OFFSETS = (0, 1, 2, 4, 8, 16, 32)
# The width at each of those offsets from an aligned address, in bytes; 0 where no element can lie.
TABLE = [
    ("u8", "sm_90", "12.6", (4, 1, 2, 4, 4, 4, 4)),
    ("u8", "sm_90", "12.8", (4, 1, 2, 4, 4, 4, 4)),
    ("f16", "sm_90", "12.6", (4, 0, 1, 2, 4, 4, 4)),
    ("f16", "sm_90", "12.8", (8, 0, 1, 2, 4, 8, 8)),
    ("bf16", "sm_75", "12.10", (8, 0, 1, 2, 4, 8, 8)),
    ("i16", "sm_80", "11.8", (4, 0, 1, 2, 4, 4, 4)),
    ("f32", "sm_90", "12.6", (4, 0, 0, 1, 2, 4, 4)),
    ("f32", "sm_90", "13.0", (4, 0, 0, 1, 2, 4, 4)),
    ("f32", "sm_100", "12.8", (4, 0, 0, 1, 2, 4, 4)),
    ("f32", "sm_100", "12.9", (8, 0, 0, 1, 2, 4, 8)),
    ("i32", "sm_120", "12.10", (8, 0, 0, 1, 2, 4, 8)),
    ("f64", "sm_90", "13.0", (2, 0, 0, 0, 1, 2, 2)),
    ("i64", "sm_100", "13.0", (4, 0, 0, 0, 1, 2, 4)),
]


def compiled(source, architecture="sm_90", **options):
    return lanewise.compile(source, target=f"cuda:{architecture}", options=options, cache=False)


def access(result, name):
    (found,) = (each for each in result.decisions if (each.kind, each.subject) == ("vector-access", name))
    return found


@pytest.mark.parametrize(("dtype", "architecture", "version", "widths"), TABLE)
def test_the_launcher_picks_the_width_from_every_address(dtype, architecture, version, widths):
    result = compiled(COPY.format(dtype, ""), architecture, cuda_version=version)
    launcher, eight = Launcher(result.artifact("launch")), version not in ("11.8", "12.6")
    for offset, width in zip(OFFSETS, widths, strict=True):
        for x, y in ((offset, 0), (0, offset)) if width else ():
            (launch,) = launcher.call([(1 << 20) + x, (2 << 20) + y, 4096]).launches(0, 0)
            assert (launch.kernel[-3:], launch.threads, launch.groups) == (f"_x{width}", 128, 4 if eight else 8)
    details = access(result, "x").details
    assert (details["width"], details["max_width"], details["elements_per_thread"]) == (
        widths[0],
        *[8 if eight else 4] * 2,
    )
    for name, verb in (("x", "ld"), ("y", "st")):
        (quoted,) = access(result, name).evidence
        lanes, bits = re.match(rf"{verb}\.global(?:\.v(\d))?\.[bf](\d+) ", quoted).groups()
        assert int(lanes or 1) * int(bits) == widths[0] * int(re.sub(r"\D", "", dtype))


@pytest.mark.parametrize(("promise", "max_width", "width"), [(4, 1, 1), (8, 2, 2), (16, 4, 4), (64, 8, 4)])
def test_a_promise_fixes_the_width(promise, max_width, width):
    result = compiled(COPY.format("f32", f".align({promise})"))
    decision = access(result, "x")
    assert (decision.details["max_width"], decision.details["width"]) == (max_width, width)
    assert decision.outcome == ("applied" if width > 1 else "missed")
    assert "guard" not in decision.details
    assert len(Launcher(result.artifact("launch")).kernels) == 1
    assert ("`.align(16)`" in decision.fix) == (width < 4)


def test_an_old_toolkit_is_named_as_the_limit_and_as_not_the_builder():
    result = compiled(COPY.format("f16", ""), cuda_version="12.6")
    assert (access(result, "x").code, "12.8" in access(result, "x").fix) == ("version", True)
    assert [warning.code for warning in result.warnings] == ["cuda-version"]


def test_row_pitches_count():
    source = """
def k(x: f32[R, C].strides(LD, 1).align(16), y: f32[R, C].align(16)):
    for r in range(R):
        for c in range(C):
            y[r, c] = x[r, c]
"""
    result = compiled(source)
    launcher = Launcher(result.artifact("launch"))
    widths = [launcher.call([1 << 20, 2 << 20, 5, *sizes]).width for sizes in ((8, 12), (8, 10), (6, 12), (8, 9))]
    assert widths == [4, 2, 2, 1]
    assert access(result, "x").details["guard"] == "LD % 4 == 0"


def test_what_cannot_be_wide_says_why():
    source = """
def k(at: i32[N], x: f32[M], pairs: f32[N, 2], shifted: f32[N + 1], rare: f32[N], y: f32[N]):
    for i in range(N):
        y[i] = pairs[i, 0] + shifted[i + 1] + x[at[i]] + (rare[i] if at[i] > 3 else 0)
"""
    result = compiled(source)
    codes = {name: access(result, name).code for name in ("at", "x", "pairs", "shifted", "rare", "y")}
    assert codes == {
        "at": "contiguous",
        "x": "gather",
        "pairs": "strided",
        "shifted": "offset",
        "rare": "in-order",
        "y": "contiguous",
    }


def test_a_neighbour_cannot_vouch_for_an_access(monkeypatch):
    def with_x_split(*arguments):
        source = dialect.print_source(*arguments)
        assert "lw_load_f32x4(&x[i])" in source.text
        split = "lw_f32x4{{((volatile float*)x)[i], ((volatile float*)x)[i + 1], x[i + 2], x[i + 3]}}"
        return replace(source, text=source.text.replace("lw_load_f32x4(&x[i])", split))

    monkeypatch.setattr(compiler, "print_source", with_x_split)
    result = compiled("def k(x: f32[N], y: f32[N]):\n    for i in range(N):\n        y[i] += x[i]\n")
    assert (access(result, "x").outcome, access(result, "x").code) == ("missed", "not-in-code")
    assert [line[:2] for line in access(result, "y").evidence] == ["ld", "st"]
