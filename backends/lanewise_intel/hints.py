"""The send-hint search: which tiles of a stride layout one block or 2D message can move. See docs/intel.md.

It walks the dims from the smallest stride up, and at each one either skips it or takes it into the tile.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Literal, NamedTuple

MOST_DIMS = 12  # each dim can double the branches
ROW_BYTES, MOST_ROWS = 64, 32  # of a 2D message

Role = Literal["block", "width", "height"]


class Dim(NamedTuple):
    """`size` and `stride` count elements. A name may repeat, as in a blocked layout."""

    name: str
    size: int
    stride: int
    can_overflow: bool = False  # the index may run past the buffer
    complex: bool = False  # the offset is not simply the index times the stride


class Layout(NamedTuple):
    element_bytes: int
    buffer_elements: int
    dims: tuple[Dim, ...]


@dataclass(frozen=True)
class Hint:
    kind: Literal["block", "2d"]
    tile: tuple[tuple[str, int], ...]
    width_dim: str | None = None
    height_dim: str | None = None
    width_bytes: int = 0
    pitch_bytes: int = 0

    @property
    def elements(self) -> int:
        return prod(extent for _, extent in self.tile)

    def to_json(self) -> dict[str, object]:
        surface = ("width_dim", "height_dim", "width_bytes", "pitch_bytes") if self.kind == "2d" else ()
        head = {"kind": self.kind, "elements": self.elements, "tile": dict(self.tile)}
        return head | {name: getattr(self, name) for name in surface}


class Found(NamedTuple):
    hints: tuple[Hint, ...]  # largest first
    dropped: Hint | None  # the largest tile that no single surface describes, if it is larger than all of them


def search(layout: Layout, min_bytes: int, allow_2d: bool) -> Found:
    """`min_bytes` is the size of a block hint, and the least size of a 2D hint."""
    rules, branches = _Rules(layout, min_bytes), [_Branch(may_block=True, may_2d=allow_2d)]
    for dim in sorted(layout.dims, key=lambda dim: (dim.stride, -dim.size, dim.name)):
        moved = (after for branch in branches for after in rules.moves(branch, dim))
        branches = list(dict.fromkeys(branch for branch in moved if branch.is_alive))
    finished = sorted(filter(rules.is_hint, branches), key=lambda branch: -branch.elements)
    kept = [branch for branch in finished if branch.is_block or _is_one_surface(branch, layout.dims)]
    lost = kept and finished[0].elements > kept[0].elements
    return Found(tuple(dict.fromkeys(map(rules.hint, kept))), rules.hint(finished[0]) if lost else None)


class _Take(NamedTuple):
    name: str
    stride: int
    role: Role
    extent: int


@dataclass(frozen=True)
class _Branch:
    may_block: bool
    may_2d: bool
    takes: tuple[_Take, ...] = ()
    elements: int = 1

    @property
    def is_block(self) -> bool:
        return bool(self.takes) and self.takes[0].role == "block"

    @property
    def is_2d(self) -> bool:
        return bool(self.takes) and not self.is_block

    @property
    def is_alive(self) -> bool:
        return self.may_block if self.is_block else self.may_2d or not self.takes

    def taking(self, dim: Dim, role: Role, room: int) -> _Branch:
        extent = min(dim.size, room)
        takes = (*self.takes, _Take(dim.name, dim.stride, role, extent))
        return _Branch(
            self.may_block and role != "height", self.may_2d and role != "block", takes, self.elements * extent
        )

    def extent(self, name: str) -> int:
        return prod(take.extent for take in self.takes if take.name == name)

    def named(self, role: Role) -> set[str]:
        return {take.name for take in self.takes if take.role == role}

    def last(self, role: Role) -> _Take | None:
        """The last dim taken, in any role, under a name that has this one."""
        names = self.named(role)
        return next((take for take in reversed(self.takes) if take.name in names), None)


class _Rules:
    def __init__(self, layout: Layout, min_bytes: int) -> None:
        self.element_bytes, self.buffer_elements = layout.element_bytes, layout.buffer_elements
        self.min_bytes = min_bytes

    def block_room(self, branch: _Branch) -> int:
        return self.min_bytes // self.element_bytes // branch.elements

    def width_room(self, branch: _Branch) -> int:
        return ROW_BYTES // self.element_bytes // branch.elements

    def height_room(self, branch: _Branch) -> int:
        rows = branch.elements // (ROW_BYTES // self.element_bytes)
        return MOST_ROWS // rows if rows else 0

    def width_bytes(self, branch: _Branch) -> int:
        take = branch.last("width")
        return self.element_bytes * take.stride * branch.extent(take.name) if take else 0

    def pitch_bytes(self, branch: _Branch) -> int:
        take = branch.last("height")
        return self.element_bytes * take.stride if take else 0

    def moves(self, branch: _Branch, dim: Dim) -> Iterator[_Branch]:
        step, block_room, width_room = dim.stride * self.element_bytes, self.block_room(branch), self.width_room(branch)
        next_in_row = max(self.element_bytes, ROW_BYTES // width_room) if width_room > 1 else ROW_BYTES
        # Later strides are no smaller, so a gap that opens here is never filled.
        branch = replace(
            branch,
            may_block=branch.may_block and not (step > self.min_bytes and block_room > 1),
            may_2d=branch.may_2d and not (step > next_in_row and width_room > 8),
        )
        yield self._skipping(branch, dim, step)
        if dim.complex:
            return
        if branch.may_block and not branch.is_2d and self._extends_block(dim, step, block_room):
            yield branch.taking(dim, "block", block_room)
        if branch.may_2d and self._adds_rows(branch, step):
            yield branch.taking(dim, "height", self.height_room(branch))
        if branch.may_2d and step == next_in_row and not self.pitch_bytes(branch) and _widens(dim, step, width_room):
            row = branch.taking(dim, "width", width_room)
            yield row
            if dim.size > width_room and dim.size % width_room == 0:  # one long run, folded into rows
                yield row.taking(dim, "height", self.height_room(row))

    def _skipping(self, branch: _Branch, dim: Dim, step: int) -> _Branch:
        """A dim outside the tile moves the whole message, which must stay aligned and all in or all out of range."""
        whole = not dim.can_overflow or step % self.min_bytes == self.buffer_elements % self.min_bytes == 0
        return replace(
            branch, may_block=branch.may_block and step % 16 == 0 and whole, may_2d=branch.may_2d and step % 4 == 0
        )

    def _extends_block(self, dim: Dim, step: int, room: int) -> bool:
        if room <= 1 or step != max(self.element_bytes, self.min_bytes // room):
            return False
        return dim.size % room == 0 or room % dim.size == 0

    def _adds_rows(self, branch: _Branch, step: int) -> bool:
        room, width, pitch = self.height_room(branch), self.width_bytes(branch), self.pitch_bytes(branch)
        if room <= 1 or width < ROW_BYTES:
            return False
        return step == MOST_ROWS // room * pitch if pitch else step % 8 == 0 and step >= width

    def is_hint(self, branch: _Branch) -> bool:
        if branch.is_block:
            return self.block_room(branch) <= 1
        return branch.is_2d and branch.elements * self.element_bytes >= self.min_bytes

    def hint(self, branch: _Branch) -> Hint:
        tile = tuple({take.name: branch.extent(take.name) for take in branch.takes}.items())
        if branch.is_block:
            return Hint("block", tile)
        width, height = (take and take.name for take in (branch.last("width"), branch.last("height")))
        return Hint("2d", tile, width, height, self.width_bytes(branch), self.pitch_bytes(branch))


def _widens(dim: Dim, step: int, room: int) -> bool:
    if room <= 1:
        return False
    return dim.size * step % 4 == 0 if dim.size >= room else room % dim.size == 0 and dim.size * step >= ROW_BYTES


def _is_one_surface(branch: _Branch, dims: Sequence[Dim]) -> bool:
    """Whether one dim with a stride of 1 is the width, and at most one other the height."""
    widths, heights = ([dim for dim in dims if dim.name in branch.named(role)] for role in ("width", "height"))
    return len(widths) == 1 and len(heights) <= 1 and widths != heights and widths[0].stride == 1
