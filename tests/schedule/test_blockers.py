"""One small case for each way in which a step is blocked: the last step's code, and words of its reason."""

import re
import textwrap
from pathlib import Path

import pytest
from support.random_schedules import unscheduled

from lanewise.analysis.facts import Blocker
from lanewise.schedule import (
    STEPS,
    Coalesce,
    Cut,
    Delinearize,
    Distribute,
    Dot,
    Expand,
    Extract,
    Forward,
    Fuse,
    Guess,
    Hoist,
    Jam,
    Length,
    Lift,
    Merge,
    Pad,
    Parallelize,
    Peel,
    Permute,
    Pin,
    Prefetch,
    Preload,
    Privatize,
    Promote,
    Recompute,
    Reorder,
    Rfactor,
    Separate,
    Skew,
    Specialize,
    Speculate,
    Split,
    Stage,
    Tensorize,
    Timetile,
    Unroll,
    Vectorize,
)
from lanewise.schedule.replay import Draft

HEADER = """def count(n: i64):
    return n + 1


def kernel(x: f32[N], y: f64[N], z: i32[N], a: f32[N, N], b: f32[N, N], c: f64[N, N], n: i64[N], m: i64[N]):
"""
IJ = "for i in range(N):\n for j in range(N):\n  "

COPY = "for i in range(N):\n y[i] = x[i]"
NEST = IJ + "c[i, j] = a[j, i]"
SUM = "s = 0.0\nfor i in range(N):\n s += x[i]\ny[0] = s"
BYTES = "s = i32(0)\nfor i in range(N):\n s += i32(u8(z[i])) * i32(u8(n[i]))\nz[0] = s"
ARGMAX = "s, at = -inf, 0\nfor i in range(N):\n if x[i] > s:\n  s, at = x[i], i\nz[0] = at"
SCAN = "s = 0.0\nfor i in range(N):\n s += x[i]\n y[i] = s"
SHIFT = "for i in range(1, N):\n y[i] = y[i - 1]"
BREAK = "for i in range(N):\n y[i] = 0\n if x[i] > 0:\n  break"
# A simpler `continue` would become a branch before any step.
CONTINUE = "for i in range(N):\n if x[i] > 0:\n  if z[i]:\n   continue\n  z[i] = 1\n y[i] = 0"
LOCAL = "for i in range(N):\n t = zeros(f32, N)\n for j in range(N):\n  t[j] += a[i, j]\n y[i] = t[i]"
ROWS = "for i in range(N):\n s = 0.0\n for j in range(N):\n  s += a[i, j]\n y[i] = s"
TRIANGLE = "for i in range(N):\n for j in range(i):\n  c[i, j] = a[j, i]"
LOADED_BOUND = "for i in range(N):\n for j in range(min(n[0], N)):\n  c[i, j] = a[j, i]"
CALLED_BOUND = "for i in range(N):\n for j in range(count(N)):\n  y[i] = j"
INNER_BREAK = "for i in range(N):\n for j in range(N):\n  c[i, j] = 0\n  if a[i, j] > 0:\n   break"
GATHERED_ROW = "for i in range(N):\n y[i] = x[n[i]]\n for j in range(N):\n  c[i, j] = x[n[i]]"
GATHER = IJ + "c[i, j] = x[n[j]]"
OUTER = IJ + "c[i, j] = x[j]"
TWO = "for i in range(N):\n y[i] = 0\nfor j in range(N):\n z[j] = 1"
MANY = "for i in range(N):\n for j in range(1, N):\n  for k in range(N - 1):\n   if x[i] > 0:\n"
MANY += "    t[i, j, k] += t[i, j - 1, k + 1]\n" * 51
DOT = IJ + "s = 0.0\n  for k in range(N):\n   s += a[i, k] * a[k, j]\n  c[i, j] = s"
COLUMN_SUM = DOT.replace("a[i, k] * ", "")
LOWER = DOT.replace("j in range(N)", "j in range(i)")
UPDATE = "for i in range(N):\n for j in range(i + 1, N):\n  y[j] = y[j] * y[i]"
GUARDED = "s = 0.0\nfor i in range(N):\n if i > 0:\n  s += x[i - 1] * x[i]\ny[0] = s"

EXTRACT, SEPARATE = Extract("i/j/k", ("i", "i/j")), Separate(("i", "i/j"), "after")
FUSE, LIFT, EXPAND = Fuse("j", into="i"), Lift("i/j", ("i",)), Expand("i", "i/j")
SWAP, CUT, STAGE = Reorder(("i/j", "i")), Distribute(("i",), 1), Stage("i", "i/j", ("i/j",))
MERGE, SWAP_TWO = Merge(("i", "i/j")), Permute("i", (1, 0))
AROUND = Parallelize(("i/j",), around="i")
TEAM, TILE = Parallelize(("i",)), Tensorize(("i", "i/j"), "transpose", 4)

TIME, SWEEP = "for t in range(9):\n", " for i in range(1, N):\n  "
TIMETILE, RECOMPUTE = Timetile("t", 2, 0), Recompute("j", ("i",), 0)
PRODUCER = "t = zeros(f32, N + 1)\nfor i in range(N + 1):\n t[i] = x[0]\n"
CONSUMER = "for j in range(N):\n y[j] = t[j] + t[j + 1]"
CELLS = "for i in range(1, N):\n for j in range(1, N - 1):\n  "
SKEW, WAVE = Skew(("i", "i/j"), 4, 1), Tensorize(("i", "i/j"), "wavefront", 4)
FRONT = "for i in range(4, N):\n for j in range(4):\n  "


def case(code, words, body, *steps, **options):
    return pytest.param(code, words, body, steps, options, id=f"{steps[-1].kind()}-{code}-{words}")


CASES = [
    case("unknown-loop", "there is no loop", COPY, Split("k", 2)),
    case("lanes-elsewhere", "already has the lanes", COPY, Vectorize("i", 4), Split("i", 2)),
    case("lanes-elsewhere", "over `i`", NEST, Vectorize("i", 4), Split("i/j", 2)),
    case("lanes-elsewhere", "over `j`", NEST, Vectorize("i/j", 4), Split("i", 2)),
    case("threads-elsewhere", "already share", NEST, Parallelize(("i/j",)), Split("i", 2)),
    case("duplicate-name", "another's id", COPY, Split("i", 8), Split("i", 2)),
    case("early-exit", "`break`", BREAK, Split("i", 2)),
    #
    case("unknown-loop", "two different loops", NEST, Reorder(("i", "i"))),
    case("imperfect-nest", "not directly in", TWO, Reorder(("j", "i"))),
    case("imperfect-nest", "more than assignments", ROWS, SWAP),
    case(
        "imperfect-nest",
        "changes inside",
        "for i in range(N):\n t = x[i]\n for j in range(N):\n  t *= 2\n  c[i, j] = t",
        SWAP,
    ),
    case(
        "imperfect-nest",
        "between the loops",
        "for i in range(N):\n t = a[i, i]\n for j in range(N):\n  b[i, j] = t\n  b[i, i] = 0\n  a[i, j] = 1",
        SWAP,
    ),
    case("early-exit", "over `j`", INNER_BREAK, SWAP),
    case("varying-bounds", "change in the nest", TRIANGLE, SWAP),
    case("varying-bounds", "read memory", LOADED_BOUND, SWAP),
    case("carried-variable", "not only accumulated", "s = 0.0\n" + IJ + "s += a[i, j]\n  c[i, j] = s", SWAP),
    case("carried-variable", "order of the iterations", "s = 0.0\n" + IJ + "s = a[i, j]\ny[0] = s", SWAP),
    case("strict-math", "keeps its order", "s = 0.0\n" + IJ + "s += a[i, j]\ny[0] = s", SWAP, math="strict"),
    case("dependence", "`c`", "for i in range(1, N):\n for j in range(N - 1):\n  c[i, j] = c[i - 1, j + 1]", SWAP),
    case("dependence", "`t`", "t = zeros(f32, N, N, N)\n" + MANY + "y[0] = t[0, 0, 0]", Reorder(("i", "i/j/k", "i/j"))),
    #
    case("imperfect-nest", "directly follow", TWO, Fuse("i", into="j")),
    case("varying-bounds", "different ranges", TWO.replace("j in range(N)", "j in range(N - 1)"), FUSE),
    case(
        "varying-bounds",
        "their own bounds",
        "for i in range(min(n[0], N)):\n n[i] = 0\nfor j in range(min(n[0], N)):\n z[j] = 1",
        FUSE,
    ),
    case(
        "varying-bounds",
        "own bounds",
        "for i in range(min(n[0], N)):\n m[i] = 0\nfor j in range(min(n[0], N)):\n z[j] = 1",
        FUSE,
    ),
    case("early-exit", "one of the loops", CONTINUE + "\nfor j in range(N):\n z[j] = 1", FUSE),
    case(
        "carried-variable",
        "one loop to the other",
        "s = 0.0\nfor i in range(N):\n s += x[i]\nfor j in range(N):\n y[j] = s",
        FUSE,
    ),
    case(
        "dependence",
        "another one writes",
        "for i in range(N):\n y[i] = 0\nfor j in range(N):\n z[j] = y[N - 1 - j]",
        FUSE,
    ),
    case(
        "checked-index",
        "makes a check",
        GATHER,
        Distribute(("i", "i/j"), 1),
        Reorder(("i/j@rest", "i@rest")),
        Fuse("i/j@rest", "i"),
    ),
    #
    case("unknown-loop", "no loop is named", COPY, Distribute((), 1)),
    case("imperfect-nest", "is not all of", ROWS, Distribute(("i", "i/j"), 1)),
    case("bad-cut", "has 1 statements", COPY, CUT),
    case("local-buffer", "before the cut", LOCAL.replace("f32, N", "f32, N + i"), CUT),
    case("early-exit", "`continue`", BREAK, CUT),
    case("varying-bounds", "read memory", "for i in range(min(n[0], N)):\n y[i] = 0\n z[i] = 0", CUT),
    case(
        "varying-bounds",
        "has no bound",
        "for i in range(N):\n for j in range(i):\n  t = x[j] + 1\n  c[i, j] = t * t",
        Distribute(("i", "i/j"), 1),
    ),
    case("dependence", "a later statement", "for i in range(1, N):\n z[i] = y[i - 1]\n y[i] = x[i]", CUT),
    case(
        "dependence",
        "carries a dependence",
        "for i in range(1, N):\n for j in range(N):\n  a[i, j] = c[i - 1, j]\n  c[i, j] = 1",
        Distribute(("i", "i/j"), 1),
    ),
    case("carried-variable", "between the parts", SCAN, CUT),
    case(
        "carried-variable",
        "both parts set",
        "t = 0.0\nfor i in range(N):\n t = x[i]\n y[i] = t\n if z[i]:\n  t = a[i, i]\nb[0, 0] = t",
        Distribute(("i",), 2),
    ),
    #
    case("imperfect-nest", "not directly in", TWO, Lift("j", ("i",))),
    case("early-exit", "`break`", INNER_BREAK, LIFT),
    case("varying-bounds", "change in the nest", TRIANGLE, LIFT),
    case("varying-bounds", "call a helper", CALLED_BOUND, LIFT),
    case(
        "dependence", "previous iteration", "for i in range(1, N):\n for j in range(N):\n  c[i, j] = c[i - 1, j]", LIFT
    ),
    case(
        "dependence",
        "by another name",
        "for i in range(N):\n y[i] = a[i, N - 1]\n for j in range(N):\n  b[i, j] = 1",
        LIFT,
    ),
    case("carried-variable", "has a reduction", "s = 0.0\n" + IJ + "s += a[i, j]\ny[0] = s", LIFT),
    case("local-buffer", "before the loop", LOCAL, LIFT),
    case("checked-index", "a check stands", GATHERED_ROW, LIFT),
    case("long-sum", "lose accuracy", ROWS, LIFT),
    #
    case("imperfect-nest", "not directly in", TWO, Expand("i", "j")),
    case("carried-variable", "outlives", "s = 0.0\n" + IJ + "s += a[i, j]\ny[0] = s", EXPAND),
    case("varying-bounds", "the start", ROWS.replace("i in range(N)", "i in range(max(n[0], 0), N)"), EXPAND),
    case(
        "varying-bounds",
        "has no bound",
        ROWS.replace("i in range(N)", "i in range(min(n[0], N))"),
        EXPAND,
        math="strict",
    ),
    case("while-loop", "sets one", ROWS.replace(" y[i]", " while s > 1:\n  s /= 2\n y[i]"), EXPAND, math="strict"),
    case("early-exit", "`break`", ROWS.replace(" y[i]", "  if s > 1:\n   break\n y[i]"), EXPAND),
    case(
        "local-buffer",
        "a view's layout",
        "for i in range(N):\n v = a[min(z[i] & 7, N - 1), :]\n for j in range(N):\n  c[i, j] = v[j]",
        EXPAND,
    ),
    case("long-sum", "lose accuracy", ROWS, EXPAND),
    #
    case("unknown-loop", "among the axes", OUTER, Stage("i", "i", ("i/j",))),
    case("imperfect-nest", "not one nest", TWO, Stage("i", "j", ("j",))),
    case("checked-index", "is checked", GATHER, STAGE),
    case("checked-index", "as it runs", GATHER, Distribute(("i/j",), 1), Stage("i", "i/j@rest", ("i/j@rest",))),
    case("early-exit", "`break`", INNER_BREAK, STAGE),
    case(
        "while-loop",
        "stands around",
        "for i in range(N):\n while y[i] < 1:\n  y[i] += 1\n  for j in range(N):\n   c[i, j] = x[j]",
        Stage("i", "i/while/j", ("i/while/j",)),
    ),
    case("varying-bounds", "whether", "for i in range(N):\n if z[i]:\n  for j in range(N):\n   c[i, j] = x[j]", STAGE),
    case("varying-bounds", "change in the nest", TRIANGLE.replace("(i)", "(i // 2, i)"), STAGE),
    case("no-operand", "just those loops", NEST, STAGE),
    case("no-operand", "always loads", IJ + "c[i, j] = x[j] if z[i] else 0", STAGE),
    case("no-operand", "nothing", IJ + "c[i, j] = x[j]\n  x[i] = 0", STAGE),
    case("too-large", "8 operands", IJ + "c[i, j] = " + " + ".join(f"(x[j] + {k}) * i" for k in range(1, 10)), STAGE),
    #
    case("early-exit", "`continue`", CONTINUE, Rfactor("i")),
    case("no-reduction", "no sum", ARGMAX, Rfactor("i")),
    case("strict-math", "keeps the order", SUM, Rfactor("i"), math="strict"),
    #
    case("early-exit", "`continue`", CONTINUE, Unroll("i", 2)),
    case("local-buffer", "of its own", LOCAL, Unroll("i", 2)),
    case("varying-bounds", "not known", COPY, Unroll("i")),
    case("dependence", "previous iteration", SHIFT, Unroll("i", 2, spread=True)),
    case("carried-variable", "order of its iterations", ARGMAX, Unroll("i", 2, spread=True)),
    case("long-sum", "lose accuracy", SUM, Unroll("i"), bind={"N": 5000}),
    case("long-sum", "rfactor it", SUM, Unroll("i", 64), Split("i", 16), Unroll("i", 16, spread=False)),
    case(
        "long-sum",
        "over `i`",
        "s = 0.0\nfor i in range(N):\n for j in range(200):\n  s += x[i]\ny[0] = s",
        Unroll("i", 4),
    ),
    case("too-large", "would copy", COPY, Unroll("i"), bind={"N": 1 << 20}),
    #
    case("dependence", "previous iteration", SHIFT, Jam("i", 2)),
    case("dependence", "reads what it writes", "for i in range(N):\n y[i] += 1", Jam("i", 2, "repeat")),
    case("dependence", "be repeated", "for i in range(N):\n m[i] = n[i] + 1", Jam("i", 2, "repeat")),
    case("early-exit", "`continue`", CONTINUE, Jam("i", 2)),
    case("local-buffer", "of its own", LOCAL, Jam("i", 2)),
    case("carried-variable", "share `s`", ARGMAX, Jam("i", 2)),
    case("carried-variable", "the iterations", SUM, Jam("i", 2, "repeat")),
    case("long-sum", "lose accuracy", SUM, Jam("i", 32), Jam("i", 32)),
    #
    case("unknown-loop", "there is no loop", COPY, Specialize("i", (Length("k", at_most=1),))),
    case("varying-bounds", "not known ahead", TRIANGLE, Specialize("i", (Length("i/j", at_most=1),))),
    case("known-condition", "when compiling", COPY, Specialize("i", (Length("i", at_most=1),)), bind={"N": 8}),
    #
    case("unknown-loop", "is around", NEST, Prefetch("i", "i/j", 1)),
    case("no-operand", "no load moves", OUTER, Prefetch("i/j", "i", 1)),
    #
    case("threads-off", "is false", COPY, TEAM, threads=False),
    case("early-exit", "`break`", BREAK, TEAM),
    case("dependence", "previous iteration", SHIFT, TEAM),
    case("unknown-dependence", "comes from data", "for i in range(N):\n y[n[i]] += 1", TEAM),
    case("carried-variable", "not only accumulated", SCAN, TEAM),
    case("dependence", "may touch one element", IJ + "c[i, j] = c[max(i - 1, 0), N - 1 - j]", AROUND),
    case("carried-variable", "`s`", "s = 0.0\n" + IJ + "s += a[i, j]\ny[0] = s", AROUND),
    case("imperfect-nest", "holds more than", ROWS, AROUND),
    case("varying-bounds", "change in the nest", TRIANGLE, AROUND),
    case("carried-variable", "take turns", SUM, Parallelize(("i",), rounds=2)),
    case("strict-math", "keeps its order", SUM, TEAM, math="strict"),
    case("varying-bounds", "rectangular", TRIANGLE, Parallelize(("i", "i/j"))),
    case("varying-bounds", "inner loops", LOADED_BOUND, Parallelize(("i", "i/j"))),
    case(
        "unknown-dependence",
        "an earlier iteration",
        ROWS.replace("0.0", "i32(0)").replace("a[i, j]", "z[j]"),
        EXPAND,
        TEAM,
        Distribute(("i",), 1, "before"),
        Distribute(("i",), 1, "after"),
        SWAP,
        Parallelize(("i/j",)),
    ),
    #
    case("bad-width", "from 2 to 64", COPY, Vectorize("i", 1)),
    case("bad-width", "at a time", COPY, Vectorize("i", 64, 2)),
    case("early-exit", "`break`", BREAK, Vectorize("i", 4)),
    case("dependence", "previous iteration", SHIFT, Vectorize("i", 4)),
    case("dependence", "4 before", "for i in range(4, N):\n y[i] = y[i - 4]", Vectorize("i", 4, 2)),
    case("carried-variable", "not only accumulated", SCAN, Vectorize("i", 4)),
    case("strict-math", "keeps its order", SUM, Vectorize("i", 4), math="strict"),
    case(
        "too-many-accumulators",
        "at most 48",
        "".join(f"s{k} = 0.0\n" for k in range(49))
        + "for i in range(N):\n"
        + "".join(f" s{k} += x[i]\n" for k in range(49))
        + "".join(f"y[{k}] = s{k}\n" for k in range(49)),
        Vectorize("i", 4),
    ),
    case("local-buffer", "its own `t`", LOCAL, Vectorize("i", 4)),
    case("too-short", "once", COPY, Vectorize("i", 4), bind={"N": 1}),
    case("no-stream", "bypass the cache", "for i in range(N):\n y[i] += 1", Vectorize("i", 8, stream_above=0)),
    #
    case("bad-width", "from 2 to 16", NEST, Tensorize(("i", "i/j"), "transpose", 32)),
    case("unknown-loop", "two loops", NEST, Tensorize(("i",), "transpose", 4)),
    case("imperfect-nest", "is not all of", ROWS, TILE),
    case(
        "dependence", "previous iteration", "for i in range(1, N):\n for j in range(N):\n  c[i, j] = c[i - 1, j]", TILE
    ),
    case("dependence", "another name", IJ + "b[j, i] = 1\n  c[i, j] = a[j, i]", TILE),
    case("varying-bounds", "rectangular", TRIANGLE, TILE),
    case("varying-bounds", "must be", LOADED_BOUND, TILE),
    case("control-flow", "a branch", IJ + "if z[i]:\n   c[i, j] = a[j, i]", TILE),
    case("no-operand", "no load runs along", OUTER, TILE),
    #
    case("no-operand", "no integer 'x'", COPY, Pin("i", ("x",))),
    case("no-edge", "just at its edges", "for i in range(N):\n y[i] = x[min(i, N // 2)]", Peel("i")),
    case("early-exit", "`break`", BREAK, Peel("i")),
    case("no-edge", "cross", SHIFT, Cut("i")),
    case("no-operand", "not one run", NEST, MERGE),
    case("no-operand", "not one run", IJ + "c[i, j] = j", MERGE),
    case(
        "dependence", "previous iteration", "for i in range(1, N):\n for j in range(N):\n  c[i, j] = c[i - 1, j]", MERGE
    ),
    case("varying-bounds", "change in the nest", TRIANGLE, MERGE),
    case("bad-cut", "each of the 2", SCAN, Permute("i", (0, 0))),
    case("carried-variable", "share `s`", SCAN, SWAP_TWO),
    case("dependence", "one element of `y`", "for i in range(N):\n y[i] = 1\n z[i] = y[i]", SWAP_TWO),
    case("checked-index", "checked as it runs", "for i in range(N):\n y[i] = x[n[i]]", SWAP_TWO),
    case("no-operand", "only later iterations", SHIFT, Preload("i")),
    case("no-operand", "always load", "for i in range(N - 1):\n y[i] = 0\n if x[i] > 0: z[i] = y[i + 1]", Preload("i")),
    case("no-operand", "just stored", "for i in range(5, N):\n y[i] = y[i - 5]", Forward("i")),
    case("no-operand", "just stored", "for i in range(1, N):\n y[i] = y[i - 1]\n if x[i] > 0: y[i] = 0", Forward("i")),
    case("no-operand", "carries no variable", COPY, Guess("i")),
    case("too-short", "two pieces", SCAN, Guess("i", 1)),
    case("too-short", "too few iterations", SCAN, Guess("i"), bind={"N": 512}),
    case("dependence", "previous iteration", SHIFT, Guess("i")),
    case("dependence", "overwrites what it loads", SCAN.replace("x[i]", "y[i]"), Guess("i")),
    case("control-flow", "a branch", BREAK, Guess("i")),
    case("carried-variable", "accumulator", SUM, Guess("i")),
    case("carried-variable", "which elements", SCAN.replace("x[i]", "x[i] if s > 0 else 1.0"), Guess("i")),
    case("checked-index", "checked as it runs", SCAN.replace("x[i]", "x[n[i]]"), Guess("i")),
    case("no-operand", "fit i16", BYTES.replace("u8", "i32"), Dot("i", "i16")),
    case("no-operand", "fit u8_i8_small", BYTES, Dot("i", "u8_i8_small")),
    case("no-operand", "fit bf16", SUM, Dot("i", "bf16")),
    case("no-reduction", "32-bit sums", BYTES.replace("i32", "i64"), Dot("i", "u8")),
    case("control-flow", "a store", COPY, Dot("i", "u8")),
    case("strict-math", "keeps its order", SUM, Dot("i", "bf16"), math="strict"),
    case("no-operand", "just those loops", DOT, Hoist("i/j/k", "i", ("i/j",))),
    case("no-operand", "just those loops", COLUMN_SUM.replace("c[i, j]", "a[i, j]"), Hoist("i/j/k", "i", ("i/j",))),
    case("strict-math", "keeps its order", COLUMN_SUM, Hoist("i/j/k", "i", ("i/j",)), math="strict"),
    case("imperfect-nest", "does not always run", COLUMN_SUM, Hoist("i", "i/j", ("i/j",))),
    case("no-reduction", "more than fold", NEST, Hoist("i/j", "i", ("i",))),
    case("unknown-loop", "two loops", DOT, Extract("i/j/k", ("i",))),
    case("varying-bounds", "move by one", DOT.replace("j in range(N)", "j in range(i // 2)"), EXTRACT),
    case("varying-bounds", "both bounds", DOT.replace("k in range(N)", "k in range(j, i)"), EXTRACT),
    case("varying-bounds", "both sides", LOWER.replace("a[k, j]", "a[k, i - j]"), EXTRACT),
    case("no-reduction", "more than fold", DOT.replace("   s +=", "   if x[k] > 0: s +="), EXTRACT),
    case("carried-variable", "the nest changes", "t = 0.0\n" + DOT.replace("* a", "* t * a") + "\n  t = s", EXTRACT),
    case("dependence", "may change what", DOT.replace("c[i, j]", "a[i, j]"), EXTRACT),
    case("strict-math", "keeps its order", DOT, EXTRACT, math="strict"),
    case("no-edge", "no triangle", NEST, SEPARATE),
    case("dependence", "accesses to `y`", UPDATE.replace("y[i]", "y[j - 1]"), Split("i", 4), SEPARATE),
    case("dependence", "accesses to `y`", UPDATE, Split("i", 4), Separate(("i", "i/j"), "before")),
    case(
        "carried-variable",
        "into or out of",
        UPDATE.replace(":\n for", ":\n t = y[i]\n for").replace("* y[i]", "* t"),
        Separate(("i", "i/j"), "before"),
    ),
    case("no-operand", "one element", COPY, Promote("i")),
    case("dependence", "another access", "for i in range(N):\n y[0] = y[0] * y[i]", Promote("i")),
    case("no-operand", "no branch", SUM, Pad("i")),
    case("no-operand", "no product", GUARDED.replace(" * x[i]", ""), Pad("i")),
    case("checked-index", "each of the factors", GUARDED.replace("x[i]", "x[i - 1]"), Pad("i")),
    case("no-reduction", "more than sum", GUARDED.replace("\ny[0]", "\n  z[i] = 0\ny[0]"), Pad("i")),
    case("varying-bounds", "change in the nest", TRIANGLE, Coalesce(("i", "i/j"))),
    case("no-operand", "nothing divides", COPY, Delinearize("i")),
    case("imperfect-nest", "sweeps a buffer", TIME + " y[t] = 0", TIMETILE, bind={"N": 9}),
    case("dependence", "previous iteration", TIME + SWEEP + "y[i] = y[i - 1] / t", TIMETILE),
    case("unknown-dependence", "y[N - i]", TIME + SWEEP + "y[i] = z[i]\n" + SWEEP + "z[i] = y[N - i]", TIMETILE),
    case("unknown-dependence", "y[0]", TIME + SWEEP + "y[i] += t\n y[0] = y[N - 1]", TIMETILE),
    case("varying-bounds", "one range", TIME + " for i in range(t, N):\n  y[i] = t", TIMETILE),
    case("carried-variable", "`s`", TIME + " s = y[0]\n" + SWEEP + "y[i] = s", TIMETILE),
    case("carried-variable", "`s`", "s = 1.0\n" + TIME + " s = s * s + 1\n" + SWEEP + "y[i] = s", TIMETILE),
    case("local-buffer", "its own", TIME + " u = zeros(f32, N)\n" + SWEEP + "u[i] += 1\n y[0] = u[N // 2]", TIMETILE),
    case("checked-index", "checked as it runs", TIME + SWEEP + "y[i] = x[n[i]] + t", TIMETILE),
    case("early-exit", "`break`", TIME + SWEEP + "y[i] = t\n if x[0] > t: break", TIMETILE),
    case("unknown-loop", "no producer", PRODUCER + CONSUMER, Recompute("j", (), 0)),
    case("imperfect-nest", "just before", PRODUCER + "t[0] = 2\n" + CONSUMER, RECOMPUTE),
    case("local-buffer", "just these loops", PRODUCER + CONSUMER + "\nz[0] = t[0]", RECOMPUTE),
    case("local-buffer", "more than local", PRODUCER + " if i < N: z[i] = i\n" + CONSUMER, RECOMPUTE),
    case("dependence", "overwrites", PRODUCER + CONSUMER.replace("y[j]", "x[j]"), RECOMPUTE),
    case("unknown-dependence", "t[N - j]", PRODUCER + CONSUMER + " + t[N - j]", RECOMPUTE),
    case("carried-variable", "`s`", "s = 0.0\n" + PRODUCER + " s += i\n" + CONSUMER + " + s", RECOMPUTE),
    case("no-operand", "does not sweep", PRODUCER + "for j in range(N):\n y[j] = t[0]", RECOMPUTE),
    case("unknown-loop", "two loops", NEST, Skew(("i",), 4)),
    case("too-short", "two rows", NEST, Skew(("i", "i/j"), 1)),
    case("dependence", "must be 2 at least", CELLS + "c[i, j] = c[i - 1, j + 1]", SKEW),
    case("unknown-dependence", "no fixed distance", CELLS + "c[i, j] = c[i - 1, N - j]", SKEW),
    case("unknown-dependence", "no fixed distance", CELLS + "c[i, j] = c[i - 1, j]\n c[i, 1] = 0", SKEW),
    case("varying-bounds", "change in the nest", TRIANGLE, SKEW),
    case("varying-bounds", "step of 1 or -1", "for i in range(N):\n for j in range(0, N, 2):\n  c[i, j] = 0", SKEW),
    case("carried-variable", "needs its order", "s = f64(0)\n" + IJ + "s += c[i, j]\ny[0] = s", SKEW),
    case("long-sum", "lose accuracy", ROWS, SKEW),
    case("local-buffer", "makes a buffer", LOCAL, SKEW),
    case("early-exit", "`break`", INNER_BREAK, SKEW),
    case("varying-bounds", "range(4)", NEST, WAVE),
    case("dependence", "previous iteration", FRONT + "c[i, j + 1] = c[i, j]", WAVE),
    case("control-flow", "ends in all its stores", FRONT + "if x[j] > 0: c[i, j] = 1", WAVE),
    case("dependence", "each buffer once", FRONT + "c[i, j] = 1\n  c[i, j + 4] = 2", WAVE),
    case("unknown-dependence", "no fixed distance", FRONT + "v = c[i // 2, j]\n  c[i, j] = v", WAVE),
    case("no-stream", "no store to align", SUM, Vectorize("i", 8, align=True)),
    case("no-event", "no branch", COPY, Speculate("i")),
    case("no-event", "the one before", SCAN, Speculate("i")),
    case(
        "dependence", "what it stores", "for i in range(1, N):\n if y[i - 1] > 0: break\n y[i] = x[i]", Speculate("i")
    ),
    case("early-exit", "`continue`", CONTINUE, Speculate("i")),
    case("no-reduction", "data picks", "for i in range(N):\n y[n[i]] += 1", Privatize("i")),
    case("no-reduction", "just accumulate", "for i in range(N):\n z[n[i]] += z[i]", Privatize("i")),
]


@pytest.mark.parametrize(("code", "words", "body", "steps", "options"), CASES)
def test_a_step_is_blocked(code, words, body, steps, options):
    draft = Draft(unscheduled(HEADER + textwrap.indent(body, "    "), **options))
    draft.take(*steps[:-1])
    blocker = steps[-1].apply(draft.program)
    assert isinstance(blocker, Blocker)
    assert (blocker.code, words in blocker.reason) == (code, True), blocker.reason


def test_each_step_has_a_case():
    assert {type(each.values[3][-1]) for each in CASES} == set(STEPS)


def test_the_docs_list_these_codes():
    page = (Path(__file__).parents[2] / "docs" / "schedule.md").read_text("utf-8")
    table = page.partition("## Blockers")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `(.+?)` ", table, re.MULTILINE)) == {each.values[0] for each in CASES}
