"""The random kernels must be valid and checkable, or the back ends' tests would pass without testing."""

from collections import Counter

import numpy as np
from support.agree import parsed
from support.generator.shrink import shrunk
from support.random_kernels import SHAPES, numbered_case

from lanewise.errors import CompileError, KernelError
from lanewise.interpreter import Interpreter
from lanewise.status import Status
from lanewise.verify import Promise, Verdict, verify


def in_order(kernel):
    """The plain interpreter, as an artifact that finds bad subscripts as it goes."""

    @np.errstate(all="ignore")
    def loaded(*args, **sizes):
        try:
            Interpreter().run(kernel, dict(zip([param.name for param in kernel.params], args, strict=True)) | sizes)
        except KernelError as error:
            raise KernelError(str(error), Status.BAD_INDEX) from error

    return loaded


def test_the_in_order_result_is_allowed_and_most_calls_are_compared_exactly():
    cases = [numbered_case(0, [shape]) for shape in SHAPES] + [numbered_case(n, ["nests"]) for n in range(1, 11)]
    verdicts = Counter()
    for case in cases:
        kernel = parsed(case.source)
        for finding in verify(kernel, in_order(kernel), case.trials, Promise(case.math)):
            assert finding.verdict is not Verdict.MISMATCH, (finding, case)
            verdicts[finding.verdict] += 1
    assert verdicts[Verdict.EXACT] > 0.7 * verdicts.total()


def test_the_kernels_use_the_whole_language():
    text = "".join(numbered_case(number).source for number in range(150))
    forms = ["while", "break", "continue", "elif", "zeros(", "expand_shape", "collapse_shape", "transpose", ".strides"]
    forms += [".align", "assert", "bitcast", "fma(", "return", "bf16[", "u64[", "bool[", "for l in", "-1, -1)"]
    assert [form for form in forms if form not in text] == []


def test_shrinking_keeps_only_what_the_failure_needs():
    def still_fails(source):
        try:
            return "sqrt" in source and bool(parsed(source))
        except CompileError:
            return False

    source = """
def k(x: f32[N], y: f32[N].align(16), z: f32[N]):
    for i in range(1, N):
        z[i] = 1
        if x[i] > 0:
            y[i] = 2 * sqrt(y[i] + x[i - 1])
"""
    small = "def k(y: f32[N]):\n    for i in range(1, N):\n        y[i] = sqrt(y[i])\n"
    assert shrunk(source, still_fails, 60).replace(".align(16)", "") == small
