"""The decisions on each access's message, on DPAS and on registers, all checked against the disassembly."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lanewise import ir
from lanewise.analysis.access import Access, Site, written_as
from lanewise.analysis.facts import source_name
from lanewise.decisions import Decision
from lanewise.gpu.plan import DeviceKernel, Plan, Transfer
from lanewise.gpu.reasons import MAKE_CONTIGUOUS, why_strided, why_unstreamed
from lanewise.gpu.registers import register_decision
from lanewise.ir import build, printer
from lanewise_intel import zebin
from lanewise_intel.devices import BLOCK_READ_ALIGNMENT, BLOCK_WRITE_ALIGNMENT, PLAIN, SUBGROUP
from lanewise_intel.dialect import subgroup_of, uses_dpas
from lanewise_intel.hints import Hint, Layout
from lanewise_intel.matcher import MachineCode, is_wide, meets, planned_bytes, without_strays
from lanewise_intel.ocloc import HOW_TO_INSTALL
from lanewise_intel.patches import SurfaceTransfer
from lanewise_intel.steering import Obstacle, Steering, key_of, padding
from lanewise_intel.uses import Use

_MOST_QUOTED = 4


class Reporter:
    """`code` is None if there was no ocloc to make it."""

    def __init__(self, whole: Plan, steering: Steering, code: MachineCode | None) -> None:
        self.plan, self.steering, self.xe, self.code = whole, steering, steering.xe, code
        self._lanes = {kernel: subgroup_of(kernel, self.xe.dpas_lanes) for kernel in whole.kernels}
        self._by_teams = {decision.id for decision in whole.decisions if decision.code == "teams"}

    def decisions(self, uses: Sequence[Use]) -> Iterator[Decision]:
        yield from map(self._send_hint, uses)
        if systolic := [kernel.name for kernel in self.plan.kernels if uses_dpas(kernel)]:
            yield self._dpas(systolic)
        if self.code and self.plan.kernels:
            yield self._registers(self.code)

    def refuted(self, use: Use) -> list[tuple[DeviceKernel, Transfer]]:
        """The planned messages that the machine code does not bear out."""
        wide = [pair for pair in use.transfers if self.code and is_wide(pair[1])]
        return [
            (kernel, each)
            for kernel, each in wide
            if not meets(each, self._sends(kernel, each), self._bytes(kernel, each))
        ]

    def _sends(self, kernel: DeviceKernel, transfer: Transfer) -> Sequence[zebin.Send]:
        assert self.code
        on_its_line = self.code.sends.get(transfer.tag, ())
        return without_strays(transfer, on_its_line, self._bytes(kernel, transfer), self._lanes[kernel])

    def _bytes(self, kernel: DeviceKernel, transfer: Transfer) -> int:
        return planned_bytes(transfer, self.xe, self._lanes[kernel]) if is_wide(transfer) else 0

    def _send_hint(self, use: Use) -> Decision:
        """It describes the smallest of the access's messages."""
        access, root = use.site.access, use.site.access.buffer.root
        identity = f"{self.plan.source.name}/{root.name}{f'#{use.number}' * (use.number > 1)}:send-hint"
        kernel, transfer = min(use.transfers, key=lambda pair: self._bytes(*pair), default=(None, None))
        layout = (
            self.steering.layouts.of(transfer.access, transfer.loop) if transfer else self.steering.layouts.of(access)
        )
        if not (kernel and transfer and is_wide(transfer)):
            cause = self._narrowed(transfer, layout) if transfer else self._unstreamed(use.site)
            details = {"kind": "scattered", "tile": {}, **self._search(access, layout, None, cause)}
            reason = f"{cause.reason}, so each lane sends its own address"
            return Decision(
                identity, "send-hint", "missed", root.name, access.loc.line, cause.code, reason, cause.fix, details
            )
        size = self._bytes(kernel, transfer)
        if isinstance(transfer, SurfaceTransfer):
            code, (reason, tile, hint) = "surface", _rectangle(transfer)
        else:
            code, (reason, tile, hint) = "contiguous", self._block(transfer, size)
        details = {"kind": hint.kind, "tile": tile, "bytes": size, "hint": hint.to_json()}
        details |= {"width_dim": hint.width_dim, "height_dim": hint.height_dim} if hint.kind == "2d" else {}
        details |= self._search(access, layout, hint, None)
        guard = build.all_of(dict.fromkeys([self.plan.variants[0].guard, *self._own_guard(transfer)]))
        if guard != build.TRUE:
            details["guard"] = printer.expression(guard)
        fix = None
        if hint.kind == "block" and (obstacle := self.steering.obstacles.get(key_of(access))):
            reason, fix = f"{reason}. It is no 2D send, since {obstacle.reason}", obstacle.fix
        planned = Decision(identity, "send-hint", "applied", root.name, access.loc.line, code, reason, fix, details)
        return self._checked(planned, use)

    @staticmethod
    def _own_guard(transfer: Transfer) -> list[ir.Expr]:
        """A block message's conditions are the variant's; the host tests those of a surface at the launch."""
        return [transfer.guard] if isinstance(transfer, SurfaceTransfer) else []

    def _checked(self, planned: Decision, use: Use) -> Decision:
        if not self.code:
            return _unconfirmed(planned)
        wanted = f"{planned.details['kind']} sends of {planned.details['bytes']} bytes"
        wrong = self.refuted(use)
        sends = [send for pair in wrong or use.transfers for send in self._sends(*pair)]
        smallest = min(sends, key=lambda send: send.bytes, default=None)
        found = {"kind": smallest.kind if smallest else "scattered", "message": smallest and smallest.message}
        if wrong:
            reason = f"{written_as(use.site.access)} was planned as {wanted}, but the machine code has"
            reason += f" {smallest.message}" if smallest else " no send on its line"
            details = found | {"confirmed": False, "planned": planned.details}
            return replace(planned, outcome="missed", code="not-in-code", reason=reason, details=details)
        quoted = {send.message: send.instruction.text for send in reversed(sends)}
        details = planned.details | found | {"confirmed": True}
        return replace(planned, details=details).confirmed_by([*reversed(quoted.values())][:_MOST_QUOTED], wanted)

    def _block(self, transfer: Transfer, size: int) -> tuple[str, dict[str, int], Hint]:
        access, name = transfer.access, source_name(transfer.loop.var)
        hint, elements = self.steering.block_hint(access, transfer.loop), size // access.buffer.dtype.itemsize
        assert hint
        reason = f"{written_as(access)} is contiguous along `{name}`: a block send moves {elements} elements"
        reason += f" ({size} bytes)"
        if elements < hint.elements:
            reason += f", and not the hint's {hint.elements}, since the sub-group's tile has no more in a row"
        elif size < self.xe.block_bytes:
            reason += f", since `{name}` is too short for one of {self.xe.block_bytes}"
        return reason, {name: elements}, hint

    def _unstreamed(self, site: Site) -> Obstacle:
        found, last = Obstacle(*why_unstreamed(site)), site.loops[-1]
        if found.code == "in-order" and f"{self.plan.source.name}/{last.label}:parallelize" in self._by_teams:
            reason = f"A whole team works on each iteration of that loop, and {written_as(site.access)} is one element"
            return Obstacle("one-a-team", reason)
        return found

    def _narrowed(self, transfer: Transfer, layout: Layout) -> Obstacle:
        """Why a stream has no block message."""
        access, loop, root = transfer.access, transfer.loop, transfer.access.buffer.root
        text, verb = written_as(access), "write" if transfer.stored else "read"
        needed = BLOCK_WRITE_ALIGNMENT if transfer.stored else BLOCK_READ_ALIGNMENT
        better = self.steering.obstacles.get(key_of(access), Obstacle("", "")).fix
        if transfer.narrowing == "strided":
            return Obstacle("strided", why_strided(access, loop), better or MAKE_CONTIGUOUS)
        if transfer.narrowing == "promise":
            reason = f"A block {verb} needs {needed}-byte alignment, and `{root.name}` is promised only {root.align}"
            return Obstacle("alignment", reason, f"Promise `.align({needed})`, or nothing and let the launcher look")
        if transfer.narrowing == "offset":
            pitches = [dim.stride * layout.element_bytes for dim in layout.dims if dim.stride > 1]
            odd = next((pitch for pitch in pitches if pitch % needed), None)
            fix = padding(root, odd, needed) if odd else f"start each row of {text} at a multiple of {needed} bytes"
            reason = f"A block {verb} needs {needed}-byte alignment, which the subscripts of {text} do not keep"
            return Obstacle("offset", reason, better or f"{fix[0].upper()}{fix[1:]} to get block sends")
        if self.plan.device.stream_width(access, loop, transfer.stored) == 1:
            reason = f"`{source_name(loop.var)}` is too short for {text} to fill a block message"
            return Obstacle("short-row", reason, f"Give the contiguous loop at least {2 * SUBGROUP} iterations")
        causes = "a check may stop one of them, a scan orders them, or the tile is too small"
        return Obstacle("lanes-apart", f"The lanes cannot share a message for {text}: {causes}")

    def _search(self, access: Access, layout: Layout, won: Hint | None, cause: Obstacle | None) -> dict[str, object]:
        found = self.steering.hints(layout)
        losers = ((hint, cause or self._why_lost(hint, access, won)) for hint in found.hints if hint != won)
        return {
            "access": written_as(access),
            "layout": [dim._asdict() for dim in layout.dims],
            "candidates": [hint.to_json() | {"code": why.code, "reason": why.reason} for hint, why in losers],
            "larger_hint_dropped": found.dropped is not None,
            "dropped": found.dropped and found.dropped.to_json(),
        }

    def _why_lost(self, hint: Hint, access: Access, won: Hint | None) -> Obstacle:
        if won and hint.elements <= won.elements and (hint.kind == won.kind or won.kind == "2d"):
            return Obstacle("smaller", "it moves no more than the hint that won")
        if hint.kind == "block":
            return Obstacle("spans-loops", "the lanes of a sub-group share one loop, and it spans several")
        if obstacle := self.steering.obstacles.get(key_of(access)):
            return obstacle
        if isinstance(access, ir.Store):
            return Obstacle("toolchain", "no 2D write is known to work with this ocloc")
        if won and won.kind == "block" and (access.type.itemsize != PLAIN.unit_bytes or not self.steering.reads):
            return Obstacle("toolchain", f"no 2D read of {access.type} rows is known to work with this ocloc")
        return Obstacle("schedule", "a sub-group does not work on several rows of that loop at once")

    def _dpas(self, kernels: Sequence[str]) -> Decision:
        source = self.plan.source
        reason = f"The matrix product runs on the systolic array, 16 terms at a time, in {', '.join(kernels)}"
        details = {"kernels": list(kernels), "subgroup": self.xe.dpas_lanes}
        planned = Decision(
            f"{source.name}:dpas", "dpas", "applied", source.name, source.loc.line, "systolic", reason, None, details
        )
        if not self.code:
            return _unconfirmed(planned)
        listings = (zebin.instructions(self.code.listings[name]) for name in kernels)
        firsts = [next((each.text for each in found if re.search(r"\bdpas\.", each.text)), "") for found in listings]
        return planned.confirmed_by(tuple(dict.fromkeys(firsts)) if all(firsts) else (), "dpas")

    def _registers(self, code: MachineCode) -> Decision:
        used = {kernel.name: code.resources[kernel.name] for kernel in self.plan.kernels}
        private = max(each.private_bytes for each in used.values())
        but = f", but for arrays of up to {private} bytes a work-item, which lie in memory" if private else ""
        return register_decision(
            self.plan.source,
            used,
            fits=lambda most: f"Every kernel fits in its {most} registers{but}",
            spills=lambda name: (
                f"{name} needs more than its {used[name].registers} registers,"
                f" and {used[name].spill_bytes} bytes of scratch memory"
            ),
        )


def _rectangle(transfer: SurfaceTransfer) -> tuple[str, dict[str, int], Hint]:
    surface, read = transfer.surface, transfer.surface.read
    columns = read.columns * read.unit_bytes // surface.load.type.itemsize
    tile = {source_name(surface.columns.var): columns, source_name(surface.rows.var): read.rows}
    reason = f"{written_as(surface.load)} is a pitched surface: a 2D send moves {read.rows} rows of {columns} elements"
    reason += f" ({read.bytes} bytes)"
    if columns * read.rows < surface.hint.elements:
        reason += (
            f", and not the hint's {surface.hint.elements} elements, since this ocloc has no larger read that works"
        )
    return reason, tile, surface.hint


def _unconfirmed(planned: Decision) -> Decision:
    reason = f"Planned, but not confirmed, since there is no ocloc to make machine code. {planned.reason}"
    details = planned.details | {"confirmed": False}
    return replace(planned, outcome="missed", code="unconfirmed", reason=reason, fix=HOW_TO_INSTALL, details=details)
