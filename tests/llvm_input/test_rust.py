"""IR as rustc emits it from slices, iterators and panics."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from support.llvm import RUST, codes, compiled, warned

IR = RUST.with_suffix(".ll").read_text()
X = np.arange(101, dtype=np.float32)


@pytest.mark.parametrize("name", ["total", "same_total"])
def test_an_iterator_needs_no_personality_and_a_merged_function_is_still_there(name):
    result = compiled(IR, entry=f"kernels::{name}")
    assert (codes(result), warned(result)) == (["llvm-vectorizer"], [])
    result.load()(x := np.arange(5, 106, dtype=np.int32), 101, out := np.zeros(1, np.int32))
    assert out[0] == np.bitwise_xor.reduce(x)


def test_a_loop_with_bounds_checks_is_placed_in_its_source():
    result = compiled(IR, entry="kernels::add")
    (decision,) = result.decisions
    assert (decision.outcome, decision.details["source_file"], decision.details["source_line"]) == (
        "applied",
        RUST.name,
        6,
    )
    result.load()(X, 101, y := np.ones(101, np.float32), 101)
    np.testing.assert_array_equal(y, X + 1)


def test_a_vector_is_allocated_without_rusts_library():
    result = compiled(IR, entry="kernels::pairs")
    assert warned(result) == []
    result.load()(X, 101, y := np.zeros(101, np.float32), 101)
    np.testing.assert_array_equal(y[1:], X[1:] + X[:-1])


def test_a_panic_ends_the_process_with_a_message(tmp_path):
    result = compiled(IR, entry="kernels::add")
    result.save(tmp_path)
    program = (
        "import ctypes as c; x = (c.c_float * 9)();"
        f"c.CDLL('./{result.artifacts[0].name}')['{result.symbol}'](x, c.c_long(4), (c.c_float * 9)(), c.c_long(9))"
    )
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, "panicked" in run.stderr) == (-signal.SIGABRT, True)
