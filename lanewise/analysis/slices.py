"""The statements of a loop's body that some of its values depend on."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from lanewise.analysis.in_place import InPlace
from lanewise.ir import Block, Buffer, Check, Continue, For, If, Stmt, Store, Var, While, walk


@dataclass(frozen=True)
class Slice:
    """`block` reads `inputs`. It can run ahead of the body's stores where no pair in `apart` is one array."""

    block: Block
    inputs: set[Var]
    apart: tuple[tuple[Buffer, Buffer], ...]


def backward_slice(body: Block, results: Iterable[Var], in_place: InPlace) -> Slice | None:
    """Of a body with no views and no `break`. None if the results need an inner loop, or what the body has stored.

    A check is kept if it comes before a load that is, since it may be what makes that load safe. So is a `continue`,
    which must not matter to the results.
    """
    slicer, needed = _Slicer(in_place), set(results)
    block = slicer.block(body, needed)
    return Slice(block, needed, tuple(slicer.apart)) if slicer.is_possible else None


@dataclass
class _Slicer:
    in_place: InPlace
    loaded: dict[Buffer, None] = field(default_factory=dict)  # by the statements kept so far, which come later
    apart: dict[tuple[Buffer, Buffer], None] = field(default_factory=dict)
    is_possible: bool = True

    def block(self, block: Block, needed: set[Var]) -> Block:
        """Changes `needed` from what is read after the block to what is read from its start."""
        kept: list[Stmt] = []
        for whole in reversed(block):
            if stmt := self._statement(whole, needed):
                kept.append(stmt)
                needed.difference_update(walk.writes(stmt))
                needed |= walk.reads(stmt)
                self.loaded |= {load.buffer.root: None for load in walk.loads(*walk.operands(stmt))}
        return tuple(reversed(kept))

    def _statement(self, stmt: Stmt, needed: set[Var]) -> Stmt | None:
        match stmt:
            case If():
                other = set(needed)
                otherwise, then = self.block(stmt.otherwise, other), self.block(stmt.then, needed)
                needed |= other
                return replace(stmt, then=then, otherwise=otherwise) if then or otherwise else None
            case Check() | Continue():
                return stmt if self.loaded else None
            case Store() | For() | While():
                self._pass(walk.statements((stmt,)))
                self.is_possible &= needed.isdisjoint(walk.assigned_in((stmt,)))
                return None
        return None if needed.isdisjoint(walk.writes(stmt)) else stmt

    def _pass(self, stmts: Iterable[Stmt]) -> None:
        for stored in (stmt.buffer.root for stmt in stmts if isinstance(stmt, Store)):
            self.is_possible &= stored not in self.loaded
            self.apart |= {(stored, root): None for root in self.loaded if self.in_place.may_be_one(stored, root)}
