"""What a schedule may make of a kernel, so that no list of steps takes endless time, memory or recursion."""

import math
from functools import lru_cache
from typing import NamedTuple

from lanewise.ir import Block, Call, Expr, Function, Stmt, walk
from lanewise.program import Program
from lanewise.schedule.step import require

MOST_COPIED = 100_000  # operations, over a whole schedule
MOST_ADDED = 2 * MOST_COPIED
MOST_REWRITTEN = 2_000_000
DEEPEST = 96  # blocks and expressions together: the passes recurse over both
LARGEST_BOUNDS = 1000  # steps put a loop's bounds in many places, and some double them
# For a kernel that starts near those two limits.
_MORE_DEPTH, _BOUNDS_GROWTH = 32, 32


class Size(NamedTuple):
    operations: int
    depth: int


def size_of(*nodes: Stmt | Expr, limit: float = math.inf) -> Size:
    """Helpers count as if inlined. It stops once past the limit, since shared operands can stand for a huge tree."""
    level, operations, depth = list(nodes), 0, 0
    while level and operations <= limit:
        operations += len(level) + sum(_inlined(node.callee) for node in level if type(node) is Call)
        inside = [stmt for node in level if isinstance(node, Stmt) for block in walk.blocks(node) for stmt in block]
        level, depth = [*inside, *(operand for node in level for operand in walk.operands(node))], depth + 1
    return Size(operations, depth)


@lru_cache(maxsize=512)
def _inlined(helper: Function) -> int:
    return 0 if helper.builtin else size_of(*helper.body).operations


def paying_for(program: Program, block: Block, copies: int) -> Program:
    """Charges copies of a block to the schedule, before they are made."""
    total = program.copied + copies * (size_of(*block, limit=MOST_COPIED).operations + 1)
    require(total <= MOST_COPIED, "too-large", f"the schedule would copy more than {MOST_COPIED} operations")
    return program.changed(copied=total)


class Budget:
    """Watches a user's schedule. A policy takes few steps for each loop, and is spared the counting."""

    def __init__(self, body: Block) -> None:
        sizes = [size_of(stmt) for stmt in body]
        self._body = body  # keeps the statements alive, so that their ids stay their own
        self._operations = {id(stmt): size.operations for stmt, size in zip(body, sizes, strict=True)}
        self._largest = sum(self._operations.values()) + MOST_ADDED
        self._deepest = max([DEEPEST, *(size.depth + _MORE_DEPTH for size in sizes)])
        self._largest_bounds = max(LARGEST_BOUNDS, _BOUNDS_GROWTH * _largest_bounds(body))
        self._rewritten = 0

    def charge(self, program: Program) -> None:
        """For the step that gave this program. Raises Blocked."""
        body = program.kernel.body
        if body is self._body:
            return
        known, self._body = self._operations, body
        self._operations = {id(stmt): known.get(id(stmt)) or self._new(stmt) for stmt in body}
        total = sum(self._operations.values())
        require(total <= self._largest, "too-large", f"the schedule adds more than {MOST_ADDED} operations")
        self._rewritten += len(body) if program.known_facts else total  # or all its loops are analysed again
        reason = f"the nests that the steps rewrite add up to more than {MOST_REWRITTEN} operations"
        require(self._rewritten <= MOST_REWRITTEN, "too-large", reason)

    def _new(self, stmt: Stmt) -> int:
        operations, depth = size_of(stmt, limit=self._largest)
        require(operations <= self._largest, "too-large", f"the schedule adds more than {MOST_ADDED} operations")
        require(depth <= self._deepest, "too-large", f"blocks and expressions nest more than {self._deepest} deep")
        reason = f"the bounds of a loop have more than {self._largest_bounds} operations"
        require(_largest_bounds((stmt,)) <= self._largest_bounds, "too-large", reason)
        self._rewritten += operations
        return operations


def _largest_bounds(block: Block) -> int:
    return max((size_of(loop.start, loop.stop).operations for loop in walk.every_loop(block)), default=0)
