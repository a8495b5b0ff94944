"""`torch.compile(model, backend="lanewise")`. See docs/torch.md. Nothing else in Lanewise imports PyTorch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.fx import GraphModule

from lanewise.errors import RequestError
from lanewise.torch.compiler import Compiled, compile_graph
from lanewise.torch.execution.devices import Device
from lanewise.torch.operators import decompositions


class Backend:
    """`graphs` has what it has compiled, if it is told to keep that."""

    def __init__(self, keeps: bool = False) -> None:
        self.graphs: list[Compiled] | None = [] if keeps else None

    def __call__(
        self,
        module: GraphModule,
        inputs: Sequence[Any],
        options: Mapping[str, Any] | None = None,
        mode: str | None = None,
    ) -> Callable[..., Any]:
        settings = dict(options or {})
        is_frozen = settings.pop("freeze", True)

        def compiler(is_inference: bool) -> Callable[..., Any]:
            def compile_(graph: GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
                weights = _weights() if is_inference and is_frozen else set()
                with torch._subclasses.fake_tensor.unset_fake_temporarily():
                    compiled = compile_graph(graph, _device(graph, dict(settings)), weights)
                if self.graphs is not None:
                    self.graphs.append(compiled)
                return compiled.run

            return compile_

        compile_all = aot_autograd(
            fw_compiler=compiler(False),
            bw_compiler=compiler(False),
            inference_compiler=compiler(True),
            decompositions=decompositions(),
        )
        return compile_all(module, inputs)  # type: ignore[no-any-return]


def _weights() -> set[int]:
    """The inputs that are a module's parameters or buffers, and that the graph does not change."""
    metadata = TracingContext.get().fw_metadata
    assert metadata
    return set(metadata.static_input_indices) - set(metadata.mutated_inp_runtime_indices)


def _device(graph: GraphModule, options: dict[str, Any]) -> Device:
    examples = (node.meta.get("val") for node in graph.graph.nodes)
    place = next((x.device for x in examples if isinstance(x, torch.Tensor) and x.is_cuda), torch.device("cpu"))
    target, emulate = options.pop("target", None), options.pop("emulate", False)
    if target is None:
        target = "cuda:sm_{}{}".format(*torch.cuda.get_device_capability(place)) if place.type == "cuda" else "cpu"
    device = Device(place, target, options, emulate)
    if device.is_gpu != (place.type == "cuda" or emulate):
        raise RequestError(
            f"the target {target} cannot run tensors on {place}; a GPU's code runs on the CPU with emulate"
        )
    return device


backend = Backend()
