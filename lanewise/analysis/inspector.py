"""Moves the checks that need no data into a dry run ahead of the body, so that a refused call writes nothing."""

from dataclasses import replace

from lanewise.analysis.liveness import without_dead_assignments
from lanewise.analysis.normalize import exits
from lanewise.ir import Assign, Block, Break, Check, Continue, Expr, For, If, Load, Stmt, Unpack, Var, While, walk
from lanewise.status import Status

# The label of the dry run's loops, which are not the author's.
LABEL = ""


def with_inspector(body: Block) -> Block:
    if not any(isinstance(stmt, Check) for stmt in walk.statements(body)):
        return body
    slicer = _Slicer(body)
    dry_run = _pruned(slicer.sliced(body))
    if not slicer.moved:
        return body

    def remaining(block: Block) -> Block:
        return tuple(walk.map_blocks(stmt, remaining) for stmt in block if id(stmt) not in slicer.moved)

    return walk.renamed(
        dry_run, {var: Var(f"{var.name}.dry", var.type) for var in walk.assigned_in(dry_run)}
    ) + remaining(body)


class _Slicer:
    def __init__(self, body: Block) -> None:
        self.tainted: set[Var] = set()
        self.moved: set[int] = set()
        known = -1
        while known < len(self.tainted):
            known = len(self.tainted)
            self._taint(body, False)

    def _needs_data(self, *exprs: Expr) -> bool:
        return any(isinstance(part, Load) or part in self.tainted for part in walk.subexpressions(*exprs))

    def _is_steered(self, stmt: Stmt) -> bool:
        """Whether data decides if, or how often, the statement's blocks run."""
        return self._needs_data(*walk.operands(stmt)) or (
            isinstance(stmt, For | While) and self._jumps(stmt.body, Break)
        )

    def _jumps(self, block: Block, kind: type[Break | Continue]) -> bool:
        """Whether data decides on a jump out of the block. A steered `continue` can decide on a later `break`."""
        branches = [stmt for stmt in block if isinstance(stmt, If)]
        if any(exits((b,), kind) if self._is_steered(b) else self._jumps(b.then + b.otherwise, kind) for b in branches):
            return True
        return kind is Break and bool(exits(block, Break)) and self._jumps(block, Continue)

    def _taint(self, block: Block, steered: bool) -> None:
        for stmt in block:
            if inside := steered or self._is_steered(stmt):
                self.tainted.update(walk.writes(stmt))
            for inner in walk.blocks(stmt):
                self._taint(inner, inside)
            steered = steered or self._jumps((stmt,), Continue)

    def sliced(self, block: Block) -> Block:
        kept: list[Stmt] = []
        for stmt in block:
            if not self._is_steered(stmt):
                match stmt:
                    case Check():
                        self.moved.add(id(stmt))
                        kept.append(
                            replace(stmt, status=Status.OUT_OF_BOUNDS) if stmt.status is Status.BAD_INDEX else stmt
                        )
                    case Assign() | Unpack() if self.tainted.isdisjoint(walk.writes(stmt)):
                        kept.append(stmt)
                    case For() | While():
                        kept.append(replace(stmt, body=self.sliced(stmt.body), label=LABEL))
                    case If() | Break() | Continue():
                        kept.append(walk.map_blocks(stmt, self.sliced))
            if self._jumps((stmt,), Continue):
                break
        return tuple(kept)


def _pruned(block: Block) -> Block:
    def useful(inner: Block) -> Block:
        stmts = (walk.map_blocks(stmt, useful) for stmt in inner)
        return tuple(stmt for stmt in stmts if not walk.blocks(stmt) or any(walk.blocks(stmt)))

    return useful(without_dead_assignments(useful(without_dead_assignments(block))))
