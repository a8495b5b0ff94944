"""The natural loops of a function, as its author wrote them."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from lanewise.llvm_text.syntax import NAME
from lanewise_cpu.llvm_input.module import Function, Instruction


@dataclass(eq=False)
class Loop:
    """`tag` is carried by the debug lines of the loop's own instructions. `path` is as in a decision's id."""

    function: Function
    header: str
    latches: list[str]
    blocks: set[str]
    tag: int = 0
    path: str = ""
    inner: list["Loop"] = field(default_factory=list)

    @property
    def subject(self) -> str:
        """The first variable that the header carries, or else its label."""
        first = self.function.blocks[self.header][0]
        return (first.result[1:] if first.opcode == "phi" else self.header).strip('"')

    @property
    def instructions(self) -> list[Instruction]:
        return [each for label in sorted(self.blocks) for each in self.function.blocks[label]]

    @property
    def jump(self) -> Instruction:
        """The one that repeats it, which holds its hints."""
        return self.function.blocks[self.latches[0]][-1]

    @property
    def phis(self) -> list[Instruction]:
        return [each for each in self.function.blocks[self.header] if each.opcode == "phi"]

    def start(self, phi: Instruction) -> str | None:
        """The value that a variable of the header enters the loop with, if there is one way in."""
        starts = [value for value, label in incoming(phi) if label not in self.blocks]
        return starts[0] if len(starts) == 1 else None


def incoming(phi: Instruction) -> list[tuple[str, str]]:
    """The values of a scalar phi, each with its block."""
    return re.findall(rf"\[ (%{NAME}|[-+.\w]+), %({NAME}) \]", phi.text)


def successors(function: Function, label: str) -> list[str]:
    named = re.findall(rf'(label )?%({NAME})|"[^"]*"', function.blocks[label][-1].text)
    return [name for is_label, name in named if is_label]


def find_loops(function: Function, first_tag: int, seen: Counter[str]) -> tuple[list[Loop], dict[str, Loop]]:
    """The loops, each before those inside it, and the innermost loop of each block.

    `seen` counts the paths that were given, which keeps them apart from those of the module's other functions.
    """
    before, back_edges = _edges(function)
    places = {label: at for at, label in enumerate(function.blocks)}
    found = [Loop(function, header, latches, _body(header, latches, before)) for header, latches in back_edges.items()]
    # A cycle with several ways in is no loop to LLVM either: its "body" reaches back to the function's start.
    found = [loop for loop in found if next(iter(function.blocks)) not in loop.blocks]
    innermost: dict[str, Loop] = {}
    outermost: list[Loop] = []
    for loop in sorted(found, key=lambda each: -len(each.blocks)):
        (innermost[loop.header].inner if loop.header in innermost else outermost).append(loop)
        innermost |= dict.fromkeys(loop.blocks, loop)
    loops: list[Loop] = []
    pending = [("", outermost)]
    for prefix, siblings in pending:
        for loop in sorted(siblings, key=lambda each: places[each.header]):
            path = prefix + (loop.subject if re.fullmatch(r"[A-Za-z_][\w.]*", loop.subject) else "loop")
            seen[path] += 1
            loop.path, loop.tag = path + (f"#{seen[path]}" if seen[path] > 1 else ""), first_tag + len(loops)
            loops.append(loop)
            pending.append((loop.path + "/", loop.inner))
    return loops, innermost


def _edges(function: Function) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The predecessors of each reachable block, and those of them that jump back to it."""
    before: dict[str, list[str]] = defaultdict(list)
    back_edges: dict[str, list[str]] = defaultdict(list)
    first = next(iter(function.blocks))
    path, seen = {first: iter(successors(function, first))}, {first}
    while path:
        label, targets = next(reversed(path.items()))
        if (target := next(targets, None)) is None:
            path.popitem()
            continue
        before[target].append(label)
        if target in path:
            back_edges[target].append(label)
        elif target not in seen:
            seen.add(target)
            path[target] = iter(successors(function, target))
    return before, back_edges


def _body(header: str, latches: list[str], before: dict[str, list[str]]) -> set[str]:
    blocks, pending = {header}, list(latches)
    for label in pending:
        if label not in blocks:
            blocks.add(label)
            pending += before[label]
    return blocks
