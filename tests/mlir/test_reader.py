"""MLIR is read in another process, because it aborts on some malformed text."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from lanewise_mlir.reader import read
from support.mlir_input import refusal
from support.service import Server

from lanewise.ir import walk
from lanewise.limits import Limits
from tools.fuzz_mlir import fuzz

GOOD = """func.func @f(%x: tensor<4xf32>) -> tensor<8xf32> {
  %c = arith.constant true
  %y = linalg.map ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) (%a: f32, %b: f32) {
    %n = arith.negf %a : f32
    linalg.yield %n : f32
  }
  %r = scf.execute_region -> tensor<8xf32> {
    %e = tensor.empty() : tensor<4xf32>
    %t = linalg.transpose ins(%y : tensor<4xf32>) outs(%e : tensor<4xf32>) permutation = [0]
    %j = tensor.concat dim(0) %t, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
    scf.yield %j : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}
"""


@pytest.mark.parametrize(("old", "new", "line"), [("= [0]", "= ()", 9), ("dim(0)", "dim(-1)", 10)])
def test_an_abort_is_an_error_at_its_operation(old, new, line, capfd):
    found = refusal(GOOD.replace(old, new))
    assert (found.code, found.line, found.column) == ("mlir-failed", line, 5)
    assert read(GOOD, None, Limits()).name == "f"
    assert capfd.readouterr() == ("", "")


def test_a_worker_of_the_service_reads_mlir(tmp_path):
    with Server(tmp_path) as server:
        assert server.compile(GOOD.replace("dim(0)", "dim(-1)"), language="mlir").status_code == 422
        assert server.compile(GOOD, language="mlir").json()["kernel"] == "f"


def test_a_reader_that_was_killed_is_replaced():
    read(GOOD, None, Limits())
    (reader,) = (each for each in psutil.Process().children() if "lanewise_mlir.frontend" in each.cmdline())
    reader.send_signal(signal.SIGKILL)
    reader.wait()
    assert read(GOOD, None, Limits()).name == "f"


def test_a_reader_at_work_ends_with_its_parent():
    """It is stuck on a fork that the test has stopped, so only the parent's death can end it."""
    steps = "".join(f"%v{at + 1} = arith.negf %v{at} : tensor<4xf32>\n" for at in range(1000))
    source = f"func.func @f(%v0: tensor<4xf32>) -> tensor<4xf32> {{ {steps} return %v1000 : tensor<4xf32> }}"
    script = f"import lanewise; lanewise.compile({source!r}, language='mlir', cache=False)"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as parent:
        while len(family := psutil.Process(parent.pid).children(recursive=True)) < 2:
            assert parent.poll() is None
            time.sleep(0.01)
        family[-1].suspend()
        parent.kill()
        assert parent.communicate(timeout=60) == (None, b"")  # the pipe closes once all three have ended


def test_each_thread_gets_its_own_answer():
    names = [f"f{n}" for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        kernels = pool.map(lambda name: read(GOOD.replace("@f", f"@{name}"), None, Limits()), names)
    assert [kernel.name for kernel in kernels] == names


def test_the_deepest_kernel_comes_through():
    loops = "".join(f"affine.for %i{n} = 0 to 2 {{" for n in range(97))
    nest = f"{loops} affine.store %v, %x[%i96] : memref<2xf32> {'}' * 97}"
    source = f"func.func @f(%x: memref<2xf32>, %v: f32) {{ {nest} return }}"
    assert len(walk.every_loop(read(source, None, Limits()).body)) == 97


def test_mutations_give_a_result_or_an_error():
    outcomes = {found for _, _, found in fuzz(seed=0, seconds=60, inputs=40)}
    assert {"compiled", "syntax"} <= outcomes
    assert not [found for found in outcomes if found.startswith("FAILED")]
