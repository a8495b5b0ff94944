"""One model in one way of running it, in a process of its own."""

import os
import re
import time
import traceback
from collections.abc import Mapping
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from types import MappingProxyType
from typing import Any

import torch
import torch._inductor.config
from benchmarks.cpu.contestant import Contestant, Failure
from benchmarks.torch import models
from lanewise.bench.timing import median_seconds


class Runner:
    """Its methods are the questions that a contestant answers."""

    def __init__(self, name: str, way: str) -> None:
        self.case = models.load(name)
        self.model: Any = self.case.model
        if way == "f64":
            self.case.widen()
        elif way != "eager":
            self.model = torch.compile(self.model, backend=_backend(way))

    def loaded(self) -> None:
        pass

    def first_call(self) -> float:
        self.case.reset()
        start = time.perf_counter()
        self.case.run(self.model)
        return time.perf_counter() - start

    def result(self) -> Any:
        self.case.reset()
        return self.case.run(self.model).double().numpy()

    def seconds(self, duration: float) -> float:
        return median_seconds(lambda: self.case.run(self.model), duration, self.case.reset)

    def peak_bytes(self) -> int:
        """Resident, during calls that compile nothing."""
        Path("/proc/self/clear_refs").write_text("5")
        self.seconds(0.1)
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10

    def packed_bytes(self) -> int:
        from lanewise.torch.execution.weights import SHARED

        return sum(each.nbytes for each in SHARED.values())

    def share_in_operators(self) -> float:
        self.case.reset()
        with torch.profiler.profile() as profile, torch.profiler.record_function("whole"):
            self.case.run(self.model)
        events = profile.key_averages()
        whole = next(each.cpu_time_total for each in events if each.key == "whole")
        return sum(each.self_cpu_time_total for each in events if each.key.startswith("aten::")) / whole


def _backend(way: str) -> Any:
    """Imported only here, so that it adds nothing to a peer's memory."""
    return import_module("lanewise.torch").backend if way == "lanewise" else way


def _serve(pipe: Connection, name: str, way: str, caches: Path) -> None:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(caches / "inductor")
    os.environ["LANEWISE_DATA_DIR"] = str(caches / "lanewise")
    runner = None
    while True:
        method, *arguments = pipe.recv()
        try:
            runner = runner or Runner(name, way)
            with torch._inductor.config.patch(freezing=way == "inductor"):
                pipe.send(getattr(runner, method)(*arguments))
        except Exception:
            pipe.send(Failure(traceback.format_exc(limit=-3)))


class ModelContestant(Contestant):
    serve = staticmethod(_serve)
    environment: Mapping[str, str] = MappingProxyType({})  # the allocator is as users have it
