"""The back end as Dynamo calls it: its options, the way through AOTAutograd, and the record of what runs."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from lanewise.torch.execution.leftovers import give_back
from lanewise.torch.execution.weights import Unwatched
from lanewise.torch.execution.writes import can_watch
from lanewise.torch.operators import decompositions
from lanewise.torch.refusal import Unwinding, or_in_pytorch, undoing_draws
from lanewise.torch.report import Part, Report, ending_of

# Takes a graph of ATen operators, the positions of its weights and its ending, and gives a function of one list.
Compiler = Callable[[GraphModule, set[int], Any], Callable[[list[Any]], Any]]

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
        freeze, settings = checked(options)
        compiled = through_autograd(module, inputs, partial(self._compile, freeze, settings))
        # The decompositions have other errors than the operators that the model called.
        return or_in_pytorch(compiled, lambda *inputs: Unwinding(module).run(*inputs))

    def _compile(
        self, freeze: bool | None, settings: Mapping[str, Any], graph: GraphModule, weights: set[int], ending: Any
    ) -> Any:
        device = _device(graph, dict(settings))
        if not (is_frozen(freeze, device) and (freeze or can_watch())):
            weights = set()

        def compiled() -> tuple[Part, Callable[..., Any]]:
            found = compile_graph(graph, device, weights, trusts=bool(freeze))
            if self.graphs is not None:
                self.graphs.append(found)
            return Part(found.launches, found.calls, ending), found.run

        (part, run), is_new, recompiling = compiled(), True, threading.Lock()

        def recorded(inputs: list[Any]) -> Any:
            nonlocal part, run, is_new
            if is_new:  # only now has Dynamo finished too
                is_new = False
                give_back()
            try:
                results = (tried := run)(inputs)
            except Unwatched as unwatched:
                with recompiling:  # other threads may have met the same weights
                    if run is tried:
                        weights.difference_update(unwatched.positions)
                        (part, run), is_new = compiled(), True
                return recorded(inputs)
            for report in _recordings:
                report.parts[id(part)] = part
            return results

        undone = undoing_draws(recorded, graph, device.place)
        return or_in_pytorch(undone, lambda inputs: graph(*inputs)) if graph.meta["is_backward"] else undone


@contextmanager
def recording() -> Iterator[Report]:
    """Gives a report of each graph that runs meanwhile, whenever it was compiled."""
    _recordings.append(report := Report())
    try:
        yield report
    finally:
        _recordings.remove(report)


def checked(options: Mapping[str, Any] | None) -> tuple[bool | None, dict[str, Any]]:
    """The option `freeze`, if it is given, and the others."""
    settings = dict(options or {})
    for name, value in settings.items():
        if name not in _OPTIONS:
            raise unknown("option", name, _OPTIONS)
        if name in ("freeze", "emulate") and not isinstance(value, bool):
            raise RequestError(f"the option {name} must be true or false, not {value!r:.80}")
        if name == "target" and not isinstance(value, str):
            raise RequestError(f'the option target must be one name, such as "cpu:x86-64-v3", not {value!r:.80}')
    return settings.pop("freeze", None), settings


def is_frozen(freeze: bool | None, device: Device) -> bool:
    """A GPU's memory cannot be watched."""
    return not device.is_gpu if freeze is None else freeze


def through_autograd(module: GraphModule, inputs: Sequence[Any], compiler: Compiler) -> Any:
    ending = ending_of(module)
    has_zeros = any(isinstance(each, torch.Tensor) and each._is_zerotensor() for each in inputs)  # with no memory

    def compile_(graph: GraphModule, _: Sequence[Any], is_inference: bool = False, is_backward: bool = False) -> Any:
        weights = _weights() if is_inference and not has_zeros else set()
        graph.meta["is_backward"] = is_backward
        graph.meta["has_loose_inputs"] = is_backward or has_zeros  # which may not be laid out as they were traced
        graph.meta["updates_in_place"] = is_inference and not has_zeros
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
