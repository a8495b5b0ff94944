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
    missing = []
    with suppress(StoreError):
        missing = [request for request in requests if not shared_store().get(request.key)]
    helpers = min(processes, len(missing) // _LEAST_SHARE) - 1
    with ExitStack() as running:
        for at in range(helpers):
            file = running.enter_context(tempfile.TemporaryFile("w+"))
            json.dump([request.to_json() for request in missing[::-1][at::helpers]], file)
            file.seek(0)
            # Not multiprocessing: that would run the user's main module again, or fork a process that has threads.
            command = [sys.executable, "-P", "-m", __name__]
            helper = running.enter_context(subprocess.Popen(command, stdin=file, stderr=subprocess.DEVNULL))
            running.callback(helper.kill)
        return [result_of(request) for request in requests]


if __name__ == "__main__":
    for fields in json.load(sys.stdin):
        result_of(prepare(**fields))
