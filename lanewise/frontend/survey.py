"""What one pass over a definition's syntax tells, before any of it is lowered. Nothing here recurses."""

import ast
from collections import Counter
from dataclasses import dataclass, field

from lanewise.frontend.source import Source

LONGEST_NESTED_CHAIN = 16  # of `elif`s; a longer one is cut into pieces, so that passes may recurse
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.IfExp, ast.Call, ast.Subscript, ast.stmt)


@dataclass
class Survey:
    operations: int = 0
    depth: int = 0  # of its blocks
    calls: list[tuple[ast.Name, int]] = field(default_factory=list)  # each callee, and the depth of the call's block
    assignments: Counter[str] = field(default_factory=Counter)  # to each name, as a loop variable too
    reads: set[str] = field(default_factory=set)
    loose_reads: set[str] = field(default_factory=set)  # names read outside every loop that they are the variable of
    reassigned: set[ast.For] = field(default_factory=set)  # loops whose body assigns their variable


def survey(source: Source, body: list[ast.stmt]) -> Survey:
    """Also refuses blocks or expressions that are nested past the limit."""
    found = Survey()
    pending: list[tuple[ast.AST, int, int, dict[str, ast.For]]] = [(node, 0, 0, {}) for node in reversed(body)]
    while pending:
        node, blocks, depth, loops = pending.pop()
        if isinstance(node, ast.Name):
            _note_name(found, node.id, isinstance(node.ctx, ast.Store), loops)
        elif isinstance(node, ast.expr | ast.stmt) and not isinstance(node, ast.Constant):
            if max(blocks, depth) > source.limits.nesting_depth:
                raise source.error(node, "too-deep", source.too_deep("this is nested"))
            _note_operation(found, node, blocks, loops)
            inner = loops
            if isinstance(node, ast.For) and isinstance(node.target, ast.Name):
                inner = {**loops, node.target.id: node}
            for child, deeper in reversed(_children(node)):
                if isinstance(child, ast.stmt):
                    pending.append((child, blocks + deeper, 0, inner))
                elif isinstance(child, ast.expr):
                    pending.append((child, blocks, depth + _nests(node, child), loops))
    return found


def elif_chain(node: ast.If) -> list[ast.If]:
    """An `if` and each `elif` that follows it."""
    chain = [node]
    while len(rest := chain[-1].orelse) == 1 and isinstance(rest[0], ast.If):
        chain.append(rest[0])
    return chain


def _children(node: ast.AST) -> list[tuple[ast.AST, int]]:
    """Each with how many blocks deeper it lies in the IR, if it is a statement."""
    if not isinstance(node, ast.If):
        return [(child, 1) for child in ast.iter_child_nodes(node)]
    chain = elif_chain(node)
    return [
        (child, 1 + min(position, LONGEST_NESTED_CHAIN))
        for position, link in enumerate(chain)
        for child in (link.test, *link.body, *(link.orelse if link is chain[-1] else ()))
    ]


def _nests(parent: ast.AST, child: ast.expr) -> bool:
    """`a + b + c` is a deep tree but a flat text."""
    return not (isinstance(child, ast.Tuple | ast.Slice) and isinstance(parent, ast.Subscript)) and not (
        isinstance(parent, ast.BinOp) and child is parent.left
    )


def _note_name(found: Survey, name: str, assigned: bool, loops: dict[str, ast.For]) -> None:
    if assigned:
        found.assignments[name] += 1
        if name in loops:
            found.reassigned.add(loops[name])
    else:
        found.reads.add(name)
        if name not in loops:
            found.loose_reads.add(name)


def _note_operation(found: Survey, node: ast.expr | ast.stmt, blocks: int, loops: dict[str, ast.For]) -> None:
    found.depth = max(found.depth, blocks)
    found.operations += isinstance(node, _OPERATIONS)
    match node:
        case ast.Call(func=ast.Name() as callee):
            found.calls.append((callee, blocks))
            found.operations += max(len(node.args) - 3, 0)
        case ast.AugAssign(target=ast.Name(id=name)):
            _note_name(found, name, False, loops)
        case ast.Compare(ops=items) | ast.Assign(targets=items):
            found.operations += len(items) - isinstance(node, ast.Assign)
        case ast.BoolOp(values=items) | ast.Return(value=ast.Tuple(elts=items)):
            found.operations += len(items) - 1
        case ast.Tuple(elts=items, ctx=ast.Store()):
            found.operations += len(items) - 1
