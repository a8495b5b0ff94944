"""Vectors that are shuffled out of their neighbours."""

import pytest
from support.agree import agree

import lanewise

SIZES = [{"N": 1}, {"N": 32}, {"N": 131}]


def source_of(body, dtype="f32"):
    head = f"def kernel(x: {dtype}[N + 40], y: {dtype}[N + 40], z: {dtype}[N]):\n    for i in range(N):\n"
    return head + "".join(f"        {line}\n" for line in body.split("; "))


def shuffles(body, dtype="f32", target="cpu:x86-64-v3"):
    result = lanewise.compile(source_of(body, dtype), target=target, emit=["asm"], cache=False)
    return [line for decision in result.decisions if decision.code == "neighbours" for line in decision.evidence]


@pytest.mark.parametrize("dtype", ["f32", "f64", "i32", "u64"])
@pytest.mark.parametrize(
    "body",
    [
        "z[i] = x[i + 1] - x[i] - x[i + 2]",
        "z[i] = x[i + 4] - x[i + 3] - x[i + 2] - x[i + 1] - x[i]",
        "t = x[i + 1]; t -= x[i + 2]; z[i] = t - x[i]",
        "t = y[i]; for j in range(3): t += y[j] * x[i + j]; z[i] = t",
    ],
)
def test_the_middle_vector_is_shuffled(body, dtype):
    agree(source_of(body, dtype), sizes=SIZES)
    instruction = shuffles(body, dtype)[0]
    assert "shuf" in instruction or "align" in instruction


@pytest.mark.parametrize(
    "body",
    [
        "z[i] = x[i] + x[i + 1] + x[i + 3]",
        "z[i] = x[i] + y[i + 1] + x[i + 2]",
        "z[i] = exp(x[i] + x[i + 1] + x[i + 2])",
        "t = x[i + 1] + x[i + 2]; x[i] = t; z[i] = x[i] + t",
        "t = x[i] + x[i + 1]; if y[i] > 0: t += x[i + 2]; z[i] = t",
        "k = N % 3; t = x[i + k] + x[i + k + 1]; k = N % 5; z[i] = t + x[i + k + 2]",
    ],
)
def test_a_vector_without_both_neighbours_at_hand_is_loaded(body):
    agree(source_of(body), sizes=SIZES)
    assert not shuffles(body)


@pytest.mark.parametrize("body", ["x[i] = x[i] + x[i + 1] + x[i + 2]", "z[i] = x[N - i] - x[N + 1 - i] - x[N + 2 - i]"])
def test_in_place_and_backwards(body):
    agree(source_of(body), sizes=SIZES)


def test_narrow_registers_load_each_vector():
    assert not shuffles("z[i] = x[i] + x[i + 1] + x[i + 2]", target="cpu:x86-64-v2")
