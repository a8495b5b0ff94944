"""The table of lowerings. Each takes the node as an `Operator`, then the operator's own arguments.

A tensor argument is a `Tensor`, and a symbolic size an `Expr`. The result's shape and type are PyTorch's to work out.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from lanewise.ir import BF16, BOOL, F16, F32, F64, I8, I16, I32, I64, U8, Const, Expr, Type, build
from lanewise.specializer.numpy.scalars import cast
from lanewise.torch.indices import Index
from lanewise.torch.sizes import Sizes, Unsupported
from lanewise.torch.tensors import Element, Kind, Nest, Tensor, computed

aten, prims = torch.ops.aten, torch.ops.prims

Lowering = TypeVar("Lowering", bound=Callable[..., Any])

LOWERINGS: dict[Any, Callable[..., Any]] = {}
TYPES: dict[torch.dtype, Type] = {
    torch.bool: BOOL,
    torch.uint8: U8,
    torch.int8: I8,
    torch.int16: I16,
    torch.int32: I32,
    torch.int64: I64,
    torch.float16: F16,
    torch.bfloat16: BF16,
    torch.float32: F32,
    torch.float64: F64,
}

_DEAR = 1000  # the cost of what holds a loop


def lowers(*operators: Any) -> Callable[[Lowering], Lowering]:
    """Takes overloads, such as `aten.add.Tensor`."""

    def register(lowering: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(operators, lowering))
        return lowering

    return register


@dataclass
class Operator:
    node: Any
    sizes: Sizes
    tensors: list[Tensor]  # of the whole graph, in order
    panel: Callable[[Type], int] | None  # how many columns a packed weight's panel has, if weights are packed
    in_place: bool = False  # its result takes the memory of its first operand

    def example(self, at: int = 0) -> torch.Tensor:
        """A fake tensor like the result."""
        value = self.node.meta["val"]
        result: torch.Tensor = value[at] if isinstance(value, tuple | list) else value
        return result

    @property
    def has_other_results_used(self) -> bool:
        """Whether the graph reads any result but the first."""
        return any(user.args[1] and user.users for user in self.node.users)

    @property
    def shape(self) -> tuple[Expr, ...]:
        return self.shape_of(0)

    def shape_of(self, at: int) -> tuple[Expr, ...]:
        return tuple(map(self.sizes.expr, self.example(at).shape))

    @property
    def type(self) -> Type:
        return TYPES[self.example().dtype]

    @property
    def order(self) -> tuple[int, ...]:
        return order_of(self.example(), self.sizes)

    def tensor(
        self,
        kind: Kind,
        operands: Iterable[Any],
        element: Element | None = None,
        *,
        shape: Sequence[Expr] | None = None,
        type_: Type | None = None,
        order: Sequence[int] | None = None,
        cost: int = 1,
        write: Callable[[Nest], None] | None = None,
    ) -> Tensor:
        """By default it is the node's result, laid out like its first operand of that shape."""
        given = list(operands)
        sources = [each for each in given if isinstance(each, Tensor)]
        is_result = shape is None
        extents = self.shape if shape is None else tuple(shape)
        if order is None:
            alike = (each.order for each in sources if each.shape == extents and each.reads_memory)
            order = next(alike, self.order if is_result else range(len(extents)))
        own = {Kind.VIEW: 0, Kind.POINTWISE: cost}.get(kind, _DEAR)
        tensor = Tensor(kind, extents, type_ or self.type, tuple(order), self.node, element, write)
        tensor.cost = min(own + sum(each.cost for each in sources), _DEAR)
        tensor.reads_memory = any(each.reads_memory for each in sources)
        tensor.is_static = all(each.is_static for each in sources) and all(isinstance(x, Const) for x in extents)
        tensor.is_static &= not any(_is_symbolic(each) for each in (*self.node.args, *self.node.kwargs.values()))
        self.tensors.append(tensor)
        return tensor


def _is_symbolic(argument: Any) -> bool:
    if isinstance(argument, list | tuple):
        return any(map(_is_symbolic, argument))
    return isinstance(argument, torch.fx.Node) and isinstance(argument.meta.get("val"), torch.SymInt)


def order_of(example: torch.Tensor, sizes: Sizes) -> tuple[int, ...]:
    steps = [sizes.hint(sizes.expr(step)) or float("inf") for step in example.stride()]
    return tuple(sorted(range(example.ndim), key=lambda axis: -steps[axis]))


def whole(value: Any) -> Expr:
    """An integer argument, which may be symbolic."""
    return build.const(value) if isinstance(value, int) else value


def known(value: Any) -> int:
    found = value if isinstance(value, int) else build.integer_value(value)
    if found is None:
        raise Unsupported("an argument that has to be constant is symbolic")
    return found


def for_each_axis(rank: int, value: Any) -> list[int]:
    """A stride, a padding or the like, which may be given once for all axes."""
    given = value if isinstance(value, list | tuple) else [value]
    return [known(given[at % len(given)]) for at in range(rank)]


def broadcast(nest: Nest, value: Any, index: Index, type_: Type) -> Expr:
    """An element of a tensor that is broadcast against others, or a scalar, as a value of this type."""
    if isinstance(value, Tensor):
        found = nest.read(value, index[len(index) - len(value.shape) :])
        return found if value.type == type_ else cast(cast(found, type_), computed(type_))
    if isinstance(value, int | float):
        value = Const(value, F64) if isinstance(value, float) else Const(value, BOOL if type(value) is bool else I64)
    return cast(value, computed(type_))


def axes_of(dims: Any, rank: int) -> list[int]:
    """All of them, for none."""
    if dims is None or dims == [] or not rank:
        return list(range(rank))
    return sorted(dim % rank for dim in ([dims] if isinstance(dims, int) else dims))


def replaced(index: Index, axis: int, value: Expr) -> list[Expr]:
    return [*index[:axis], value, *index[axis + 1 :]]
