"""Streaming stores are weakly ordered, so a thread fences them on every way out of its code."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from lanewise.ir import Block, Check, Effect, Expr, If, Parallel, Stmt, build, walk

_FENCE = Effect("fence")


def with_fences(body: Block, streams: Collection[Expr]) -> Block:
    """`streams` are the conditions under which the body's loops have streaming stores."""
    if not streams:
        return body
    if_streaming = If(build.any_of(dict.fromkeys(streams)), (_FENCE,))

    def before_failures(block: Block) -> Iterator[Stmt]:
        for stmt in block:
            if isinstance(stmt, Check):
                yield If(build.negation(stmt.condition), (_FENCE, replace(stmt, condition=build.FALSE)), rare=True)
            elif isinstance(stmt, Parallel):
                # A team that fails ends the call.
                yield from (if_streaming, stmt)
            else:
                yield walk.map_blocks(stmt, lambda inner: tuple(before_failures(inner)))

    return *before_failures(body), if_streaming
