"""The random kernels must be valid and checkable, or the back ends' tests would pass without testing."""

from collections import Counter

import numpy as np
from support.agree import parsed
from support.random_kernels import SHAPES, numbered_case

from lanewise.errors import KernelError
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
