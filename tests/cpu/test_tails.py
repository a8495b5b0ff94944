"""The iterations that fill no vector, and elements that a loop names more than once."""

import pytest
from support.agree import agree

EVERY_LENGTH = [{"N": length} for length in (*range(36), 63, 65, 127, 130, 131, 161)]
SOME_LENGTHS = [{"N": length} for length in (1, 7, 8, 9, 37, 70)]
IN_LANES = {"step": "vectorize", "loop": "i", "width": 8}


def kernel(dtype, body):
    return f"def kernel(x: {dtype}[N], y: {dtype}[N], w: {dtype}[3 * N]):\n    for i in range(N):\n        {body}\n"


@pytest.mark.parametrize("dtype", ["u8", "i16", "bf16", "f16"])
@pytest.mark.parametrize("body", ["y[i] = x[i]", "y[i] += x[i]", "y[i] += x[i] if x[i] > 1 else f32(w[i])"])
def test_narrow_elements_at_every_length(dtype, body):
    agree(kernel(dtype, body), sizes=EVERY_LENGTH, values="wide")


def test_bools_at_every_length():
    agree(kernel("bool", "y[i] = y[i] != x[i]"), sizes=EVERY_LENGTH, values="whole")


@pytest.mark.parametrize("dtype", ["u8", "f32", "i64"])
@pytest.mark.parametrize(
    "body",
    [
        "y[i] += w[3 * i] - w[3 * i + 2]",
        "y[i] = w[3 * N - 1 - 2 * i]",
        "if x[i] > 0: y[i] = w[3 * i + 2]",
        "w[3 * i], w[3 * i + 1], w[3 * i + 2] = x[i], y[i], x[i] + y[i]",
    ],
)
def test_small_strides_under_a_mask(dtype, body):
    agree(kernel(dtype, body), sizes=SOME_LENGTHS, values="whole")


@pytest.mark.parametrize("body", ["y[i] = x[i] * 3 + 1", "y[i] = x[i] + 1; w[i] = x[i] * 2", "y[i] = y[i] * 3 + x[i]"])
def test_no_iteration_is_repeated_that_reads_what_it_wrote(body):
    agree(kernel("i32", body), sizes=SOME_LENGTHS, values="whole", aliases={"y": ("x", 0)})


@pytest.mark.parametrize("aliases", [{}, {"y": ("x", 0)}])
def test_all_registers_step_back_around_an_inner_loop(aliases):
    lines = "t = x[i]", "for k in range(N % 7 + 2):", "    t += w[i + k % 2] * i32(k)", "y[i] = t"
    sizes = [{"N": length} for length in (9, 31, 32, 40, 41, 63, 73, 127, 150)]
    agree(kernel("i32", "\n        ".join(lines)), sizes=sizes, values="whole", aliases=aliases)


@pytest.mark.parametrize("dtype", ["f32", "i64"])
@pytest.mark.parametrize("index", ["3 * i + 4", "4 * i - 5", "3 * N - 4 * i"])
def test_a_strided_load_reads_only_where_its_condition_holds(dtype, index):
    body = f"y[i] = w[{index}] if 0 <= {index} < 3 * N else x[i]"
    result = agree(kernel(dtype, body), sizes=SOME_LENGTHS, values="whole", options={"schedule": [IN_LANES]})
    assert any(each.code == "small-stride" for each in result.decisions)


@pytest.mark.parametrize(
    "lines",
    [
        ("y[i] = x[i] + x[i]", "w[i] = x[i]"),
        ("j = i", "y[i] = w[j]", "j = 2 * i", "y[i] += w[j]"),
        ("t = x[i]", "if t > 0: y[i] = 5", "w[i] = x[i] + t"),
        ("t = x[i] + w[i]", "for k in range(N % 3):", "    w[i] = w[i] + t", "y[i] = w[i] + x[i]"),
        ("w[i] = x[i - 1] if i > 0 else 0", "if i > 0: w[i] += x[i - 1]"),
        ("if i > 0: w[i] = x[i - 1] * x[i - 1]", "else: w[i] = 1", "if i > 1: w[i] += x[i - 1]"),
    ],
)
def test_a_load_is_shared_only_while_it_holds(lines):
    agree(kernel("i32", "\n        ".join(lines)), sizes=SOME_LENGTHS, values="whole", aliases={"y": ("x", 0)})


@pytest.mark.parametrize(
    ("dtype", "total"), [("i8", "i32"), ("u8", "i32"), ("i16", "i32"), ("u16", "u32"), ("i8", "i64")]
)
@pytest.mark.parametrize("term", ["{0}(x[i]) * {0}(y[i])", "{0}(x[i])", "{0}(x[i]) * {0}(y[i]) if x[i] > y[i] else 1"])
def test_wide_sums_of_narrow_elements(dtype, total, term):
    head = f"def kernel(x: {dtype}[N], y: {dtype}[N], out: {total}[1]):\n    for i in range(N):\n"
    agree(f"{head}        out[0] += {term.format(total)}\n", sizes=EVERY_LENGTH[-8:], values=("wide", "edges"))


@pytest.mark.parametrize("target", ["cpu", "mlir"])
@pytest.mark.parametrize("length", [3, 17, 65])
@pytest.mark.parametrize(
    "value",
    [
        "u64(i) if y[i] == f32(i) else x[i, 0]",
        "x[i, 0] + x[N - 1 - i, 3]",
        "w[i] if y[i] > 5 else 0",
        "x[i, 0] + y[i]",
        "w[i + 64] if i + 64 - N < 0 else 1",
    ],
)
def test_a_tail_of_known_length_reads_nothing_past_the_end(target, length, value):
    source = f"def kernel(y: u64[N], x: u64[N, 4], w: u64[N]):\n    for i in range(N):\n        y[i] = {value}\n"
    agree(source, target, options={"bind": {"N": length}}, sizes=[{}] * 2, values="wide")


@pytest.mark.parametrize("target", ["cpu", "mlir"])
def test_a_condition_in_a_tail_of_known_length(target):
    head = "def kernel(x: f32[17].strides(3), y: f32[17], b: u8[17], c: u8[21, 3]):\n    for i in range(17):\n"
    agree(head + "        if not isnan(x[i]):\n            y[i] += x[i]\n            c[i + 3, 1] = b[i]\n", target)
