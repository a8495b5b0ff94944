"""A forked child can call, load and compile, whatever its parent was doing."""

import multiprocessing
import re
import threading
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pytest
from support.forks import SCENES, SOURCE, play
from support.meanings import pytorch
from support.tools import missing, need, run

import lanewise
from lanewise import forks
from lanewise.codegen.llvm import codegen
from lanewise.store.database import Database

FORK = multiprocessing.get_context("fork")


@pytest.mark.parametrize("scene", SCENES)
def test_a_kernel_works_after_a_fork(scene):
    if "torch" in scene:
        pytorch()
    play(scene, "cpu")


@pytest.mark.parametrize("scene", ["every_generation_has_threads", "first_loaded_in_the_child_of_an_openmp_program"])
def test_an_mlir_kernel_works_after_a_fork(scene):
    play(scene, "mlir")


def test_llvms_runtime_in_place_of_libgomp():
    libomp = find_library("omp") or missing("libomp")
    play("every_generation_has_threads", "cpu", LD_PRELOAD=libomp)


C_MAIN = """
#include <sys/wait.h>
#include <unistd.h>
#include "k.h"
static float x[1 << 21];
int main(void) {
    int status;
    prepare_for_forks();
    omp_set_num_threads(3);
    k(x, 1 << 21);
    pid_t child = fork();
    alarm(120);
    if (k(x, 1 << 21) || x[0] != 2 || x[(1 << 21) - 1] != 2) return 1;
    return child && (wait(&status) != child || status);
}
"""


def test_a_c_program_forks_as_the_docs_say(tmp_path):
    docs = (Path(__file__).parents[2] / "docs/artifacts.md").read_text("utf-8")
    recipe = re.search(r"### Forking.*?```c\n(.*?)```", docs, re.DOTALL)[1]
    lanewise.compile(SOURCE).save(tmp_path)
    (tmp_path / "main.c").write_text(recipe + C_MAIN)
    run(need("gcc"), "main.c", "-L.", "-lk", "-lgomp", "-Wl,-rpath,$ORIGIN", cwd=tmp_path)
    assert run(tmp_path / "a.out") == ""


def exit_code_of_child(work):
    child = FORK.Process(target=work)
    child.start()
    child.join(120)
    child.kill()
    return child.exitcode


@pytest.fixture
def fork_begun(monkeypatch):
    """Is set when a fork starts to wait for other threads, or else once the test is over."""
    event = threading.Event()

    class Watched(set):
        def add(self, thread):
            super().add(thread)
            event.set()

    monkeypatch.setattr(forks, "_forking", Watched())
    yield event
    event.set()


def test_a_child_compiles_though_another_thread_was_in_llvm(monkeypatch, fork_begun):
    inside, assembly_of = threading.Event(), codegen.assembly_of

    def stalled(*args):
        inside.set()
        fork_begun.wait()
        return assembly_of(*args)

    def compile_and_call():
        x = np.zeros(9, "f4")
        lanewise.compile(SOURCE, cache=False).load()(x)
        assert (x == 1).all()

    monkeypatch.setattr(codegen, "assembly_of", stalled)
    thread = threading.Thread(target=compile_and_call, daemon=True)
    thread.start()
    assert inside.wait(120)
    assert exit_code_of_child(compile_and_call) == 0
    thread.join()


def test_a_child_writes_though_another_thread_was_in_a_transaction(tmp_path, fork_begun):
    database, inside = Database(tmp_path / "db", "CREATE TABLE t (n)", disposable=True), threading.Event()

    def insert():
        with database.transaction() as connection:
            connection.execute("INSERT INTO t VALUES (1)")
            inside.set()
            fork_begun.wait()

    assert database.rows("SELECT n FROM t") == []
    thread = threading.Thread(target=insert, daemon=True)
    thread.start()
    assert inside.wait(120)
    assert exit_code_of_child(insert) == 0
    thread.join()
    assert database.rows("SELECT n FROM t") == [(1,), (1,)]


def test_a_thread_may_fork_in_the_middle_of_its_own_work():
    with forks.delaying_forks():
        assert exit_code_of_child(lambda: lanewise.compile(SOURCE)) == 0
