"""`f.explain` speaks of the user's Python, and of the kernel that the call runs."""

import html
import inspect
import re
import runpy

import numpy as np
import pytest

import lanewise

X, WRITTEN = np.arange(40.0), np.zeros(3)


def line_of(function, text):
    lines, first = inspect.getsourcelines(getattr(function, "py_func", function))
    return first + next(at for at, line in enumerate(lines) if text in line)


def by_id(explanation):
    return {each.id: each for each in explanation.decisions}


def total(values):
    so_far = 0.0
    for value in values:
        so_far += value
    return so_far


@lanewise.jit
def filtered(x1, index):
    state = np.ones(len(x1))
    for i in range(1, len(x1)):
        state[i] = state[i - 1] * state[i - 1] + x1[i]
    for i in range(len(index)):
        x1[index[i]] = x1[i] < 2 and "<b>" != "&"
    return state * 2


@lanewise.jit
def gather(x, index):
    return x[index]


@lanewise.jit
def double(out, x):
    for i in range(len(x)):
        out[i] = 2 * x[i]


def test_decisions_have_the_users_names_and_lines():
    explanation = filtered.explain(X, index=np.arange(40))
    found, loop = by_id(explanation), line_of(filtered, "range(1,")
    first, second = found["filtered/i:vectorize"], found["filtered/i#2:vectorize"]
    assert (first.file, first.line, first.subject) == (__file__, loop, "i")
    assert first.reason == f"state[i - 1] on line {loop + 1} reads what the previous iteration wrote"
    assert "x1[index[i]]" in second.reason
    made = [each for each in found.values() if each.kind == "vectorize" and each.line == line_of(filtered, "return")]
    assert [(each.subject, each.outcome) for each in made] == [("_i", "applied")] and made[0].evidence
    assert len(found) == len(explanation.result.decisions)
    assert not re.search(r"[a-zA-Z]_\d", str([(d.id, d.subject, d.reason, d.fix, d.details) for d in found.values()]))
    assert lanewise.compile(explanation.source, options=explanation.options).id == explanation.result.id


def test_the_terminal_and_the_notebook_show_the_same():
    explanation = filtered.explain(X, np.arange(40))
    lines, page = str(explanation).split("\n"), explanation._repr_html_()
    at = lines.index(f"{line_of(filtered, 'range(1,')} |     for i in range(1, len(x1)):")
    assert lines[at + 1] == "   |     - vectorize i: missed [dependence]"
    assert "<b>" not in page and html.unescape(re.sub("<.*?>", "", page)) == repr(explanation)


def test_a_helper_is_shown_with_its_file(tmp_path):
    (path := tmp_path / "sums.py").write_text(inspect.getsource(total))
    helper = runpy.run_path(str(path))["total"]

    @lanewise.jit
    def sums(table, out):
        for column in range(table.shape[1]):
            out[column] = helper(table[:, column])

    explanation = sums.explain(np.ones((50, 50)), np.ones(50))
    inner = by_id(explanation)["sums/column/value:vectorize"]
    assert (inner.file, inner.line) == (str(path), 3)
    assert f"`column` on line {line_of(sums, 'for column')} of test_explain.py" in inner.reason
    assert f'in "{path}":\n 1 | def total(values):' in str(explanation)


def test_subscripts_have_the_users_order_of_axes():
    @lanewise.jit
    def down(grid):
        for i in range(1, grid.shape[0]):
            grid[i, 0] = grid[i - 1, 0] ** 2

    assert down.explain(np.ones((9, 8), order="F")).decisions[0].reason.startswith("grid[i - 1, 0] on line")


def test_a_tuples_arrays_are_told_apart():
    @lanewise.jit
    def added(pair):
        return pair[0] + pair[1]

    assert {"pair[0][_i]", "pair[1][_i]"} < set(added.explain((X, X + 1)).decisions[0].details["accesses"])


@pytest.mark.parametrize(("options", "kind"), [({"math": "strict"}, "vectorize"), ({"threads": False}, "parallelize")])
def test_following_a_fix_applies_the_decision(options, kind):
    missed = by_id(lanewise.jit(options=options)(total).explain(X))[f"total/value:{kind}"]
    mended = eval(re.search("`(lanewise.*?)`", missed.fix)[1])(total)
    assert (missed.outcome, by_id(mended.explain(X))[missed.id].outcome) == ("missed", "applied")


def test_it_describes_the_version_that_the_data_leads_to():
    usual, negative = gather.explain(X, np.arange(9)), gather.explain(X, -np.arange(9))
    assert "negative" in str(negative).split("\n")[0] and "< 0" in negative.source and "< 0" not in usual.source
    assert gather.explain(X, np.arange(9)).source == usual.source  # explaining changed nothing
    gather(X, -np.arange(9))
    assert gather.explain(X, np.arange(9)).source == negative.source  # calls now start with that one
    with pytest.raises(IndexError):
        gather.explain(X, np.arange(99))


def test_it_describes_the_version_for_arrays_that_overlap():
    x = X.copy()
    apart, shifted = double.explain(X.copy(), x), double.explain(x[1:], x[:-1])
    assert "overlap" in str(shifted).split("\n")[0]
    assert [by_id(each)["double/i:parallelize"].outcome for each in (apart, shifted)] == ["applied", "missed"]
    np.testing.assert_array_equal(x, X)


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-2], np.s_[:0]])
def test_it_changes_no_argument_and_no_global(view):
    @lanewise.jit
    def clear(x):
        x[:] = -1
        WRITTEN[0] += 1

    x = X.copy()
    assert clear.explain(x[view]).decisions
    np.testing.assert_array_equal(x, X)
    assert not WRITTEN.any()
