"""A builder of one function's text. It computes each scalar once, outside as many loops as its operands allow."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lanewise.llvm.support import Support


@dataclass
class Phi:
    name: str
    type: str
    incoming: list[tuple[str, str]]  # values, and the blocks that they come from

    def __str__(self) -> str:
        return f"  {self.name} = phi {self.type} " + ", ".join(f"[{value}, %{block}]" for value, block in self.incoming)


@dataclass
class _Scope:
    """Code that every later instruction has passed through, for as long as the scope is open."""

    is_open: bool = True


@dataclass
class _Preheader:
    """The instructions that run once before a loop. More are added while the loop is written."""

    location: str
    scope: _Scope
    lines: list["str | Phi | _Preheader"] = field(default_factory=list)


class Body:
    """The instructions of one function. Each gets the debug location that is current, if there is one."""

    def __init__(self, declarations: dict[str, None], support: dict[Support, None], location: str) -> None:
        self.declarations, self.support, self.location = declarations, support, location
        self.label = "entry"
        self.allocas: list[str] = []
        self.used: set[str] = set()
        self._lines: list[str | Phi | _Preheader] = []
        self._phis: dict[str, Phi] = {}
        self._count = 0
        self._scope = _Scope()
        self._known: dict[Hashable, tuple[str, _Scope]] = {}
        self._preheaders: list[_Preheader] = []
        self._depth = 0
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
        return min(self._depths.get(value, 0), self._depth)

    def pure(self, key: Hashable, operands: Iterable[str], write: Callable[[], str]) -> str:
        """The value that `write` computes from `operands` alone, without any chance of a fault. `key` identifies it."""
        known = self._known.get(key)
        if known and known[1].is_open:
            return known[0]
        depth = max(map(self.depth, operands)) if self._depth else 0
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
    def looping(self) -> Iterator[None]:
        """Around a loop, from just before the jump to its head."""
        with self.conditional():
            self._preheaders.append(_Preheader(self.location, self._scope))
            self._lines.append(self._preheaders[-1])
            self._depth += 1
            yield
            self._depth -= 1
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

    def phi(self, type_: str, incoming: list[tuple[str, str]]) -> Phi:
        """One that is left out unless its name gets into `used`: most variables are dead at most joins."""
        phi = Phi("%" + self.name("joined"), type_, incoming)
        self._phis[phi.name] = phi
        self._depths[phi.name] = self._depth
        self._lines.append(phi)
        return phi

    def text(self) -> str:
        needed = [name for name in self._phis if name in self.used]
        for name in needed:
            needed += {value for value, _ in self._phis[name].incoming if value in self._phis} - self.used
            self.used.update(value for value, _ in self._phis[name].incoming)
        lines = ["entry:", *self.allocas]
        for line in self._lines:
            if isinstance(line, str):
                lines.append(line)
            elif isinstance(line, _Preheader):
                lines += map(str, line.lines)
            elif line.name in self.used:
                lines.append(str(line))
        return "\n".join(lines)
