"""Writes the models in tests/mlir/models again: each as MLIR, with an input and PyTorch's output for it.

It needs torch-mlir, and for the routes through IREE, iree-turbine with `iree-compile` on the PATH.
"""

import json
import subprocess
from pathlib import Path

import torch
from iree.turbine import aot
from torch import nn
from torch_mlir import fx

FOLDER = Path(__file__).parents[1] / "tests" / "mlir" / "models"
IREE = ["iree-compile", "--compile-to=input", "--iree-torch-emit-async-entry-points=false", "-"]


class Attention(nn.Module):
    def __init__(self, length, width, heads):
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.inward, self.outward = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.register_buffer("future", torch.ones(length, length).triu(1).bool())

    def forward(self, x):
        q, k, v = (
            each.unflatten(-1, (self.heads, -1)).transpose(1, 2) for each in self.inward(self.norm(x)).chunk(3, -1)
        )
        weights = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(self.future, -torch.inf).softmax(-1)
        return x + self.outward((weights @ v).transpose(1, 2).flatten(2))


def convolutions():
    norm = nn.BatchNorm2d(4)
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1), norm, nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 3)
    )


def torch_mlir(model, x, output_type="linalg-on-tensors", **options):
    return str(fx.export_and_import(model, x, output_type=output_type, **options))


def through_iree(text):
    return subprocess.run(IREE, input=text, capture_output=True, text=True, check=True).stdout


def main():
    torch.manual_seed(0)
    mlp = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 3), nn.LogSoftmax(1))
    batch = ({0: torch.export.Dim("batch")},)
    cases = {
        "linear": (nn.Linear(4, 4), (2, 4), torch_mlir),
        "mlp": (mlp, (5, 8), lambda *given: torch_mlir(*given, dynamic_shapes=batch)),
        "convolutions": (convolutions(), (1, 2, 6, 6), torch_mlir),
        "attention": (Attention(5, 8, 2), (2, 5, 8), torch_mlir),
        "stablehlo": (nn.Linear(4, 4), (2, 4), lambda *given: through_iree(torch_mlir(*given, "stablehlo"))),
        # Large enough that iree-turbine makes a global of the weights.
        "turbine": (nn.Linear(48, 24), (1, 48), lambda *given: through_iree(str(aot.export(*given).mlir_module))),
    }
    for name, (model, shape, export) in cases.items():
        x = torch.randint(-16, 17, shape) / 8
        (FOLDER / f"{name}.mlir").write_text(export(model.eval(), x).rstrip() + "\n")
        (FOLDER / f"{name}.json").write_text(json.dumps({"input": x.tolist(), "output": model(x).tolist()}) + "\n")


if __name__ == "__main__":
    main()
