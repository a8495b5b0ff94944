"""IR as clang emits it from C++: templates, containers, exceptions, and neighbours that Lanewise refuses."""

import subprocess

import numpy as np
import pytest
from support.llvm import SOURCES, clang, codes, compiled, warned
from support.tools import need

import lanewise

SOURCE = (SOURCES / "dsp.cpp").read_text()
X = np.arange(101, dtype=np.float32)


@pytest.fixture(scope="module")
def ir():
    return clang(SOURCE, "-std=c++20", "-O1", "-g", language="c++")


def test_an_instance_of_a_template_is_picked_by_its_name(ir):
    result = compiled(ir, entry="void dsp::scale<float>(std::span<float, 18446744073709551615ul>, float)")
    assert codes(result) == ["llvm-vectorizer"]
    result.load()(y := X.copy(), 101, 3.0)
    np.testing.assert_array_equal(y, 3 * X)
    with pytest.raises(lanewise.CompileError, match=r"several functions.*scale<float>.*scale<int>"):
        compiled(ir, entry="dsp::scale")


def test_a_vector_and_an_assertion_need_only_the_systems_libraries(ir):
    result = compiled(ir, entry="dsp::pairs")
    assert (codes(result), warned(result)) == (["llvm-vectorizer"], [])
    result.load()(X, y := np.zeros(101, np.float32), 101)
    np.testing.assert_array_equal(y[1:], X[1:] + X[:-1])


def test_an_exception_is_caught_and_the_listing_has_its_tables(ir):
    result = compiled(ir, entry="dsp::negatives")
    assert warned(result) == [] and "optimized-away" not in codes(result)
    result.load()(np.int32([1, -2, 3, -4, -5]), 5, out := np.zeros(1, np.int32))
    assert out[0] == 3
    command = [need("clang-22"), "-c", "-xassembler", "-", "-o", "/dev/null"]
    subprocess.run(command, input=result.artifact("asm"), check=True, timeout=60)


def test_structs_pass_through_pointers(ir):
    compiled(ir, entry="dsp::swapped").load()(np.float32([1, 2]), two := np.zeros(2, np.float32))
    compiled(ir, entry="dsp::doubled").load()(many := np.zeros(5, np.int64), given := np.arange(5))
    assert (two.tolist(), many.tolist(), given.tolist()) == ([2, 1], [0, 2, 4, 6, 8], [0, 1, 2, 3, 4])


def test_a_table_that_only_a_dropped_function_writes_is_no_constant(ir):
    result = compiled(ir, entry="dsp::gained")
    assert codes(result) == ["llvm-vectorizer"] and b"gains" in result.artifact("asm")


@pytest.mark.parametrize(
    ("entry", "words", "line"),
    [
        ("dsp::counted", "in `dsp::calls`, which `dsp::counted()` needs: `thread_local`", "@_ZN3dsp5callsE ="),
        ("dsp::looked_up", "in `dsp::table`, which `dsp::looked_up(int)` needs: a constructor", "@_ZN3dspL5tableE ="),
    ],
)
def test_a_refusal_names_what_is_at_fault(ir, entry, words, line):
    with pytest.raises(lanewise.CompileError) as caught:
        compiled(ir, entry=entry)
    (found,) = caught.value.diagnostics
    assert found.message.startswith(words) and ir.split("\n")[found.line - 1].startswith(line)
