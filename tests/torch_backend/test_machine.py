"""What the back end needs of the machine, and what it makes for one that is not here."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support.compiled_graphs import agrees
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import lanewise
from lanewise.torch.compiler import lowered
from lanewise.torch.execution.devices import Device
from lanewise.torch.operators import decompositions

SCRIPT = """
import os, threading
import lanewise, numpy as np

kernel = lanewise.compile("def k(x: f32[N]):\\n  for i in range(N):\\n    x[i] = exp(x[i])", cache=False).load()
kernel(np.zeros(1, np.float32))

import torch

def function(x):
    y = x.sin()
    kernel(y[:8])
    return y.tanh()

model, x = torch.compile(function, backend="lanewise", fullgraph=True), torch.zeros(1 << 20)
torch.set_num_threads(1)
torch.testing.assert_close(model(x), function(x))

def new_threads():
    before = len(os.listdir("/proc/self/task"))
    model(x)
    print(len(os.listdir("/proc/self/task")) - before)

for count in (1, 5):
    torch.set_num_threads(count)
    model(x)
    thread = threading.Thread(target=new_threads)  # which has no pool yet
    thread.start()
    thread.join()
print(len({line.split()[-1] for line in open("/proc/self/maps") if "/libgomp" in line}))
"""


def test_it_needs_no_compiler_and_has_pytorchs_threads(tmp_path):
    """Lanewise is imported first, and its kernel is loaded before PyTorch is."""
    (script := tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"PATH": "", "CXX": "none", "LANEWISE_DATA_DIR": str(tmp_path)}
    run = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert run.stdout.split() == ["0", "4", "1"], run.stderr


def test_llvm_leaves_memory_after_a_compile_and_still_works():
    def resident():
        found = re.findall(r"libllvmlite.*\n(?:.*\n)*?Rss: +(\d+)", Path("/proc/self/smaps").read_text())
        return sum(map(int, found))

    lanewise.compile("def k(x: f32[N]):\n  x[0] = 1", cache=False)
    before = resident()
    agrees(torch.sin, torch.randn(5))
    assert resident() < before / 4
    assert lanewise.compile("def k(x: f32[N]):\n  x[0] = 2", cache=False).artifact("library")


def has_tensor_cores(result):
    return any(each.kind == "tensor-core" and each.outcome == "applied" for each in result.decisions)


def test_a_graph_of_cuda_tensors_compiles_with_no_gpu():
    def function(x, weight, bias):
        return torch.addmm(bias, x, weight.t()).relu().softmax(-1)

    with FakeTensorMode():
        shapes = (256, 128), (192, 128), (192,)
        tensors = [torch.empty(shape, dtype=torch.float16, device="cuda") for shape in shapes]
        module = make_fx(function, decompositions(), tracing_mode="fake")(*tensors)
    device = Device(tensors[0].device, "cuda:sm_90", {}, emulate=False)
    _, launches, calls = lowered(module, device, [1, 2])
    results = device.compile([each.source.text for each in launches]).values()
    assert not calls and all(each.artifact("cubin") for each in results) and any(map(has_tensor_cores, results))


@pytest.mark.parametrize(("dtype", "dynamic"), [(torch.bfloat16, False), (torch.float16, True)])
def test_16_bit_linear_layers_get_tensor_cores(dtype, dynamic):
    model, x = nn.Sequential(nn.Linear(64, 96), nn.GELU()).to(dtype), torch.randn(2, 40, 64, dtype=dtype)
    _, backend = agrees(model, x, options={"target": "cuda:sm_80", "emulate": True}, dynamic=dynamic)
    assert [has_tensor_cores(each.result) for each in backend.graphs[0].launches if not each.is_folded] == [True]
