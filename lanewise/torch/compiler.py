"""From one of AOTAutograd's graphs to the function that runs it."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from torch.fx import GraphModule

from lanewise.torch.execution.devices import Device
from lanewise.torch.execution.program import Launch, Program
from lanewise.torch.fusion import fused
from lanewise.torch.graph import Call, Graph
from lanewise.torch.source import source_of
from lanewise.torch.tensors import Kind, Tensor


class Compiled(NamedTuple):
    run: Callable[..., Any]
    launches: list[Launch]
    calls: list[Call]


def compile_graph(module: GraphModule, device: Device, weights: Collection[int]) -> Compiled:
    """`weights` has the positions of the inputs that seldom change."""
    graph = Graph(module, device.place, weights, None if device.is_gpu else device.panel)
    tensors = [step for step in graph.steps if isinstance(step, Tensor)]
    nests = fused(tensors, graph.sizes)
    sources = {tensor: source_of(nests[tensor]) for tensor in tensors if tensor in nests}
    results = device.compile([source.text for source in sources.values()])
    launches: dict[Tensor, Launch] = {}
    for tensor, source in sources.items():
        inputs = (each for each in source.buffers.values() if each is not tensor)
        is_folded = tensor.is_static and all(
            x.is_static if x.kind is Kind.GIVEN else launches[x].is_folded for x in inputs
        )
        nodes = list(dict.fromkeys(each.node for each in reversed(nests[tensor].inlined)))
        launches[tensor] = Launch(tensor, nodes, source, results[source.text], is_folded)
    calls = [step for step in graph.steps if isinstance(step, Call) and step.reason]
    return Compiled(Program(graph, device, launches).function(), list(launches.values()), calls)
