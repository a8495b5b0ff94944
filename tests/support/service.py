"""Runs `lanewise` commands and servers as a user would: as processes, on loopback."""

import hashlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
LANEWISE = str(Path(sys.executable).with_name("lanewise"))
PROBE = Path(__file__).with_name("probe")
WITH_PROBE = {
    "PYTHONPATH": os.pathsep.join(filter(None, [str(PROBE), os.environ.get("PYTHONPATH")])),
    "LANEWISE_WORKER_WRITABLE": tempfile.gettempdir(),  # for the probe's logs
}


def kernel(name="scale"):
    return f"def {name}(x: f32[N], y: f32[N]):\n    for i in range(N):\n        y[i] = 2 * x[i]\n"


def probe_bytes(name, size=64):
    """What the probe back end makes of `kernel(name)`."""
    return hashlib.shake_128(name.encode()).digest(size)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(check, seconds=90):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"not true within {seconds} s"
        time.sleep(0.03)
    return value


def run_cli(*arguments, env=None, cwd=None):
    command = [LANEWISE, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | (env or {}), cwd=cwd, capture_output=True, text=True, timeout=120)


def variables(settings):
    return {f"LANEWISE_{name.upper()}": str(value) for name, value in settings.items()}


class Process:
    """A program that logs to a file, and can be killed and started again."""

    def __init__(self, command, log, env=None):
        self.command, self.log, self.env = [str(word) for word in command], log, os.environ | (env or {})

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, env=self.env, stdout=log, stderr=log, cwd=self.log.parent)
        try:
            eventually(self._has_started)
        except BaseException:
            self.kill()
            raise
        return self

    def is_up(self):
        return True

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def _has_started(self):
        assert self.process.poll() is None, self.log.read_text()[-3000:]
        return self.is_up()


class Server(Process):
    """`with Server(tmp_path, workers=2) as server: server.http.get("/healthz")`. Keywords are settings."""

    def __init__(self, folder, env=None, launcher=(), **settings):
        self.port = free_port()
        self.url, self.data = f"http://127.0.0.1:{self.port}", folder / "data"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        env = variables({"data_dir": self.data, "workers": 1} | settings) | (env or {})
        super().__init__([*launcher, LANEWISE, "serve", "--port", self.port], folder / f"server-{self.port}.log", env)

    def __exit__(self, *_):
        self.http.close()
        self.stop()

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").status_code == 200

    def compile(self, source, **fields):
        return self.http.post("/v1/compile", json={"source": source, **fields})

    def probe(self, name, **options):
        return self.compile(kernel(name), target="probe", options=options)

    def artifact(self, answer, kind):
        (entry,) = (entry for entry in answer["artifacts"] if entry["kind"] == kind)
        return self.http.get(entry["url"]).raise_for_status().content

    def submit(self, names, targets=("probe",), **options):
        """Starts a job on `kernel(name)` for each name, and returns its URL."""
        kernels = [{"name": name, "source": kernel(name)} for name in names]
        reply = self.http.post("/v1/jobs", json={"kernels": kernels, "targets": targets, "options": options})
        assert reply.status_code == 202, reply.text
        return reply.headers["location"]

    def finished(self, url):
        eventually(lambda: self.http.get(url, params={"limit": 0}).json().get("state") in ("done", "cancelled"))
        return self.http.get(url).json()

    def metric(self, name):
        lines = self.http.get("/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))


def problem(reply, status, code):
    """Asserts that a reply is this problem, and returns its body."""
    assert (reply.status_code, reply.json().get("code")) == (status, code), reply.text[:500]
    assert reply.headers["content-type"] == "application/problem+json"
    return reply.json()
