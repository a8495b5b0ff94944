"""Reads NVRTC's output: which global accesses each source line became, and what each kernel takes to run."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from lanewise.decisions import Quote

_LOCATION = re.compile(r"\.loc\s+(\d+ \d+ \d+)(?:.*inlined_at (\d+ \d+ \d+))?")
_ACCESS = re.compile(r"(?:@\S+\s+)?(ld|st)\.global\S*?(?:\.v(\d))?\.[a-z](\d+)\s")
_COPY = re.compile(r"cp\.async\.c[ag]\.shared\.global .*\], (\d+),")
_RESOURCES = re.compile(
    r"Function properties for (\w+)\n.*?(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads\n"
    r".*?Used (\d+) registers(?:.*?(\d+) bytes smem)?"
)


class Instruction(NamedTuple):
    text: Quote
    stores: bool
    bytes: int


class Resources(NamedTuple):
    registers: int
    spill_bytes: int
    stack_bytes: int
    shared_bytes: int


def accesses_by_tag(ptx: str, tags: Mapping[int, int]) -> dict[int, list[Instruction]]:
    """The loads and stores of global memory that came from each region. `tags` has the regions by source line."""
    found: dict[int, list[Instruction]] = defaultdict(list)
    outermost: dict[str, str] = {}  # for a place in an inlined function, the place in the kernel that called it
    tag, first_bytes = None, 0
    for number, line in enumerate(map(str.strip, ptx.split("\n")), 1):
        if location := _LOCATION.match(line):
            place, caller = location.groups()
            outermost[place] = outermost.get(caller, caller) if caller else place
            tag, first_bytes = tags.get(int(outermost[place].split()[1])), 0
        elif tag is not None and (access := _access(Quote(line, "ptx", number))):
            # A load that NVRTC has moved has no place of its own, and stands under that of the access before it.
            first_bytes = first_bytes or access.bytes
            if access.bytes >= first_bytes:
                found[tag].append(access)
    return found


def _access(text: Quote) -> Instruction | None:
    if access := _ACCESS.match(text):
        verb, lanes, bits = access.groups()
        return Instruction(text, verb == "st", int(lanes or 1) * int(bits) // 8)
    return Instruction(text, False, int(copy[1])) if (copy := _COPY.match(text)) else None


def first_instruction(ptx: str, kernel: str, name: str) -> tuple[Quote, ...]:
    """The first of that name in a kernel, if it has one."""
    before, _, rest = ptx.partition(f".entry {kernel}(")
    lines = enumerate(rest.partition(".entry ")[0].split("\n"), before.count("\n") + 1)
    return tuple(islice((Quote(line, "ptx", number) for number, line in lines if name in line), 1))


def resources(log: str) -> dict[str, Resources]:
    """By kernel, from the log of `ptxas -v`."""
    return {
        name: Resources(int(registers), int(stores) + int(loads), int(stack), int(shared or 0))
        for name, stack, stores, loads, registers, shared in _RESOURCES.findall(log)
    }
