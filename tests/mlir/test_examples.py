"""The MLIR and LLVM IR files in examples/, compiled through the service and run."""

from pathlib import Path

import numpy as np
import pytest
from support.service import Server

from lanewise.result import Result

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


def served(server, path, target="cpu"):
    answer = server.compile((EXAMPLES / path).read_text(), language=Path(path).parent.name, target=target)
    assert answer.status_code == 200, answer.text
    return Result.from_json(answer.json(), lambda artifact: server.http.get(artifact["url"]).content)


def numbers(*shape):
    return np.random.default_rng(len(shape)).normal(size=shape).astype(np.float32)


def test_matmul(server):
    a, b, bias, out = numbers(33, 70), numbers(70, 41), numbers(41), numbers(33, 41)
    served(server, "mlir/matmul.mlir").load()(a, b, bias, out)
    np.testing.assert_allclose(out, np.maximum(a @ b + bias, 0), atol=1e-4)


def test_softmax(server):
    x, out = numbers(9, 101), numbers(9, 101)
    served(server, "mlir/softmax.mlir", "mlir").load()(x, out)
    np.testing.assert_allclose(out, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)


def test_polar(server):
    result, (radius, angle, x, y) = served(server, "llvm/polar.ll"), numbers(4, 1003)
    result.load()(radius, angle, x, y, 1003)
    np.testing.assert_allclose([x, y], [radius * np.cos(angle), radius * np.sin(angle)], rtol=1e-6)
    assert [warning.code for warning in result.warnings] == ["no-bounds-checks"]
    assert {(each.kind, each.outcome) for each in result.decisions} == {
        ("vectorize", "applied"),
        ("struct-return", "applied"),
    }


@pytest.mark.parametrize(
    ("language", "target", "source", "words"),
    [
        ("mlir", "cpu", "func.func @f(%x: memref<f32>) {\n gpu.barrier\n return }", "gpu.barrier"),
        ("llvm", "cpu", 'module asm ".incbin \\22x\\22"\ndefine void @f() { ret void }', "module asm"),
        ("llvm", "mlir", "define void @f() { ret void }", "only for cpu"),
        ("llvm", "cpu:x86-64-windows", "define void @f() { ret void }", "one Linux CPU"),
    ],
)
def test_a_refusal_is_a_422_that_names_its_cause(server, language, target, source, words):
    answer = server.compile(source, language=language, target=target)
    assert answer.status_code == 422
    assert words in answer.text
