"""Compiles many requests on several cores. Run as a program, it compiles those on its standard input into the cache."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from lanewise.api import result_of
from lanewise.request import Request, prepare
from lanewise.result import Result
from lanewise.store import StoreError, shared_store

_LEAST_SHARE = 8  # starting a process takes as long as several compiles


def results_of(requests: Sequence[Request], processes: int) -> list[Result]:
    """Other processes work backwards from the end of the list, so this one finds their results in the cache."""
    cached: list[Result | None] = [None] * len(requests)
    missing = []
    with suppress(StoreError):
        cached = [shared_store().get(request.key) for request in requests]
        missing = [request for request, result in zip(requests, cached, strict=True) if not result]
    count = min(processes, len(missing) // _LEAST_SHARE) - 1
    with ExitStack() as running:
        with suppress(OSError):  # then this process does it all
            for at in range(count):
                running.callback(running.enter_context(_started(missing[::-1][at::count])).kill)
        return [result or result_of(request) for request, result in zip(requests, cached, strict=True)]


def _started(requests: Sequence[Request]) -> subprocess.Popen[bytes]:
    """Not by multiprocessing: that would run the user's main module again, or fork a process that has threads."""
    with tempfile.TemporaryFile("w+") as file:
        json.dump([request.to_json() for request in requests], file)
        file.seek(0)
        return subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=file, stderr=subprocess.DEVNULL)


if __name__ == "__main__":
    for fields in json.load(sys.stdin):
        result_of(prepare(**fields))
