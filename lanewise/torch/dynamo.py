"""The back end as Dynamo calls it: its options, the way through AOTAutograd, and the record of what runs."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.fx import GraphModule

from lanewise.errors import RequestError, unknown
from lanewise.torch.compiler import Compiled, compile_graph
from lanewise.torch.execution.devices import Device
from lanewise.torch.operators import decompositions
from lanewise.torch.report import Part, Report, ending_of

# Takes a graph of ATen operators, the positions of its weights and its ending, and gives a function of one list.
Compiler = Callable[[GraphModule, Collection[int], Any], Callable[[list[Any]], Any]]

# The compiler's other options name one kernel's sizes, loops or symbol.
_OPTIONS = ("freeze", "target", "emulate", "math", "threads", "cuda_version")

_recordings: list[Report] = []  # of every thread, since autograd has threads of its own


class Backend:
    """`graphs` has what it has compiled, if it is told to keep that."""

    __name__ = "lanewise"  # for Dynamo's messages

    def __init__(self, keeps: bool = False) -> None:
        self.graphs: list[Compiled] | None = [] if keeps else None

    def __call__(
        self,
        module: GraphModule,
        inputs: Sequence[Any],
        options: Mapping[str, Any] | None = None,
        mode: str | None = None,
    ) -> Any:
        if mode not in (None, "default"):
            raise RequestError(f"the mode {mode!r:.80} is Inductor's; Lanewise has the options {', '.join(_OPTIONS)}")
        is_frozen, settings = checked(options)
        return through_autograd(module, inputs, is_frozen, partial(self._compile, settings))

    def _compile(self, settings: Mapping[str, Any], graph: GraphModule, weights: Collection[int], ending: Any) -> Any:
        compiled = compile_graph(graph, _device(graph, dict(settings)), weights)
        if self.graphs is not None:
            self.graphs.append(compiled)
        part, run = Part(compiled.launches, compiled.calls, ending), compiled.run

        def recorded(inputs: list[Any]) -> Any:
            for report in _recordings:
                report.parts[id(part)] = part
            return run(inputs)

        return recorded


@contextmanager
def recording() -> Iterator[Report]:
    """Gives a report of each graph that runs meanwhile, whenever it was compiled."""
    _recordings.append(report := Report())
    try:
        yield report
    finally:
        _recordings.remove(report)


def checked(options: Mapping[str, Any] | None) -> tuple[bool, dict[str, Any]]:
    """Whether to freeze, and the other options."""
    settings = dict(options or {})
    for name, value in settings.items():
        if name not in _OPTIONS:
            raise unknown("option", name, _OPTIONS)
        if name in ("freeze", "emulate") and not isinstance(value, bool):
            raise RequestError(f"the option {name} must be true or false, not {value!r:.80}")
        if name == "target" and not isinstance(value, str):
            raise RequestError(f'the option target must be one name, such as "cpu:x86-64-v3", not {value!r:.80}')
    return settings.pop("freeze", True), settings


def through_autograd(module: GraphModule, inputs: Sequence[Any], is_frozen: bool, compiler: Compiler) -> Any:
    ending = ending_of(module)

    def compile_(graph: GraphModule, _: Sequence[Any], is_inference: bool = False, is_backward: bool = False) -> Any:
        weights = _weights() if is_inference and is_frozen else set()
        graph.meta["is_backward"] = is_backward  # whose inputs Dynamo does not guard
        with torch._subclasses.fake_tensor.unset_fake_temporarily():
            run: Any = compiler(graph, weights, None if is_backward else ending)
        run._boxed_call = True
        return run

    return aot_autograd(
        fw_compiler=compile_,
        bw_compiler=lambda graph, inputs: compile_(graph, inputs, is_backward=True),
        inference_compiler=lambda graph, inputs: compile_(graph, inputs, is_inference=True),
        decompositions=decompositions(),
    )(module, inputs)


def place_of(graph: GraphModule) -> torch.device:
    examples = (node.meta.get("val") for node in graph.graph.nodes)
    return next((x.device for x in examples if isinstance(x, torch.Tensor) and x.is_cuda), torch.device("cpu"))


def _weights() -> set[int]:
    """The inputs that are a module's parameters or buffers, and that the graph does not change."""
    metadata = TracingContext.get().fw_metadata
    assert metadata
    return set(metadata.static_input_indices) - set(metadata.mutated_inp_runtime_indices)


def _device(graph: GraphModule, options: dict[str, Any]) -> Device:
    place, target, emulate = place_of(graph), options.pop("target", None), options.pop("emulate", False)
    if target is None:
        target = "cuda:sm_{}{}".format(*torch.cuda.get_device_capability(place)) if place.type == "cuda" else "cpu"
    device = Device(place, target, options, emulate)
    device.request("")  # which checks the target and the options, even if the graph gets no kernel
    if emulate and not (device.is_gpu and place.type == "cpu"):
        raise RequestError('emulate runs a GPU\'s code on CPU tensors, and needs a target such as "cuda:sm_90"')
    if device.is_gpu != (place.type == "cuda" or emulate):
        raise RequestError(
            f"the target {target} cannot run tensors on {place}; a GPU's code runs on the CPU with emulate"
        )
    return device
