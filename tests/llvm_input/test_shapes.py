"""Valid IR of odd shapes."""

import numpy as np
from support.llvm import codes, compiled

# Like Rust's ranges before inlining: all that the outer loop does is in a helper.
HELPERS = """
declare void @work(i64)
define internal { i64, i1 } @pair(i64 %i, i64 %n) {
  %j = add i64 %i, 1
  %more = icmp ult i64 %j, %n
  %a = insertvalue { i64, i1 } poison, i64 %j, 0
  %b = insertvalue { i64, i1 } %a, i1 %more, 1
  ret { i64, i1 } %b
}
define internal i1 @next(ptr %at, i64 %n) {
  %i = load i64, ptr %at
  %p = call { i64, i1 } @pair(i64 %i, i64 %n)
  %j = extractvalue { i64, i1 } %p, 0
  store i64 %j, ptr %at
  %more = extractvalue { i64, i1 } %p, 1
  br i1 %more, label %yes, label %no
yes:
  ret i1 true
no:
  ret i1 false
}
define void @f(i64 %n) {
  %i = alloca i64
  %j = alloca i64
  store i64 0, ptr %i
  br label %outer
outer:
  %a = call i1 @next(ptr %i, i64 %n)
  br i1 %a, label %start, label %done
start:
  store i64 0, ptr %j
  br label %inner
inner:
  %b = call i1 @next(ptr %j, i64 %n)
  br i1 %b, label %body, label %outer
body:
  call void @work(i64 1)
  br label %inner
done:
  ret void
}
"""


def test_a_loop_that_is_in_the_code_is_never_optimized_away():
    assert codes(compiled(HELPERS)) == ["outer-loop", "call"]


def test_variables_with_no_names_and_a_name_that_looks_like_a_jump():
    source = """@0 = private global i32 3
    @1 = private constant i32 4
    define void @f(ptr %x, i1 %"label %a") {
      br i1 %"label %a", label %yes, label %no
    yes:
      %b = load i32, ptr @1
      %c = load i32, ptr @0
      %d = mul i32 %b, %c
      store i32 %d, ptr %x
      br label %no
    no:
      ret void
    }"""
    compiled(source).load()(x := np.zeros(1, np.int32), True)
    assert x[0] == 12
