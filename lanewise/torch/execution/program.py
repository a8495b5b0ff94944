"""Writes the Python function that runs a graph: it allocates, and calls PyTorch and each run of kernels in turn."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from lanewise.ir import Expr, build
from lanewise.result import Result
from lanewise.specializer.code.printer import Printer
from lanewise.torch.execution.devices import Device
from lanewise.torch.execution.memory import LARGE, Arena, in_huge_pages
from lanewise.torch.execution.weights import SHARED, Folded
from lanewise.torch.graph import Call, Graph
from lanewise.torch.operators.table import TYPES
from lanewise.torch.source import Source
from lanewise.torch.tensors import Kind, Tensor

_DTYPES = {type_: dtype for dtype, type_ in TYPES.items()}


@dataclass(eq=False)
class Launch:
    tensor: Tensor  # that it writes
    nodes: list[Any]  # that it computes
    source: Source
    result: Result
    is_folded: bool  # it reads only weights, so it runs again only when they change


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


def _python(expr: Expr) -> str:
    return Printer().text(expr)


class Program:
    def __init__(self, graph: Graph, device: Device, launches: dict[Tensor, Launch]) -> None:
        self._graph, self._device, self._launches = graph, device, launches
        self._namespace: dict[str, Any] = {"torch": torch, "math": math, "laid_out": laid_out, "device": device.place}
        self._namespace |= graph.objects | {"failed": self._failed, "in_huge_pages": in_huge_pages}
        self._kernels = {
            result.id: device.load(result)
            for result in {each.result.id: each.result for each in launches.values()}.values()
        }
        self._handles: dict[Tensor, str] = {}  # Python for what a kernel is given
        self._lines: list[str] = []

    def function(self) -> Callable[..., Any]:
        graph = self._graph
        inputs = f"[{', '.join(graph.inputs)}]"
        steps = [each for each in graph.steps if isinstance(each, Call) or each in self._launches]
        live = [each if isinstance(each, Call) else self._launches[each] for each in steps]
        folded = [each for each in live if isinstance(each, Launch) and each.is_folded]
        live = [each for each in live if each not in folded]
        prologue = self._fold(folded, live)
        self._lines += ["def run(inputs):", f"    {inputs} = inputs"]
        self._emit(*(f"{symbol} = {source}" for symbol, source in graph.sizes.sources.items()))
        self._emit(*(f"{var.name} = {graph.sizes.python(term)}" for term, var in graph.sizes.variables.items()))
        self._emit("torch.get_num_threads()", *prologue)  # which gives OpenMP PyTorch's count, on a new thread
        self._run(live)
        self._emit(f"return {graph.output}")
        exec(compile("\n".join(self._lines), "<lanewise.torch>", "exec"), self._namespace)
        if folded:
            self._namespace["folded"] = Folded(self._namespace["fold"])
        run: Any = self._namespace["run"]
        run._boxed_call = True  # AOTAutograd passes one list
        return run  # type: ignore[no-any-return]

    def _emit(self, *lines: str) -> None:
        self._lines += (f"    {line}" for line in lines)

    def _allocate(self, name: str, function: str, arguments: str, tensor: Tensor | None) -> None:
        """For a tensor, or else as bytes."""
        dtype = _DTYPES[tensor.type] if tensor else torch.uint8
        self._emit(f"{name} = torch.{function}({arguments}, dtype={dtype}, device=device)")
        is_large = not tensor or self._graph.sizes.hint(tensor.span) * tensor.type.itemsize >= LARGE
        if is_large and not self._device.is_gpu:
            self._emit(f"in_huge_pages({name})")

    def _handle(self, tensor: Tensor, holder: str) -> str:
        """For a tensor that a Python variable holds."""
        return (
            f"{holder}.detach().as_strided([{_python(tensor.span)}], [1])"
            if self._device.is_gpu
            else f"{holder}.const_data_ptr()"
        )

    def _fold(self, folded: list[Launch], live: Sequence[Call | Launch]) -> list[str]:
        """Writes a function of the weights. Gives the lines that fetch its results."""
        if not folded:
            return []
        read = {tensor: None for each in folded for tensor in each.source.buffers.values()}
        weights = [tensor for tensor in read if tensor.kind is Kind.GIVEN]
        wanted = {tensor for each in live if isinstance(each, Launch) for tensor in each.source.buffers.values()}
        names = {each.tensor: f"constant{at}" for at, each in enumerate(folded)}
        listed = ", ".join(tensor.name for tensor in weights)
        keys = {tensor: f"keys[{at}]" for at, tensor in enumerate(weights)} | {x: f"{names[x]}_key" for x in names}
        self._lines.append(f"def fold(keys, {listed}):")
        self._handles = {tensor: self._handle(tensor, names.get(tensor, tensor.name)) for tensor in read}
        for each in folded:
            tensor, name = each.tensor, names[each.tensor]
            inputs = (keys[other] for other in each.source.buffers.values() if other is not tensor)
            self._emit(f"{keys[tensor]} = {each.result.id!r}, device, {', '.join(inputs)}")
            self._emit(f"if ({name} := shared.get({keys[tensor]})) is None:")
            start = len(self._lines)
            self._allocate(name, "empty", _python(tensor.span), tensor)
            self._emit(f"if {self._sequence([each])}: raise Failure", f"shared[{keys[tensor]}] = {name}")
            self._lines[start:] = [f"    {line}" for line in self._lines[start:]]
        kept = {tensor: name for tensor, name in names.items() if tensor in wanted}
        self._emit(f"return [{', '.join(kept.values())}], [{', '.join(self._handles[tensor] for tensor in kept)}]")
        self._handles = dict(kept)
        self._namespace |= {"Failure": _Failure, "shared": SHARED}
        return [
            f"try: constants, [{', '.join(kept.values())}] = folded({listed})",
            "except Failure: return failed(inputs)",
        ]

    def _run(self, steps: Sequence[Call | Launch]) -> None:
        last: dict[object, int] = {}
        for at, step in enumerate(steps):
            used = (
                [step.name, *step.reads]
                if isinstance(step, Call)
                else [x.name or x for x in step.source.buffers.values()]
            )
            last |= dict.fromkeys(used, at)
        for kept in (*self._graph.results, *self._graph.inputs, *self._graph.objects, *self._handles):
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
                self._emit(f"{step.name} = {step.text}")
            if dead:
                self._emit(f"del {', '.join(dead)}")

    def _place(self, steps: Sequence[Call | Launch], ending: dict[int, list[object]]) -> None:
        arena = Arena(self._graph.sizes)
        for at, step in enumerate(steps):
            if isinstance(step, Launch) and not step.tensor.name:
                arena.take(step.tensor)
            for item in ending.get(at, []):
                if isinstance(item, Tensor):
                    arena.release(item)
        if arena.homes:
            self._emit(*arena.layout())
            self._allocate("arena", "empty", "end", None)
            self._emit("" if self._device.is_gpu else "base = arena.data_ptr()")
        for tensor, place in arena.homes.items():
            size = _python(build.mul(tensor.span, tensor.type.itemsize))
            part = f"arena[{place.name} : {place.name} + {size}].view({_DTYPES[tensor.type]})"
            self._handles[tensor] = part if self._device.is_gpu else f"base + {place.name}"

    def _launch(self, launches: list[Launch]) -> None:
        for tensor in (each.tensor for each in launches if each.tensor.name):
            shape, strides = (Printer().listed(each or ()) for each in (tensor.shape, tensor.strides))
            self._allocate(tensor.name, "empty_strided", f"[{shape}], [{strides}]", tensor)
        for tensor in (tensor for each in launches for tensor in each.source.buffers.values() if tensor.name):
            self._handles[tensor] = self._handle(tensor, tensor.name)
        self._emit(f"if {self._sequence(launches)}: return failed(inputs)")

    def _sequence(self, launches: list[Launch]) -> str:
        results = [each.result for each in launches]
        name = f"kernels{len(self._namespace)}"
        self._namespace[name] = self._device.sequence(results, [self._kernels[result.id] for result in results])
        words = (
            self._handles[each.source.buffers[entry.name]] if entry.kind == "buffer" else each.source.sizes[entry.name]
            for each in launches
            for entry in each.result.signature
        )
        return f"{name}({', '.join(words)})"

    def _failed(self, inputs: list[Any]) -> Any:
        """The graph changes none of its inputs, so PyTorch can run it, and raise its own error."""
        results = self._graph.module(*inputs)
        warnings.warn("a kernel refused this call, so PyTorch ran the graph", RuntimeWarning, stacklevel=2)
        return results


class _Failure(Exception):
    pass
