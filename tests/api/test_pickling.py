"""Loaded and decorated kernels can be sent to other processes."""

# ruff: noqa: F821
import copy
import pickle
import sys

import numpy as np
import pytest
from support.tools import need, run

import lanewise

BUMP = "def bump(x: f32[N]):\n    for i in range(N):\n        x[i] += 1\n"


@lanewise.kernel
def bump(x: "f32[N]"):
    for i in range(N):
        x[i] += 1


def adder(step):
    @lanewise.kernel(copy=True)
    def add(x: "f32[N]"):
        for i in range(N):
            x[i] += step

    return add


def again(value):
    return pickle.loads(pickle.dumps(value))


def applied(kernel, step=1):
    kernel(x := np.zeros(3 * step, "f4")[::step])
    return x.tolist()


def message(error, x):
    return str(error)


@pytest.mark.parametrize("target", ["cpu", "mlir", "cuda:sm_90", "intel:pvc"])
def test_a_loaded_kernel_pickles(target):
    need("g++")
    kernel = lanewise.compile(BUMP, target=target).load(emulate=True)
    assert applied(kernel) == applied(again(again(kernel))) == [1, 1, 1]


def test_it_keeps_its_options_and_its_handler():
    kernel = again(lanewise.compile(BUMP).load(copy=True).with_handler(message))
    assert applied(kernel, step=2) == [1, 1, 1]
    assert kernel(np.zeros(3)) == "x must hold f32, not f64"


def test_a_kernel_that_can_be_imported_pickles_by_name():
    assert again(bump) is bump


def test_any_other_pickles_as_what_it_was_compiled_to():
    kernel = adder(2.0)
    sent = again(again(kernel))
    assert applied(sent, step=2) == [2, 2, 2]
    assert (sent.source, sent.result.id) == (kernel.source, kernel.result.id)


def test_a_kernel_is_its_own_copy():
    for kernel in (bump, adder(2.0), lanewise.compile(BUMP).load()):
        assert copy.copy(kernel) is copy.deepcopy(kernel) is kernel


SCRIPT = """
import multiprocessing, lanewise, numpy

def applied(kernel):
    kernel(x := numpy.zeros(1, "f4"))
    return x.item()

if __name__ == "__main__":
    @lanewise.kernel
    def fill(x: "f32[1]"):
        x[0] = 7

    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map_async(applied, [fill, fill.result.load()]).get(60))
"""


def test_a_pool_takes_a_kernel_that_only_the_main_script_has(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    assert run(sys.executable, script) == "[7.0, 7.0]\n"
