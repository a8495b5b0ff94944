"""Packs a weight into panels, so that a register tile reads it in one stream."""

from lanewise.ir import Const, Expr, build
from lanewise.ir.build import add, mul
from lanewise.torch.indices import Index
from lanewise.torch.operators.table import Operator, known
from lanewise.torch.tensors import Kind, Nest, Tensor, computed

_NARROWING = {1: 1, 2: 1.1, 4: 1.6}  # the time that a column takes, in a panel that is so many times narrower


def is_packed(op: Operator, weight: Tensor, columns: Expr) -> bool:
    is_wide = isinstance(columns, Const) and known(columns) > 1
    return op.panel is not None and weight.is_static and weight.type.is_float and is_wide


def in_panels(op: Operator, weight: Tensor) -> Tensor:
    """From `[*depth, columns]` to `[panels, *depth, width]`. Zeros fill the last panel."""
    assert op.panel
    *depth, columns = weight.shape
    widest, zero = op.panel(computed(weight.type)), build.const(0, computed(weight.type))
    times = {max(widest // part, 1): time for part, time in _NARROWING.items()}
    width = min(times, key=lambda each: -(-known(columns) // each) * each * times[each])
    count = -(-known(columns) // width)

    def element(nest: Nest, at: Index) -> Expr:
        column = add(mul(at[0], width), at[-1])
        is_inside = build.TRUE if count * width == known(columns) else build.lt(column, columns)
        return nest.guarded(is_inside, lambda: nest.read(weight, [*at[1:-1], column]), zero)

    shape = [build.const(count), *depth, build.const(width)]
    packed = op.tensor(Kind.POINTWISE, [weight], element, shape=shape, type_=weight.type, order=range(len(shape)))
    packed.cost = 1000  # never computed where it is read
    return packed
