"""A decision's `fix` works when it is followed, and is null where nothing would help."""

import textwrap

import pytest

import lanewise

HEAD = "def kernel(at: i32[N], x: f32[N], y: f32[N], z: f32[N], a: f32[N, N], k: i64):\n"
SUM = "for i in range(N): z[0] += x[i]"
COPY = "for i in range(N): y[i] = x[i]"


def totals(*groups):
    start = "".join(f"s{at} = 0.0\n" for group in groups for at in group)
    loops = ("for i in range(N):\n" + "".join(f" s{at} += x[i] * {at}\n" for at in group) for group in groups)
    return start + "".join(loops) + "".join(f"y[{at}] = s{at}\n" for group in groups for at in group)


def decision(kind, body, **options):
    source = HEAD + textwrap.indent(body, "    ")
    decisions = lanewise.compile(source, target="cpu:x86-64-v3", options=options, emit=["asm"]).decisions
    return next(each for each in decisions if each.id == f"kernel/i:{kind}")


@pytest.mark.parametrize(
    ("kind", "words", "before", "options", "after"),
    [
        ("vectorize", '`math` to "default"', SUM, {"math": "strict"}, SUM),
        ("parallelize", "Set it to true", COPY, {"threads": False}, COPY),
        ("vectorize", "give no schedule", COPY, {"schedule": []}, COPY),
        (
            "parallelize",
            "another buffer than `y`",
            "for i in range(N - 1): y[i] = y[i + 1]",
            {},
            "for i in range(N - 1): z[i] = y[i + 1]",
        ),
        (
            "vectorize",
            "never reads what it has written",
            "for i in range(N): y[i] = y[at[i]] * 2 + x[i]",
            {},
            "for i in range(N): z[i] = y[at[i]] * 2 + x[i]",
        ),
        (
            "vectorize",
            "variables in place of `t`",
            "for i in range(N):\n t = zeros(f32, 2)\n t[at[i] & 1] = x[i]\n y[i] = t[0] - t[1]",
            {},
            "for i in range(N):\n t0, t1 = 0.0, 0.0\n if at[i] & 1: t1 = x[i]\n else: t0 = x[i]\n y[i] = t0 - t1",
        ),
        ("vectorize", "several loops", totals(range(50)), {}, totals(range(25), range(25, 50))),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 32 and ":" not in value else "",
)
def test_following_a_fix(kind, words, before, options, after):
    missed = decision(kind, before, **options)
    assert (missed.outcome, words in (missed.fix or "")) == ("missed", True), missed
    assert decision(kind, after).outcome == "applied"


@pytest.mark.parametrize(
    ("kind", "body", "options"),
    [
        ("vectorize", "s = 0.0\nfor i in range(N):\n s += x[i]\n y[i] = s", {}),
        ("vectorize", "for i in range(1, N): y[i] = y[i - 1] * x[i]", {}),
        ("parallelize", "for i in range(1, N - 1): y[i] = y[i + 1] + y[i - 1]", {}),
        ("vectorize", "for i in range(N): y[at[i]] += x[i]", {}),
        ("parallelize", "for i in range(N):\n if x[i] > 0: break\n y[i] = 1", {}),
        ("vectorize", "for i in range(1, N):\n z[0] += x[i]\n y[i] = y[i - 1]", {"math": "strict"}),
        ("parallelize", "for i in range(1, N): y[i] = y[i - 1]", {"threads": False}),
        ("parallelize", "for i in range(3): y[i] = 1", {"threads": False}),
        ("vectorize", "for i in range(N):\n t = zeros(f32, N)\n t[at[i]] = 1\n y[i] = t[i]", {}),
    ],
)
def test_no_fix_is_given_where_none_would_help(kind, body, options):
    missed = decision(kind, body, **options)
    assert (missed.outcome, missed.fix) == ("missed", None)
