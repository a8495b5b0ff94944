"""The report, the options, and the gate on a model."""

import json
import multiprocessing
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from lanewise_service.gate import modules
from support.gate import V3, Gate, write
from torch import nn

import lanewise.torch
from lanewise.errors import RequestError


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(32, 32)

    def forward(self, x):
        return self.linear(x).relu()  # <block>


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(Block(), Block(), Block())

    def forward(self, x):
        return torch.linalg.qr(self.layers(x)).R


@pytest.fixture(autouse=True)
def fresh():
    torch._dynamo.reset()


def test_equal_kernels_are_listed_once_and_a_fallback_has_its_line():
    with torch.no_grad():
        report = lanewise.torch.explain(Model(), x=torch.randn(40, 32))
    kernels = [each for each in report.kernels if not each.is_folded]
    kernel = max(kernels, key=lambda each: each.count)
    assert kernels[0].name == "layers.*.linear:addmm+relu" and "layers.1.linear" in kernel.modules
    assert sum(each.count for each in kernels) == 3 > len(kernels)
    assert [(each.file, each.text[-7:]) for each in kernel.places] == [(__file__, "<block>")]
    (fallback,) = report.fallbacks
    assert (fallback.operator, fallback.reason) == ("aten.linalg_qr.default", "it has no lowering")
    assert "linalg.qr(" in fallback.places[0].text
    assert "+ vectorize" in repr(report) and "In PyTorch: aten.linalg_qr" in repr(report) and "def " in repr(kernel)
    assert "&lt;block&gt;" in report._repr_html_()
    stored = json.loads(json.dumps(report.to_json()))
    assert stored["fallbacks"][0]["places"][0]["line"] == fallback.places[0].line
    assert all(each["decisions"] for each in stored["kernels"])


def test_a_recording_has_what_was_compiled_before_it():
    def function(x):
        y = x.sin()
        torch._dynamo.graph_break()
        return y * x

    model, x = torch.compile(function, backend=lanewise.torch.backend), torch.randn(50, requires_grad=True)
    model(x).sum().backward()
    with lanewise.torch.recording() as report:
        model(x).sum().backward()
    assert [each.name for each in report.kernels[:2]] == ["sin", "mul"] and "@backward" in report.kernels[-1].name
    assert [(each.operator, each.places[0].text.strip()) for each in report.fallbacks] == [
        ("a graph break", "torch._dynamo.graph_break()")
    ]
    assert len(report.parts) == 4 and len(lanewise.torch.explain(model, x).parts) == 2
    assert "No graph" in repr(lanewise.torch.explain(torch.compile(function, backend="eager"), x))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"options": {"frezee": True}}, "unknown option 'frezee'; valid options: freeze, target, emulate, math"),
        ({"options": {"freeze": "no"}}, "freeze must be true or false"),
        ({"options": {"math": "quick"}}, "math must be one of"),
        ({"options": {"target": "tpu"}}, "tpu"),
        ({"options": {"emulate": True}}, "needs a target such as"),
        ({"mode": "max-autotune"}, "is Inductor's"),
    ],
)
def test_a_bad_option_is_named(keywords, message):
    with pytest.raises(Exception, match=message) as caught:
        torch.compile(lambda x: x + 1, backend=lanewise.torch.backend, **keywords)(torch.ones(3))
    assert isinstance(caught.value.inner_exception, RequestError)


def test_a_gated_example_that_does_not_fit_raises_pytorchs_own_error():
    make = lanewise.torch.gated(examples=[(torch.ones(2, 3),)])(lambda: Block())
    with pytest.raises(RuntimeError, match=r"^mat1 and mat2 shapes"):
        make._lanewise_gated.reports(*make._lanewise_gated.example_calls()[0], [V3])


MODULE = """import torch, lanewise.torch

class Head(torch.nn.Module):
    def forward(self, x):
        return x.tanh() * 2

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.head = torch.nn.Linear(64, 64), Head()

    def forward(self, x, y):
        return self.linear(x).relu(), self.head(y)

@lanewise.torch.gated(examples=lambda: [(torch.randn(8, 64), torch.randn(4096))])
def net():
    return Net()
"""


@pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")
def test_the_gate(tmp_path, monkeypatch, capsys):
    """The gate's process is forked here, since a new one would import PyTorch for each run."""
    monkeypatch.setattr(modules, "multiprocessing", Mock(get_context=lambda _: multiprocessing.get_context("fork")))
    monkeypatch.chdir(tmp_path)
    gate, arguments = Gate(capsys), ("model.py", "-t", V3, "-t", "cpu:aarch64")
    write("model.py", MODULE)
    gate.record(*arguments)
    recorded = json.loads(Path("lanewise-baseline.json").read_text())["files"]["model.py"]
    assert {"net", "net > head:tanh+mul", "net > linear:addmm+relu"} <= recorded.keys() and "model" not in sys.modules

    edited = MODULE.replace("self.linear", "self.dense").replace(".relu(),", ".relu(), torch.linalg.qr(x).R,")
    write("model.py", "# moved\n" + edited.replace("randn(4096)", "randn(4096).double()"))
    found = [each for each in gate.findings(*arguments, verdict=None) if each["target"] == V3]
    assert [(each["code"], each["line"]) for each in found] == [("fallback", 14), ("narrower", 6), ("improved", 6)]
