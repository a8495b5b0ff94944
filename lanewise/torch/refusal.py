"""Has PyTorch run a graph whose call a kernel refused, so that the caller sees what eager would have done."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import GraphModule, Interpreter, Node

from lanewise.torch.execution.script import Refused


def or_in_pytorch(compiled: Callable[..., Any], plain: Callable[..., Any]) -> Callable[..., Any]:
    """A graph changes its inputs only in ways that can be repeated, so PyTorch can run it and raise its own error."""

    def run(*inputs: Any) -> Any:
        try:
            return compiled(*inputs)
        except Refused:
            pass  # so that PyTorch's error has no context
        results = plain(*inputs)
        warnings.warn("a kernel refused this call, so PyTorch ran the graph", RuntimeWarning, stacklevel=2)
        return results

    return run


def undoing_draws(run: Callable[[list[Any]], Any], graph: GraphModule, place: torch.device) -> Callable[..., Any]:
    """A refused call puts its random numbers back, since PyTorch will draw them again."""
    if not any(torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) for node in graph.graph.nodes):
        return run

    def undone(inputs: list[Any]) -> Any:
        generator = torch.cuda.default_generators[place.index] if place.type == "cuda" else torch.default_generator
        state = generator.get_state()
        try:
            return run(inputs)
        except Refused:
            generator.set_state(state)
            raise

    return undone


class Unwinding(Interpreter):  # type: ignore[misc]
    """Dynamo makes `with torch.no_grad():` and the like into two nodes, and an error must not skip the second."""

    def run_node(self, n: Node) -> Any:
        self.extra_traceback = False
        try:
            return super().run_node(n)
        except BaseException:
            nodes = list(self.graph.nodes)
            for node in filter(_sets_mode, nodes[nodes.index(n) + 1 :]):
                self.env[node] = super().run_node(node)
            raise


def _sets_mode(node: Node) -> bool:
    """Such a node gives no tensor or size, and takes none."""
    has_value = node.meta.get("example_value") is not None
    return node.op == "call_function" and not has_value and all(map(_sets_mode, node.all_input_nodes))
