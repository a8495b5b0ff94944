"""Runs one compiler process, and holds it to the limits of time and memory."""

import ctypes
import json
import os
import selectors
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

import psutil

from lanewise import registry
from lanewise.errors import KilledError, check_not_killed
from lanewise.result import Result
from lanewise.store import encode
from lanewise_service.engine.confinement import launch
from lanewise_service.problems import Problem, past_limit, problem_of
from lanewise_service.settings import Settings
from lanewise_service.telemetry import COMPILE_SECONDS, COMPILES, WORKER_STARTS, event, log

_INHERITED = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")
_START_SECONDS = 120
_WATCH_SECONDS = 0.1
_PR_SET_DUMPABLE = 4


class Worker:
    """Its methods block, and only `kill` may be called while another is running."""

    def __init__(self, settings: Settings, warm: Sequence[str] = ("cpu",)) -> None:
        self._settings = settings
        self._compiles = 0
        self._received = bytearray()
        self._deadline = self._next_watch = self._next_tree_watch = 0.0
        self._scratch = tempfile.mkdtemp(prefix="lanewise-worker-")
        config = {
            "warm": warm,
            "scratch": self._scratch,
            "limits": vars(settings.limits),
            "seconds": settings.compile_seconds,
            "memory_bytes": settings.compile_memory_bytes,
        }
        command = [sys.executable, "-P", "-m", "lanewise_service.engine.child", json.dumps(config)]
        refusal, variables = launch.refusal(settings), [*registry.environment(), *settings.worker_environment]
        self.confinement_gaps = [refusal] if refusal else []  # whole once it is warm
        self._process = subprocess.Popen(
            command if refusal else launch.confined(command, settings, self._scratch, variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,  # with the service's own, it could empty the log or read the terminal
            env=_environment(self._scratch, variables, is_confined=not refusal),
            # A group of its own, to be killed whole. A session of its own would, on Linux, also undo its niceness.
            process_group=0,
        )
        assert self._process.stdin and self._process.stdout
        threading.Thread(target=_relay, args=(self._process.stderr,), daemon=True).start()
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._selector = selectors.PollSelector()
        self._selector.register(self._replies, selectors.EVENT_READ)
        self._usage = psutil.Process(self._process.pid)
        WORKER_STARTS.inc()

    def wait_until_warm(self) -> None:
        self._allow(_START_SECONDS)
        try:
            while "ready" not in (message := self._message()):
                self.confinement_gaps += message["gaps"]
        except Problem as problem:
            self.close()
            raise Problem(503, "not-ready", f"a worker could not start: {problem.detail}") from problem

    @property
    def is_spent(self) -> bool:
        """It has died, lost its folder to a cleaner of old files, or is due: LLVM leaks a little at each compile."""
        return (
            self._process.poll() is not None
            or not os.path.isdir(self._scratch)
            or self._compiles >= self._settings.worker_compiles
            or (self._compiles > 0 and self._resident_bytes(False) > self._settings.compile_memory_bytes / 2)
        )

    def compile(self, request: Mapping[str, Any]) -> Result:
        """Raises Problem. Only `worker-lost` is worth another try."""
        started, outcome, target = time.monotonic(), "ok", request["target"]
        backend = registry.backend_name(target) if isinstance(target, str) else "routed"
        try:
            return self._exchange(request)
        except Problem as problem:
            outcome = problem.code
            raise
        finally:
            seconds = time.monotonic() - started
            COMPILES.labels(backend, outcome).inc()
            COMPILE_SECONDS.labels(backend).observe(seconds)
            event("compile", target=target, outcome=outcome, ms=round(1000 * seconds, 1), worker=self._process.pid)

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        with suppress(BrokenPipeError):
            self._requests.close()
        self._replies.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _exchange(self, request: Mapping[str, Any]) -> Result:
        self._compiles += 1
        self._allow(self._settings.compile_seconds)
        try:
            with suppress(BrokenPipeError):  # the closed pipe is reported when the reply is read
                self._requests.write(encode(request) + b"\n")
                self._requests.flush()
            reply = self._message()
            if "result" in reply:
                return Result.from_json(reply["result"], lambda entry: self._take(entry["size"]))
            if "out_of_memory" in reply:
                raise self._out_of_memory()
        except BaseException:
            self.close()
            raise
        if reply["traceback"]:
            log.error("the compiler failed", extra={"fields": {"traceback": reply["traceback"]}})
        raise Problem.from_json(reply["problem"])

    def _allow(self, seconds: float) -> None:
        now = time.monotonic()
        self._deadline = now + seconds
        self._next_watch, self._next_tree_watch = now + _WATCH_SECONDS, now + 5 * _WATCH_SECONDS

    def _message(self) -> dict[str, Any]:
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            self._receive()
        return dict(json.loads(self._take(end + 1)))

    def _take(self, size: int) -> bytes:
        while len(self._received) < size:
            self._receive()
        taken = bytes(self._received[:size])
        del self._received[:size]
        return taken

    def _receive(self) -> None:
        while not self._selector.select(_WATCH_SECONDS):
            self._watch()
            if self._has_exited():  # a toolchain that it started may still hold the pipe
                raise self._crash()
        if not (chunk := os.read(self._replies.fileno(), 1 << 16)):
            raise self._crash()
        self._received += chunk
        self._watch()

    def _has_exited(self) -> bool:
        return bool(self._usage.status() == psutil.STATUS_ZOMBIE)

    def _watch(self) -> None:
        now = time.monotonic()
        if now > self._deadline:
            raise past_limit(422, "compile_seconds", self._settings.compile_seconds, "the compile took too long")
        if now < self._next_watch:
            return
        self._next_watch = now + _WATCH_SECONDS
        if whole_tree := now >= self._next_tree_watch:  # finding children reads every process, so it is done less
            self._next_tree_watch = now + 5 * _WATCH_SECONDS
        if self._resident_bytes(whole_tree) > self._settings.compile_memory_bytes:
            raise self._out_of_memory()

    def _resident_bytes(self, whole_tree: bool) -> int:
        total = 0
        with suppress(psutil.Error):
            for process in [self._usage, *(self._usage.children(recursive=True) if whole_tree else ())]:
                total += process.memory_info().rss
        return total

    def _out_of_memory(self) -> Problem:
        most = self._settings.compile_memory_bytes
        return past_limit(422, "compile_memory_bytes", most, "the compile needed too much memory")

    def _crash(self) -> Problem:
        # Its pipe closes just before it ends. It is not yet reaped, so that its id still names its group.
        patience = time.monotonic() + 1
        while not (ended := self._has_exited()) and time.monotonic() < patience:
            time.sleep(0.005)
        self.kill()
        code = self._process.wait()
        try:
            if ended:
                check_not_killed("the compiler's process", code)
        except KilledError as error:
            return problem_of(error)
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return Problem(500, "worker-crashed", f"the compiler's process ended ({how}); the request was not retried")


def hide_own_memory() -> None:
    """Keeps workers, which run as the same user, from reading this process's environment through /proc."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def log_confinement(gaps: Sequence[str]) -> None:
    for gap in gaps:
        log.warning("workers are not fully confined: %s", gap)
    if not gaps:
        log.info("workers are confined by Landlock and seccomp")


def _relay(pipe: IO[bytes]) -> None:
    """To the log, until the worker and its toolchains have ended."""
    with pipe:
        while chunk := os.read(pipe.fileno(), 1 << 16):
            with suppress(OSError):  # the log's disk may be full
                os.write(2, chunk)


def _environment(scratch: str, variables: Sequence[str], is_confined: bool) -> dict[str, str]:
    def inherited(names: Sequence[str]) -> dict[str, str]:
        return {name: os.environ[name] for name in names if name in os.environ}

    own = {"TMPDIR": scratch, "PYTHONUSERBASE": site.getuserbase(), "OPENBLAS_NUM_THREADS": "1"}
    home = {"HOME": scratch} if is_confined else {}  # for the tools that keep a cache there
    return inherited(_INHERITED) | home | inherited(variables) | own
