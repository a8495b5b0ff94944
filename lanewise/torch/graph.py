"""Lowers a graph of ATen operators into tensors with formulas, and calls of PyTorch for all else."""

import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_aggregate

from lanewise.ir import Expr, Type, build
from lanewise.torch.mutation import overwriting
from lanewise.torch.operators import LOWERINGS
from lanewise.torch.operators.table import TYPES, Operator, order_of
from lanewise.torch.sizes import SYMBOLIC, Sizes, Unsupported
from lanewise.torch.tensors import Kind, Tensor


@dataclass(eq=False)
class Call:
    """A line of Python: `name = text`."""

    node: Node
    name: str
    text: str
    reads: list[str]  # variables
    reason: str  # why it has no kernel; empty for a view or a scalar, which take no time


class _Name(str):
    __repr__ = str.__str__


class Graph:
    """`steps` has each tensor that may get a kernel and each call, in an order in which they can run."""

    def __init__(
        self, module: GraphModule, device: torch.device, static: Collection[int], panel: Callable[[Type], int] | None
    ) -> None:
        self.module, self.device, self._panel = module, device, panel
        self.sizes = Sizes()
        self.steps: list[Any] = []
        self.objects: dict[str, object] = {}  # what the calls refer to
        self._lowered: dict[Node, Any] = {}
        self._names: dict[Node, str] = {}
        self._equals: dict[object, Any] = {}
        placeholders = module.graph.find_nodes(op="placeholder")
        self.inputs = [f"input{at}" for at in range(len(placeholders))]
        self._static = {node for at, node in enumerate(placeholders) if at in static}
        self.varying: list[str] = []  # the inputs that are plain tensors, and not frozen
        for node, name in zip(placeholders, self.inputs, strict=True):
            self._names[node] = name
            if _is_strided(node.meta.get("val")) and node not in self._static:
                self.varying.append(name)
            self._bind(node.meta.get("val"), name)
        self._overwriting = overwriting(module) if module.meta.get("updates_in_place") else set()
        for node in module.graph.nodes:
            if node.op == "get_attr":
                self._names[node] = self._held(constant := operator.attrgetter(node.target)(module))
                node.meta.setdefault("val", constant)
                self._static.add(node)
            elif node.op == "output":
                self.results: list[str] = []
                self.output = self._spelled(node.args[0], self.results)
            elif node.op != "placeholder":
                self._add(node)

    def _bind(self, value: Any, name: str) -> None:
        self.sizes.bind(value, name)
        if _is_strided(value):
            for axis in range(value.ndim):
                self.sizes.bind(value.shape[axis], f"{name}.size({axis})")
                self.sizes.bind(value.stride(axis), f"{name}.stride({axis})")

    def _held(self, thing: object) -> str:
        self.objects[name := f"object{len(self.objects)}"] = thing
        return name

    def _add(self, node: Node) -> None:
        value, source = node.meta.get("val"), node.args[0] if node.args else None
        if isinstance(value, SYMBOLIC) and self.sizes.knows(value):
            return
        if node.target is operator.getitem and isinstance(parts := self._lowered.get(source), tuple | list):
            self._lowered[node] = parts[node.args[1]]
            return
        try:
            self._lowered[node] = self._lower(node)
        except Unsupported as reason:
            is_free = (
                _is_view(node) or not isinstance(node.target, torch._ops.OperatorBase) or isinstance(value, SYMBOLIC)
            )
            self._call(node, "" if is_free else str(reason))

    def _lower(self, node: Node) -> Any:
        if node.target not in LOWERINGS:
            raise Unsupported("it has no lowering")
        value = node.meta.get("val")
        first = value[0] if isinstance(value, tuple | list) else value
        self._check(first)
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), self._operand)
        # AOTAutograd leaves repeated nodes in, such as the mask that each layer converts.
        key = node.target, _frozen(args), _frozen(tuple(kwargs.items()))
        if key not in self._equals:
            in_place = node in self._overwriting and self._strides(value) == args[0].strides
            op = Operator(node, self.sizes, self.steps, self._panel, in_place)
            self._equals[key] = LOWERINGS[node.target](op, *args, **kwargs)
            if in_place:
                self._names[node] = args[0].name
        return self._equals[key]

    def _check(self, value: Any, may_be_empty: bool = False) -> None:
        if not _is_strided(value) or value.is_neg():
            raise Unsupported("it is not on plain tensors")
        if value.dtype not in TYPES:
            raise Unsupported(f"{value.dtype} is not supported")
        if value.device != self.device:
            raise Unsupported(f"a tensor is on {value.device}")
        extents = [self.sizes.expr(each) for each in (*value.stride(), *value.shape)][value.ndim :]
        if build.ZERO in extents and not may_be_empty:
            raise Unsupported("a tensor is empty")

    def _operand(self, node: Node) -> Any:
        value = node.meta.get("val")
        if isinstance(value, SYMBOLIC):
            return self.sizes.expr(value)
        if isinstance(value, int | float):
            return value
        if self._lowered.get(node) is None:
            self._check(value, may_be_empty=all(user.target is torch.ops.aten.cat.default for user in node.users))
            self._lowered[node] = self._given(node, value)
        return self._lowered[node]

    def _given(self, node: Node, value: Any) -> Tensor:
        shape = tuple(map(self.sizes.expr, value.shape))
        tensor = Tensor(Kind.GIVEN, shape, TYPES[value.dtype], order_of(value, self.sizes), node, name=self._real(node))
        tensor.strides, tensor.is_stored = self._strides(value), True
        # An operator does not always give the strides that tracing expected, and nor does a hook on saved tensors.
        if node.op == "call_function" or self.module.meta.get("has_loose_inputs"):
            layout = (", ".join(map(self.sizes.python, each)) for each in (value.shape, value.stride()))
            text = f"laid_out({tensor.name}, [{next(layout)}], [{next(layout)}], {value.dtype})"
            self.steps.append(Call(node, name := f"{tensor.name}_laid_out", text, [tensor.name], ""))
            tensor.name = name
        tensor.is_static = node in self._static and all(
            isinstance(each, int) for each in (*value.shape, *value.stride())
        )
        self.steps.append(tensor)
        return tensor

    def _strides(self, value: torch.Tensor) -> tuple[Expr, ...]:
        return tuple(map(self.sizes.expr, value.stride()))

    def _real(self, node: Node) -> str:
        """A Python variable with the node's value as PyTorch has it: with its strides, and as a view if it is one."""
        if node in self._names:
            return self._names[node]
        value, tensor = node.meta.get("val"), self._lowered.get(node)
        if not isinstance(tensor, Tensor) or _is_view(node):
            is_free = _is_view(node) or node.target is operator.getitem
            self._call(node, "" if is_free else "one of its results has no lowering")
            return self._names[node]
        order = order_of(value, self.sizes)
        long = [[axis for axis in each if tensor.shape[axis] != build.ONE] for each in (order, tensor.order)]
        if (
            tensor.kind in (Kind.VIEW, Kind.GIVEN)
            or tensor.name
            or (long[0] != long[1] and tensor.kind is not Kind.POINTWISE)
        ):
            source, op = tensor, Operator(node, self.sizes, self.steps, None)
            tensor = op.tensor(Kind.POINTWISE, [source], lambda nest, at: nest.read(source, at))
        tensor.order, tensor.strides, tensor.is_stored, tensor.is_static = order, self._strides(value), True, False
        self._names[node] = tensor.name = f"value{len(self._names)}"
        return tensor.name

    def _spelled(self, value: Any, reads: list[str]) -> str:
        def leaf(item: Any) -> _Name:
            if not isinstance(item, Node):
                return _Name(repr(item) if item is None or type(item) in (int, bool) else self._held(item))
            if isinstance(known := item.meta.get("val"), SYMBOLIC) and self.sizes.knows(known):
                return _Name(self.sizes.python(known))
            reads.append(self._real(item))
            return _Name(reads[-1])

        return repr(map_aggregate(value, leaf))

    def _call(self, node: Node, reason: str) -> None:
        reads: list[str] = []
        args, kwargs = (self._spelled(each, reads) for each in (node.args, dict(node.kwargs)))
        text = f"{self._held(node.target)}(*{args}, **{kwargs})"
        self._names[node] = f"value{len(self._names)}"
        self.steps.append(Call(node, self._names[node], text, reads, reason))


def _is_strided(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.layout is torch.strided and not value.is_nested


def _is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.args[0])
    return bool(getattr(node.target, "is_view", False))


def _frozen(value: Any) -> object:
    """Hashable, and with 1, 1.0 and True apart."""
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    return repr(value) if isinstance(value, int | float) else value
