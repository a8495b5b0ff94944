"""A module as LLVM prints it after parsing: one thing a line, with comments gone and every escape in one form."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from lanewise_cpu.llvm_input.source import NAME

_STRING = re.compile(r'"[^"]*"')
_GLOBAL = re.compile(rf'@({NAME})|"[^"]*"')
_ATTACHMENT = re.compile(r", !([-\w$.\\]+) (![0-9]+)$")
_CALL = re.compile(rf'((?:"[^"]*"|[^"@])*?)@({NAME})\(')
_VARIANTS = re.compile(r'"vector-function-abi-variant"="([^"]*)"')


def without_strings(text: str) -> str:
    return _STRING.sub('""', text)


def globals_in(text: str) -> list[str]:
    return [name.strip('"') for name in _GLOBAL.findall(text) if name]


def renamed(text: str, old: str, new: str) -> str:
    return _GLOBAL.sub(lambda found: f"@{new}" if (found[1] or "").strip('"') == old else found[0], text)


def split_list(text: str, start: int) -> tuple[list[str], int]:
    """The items of the bracketed list that opens at `start`, and where it ends."""
    items, depth, first = [], 0, start + 1
    for found in re.compile(r'"[^"]*"|[][(){}<>,]').finditer(text, start):
        depth += (found[0] in "([{<") - (found[0] in ")]}>")
        if depth == 0 or (depth == 1 and found[0] == ","):
            items.append(text[first : found.start()].strip())
            first = found.end()
        if depth == 0:
            break
    return [item for item in items if item], first


@dataclass(eq=False)
class Instruction:
    """`text` is without the result's name and the metadata."""

    result: str
    text: str
    metadata: dict[str, str]

    @cached_property
    def opcode(self) -> str:
        return re.sub(r"^(tail|musttail|notail) ", "", self.text).split()[0]

    @cached_property
    def callee(self) -> str:
        """Empty for an indirect call, and for anything but a call."""
        found = _CALL.match(self.text) if self.opcode == "call" else None
        return found[2].strip('"') if found else ""

    @property
    def returned(self) -> str:
        """The words of a direct call before its callee, which end in the type of its result."""
        found = _CALL.match(self.text)
        return found[1].strip() if found else ""

    @property
    def arguments(self) -> list[str]:
        found = _CALL.match(self.text)
        return split_list(self.text, found.end() - 1)[0] if found else []

    @property
    def locals(self) -> list[str]:
        return re.findall(rf"%{NAME}", self.text)


@dataclass(eq=False)
class Function:
    """The heading is `define` or `declare`, `before`, the name, the parameters, and `after`."""

    name: str
    before: str
    parameters: list[str]
    after: str
    blocks: dict[str, list[Instruction]] = field(default_factory=dict)

    @property
    def heading(self) -> str:
        return f"{self.before} @{self.name}({', '.join(self.parameters)}) {self.after}"

    @property
    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks.values() for instruction in block]


class Module:
    """`others` holds the lines that are of none of these kinds."""

    def __init__(self, text: str) -> None:
        self.types: dict[str, str] = {}
        self.variables: dict[str, str] = {}
        self.functions: dict[str, Function] = {}
        self.attributes: dict[str, str] = {}
        self.metadata: dict[str, str] = {}
        self.others: list[str] = []
        lines = iter(text.split("\n"))
        for line in lines:
            if line.startswith(("define ", "declare ")):
                function = _heading(line)
                self.functions[function.name] = function
                if line.startswith("define "):
                    function.blocks = _blocks(list(iter(lines.__next__, "}")))
            elif found := re.match(rf"(%{NAME}) = type (.*)", line):
                self.types[found[1]] = found[2]
            elif found := re.match(rf"@({NAME}) = (.*)", line):
                self.variables[found[1].strip('"')] = _without_metadata(found[2])[0]
            elif found := re.match(r"attributes (#\d+) = \{(.*)\}", line):
                self.attributes[found[1]] = found[2]
            elif found := re.match(r"(!\d+) = (.*)", line):
                self.metadata[found[1]] = found[2]
            elif line and not line.startswith(";"):
                self.others.append(line)

    def variants(self, text: str) -> list[str]:
        """The vector functions that the attributes in a heading or a call name."""
        groups = " ".join(self.attributes.get(group, "") for group in re.findall(r"#\d+", without_strings(text)))
        return [name for listed in _VARIANTS.findall(groups) for name in re.findall(r"\(([^()]+)\)", listed)]

    def reachable(self, entry: str) -> list[str]:
        """The functions and variables that a function needs, itself first."""
        found = {entry: None}
        pending = [entry]
        for name in pending:
            function = self.functions.get(name)
            texts = (
                [function.heading, *(each.text for each in function.instructions)]
                if function
                else [self.variables[name]]
            )
            for other in (each for text in texts for each in (*globals_in(text), *self.variants(text))):
                if other not in found and (other in self.functions or other in self.variables):
                    found[other] = None
                    pending.append(other)
        return pending


def _heading(line: str) -> Function:
    found = _CALL.match(line)
    assert found
    parameters, end = split_list(line, found.end() - 1)
    before, after = (re.sub(r" ![-\w$.\\]+ !\d+", "", part) for part in (found[1], line[end:].removesuffix(" {")))
    return Function(found[2].strip('"'), before.partition(" ")[2].strip(), parameters, after.strip())


def _without_metadata(text: str) -> tuple[str, dict[str, str]]:
    metadata = {}
    while found := _ATTACHMENT.search(text, max(text.rfind(", !"), 0)):
        metadata[found[1]], text = found[2], text[: found.start()]
    return text, metadata


def _blocks(lines: list[str]) -> dict[str, list[Instruction]]:
    """The first block's label is empty if it has no name."""
    texts: dict[str, list[list[str]]] = {}
    label = ""
    for line in lines:
        if found := re.match(rf"({NAME}):", line):
            label = found[1]
        elif line.startswith(("    ", "  ]")):  # the cases of a switch, or a debug record
            if not line.startswith("    #dbg"):
                texts[label][-1].append(line.strip())
        elif line and not line.startswith("  uselistorder"):
            texts.setdefault(label, []).append([line.strip()])
    return {label: [_instruction(" ".join(parts)) for parts in block] for label, block in texts.items()}


def _instruction(line: str) -> Instruction:
    found = re.match(rf"(%{NAME}) = ", line)
    return Instruction(found[1] if found else "", *_without_metadata(line[found.end() if found else 0 :]))
