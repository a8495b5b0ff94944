"""Runs one kernel on each back end, against the interpreter and against Python itself."""

import numpy as np

from lanewise.interpreter import interpret
from support.agree import agree, parsed
from support.cpp import Builder

ROUTES = ["cpu", "mlir", "cpp", "cuda", "intel"]


def agree_by(route, folder, source, **rest):
    if route == "cpp":
        return agree(source, load=Builder(folder, "g++", "-O1").load, emit=["cpp"], **rest)
    return agree(source, route, **rest)


def same_as_python(source, sizes, *arrays, **names):
    """The interpreter leaves in the arrays what the function `k` does when Python runs it."""
    kernel, expected = parsed(source), [array.copy() for array in arrays]
    scope = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "u8": np.uint8, **sizes, **names}
    exec("from __future__ import annotations\n" + source, scope)
    scope["k"](*expected)
    assert not interpret(kernel, {param.name: a for param, a in zip(kernel.params, arrays, strict=True)} | sizes)
    for got, wanted in zip(arrays, expected, strict=True):
        np.testing.assert_array_equal(got, wanted)
