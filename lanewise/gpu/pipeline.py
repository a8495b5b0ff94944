"""The passes for a GPU, which follow the shared ones, and the lowering after them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from lanewise.gpu import steps, zero_fill
from lanewise.gpu.decisions import loop_decisions
from lanewise.gpu.device import Device
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.kernels import lower
from lanewise.gpu.plan import Plan
from lanewise.gpu.policy.planner import plan
from lanewise.gpu.policy.tilings import Tiling
from lanewise.passes.manager import Pass, run_passes
from lanewise.passes.multiply_add import fuse_products
from lanewise.program import Program
from lanewise.schedule import Distribute, Forward, Peel, Reorder, Split, Step
from lanewise.schedule.replay import scheduled

# Every GPU can lower these; each adds its tiles.
STEPS: tuple[type[Step], ...] = (
    Split,
    Reorder,
    Distribute,
    Peel,
    Forward,
    steps.Collapse,
    steps.Host,
    steps.Grid,
    steps.Teams,
    steps.Slices,
    steps.Share,
    steps.Scan,
    steps.Histogram,
    steps.Hold,
)


def passes(device: Device, tilings: Sequence[Tiling]) -> tuple[Pass, ...]:
    """The schedule is last, because the lowering relies on the facts that its steps were checked with."""
    kinds = (*STEPS, *(tiling.kind for tiling in tilings))
    return (
        Pass("zero-fill", zero_fill.run),
        Pass("multiply-add", _multiply_add),
        Pass("schedule", lambda program: scheduled(program, partial(plan, device, tilings), kinds)),
    )


def map_program(program: Program, device: Device, tilings: Sequence[Tiling], symbol: str) -> Plan:
    """The kernels' names start with `symbol`. Their bodies still need `mathlib.expand`."""
    context = Context(run_passes(passes(device, tilings), program), device)
    whole = lower(context, {tiling.kind: tiling.lower for tiling in tilings}, program, symbol)
    return replace(whole, decisions=tuple(loop_decisions(program, context)))


def _multiply_add(program: Program) -> Program:
    return program if program.strict else program.with_body(fuse_products(program.kernel.body))
