"""Fuzzes an input of `lanewise.compile`: `PYTHONPATH=tests python tools/fuzz.py {llvm,schedule} [--seconds 600]`.

Each case is a mutation of a valid input, and must give a result or a clear error. The cases run in a child process, so
that a crash or a hang is a finding too. `--case N` prints one case and runs it here. It exits with 1 on any finding.
"""

import argparse
import json
import multiprocessing
import os
import random
import signal
import sys
import traceback
import warnings
from collections import Counter
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

import lanewise

MOST_SECONDS = 20  # of CPU time, for one case


def request_of(kind: str, case: int) -> dict[str, Any]:
    return dict(import_module(f"support.fuzzing.{kind}").request(random.Random(case)))


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def outcome_of(request: dict[str, Any]) -> tuple[str, bool]:
    """What happened, and whether that is a finding."""
    try:
        lanewise.compile(**request, cache=False)
    except lanewise.CompileError as error:
        first = error.diagnostics[0]
        is_placed = 1 <= first.line <= len(request["source"].splitlines()) + 2 and first.column >= 1
        if first.code == "llvm-failed":  # clear enough, but it may be about IR that Lanewise wrote
            return f"llvm-failed: {first.message:.150}", False
        return (first.code, False) if is_placed else (f"{first.code} at no place", True)
    except lanewise.RequestError as error:
        return type(error).__name__, False
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} in {frame.name} ({os.path.basename(frame.filename)}:{frame.lineno})", True
    return "result", False


def work(kind: str, first: int, parent: Connection) -> None:
    warnings.simplefilter("ignore")
    for case in range(first, sys.maxsize):
        request, start = request_of(kind, case), cpu_seconds()
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)  # its signal ends the process, also inside native code
        outcome, is_finding = outcome_of(request)
        signal.setitimer(signal.ITIMER_PROF, 0)
        seconds = cpu_seconds() - start
        parent.send(("too slow", True, seconds) if seconds > MOST_SECONDS else (outcome, is_finding, seconds))


def fuzz(kind: str, case: int, seconds: float) -> bool:
    context, counts, findings = multiprocessing.get_context("spawn"), Counter[str](), 0
    while seconds > 0:
        ours, theirs = context.Pipe(duplex=False)
        (child := context.Process(target=work, args=(kind, case, theirs))).start()
        theirs.close()
        while seconds > 0 and not ours.closed:
            try:
                outcome, is_finding, taken = ours.recv()
            except EOFError:
                child.join()
                ours.close()
                is_slow = child.exitcode == -signal.SIGPROF
                outcome, is_finding = "too slow" if is_slow else f"exit status {child.exitcode}", True
                taken = MOST_SECONDS if is_slow else 1
            if outcome not in counts or is_finding:
                print(f"case {case}: {'FINDING: ' if is_finding else ''}{outcome}", flush=True)
            counts[outcome] += 1
            case, seconds, findings = case + 1, seconds - taken, findings + is_finding
        child.kill()
        child.join()
    print(*(f"{count:6} {outcome}" for outcome, count in counts.most_common()), sep="\n")
    print(f"{counts.total()} cases, {findings} findings")
    return not findings


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("llvm", "schedule"))
    parser.add_argument("--seconds", type=float, default=600, help="CPU time to spend compiling")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--case", type=int)
    arguments = parser.parse_args()
    if arguments.case is None:
        sys.exit(not fuzz(arguments.kind, arguments.first, arguments.seconds))
    shown = request_of(arguments.kind, arguments.case)
    print(shown["source"], json.dumps({name: value for name, value in shown.items() if name != "source"}), sep="\n")
    lanewise.compile(**shown, cache=False)
