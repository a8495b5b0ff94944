"""Has another process read MLIR, since MLIR aborts on some malformed text. That process lasts as long as this one."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from lanewise.errors import check_not_killed
from lanewise.forks import delaying_forks
from lanewise.ir import Kernel
from lanewise.limits import Limits

_lock = threading.Lock()
_readers: dict[int, subprocess.Popen[bytes]] = {}  # by the process that started each, since a fork needs its own


def read(text: str, entry: str | None, limits: Limits) -> Kernel:
    with delaying_forks(), _lock:
        reader = _running()
        assert reader.stdin and reader.stdout
        try:
            pickle.dump((text, entry, limits), reader.stdin)
            reader.stdin.flush()
            answer: Kernel | Exception = pickle.load(reader.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            _stop()
            check_not_killed("the process that reads MLIR", reader.returncode or -signal.SIGTERM)  # at which it gives 0
            raise RuntimeError(f"the process that reads MLIR ended with status {reader.returncode}") from None
        except BaseException:  # or the next request would get this one's answer
            _stop()
            raise
    if isinstance(answer, Exception):
        raise answer
    return answer


def _running() -> subprocess.Popen[bytes]:
    if (reader := _readers.get(os.getpid())) and reader.poll() is None:
        return reader
    _stop()
    # It forks, so NumPy must start no threads in it.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-m", "lanewise_mlir.frontend"]
    _readers[os.getpid()] = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    return _readers[os.getpid()]


@atexit.register
def _stop() -> None:
    if reader := _readers.pop(os.getpid(), None):
        with suppress(BrokenPipeError), reader:
            reader.terminate()
