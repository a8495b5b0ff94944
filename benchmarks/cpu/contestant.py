"""Runs a contestant in a process of its own, which is stopped between turns so that its threads cannot spin."""

import importlib
import multiprocessing
import os
import signal
import traceback
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.cpu.cases import CACHE
from benchmarks.cpu.problem import Missing, Problem
from lanewise.bench.timing import median_seconds

ENVIRONMENT = {
    # Peers that allocate their result pay no page faults for it.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 32),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
    "MALLOC_ARENA_MAX": "1",
    "NUMBA_CACHE_DIR": str(CACHE / "numba"),
    "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor"),
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "JAX_PLATFORMS": "cpu",
}


class Failure(Exception):
    """A contestant crashed, raised an error or gave a wrong result."""


def _serve(pipe: Connection, module: str, *options: object) -> None:
    prepared = None
    while True:
        question = pipe.recv()
        try:
            if isinstance(question, Path):
                problem = Problem.read(question)
                prepared = importlib.import_module(f"benchmarks.cpu.peers.with_{module}").prepare(problem, *options)
                if prepared:
                    problem.check(prepared.results())
                pipe.send(prepared is not None)
            else:
                assert prepared
                pipe.send(median_seconds(prepared.run, question, prepared.reset))
        except Missing as missing:
            pipe.send(missing)
        except ModuleNotFoundError as error:
            pipe.send(Missing(str(error.name).partition(".")[0]))
        except Exception:
            pipe.send(Failure(traceback.format_exc(limit=-3)))


class Contestant:
    serve = staticmethod(_serve)  # what its process runs
    environment: Mapping[str, str] = ENVIRONMENT

    def __init__(self, *arguments: object) -> None:
        self._arguments = arguments
        os.environ.update(self.environment)
        for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
            os.environ.pop(name, None)
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=self.serve, args=(other_end, *self._arguments))
        self._process.start()
        other_end.close()

    def prepare(self, problem: Path) -> bool:
        """Compiles the kernel and checks its result. False if this contestant has no such kernel.

        Raises Missing or Failure.
        """
        return bool(self.ask(problem))

    def time(self, duration: float) -> float:
        return float(self.ask(duration))

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def ask(self, question: object) -> Any:
        pid = self._process.pid
        assert pid is not None
        os.kill(pid, signal.SIGCONT)
        try:
            self._pipe.send(question)
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            self.close()
            status = self._process.exitcode
            self._start()
            raise Failure(f"its process ended with status {status}") from None
        os.kill(pid, signal.SIGSTOP)
        if isinstance(answer, Failure | Missing):
            raise answer
        return answer
