"""The result of the mapping: device kernels in the lowered IR, and the host's steps, which launch them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from lanewise import ir
from lanewise.analysis.access import Access
from lanewise.codegen.cfamily.ranges import Range
from lanewise.decisions import Decision
from lanewise.gpu.device import Device
from lanewise.ir import build
from lanewise.program import Program

# Grids and groups have one dimension.
THREAD = ir.Intrinsic("thread", (), ir.I64)  # the thread's index in its group
GROUP = ir.Intrinsic("group", (), ir.I64)
STATUS_IS_SET = ir.Intrinsic("status_is_set", (), ir.BOOL)  # a barrier too; the whole group gets one answer
SHUFFLE = "shuffle"  # Intrinsic(value, lane): `value` of that thread of the sub-group, all of which must take part
BARRIER = ir.Effect("barrier")  # orders the group's accesses to shared and to global memory
SUBGROUP_BARRIER = ir.Effect("subgroup_barrier")
REPORT = "report"  # Effect(status): raises the status word to that
EXIT = ir.Effect("exit")  # ends the thread; no other waits for it at a later barrier
# Store(element, Intrinsic(operand)) updates a 32- or 64-bit integer in shared or global memory atomically.
ATOMICS = {f"atomic_{name}": ir.Opcode[name.upper()] for name in ("add", "min", "max", "and", "or", "xor")}
LAUNCH = "launch"  # on the host, Effect(index in Plan.kernels, groups, threads a group); no groups is no launch

# Labels of generated loops.
UNROLLED = "#unrolled"  # fully: private arrays become registers only then
PIPELINED = "#pipelined"  # several times, so that several loads are in flight
ROLLED = "#rolled"  # not at all: it seldom runs
TAIL = "#tail"  # as ROLLED, for the iterations that fill no wide access

WORKSPACE_ALIGNMENT = 256

Narrowing: TypeAlias = Literal["strided", "offset", "promise", "large-body"]


@dataclass(frozen=True)
class Transfer:
    """The loads or stores in `Region(tag)`: `width` elements of `access` at once, along `loop`."""

    tag: int
    access: Access
    loop: ir.For
    stored: bool
    width: int
    elements_per_thread: int
    narrowing: Narrowing | None  # why it is narrower than the device and the variant allow
    guard: ir.Expr  # what it assumes of the arguments
    is_copy: bool = field(default=False, kw_only=True)  # it goes to the group's memory, past the registers
    skipped: ir.Expr = field(default=build.FALSE, kw_only=True)  # when its kernel runs without it; the host can tell


@dataclass(frozen=True, eq=False)
class DeviceKernel:
    """It takes `params`, then the workspace and the status word if it uses them.

    Each local buffer has a `Define` in `body`. It lies in the group's memory if it is `shared`, at a byte offset
    into the workspace if it is `placed`, and is otherwise the thread's own. A private buffer's dtype may be a vector.
    """

    name: str
    summary: str
    loops: frozenset[str]  # the ids of those that it runs
    params: tuple[ir.Var | ir.Buffer, ...]
    read_only: frozenset[ir.Buffer]  # the parameters that no thread changes during a launch, under any name
    body: ir.Block
    most_threads: int
    shared: frozenset[ir.Buffer]
    overlaid: Mapping[ir.Buffer, int]  # the shared buffers that lie in one pool, with their offsets in bytes
    in_memory: frozenset[ir.Buffer]  # a thread's own, but too seldom used to be worth registers
    placed: Mapping[ir.Buffer, ir.Expr]
    uses_status: bool
    transfers: tuple[Transfer, ...]
    resident_groups: int = 0  # how many groups should fit on one core at once; 0 leaves it to the compiler


@dataclass(frozen=True)
class Variant:
    """`definitions` are assignments, which `workspace` (in bytes) and `steps` may read."""

    width: int
    guard: ir.Expr
    definitions: ir.Block
    workspace: ir.Expr
    steps: ir.Block


@dataclass(frozen=True)
class Plan:
    """A call runs `checks`, then `definitions`, then the first variant whose guard holds; the last has no guard.

    All of that is host code: `Check`, `Assign`, `If`, `For` and LAUNCH, on expressions that pass `host.can_evaluate`.
    """

    source: ir.Kernel  # before the GPU's passes, as the reports speak of it
    scheduled: Program
    device: Device
    checks: tuple[ir.Check, ...]
    definitions: ir.Block
    variants: tuple[Variant, ...]
    kernels: tuple[DeviceKernel, ...]
    ranges: Mapping[ir.Var, Range]  # of host variables, once the checks have passed
    decisions: tuple[Decision, ...] = ()

    @property
    def uses_status(self) -> bool:
        return any(kernel.uses_status for kernel in self.kernels)
