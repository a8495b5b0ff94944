"""Where to declare the IR's variables, which belong to their whole function."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from lanewise import ir
from lanewise.ir import walk


@dataclass
class Scopes:
    """A variable is declared where it is set, unless some read lies outside that block: then it is `hoisted`."""

    hoisted: dict[ir.Var, None] = field(default_factory=dict)
    reassigned: set[ir.Var] = field(default_factory=set)

    @classmethod
    def of(cls, body: ir.Block, given: Iterable[ir.Var]) -> "Scopes":
        scopes = cls()
        scopes._visit(body, set(given))
        return scopes

    def _visit(self, block: ir.Block, visible: set[ir.Var]) -> None:
        declared: list[ir.Var] = []
        for stmt in block:
            self.hoisted.update(dict.fromkeys(sorted(walk.reads(stmt) - visible, key=repr)))
            written = walk.writes(stmt)
            self.reassigned.update(visible.intersection(written))
            fresh = [var for var in written if var not in visible]
            visible.update(fresh)
            for inner in walk.blocks(stmt):
                self._visit(inner, visible)
            if isinstance(stmt, ir.For | ir.Parallel):
                visible.difference_update(fresh)
            else:
                declared += fresh
        visible.difference_update(declared)
