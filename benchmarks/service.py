"""Measures the service on loopback: `python -m benchmarks.service [cached] [scaling] [memory]`. It needs wrk."""

import argparse
import itertools
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

import psutil

EXAMPLES = Path(__file__).parents[1] / "examples"
SAXPY, LAYER_NORM = ((EXAMPLES / name).read_text() for name in ("saxpy.lw", "layer_norm.lw"))
ROUNDS = 5
_serial = itertools.count()


class Service(NamedTuple):
    port: int
    process: psutil.Process
    folder: Path

    def call(self, method: str, path: str, body: object = None) -> Any:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, path, json.dumps(body) if body else None)
        reply = connection.getresponse()
        answer = json.load(reply)
        connection.close()
        if reply.status >= 300:
            raise RuntimeError(f"{path}: {answer}")
        return answer

    def compile_many(self, source: str, count: int, clients: int) -> float:
        """Compiles a second, each of a source that the cache has not seen."""
        started = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            bodies = ({"source": distinct(source)} for _ in range(count))
            if any(pool.map(lambda body: self.call("POST", "/v1/compile", body)["cached"], bodies)):
                raise RuntimeError("a compile came from the cache")
        return count / (time.perf_counter() - started)

    def load(self, path: str, connections: int, body: object = None) -> tuple[float, float]:
        """Requests a second, and the 99th percentile of their latency in milliseconds."""
        script = self.folder / "request.lua"
        post = f'wrk.method, wrk.body = "POST", [==[{json.dumps(body)}]==]\n' if body else ""
        script.write_text(post + 'done = function(_, latency) print("p99 " .. latency:percentile(99)) end')
        command = ["wrk", "-t1", f"-c{connections}", "-d2s", "-s", str(script), f"http://127.0.0.1:{self.port}{path}"]
        report = subprocess.check_output(command, text=True)
        if "Non-2xx" in report or "Socket errors" in report:
            raise RuntimeError(report)
        rate, p99 = re.findall(r"(?:Requests/sec:|p99) +([\d.]+)", report)
        return float(rate), float(p99) / 1000


def distinct(source: str) -> str:
    return re.sub(r"def (\w+)", rf"def \g<1>_{next(_serial)}", source)


@contextmanager
def serving(workers: int) -> Iterator[Service]:
    """A server with its default settings, request log included, and an empty cache."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        env = {name: value for name, value in os.environ.items() if not name.startswith("LANEWISE_")}
        command = [str(Path(sys.executable).with_name("lanewise")), "serve", f"--port={port}", f"--workers={workers}"]
        server = subprocess.Popen(command, env=env | {"LANEWISE_DATA_DIR": folder}, stderr=log)
        try:
            service = Service(port, psutil.Process(server.pid), Path(folder))
            for _ in range(600):
                with suppress(ConnectionError):
                    service.call("GET", "/healthz")
                    break
                time.sleep(0.1)
            yield service
        finally:
            server.terminate()
            server.wait()


def cached() -> bool:
    body = {"source": SAXPY}
    rows = []
    with serving(2) as service:
        service.call("POST", "/v1/compile", body)
        for _ in range(ROUNDS):
            health, hits = service.load("/healthz", 16)[0], service.load("/v1/compile", 16, body)[0]
            idle = service.load("/v1/compile", 1, body)[1]
            kernels = [{"source": distinct(LAYER_NORM)} for _ in range(300)]
            job = service.call("POST", "/v1/jobs", {"kernels": kernels})["url"]
            busy = service.load("/v1/compile", 1, body)[1]
            if not service.call("DELETE", job)["progress"]["cancelled"]:
                raise RuntimeError("the workers ran out of work")
            rows.append((health, hits, hits / health, idle, busy, busy / idle))
            time.sleep(1)
    health, hits, rate_ratio, idle, busy, latency_ratio = map(statistics.median, zip(*rows, strict=True))
    print(f"cached compiles: {hits:.0f}/s against {health:.0f}/s for /healthz: {rate_ratio:.2f}x (goal: 0.5x or more)")
    print(f"their p99: {busy:.2f} ms with busy workers, {idle:.2f} ms idle: {latency_ratio:.1f}x (goal: under 5x)")
    return bool(rate_ratio >= 0.5 and latency_ratio < 5)


def scaling() -> bool:
    with serving(1) as single, serving(2) as double:
        rates = [[service.compile_many(LAYER_NORM, 50, 4) for service in (single, double)] for _ in range(ROUNDS)]
    one, two = map(statistics.median, zip(*rates, strict=True))
    ratio = statistics.median(pair[1] / pair[0] for pair in rates)
    print(f"uncached compiles: {two:.1f}/s with two workers, {one:.1f}/s with one: {ratio:.2f}x (goal: 1.6x or more)")
    return bool(ratio >= 1.6)


def memory() -> bool:
    """The peak of each thousand compiles, which spans one life of each worker."""
    peaks = []
    with serving(2) as service:
        for thousand in range(1, 6):
            samples = []
            for _ in range(20):
                service.compile_many(SAXPY, 50, 4)
                samples.append((_megabytes(service.process), sum(map(_megabytes, service.process.children()))))
            api, workers = map(max, zip(*samples, strict=True))
            peaks.append(api + workers)
            print(
                f"up to {thousand},000 compiles: the API process {api:.0f} MB, its workers {workers:.0f} MB", flush=True
            )
    print(f"memory: {peaks[-1] / peaks[0]:.2f}x in the last thousand against the first (goal: under 1.1x)")
    return bool(peaks[-1] < 1.1 * peaks[0])


def _megabytes(process: psutil.Process) -> float:
    with suppress(psutil.NoSuchProcess):
        return process.memory_info().rss / 1e6
    return 0


def main() -> None:
    parts = {part.__name__: part for part in (cached, scaling, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    chosen = parser.parse_args().parts or list(parts)
    if not set(chosen) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    met = [parts[name]() for name in chosen]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
