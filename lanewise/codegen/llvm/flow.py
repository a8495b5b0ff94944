"""The basic blocks of a function in a listing, and how its loops nest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from lanewise.codegen.llvm.listing import is_instruction

_JUMP = re.compile(r"\t(?:(jmp|b|br|ret|ud2|brk)|j\w+|b\.\w+|[ct]bn?z)(?:\t(?:.*, )?(\S+).*)?$")
_CALL = re.compile(r"\t(?:call|blr?)\t\"?([^\s@\"]+)")


@dataclass(eq=False)
class BasicBlock:
    """`lines` are the places of its instructions in the listing, and `calls` has what some of those call."""

    lines: list[int] = field(default_factory=list)
    calls: dict[int, str] = field(default_factory=dict)
    successors: list["BasicBlock"] = field(default_factory=list)
    predecessors: list["BasicBlock"] = field(default_factory=list)


@dataclass(eq=False)
class Loop:
    """A cycle of blocks, or a whole function. `blocks` are those in none of its `inner` loops, as listed."""

    blocks: list[BasicBlock]
    inner: list["Loop"]

    def nest(self) -> Iterator["Loop"]:
        yield self
        for loop in self.inner:
            yield from loop.nest()


def functions(lines: Sequence[str]) -> dict[str, range]:
    """The lines of each symbol, up to the next."""
    starts = [(at, line) for at, line in enumerate(lines) if line and line[0] not in "\t .#/"]
    ends = [at for at, _ in starts[1:]] + [len(lines)]
    return {
        line.partition(":")[0].strip('"'): range(at + 1, end) for (at, line), end in zip(starts, ends, strict=False)
    }


def loops_of(lines: Sequence[str], span: range) -> Loop:
    return _nested(_blocks(lines, span), None)


def _blocks(lines: Sequence[str], span: range) -> list[BasicBlock]:
    blocks, labels, jumps = [BasicBlock()], dict[str, BasicBlock](), list[tuple[BasicBlock, str]]()

    def start_block(falls_through: bool) -> None:
        blocks.append(BasicBlock())
        if falls_through:
            blocks[-2].successors.append(blocks[-1])

    for at in span:
        line = lines[at]
        if line.startswith(".L"):
            if blocks[-1].lines:
                start_block(falls_through=True)
            labels[line.partition(":")[0]] = blocks[-1]
        elif is_instruction(line):
            blocks[-1].lines.append(at)
            if jump := _JUMP.match(line):
                jumps.append((blocks[-1], jump[2]))
                start_block(falls_through=not jump[1])
            elif call := _CALL.match(line):
                blocks[-1].calls[at] = call[1]
    for block, label in jumps:
        if label in labels:
            block.successors.append(labels[label])
    for block in blocks:
        for successor in block.successors:
            successor.predecessors.append(block)
    return blocks


def _nested(blocks: list[BasicBlock], header: BasicBlock | None) -> Loop:
    """The cycles that are left without the loop's header are the loops inside it."""
    inner, order, in_cycles = [], {block: at for at, block in enumerate(blocks)}, set[BasicBlock]()
    for cycle in _cycles([block for block in blocks if block is not header]):
        members = sorted(cycle, key=order.__getitem__)
        entered = (block for block in members if not cycle.issuperset(block.predecessors))
        inner.append(_nested(members, next(entered, members[0])))
        in_cycles |= cycle
    return Loop([block for block in blocks if block not in in_cycles], inner)


def _cycles(blocks: list[BasicBlock]) -> Iterator[set[BasicBlock]]:
    """The strongly connected components that have an edge, by Kosaraju's two walks."""
    unseen, finished = set(blocks), []
    for root in blocks:
        path = [root] if root in unseen else []
        unseen.discard(root)
        while path:
            if following := next((each for each in path[-1].successors if each in unseen), None):
                unseen.remove(following)
                path.append(following)
            else:
                finished.append(path.pop())
    unseen = set(blocks)
    for root in reversed(finished):
        component = [root] if root in unseen else []
        unseen.discard(root)
        for block in component:
            component += (found := unseen.intersection(block.predecessors))
            unseen -= found
        if len(component) > 1 or (component and root in root.successors):
            yield set(component)
