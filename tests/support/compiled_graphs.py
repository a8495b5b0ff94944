"""Runs functions of tensors through the `torch.compile` back end, and compares them with eager PyTorch."""

import copy

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from lanewise.torch import Backend
from lanewise.torch.compiler import compile_graph
from lanewise.torch.execution.devices import Device
from lanewise.torch.operators import decompositions

CPU = Device(torch.device("cpu"), "cpu", {}, emulate=False)
_TOLERANCES = {torch.float64: 1e-10, torch.float32: 3e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def assert_close(got, want, strides=True):
    for a, b in zip(tree_leaves(got), tree_leaves(want), strict=True):
        if not isinstance(b, torch.Tensor):
            assert a == b
            continue
        tolerance = _TOLERANCES.get(b.dtype, 1e-5 if b.is_complex() else 0)
        finite = b.detach()[b.isfinite()] if tolerance else b.new_ones(0)
        scale = max(finite.abs().mean().item(), 1) if finite.numel() else 1
        torch.testing.assert_close(a, b, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
        if strides and b.numel():
            assert all(x == y for x, y, extent in zip(a.stride(), b.stride(), b.shape, strict=True) if extent > 1)


def traced(function, args, named=None, device=CPU, weights=(), mode="fake"):
    """Without Dynamo, which takes longer than all the rest. Gives the results and the compiled graph."""
    leaves, structure = tree_flatten((args, named or {}))
    places = [at for at, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def flat(*tensors):
        given = dict(zip(places, tensors, strict=True))
        args, named = tree_unflatten([given.get(at, leaf) for at, leaf in enumerate(leaves)], structure)
        return tree_leaves(function(*args, **named))

    tensors = [leaves[at] for at in places]
    module = make_fx(torch.func.functionalize(flat), decompositions(), tracing_mode=mode)(*tensors)
    module.graph.eliminate_dead_code()
    compiled = compile_graph(module, device, weights, trusts=True)
    return compiled.run(tensors), compiled


def agrees(function, *args, options=None, dynamic=None, fallbacks=()):
    """In its results and in what it leaves in its arguments. Gives the compiled function and the back end."""
    torch._dynamo.reset()
    backend = Backend(keeps=True)
    compiled = torch.compile(function, backend=backend, fullgraph=True, dynamic=dynamic, options=options)
    ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
    with torch.no_grad():
        assert_close((compiled(*ours), ours), (function(*theirs), theirs))
    assert {str(call.node.target) for graph in backend.graphs for call in graph.calls} == set(fallbacks)
    return compiled, backend
