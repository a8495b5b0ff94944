"""What became of a model: its kernels, and what is left to PyTorch, each with its lines in the model's source."""

import linecache
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch.fx import GraphModule, Node

from lanewise.decisions import Decision
from lanewise.frontend.source import counted
from lanewise.result import Result
from lanewise.specializer.code.tree import Place
from lanewise.specializer.explain.page import Page, Row, annotated, remarks
from lanewise.torch.compiler import Planned
from lanewise.torch.execution.script import Launch
from lanewise.torch.graph import Call

_FRAME = re.compile(r'^\s*File "(.*)", line (\d+)', re.MULTILINE)
_LIBRARIES = tuple(os.path.dirname(file) + os.sep for file in (torch.__file__, os.path.dirname(__file__)))
_MOST_NAMED = 6  # operators, in a kernel's name
_ROUTINE = ("lanes-elsewhere", "threads-elsewhere", "other-loop", "too-small")  # a summary passes over these codes


class Part(NamedTuple):
    """One of the graphs that a model was cut into."""

    launches: Sequence[Launch | Planned]
    calls: Sequence[Call]
    ending: tuple[str, Place | None] | None  # why and where, if a graph break ended it


@dataclass(repr=False)
class Kernel(Page):
    """`count` launches have this source. `is_folded`: it runs only when the weights change."""

    name: str
    count: int
    operators: list[str]
    modules: list[str]
    places: list[Place]
    is_folded: bool
    source: str
    result: Result | None

    @property
    def decisions(self) -> Sequence[Decision]:
        """Their lines and names are those of `source`."""
        return self.result.decisions if self.result else ()

    def heading(self) -> Iterator[Row]:
        yield "", f"{self.name}{_times(self.count)}{', once for each set of weights' * self.is_folded}", "title"
        yield "  ", ", ".join(self.operators), "code"
        yield from _quoted(self.places)

    def _rows(self) -> Iterator[Row]:
        yield from self.heading()
        lines = self.source.splitlines()
        for number, line in enumerate(lines, 1):
            below = (each for each in self.decisions if each.line == number)
            yield from annotated(number, len(str(len(lines))), line, below)


@dataclass
class Fallback:
    """An operator that runs in PyTorch, or a graph break."""

    operator: str
    reason: str
    count: int = 0
    places: list[Place] = field(default_factory=list)


class Report(Page):
    """`parts` grows while a recording lasts."""

    def __init__(self) -> None:
        self.parts: dict[int, Part] = {}

    @property
    def kernels(self) -> list[Kernel]:
        """In the order in which they first run."""
        equals: dict[tuple[str, bool], list[Launch | Planned]] = defaultdict(list)
        for launch in (each for part in self.parts.values() for each in part.launches):
            equals[launch.source.text, launch.is_folded].append(launch)
        seen = Counter[str]()
        return [_kernel(launches, seen) for launches in equals.values()]

    @property
    def fallbacks(self) -> list[Fallback]:
        found: dict[tuple[str, str], Fallback] = {}
        for part in self.parts.values():
            left = [(_called(call.node), call.reason, _place(call.node)) for call in part.calls]
            for operator, reason, place in [*left, *([("a graph break", *part.ending)] if part.ending else [])]:
                if not operator.startswith("lanewise."):  # the user's own kernel
                    fallback = found.setdefault((operator, reason), Fallback(operator, reason))
                    fallback.count += 1
                    fallback.places = _distinct([*fallback.places, place])
        return list(found.values())

    def to_json(self) -> dict[str, Any]:
        def entry(item: Kernel | Fallback) -> dict[str, Any]:
            places = [{"file": each.file, "line": each.line, "text": each.text} for each in item.places]
            fields: dict[str, Any] = vars(item) | {"places": places}
            if result := fields.pop("result", None):
                fields |= {"target": result.target, "decisions": result.to_json()["decisions"]}
            return fields

        listed = {"kernels": list(map(entry, self.kernels)), "fallbacks": list(map(entry, self.fallbacks))}
        return {"graphs": len(self.parts), **listed}

    def _rows(self) -> Iterator[Row]:
        if not self.parts:
            yield "", 'No graph ran that was compiled with backend="lanewise"', "title"
            return
        kernels, fallbacks = self.kernels, self.fallbacks
        targets = ", ".join(_distinct(each.result and each.result.target for each in kernels))
        made = f"{counted(len(self.parts), 'graph')}, {counted(len(kernels), 'kernel')}{targets and f' for {targets}'}"
        yield "", f"{made}, {sum(each.count for each in fallbacks) or 'nothing'} left to PyTorch", "title"
        for kernel in kernels:
            yield "", "", "code"
            yield from kernel.heading()
            yield from remarks("  ", "", (each for each in kernel.decisions if each.code not in _ROUTINE))
        for fallback in fallbacks:
            yield "", "", "code"
            yield "", f"In PyTorch: {fallback.operator}{_times(fallback.count)}", "title"
            yield from _quoted(fallback.places)
            yield "  ", f"- {fallback.reason}", "missed"


def ending_of(module: GraphModule) -> tuple[str, Place | None] | None:
    """Of one of Dynamo's graphs."""
    cause = getattr(module, "compile_subgraph_reason", None)
    if not (cause and cause.graph_break):
        return None
    return cause.reason.partition("\n")[0], _innermost((each.filename, each.lineno) for each in cause.user_stack)


def _kernel(launches: Sequence[Launch | Planned], seen: Counter[str]) -> Kernel:
    """A name has no layer's number and no line, so that edits elsewhere leave it alone."""
    first, nodes = launches[0], [node for launch in launches for node in launch.nodes]
    scope = re.sub(r"\b\d+\b", "*", next(filter(None, map(_module, first.nodes)), ""))
    words = _distinct(str(node.meta.get("original_aten", node.target)).split(".")[1] for node in first.nodes)
    name = f"{scope}{':' * bool(scope)}{'+'.join(words[:_MOST_NAMED])}"
    name += "@weights" * first.is_folded + "@backward" * bool(first.nodes[-1].meta.get("autograd_backward"))
    seen[name] += 1
    return Kernel(
        name=name if seen[name] == 1 else f"{name}#{seen[name]}",
        count=len(launches),
        operators=_distinct(str(node.target) for node in nodes),
        modules=_distinct(map(_module, nodes)),
        places=_distinct(map(_place, nodes)),
        is_folded=first.is_folded,
        source=first.source.text,
        result=first.result if isinstance(first, Launch) else None,
    )


def _called(node: Node) -> str:
    """Functionalization wraps an operator that writes to its arguments."""
    is_wrapped = bool(node.args) and isinstance(node.args[0], torch._ops.OpOverload)
    return str(node.args[0] if is_wrapped else node.target)


def _module(node: Node) -> str:
    """L['self']._modules['layers'].0.mlp  ->  layers.0.mlp"""
    stack = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack")
    words = re.findall(r"\w+", [*stack.values()][-1][0]) if stack else []
    return ".".join([word for word in words if word not in ("L", "G", "getattr", "_modules")][1:])


def _place(node: Node) -> Place | None:
    return _innermost((file, int(line)) for file, line in _FRAME.findall(node.meta.get("stack_trace") or ""))


def _innermost(frames: Iterable[tuple[str, int]]) -> Place | None:
    """Of those that the model's author wrote."""
    for file, line in reversed(list(frames)):
        if not file.startswith(_LIBRARIES):
            return Place(file, line, 1, linecache.getline(file, line).rstrip())
    return None


def _quoted(places: Iterable[Place]) -> Iterator[Row]:
    for place in places:
        yield "  ", f"{place.file}:{place.line}: {place.text.strip()}", "file"


def _times(count: int) -> str:
    return f", {count} times" if count > 1 else ""


def _distinct(items: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(filter(None, items)))
