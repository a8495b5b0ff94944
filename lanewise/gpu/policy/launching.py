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
    # The host would launch an uncertain loop in every iteration, however seldom its branch is taken.
    certain = (inner for inner in walk.outermost(loop.body) if inner.var not in view.uncertain)
    return is_long_accumulation(facts, device, loop) or any(is_launched(facts, device, view, each) for each in certain)
