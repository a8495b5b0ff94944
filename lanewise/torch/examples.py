"""`@lanewise.torch.gated`: a model and its examples, lowered for targets that this machine need not have."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import torch
from torch.fx import GraphModule
from torch.utils._pytree import tree_leaves

from lanewise.errors import RequestError
from lanewise.specializer import Examples, calls_of
from lanewise.torch.compiler import lowered
from lanewise.torch.dynamo import checked, is_frozen, place_of, through_autograd
from lanewise.torch.execution.devices import Device
from lanewise.torch.report import Part, Report

Maker = TypeVar("Maker", bound=Callable[[], Any])


@dataclass(frozen=True)
class Gated:
    make: Callable[[], Any]
    examples: Examples
    freeze: bool | None
    options: Mapping[str, Any]
    dynamic: bool | None
    training: bool

    def example_calls(self) -> list[tuple[tuple[Any, ...], dict[str, Any]]]:
        torch.manual_seed(0)
        return calls_of(self.examples)

    def reports(self, args: Sequence[Any], named: Mapping[str, Any], targets: Sequence[str]) -> dict[str, Report]:
        """Their kernels are not compiled, and PyTorch runs each graph. It resets Dynamo."""
        reports = {target: Report() for target in targets}

        def lower(graph: GraphModule, weights: Collection[int], ending: Any) -> Callable[[list[Any]], Any]:
            for target, report in reports.items():
                device = Device(place_of(graph), target, self.options, emulate=False)
                found = lowered(graph, device, weights if is_frozen(self.freeze, device) else ())
                report.parts[len(report.parts)] = Part(found.launches, found.calls, ending)
            return lambda inputs: graph(*inputs)

        torch._dynamo.reset()
        torch.manual_seed(0)
        backend = partial(through_autograd, compiler=lower)
        model = torch.compile(plain := self.make(), backend=backend, dynamic=self.dynamic)
        with torch.set_grad_enabled(self.training), _own_errors(lambda: plain(*args, **named)):
            results = [x for x in tree_leaves(model(*args, **named)) if getattr(x, "requires_grad", False)]
            if self.training:
                torch.autograd.backward(results, list(map(torch.ones_like, results)))
        if not all(report.parts for report in reports.values()):
            raise RequestError("torch.compile found no graph in this call")
        return reports


@contextmanager
def _own_errors(eagerly: Callable[[], object]) -> Iterator[None]:
    """Dynamo wraps an error in a page of advice, and drops the model's line."""
    try:
        yield
    except torch._dynamo.exc.TorchRuntimeError:
        eagerly()
        raise
    except torch._dynamo.exc.BackendCompilerFailed as error:
        raise error.inner_exception from None


def gated(
    *,
    examples: Examples,
    options: Mapping[str, Any] | None = None,
    dynamic: bool | None = None,
    training: bool = False,
) -> Callable[[Maker], Maker]:
    """Has `lanewise check` gate the model that a function or a class makes, when it is called with no arguments."""
    freeze, settings = checked(options)
    if settings.keys() & {"target", "emulate"}:
        raise RequestError("a gated model takes its targets from `lanewise check`, and is not run on them")

    def decorate(make: Maker) -> Maker:
        if isinstance(make, torch.nn.Module) or not callable(make):
            raise RequestError(f"gated takes a function or a class that makes a model, not a {type(make).__name__}")
        make._lanewise_gated = Gated(make, examples, freeze, settings, dynamic, training)  # type: ignore[attr-defined]
        return make

    return decorate
