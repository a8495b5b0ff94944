"""Which loops are worth a launch."""

from lanewise import ir
from lanewise.analysis.facts import Facts
from lanewise.gpu.device import Device
from lanewise.gpu.known import HostView
from lanewise.gpu.policy.sharing import sharing_step
from lanewise.ir import walk


def is_long_accumulation(facts: Facts, device: Device, loop: ir.For) -> bool:
    """Whether it is a reduction, a scan or a histogram that is worth spreading."""
    return not facts[loop.var].independent and bool(sharing_step(facts, device, loop))


def is_launched(facts: Facts, device: Device, view: HostView, loop: ir.For) -> bool:
    """Whether it is a grid, or the host can steer it and it holds one."""
    if loop.var not in view.at:
        return False
    if facts[loop.var].independent:
        return any(sharing_step(facts, device, each) for each in walk.every_loop((loop,)))
    inside = (is_launched(facts, device, view, inner) for inner in walk.outermost(loop.body))
    return is_long_accumulation(facts, device, loop) or any(inside)
