"""From one of AOTAutograd's graphs to the function that runs it."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from torch.fx import GraphModule

from lanewise.torch.execution.devices import Device
from lanewise.torch.execution.program import Program
from lanewise.torch.execution.script import Launch
from lanewise.torch.fusion import fused
from lanewise.torch.graph import Call, Graph
from lanewise.torch.source import Source, source_of
from lanewise.torch.tensors import Kind, Tensor


class Compiled(NamedTuple):
    run: Callable[..., Any]
    launches: list[Launch]
    calls: list[Call]


class Planned(NamedTuple):
    """A launch whose kernel is not compiled."""

    tensor: Tensor
    nodes: list[Any]
    source: Source
    is_folded: bool


class Lowered(NamedTuple):
    graph: Graph
    launches: list[Planned]
    calls: list[Call]


def compile_graph(module: GraphModule, device: Device, weights: Collection[int], trusts: bool = False) -> Compiled:
    graph, planned, calls = lowered(module, device, weights)
    results = device.compile([each.source.text for each in planned])
    launches = {each.tensor: Launch(**each._asdict(), result=results[each.source.text]) for each in planned}
    return Compiled(Program(graph, device, launches).function(trusts), list(launches.values()), calls)


def lowered(module: GraphModule, device: Device, weights: Collection[int]) -> Lowered:
    """`weights` has the positions of the inputs that seldom change."""
    graph = Graph(module, device.place, weights, None if device.is_gpu else device.panel)
    tensors = [step for step in graph.steps if isinstance(step, Tensor)]
    nests = fused(tensors, graph.sizes)
    sources = {tensor: source_of(nests[tensor]) for tensor in tensors if tensor in nests}
    launches: dict[Tensor, Planned] = {}
    for tensor, source in sources.items():
        inputs = (each for each in source.buffers.values() if each is not tensor)
        is_folded = tensor.is_static and all(
            x.is_static if x.kind is Kind.GIVEN else launches[x].is_folded for x in inputs
        )
        nodes = list(dict.fromkeys(each.node for each in reversed(nests[tensor].inlined)))
        launches[tensor] = Planned(tensor, nodes, source, is_folded)
    for tensor in tensors:  # the report keeps the launches, and these would keep every nest
        tensor.uses, tensor.element, tensor.write = [], None, None
    calls = [step for step in graph.steps if isinstance(step, Call) and step.reason]
    return Lowered(graph, list(launches.values()), calls)
