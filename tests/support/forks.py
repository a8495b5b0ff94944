"""Ways of forking around threaded calls. Each is played by this file in a fresh process, which may lack Lanewise."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from functools import cache

import numpy as np

SCENES = {}
SOURCE = "def k(x: f32[N]):\n    for i in range(N):\n        x[i] += 1"
COUNT = 1 << 21


def play(scene, route, python=sys.executable, **environment):
    """`route` is a target or "package". A hang ends in a timeout."""
    environment = os.environ | {"OMP_NUM_THREADS": "3", "OPENBLAS_NUM_THREADS": "1"} | environment
    command = [python, "-P", __file__, scene, route]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, start_new_session=True) as top:
        try:
            errors = top.communicate(timeout=180)[1]
        except subprocess.TimeoutExpired:
            os.killpg(top.pid, signal.SIGKILL)
            raise
    assert top.returncode == 0 and "Traceback" not in errors, errors


@cache
def kernel():
    """Adds 1 to each element."""
    if sys.argv[2] != "package":
        import lanewise

        return lanewise.compile(SOURCE, target=sys.argv[2]).load()
    from blend import blend

    def add(x):
        rows = x.reshape(-1, 1024)
        source = np.zeros((len(rows) + 2, 2048), "f4")
        source[:-2, ::2] = rows
        blend(1, 1, True, source, np.arange(len(rows)), rows, np.zeros(1))

    return add


def work(start=0):
    x = np.full(COUNT, start, "f4")
    for _ in range(2):  # the second takes the fast path
        kernel()(x)
    assert (x == start + 2).all()
    return float(x[-1])


def threads():
    return len(os.listdir("/proc/self/task"))


def work_in_a_team():
    """Threads may be paused for a moment after a stall, the parent's too."""
    deadline = time.monotonic() + 10
    while work() and threads() < 3:
        assert time.monotonic() < deadline


def in_child(*steps, fork=os.fork):
    if not (pid := fork()):
        try:
            for step in steps:
                step()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0


def torch_work():
    import torch

    torch.set_num_threads(3)
    assert torch.ones(COUNT).exp().min() > 2


def scene(function):
    SCENES[function.__name__] = function


@scene
def every_generation_has_threads():
    work_in_a_team()
    in_child(work_in_a_team, lambda: in_child(work_in_a_team), work_in_a_team)
    in_child(lambda: in_child(work_in_a_team))
    work_in_a_team()


@scene
def from_a_second_thread():
    work()
    thread = threading.Thread(target=lambda: (work(), in_child(work_in_a_team), work()))
    thread.start()
    thread.join()


@scene
def while_another_thread_calls():
    def keep_working():
        while not done.is_set():
            work()

    work()
    done, thread = threading.Event(), threading.Thread(target=keep_working, daemon=True)
    thread.start()
    for _ in range(8):
        in_child(work_in_a_team)
    done.set()
    thread.join()


@scene
def a_pool_that_replaces_its_workers():
    work()
    with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        work()
        assert pool.map(work, range(5), chunksize=1) == [2, 3, 4, 5, 6]


@scene
def by_c_code_that_tells_python_only_afterwards():
    work()
    fork = ctypes.PyDLL(None).fork
    in_child(ctypes.pythonapi.PyOS_AfterFork_Child, work, lambda: in_child(work), fork=fork)


@scene
def first_loaded_in_the_child_of_an_openmp_program():
    nothing = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p)
    ctypes.CDLL("libgomp.so.1").GOMP_parallel(nothing, None, 3, 0)
    in_child(work, lambda: in_child(work), work)


@scene
def openmp_first_loaded_in_the_child():
    in_child(lambda: ctypes.CDLL("libgomp.so.1"), work_in_a_team)


@scene
def beside_torch():
    torch_work()
    in_child(work, lambda: in_child(work))
    work()
    torch_work()
    in_child(work_in_a_team, torch_work)


if __name__ == "__main__":
    SCENES[sys.argv[1]]()
