"""Streaming stores are weakly ordered, so a thread fences them on every way out of its code."""

from collections.abc import Collection
from dataclasses import replace

from lanewise.ir import Block, Check, Effect, Expr, If, Parallel, Stmt, build, walk

_FENCE = Effect("fence")


def with_fences(body: Block, streams: Collection[Expr]) -> Block:
    """`streams` are the conditions under which the body's loops have streaming stores."""
    return (*_before_failures(body), If(build.any_of(dict.fromkeys(streams)), (_FENCE,))) if streams else body


def _before_failures(block: Block) -> Block:
    def fenced(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Check):
            return If(build.negation(stmt.condition), (_FENCE, replace(stmt, condition=build.FALSE)), rare=True)
        return stmt if isinstance(stmt, Parallel) else walk.map_blocks(stmt, _before_failures)

    return tuple(map(fenced, block))
