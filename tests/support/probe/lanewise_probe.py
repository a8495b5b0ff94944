"""Plugins that misbehave on request. They are installed for a process that has this folder on its path."""

import hashlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from lanewise.abi import Parameter
from lanewise.errors import CompileError, Diagnostic, ScheduleError
from lanewise.ir import printer
from lanewise.plugin import Artifact, Backend, DirectFrontend, DirectOutput, Output
from lanewise.routing.cost import GPU

HOG = "import time; kept = b'x' * (600 << 20); time.sleep(60)"


def content(symbol, size=64):
    return hashlib.shake_128(symbol.encode()).digest(size)


def wait_for(path):
    while not Path(path).exists():
        time.sleep(0.01)


def hang_in_toolchain(pid_file):
    child = subprocess.Popen(["sleep", "60"])
    Path(pid_file).write_text(str(child.pid))
    child.wait()


ACTS = {
    "crash": lambda _: os.abort(),
    "raise": lambda _: 1 / 0,
    "print": lambda text: os.write(1, text.encode()),
    "sleep": time.sleep,
    "wait_for": wait_for,
    "hang_in_toolchain": hang_in_toolchain,
    "hog": lambda _: exec(HOG),
    "hog_in_toolchain": lambda _: subprocess.run([sys.executable, "-c", HOG]),
    "allocate": bytearray,
}


class Probe(Backend):
    """`log` names a file that gets this process's id at each compile; `size` is the artifact's."""

    artifact_kinds = ("bytes", "environment")
    default_artifacts = ("bytes",)
    options = ("log", "size", *ACTS)
    environment = ("PROBE_SETTING",)

    def targets(self):
        return ("probe", "probe:other")

    def toolchain(self):
        return {"probe": os.environ.get("PROBE_SETTING", "1")}

    def compile(self, job):
        asked = job.options.extra
        if "log" in asked:
            with open(asked["log"], "a") as log:
                log.write(f"{os.getpid()}\n")
        for name in filter(asked.__contains__, ACTS):
            ACTS[name](asked[name])
        makers = {
            "bytes": lambda: content(job.symbol, asked.get("size", 64)),
            "environment": lambda: json.dumps(subprocess.check_output(["env"], text=True).splitlines()).encode(),
        }
        return Output(tuple(Artifact(kind, f"{job.symbol}.{kind}", makers[kind]()) for kind in job.emit))


class FakeGpu(Probe):
    artifact_kinds = ("bytes",)

    def targets(self):
        return ("fakegpu",)

    def estimate(self, job, workload):
        return GPU.seconds(workload)

    def compile(self, job):
        if any(str(buffer.dtype) == "f64" for buffer in job.program.kernel.buffers):
            raise CompileError(Diagnostic(1, 1, "unsupported-type", "this device has no f64"))
        return super().compile(job)


class Stepper(Backend):
    """Takes a schedule, in which only the step `stay` is legal."""

    artifact_kinds = default_artifacts = ("ir", "schedule")
    options = ("schedule",)

    def targets(self):
        return ("stepper",)

    def compile(self, job):
        for number, step in enumerate(job.options.schedule or (), 1):
            if step["step"] != "stay":
                raise ScheduleError(f"step {number} of the schedule is illegal")
        texts = {"ir": printer.kernel(job.program.kernel), "schedule": json.dumps(job.options.schedule)}
        return Output(tuple(Artifact(kind, f"{job.symbol}.{kind}", texts[kind].encode()) for kind in job.emit))


class Absent(Probe):
    def targets(self):
        return ("absent",)

    def unavailable(self):
        return "its toolchain is missing; run install-absent"


class Verbatim(DirectFrontend):
    backend = "probe"
    artifact_kinds = default_artifacts = ("copy",)

    def compile(self, job):
        output = Output((Artifact("copy", "copy.txt", job.source.encode()),))
        return DirectOutput("copied", "copied", (Parameter("x", "scalar", "f32"),), output)
