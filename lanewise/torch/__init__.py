"""`torch.compile(model, backend="lanewise")`. See docs/torch.md. Nothing else in Lanewise imports PyTorch."""

from collections.abc import Callable
from typing import Any

import torch

from lanewise.torch.dynamo import Backend, recording
from lanewise.torch.examples import gated
from lanewise.torch.report import Report

__all__ = ["Backend", "Report", "backend", "explain", "gated", "recording"]

backend = Backend()


def explain(model: Callable[..., Any], /, *args: Any, **named: Any) -> Report:
    """Makes the call, and reports on what ran. A model that is not compiled yet is compiled for just these shapes."""
    if not (hasattr(model, "_torchdynamo_orig_callable") or getattr(model, "_compiled_call_impl", None)):
        model = torch.compile(model, backend=backend, dynamic=False, isolate_recompiles=True)
    with recording() as report:
        model(*args, **named)
    return report
