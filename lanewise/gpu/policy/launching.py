"""Which loops are worth a launch."""

from lanewise import ir
from lanewise.analysis.facts import Facts
from lanewise.gpu.device import Device
from lanewise.gpu.known import HostView
from lanewise.gpu.policy.sharing import is_worth_spreading
from lanewise.ir import walk


def is_long_reduction(facts: Facts, device: Device, loop: ir.For) -> bool:
    return is_worth_spreading(facts, device, loop) and bool(facts[loop.var].reductions)


def is_launched(facts: Facts, device: Device, view: HostView, loop: ir.For) -> bool:
    """Whether it is a grid, or the host can steer it and it holds one."""
    if loop.var not in view.at:
        return False
    if facts[loop.var].independent:
        return any(is_worth_spreading(facts, device, each) for each in walk.every_loop((loop,)))
    inside = (is_launched(facts, device, view, inner) for inner in walk.outermost(loop.body))
    return is_long_reduction(facts, device, loop) or any(inside)
