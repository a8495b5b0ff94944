"""One small case for each way in which a GPU's step is refused: the last step's code, and words of its reason."""

import re
import textwrap
from pathlib import Path

import pytest
from lanewise_intel.steps import SubgroupProduct, SubgroupTiles
from support.gpu_plans import CUDA, INTEL, as_json, source_only

import lanewise
from lanewise.gpu import steps as gpu_steps
from lanewise.gpu.steps import Collapse, Grid, Histogram, Hold, Host, Product, Scan, Share, Slices, Teams, Transpose
from lanewise.schedule import Split

HEADER = "def kernel(x: f32[N], y: f64[N], z: i32[N], a: f32[N, N], b: f32[N, N], c: f64[N, N], n: i64[N]):\n"
IJ = "for i in range(N):\n for j in range(N):\n  "

COPY = "for i in range(N):\n y[i] = x[i]"
DENSE = IJ + "c[i, j] = a[i, j]"
TURNED = IJ + "c[i, j] = a[j, i]"
SUM = "s = 0.0\nfor i in range(N):\n s += x[i]\ny[0] = s"
SCAN = "s = 0.0\nfor i in range(N):\n s += x[i]\n y[i] = s"
SHIFT = "for i in range(1, N):\n y[i] = y[i - 1]"
SCATTER = "for i in range(N):\n y[n[i]] += 1"
BREAK = "for i in range(N):\n y[i] = 0\n if x[i] > 0:\n  break"
LOADED = "s = 0.0\nfor i in range(min(n[0], N)):\n s += x[i]\ny[0] = s"
IN_A_WHILE = "while y[0] < 9:\n for i in range(N):\n  y[i] += 1"
TRIANGLE = "for i in range(N):\n for j in range(i):\n  c[i, j] = a[i, j]"
WAVES = "for i in range(N):\n for j in range(1, N):\n  c[i, j] = c[i, j - 1]"
STORE_BETWEEN = "for i in range(N):\n y[i] = 0\n for j in range(N):\n  c[i, j] = a[i, j]"
LOAD_BETWEEN = "for i in range(N):\n w = x[i]\n for j in range(N):\n  c[i, j] = w * a[j, i]"
LAST = "at = 0\n" + IJ + "if a[i, j] > 0:\n   at = j\nn[0] = at"
GATHERED = IJ + "c[i, j] = a[j, i] + x[z[j]]"
BINNED = "t[i, j] += 1\n  t[0, i64(a[i, j])] += 1\nz[0] = t[1, 1]"
TOTAL = "s = 0.0\nfor i in range(N):\n {}for j in range({}):\n  s += a[i, j]\nx[0] = s"
ROW_SUM = "s = 0.0\n for j in range({}):\n  s += a[i, j]\n "
PRODUCT = IJ + "s = 0.0\n  for k in range({}):\n   s += a[i, k] * b[k, j]\n  {}"


def rows(*parts):
    return "for i in range(N):\n " + "".join(parts)


def counting(body):
    return "m = 0\n" + rows(body)


def heavy(value, terms):
    return " + ".join(f"sin({value} + {k})" for k in range(terms))


def passes(between="", length="N", second="c[i, j] = a[i, j] - s"):
    return rows(ROW_SUM.format("N"), between, f"for j in range({length}):\n  {second}")


ROWS, PASSES = rows(ROW_SUM.format("N"), "y[i] = s"), passes()
MATMUL = PRODUCT.format("N", "c[i, j] = s")
KEPT = "for j in range(N):\n  t[0] = max(t[0], a[i, j])\n for j in range(i):\n  c[i, j] = t[j]"
ROW_SCAN = rows("m = f32(0)\n for j in range(N):\n  m = max(m, a[i, j])\n  b[i, j] = m")
OUTER, BOTH = ("i",), ("i", "i/j")
CUT, CUT_ROW = Slices("i", "teams", 64, 1), Slices("i/j", "teams", 64, 1)
SHARED, HOLD = (Teams(OUTER), Share("i/j"), Share("i/j#2")), Hold(("i/j", "i/j#2"))


def case(code, words, body, *steps, **options):
    return pytest.param(code, words, body, steps, options, id=f"{steps[-1].kind()}-{code}-{words}")


CASES = [
    case("already-placed", "its place on the device", DENSE, Grid(OUTER), Split("i/j", 2)),
    case("already-placed", "its place on the device", DENSE, Collapse(BOTH), Split("i/j", 2)),
    #
    case("unknown-loop", "there is no loop", COPY, Collapse(BOTH)),
    case("imperfect-nest", "is not all of", STORE_BETWEEN, Collapse(BOTH)),
    case("already-placed", "an earlier `grid`", DENSE, Grid(OUTER), Collapse(BOTH)),
    case("varying-bounds", "count from 0", TRIANGLE, Collapse(BOTH)),
    case("not-dense", "more than an index", IJ + "c[i, j] = j", Collapse(BOTH)),
    case("not-dense", "follow one another", TURNED, Collapse(BOTH)),
    case("not-dense", "a bin's subscript", "t = zeros(i32, N, N)\n" + IJ + BINNED, Collapse(BOTH)),
    case("early-exit", "`break`", DENSE + "\n  if a[i, j] > 0:\n   break", Collapse(BOTH)),
    #
    case("unknown-bounds", "cannot tell", LOADED, Host("i")),
    case("not-on-host", "does not run the loop over `i`", DENSE, Host("i/j")),
    case("early-exit", "`break`", BREAK, Host("i")),
    case("already-placed", "an earlier `grid`", COPY, Grid(OUTER), Host("i")),
    #
    case("unknown-loop", "there is no loop", COPY, Grid(("k",))),
    case("dependence", "previous iteration", SHIFT, Grid(OUTER)),
    case("dependence", "previous iteration", WAVES, Grid(BOTH)),
    case("unknown-dependence", "comes from data", SCATTER, Grid(OUTER)),
    case("carried-variable", "accumulates `s`", SUM, Grid(OUTER)),
    case("early-exit", "`break`", BREAK, Grid(OUTER)),
    case("unknown-bounds", "cannot tell", IN_A_WHILE, Grid(("while/i",))),
    case("not-on-host", "does not run", DENSE, Grid(("i/j",))),
    case("imperfect-nest", "can be repeated", STORE_BETWEEN, Grid(BOTH)),
    case("imperfect-nest", "the host knows", TRIANGLE, Grid(BOTH)),
    case("already-placed", "an earlier `grid`", COPY, Grid(OUTER), Grid(OUTER)),
    case("already-placed", "other loops of it", DENSE, Grid(OUTER), Teams(BOTH)),
    case("already-placed", "an earlier `share`", ROWS, Share("i/j"), Teams(OUTER)),
    case("carried-variable", "carries a value", SCAN, Teams(OUTER)),
    #
    case("dependence", "previous iteration", WAVES, Teams(OUTER), Share("i/j")),
    case("strict-math", "keeps its order", SUM, Share("i"), math="strict"),
    case("already-placed", "the team shares", DENSE, Share("i"), Share("i/j")),
    case("already-placed", "an earlier `share`", DENSE, Share("i/j"), Share("i")),
    case("already-placed", "an earlier `teams`", COPY, Teams(OUTER), Share("i")),
    case("carried-variable", "the last choice wins", LAST, CUT, Share("i/j")),
    case("no-team", "single threads", ROWS, Grid(OUTER), Share("i/j")),
    case("no-team", "single threads", SUM, Slices("i", "threads", 64, 1), Share("i")),
    #
    case("carried-variable", "carries a value", SCAN, CUT),
    case("strict-math", "keeps its order", SUM, CUT, math="strict"),
    case("no-reduction", "accumulates nothing", COPY, CUT),
    case("unknown-bounds", "cannot tell", LOADED, CUT),
    case("unknown-bounds", "how often", rows(ROW_SUM.format("i"), "y[i] = s"), Grid(OUTER), CUT_ROW),
    case("not-on-host", "does not run", ROWS, CUT_ROW),
    case("already-placed", "an earlier `share`", SUM, Share("i"), CUT),
    case("imperfect-nest", "not directly in", MATMUL, Grid(OUTER), Slices("i/j/k", "teams", 64, 1)),
    case("local-buffer", "how much room", rows("t = zeros(f32, i + 1)\n ", KEPT), Grid(OUTER), CUT_ROW),
    case("dependence", "previous iteration", SHIFT, CUT),
    case("imperfect-nest", "is not all of a loop", TOTAL.format("y[i] = 0\n ", "N"), CUT, CUT_ROW),
    case("already-placed", "go to something else", TOTAL.format("", "N"), CUT, Slices("i/j", "threads", 64, 1)),
    case("unknown-bounds", "how often", TOTAL.format("", "i"), CUT, CUT_ROW),
    case("carried-variable", "the order of", LAST, CUT, CUT_ROW),
    #
    case("no-scan", "running result", SUM, Scan("i")),
    case("dependence", "previous iteration", SHIFT, Scan("i")),
    case("carried-variable", "rounded as it is in order", SCAN, Scan("i"), math="fast"),
    case("carried-variable", "not only accumulated", counting("m = 3 * m + z[i]\n n[i] = m"), Scan("i")),
    case("carried-variable", "not only accumulated", counting("n[i] = m\n m += n[i]"), Scan("i")),
    case("early-exit", "`break`", counting("m += z[i]\n if m > 9:\n  break\n n[i] = m"), Scan("i")),
    case(
        "early-exit",
        "`continue`",
        counting("if z[i] > 0:\n  if x[i] > 9:\n   continue\n  y[i] = 0\n m += 1\n n[i] = m"),
        Scan("i"),
    ),
    case("unknown-dependence", "may overwrite", counting("v = z[i]\n y[m] = x[i]\n m += v"), Scan("i")),
    case("unknown-dependence", "may overwrite", counting("v = z[i]\n y[m] = x[i]\n if v > 0:\n  m += 1"), Scan("i")),
    case("no-team", "single threads", ROW_SCAN, Grid(OUTER), Scan("i/j")),
    #
    case("no-histogram", "no two iterations", COPY, Histogram("i")),
    case("unknown-dependence", "only integer bins", SCATTER, Histogram("i")),
    case("unknown-dependence", "so narrow", "t = zeros(u8, N)\n" + rows("t[n[i]] += 1\nz[0] = t[1]"), Histogram("i")),
    case("unknown-dependence", "comes from data", rows("z[n[i]] += 1\n y[i] = z[n[i]]"), Histogram("i")),
    case("unknown-dependence", "comes from data", rows("z[n[i]] += 1\n z[n[i]] ^= 5"), Histogram("i")),
    case("unknown-dependence", "comes from data", rows("z[n[i]] *= 3"), Histogram("i")),
    case("unknown-dependence", "comes from data", rows("z[n[i]] = max(z[n[i]], n[i] * i)"), Histogram("i")),
    case("unknown-dependence", "comes from data", rows("m = z[n[i]]\n z[n[i]] = m + 1\n y[i] = m"), Histogram("i")),
    case("early-exit", "`break`", rows("z[n[i]] += 1\n if x[i] > 0:\n  break"), Histogram("i")),
    #
    case("no-team", "no `teams`", PASSES, Grid(OUTER), HOLD),
    case("no-team", "does not share", PASSES, *SHARED[:2], HOLD),
    case("imperfect-nest", "in order", PASSES, *SHARED, Hold(("i/j#2", "i/j"))),
    case("already-placed", "held already", PASSES, *SHARED, HOLD, HOLD),
    case("varying-bounds", "another range", passes(length="N - 1"), *SHARED, HOLD),
    case("varying-bounds", "more than the arguments", PASSES.replace("j in range(N)", "j in range(i)"), *SHARED, HOLD),
    case("control-flow", "inner loop", passes(second="for k in range(N):\n   c[i, j] += s * x[k]"), *SHARED, HOLD),
    case("control-flow", "stands between", passes("s += x[n[i]]\n "), *SHARED, HOLD),
    case(
        "carried-variable",
        "carries a value",
        passes(second="s = max(s, a[i, j])\n  b[i, j] = s"),
        *SHARED[:2],
        Scan("i/j#2"),
        HOLD,
    ),
    case("too-large", "to unroll", passes(second=f"c[i, j] = {heavy('s', 60)}"), *SHARED, HOLD),
    #
    case("not-launched", "two loops of one", TURNED, Transpose(BOTH)),
    case("not-launched", "two loops of one", TURNED, Grid(OUTER), Transpose(BOTH)),
    case("imperfect-nest", "between the loops", LOAD_BETWEEN, Grid(BOTH), Transpose(BOTH)),
    case("control-flow", "a check", GATHERED, Grid(BOTH), Transpose(BOTH)),
    case("too-large", "to unroll", f"{TURNED} + {heavy('x[i]', 60)}", Grid(BOTH), Transpose(BOTH)),
    case("no-operand", "no load runs along", DENSE, Grid(BOTH), Transpose(BOTH)),
    case("already-placed", "an earlier `transpose`", TURNED, Grid(BOTH), Transpose(BOTH), Transpose(BOTH)),
    #
    case("no-product", "rows and the columns", TURNED, Grid(BOTH), Product(BOTH)),
    case("no-product", "rows and the columns", MATMUL, Grid(BOTH), Product(BOTH[::-1])),
    case("no-product", "rows and the columns", MATMUL, Grid(BOTH), Product(BOTH), math="strict"),
    case("unknown-bounds", "how long", PRODUCT.format("min(n[0], N)", "c[i, j] = s"), Grid(BOTH), Product(BOTH)),
    case("too-large", "around the sum", PRODUCT.format("N", f"c[i, j] = {heavy('s', 20)}"), Grid(BOTH), Product(BOTH)),
    #
    case("control-flow", "a check", GATHERED, Grid(BOTH), SubgroupTiles(BOTH)),
    case("too-large", "to unroll", f"{TURNED} + {heavy('x[i]', 20)}", Grid(BOTH), SubgroupTiles(BOTH)),
    case("no-operand", "2D message", IJ + "c[i, j] = i", Grid(BOTH), SubgroupTiles(BOTH)),
    case("control-flow", "in a tile", PRODUCT.format("N", "c[i, j] = s + x[z[j]]"), Grid(BOTH), SubgroupProduct(BOTH)),
]


@pytest.mark.parametrize(("code", "words", "body", "steps", "options"), CASES)
def test_a_step_is_refused(code, words, body, steps, options):
    target = INTEL if isinstance(steps[-1], SubgroupTiles | SubgroupProduct) else CUDA
    source = HEADER + textwrap.indent(body, "    ")
    with source_only(), pytest.raises(lanewise.ScheduleError) as refusal:
        lanewise.compile(source, target=target, options={"schedule": as_json(steps), **options})
    expected = rf"step {len(steps)} \({steps[-1].kind()}\) is not legal: .*{re.escape(words)}.* \[{code}\]"
    assert re.fullmatch(expected, str(refusal.value)), refusal.value


def test_each_step_has_a_case():
    kinds = {*(getattr(gpu_steps, name) for name in gpu_steps.__all__), SubgroupProduct, SubgroupTiles}
    assert {type(each.values[3][-1]) for each in CASES} >= kinds


def test_the_docs_list_these_codes():
    page = (Path(__file__).parents[2] / "docs" / "schedule.md").read_text("utf-8")
    shared, own = (
        set(re.findall(r"^\| `(.+?)` ", page.partition(heading)[2].partition("\n#")[0], re.MULTILINE))
        for heading in ("\n## Blockers", "\n### Blockers on a GPU")
    )
    assert {each.values[0] for each in CASES} - shared == own
