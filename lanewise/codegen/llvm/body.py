"""A builder of one function's text. It computes each scalar once, outside as many loops as its operands allow."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain

from lanewise.codegen.llvm.support import Support


@dataclass
class _Scope:
    """Code that every later instruction has passed through, for as long as the scope is open."""

    is_open: bool = True


@dataclass
class Gap:
    """A place that instructions can be added to later: the start of a block, or just before a loop."""

    location: str
    scope: _Scope
    depth: int
    lines: list[str] = field(default_factory=list)


class Body:
    """The instructions of one function. Each gets the debug location that is current, if there is one."""

    def __init__(self, declarations: dict[str, None], support: dict[Support, None], location: str) -> None:
        self.declarations, self.support, self.location = declarations, support, location
        self.label = "entry"
        self.allocas: list[str] = []
        self._lines: list[str] = []
        self._pieces = [self._lines]
        self._count = 0
        self._scope = _Scope()
        self._known: dict[Hashable, tuple[str, _Scope]] = {}
        self._preheaders: list[Gap] = []
        self._depth = 0
        self._floor = 0  # the depth that nothing is moved out of
        self._depths: dict[str, int] = {}

    def name(self, hint: str) -> str:
        self._count += 1
        return f"{hint}.{self._count}"

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}{self.location}")

    def value(self, instruction: str) -> str:
        self._count += 1
        name = f"%t{self._count}"
        self._lines.append(f"  {name} = {instruction}{self.location}")
        self._depths[name] = self._depth
        return name

    def depth(self, value: str) -> int:
        """How many of the loops around the current instruction may change the value."""
        depth = self._depths.get(value, 0)
        return depth if depth < self._depth else self._depth

    def is_changing(self, value: str) -> bool:
        """Whether the innermost loop may change it."""
        return 0 < self._depth == self.depth(value)

    def pure(self, key: Hashable, operands: Iterable[str], write: Callable[[], str]) -> str:
        """The value that `write` computes from `operands` alone, without any chance of a fault. `key` identifies it."""
        known = self._known.get(key)
        if known and known[1].is_open:
            return known[0]
        depth = max(self._floor, *map(self.depth, operands)) if self._depth else 0
        if depth == self._depth:
            value, scope = write(), self._scope
        else:
            here, home = (self._lines, self.location, self._depth), self._preheaders[depth]
            self._lines, self.location, self._depth = home.lines, home.location, depth
            value, scope = write(), home.scope
            self._lines, self.location, self._depth = here
        self._known[key] = value, scope
        return value

    @contextmanager
    def conditional(self) -> Iterator[None]:
        """Around code that what follows may not have run."""
        outer, self._scope = self._scope, _Scope()
        yield
        self._scope.is_open, self._scope = False, outer

    @contextmanager
    def looping(self, hoists: bool) -> Iterator[None]:
        """Around a loop, from just before the jump to its head. Values leave it only if it `hoists`."""
        with self.conditional():
            self._preheaders.append(self.gap())
            self._depth += 1
            floor, self._floor = self._floor, self._floor if hoists else self._depth
            yield
            self._depth, self._floor = self._depth - 1, floor
            self._preheaders.pop()

    def call(self, result: str, function: str, *args: tuple[str, str]) -> str:
        """Calls a function from outside the module, given the type and value of each argument."""
        self.declarations[f"declare {result} @{function}({', '.join([type_ for type_, _ in args])})"] = None
        call = f"call {result} @{function}({', '.join(map(' '.join, args))})"
        if result != "void":
            return self.value(call)
        self.do(call)
        return ""

    def alloca(self, type_: str, alignment: int) -> str:
        name = "%" + self.name("slot")
        self.allocas.append(f"  {name} = alloca {type_}, align {alignment}")
        return name

    def start(self, label: str) -> None:
        self.label = label
        self._lines.append(f"{label}:")

    def gap(self) -> Gap:
        gap, self._lines = Gap(self.location, self._scope, self._depth), []
        self._pieces += gap.lines, self._lines
        return gap

    def name_in(self, gap: Gap) -> str:
        """For a value that will be computed there."""
        name = "%" + self.name("joined")
        self._depths[name] = gap.depth
        return name

    def text(self) -> str:
        return "\n".join(chain(["entry:"], self.allocas, *self._pieces))
