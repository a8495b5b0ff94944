import json

import pytest
from lanewise_service.cli import app
from typer.testing import CliRunner

from lanewise import ir
from lanewise.bench import work
from lanewise.errors import RequestError
from lanewise.frontend import parse

SAXPY = """
def saxpy(a: f32, x: f32[N], y: f32[N], out: f32[N]):
    for i in range(N):
        out[i] = a * x[i] + y[i]
"""
TRIANGLE = """
def triangle(a: f64[N, N], x: f64[N], out: f64[N]):
    for i in range(N):
        for j in range(i):
            out[i] += a[i, j] * x[j]
"""
RAGGED = """
def ragged(counts: i32[N], x: f32[N, 4].strides(LD, 1), out: f32[N]):
    for i in range(N):
        for j in range(counts[i]):
            out[i] += x[i, j]
"""


def bench(folder, source, *flags):
    (folder / "k.lw").write_text(source)
    return CliRunner().invoke(app, ["bench", str(folder / "k.lw"), "--duration", "0.01", *flags])


def test_work_is_read_off_the_loops():
    assert work.estimate(parse(SAXPY)[0], {"N": 1000}) == (8000, 4000, 2000, ir.F32)
    assert work.estimate(parse(TRIANGLE)[0], {"N": 101}) == (8 * 101 * 102, 8 * 101, 101 * 100, ir.F64)


def test_bench_gives_the_figures_and_the_limits(tmp_path):
    figures = json.loads(bench(tmp_path, SAXPY, "--size", "N=5000,a=2.5", "--json").stdout)
    assert (figures["kernel"], figures["bytes"], figures["flops"]) == ("saxpy", 60_000, 10_000)
    assert min(figures["seconds"], figures["bandwidth"], figures["flop_rate"]) > 0


def test_bench_takes_a_size_as_the_file_spells_it(tmp_path):
    printed = bench(tmp_path, SAXPY.replace("N", "\N{MICRO SIGN}"), "--size", "\N{MICRO SIGN}=10").stdout
    assert "(120 bytes a call)" in printed


def test_bench_does_not_guess_arithmetic_that_the_data_decides(tmp_path):
    printed = bench(tmp_path, RAGGED, "--size", "N=100", "--size", "LD=6").stdout
    assert "GB/s" in printed
    assert "not counted" in printed


@pytest.mark.parametrize(
    ("sizes", "message"),
    [("a=1", "--size N="), ("N=5,M=3", "'M'"), ("N=1.5", "an integer"), ("N=-1", "from 0"), (f"N={2**60}", "memory")],
)
def test_bench_names_a_wrong_size(tmp_path, sizes, message):
    error = bench(tmp_path, SAXPY, "--size", sizes).exception
    assert isinstance(error, RequestError)
    assert message in str(error)
