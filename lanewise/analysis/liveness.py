"""Which variables still matter at each loop and branch, and the removal of assignments that do not."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from lanewise.ir import (
    Assign,
    Block,
    Break,
    Continue,
    For,
    If,
    Parallel,
    Region,
    Return,
    Stmt,
    Unpack,
    Var,
    While,
    build,
    walk,
)


@dataclass
class Liveness:
    """Answers for the statements of one block, which it knows by identity. One may stand in several places."""

    block: Block
    live_out: frozenset[Var] = frozenset()
    _after: dict[int, set[Var]] = field(default_factory=dict)
    _before_otherwise: dict[int, set[Var]] = field(default_factory=dict)
    _exposed: dict[int, set[Var]] = field(default_factory=dict)
    _needed: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._through(self.block, set(self.live_out), set(), set())

    def after(self, stmt: For | While | If) -> set[Var]:
        return self._after[id(stmt)]

    def before_otherwise(self, stmt: If) -> set[Var]:
        return self._before_otherwise[id(stmt)]

    def exposed(self, loop: For | While) -> set[Var]:
        """The variables that an iteration may read before it sets them."""
        if id(loop) not in self._exposed:
            found = walk.reads(loop) if isinstance(loop, While) else set()
            self._collect_exposed(loop.body, set(walk.writes(loop)), found)
            self._exposed[id(loop)] = found
        return self._exposed[id(loop)]

    def is_dead(self, stmt: Stmt) -> bool:
        return isinstance(stmt, Assign | Unpack) and id(stmt) not in self._needed

    def _collect_exposed(self, block: Block, assigned: set[Var], found: set[Var]) -> bool:
        """Updates both sets; returns whether the end of the block can be reached."""
        for stmt in block:
            found |= walk.reads(stmt) - assigned
            match stmt:
                case For() | While():
                    found |= self.exposed(stmt) - assigned
                case If():
                    copies = [(set(assigned), branch) for branch in walk.blocks(stmt)]
                    ends = [copy for copy, branch in copies if self._collect_exposed(branch, copy, found)]
                    if not ends:
                        return False
                    assigned |= set.intersection(*ends)
                case Region():
                    self._collect_exposed(stmt.body, assigned, found)
                case Parallel():
                    self._collect_exposed(stmt.body, {*assigned, *walk.writes(stmt)}, found)
                case Break() | Continue() | Return():
                    return False
                case _:
                    assigned.update(walk.writes(stmt))
        return True

    @staticmethod
    def _record(table: dict[int, set[Var]], stmt: Stmt, live: set[Var]) -> set[Var]:
        table[id(stmt)] = table[id(stmt)] | live if id(stmt) in table else live
        return live

    def _through(self, block: Block, live: set[Var], on_break: set[Var], on_continue: set[Var]) -> set[Var]:
        for stmt in reversed(block):
            match stmt:
                case Assign() | Unpack() if live.isdisjoint(walk.writes(stmt)):
                    continue
                case For() | While():
                    after = self._record(self._after, stmt, live)
                    head = after | self.exposed(stmt)
                    self._through(stmt.body, set(head), after, head)
                    live = set(head)
                case If():
                    after = self._record(self._after, stmt, live)
                    then, otherwise = (self._through(b, set(after), on_break, on_continue) for b in walk.blocks(stmt))
                    self._record(self._before_otherwise, stmt, otherwise)
                    live = then | otherwise
                case Region():
                    live = self._through(stmt.body, live, on_break, on_continue)
                case Parallel():
                    live |= self._through(stmt.body, set(), set(), set())
                case Break() | Continue() | Return():
                    live = set(
                        on_break if isinstance(stmt, Break) else on_continue if isinstance(stmt, Continue) else ()
                    )
            self._needed.add(id(stmt))
            live.difference_update(walk.writes(stmt))
            live |= walk.reads(stmt)
        return live


def exposed_in(block: Iterable[Stmt]) -> set[Var]:
    """The variables that a block may read before it sets them."""
    return Liveness(()).exposed(While(build.TRUE, tuple(block)))


def without_dead_assignments(block: Block, live_out: frozenset[Var] = frozenset()) -> Block:
    liveness = Liveness(block, live_out)

    def kept(inner: Block) -> Block:
        return tuple(walk.map_blocks(stmt, kept) for stmt in inner if not liveness.is_dead(stmt))

    return kept(block)


def without_idle_code(block: Block, live_out: frozenset[Var]) -> Block:
    """With no dead assignments, and no branches that those leave empty."""

    def kept(inner: Block) -> Block:
        stmts = (walk.map_blocks(stmt, kept) for stmt in inner)
        return tuple(stmt for stmt in stmts if not isinstance(stmt, If) or stmt.then or stmt.otherwise)

    while (shorter := kept(without_dead_assignments(block, live_out))) != block:
        block = shorter
    return block


class LiveAfterLoops:
    """What is live after each loop of a block. It still knows a loop whose body has been rewritten."""

    def __init__(self, block: Block) -> None:
        liveness = Liveness(block)
        self._live: dict[object, set[Var]] = defaultdict(set)
        for loop in walk.statements(block):
            if isinstance(loop, For | While):
                self._live[self._key(loop)] |= liveness.after(loop)

    def __getitem__(self, loop: For | While) -> set[Var]:
        return self._live[self._key(loop)]

    @staticmethod
    def _key(loop: For | While) -> object:
        return loop.var if isinstance(loop, For) else (loop.label, loop.loc)
