"""Decides which tensors get memory and a kernel. Every other one is computed where it is read."""

from collections.abc import Sequence

from lanewise.ir import build
from lanewise.specializer.code import tree
from lanewise.specializer.code.ranges import simplified
from lanewise.specializer.code.tree import Loop
from lanewise.specializer.numpy.scalars import cast
from lanewise.torch.indices import divisions
from lanewise.torch.sizes import Sizes
from lanewise.torch.tensors import Kind, Nest, Tensor, Use, computed

_CHEAP = 4  # a formula of this cost may be evaluated this many times for each element
_PADDED = 1.75  # any other this many times, so that its kernel can write a padding too
_COPYING = 24  # terms of a product that take as long as copying an element does
_MOST_COPIES = 4
_MOST_INLINED = 100  # in one kernel, which keeps its compile short


def fused(tensors: Sequence[Tensor], sizes: Sizes) -> dict[Tensor, Nest]:
    """Goes from the last tensor to the first, so that all of one's reads are known when its turn comes."""
    nests = {}
    for tensor in reversed(tensors):
        if tensor.kind is not Kind.GIVEN and (tensor.is_stored or (tensor.uses and not _is_inlined(tensor, sizes))):
            nests[tensor] = _nest(tensor, sizes)
        for use in tensor.uses:
            nest = use.nest
            with nest.at(use.levels, use.site.body):
                if tensor.is_stored:
                    nest.assign(use.var, cast(nest.cell(tensor, use.index), use.var.type))
                    continue
                assert tensor.element
                nest.inlined.append(tensor)
                nest.assign(use.var, cast(cast(tensor.element(nest, use.index), tensor.type), computed(tensor.type)))
    return nests


def _is_inlined(tensor: Tensor, sizes: Sizes) -> bool:
    uses, size = tensor.uses, sizes.hint(tensor.size)
    evaluations = sum(use.levels[-1].trips for use in uses)
    if tensor.kind is Kind.WHOLE or any(len(use.nest.inlined) > _MOST_INLINED for use in uses):
        return False
    if not tensor.reads_memory and tensor.cost <= _CHEAP:
        return True
    if tensor.is_static and not all(use.nest.root.is_static for use in uses) and tensor.cost > _CHEAP:
        return False  # then it is computed once for all calls
    if tensor.is_checked and any(use.nest.has_product for use in uses):
        return False
    if tensor.kind is Kind.POINTWISE:
        return len(uses) <= _MOST_COPIES and evaluations <= size * (_CHEAP if tensor.cost <= _CHEAP else _PADDED)
    others = {each.kind for each in uses[0].nest.inlined} - {Kind.POINTWISE}
    if len(uses) > 1 or evaluations > size * (min(1 + _COPYING / tensor.terms, _PADDED) if tensor.terms else 1):
        return False
    return Kind.PRODUCT not in others if tensor.kind is Kind.REDUCTION else not others and _is_epilogue(tensor, uses[0])


def _is_epilogue(product: Tensor, use: Use) -> bool:
    """Whether the kernel's own loops are the product's."""
    nest = use.nest
    if not nest.own_loops or use.levels[-1] is not nest.innermost:
        return False
    column = nest.own_loops[-1]
    is_linear = not any(map(divisions, use.index))
    if product.column is None:
        return is_linear
    return is_linear and (use.index[product.column], product.shape[product.column]) == (column.var, column.header[1])


def _nest(tensor: Tensor, sizes: Sizes) -> Nest:
    tensor.is_stored = True
    if tensor.strides is None:
        steps = build.suffix_products([tensor.shape[axis] for axis in tensor.order])
        tensor.strides = tuple(simplified(steps[tensor.order.index(axis)]) for axis in range(len(tensor.shape)))
    nest = Nest(tensor, sizes)
    if tensor.write:
        tensor.write(nest)
        return nest
    assert tensor.element
    with nest.loops(tensor.shape, tensor.order) as index:
        nest.own_loops = [each for each in tree.walk(nest.body) if isinstance(each, Loop)]
        nest.innermost = nest.levels[-1]
        nest.store(index, tensor.element(nest, index))
    return nest
