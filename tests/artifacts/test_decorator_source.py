"""`@lanewise.kernel` compiles a function's source only if that is what Python compiled."""

import __future__

import ast
import linecache

import numpy as np
import pytest

import lanewise

MODULE = """\
STEP = 1
def helper(v: "f64"):
    return v * 2 + 0.0 + STEP
def function(x: "f64[1]"):
    x[0] = helper(x[0])
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "kernels.py"


def imported(path, text):
    path.write_text(text)
    namespace = {"lanewise": lanewise, "np": np}
    exec(compile(text, path, "exec"), namespace)
    return namespace


def run(kernel):
    x = np.full(1, 4.0)
    kernel(x)
    return x[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("* 2", "* 3"),
        ("* 2", "* 2.0"),
        ("* 2", "/ 2"),
        ("0.0", "-0.0"),
        ("+ STEP", "+ pi"),
        ('v: "f64"', 'v: "f32"'),
        ('v: "f64"', "v"),
        ("f64[1]", "f64[2]"),
        ("def helper", "def other"),
        ("return", "return )"),
    ],
)
def test_a_function_that_was_edited_is_refused(path, old, new):
    module = imported(path, MODULE)
    path.write_text(MODULE.replace(old, new))
    with pytest.raises(lanewise.RequestError, match="edited after it was imported"):
        lanewise.kernel(module["function"])


def test_a_function_that_only_moved_is_found(path):
    module = imported(path, MODULE)
    path.write_text('\ndef helper(v: "f64"):\n    return -v\n' + MODULE)
    assert run(lanewise.kernel(module["function"])) == 9


def test_a_kernel_outlives_its_file(path):
    module = imported(path, MODULE)
    kernel = lanewise.kernel(module["function"])
    path.unlink()
    module["STEP"] = 10
    assert run(kernel) == 18


def test_a_helper_may_follow_its_kernel(path):
    text = '@lanewise.kernel\ndef first(x: "f64[1]"):\n    x[0] = log(x[0], BASE)\n'
    with pytest.raises(lanewise.CompileError):
        imported(path, text)
    module = imported(path, text + 'def log(a: "f64", b: "f64"):\n    return a + b\nBASE = 3\n')
    assert run(module["first"]) == 7


def test_an_evaluated_annotation_keeps_its_value(path):
    module = imported(path, "T = np.int32\n" + MODULE.replace('"f64"', "T").replace("x[0])", "x[0] + 0.5)") + "T = 0\n")
    assert run(lanewise.kernel(module["function"])) == 9


def test_a_notebook_cell(monkeypatch):
    """As IPython runs one: a statement at a time, with an earlier cell's future import, and its text in linecache."""
    cell = MODULE.replace('"', "") + "import math\ndef dotted(x: f64[1]):\n    x[0] = math.exp(x[0])\n"
    name, namespace = "<cell-2>", {}
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(keepends=True), name))
    for statement in ast.parse(cell).body:
        exec(compile(ast.Module([statement], []), name, "exec", __future__.annotations.compiler_flag), namespace)
    assert run(lanewise.kernel(namespace["function"])) == 9
    with pytest.raises(lanewise.CompileError, match=r"write `exp\(...\)`"):
        lanewise.kernel(namespace["dotted"])
