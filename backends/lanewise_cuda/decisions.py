"""The decisions on each buffer's access width, checked against the PTX, and on the kernels' registers."""

from collections.abc import Iterator, Mapping, Sequence

from lanewise.analysis.access import sites, written_as
from lanewise.analysis.facts import source_name
from lanewise.decisions import Decision
from lanewise.gpu import registers
from lanewise.gpu.paths import first_variant
from lanewise.gpu.plan import Plan, Transfer
from lanewise.gpu.reasons import MAKE_CONTIGUOUS, why_strided, why_unstreamed
from lanewise.ir import build, printer
from lanewise_cuda.evidence import Instruction, Resources
from lanewise_cuda.product.panels import CHUNK_BYTES
from lanewise_cuda.widths import EIGHT_WIDE, WIDE_ACCESSES, CudaDevice


def access_decisions(whole: Plan, device: CudaDevice, found: Mapping[int, Sequence[Instruction]]) -> Iterator[Decision]:
    """One for each buffer that a loop touches, on its widest access in the kernels that ordinary sizes run."""
    stops = first_variant(whole)
    main = [stop for stop in stops if stop.is_main]
    on_main_path = {site.access.buffer.root for stop in main for site in sites(stop.kernel.body)}
    looped = [site for site in sites(whole.source.body) if site.loops]
    for buffer in whole.source.buffers:
        identity = f"{whole.source.name}/{buffer.name}:vector-access"
        described = main if buffer in on_main_path else stops
        own = [[each for each in stop.transfers if each.access.buffer.root is buffer] for stop in described]
        transfers = [each for group in own for each in group]
        details = {"max_width": device.max_width(buffer.dtype, buffer.align), "width": 1, "elements_per_thread": 1}
        if not transfers:
            if touching := [site for site in looped if site.access.buffer.root is buffer]:
                code, reason, fix = why_unstreamed(max(touching, key=lambda site: len(site.loops)))
                line = touching[0].access.loc.line
                yield Decision(identity, "vector-access", "missed", buffer.name, line, code, reason, fix, details)
            continue
        widest = max(transfers, key=lambda each: (each.width, each.narrowing != "strided"))
        every = (each for kernel in whole.kernels for each in kernel.transfers if each.access.buffer.root is buffer)
        widths = sorted({each.width for each in every if each.width <= widest.width}, reverse=True)
        decision = _planned(identity, widest, device, details, widths)
        peers = [each for each in next(group for group in own if widest in group) if each.width == widest.width]
        sought = f"{widest.width * buffer.dtype.itemsize}-byte global access"
        yield decision.confirmed_by(_evidence(peers, found), sought) if widest.width > 1 else decision


def _evidence(transfers: Sequence[Transfer], found: Mapping[int, Sequence[Instruction]]) -> tuple[str, ...]:
    """One instruction of each transfer, if none of them was split. The compiler may have merged equal loads."""
    quoted = []
    for transfer in transfers:
        own = [each for each in found.get(transfer.tag, ()) if each.stores == transfer.stored]
        if any(each.bytes != transfer.width * transfer.access.buffer.dtype.itemsize for each in own):
            return ()
        quoted += [each.text for each in own[:1]]
    return tuple(dict.fromkeys(quoted))


def _planned(
    identity: str, transfer: Transfer, device: CudaDevice, base: Mapping[str, int], widths: list[int]
) -> Decision:
    access, width, root = transfer.access, transfer.width, transfer.access.buffer.root
    text, loop = written_as(access), source_name(transfer.loop.var)
    details: dict[str, object] = {
        **base,
        "width": width,
        "elements_per_thread": transfer.elements_per_thread,
        "widths": widths,
    }
    if transfer.guard != build.TRUE:
        details["guard"] = printer.expression(transfer.guard)
    moves = f"{width} elements ({width * root.dtype.itemsize} bytes) at once" if width > 1 else "one element at a time"
    code, cause, fix = _limit(transfer, device)
    if transfer.narrowing == "offset" or width > base["max_width"]:  # a copy to shared memory can pass that
        details["max_width"] = width
    reason = f"{text} is contiguous along `{loop}` and moves {moves}{cause}"
    if transfer.narrowing == "strided":
        code, reason, fix = "strided", why_strided(access, transfer.loop), MAKE_CONTIGUOUS
    outcome = "applied" if width > 1 else "missed"
    return Decision(identity, "vector-access", outcome, root.name, access.loc.line, code, reason, fix, details)  # type: ignore[arg-type]


def _limit(transfer: Transfer, device: CudaDevice) -> tuple[str, str, str | None]:
    """The code, the end of the reason, and the fix, for what keeps a contiguous access from being wider."""
    root = transfer.access.buffer.root
    size = root.dtype.itemsize
    most = CHUNK_BYTES // size if transfer.is_copy else device.widest(root.dtype, transfer.stored)
    if transfer.narrowing == "promise":
        cause = f", since `{root.name}` is promised only {root.align}-byte alignment"
        return "alignment", cause, f"Promise `.align({most * size})`, or promise nothing and let the launcher look"
    if transfer.narrowing == "offset":
        fix = f"Make its offsets and row pitch multiples of {most} elements"
        return "offset", f", since its subscripts do not keep it aligned to {most * size} bytes", fix
    if transfer.is_copy:
        return "contiguous", ", straight to shared memory", None
    if transfer.width < most:
        return "tile", ", which is all that a thread has of its tile", None
    if 1 < size <= device.access_bytes // 8 and most < 8:
        return "version", f", the most before CUDA {EIGHT_WIDE}", f'Set `cuda_version` to "{EIGHT_WIDE}" or newer for 8'
    if size >= 4 and device.access_bytes < 32:
        return "contiguous", "", f"Accesses of 32 bytes need sm_100 or later, and CUDA {WIDE_ACCESSES} or newer"
    return "contiguous", "", None


def register_decision(whole: Plan, used: Mapping[str, Resources]) -> Decision:
    return registers.register_decision(
        whole.source,
        {kernel.name: used[kernel.name] for kernel in whole.kernels if kernel.name in used},
        fits=lambda most: f"No kernel spills; the largest takes {most} registers a thread",
        spills=lambda name: f"{name} spills: {used[name].spill_bytes} bytes of stores and loads",
    )
