"""Rewrites the layouts of buffers, which the walkers leave alone."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from lanewise.ir import (
    Address,
    Block,
    Buffer,
    Define,
    Expr,
    Kernel,
    Load,
    Slice,
    Stmt,
    Store,
    Var,
    build,
    walk,
)

AnyAccess = TypeVar("AnyAccess", Load, Store)


def with_layout(buffer: Buffer, change: Callable[[Expr], Expr], source: Buffer | None = None) -> Buffer:
    """A buffer like this one, with each expression of its layout changed and, for a view, with another source."""

    def each(exprs: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return tuple(map(change, exprs))

    origin = buffer.origin and replace(buffer.origin, source=source or buffer.origin.source)
    if isinstance(origin, Slice):
        origin = replace(origin, starts=each(origin.starts))
    (offset,) = each((buffer.offset,))
    return replace(buffer, shape=each(buffer.shape), strides=each(buffer.strides), offset=offset, origin=origin)


def map_layouts(block: Block, change: Callable[[Expr], Expr], *, anew: bool = False) -> Block:
    """Changes the layout of every buffer that the block defines. With `anew`, even an unchanged one is a new buffer."""
    return _relaid(block, change, {}, anew)


def map_every_layout(kernel: Kernel, change: Callable[[Expr], Expr]) -> Kernel:
    """As `map_layouts`, and of the parameters too."""
    new = {b: with_layout(b, change) for b in kernel.buffers if any(change(x) is not x for x in walk.layout(b))}
    params = tuple(new.get(param, param) if isinstance(param, Buffer) else param for param in kernel.params)
    return replace(kernel, params=params, body=_relaid(kernel.body, change, new, anew=False))


def _relaid(block: Block, change: Callable[[Expr], Expr], buffers: dict[Buffer, Buffer], anew: bool) -> Block:
    for stmt in walk.statements(block):
        if isinstance(stmt, Define):
            source = buffers.get(stmt.buffer.origin.source) if stmt.buffer.origin else None
            if anew or source or any(change(expr) is not expr for expr in walk.layout(stmt.buffer)):
                buffers[stmt.buffer] = with_layout(stmt.buffer, change, source)

    def statement(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Store | Define) and stmt.buffer in buffers:
            return replace(stmt, buffer=buffers[stmt.buffer])
        return walk.map_blocks(stmt, lambda inner: tuple(map(statement, inner)))

    def load(expr: Expr) -> Expr:
        if isinstance(expr, Load | Address) and expr.buffer in buffers:
            return replace(expr, buffer=buffers[expr.buffer])
        return expr

    return tuple(map(statement, walk.rewrite_block(block, load))) if buffers else block


def map_accesses(block: Block, change: Callable[[Load | Store], tuple[Buffer, tuple[Expr, ...]]]) -> Block:
    """Gives each load and store the buffer and the subscripts that `change` returns for it."""

    def moved(access: AnyAccess) -> AnyAccess:
        buffer, indices = change(access)
        return replace(access, buffer=buffer, indices=indices)

    def statement(stmt: Stmt) -> Stmt:
        return moved(stmt) if isinstance(stmt, Store) else walk.map_blocks(stmt, lambda x: tuple(map(statement, x)))

    return tuple(map(statement, walk.rewrite_block(block, lambda x: moved(x) if isinstance(x, Load) else x)))


def renamed(block: Block, names: Mapping[Var, Var], *, anew: bool = False) -> Block:
    """As `walk.renamed`, and in the layouts of views too."""
    return map_layouts(walk.renamed(block, names), lambda expr: walk.substitute(expr, names), anew=anew)


def byte_address(access: Load | Store, values: Mapping[Var, Expr]) -> Expr:
    """Where the access lies when the variables have those values."""
    index = build.add(build.flat_index(access.buffer, access.indices), access.offset or 0)
    return build.add(
        Address(access.buffer.root), build.mul(walk.substitute(index, values), access.buffer.dtype.itemsize)
    )


def without_views(block: Block) -> Block:
    """Addresses the views that a block defines from their roots, so that the block's variables can be rewritten."""
    views = {stmt.buffer for stmt in walk.statements(block) if isinstance(stmt, Define) and stmt.buffer.origin}

    def load(expr: Expr) -> Expr:
        if isinstance(expr, Load) and expr.buffer in views:
            root = expr.buffer.root
            return Load(root, _origin(root), expr.type, expr.loc, build.flat_index(expr.buffer, expr.indices))
        return expr

    def statement(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Store) and stmt.buffer in views:
            root = stmt.buffer.root
            return replace(stmt, buffer=root, indices=_origin(root), offset=build.flat_index(stmt.buffer, stmt.indices))
        return walk.map_blocks(stmt, statements)

    def statements(inner: Block) -> Block:
        return tuple(statement(stmt) for stmt in inner if not (isinstance(stmt, Define) and stmt.buffer in views))

    return statements(walk.rewrite_block(block, load)) if views else block


def _origin(buffer: Buffer) -> tuple[Expr, ...]:
    return (build.ZERO,) * len(buffer.shape)


def offset_by(access: Load | Store, more: Expr | int) -> Expr:
    return build.add(access.offset or build.ZERO, more)
