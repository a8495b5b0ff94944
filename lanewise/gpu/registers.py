"""The `registers` decision, from what a vendor's compiler says that each kernel uses."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from lanewise import ir
from lanewise.decisions import Decision


class Resources(Protocol):
    """A named tuple. All its fields go into the decision's details."""

    @property
    def registers(self) -> int: ...

    @property
    def spill_bytes(self) -> int: ...

    def _asdict(self) -> dict[str, Any]: ...


def register_decision(
    source: ir.Kernel, used: Mapping[str, Resources], fits: Callable[[int], str], spills: Callable[[str], str]
) -> Decision:
    """`fits` words the reason from the most registers that a kernel takes; `spills`, from the worst kernel's name."""
    registers = max((each.registers for each in used.values()), default=0)
    spilled = max((each.spill_bytes for each in used.values()), default=0)
    kernels = {name: each._asdict() for name, each in used.items()}
    details = {"registers": registers, "spill_bytes": spilled, "kernels": kernels}
    identity, line = f"{source.name}:registers", source.loc.line
    if not spilled:
        reason = fits(registers)
        return Decision(identity, "registers", "applied", source.name, line, "no-spills", reason, None, details)
    reason = spills(max(used, key=lambda name: used[name].spill_bytes))
    fix = "Split the loop, so that fewer values are live"
    return Decision(identity, "registers", "missed", source.name, line, "spills", reason, fix, details)
