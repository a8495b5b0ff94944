"""Each arith and math operation against what MLIR's own lowering computes."""

import ctypes
from itertools import product

import ml_dtypes
import numpy as np
import pytest
from lanewise_mlir.passes import run_passes
from mlir import ir
from mlir.execution_engine import ExecutionEngine
from mlir.runtime import get_ranked_memref_descriptor

import lanewise

DTYPES = {"i8": np.int8, "i32": np.int32, "i64": np.int64, "f32": np.float32, "f64": np.float64}
REFERENCE = "convert-scf-to-cf convert-to-llvm reconcile-unrealized-casts"


def kernel_text(type_, operations):
    """Row k of `out` gets `%r` of operation k, which reads `%a` and `%b`; `T` is their type."""
    row, rows = f"memref<?x{type_}>", f"memref<{len(operations)}x?x{type_}>"
    steps = "".join(
        f"scf.execute_region {{ {operation.replace('T', type_)}\n %k = arith.constant {at} : index\n"
        f"memref.store %r, %out[%k, %i] : {rows}\n scf.yield }}\n"
        for at, operation in enumerate(operations)
    )
    return f"""func.func @kernel(%x: {row}, %y: {row}, %out: {rows}) attributes {{llvm.emit_c_interface}} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = memref.dim %x, %c0 : {row}
      scf.for %i = %c0 to %n step %c1 {{
        %a = memref.load %x[%i] : {row}
        %b = memref.load %y[%i] : {row}
        {steps} }}
      return }}"""


def both(type_, operations, pairs, first="arith-expand convert-math-to-funcs"):
    text, (x, y) = kernel_text(type_, operations), np.array(list(pairs), DTYPES[type_]).T.copy()
    ours, theirs = np.zeros((2, len(operations), len(x)), x.dtype)
    lanewise.compile(text, language="mlir", cache=False).load()(x, y, ours)
    with ir.Context() as context:
        context.enable_multithreading(False)
        module = ir.Module.parse(text)
        run_passes(module, *first.split(), *REFERENCE.split())
        memrefs = (ctypes.pointer(ctypes.pointer(get_ranked_memref_descriptor(each))) for each in (x, y, theirs))
        ExecutionEngine(module, opt_level=0).invoke("kernel", *memrefs)
    return zip(operations, ours, theirs, strict=True)


def binary(dialect, names):
    return [f"%r = {dialect}.{name} %a, %b : T" for name in names.split()]


def unary(dialect, names):
    return [f"%r = {dialect}.{name} %a : T" for name in names.split()]


def comparisons(kind, predicates, widen):
    return [f"%t = arith.{kind} {name}, %a, %b : T\n %r = arith.{widen} %t : i1 to T" for name in predicates.split()]


@pytest.mark.parametrize("type_", ["i8", "i64"])
def test_integers(type_):
    low, high = np.iinfo(DTYPES[type_]).min, np.iinfo(DTYPES[type_]).max
    values = [low + 1, -100, -7, -2, -1, 0, 1, 2, 3, 7, 100, high]
    shift = "%m = arith.constant 7 : T\n %s = arith.andi %b, %m : T\n %r = arith.{} %a, %s : T"
    bits = (
        "%p = arith.trunci %a : T to i1\n %q = arith.trunci %b : T to i1\n %t = {} : i1\n %r = arith.extsi %t : i1 to T"
    )
    operations = [
        *binary("arith", "addi subi muli divsi divui remsi remui floordivsi ceildivsi ceildivui andi ori xori"),
        *binary("arith", "minsi minui maxsi maxui"),
        *unary("math", "absi ctpop ctlz cttz"),
        *map(shift.format, ("shli", "shrsi", "shrui")),
        *comparisons("cmpi", "eq ne slt sle sgt sge ult ule ugt uge", "extui"),
        *(bits.format(f"arith.{name} %p, %q") for name in ("addi", "muli", "maxsi", "maxui", "cmpi slt,", "cmpi ult,")),
        "%k3 = arith.constant -3 : T\n %r = arith.divsi %a, %k3 : T",
        "%k3 = arith.constant 4 : T\n %r = arith.remsi %a, %k3 : T",
        "%m = arith.constant 9 : T\n %s = arith.remsi %a, %m : T\n %r = math.ipowi %b, %s : T",
        "%w = arith.index_castui %a : T to index\n %f = arith.index_cast %w : index to i64\n"
        "%g = arith.uitofp %f : i64 to f32\n %h = math.sqrt %g : f32\n"
        "%j = math.sqrt %h : f32\n %r = arith.fptoui %j : f32 to T",
    ]
    for operation, ours, theirs in both(type_, operations, ((a, b) for a, b in product(values, values) if b)):
        np.testing.assert_array_equal(ours, theirs, operation)


def test_division_by_zero_does_not_trap():
    x, y = np.array([[5, -(2**31)] * 20, [0, -1] * 20], np.int32)
    operations = binary("arith", "divsi remsi divui remui ceildivsi floordivsi")
    out = np.ones((len(operations), 40), np.int32)
    lanewise.compile(kernel_text("i32", operations), language="mlir", cache=False).load()(x, y, out)
    assert out[0, :2].tolist() == [0, -(2**31)]


FLOATS = [
    np.nan,
    -np.inf,
    -1e30,
    -37.0,
    -2.5,
    -1,
    -0.5,
    -1e-9,
    -0.0,
    0.0,
    1e-20,
    0.3,
    0.49999997,
    1,
    1.5,
    9,
    88.9,
    np.inf,
]


@pytest.mark.parametrize("type_", ["f32", "f64"])
def test_exact_floats(type_):
    operations = [
        *binary("arith", "addf subf mulf divf remf"),
        "%m = math.absf %a : T\n %r = math.copysign %m, %b : T",
        *unary("math", "absf floor ceil round roundeven trunc sqrt"),
        *comparisons("cmpf", "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true", "sitofp"),
        *(f"%t = math.{name} %a : T\n %r = arith.uitofp %t : i1 to T" for name in ("isnan", "isfinite")),
    ]
    for operation, ours, theirs in both(type_, operations, product(FLOATS, FLOATS)):
        np.testing.assert_array_equal(ours, theirs, operation)
        assert (np.signbit(ours) == np.signbit(theirs))[~np.isnan(ours)].all(), operation


def test_classes_of_floats():
    operations = [f"%t = math.{name} %a : T\n %r = arith.uitofp %t : i1 to T" for name in ("isinf", "isnormal")]
    x, out = np.float32([np.nan, -np.inf, 0, 1e-40, -2e-38, 1]), np.zeros((2, 6), np.float32)
    lanewise.compile(kernel_text("f32", operations), language="mlir", cache=False).load()(x, x, out)
    assert out.tolist() == [[0, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1]]


def test_minimum_and_maximum():
    """MLIR's arith-expand forgets the signs of zero, so the reference here is the operations' definition."""
    operations = [
        *binary("arith", "maximumf minimumf maxnumf minnumf"),
        "%z = arith.constant 0.0 : T\n %r = arith.maximumf %a, %z : T",
    ]
    x, y = np.array(list(product(FLOATS, FLOATS)), np.float32).T.copy()
    out = np.zeros((5, len(x)), np.float32)
    lanewise.compile(kernel_text("f32", operations), language="mlir", cache=False).load()(x, y, out)
    np.testing.assert_array_equal(
        out, [np.maximum(x, y), np.minimum(x, y), np.fmax(x, y), np.fmin(x, y), np.maximum(x, 0)]
    )
    zeros = (x == 0) & (y == 0)
    signs = [np.signbit(x) & np.signbit(y), np.signbit(x) | np.signbit(y), np.zeros_like(zeros)]
    np.testing.assert_array_equal(np.signbit(out[[0, 1, 4]])[:, zeros], np.array(signs)[:, zeros])


@pytest.mark.parametrize("type_", ["f32", "f64"])
def test_functions_within_eight_ulp(type_):
    names = "exp exp2 expm1 log log2 log10 log1p sin cos tan tanh erf sinh cosh asinh acosh atanh cbrt atan asin acos"
    operations = [*unary("math", names), *unary("math", "erfc"), *binary("math", "powf atan2")]
    chance = np.random.default_rng(0)
    pairs = [*product(FLOATS, FLOATS), *(chance.normal(size=(2000, 2)) * 10 ** chance.uniform(-3, 1.5, (2000, 1)))]
    for operation, ours, theirs in both(type_, operations, pairs, "convert-math-to-libm"):
        tiny = np.finfo(ours.dtype).smallest_subnormal * 8
        np.testing.assert_allclose(ours, theirs, rtol=8 * np.finfo(ours.dtype).eps, atol=tiny, err_msg=operation)


@pytest.mark.parametrize(("type_", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_narrow_floats_round_after_each_operation(type_, dtype):
    operations = [
        "%p = arith.mulf %a, %b : T\n %k1 = arith.constant 0.1 : T\n"
        "%q = arith.addf %p, %k1 : T\n %r = arith.divf %q, %b : T"
    ]
    x, y = np.random.default_rng(0).normal(size=(2, 100)).astype(dtype)
    out = np.zeros((1, 100), dtype)
    lanewise.compile(kernel_text(type_, operations), language="mlir", cache=False).load()(x, y, out)
    np.testing.assert_array_equal(out[0], (x * y + dtype(0.1)) / y)
