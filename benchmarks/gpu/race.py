"""Times one kernel against its peers, after checking its result against PyTorch in f64."""

from collections.abc import Callable, Collection
from functools import partial
from statistics import median
from typing import Any

import torch

from benchmarks.gpu.cases import INPUTS, eager, exact, for_inductor, normal
from benchmarks.gpu.kernels import KERNELS

ROUNDS, CALLS = 5, 10


def milliseconds(contestants: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """Each one's median over the rounds, in which they take turns. A turn is several calls between two events."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(ROUNDS):
        for name, run in contestants.items():
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            run()  # untimed; it also keeps the device busy while the timed calls are queued
            start.record()
            for _ in range(CALLS):
                run()
            end.record()
            end.synchronize()
            times[name].append(start.elapsed_time(end) / CALLS)
    return {name: median(each) for name, each in times.items()}


def race(name: str, kernels: dict[str, Callable[..., None]], peers: Collection[str]) -> dict[str, float]:
    """Milliseconds by contestant. `copy` is a device-to-device copy that moves as many bytes as the kernel must."""
    function, tolerance = eager(name), KERNELS[name].tolerance
    torch.manual_seed(0)
    inputs = INPUTS[name]()
    wanted = _outputs(exact(name, inputs))
    outputs = [torch.empty_like(x) for x in _outputs(function(*inputs))]
    for label, kernel in kernels.items():
        for output in outputs:
            output.fill_(-1)
        kernel(*inputs, *outputs)
        for found, right in zip(outputs, wanted, strict=True):
            size = right.double().abs()
            if not ((found - right).abs() <= tolerance * (size + size.mean())).all():
                raise ValueError(f"{label} gives a wrong result for {name}")
    del wanted

    source = normal(sum(x.nbytes for x in (*inputs, *outputs) if torch.is_tensor(x)) // 8)
    contestants = {label: partial(kernel, *inputs, *outputs) for label, kernel in kernels.items()}
    if KERNELS[name].streams:
        contestants["copy"] = partial(torch.empty_like(source).copy_, source)
    if "eager" in peers:
        contestants["eager"] = partial(function, *inputs)
    if "inductor" in peers:
        contestants["inductor"] = partial(torch.compile(for_inductor(name), dynamic=False), *inputs)
    return milliseconds(contestants) | {"bytes": 2 * source.nbytes}


def _outputs(value: Any) -> tuple[torch.Tensor, ...]:
    return tuple(map(torch.atleast_1d, value if isinstance(value, tuple) else (value,)))
