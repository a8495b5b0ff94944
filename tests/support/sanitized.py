"""Emulation with its checks on: in both orders, and under AddressSanitizer and UBSan in a process of their own."""

import os
import subprocess
import sys
from itertools import cycle
from pathlib import Path

from support.tools import need


def run_sanitized(*arguments):
    """Runs Python with the sanitizers' library preloaded."""
    library = subprocess.check_output([need("g++"), "-print-file-name=libasan.so"], text=True).strip()
    settings = {"LD_PRELOAD": library, "ASAN_OPTIONS": "detect_leaks=0", "PYTHONPATH": str(Path(__file__).parents[1])}
    return subprocess.run(
        [sys.executable, *map(str, arguments)], env=os.environ | settings, capture_output=True, text=True
    )


def check_sanitized(folder):
    """`folder` holds each result under the name that it has in `gpu_cases.PATHS`."""
    done = run_sanitized("-m", __name__, folder)
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr[-6000:]}"
    assert done.stdout.split() == sorted(path.name for path in folder.iterdir())


def in_both_orders(emulator):
    """The comparison makes each call twice: once with the threads in order, and once backwards."""
    orders = cycle(["forward", "backward"])

    def call(*args, **sizes):
        emulator.order = next(orders)
        emulator(*args, **sizes)

    return call


def emulated_both_ways(result):
    """A `load` for `agree`. Intel's source is built quickly, with a check of alignment that needs no library."""
    need("g++")
    flags = ["-O0", "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"] if result.backend == "intel" else []
    return in_both_orders(result.load(emulate=True, flags=flags))


def main(folder):
    from lanewise.gpu.emulation import SANITIZERS
    from lanewise.result import Result
    from lanewise.verify import Promise, verify
    from support.agree import assert_agreement, parsed
    from support.gpu_cases import PATHS

    for path in sorted(Path(folder).iterdir()):
        print(path.name, flush=True)
        case, result = PATHS[path.name], Result.read(path)
        kernel = in_both_orders(result.load(emulate=True, flags=("-O0", *SANITIZERS)))
        assert_agreement(list(verify(parsed(case.source), kernel, case.trials(), Promise.of(result.target))))


if __name__ == "__main__":
    main(sys.argv[1])
