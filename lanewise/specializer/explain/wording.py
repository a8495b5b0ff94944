"""Puts what the compiler says of a generated kernel into the names and lines of the Python that it came from."""

import ast
import copy
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from lanewise.decisions import Decision
from lanewise.frontend.source import Source
from lanewise.ir import Var
from lanewise.limits import Limits
from lanewise.specializer.code.tree import Place
from lanewise.specializer.translation import Translation

_FOR = re.compile(r"for\W+(\w+).*?\bin\s+(enumerate\()?")
_UNNAMED_LOOPS = [f"_{letter}" for letter in "ijklmnop"]
_LARGEST_TEMPORARY = 40  # nodes; each may use the one before several times
_OPTION_FIXES = {
    "strict-math": 'Use `lanewise.jit(options={"math": "default"})`, which may reorder it',
    "threads-off": 'Use `lanewise.jit(options={"threads": True})`',
    "not-scheduled": "Add one, or take `schedule` out of the options of `lanewise.jit`",
}


@dataclass(frozen=True, kw_only=True)
class PlacedDecision(Decision):
    """`line` is in `file`, which may be a helper's."""

    file: str


class Wording:
    """It is plain data, so it can go to a process that has not imported the function.

    x_1[t_1 + X_N_1 if t_1 < 0 else t_1] on line 7      ->      x[index[i]] on line 23
    """

    def __init__(self, function: str, found: Translation) -> None:
        self.function, self.source, self.places = function, found.source, found.places
        self.names = dict(found.arguments.builder.hints)
        self.names |= {f"{name}_flat": f"{hint}.flat" for name, hint in self.names.items()}
        self._axes: dict[str, list[int]] = {}  # a buffer has an argument's axes in the order of memory
        self._name_arguments(found)
        source = Source(found.source, Limits.from_environment())
        self._paths: dict[str, str] = {}
        self._positions: set[str] = set()  # the counters of loops over an array's items
        self._own_loops: set[int] = set()
        self._name_loops(source.tree, "", "", Counter(), Counter())
        self._temporaries = _temporaries(source.tree, self.names)
        accesses = (node for node in ast.walk(source.tree) if isinstance(node, ast.Subscript) and node.lineno > 1)
        self._phrases = {source.quote(node): ast.unparse(self._spelled(node)) for node in accesses}
        quotes = "".join(f"{re.escape(quote)}|" for quote in sorted(self._phrases, key=len, reverse=True))
        self._pattern = re.compile(rf"\b(?:line (\d+)\b|{quotes}\w+)")

    def place(self, line: int) -> Place:
        return self.places[min(max(line, 1), len(self.places)) - 1]

    def text(self, text: str, file: str) -> str:
        """For a reader who is looking at `file`."""

        def reworded(found: re.Match[str]) -> str:
            if not found[1]:
                return self._phrases.get(found[0]) or self.names.get(found[0], found[0])
            place = self.place(int(found[1]))
            return f"line {place.line}" + ("" if place.file == file else f" of {PurePath(place.file).name}")

        return self._pattern.sub(reworded, text)

    def decisions(self, decisions: Iterable[Decision]) -> Iterator[PlacedDecision]:
        """One for each. An id has no number of the kernel's, since any new variable may change those."""
        seen: Counter[tuple[str, str]] = Counter()
        for each in decisions:
            place = self.place(each.line)
            path = self._path(each.id.rpartition(":")[0].partition("/")[2])
            yield PlacedDecision(
                id=f"{_numbered(path, each.kind, seen)}:{each.kind}",
                kind=each.kind,
                outcome=each.outcome,
                subject=self.text(each.subject, place.file),
                file=place.file,
                line=place.line,
                code=each.code,
                reason=self.text(each.reason, place.file),
                fix=self._fix(each, place),
                details=self._details(each.details, place.file),
                evidence=each.evidence,
                positions=each.positions,
            )

    def _name_arguments(self, found: Translation) -> None:
        for given in found.arguments.arrays:
            buffer, axes = given.value.storage.buffer.name, given.value.axes
            if sorted(roots := [axis.root or 0 for axis in axes]) == list(range(len(given.value.storage.shape))):
                self._axes[buffer] = roots
                extents = {axis.extent.name: at for at, axis in enumerate(axes) if isinstance(axis.extent, Var)}
                self.names |= {name: f"{self.names[buffer]}.shape[{at}]" for name, at in extents.items()}

    def _name_loops(self, outer: ast.AST, theirs: str, ours: str, old: Counter[Any], new: Counter[Any]) -> None:
        """A loop that the user did not write is `_i`, and one inside that `_j`."""
        for node in ast.iter_child_nodes(outer):
            if not isinstance(node, ast.For | ast.While):
                if isinstance(node, ast.stmt):
                    self._name_loops(node, theirs, ours, old, new)
                continue
            place = self.place(node.lineno)
            written = place.text[place.column - 1 :]
            if re.match(r"(for|while)\b", written):
                self._own_loops.add(node.lineno)
            variable = name = "while"
            if isinstance(node, ast.For):
                variable = ast.unparse(node.target)
                if node.lineno not in self._own_loops:
                    depth = sum(part.partition("#")[0] in _UNNAMED_LOOPS for part in ours.split("/"))
                    self.names[variable] = _UNNAMED_LOOPS[depth % len(_UNNAMED_LOOPS)]
                elif (header := _FOR.match(written)) and header[1] != self.names[variable]:
                    self.names[variable] = header[1]
                    self._positions |= set() if header[2] else {variable}
                name = self.names[variable]
            path = _numbered(theirs + variable, "", old)
            self._paths[path] = _numbered(ours + name, "", new)
            self._name_loops(node, f"{path}/", f"{self._paths[path]}/", old, new)

    def _spelled(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Name(name) if name in self._temporaries:
                return self._spelled(self._temporaries[name])
            case ast.Name(name):
                return ast.Name("_" if name in self._positions else self.names.get(name, name))
            case ast.IfExp(ast.Compare(index, [ast.Lt()], [ast.Constant(0)]), ast.BinOp(op=ast.Add()), otherwise) if (
                ast.dump(index) == ast.dump(otherwise)
            ):
                return self._spelled(index)  # without what makes it wrap
            case ast.Subscript(ast.Name(name) as buffer, ast.Tuple(items)) if name in self._axes:
                ordered = [self._spelled(items[axis]) for axis in self._axes[name]]
                return ast.Subscript(self._spelled(buffer), ast.Tuple(ordered))
        node = copy.copy(node)
        for field, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(node, field, [self._spelled(each) if isinstance(each, ast.expr) else each for each in value])
            elif isinstance(value, ast.expr):
                setattr(node, field, self._spelled(value))
        return node

    def _path(self, path: str) -> str:
        """Of a loop, or of something in one."""
        if path in self._paths:
            return f"{self.function}/{self._paths[path]}"
        if not path:
            return self.function
        outer, _, last = path.rpartition("/")
        if (name := last.partition("#")[0]) != last:
            return self._path(f"{outer}/{name}".lstrip("/"))
        return f"{self._path(outer)}/{self.names.get(name, name)}"

    def _fix(self, decision: Decision, place: Place) -> str | None:
        """Nobody can edit a loop that they did not write."""
        if decision.fix is None:
            return None
        if decision.code in _OPTION_FIXES:
            return _OPTION_FIXES[decision.code]
        is_own = decision.line in self._own_loops
        return self.text(decision.fix.replace("another buffer", "another array"), place.file) if is_own else None

    def _details(self, value: Any, file: str) -> Any:
        if isinstance(value, dict):
            return {self.text(key, file): self._details(each, file) for key, each in value.items()}
        if isinstance(value, Sequence):
            return self.text(value, file) if isinstance(value, str) else [self._details(each, file) for each in value]
        return value


def _numbered(path: str, kind: str, seen: Counter[Any]) -> str:
    seen[path, kind] += 1
    return path if seen[path, kind] == 1 else f"{path}#{seen[path, kind]}"


def _temporaries(kernel: ast.AST, names: Mapping[str, str]) -> dict[str, ast.expr]:
    """The values of those that hold a plain part of a subscript."""
    assignments = [
        (node.targets[0].id, node.value)
        for node in ast.walk(kernel)
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    ]
    counts = Counter(name for name, _ in assignments)
    temporaries = {name: value for name, value in assignments if counts[name] == 1 and names.get(name) == "t"}
    sizes: dict[str, int] = {}
    for name in sorted(temporaries, key=lambda name: temporaries[name].lineno):
        parts = [node for node in ast.walk(temporaries[name]) if isinstance(node, ast.expr)]
        sizes[name] = sum(sizes.get(node.id, 1) if isinstance(node, ast.Name) else 1 for node in parts)
    return {name: value for name, value in temporaries.items() if sizes[name] <= _LARGEST_TEMPORARY}
