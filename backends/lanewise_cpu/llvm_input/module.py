"""A module as LLVM prints it after parsing: one thing a line, with comments gone and every escape in one form."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from lanewise.llvm_text.syntax import NAME

_STRING = re.compile(r'"[^"]*"')
_GLOBAL = re.compile(rf'@({NAME})|"[^"]*"')
_ATTACHMENT = re.compile(r", !([-\w$.\\]+) (![0-9]+)$")
_CALL = re.compile(rf'((?:"[^"]*"|[^"@])*?)@({NAME})\(')
_LAST_TYPE = re.compile(rf"%{NAME}$|[\[{{<].*|\S+$")
_ALIAS = re.compile(rf'[^"]*\balias\b.*, ptr @({NAME})$')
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


def is_mutable(variable: str) -> bool:
    """Whether a variable's text defines one that code may write."""
    return bool(re.match(r"(?!extern)(\w+ )*global ", variable))


def type_of(operand: str) -> str:
    """The type that a parameter or an argument starts with."""
    if operand[0] in "[{<":
        return operand[: split_list(operand, 0)[1]]
    found = re.match(rf"%{NAME}|\S+", operand)
    assert found
    return found[0]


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
        found = _CALL.match(self.text) if self.opcode in ("call", "invoke") else None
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
    """The heading is `define` or `declare`, `before`, the name, the parameters, `after`, and any personality."""

    name: str
    before: str
    parameters: list[str]
    after: str
    personality: str = ""
    blocks: dict[str, list[Instruction]] = field(default_factory=dict)

    @property
    def heading(self) -> str:
        return f"{self.before} @{self.name}({', '.join(self.parameters)}) {self.after} {self.personality}"

    @property
    def result(self) -> str:
        found = _LAST_TYPE.search(self.before)
        assert found
        return found[0]

    @property
    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks.values() for instruction in block]

    @cached_property
    def defined(self) -> dict[str, Instruction]:
        return {each.result: each for each in self.instructions if each.result}

    @cached_property
    def users(self) -> dict[str, set[Instruction]]:
        found: dict[str, set[Instruction]] = {}
        for instruction in self.instructions:
            for name in instruction.locals:
                found.setdefault(name, set()).add(instruction)
        return found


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
                    if not any(each.opcode.endswith(("pad", "resume")) for each in function.instructions):
                        function.personality = ""  # nothing can unwind into it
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

    def aliased(self, name: str) -> str:
        """What an alias stands for. Any other name stays."""
        found = _ALIAS.match(self.variables.get(name, ""))
        return found[1].strip('"') if found else name

    def attributes_of(self, function: Function) -> str:
        return " ".join(self.attributes.get(group, "") for group in re.findall(r"#\d+", function.after))

    def variants(self, text: str) -> list[str]:
        """The vector functions that the attributes in a heading or a call name."""
        groups = " ".join(self.attributes.get(group, "") for group in re.findall(r"#\d+", without_strings(text)))
        return [name for listed in _VARIANTS.findall(groups) for name in re.findall(r"\(([^()]+)\)", listed)]

    def uses(self, name: str) -> list[str]:
        """The functions and variables that one of them names."""
        texts = self._texts(name)
        named = (each for text in texts for each in (*globals_in(text), *self.variants(text)))
        return [each for each in named if each != name and (each in self.functions or each in self.variables)]

    def reachable(self, entry: str) -> list[str]:
        """The functions and variables that a function needs, itself first."""
        return closure([entry], self.uses)

    def keep_only(self, entry: str) -> None:
        """Drops the functions, variables and types that a function does not need. It comes first among the rest."""
        needed = self.reachable(entry)
        self.functions = {name: self.functions[name] for name in needed if name in self.functions}
        kept = set(needed)  # in their order, since those with numbers for names must rise
        self.variables = {name: text for name, text in self.variables.items() if name in kept}

        def types_in(text: str) -> list[str]:
            return [name for name in re.findall(rf"%{NAME}", text) if name in self.types]

        named = [each for name in needed for text in self._texts(name) for each in types_in(text)]
        types = set(closure(named, lambda name: types_in(self.types[name])))
        self.types = {name: text for name, text in self.types.items() if name in types}

    def _texts(self, name: str) -> list[str]:
        function = self.functions.get(name)
        return (
            [function.heading, *(each.text for each in function.instructions)] if function else [self.variables[name]]
        )


def closure(roots: list[str], following: Callable[[str], list[str]]) -> list[str]:
    """The roots and all that follows from them, nearest first."""
    found = dict.fromkeys(roots)
    for name in (pending := list(found)):
        pending += (new := [each for each in dict.fromkeys(following(name)) if each not in found])
        found |= dict.fromkeys(new)
    return pending


def _heading(line: str) -> Function:
    found = _CALL.match(line)
    assert found
    parameters, end = split_list(line, found.end() - 1)
    before, after = (re.sub(r" ![-\w$.\\]+ !\d+", "", part) for part in (found[1], line[end:].removesuffix(" {")))
    after, word, routine = after.partition(" personality ")
    return Function(found[2].strip('"'), before.partition(" ")[2].strip(), parameters, after.strip(), word + routine)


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
        elif line.startswith(("    ", "  ]")):  # more of an instruction, or a debug record
            if not line.startswith("    #dbg"):
                texts[label][-1].append(line.strip())
        elif line and not line.startswith("  uselistorder"):
            texts.setdefault(label, []).append([line.strip()])
    return {label: [_instruction(" ".join(parts)) for parts in block] for label, block in texts.items()}


def _instruction(line: str) -> Instruction:
    found = re.match(rf"(%{NAME}) = ", line)
    return Instruction(found[1] if found else "", *_without_metadata(line[found.end() if found else 0 :]))
