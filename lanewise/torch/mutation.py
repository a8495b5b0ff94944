"""Finds the updates that can be written straight into an input, as into a static cache of keys and values.

AOTAutograd turns `x[at] = y` into a new tensor, which the graph returns and which is then copied into `x`. A graph that
returns `x` itself saves both copies.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch._C._dynamo.guards import compute_overlapping_tensors
from torch._functorch._aot_autograd.descriptors import InputMutationAOTOutput
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from lanewise.torch.operators.table import aten

_overlapping = partial(compute_overlapping_tensors, symbolic=False)
_REPLACING = aten.slice_scatter.default, aten.select_scatter.default, aten.scatter.src, aten.scatter.value


def overwriting(module: GraphModule) -> set[Node]:
    """Only where nothing reads the input's old values. So if a kernel refuses, PyTorch can still run the graph."""
    output = module.graph.output_node()
    return {
        node
        for node, meaning in zip(output.args[0], output.meta["desc"], strict=True)
        if isinstance(meaning, InputMutationAOTOutput)
        and _replaces(node)
        and (source := node.args[0]).op == "placeholder"
        and source.meta["desc"] == meaning.mutated_input
        and all(user is node or not _reads(user, source) for user in source.users)
        and source not in tree_leaves(node.args[1:])
    }


def are_aliased(written: Sequence[torch.Tensor], others: Sequence[torch.Tensor]) -> bool:
    """Whether a written input overlaps another. AOTAutograd asks this only of inputs that it traced in one storage."""
    groups = {torch._C._storage_id(each): list[torch.Tensor]() for each in written}
    for each in (*written, *others):
        if (group := groups.get(torch._C._storage_id(each))) is not None:
            group.append(each)
    overlapping = (group[at] for group in groups.values() if group[1:] for at in _overlapping(group))
    return not set(map(id, written)).isdisjoint(map(id, overlapping))


def _replaces(node: Node) -> bool:
    accumulates = node.args[3:4] == (True,) or node.kwargs.get("accumulate")
    return node.target in _REPLACING or (node.target is aten.index_put.default and not accumulates)


def _reads(user: Node, value: Node) -> bool:
    if getattr(user.target, "is_view", False):
        return any(_reads(each, user) for each in user.users)
    if user.target is aten.copy.default:  # which takes just the shape of its first operand
        return user.args[1] is value
    return user.target not in (aten.sym_size.int, aten.sym_stride.int)
