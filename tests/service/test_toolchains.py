"""What happens to a worker's toolchains and to its folder from outside fails no compile."""

import shutil
import signal
import time
from contextlib import suppress

import psutil
import pytest
from support.service import Server, eventually, kernel

LLVM = "define void @f(ptr %x) {\n  store i32 1, ptr %x\n  ret void\n}\n"
MLIR = "func.func @f(%x: memref<2xf32>, %v: f32) { affine.store %v, %x[0] : memref<2xf32> return }"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toolchains")
    (folder / "tmp").mkdir()
    with Server(folder, {"TMPDIR": str(folder / "tmp")}) as running:
        running.scratch = folder / "tmp"
        yield running


def signal_descendant(process, generations, sent, seconds=2):
    """It does not pause, since some live for only a moment."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        found = [process]
        with suppress(psutil.NoSuchProcess):
            for _ in range(generations):
                found = [child for each in found for child in each.children()]
            if found:
                return found[0].send_signal(sent)
    return None


@pytest.mark.parametrize(
    ("language", "source", "generations", "sent"),
    [("llvm", LLVM, 2, signal.SIGTERM), ("mlir", MLIR, 2, signal.SIGKILL), ("mlir", MLIR + "\n", 3, signal.SIGKILL)],
    ids=["LLVM", "MLIR's reader", "its fork"],
)
def test_an_item_whose_toolchain_is_killed_is_tried_again(server, language, source, generations, sent):
    lost = 'lanewise_compiles_total{backend="cpu",outcome="worker-lost"}'
    before = server.metric(lost)
    if generations == 3:  # so that the fork has work to be found at
        source += "".join(MLIR.replace("@f", f"@f{n}") + "\n" for n in range(5000))
    for attempt in range(20):  # the signal may come when the toolchain has done its work
        kernels = [{"source": source + "\n" * (2 * attempt), "language": language}]
        job = server.http.post("/v1/jobs", json={"kernels": kernels}).json()
        signal_descendant(psutil.Process(server.process.pid), generations, sent)
        (item,) = server.finished(job["url"])["items"]
        assert item["state"] == "succeeded", item["error"]
        if server.metric(lost) > before:
            break
    assert server.metric(lost) == before + 1


def test_a_worker_whose_folder_is_removed_is_replaced(server):
    assert server.compile(kernel()).is_success
    shutil.rmtree(eventually(lambda: next(server.scratch.glob("lanewise-worker-*"), None)))
    assert server.compile(LLVM.replace("i32 1", "i32 2"), language="llvm").is_success
