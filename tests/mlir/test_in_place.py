"""One array as two parameters gives the values that separate arrays would, or is refused."""

import itertools

import numpy as np
import pytest
from support.mlir_input import whole

import lanewise

SOURCE = """!t = tensor<20xf32>
!m = memref<20xf32>
func.func @two_results(%x: !t) -> (!t, !t) {
  %a = arith.addf %x, %x : !t
  %b = arith.mulf %x, %x : !t
  return %a, %b : !t, !t
}
func.func @chain(%x: !t, %y: !t) -> !t {
  %a = arith.mulf %x, %y : !t
  %b = arith.addf %a, %x : !t
  return %b : !t
}
func.func @copied_first(%x: !t) -> !t {
  %a = linalg.map ins(%x : !t) outs(%x : !t) (%v: f32, %old: f32) {
    %s = arith.mulf %v, %old : f32
    linalg.yield %s : f32
  }
  return %a : !t
}
func.func @branches(%x: !t, %y: !t) -> !t {
  %c0 = arith.constant 0 : index
  %p = tensor.extract %x[%c0] : !t
  %q = tensor.extract %y[%c0] : !t
  %less = arith.cmpf olt, %p, %q : f32
  %e = tensor.empty() : !t
  %r = scf.if %less -> !t {
    %a = linalg.add ins(%x, %y : !t, !t) outs(%e : !t) -> !t
    scf.yield %a : !t
  } else {
    %b = linalg.sub ins(%x, %y : !t, !t) outs(%e : !t) -> !t
    scf.yield %b : !t
  }
  return %r : !t
}
func.func @beside_a_memref(%x: !t, %m: !m, %n: !m) {
  affine.for %i = 0 to 20 {
    %v = tensor.extract %x[%i] : !t
    %s = arith.addf %v, %v : f32
    affine.store %s, %m[%i] : !m
    %w = tensor.extract %x[%i] : !t
    affine.store %w, %n[%i] : !m
  }
  return
}
func.func @repeated(%x: !t, %m: !m) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  scf.while (%k = %c0) : (i32) -> i32 {
    affine.for %i = 0 to 20 {
      %v = tensor.extract %x[%i] : !t
      %s = arith.addf %v, %v : f32
      affine.store %s, %m[%i] : !m
    }
    %again = arith.cmpi eq, %k, %c0 : i32
    scf.condition(%again) %c1 : i32
  } do {
  ^bb0(%next: i32):
    scf.yield %next : i32
  }
  return
}
"""
# The parameters, and the pairs of them that may be one array.
CASES = {
    "two_results": ("xab", {"xb"}),
    "chain": ("xyr", {"xy", "yr"}),
    "copied_first": ("xr", {"xr"}),
    "branches": ("xyr", {"xy", "xr", "yr"}),
    "beside_a_memref": ("xmn", {"xn", "mn"}),
    "repeated": ("xm", set()),
}


@pytest.mark.parametrize("entry", CASES)
def test_a_call_in_place_is_right_or_refused(entry):
    names, allowed = CASES[entry]
    kernel = lanewise.compile(SOURCE, language="mlir", entry=entry, cache=False).load()
    for first, second in itertools.combinations(names, 2):
        apart, shared = (dict(zip(names, whole(len(names), 20), strict=True)) for _ in range(2))
        apart[second][:], shared[second] = apart[first], shared[first]
        kernel(*apart.values())
        if first + second in allowed:
            kernel(*shared.values())
            np.testing.assert_array_equal(shared[names[-1]], apart[names[-1]])
            np.testing.assert_array_equal(shared[second], apart[second])
        else:
            with pytest.raises(lanewise.KernelError, match="OVERLAP"):
                kernel(*shared.values())
