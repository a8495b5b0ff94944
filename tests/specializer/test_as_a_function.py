"""A jit function goes where a plain one does: into other processes, threads, notebooks, doctests and classes."""

import ast
import copy
import doctest
import linecache
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pytest

import lanewise

X = np.arange(10.0)
SCRIPT = """
import multiprocessing, pickle
import numpy as np, lanewise

def twice(x):
    return 2 * x

@lanewise.jit
def total(x, start=1):
    return twice(x).sum() + start
"""


def module_of(path, monkeypatch, text):
    path.write_text(text)
    monkeypatch.setitem(sys.modules, path.stem, module := ModuleType(path.stem))
    exec(compile(text, str(path), "exec"), vars(module))
    return module


def test_an_importable_one_pickles_by_name(tmp_path, monkeypatch):
    module = module_of(tmp_path / "totals.py", monkeypatch, SCRIPT + "fast = lanewise.jit(cache=False)(twice)\n")
    assert pickle.loads(pickle.dumps(module.total)) is module.total
    assert copy.deepcopy([module.total])[0] is copy.copy(module.total) is module.total
    fast = pickle.loads(pickle.dumps(module.fast))
    assert fast(3) == 6 and fast.keywords == module.fast.keywords


def test_a_scripts_function_goes_to_a_pool(tmp_path):
    main = """
if __name__ == "__main__":
    assert pickle.loads(pickle.dumps(total)) is total
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(*pool.map(total, [np.ones(3), np.ones(5)]))
"""
    (path := tmp_path / "script.py").write_text(SCRIPT + main)
    assert subprocess.check_output([sys.executable, path], text=True) == "7.0 11.0\n" * 2


def test_cloudpickle_takes_a_notebooks_function_and_a_local_one(monkeypatch):
    import cloudpickle

    monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
    for number, cell in enumerate(SCRIPT.split("\n\n")):  # as IPython runs them
        name = f"<cell-{number}>"
        monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(keepends=True), name))
        for statement in ast.parse(cell).body:
            exec(compile(ast.Module([statement], []), name, "exec"), vars(notebook))
    assert notebook.total(X) == 91 and 'in "<cell-1>":\n1 | def twice(x):' in str(notebook.total.explain(X))
    scale = 3

    def scaled(x):
        return scale * x

    @lanewise.jit
    def local(x):
        return scaled(x)

    code = "import pickle, sys, numpy; f, g = pickle.load(sys.stdin.buffer); print(f, f(numpy.ones(3)), g(2))"
    shown = subprocess.check_output([sys.executable, "-c", code], input=cloudpickle.dumps((notebook.total, local)))
    assert shown == b"<lanewise.jit total> 7.0 6\n"
    with pytest.raises((AttributeError, pickle.PicklingError), match="local"):
        pickle.dumps(local)


def test_threads_make_their_first_calls_at_once():
    def picked(x, index):
        total = x[0] * 0
        for i in index:
            total += x[i]
        return total

    compiled, start = lanewise.jit(picked), threading.Barrier(6)

    def calls(number):
        x, index = (X + number).astype(["f4", "i8"][number % 2]), np.arange(5) - number
        start.wait()
        return all(compiled(x, index) == picked(x, index) for _ in range(50))

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(calls, range(6)))


def test_in_a_doctest_and_with_one(tmp_path, monkeypatch):
    text = '''
import lanewise

@lanewise.jit
def square(x):
    """
    >>> @lanewise.jit
    ... def cube(x):
    ...     return x * square(x)
    >>> cube(3)
    27
    """
    return x * x
'''
    assert tuple(doctest.testmod(module_of(tmp_path / "squares.py", monkeypatch, text))) == (0, 2)


def test_methods():
    class Line(NamedTuple):
        slope: float

        @lanewise.jit
        def at(self, x):
            return self.slope * x

    class Plain:
        @staticmethod
        @lanewise.jit
        def half(x):
            return x / 2

        @lanewise.jit
        def method(self, x):
            return x

    assert Line(2.0).at(4) == Line.at(Line(4.0), 2) == Plain().half(16) == 8
    with pytest.raises(lanewise.CompileError, match=r"`self` is a Plain.*make the method static"):
        Plain().method(X)


@pytest.mark.parametrize("target", ["cuda", "intel:pvc", ["cpu", "cuda:sm_90"]])
def test_a_gpu_target_is_refused_where_it_is_written(target):
    with pytest.raises(lanewise.RequestError, match="runs on the CPU only"):
        lanewise.jit(target=target)(module_of)
