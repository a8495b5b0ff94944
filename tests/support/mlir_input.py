"""Compiles MLIR, and checks its values or its refusal."""

import numpy as np
import pytest

import lanewise


def whole(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).integers(-9, 10, shape).astype(dtype)


def check(source, entry, inputs, expected, target="cpu", changed=None):
    """The results must be `expected`, and the inputs stay as they are but for those in `changed`, by position."""
    result = lanewise.compile(source, language="mlir", entry=entry, target=target, cache=False)
    given = [np.copy(each) if isinstance(each, np.ndarray) and each.flags.c_contiguous else each for each in inputs]
    outputs = [np.full_like(np.atleast_1d(each), 77, order="C") for each in expected]
    result.load(emulate=True)(*given, *outputs)
    wanted = [*((changed or {}).get(at, each) for at, each in enumerate(inputs)), *expected]
    for found, right in zip([*given, *outputs], wanted, strict=True):
        np.testing.assert_allclose(np.float64(found), np.float64(right), rtol=2e-6)
    return result


def applied(result, kind):
    return [decision for decision in result.decisions if (decision.kind, decision.outcome) == (kind, "applied")]


def refusal(source, **request):
    with pytest.raises(lanewise.CompileError) as caught:
        lanewise.compile(source, language="mlir", cache=False, **request)
    return caught.value.diagnostics[0]
