"""Writes the Python function that runs a graph: it allocates, and calls PyTorch and each run of kernels in turn."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from lanewise.ir import build
from lanewise.specializer.code.printer import Printer
from lanewise.torch.execution.devices import Device
from lanewise.torch.execution.folding import folding
from lanewise.torch.execution.memory import Arena
from lanewise.torch.execution.script import DTYPES, Launch, Script, python
from lanewise.torch.graph import Call, Graph
from lanewise.torch.mutation import are_aliased
from lanewise.torch.tensors import Tensor


def laid_out(tensor: torch.Tensor, shape: list[int], strides: list[int], dtype: torch.dtype) -> torch.Tensor:
    if tensor.dtype != dtype or list(tensor.shape) != shape:
        raise RuntimeError(f"an operator gave {tensor.dtype}{list(tensor.shape)}, but was traced as {dtype}{shape}")
    if tensor._is_zerotensor():  # which has no memory
        tensor = torch.zeros(shape, dtype=dtype, device=tensor.device)
    if all(a == b or extent == 1 for a, b, extent in zip(tensor.stride(), strides, shape, strict=True)):
        return tensor
    result = torch.empty_strided(shape, strides, dtype=dtype, device=tensor.device)
    once = tuple(slice(None) if step else slice(1) for step in strides)
    result[once] = tensor[once]
    return result


class Program:
    def __init__(self, graph: Graph, device: Device, launches: dict[Tensor, Launch]) -> None:
        self._graph, self._device, self._launches = graph, device, launches
        self._script = Script(device, graph.sizes, ["inputs"], graph.objects)
        self._script.objects |= {"laid_out": laid_out, "are_aliased": are_aliased}

    def function(self, trusts: bool) -> Callable[..., Any]:
        """It takes one list. If it `trusts` them, weights stay frozen where a write could go unseen."""
        graph, script = self._graph, self._script
        steps = [each for each in graph.steps if isinstance(each, Call) or each in self._launches]
        live = [each if isinstance(each, Call) else self._launches[each] for each in steps]
        folded = [each for each in live if isinstance(each, Launch) and each.is_folded]
        live = [each for each in live if isinstance(each, Call) or not each.is_folded]
        script.emit(f"[{', '.join(graph.inputs)}] = inputs")
        script.emit(*(f"{symbol} = {source}" for symbol, source in graph.sizes.sources.items()))
        script.emit(*(f"{var.name} = {graph.sizes.python(term)}" for term, var in graph.sizes.variables.items()))
        script.emit("torch.get_num_threads()")  # which gives OpenMP PyTorch's count, on a new thread
        if written := [tensor.name for tensor in self._launches if tensor.name in graph.inputs]:
            others = (name for name in graph.varying if name not in written)
            script.emit(f"if are_aliased([{', '.join(written)}], [{', '.join(others)}]): raise Refused")
        if folded:
            read = {tensor for each in live if isinstance(each, Launch) for tensor in each.source.buffers.values()}
            wanted = {each.tensor: f"constant{at}" for at, each in enumerate(folded) if each.tensor in read}
            script.objects["folded"], weights = folding(graph, self._device, folded, wanted, trusts)
            script.emit(f"constants, [{', '.join(wanted.values())}] = folded({', '.join(weights)})")
            script.handles |= wanted
        self._run(live)
        script.emit(f"return {graph.output}")
        return script.function()  # type: ignore[no-any-return]

    def _run(self, steps: Sequence[Call | Launch]) -> None:
        last: dict[object, int] = {}
        for at, step in enumerate(steps):
            used = (
                [step.name, *step.reads]
                if isinstance(step, Call)
                else [x.name or x for x in step.source.buffers.values()]
            )
            last |= dict.fromkeys(used, at)
        for kept in (*self._graph.results, *self._graph.inputs, *self._graph.objects, *self._script.handles):
            last.pop(kept, None)
        ending: dict[int, list[object]] = {}
        for item, at in last.items():
            ending.setdefault(at, []).append(item)
        self._place(steps, ending)
        pending: list[Launch] = []
        for at, step in enumerate(steps):
            if isinstance(step, Launch):
                pending.append(step)
            dead = [item for item in ending.get(at, []) if isinstance(item, str)]
            # A run ends where a tensor of PyTorch's can be freed, since those that the run writes are made before it.
            if pending and (isinstance(step, Call) or dead or at == len(steps) - 1):
                self._launch(pending)
                pending = []
            if isinstance(step, Call):
                self._script.emit(f"{step.name} = {step.text}")
            if dead:
                self._script.emit(f"del {', '.join(dead)}")

    def _place(self, steps: Sequence[Call | Launch], ending: dict[int, list[object]]) -> None:
        arena, script = Arena(self._graph.sizes), self._script
        for at, step in enumerate(steps):
            if isinstance(step, Launch) and not step.tensor.name:
                arena.take(step.tensor)
            for item in ending.get(at, []):
                if isinstance(item, Tensor):
                    arena.release(item)
        if arena.homes:
            script.emit(*arena.layout())
            script.allocate("arena", "empty", "end", None)
            script.emit("" if self._device.is_gpu else "base = arena.data_ptr()")
        for tensor, place in arena.homes.items():
            size = python(build.mul(tensor.span, tensor.type.itemsize))
            part = f"arena[{place.name} : {place.name} + {size}].view({DTYPES[tensor.type]})"
            script.handles[tensor] = part if self._device.is_gpu else f"base + {place.name}"

    def _launch(self, launches: list[Launch]) -> None:
        for tensor in (each.tensor for each in launches if each.tensor.name):
            if tensor.name in self._graph.inputs:
                self._script.emit(f"{tensor.name}.data_ptr()")  # which gives a lazy clone memory of its own
                continue
            shape, strides = (Printer().listed(each or ()) for each in (tensor.shape, tensor.strides))
            self._script.allocate(tensor.name, "empty_strided", f"[{shape}], [{strides}]", tensor)
        for tensor in (tensor for each in launches for tensor in each.source.buffers.values() if tensor.name):
            self._script.hold(tensor, tensor.name)
        self._script.launch(launches)
