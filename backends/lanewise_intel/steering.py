"""From hints to messages: the largest hint that a sub-group can really use sets its tile."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from lanewise import ir
from lanewise.analysis.access import Access, address, stride
from lanewise.analysis.facts import source_name
from lanewise.analysis.polynomial import Polynomial
from lanewise.gpu.lower.context import Context
from lanewise.gpu.lower.streams import pitch_conditions
from lanewise.ir import build, walk
from lanewise_intel.devices import LARGEST_SURFACE, PITCH_ALIGNMENT, SUBGROUP, SURFACE_ALIGNMENT, Read2d, Xe
from lanewise_intel.hints import ROW_BYTES, Dim, Found, Hint, Layout, search
from lanewise_intel.layouts import Layouts

AccessKey = tuple[ir.Buffer, str]


def key_of(access: Access) -> AccessKey:
    """What accesses that are written alike share, whatever the mapping has done to their subscripts."""
    return access.buffer.root, access.loc.text


class Obstacle(NamedTuple):
    code: str
    reason: str
    fix: str | None = None


@dataclass(frozen=True)
class Surface:
    """The pitched rectangle that a load covers as `columns` and `rows` run. `guard` holds the hardware's rules."""

    load: ir.Load
    read: Read2d
    hint: Hint
    columns: ir.For
    rows: ir.For
    first: ir.Expr  # in elements of the root buffer
    width_bytes: ir.Expr
    height: ir.Expr
    pitch_bytes: ir.Expr
    guard: ir.Expr


class Steering:
    """`obstacles` records why a load that a tiled kernel wanted as a surface cannot be one."""

    def __init__(self, kernel: ir.Kernel, xe: Xe, reads: tuple[Read2d, ...]) -> None:
        self.xe, self.reads, self.layouts = xe, reads, Layouts(kernel)
        self.obstacles: dict[AccessKey, Obstacle] = {}
        self._found: dict[Layout, Found] = {}

    def hints(self, layout: Layout) -> Found:
        if layout not in self._found:
            self._found[layout] = search(layout, self.xe.block_bytes, self.xe.has_2d)
        return self._found[layout]

    def block_hint(self, access: Access, loop: ir.For) -> Hint | None:
        """The best block hint along `loop` alone, which is what the lanes of a sub-group share.

        The search assumes that every message is 16-byte aligned and that a row has no tail. But reads need less, and
        tails are scattered. So it has a second try, on one row without its tail, with ever smaller messages.
        """
        layout, name = self.layouts.of(access, loop), source_name(loop.var)
        for hint in self.hints(layout).hints:
            if hint.kind == "block" and dict(hint.tile).keys() == {name}:
                return hint
        size = max((dim.size for dim in layout.dims if dim == Dim(name, dim.size, 1, dim.can_overflow)), default=1)
        message_bytes = self.xe.block_bytes
        while message_bytes >= 2 * SUBGROUP * min(layout.element_bytes, 4):
            whole = size - size % (message_bytes // layout.element_bytes)
            if whole:
                return search(layout._replace(dims=(Dim(name, whole, 1),)), message_bytes, allow_2d=False).hints[0]
            message_bytes //= 2
        return None

    def surface(self, context: Context, load: ir.Load, read: Read2d, columns: ir.For, rows: ir.For) -> Surface | None:
        """None unless the search has a 2D hint on these two loops that the device and its compiler can honour."""
        root, size, pitch = load.buffer.root, load.type.itemsize, stride(load, rows.var)
        if read not in self.reads or root not in context.program.kernel.buffers or (columns.step, rows.step) != (1, 1):
            return None
        if stride(load, columns.var) != build.ONE or pitch in (None, build.ZERO) or not pitch:
            return None
        width, height = context.trips(columns), context.trips(rows)
        first = address(load) - Polynomial.of(pitch) * _done(rows) - _done(columns)
        if not context.is_fixed(pitch) or not context.knows(width, height) or _reads_memory(first):
            return None
        offsets = pitch_conditions(context, first, SURFACE_ALIGNMENT // size)
        rules = list(_rules(root, width, height, pitch))
        if offsets is None:
            reason = f"its first element is not at a multiple of {SURFACE_ALIGNMENT} bytes"
            rules.append((build.FALSE, Obstacle("offset", reason, f"start at a multiple of {SURFACE_ALIGNMENT} bytes")))
        if broken := [obstacle for rule, obstacle in rules if rule == build.FALSE]:
            fixes = [each.fix for each in broken if each.fix]
            fix = f"{', and '.join(fixes)} to get 2D sends" if len(fixes) == len(broken) else ""
            self.obstacles[key_of(load)] = broken[0]._replace(fix=fix[:1].upper() + fix[1:] or None)
            return None
        roles, found = (
            (source_name(columns.var), source_name(rows.var)),
            self.hints(self.layouts.of(load, columns, rows)),
        )
        hint = next((each for each in found.hints if (each.width_dim, each.height_dim) == roles), None)
        based = [build.eq(build.mod(ir.Address(root), SURFACE_ALIGNMENT), 0)] * (root.align < SURFACE_ALIGNMENT)
        guard = build.all_of(dict.fromkeys([*based, *(rule for rule, _ in rules), *(offsets or ())]))
        width, pitch = build.mul(width, size), build.mul(pitch, size)
        return Surface(load, read, hint, columns, rows, first.expr(), width, height, pitch, guard) if hint else None


def padding(root: ir.Buffer, pitch_bytes: int, multiple: int) -> str:
    padded = -(-pitch_bytes // multiple) * multiple
    strides = f"a stride of {padded // root.dtype.itemsize}"
    return f"pad the rows of `{root.name}` from {pitch_bytes} to {padded} bytes ({strides})"


def _done(loop: ir.For) -> Polynomial:
    return Polynomial.of(loop.var) - Polynomial.of(loop.start)


def _reads_memory(offset: Polynomial) -> bool:
    return bool(walk.loads(*offset.atoms))


def _rules(root: ir.Buffer, width: ir.Expr, height: ir.Expr, pitch: ir.Expr) -> Iterator[tuple[ir.Expr, Obstacle]]:
    """What a 2D message needs of extents in elements, each with what to say if it is known not to hold."""
    size = root.dtype.itemsize
    width_bytes, pitch_bytes = (size * (build.integer_value(each) or 0) for each in (width, pitch))

    def is_multiple(elements: ir.Expr, multiple: int) -> ir.Expr:
        return build.eq(build.mod(elements, multiple // size), 0)

    reason = f"its pitch of {pitch_bytes} bytes is no multiple of {PITCH_ALIGNMENT}"
    fix = padding(root, pitch_bytes, PITCH_ALIGNMENT) if pitch_bytes > 0 else None
    yield is_multiple(pitch, PITCH_ALIGNMENT), Obstacle("pitch", reason, fix)
    reason = f"its rows of {width_bytes} bytes are no multiple of 4, or shorter than {ROW_BYTES}"
    fix = f"make the loop along its rows {max(-(-width_bytes // 4) * 4, ROW_BYTES) // size} long"
    yield build.all_of([build.ge(width, ROW_BYTES // size), is_multiple(width, 4)]), Obstacle("width", reason, fix)
    if pitch != width:
        yield build.ge(pitch, width), Obstacle("pitch", "its rows overlap or run backwards")
    fits = build.all_of([build.le(pitch, LARGEST_SURFACE // size), build.le(height, LARGEST_SURFACE)])
    yield fits, Obstacle("too-large", f"its pitch or its height is past {LARGEST_SURFACE}")
