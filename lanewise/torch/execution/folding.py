"""Writes the function that runs the kernels which read only weights."""

from collections.abc import Collection, Sequence

from lanewise.torch.execution.devices import Device
from lanewise.torch.execution.script import Launch, Script, python
from lanewise.torch.execution.weights import SHARED, Folded
from lanewise.torch.graph import Graph
from lanewise.torch.tensors import Kind, Tensor


def folding(
    graph: Graph, device: Device, launches: Sequence[Launch], wanted: Collection[Tensor], trusts: bool
) -> tuple[Folded, list[str]]:
    """Gives it with the names of the weights that it takes. It returns the wanted tensors, and their handles."""
    read = {tensor: None for each in launches for tensor in each.source.buffers.values()}
    weights = [tensor for tensor in read if tensor.kind is Kind.GIVEN]
    parameters = [tensor.name for tensor in weights]
    names = {each.tensor: f"constant{at}" for at, each in enumerate(launches)}
    keys = {tensor: f"keys[{at}]" for at, tensor in enumerate(weights)} | {x: f"{names[x]}_key" for x in names}
    script = Script(device, graph.sizes, ["keys", "stale", *parameters], {"shared": SHARED})
    for tensor in read:
        script.hold(tensor, names.get(tensor, tensor.name))
    origins = {tensor: {at} for at, tensor in enumerate(weights)}
    readers: dict[Tensor, list[Tensor]] = {tensor: [] for tensor in read}
    for each in launches:
        tensor = each.tensor
        inputs = [other for other in each.source.buffers.values() if other is not tensor]
        origins[tensor] = {at for other in inputs for at in origins[other]}
        for other in inputs:
            readers[other].append(tensor)
        script.emit(f"{keys[tensor]} = {each.result.id!r}, device, {', '.join(keys[other] for other in inputs)}")
        script.emit(f"{names[tensor]} = shared.get({keys[tensor]})")
    script.emit("stale.clear()")  # what still holds is kept, and the rest goes before its successor takes memory
    for tensor, name in reversed(names.items()):
        is_needed = "True" if tensor in wanted else " or ".join(f"{names[other]}_is_due" for other in readers[tensor])
        script.emit(f"{name}_is_due = {name} is None and ({is_needed or False})")
    for each in launches:
        tensor, name = each.tensor, names[each.tensor]
        with script.when(f"{name}_is_due and ({name} := shared.get({keys[tensor]})) is None"):
            script.allocate(name, "empty", python(tensor.span), tensor)
            script.launch([each])
            script.emit(f"shared[{keys[tensor]}] = {name}")
    tensors, handles = (", ".join(each[tensor] for tensor in wanted) for each in (names, script.handles))
    script.emit(f"return [{tensors}], [{handles}]")
    positions = {name: at for at, name in enumerate(graph.inputs)}  # the other weights are the graph's literals
    strict = {at: positions[name] for at, name in enumerate(parameters) if name in positions and not trusts}
    return Folded(script.function(), strict, [origins[tensor] for tensor in wanted]), parameters
