"""Races the CUDA back end against PyTorch, Inductor and a device-to-device copy. See docs/cuda.md."""

import argparse
import sys
from pathlib import Path

from lanewise_cuda.loader import load

import lanewise
from benchmarks.gpu.kernels import KERNELS
from lanewise.result import Result

PEERS = ("eager", "inductor")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("-k", "--kernels", nargs="+", choices=KERNELS, default=list(KERNELS), metavar="KERNEL")
    parser.add_argument("-p", "--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--target", default="cuda:sm_90")
    parser.add_argument("--prebuilt", type=Path, metavar="FOLDER", help="use the artifacts there; build those it lacks")
    return parser.parse_args()


def artifacts(name: str, target: str, store: Path | None) -> Result:
    folder = store and store / f"{name}-{target.partition(':')[2]}"
    if folder and folder.exists():
        return Result.read(folder)
    result = lanewise.compile(KERNELS[name].source, target=target, emit=["cubin", "launch"], cache=False)
    if folder:
        result.save(folder)
    return result


def device_name() -> str | None:
    try:
        import cupy  # noqa: F401
        import torch
    except ImportError:
        return None
    return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}" if torch.cuda.is_available() else None


def main() -> int:
    args, device = arguments(), device_name()
    results = {name: artifacts(name, args.target, args.prebuilt) for name in args.kernels if device or args.prebuilt}
    if not device:
        print("Nothing was timed: that needs a CUDA device, CuPy and PyTorch.")
        return 0
    from benchmarks.gpu.race import race

    columns = ["Kernel", "Lanewise, ms", "GB/s", "Share of copy", *(f"{peer} ÷ Lanewise" for peer in args.peers)]
    print(f"{device}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for name, result in results.items():
        times = race(name, {"Lanewise": load(result)}, args.peers)
        own = times["Lanewise"]
        moved = [f"{times['bytes'] / own / 1e6:.0f}", f"{times['copy'] / own:.0%}"] if "copy" in times else ["", ""]
        print(
            f"| {' | '.join([name, f'{own:.3f}', *moved, *(f'{times[peer] / own:.2f}' for peer in args.peers)])} |",
            flush=True,
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
