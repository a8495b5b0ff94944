"""A data directory on 4 MB of tmpfs, in a mount namespace that the test holds."""

import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from support.llvm import clang
from support.service import WITH_PROBE, Server, eventually, kernel, probe_bytes, problem
from support.tools import missing, need


class Disk:
    def __init__(self, folder, holder):
        self.folder = folder
        self._enter = [need("nsenter"), "--target", holder.pid, "--user", "--mount", "--preserve-credentials"]
        self.path = Path(f"/proc/{holder.pid}/root{folder}/data")

    def server(self, **env):
        return Server(self.folder, WITH_PROBE | env, self._enter)

    def fill(self):
        with (self.path / "ballast").open("ab", buffering=0) as ballast, suppress(OSError):
            while True:
                ballast.write(bytes(4096))

    def free(self):
        (self.path / "ballast").unlink()


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "data").mkdir()
    script = 'mount -t tmpfs -o size=4m tmpfs "$0" && echo mounted && exec cat'
    command = [need("unshare"), "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "data"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            missing("the right to make a mount namespace")
        yield Disk(tmp_path, holder)


def is_ready(server):
    return server.http.get("/readyz").status_code == 200


def test_the_cache_makes_way_on_a_disk_that_is_smaller_than_its_bound(disk):
    with disk.server() as server:
        for k in range(60):
            assert server.artifact(server.probe(f"k{k}", size=100_000).json(), "bytes") == probe_bytes(f"k{k}", 100_000)
        problem(server.probe("larger_than_the_disk", size=5 << 20), 507, "disk-full")
        assert [server.probe(name, size=100_000).json()["cached"] for name in ("k50", "k0")] == [True, False]
        disk.fill()
        assert server.probe("after_a_fill", size=100_000).status_code == 200
        disk.fill()
        job = server.finished(server.submit([f"item{k}" for k in range(40)], size=100_000))
        assert job["progress"]["succeeded"] == 40
        disk.fill()
    disk.fill()
    with disk.server(TMPDIR=str(server.data)) as server:
        assert server.probe("after_a_restart").status_code == 200
        eventually(lambda: is_ready(server))


def test_with_nothing_to_evict_it_says_so_serves_what_it_has_and_loses_no_item(disk, tmp_path):
    log, gate = tmp_path / "log", tmp_path / "gate"
    with disk.server() as server:
        known = server.probe("known").json()
        job = server.submit(["patient", "next"], size=400_000, log=str(log), wait_for=str(gate))
        eventually(log.exists)
        disk.fill()
        gate.touch()
        eventually(lambda: "jobs are held up" in server.log.read_text())
        disk.fill()
        problem(server.http.get("/readyz"), 503, "disk-full")
        assert "is full" in problem(server.probe("new", size=400_000), 507, "disk-full")["detail"]
        large = {"kernels": [{"source": kernel() + "#" * 200_000}] * 3, "targets": ["probe"]}
        problem(server.http.post("/v1/jobs", json=large), 507, "disk-full")
        assert len(log.read_text().split()) == 1
    disk.fill()
    with disk.server() as server:
        problem(server.http.get("/readyz"), 503, "disk-full")
        assert server.probe("known").json() == known | {"cached": True}
        assert server.artifact(known, "bytes") == probe_bytes("known")
        assert server.http.get(job).json()["state"] == "running"
        disk.free()
        assert server.finished(job)["progress"]["succeeded"] == 2
        assert is_ready(server)


def test_an_item_that_cannot_fit_waits_until_it_is_cancelled(disk, tmp_path):
    with disk.server() as server:
        job = server.submit(["larger_than_the_disk"], size=5 << 20, log=str(tmp_path / "log"))
        eventually(lambda: not is_ready(server))
        assert server.http.delete(job).json()["progress"]["cancelled"] == 1
        assert server.finished(server.submit(["next"]))["progress"]["succeeded"] == 1
        assert is_ready(server)


def test_llvms_remarks_need_no_room_in_the_temporary_folder(disk, tmp_path):
    source = clang("void twice(int *x, long n) { for (long i = 0; i < n; i++) x[i] *= 2; }", "-O1")
    with disk.server(TMPDIR=str(disk.folder / "data"), LANEWISE_DATA_DIR=str(tmp_path / "roomy")) as server:
        before = server.compile(source, language="llvm").json()["decisions"]
        disk.fill()
        assert server.compile(f"{source}\n", language="llvm").json()["decisions"] == before
    assert before[0]["code"] == "llvm-vectorizer"


def test_a_toolchain_that_is_first_tried_on_a_full_disk_is_not_taken_for_absent(disk, tmp_path):
    need("ocloc")
    asked = {"target": "intel:dg2", "emit": ["zebin"]}
    with disk.server(TMPDIR=str(disk.folder / "data"), LANEWISE_DATA_DIR=str(tmp_path / "roomy")) as server:
        disk.fill()
        problem(server.compile(kernel(), **asked), 507, "disk-full")
        disk.free()
        assert [server.compile(kernel(), **asked).json()["cached"] for _ in range(2)] == [False, True]
