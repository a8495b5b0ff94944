"""PTX that another compiler wrote gives right values, so the emulator does not merely share our reading of the ISA."""

import json
from pathlib import Path

import numpy as np
import pytest
from lanewise_cuda.ptx import Program
from ml_dtypes import bfloat16
from support.ptx import aligned, launch

import lanewise

ORDERS = ["forward", "backward"]
UNUSED = (np.uint64(0), np.uint64(0))  # Triton's two pointers to scratch memory

# The type of the operands and of the result, and whether B comes transposed.
PRODUCTS = {
    "f16": ("f2", "f4", False),
    "bf16": (bfloat16, "f4", True),
    "i8": ("i1", "i4", True),
    "tf32": ("f4", "f4", False),
}


def run(name, groups, *arguments, order="forward", edit=str):
    text = (Path(__file__).with_name("triton") / f"{name}.ptx").read_text()
    given = json.loads(text.splitlines()[0].removeprefix("//"))
    launch(
        Program(edit(text)),
        given["kernel"],
        groups,
        given["threads"],
        *arguments,
        *UNUSED,
        shared=given["shared"],
        order=order,
    )


def product(name, m, n, k, **how):
    """Whole numbers that every type holds, so that the result is exact."""
    (dtype, total, transposed), rng = PRODUCTS[name], np.random.default_rng(0)
    a, b = rng.integers(-128, 128, (m, k)), rng.integers(-128, 128, (k, n))
    c, tiles = aligned(np.full((m, n), 99), total), -(-m // 64) * -(-n // 64)
    operands = aligned(a, dtype), aligned(b.T if transposed else b, dtype)
    run(f"product_{name}", tiles, *operands, c, *np.int32([m, n, k]), **how)
    return c, a @ b


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product_whose_tiles_overhang_on_every_side(name, order):
    np.testing.assert_array_equal(*product(name, 80, 144, 272, order=order))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("rows", [5, 520], ids=["plain", "optimized"])
def test_a_softmax(rows, order):
    x = aligned(np.random.default_rng(0).normal(0, 3, (rows, 784)), "f4")
    y, powers = aligned(np.zeros_like(x), "f4"), np.exp(x.astype("f8"))
    run("softmax", rows, x, y, np.int32(784), order=order)
    np.testing.assert_allclose(y, powers / powers.sum(1, keepdims=True), rtol=5e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("cp.async.wait_group \t2;", "cp.async.wait_group 3;", "has not waited for"), ("bar.sync \t0;", "", "races")],
)
def test_a_spoiled_pipeline_is_reported(old, new, message):
    with pytest.raises(lanewise.KernelError, match=message):
        product("f16", 64, 64, 128, edit=lambda text: text.replace(old, new))
