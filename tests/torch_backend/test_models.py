"""Small models with random weights, through `torch.compile`."""

import copy
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from support.compiled_graphs import agrees, assert_close
from torch import nn

from lanewise.torch import Backend

pytestmark = pytest.mark.filterwarnings("error:a kernel refused")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch._dynamo.reset()


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm, self.last = nn.Embedding(70, 32), nn.RMSNorm(32), nn.LayerNorm(32)
        self.qkv, self.gate, self.up, self.down = nn.Linear(32, 64), *(nn.Linear(32, 32) for _ in range(3))

    def forward(self, tokens):
        x = self.embedding(tokens)
        heads = self.qkv(self.norm(x)).unflatten(-1, (8, 8)).transpose(1, 2)
        q, k, v = heads.split([4, 2, 2], dim=1)
        q = q + torch.cat([-q[..., 4:], q[..., :4]], dim=-1)
        x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True).transpose(1, 2).flatten(2)
        x = x + self.down(F.silu(self.gate(x)) * F.gelu(self.up(x)))
        return F.linear(self.last(x), self.embedding.weight)


def convolutions():
    model = nn.Sequential(
        nn.Conv2d(3, 24, 3, stride=2, padding=1),
        nn.BatchNorm2d(24),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(24, 24, 3, padding=1, groups=24),
        nn.GroupNorm(4, 24),
        nn.Upsample(scale_factor=2),
        nn.Conv2d(24, 8, 1),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Linear(32, 10),
    )
    model[1].running_mean.normal_()
    return model.eval()


def kernels(backend):
    return [launch for graph in backend.graphs for launch in graph.launches if not launch.is_folded]


def operators(launch):
    return {str(node.target).split(".")[1] for node in launch.nodes}


def test_a_decoder_is_fused_and_takes_any_size():
    model = Decoder().eval()
    compiled, backend = agrees(model, torch.randint(70, (2, 9)), dynamic=True)
    with torch.no_grad():
        for tokens in (torch.randint(70, (3, 130)), torch.randint(70, (5, 2))):
            assert_close(compiled(tokens), model(tokens))
    assert len(backend.graphs) == 1
    assert any({"addmm", "gelu", "silu", "mul"} <= operators(each) for each in kernels(backend))
    assert sum("native_layer_norm" in operators(each) for each in kernels(backend)) == 1


def test_a_convolution_has_its_epilogue():
    _, backend = agrees(convolutions(), torch.randn(2, 3, 19, 22))
    assert any({"convolution", "relu"} <= operators(each) for each in kernels(backend))


@pytest.mark.parametrize("is_norm_first", [False, True])
def test_pytorchs_fused_layers(is_norm_first):
    encoder = nn.TransformerEncoderLayer(
        16, 4, 24, activation="gelu", batch_first=True, norm_first=is_norm_first
    ).eval()
    attention, causal = nn.MultiheadAttention(16, 2, batch_first=True).eval(), torch.ones(7, 7).triu(1).bool()

    def function(x, padding):
        x = encoder(x, causal if is_norm_first else None, padding)
        return attention(x, x, x, padding, need_weights=False)[0]

    agrees(function, torch.randn(2, 7, 16), torch.arange(7) > torch.tensor([[3], [9]]))


@pytest.mark.parametrize("mode", ["sum", "mean"])
def test_embedding_bags(mode):
    agrees(nn.EmbeddingBag(50, 20, mode=mode), torch.randint(50, (30,)), torch.tensor([0, 4, 4, 19]))


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.float16])
def test_other_floats(dtype):
    model = nn.Sequential(nn.Linear(20, 70), nn.GELU(), nn.LayerNorm(70), nn.Linear(70, 9), nn.Softmax(-1))
    agrees(model.to(dtype), torch.randn(5, 20, dtype=dtype))


@pytest.mark.parametrize(
    ("make", "example"),
    [(Decoder, lambda: torch.randint(70, (2, 9))), (convolutions, lambda: torch.randn(2, 3, 12, 12))],
)
def test_training(make, example):
    theirs, given, backend = make().train(), example(), Backend(keeps=True)
    ours = copy.deepcopy(theirs)
    for model in (theirs, torch.compile(ours, backend=backend, fullgraph=True)):
        for _ in range(2):
            model(given).square().mean().backward()
            torch.optim.SGD(model.parameters(), 0.01).step()
    assert_close(ours.state_dict(), theirs.state_dict())
    assert len(backend.graphs) == 2
    assert backend.graphs[1].launches


def test_a_hook_may_change_the_strides_of_a_saved_tensor():
    def function(x, y):
        return (x.t() * y).sin().sum()

    args = torch.randn(5, 6, requires_grad=True), torch.randn(6, 5, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.contiguous, lambda tensor: tensor):
        loss = torch.compile(function, backend=Backend())(*args)
    assert_close(torch.autograd.grad(loss, args), torch.autograd.grad(function(*args), args))


def test_a_negative_number_may_be_part_of_a_size():
    def function(x, n):
        return x[n:] * 2, F.pad(x, (n, 1)) + n, x[n] + 1

    compiled, _ = agrees(function, torch.randn(9, 7), -3, dynamic=True)
    for n in (-2, -5):
        assert_close(compiled(x := torch.randn(12, 8), n), function(x, n))


def test_a_factor_of_rank_0_keeps_its_range():
    agrees(lambda x, scale: (x * scale, x / (1 / scale)), torch.rand(9).half() / 2, torch.tensor(1e5))


def test_mutation_and_aliasing():
    def function(x, y):
        x[1:].mul_(2)
        z = (x + y).t()
        return x[0], y.t(), z, z[1:], z.clone(), z.contiguous(), x + y

    compiled, _ = agrees(function, torch.randn(5, 6), torch.randn(6, 5).t())
    x, y = torch.randn(5, 6), torch.randn(6, 5).t()
    with torch.no_grad():
        results = compiled(x, y)
    owners = [each.untyped_storage().data_ptr() for each in (x, y, *results)]
    assert [owners.index(each) for each in owners] == [0, 1, 0, 1, 4, 4, 6, 7, 8]


def test_what_has_no_lowering_runs_in_pytorch():
    def function(x):
        values, _ = (x * 2).t().sort(dim=0)
        return torch.fft.rfft(values + torch.eye(6)).abs().sqrt()

    agrees(
        function,
        torch.randn(6, 6),
        fallbacks=["aten.sort.default", "aten._fft_r2c.default", "aten.abs.default"],
    )


def test_a_bad_index_raises_pytorchs_error():
    compiled, _ = agrees(nn.Embedding(5, 8), torch.tensor([0, 4]))
    for wrong in (5, -1):
        with torch.no_grad(), pytest.raises(IndexError, match="index out of range in self"):
            compiled(torch.tensor([0, wrong]))


def test_a_bad_target_raises_the_error_of_the_loss_and_not_of_its_parts():
    compiled, _ = agrees(F.cross_entropy, x := torch.randn(3, 5), torch.tensor([0, 4, -100]))
    for wrong in (5, -1):
        for scores in (x, x.clone().requires_grad_()):
            with pytest.raises(IndexError, match=f"Target {wrong} is out of bounds"):
                compiled(scores, torch.tensor([0, 1, wrong]))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
def test_an_error_leaves_the_modes_and_the_generator_as_eager_does(mode):
    def function(rows, table):
        with mode():
            found = F.embedding(rows, table + torch.rand(5, 3))
        with mode():
            return found + torch.rand(2, 3)

    def state(run):
        torch.manual_seed(0)
        with pytest.raises(IndexError, match=r"^index out of range in self$") as _kept:  # with its frames
            run(torch.tensor([0, 5]), torch.ones(5, 3))
        modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")
        return modes, torch.rand(1).item()

    torch._dynamo.reset()
    assert state(function) == state(torch.compile(function, backend=Backend(), fullgraph=True))


def test_an_input_of_zeros_may_have_no_memory():
    compiled, x = torch.compile(lambda x, y: x.cos() * y, backend=Backend()), torch.randn(9)
    assert_close([compiled(each, x) for each in (x, torch._efficientzerotensor(9))], [x.cos() * x, x])


def _put(cache, at, new):
    cache[:, at] = new


def _put_slice(cache, _, new):
    cache[:, 3:5] = new


def _put_row(cache, _, new):
    cache[:, -2] = new[:, 0]


@pytest.mark.parametrize(
    ("update", "is_copied"),
    [
        (_put, False),
        (_put_slice, False),
        (_put_row, False),
        (lambda cache, at, new: cache.index_copy_(1, at, new), False),
        (lambda cache, at, new: cache.index_add_(1, at, new), True),
        (lambda cache, at, _: _put(cache, at, cache[:, :2] * 2), True),
        (lambda cache, at, new: _put(cache, at, new + cache.sum()), True),
    ],
)
def test_a_cache_is_updated_where_it_lies_unless_its_old_values_are_read(update, is_copied):
    def function(cache, at, new):
        update(cache, at, new)
        return cache.sum(1), cache.clone(), cache[1], cache.sort().values

    args = torch.randn(3, 8, 4), torch.tensor([1, 0]), torch.randn(3, 2, 4)
    compiled, backend = agrees(function, *args, fallbacks=["aten.sort.default"])
    assert any(each.tensor.name.startswith("input") for each in kernels(backend)) != is_copied
    before, lazy = args[0].clone(), torch._lazy_clone(args[0])
    with torch.no_grad():
        _, copied, row, _ = compiled(lazy, *args[1:])
    assert torch.equal(args[0], before) and lazy._version
    assert row.data_ptr() == lazy[1].data_ptr() and copied.data_ptr() != lazy.data_ptr()


@pytest.mark.parametrize("update", [_put, _put_row])
def test_a_cache_may_be_part_of_another_tensor(update):
    def function(cache, at, new):
        update(cache, at, new)
        return cache.flatten().sort().values

    ours, args = torch.randn(9, 3, 6), (torch.tensor([1, 0]), torch.randn(3, 2, 4))
    theirs, compiled = ours.clone(), torch.compile(function, backend=Backend())
    for part in (lambda x: x[1:, :, :4].transpose(0, 1), lambda x: x.flatten()[5:101].view(3, 8, 4)):
        assert_close((compiled(part(ours), *args), ours), (function(part(theirs), *args), theirs))


def test_a_cache_may_overlap_another_input_only_in_a_later_call():
    def function(cache, old, new):
        doubled = old * 2
        cache[1:3] = new
        return doubled + old

    compiled, _ = agrees(function, torch.randn(5, 4), torch.randn(2, 4), new := torch.randn(2, 4))
    theirs = (ours := torch.randn(7, 4)).clone()
    with torch.no_grad():
        assert_close((compiled(ours[:5], ours[5:], new), ours), (function(theirs[:5], theirs[5:], new), theirs))
        with pytest.warns(RuntimeWarning, match="PyTorch ran the graph"):
            got = compiled(ours[:5], ours[:2], -new)
    assert_close((got, ours), (function(theirs[:5], theirs[:2], -new), theirs))


def test_a_module_updates_its_cache_at_any_size():
    class Cached(nn.Module):
        def __init__(self):
            super().__init__()
            self.keys = nn.Buffer(torch.zeros(2, 9, 4))

        def forward(self, at, new):
            self.keys[:, at] = new
            return new @ self.keys.mT

    ours, theirs = Cached(), Cached()
    compiled = torch.compile(ours, backend=Backend(), dynamic=True)
    for at in (torch.arange(3), torch.arange(3, 8)):
        new = torch.randn(2, len(at), 4)
        assert_close((compiled(at, new), ours.keys), (theirs(at, new), theirs.keys))
    with pytest.raises(IndexError, match="index 9 is out of bounds"):
        compiled(torch.tensor([9, 9]), torch.randn(2, 2, 4))


def test_cuda_kernels_in_emulation():
    _, backend = agrees(Decoder().eval(), torch.randint(70, (2, 9)), options={"target": "cuda:sm_80", "emulate": True})
    assert {launch.result.backend for launch in backend.graphs[0].launches} == {"cuda"}


def test_the_core_does_not_import_pytorch():
    code = (
        "import sys, lanewise, lanewise.pipeline, lanewise_service.cli; lanewise.jit; sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_gradient_of_zeros_may_have_no_memory():
    x = torch.randn(9, requires_grad=True)
    torch.compile(lambda x: x.sin(), backend=Backend())(x).sgn().sum().backward()
    assert not x.grad.any()


def test_pytorch_decides_on_a_number_that_its_type_cannot_hold():
    x = torch.tensor([1, 200], dtype=torch.uint8)
    agrees(lambda x: x + 300, x, fallbacks=["aten.add.Tensor"])
    with pytest.raises(RuntimeError, match="without overflow"):
        torch.compile(lambda x: x.clamp(0, 300), backend=Backend())(x)
