"""No change to a frozen weight is missed. Where this system cannot watch memory, that is since nothing is frozen."""

import ctypes
import gc
import mmap
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support.compiled_graphs import agrees, assert_close
from torch import nn

from lanewise.torch import Backend
from lanewise.torch.execution import writes
from lanewise.torch.execution.weights import SHARED

pytestmark = pytest.mark.filterwarnings("error:a kernel refused")

SHAPE = 70, 200  # many pages
SIZE = SHAPE[0] * SHAPE[1]


@pytest.fixture(autouse=True)
def inference():
    torch.manual_seed(0)
    torch._dynamo.reset()
    with torch.no_grad():
        yield


class Frozen:
    def __init__(self, weight=None, options=None):
        self.layer, self.x = nn.Linear(*SHAPE[::-1]), torch.randn(6, SHAPE[1])
        if weight is not None:
            self.layer.weight = nn.Parameter(weight.view(SHAPE))
        self.compiled, self.backend = agrees(self.layer, self.x, options=options)

    def check(self):
        """The compiled model goes first, so that eager's reads cannot give a change away."""
        assert_close(self.compiled(self.x), self.layer(self.x))

    @property
    def is_packed(self):
        return any(launch.is_folded for launch in self.backend.graphs[-1].launches)


def test_a_weight_that_pytorch_changes_is_packed_again():
    model = Frozen()
    layer = model.layer
    for change in (
        lambda: layer.weight.mul_(2),
        lambda: layer.weight.data[33, 7].fill_(50),
        lambda: layer.weight.detach().numpy().__setitem__((35, 5), 50),
        lambda: layer.load_state_dict(nn.Linear(*SHAPE[::-1]).state_dict()),
        lambda: setattr(layer, "weight", nn.Parameter(torch.randn(SHAPE))),
        lambda: setattr(layer.weight, "data", torch.randn(SHAPE)),
    ):
        change()
        model.check()
    assert model.is_packed == writes.can_watch()


def test_a_weight_that_has_not_changed_is_not_packed_again():
    before = set(SHARED)
    model = Frozen(options={"freeze": True})
    packed = set(SHARED) - before
    model.layer.weight.detach().numpy().sum()
    model.check()
    assert packed and set(SHARED) - before == packed


@pytest.mark.parametrize("memory", ["own", "numpy", "private file", "shared file", "shared"])
def test_one_element_that_is_written_through_an_old_address_is_noticed(memory, tmp_path):
    weight = torch.randn(SIZE)
    weight.numpy().copy().tofile(file := tmp_path / "weight")
    weight = {
        "own": weight.clone,
        "numpy": lambda: torch.from_numpy(np.fromfile(file, np.float32)),
        "private file": lambda: torch.from_file(str(file), False, SIZE),
        "shared file": lambda: torch.from_file(str(file), True, SIZE),
        "shared": weight.clone().share_memory_,
    }[memory]()
    elements = (ctypes.c_float * SIZE).from_address(weight.data_ptr())
    model = Frozen(weight)
    for at in (1, 5001, 5002, SIZE - 2):
        elements[at] = 50
        model.check()
    assert model.is_packed == (writes.can_watch() and "shared" not in memory)


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_write_to_the_mapped_file_is_noticed(is_shared, tmp_path):
    torch.randn(SIZE).numpy().tofile(file := tmp_path / "weight")
    os.utime(file, (0, 0))  # older kernels have a coarse clock
    model = Frozen(torch.from_file(str(file), is_shared, SIZE))
    with file.open("r+b") as opened:
        opened.seek(5001 * 4)
        opened.write(np.float32(50).tobytes())
    model.check()
    assert model.layer.weight.flatten()[5001] == 50


def test_a_weight_that_becomes_shared_is_no_longer_frozen():
    model = Frozen()
    model.layer.share_memory()
    model.check()
    assert not model.is_packed


def test_threads_that_meet_a_shared_weight_compile_the_graph_once():
    model, together, count = Frozen(), threading.Barrier(3), torch.get_num_threads()
    model.layer.share_memory()

    @torch.no_grad()
    def check(_):
        torch.set_num_threads(count)
        together.wait()
        model.check()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, range(3)))
    assert len(model.backend.graphs) == 1 + writes.can_watch()


@pytest.mark.parametrize("freeze", [None, True, False])
def test_without_a_watch_weights_are_frozen_only_on_request(freeze, monkeypatch):
    monkeypatch.setattr(writes, "_USERFAULTFD", {})
    monkeypatch.setattr(writes, "_watcher", lambda watcher=writes._Watcher(): watcher)  # noqa: B008
    model = Frozen(options=None if freeze is None else {"freeze": freeze})
    (model.layer.weight if freeze else model.layer.weight.data)[33, 7] = 50
    model.check()
    assert len(model.backend.graphs) == 1 and model.is_packed == bool(freeze)


def test_a_frozen_weight_can_be_resized():
    before = set(SHARED)
    model = Frozen()
    weight = model.layer.weight.requires_grad_(False)
    weight.resize_(2 * SHAPE[0], SHAPE[1]).normal_().resize_(SHAPE)
    model.check()
    count = len(set(SHARED) - before)
    weight.untyped_storage().resize_(0)
    weight.untyped_storage().resize_(400 * SIZE)
    weight.normal_()
    model.check()
    assert len(set(SHARED) - before) == count


def test_each_graph_notices_a_write_to_memory_that_they_have_in_common():
    layer, x = nn.Linear(*SHAPE[::-1]), torch.randn(6, SHAPE[1])
    part = nn.Linear(SHAPE[1], 60, bias=False)
    part.weight = nn.Parameter(layer.weight[10:])
    calls = [(torch.compile(each, backend=Backend()), each) for each in (layer, part)]
    for column in range(3):
        layer.weight.data[33, column] = 50
        assert_close([compiled(x) for compiled, _ in calls], [plain(x) for _, plain in calls])


def test_a_packed_weight_is_freed_with_the_weight():
    before = set(SHARED)
    model = Frozen(options={"freeze": True})
    packed = set(SHARED) - before
    model.layer.weight.data = torch.randn(SHAPE)
    gc.collect()
    assert packed and not packed & set(SHARED)


@pytest.mark.parametrize("advance", [lambda position: position.add_(1), lambda position: position + 1])
def test_a_buffer_that_changes_leaves_the_other_weights_packed(advance):
    class Rotated(nn.Linear):
        def forward(self, x):
            return super().forward(x * (self.position * self.rates).cos())

    layer, x, before = Rotated(*SHAPE[::-1]), torch.randn(6, SHAPE[1]), set(SHARED)
    layer.position, layer.rates = nn.Buffer(torch.zeros(1)), nn.Buffer(torch.rand(SHAPE[1]))
    compiled, _ = agrees(layer, x, options={"freeze": True})
    (packed,) = (weakref.ref(SHARED[key]) for key in set(SHARED) - before if SHARED[key].numel() >= SIZE)
    for _ in range(3):
        layer.position = advance(layer.position)
        assert_close(compiled(x), layer(x))
    assert packed() is not None and len(set(SHARED) - before) == 2
    layer.weight.data = torch.randn(SHAPE)
    assert packed() is None


def test_a_read_from_a_file_is_a_write(tmp_path):
    model = Frozen()
    torch.randn(SIZE).numpy().tofile(file := tmp_path / "weight")
    with file.open("rb", buffering=0) as opened:
        assert opened.readinto(model.layer.weight.detach().numpy()[30:40]) == 10 * SHAPE[1] * 4
    model.check()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_watches_its_own_memory():
    memory = np.zeros(20 * mmap.PAGESIZE, np.uint8)
    addresses = range(memory.ctypes.data, memory.ctypes.data + memory.size)

    def watched():
        (watch,) = writes.watches_of([addresses])
        return writes.checker([watch]) if watch else lambda: False

    is_unwritten = watched()
    if not (child := os.fork()):
        try:
            memory[40000] = 1
            own = watched()
            answers = [is_unwritten(), own()]
            memory[40001] = 1
            os._exit([*answers, own()] != [False, writes.can_watch(), False])
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert is_unwritten() == writes.can_watch()
