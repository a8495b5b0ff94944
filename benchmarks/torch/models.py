"""The models and their inputs. The named ones need `transformers` and `timm`; the others have random weights."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Case:
    model: nn.Module
    inputs: tuple[Tensor, ...] = ()
    named: dict[str, Any] = field(default_factory=dict)

    def reset(self) -> None:
        """Comes before each run, and is not timed."""

    def run(self, model: Callable[..., Any]) -> Tensor:
        with torch.no_grad():
            result = model(*self.inputs, **self.named)
        return result if isinstance(result, Tensor) else result[0]

    def widen(self) -> None:
        self.model.double()
        self.inputs = tuple(each.double() if each.is_floating_point() else each for each in self.inputs)


class Decoding(Case):
    """Eight tokens, one at a time, after a prompt. The cache grows, so its length is dynamic."""

    prompt = None

    def reset(self) -> None:
        with torch.no_grad():
            self.prompt = self.prompt or self.model(self.inputs[0][:, :-8]).past_key_values
        self.cache = copy.deepcopy(self.prompt)

    def run(self, model: Callable[..., Any]) -> Tensor:
        tokens = [each.clone() for each in self.inputs[0][:, -8:].split(1, dim=1)]
        with torch.no_grad():
            return torch.cat([model(input_ids=token, past_key_values=self.cache).logits for token in tokens])


class Training(Case):
    """Forward and backward. The result is the first weight's gradient."""

    def reset(self) -> None:
        self.model.zero_grad()

    def run(self, model: Callable[..., Any]) -> Tensor:
        model(*self.inputs).square().mean().backward()
        return next(self.model.parameters()).grad


def _tokens(*shape: int) -> Tensor:
    return torch.randint(1000, 20000, shape)


def _language_model(name: str) -> nn.Module:
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def _prompt(name: str) -> Case:
    return Case(_language_model(name), (), {"input_ids": _tokens(1, 128), "use_cache": False})


def _minilm() -> Case:
    from transformers import AutoModel

    model = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return Case(model, (), {"input_ids": _tokens(8, 64), "attention_mask": torch.ones(8, 64, dtype=torch.long)})


def _resnet() -> Case:
    import timm

    return Case(timm.create_model("resnet18.a1_in1k", pretrained=True), (torch.randn(1, 3, 224, 224),))


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Permute(nn.Module):
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(self.axes)


def _mlp(width: int, hidden: int) -> list[nn.Module]:
    return [nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)]


def _mobilenet() -> Case:
    def convolution(before: int, after: int, size: int = 1, stride: int = 1, groups: int = 1) -> list[nn.Module]:
        return [nn.Conv2d(before, after, size, stride, size // 2, groups=groups, bias=False), nn.BatchNorm2d(after)]

    def block(before: int, after: int) -> nn.Module:
        wide = 6 * before
        layers = [*convolution(before, wide), nn.ReLU6(), *convolution(wide, wide, 3, 1 + (before != after), wide)]
        return (Residual if before == after else nn.Sequential)(*layers, nn.ReLU6(), *convolution(wide, after))

    blocks = map(block, widths := [16, 24, 24, 32, 32, 64, 64, 160, 160], widths[1:])
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(160, 1000)
    return Case(
        nn.Sequential(*convolution(3, 16, 3, 2), nn.Hardswish(), *blocks, *head), (torch.randn(1, 3, 224, 224),)
    )


def _convnext() -> Case:
    def block(width: int) -> nn.Module:
        mixing = nn.Conv2d(width, width, 7, padding=3, groups=width)
        return Residual(mixing, Permute(0, 2, 3, 1), nn.LayerNorm(width), *_mlp(width, 4 * width), Permute(0, 3, 1, 2))

    layers = nn.Conv2d(3, 96, 4, 4), block(96), block(96), nn.Conv2d(96, 192, 2, 2), block(192), block(192)
    return Case(nn.Sequential(*layers), (torch.randn(1, 3, 224, 224),))


def _audio() -> Case:
    dilated = (Residual(nn.Conv1d(128, 128, 3, padding=d, dilation=d), nn.GELU()) for d in (1, 2, 4))
    layers = nn.Conv1d(1, 64, 10, 5), nn.GELU(), nn.Conv1d(64, 128, 5, 2), nn.BatchNorm1d(128), nn.ReLU(), *dilated
    return Case(nn.Sequential(*layers, nn.MaxPool1d(2), nn.Conv1d(128, 32, 1)), (torch.randn(2, 1, 16000),))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def stage(before: int, after: int, stride: int = 1) -> list[nn.Module]:
            return [nn.Conv2d(before, after, 3, stride, 1), nn.GroupNorm(8, after), nn.SiLU()]

        self.first = nn.Sequential(*stage(3, 32), *stage(32, 32))
        self.down = nn.Sequential(*stage(32, 64, 2), *stage(64, 64))
        self.bottom = nn.Sequential(nn.MaxPool2d(2), *stage(64, 128), nn.Upsample(scale_factor=2))
        self.up = nn.Sequential(*stage(192, 64), nn.Upsample(scale_factor=2, mode="bilinear"))
        self.last = nn.Sequential(*stage(96, 32), nn.Conv2d(32, 3, 3, padding=1))

    def forward(self, x: Tensor) -> Tensor:
        fine = self.first(x)
        coarse = self.down(fine)
        return self.last(torch.cat([self.up(torch.cat([self.bottom(coarse), coarse], 1)), fine], 1))


def _mixer() -> Case:
    def block() -> nn.Module:
        tokens = Residual(nn.LayerNorm(256), Permute(0, 2, 1), *_mlp(196, 128), Permute(0, 2, 1))
        return nn.Sequential(tokens, Residual(nn.LayerNorm(256), *_mlp(256, 1024)))

    patches = nn.Conv2d(3, 256, 16, 16), nn.Flatten(2), Permute(0, 2, 1)
    return Case(nn.Sequential(*patches, block(), block(), block()), (torch.randn(2, 3, 224, 224),))


class Recommender(nn.Module):
    """As DLRM: tables, the products of each pair of features, and two perceptrons."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(20000, 64) for _ in range(8))
        self.bottom = nn.Sequential(nn.Linear(13, 256), nn.ReLU(), nn.Linear(256, 64), nn.ReLU())
        self.top = nn.Sequential(nn.Linear(100, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 1))

    def forward(self, dense: Tensor, sparse: Tensor) -> Tensor:
        x = self.bottom(dense)
        features = torch.stack([x, *(table(sparse[at]).sum(1) for at, table in enumerate(self.tables))], 1)
        rows, columns = torch.tril_indices(9, 9, -1)
        return F.sigmoid(self.top(torch.cat([x, (features @ features.mT)[:, rows, columns]], 1)))


def _perceptron(kind: type[Case], dtype: torch.dtype) -> Case:
    model = nn.Sequential(*(Residual(nn.LayerNorm(384), *_mlp(384, 1536)) for _ in range(2)))
    return kind(model.to(dtype), (torch.randn(256, 384, dtype=dtype),))


NAMED: dict[str, Callable[[], Case]] = {
    "minilm": _minilm,
    "distilgpt2": partial(_prompt, "distilbert/distilgpt2"),
    "smollm2": partial(_prompt, SMOL),
    "smollm2-decode": lambda: Decoding(_language_model(SMOL), (_tokens(1, 136),)),
    "resnet18": _resnet,
}
OTHERS: dict[str, Callable[[], Case]] = {
    "mobilenet": _mobilenet,
    "convnext": _convnext,
    "conv1d": _audio,
    "unet": lambda: Case(UNet(), (torch.randn(1, 3, 96, 96),)),
    "mixer": _mixer,
    "dlrm": lambda: Case(Recommender(), (torch.randn(512, 13), _tokens(8, 512, 10))),
    "mlp-bf16": partial(_perceptron, Case, torch.bfloat16),
    "mlp-training": partial(_perceptron, Training, torch.float32),
}
SETS = {"named": NAMED, "others": OTHERS}


def load(name: str) -> Case:
    torch.manual_seed(0)
    case = (NAMED | OTHERS)[name]()
    case.model.eval()
    return case
