"""The compiler's warnings reach a Python user through `warnings`, and the command line's user once."""

import inspect
import pickle
import warnings

import numpy as np
import pytest
from support.service import run_cli

import lanewise

UNUSED = "def fill(x: f32[1], spare: f32):\n    x[0] = 1\n"


def test_compile_warns_at_its_caller_from_the_cache_too():
    for _ in range(2):
        with pytest.warns(lanewise.CompileWarning, match=r"fill, at 1:21: .*\[unused-parameter\]") as shown:
            result, line = lanewise.compile(UNUSED), inspect.currentframe().f_lineno
        (warning,) = shown
        assert (warning.filename, warning.lineno, (warning.message.diagnostic,)) == (__file__, line, result.warnings)
    assert result.cached
    assert pickle.loads(pickle.dumps(warning.message)).diagnostic == result.warnings[0]


def test_the_decorator_warns_once_in_the_file_of_each_function(tmp_path):
    path, helpers = tmp_path / "helpers.py", {}
    path.write_text(
        "\n" * inspect.currentframe().f_lineno + "def first(a: 'f32', b: 'f32'):\n" + "\n" * 9 + " return a"
    )
    exec(compile(path.read_text(), path, "exec"), helpers)
    first = helpers["first"]

    def fill(x: "f32[1]", spare: "f32"):  # noqa: F821
        x[0] = first(1, 2)

    for _ in range(2):
        with pytest.warns(lanewise.CompileWarning) as shown:
            lanewise.kernel(fill)(np.zeros(1, np.float32), 0.0)
        assert [(each.filename, each.lineno, each.message.diagnostic.column) for each in shown] == [
            (__file__, fill.__code__.co_firstlineno, 27),
            (str(path), first.__code__.co_firstlineno, 21),
        ]


def test_a_filter_makes_them_errors_or_silences_one_code():
    with warnings.catch_warnings(action="error", category=lanewise.CompileWarning):
        with pytest.raises(lanewise.CompileWarning):
            lanewise.compile(UNUSED)
        warnings.filterwarnings("ignore", r".*\[unused-parameter\]", lanewise.CompileWarning)
        assert lanewise.compile(UNUSED).warnings


def test_the_command_prints_a_warning_once(tmp_path):
    (tmp_path / "fill.lw").write_text(UNUSED)
    done = run_cli("compile", str(tmp_path / "fill.lw"), "--quiet")
    assert (done.stdout + done.stderr).count("unused-parameter") == 1


def test_the_gates_processes_print_none(tmp_path):
    for name in ("a.lw", "b.lw"):
        (tmp_path / name).write_text(UNUSED)
    done = run_cli("check", "--update", "--jobs", "2", "--target", "cpu:x86-64-v3", ".", cwd=tmp_path)
    assert (done.returncode, "unused-parameter" in done.stderr) == (0, False), done.stderr
