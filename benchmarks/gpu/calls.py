"""Times a call on the host, with new addresses each time, beside the array library's own call. See docs/cuda.md."""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from lanewise_cuda.loader import load

from benchmarks.gpu.__main__ import artifacts, device_name

ROUNDS, CALLS = 15, 200  # so few calls in a round that the driver's queue never fills
LENGTH, SIDE = 16384, 64

# Each kernel's scalars, the shapes of its arrays, and the nearest call of CuPy or PyTorch.
CASES: dict[str, tuple[Sequence[float], Sequence[tuple[int, ...]], Callable[..., Any]]] = {
    "saxpy": ([1.0], [(LENGTH,)] * 3, lambda xp, a, x, y, out: xp.add(x, y, out=out)),
    "dot": ([], [(LENGTH,), (LENGTH,), (1,)], lambda xp, x, y, out: xp.dot(x, y)),
    "matmul": ([], [(SIDE, SIDE)] * 3, lambda xp, a, b, out: xp.matmul(a, b, out=out)),
}


def microseconds(call: Callable[..., Any], calls: Sequence[Sequence[Any]], wait: Callable[[], None]) -> float:
    """The median over the rounds. No arguments come twice, and the device's own time is left out."""
    times = []
    for first in range(0, len(calls), CALLS):
        some = calls[first : first + CALLS]
        wait()
        start = time.perf_counter()
        for arguments in some:
            call(*arguments)
        times.append((time.perf_counter() - start) / len(some) * 1e6)
    return median(times)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu.calls", description=__doc__)
    parser.add_argument("--target", default="cuda:sm_90")
    parser.add_argument("--prebuilt", type=Path, metavar="FOLDER", help="use the artifacts there; build those it lacks")
    args, device = parser.parse_args(), device_name()
    results = {name: artifacts(name, args.target, args.prebuilt) for name in CASES if device or args.prebuilt}
    if not device:
        print("Nothing was timed: that needs a CUDA device, CuPy and PyTorch.")
        return 0
    import cupy
    import torch

    print(f"{device}\n\n| Kernel | Arrays | Lanewise, µs | The library's own, µs |\n|---|---|---|---|")
    for name, (scalars, shapes, peer) in CASES.items():
        kernel = load(results[name])
        for xp, convert in ((cupy, cupy.from_dlpack), (torch, torch.as_tensor)):
            blocks = [convert(torch.ones(ROUNDS * CALLS, *shape, device="cuda")) for shape in shapes]
            calls = [(*scalars, *arrays) for arrays in zip(*blocks, strict=True)]
            own = microseconds(kernel, calls, torch.cuda.synchronize)
            found = float(blocks[-1].min()), float(blocks[-1].max())
            theirs = microseconds(peer, [(xp, *arguments) for arguments in calls], torch.cuda.synchronize)
            if set(found) != {float(peer(xp, *calls[0]).max())}:
                raise ValueError(f"{name} gives a wrong result")
            print(f"| {name} | {xp.__name__} | {own:.1f} | {theirs:.1f} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
