"""The compiler process: the only place where a request's source is parsed.

A message is a line of JSON. A result's line is followed by its artifacts' bytes. Nothing is pickled, so a
subverted compiler cannot make the service run code.
"""

import json
import math
import os
import queue
import resource
import shutil
import signal
import sys
import threading
import traceback
from contextlib import suppress
from typing import Any, BinaryIO

from lanewise import pipeline, registry
from lanewise.limits import Limits
from lanewise.request import prepare
from lanewise.store import encode
from lanewise_service.problems import problem_of

_WARM_UP = "def warm(x: f32[N], y: f32[N]):\n    for i in range(N):\n        y[i] = exp(x[i])\n"


def main() -> None:
    config = json.loads(sys.argv[1])
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # so that it ends as one that was killed, with no traceback
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a toolchain prints goes to the log, not into a reply
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.dup(0), requests, config["scratch"]), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _limit(config["memory_bytes"])
    for backend in config["warm"]:
        with suppress(Exception):  # a back end that cannot compile says so to the request that needs it
            pipeline.run(prepare(_WARM_UP, target=registry.backend(backend).targets()[0]))
    _send(replies, {"ready": True})
    while True:
        request = json.loads(requests.get())
        signal.alarm(math.ceil(config["seconds"]) + 5)  # ends a hang that outlives the service
        _answer(replies, request, Limits(**config["limits"]))
        signal.alarm(0)


def _listen(pipe: int, requests: "queue.SimpleQueue[bytes]", scratch: str) -> None:
    """The pipe closes when the service ends, however it ends; this process and its toolchains follow."""
    for line in os.fdopen(pipe, "rb"):
        requests.put(line)
    shutil.rmtree(scratch, ignore_errors=True)  # a confined one can only empty it
    os.killpg(0, signal.SIGKILL)


def _limit(memory_bytes: int) -> None:
    os.nice(5)  # answers from the cache go first; much lower, and compiles would time out on a busy machine
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The service watches the resident size. This stops an allocation that is too quick for it, and leaves room for
    # the memory that libraries reserve and never touch.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (2 * memory_bytes + (1 << 30),) * 2)


def _answer(replies: BinaryIO, request: dict[str, Any], limits: Limits) -> None:
    try:
        result = pipeline.run(prepare(**request, limits=limits))
        _send(replies, {"result": result.to_json()}, *(artifact.content for artifact in result.artifacts))
    except MemoryError:
        _send(replies, {"out_of_memory": True})
    except Exception as error:
        problem = problem_of(error)
        _send(replies, {"problem": problem.to_json(), "traceback": problem.status >= 500 and traceback.format_exc()})


def _send(replies: BinaryIO, message: dict[str, Any], *blobs: bytes) -> None:
    replies.writelines([encode(message), b"\n", *blobs])
    replies.flush()


if __name__ == "__main__":
    main()
