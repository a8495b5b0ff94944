"""Moves the checks that need no data into a dry run ahead of the body, so that a refused call writes nothing."""

from collections.abc import Callable
from dataclasses import replace

from lanewise.analysis.liveness import without_dead_assignments
from lanewise.ir import (
    Assign,
    Block,
    Break,
    Check,
    Continue,
    Define,
    Expr,
    For,
    If,
    Load,
    Select,
    Stmt,
    Unpack,
    Var,
    While,
    build,
    walk,
)
from lanewise.ir.walk import exits
from lanewise.program import Program
from lanewise.status import Status

# The label of the dry run's loops, which are not the author's.
LABEL = ""


def run(program: Program) -> Program:
    return program.with_body(with_inspector(program.kernel.body, program.options.look_ahead))


def with_inspector(body: Block, reads_inputs: bool = True) -> Block:
    checks = [stmt for stmt in walk.statements(body) if isinstance(stmt, Check)]
    if not checks:
        return body
    blind = _Slicer(body, lambda load: True)
    dry_run = blind.sliced(body)
    # Data may decide only whether a check of the sizes is reached. Then the dry run reads the inputs too; the check
    # also stays in the body, since an input that is passed as an output as well changes under way.
    # An assert that data guards is about that data, as in `if x[i] < 0: assert False`, and is not worth a second pass.
    left = (check for check in checks if id(check) not in blind.moved and check.status is not Status.ASSERTION_FAILED)
    if reads_inputs and any(not blind.needs_data(_demand(check), counting=True) for check in left):
        changing = walk.stored_in(body) | {stmt.buffer for stmt in walk.statements(body) if isinstance(stmt, Define)}
        dry_run = _Slicer(body, lambda load: load.buffer in changing).sliced(body)
    dry_run = _pruned(dry_run)

    def remaining(block: Block) -> Block:
        return tuple(walk.map_blocks(stmt, remaining) for stmt in block if id(stmt) not in blind.moved)

    names = {var: Var(f"{var.name}.dry", var.type) for var in walk.assigned_in(dry_run)}
    return walk.renamed(dry_run, names) + remaining(body)


class _Slicer:
    """Keeps what does not depend on a load that `is_unknown`."""

    def __init__(self, body: Block, is_unknown: Callable[[Load], bool]) -> None:
        self.is_unknown = is_unknown
        self.tainted: set[Var] = set()
        self.moved: set[int] = set()
        loops = (stmt for stmt in walk.statements(body) if isinstance(stmt, For))
        self._counted = {
            loop.var
            for loop in loops
            if not any(isinstance(p, Load) for p in walk.subexpressions(*walk.operands(loop)))
        }
        known = -1
        while known < len(self.tainted):
            known = len(self.tainted)
            self._taint(body, False)

    def needs_data(self, *exprs: Expr, counting: bool = False) -> bool:
        """With `counting`, a loop's variable is known even if data can end the loop early."""
        tainted = self.tainted - self._counted if counting else self.tainted
        parts = walk.subexpressions(*exprs)
        return any(
            self.is_unknown(part) if isinstance(part, Load) else isinstance(part, Var) and part in tainted
            for part in parts
        )

    def _is_steered(self, stmt: Stmt) -> bool:
        """Whether data decides if, or how often, the statement's blocks run."""
        return self.needs_data(*walk.operands(stmt)) or (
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
                        kept.append(replace(stmt, status=Status.OUT_OF_BOUNDS) if _is_of_sizes(stmt) else stmt)
                    case Assign() | Unpack() if self.tainted.isdisjoint(walk.writes(stmt)):
                        kept.append(stmt)
                    case For() | While():
                        kept.append(replace(stmt, body=self.sliced(stmt.body), label=LABEL))
                    case If() | Break() | Continue():
                        kept.append(walk.map_blocks(stmt, self.sliced))
            if self._jumps((stmt,), Continue):
                break
        return tuple(kept)


def _demand(check: Check) -> Expr:
    """What the check asks for, without the conditions under which it asks."""
    condition = check.condition
    while isinstance(condition, Select) and condition.otherwise == build.TRUE:
        condition = condition.then
    return condition


def _is_of_sizes(check: Check) -> bool:
    return check.status is Status.BAD_INDEX and not any(
        isinstance(p, Load) for p in walk.subexpressions(_demand(check))
    )


def _pruned(block: Block) -> Block:
    def useful(inner: Block) -> Block:
        stmts = (walk.map_blocks(stmt, useful) for stmt in inner)
        return tuple(stmt for stmt in stmts if _matters(stmt))

    return useful(without_dead_assignments(useful(without_dead_assignments(block))))


def _matters(stmt: Stmt) -> bool:
    if isinstance(stmt, For | While):
        return any(isinstance(inner, Check | Assign | Unpack) for inner in walk.statements(stmt.body))
    return not isinstance(stmt, If) or bool(stmt.then or stmt.otherwise)
