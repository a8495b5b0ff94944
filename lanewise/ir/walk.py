"""Generic traversal and rewriting of the loop IR."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from operator import attrgetter, is_
from typing import TypeVar

from lanewise.ir.nodes import (
    Assign,
    Block,
    Break,
    Buffer,
    Call,
    Check,
    Continue,
    Define,
    Effect,
    Expr,
    For,
    Function,
    If,
    Intrinsic,
    Load,
    Op,
    Parallel,
    Region,
    Return,
    Select,
    Shuffle,
    Stmt,
    Store,
    Unpack,
    Var,
    While,
)

Loop = TypeVar("Loop", bound=For | While)


def operands(node: Expr | Stmt) -> tuple[Expr, ...]:
    """The expressions directly in a node, in the order of evaluation. A buffer's layout is not among them."""
    if type(node) is Assign:
        return (node.value,)
    of = _OPERANDS.get(type(node))
    return of(node) if of else ()


def _address_operands(access: Load | Store) -> tuple[Expr, ...]:
    if access.offset is None and access.mask is None:
        return access.indices
    return (*access.indices, *filter(None, (access.offset, access.mask)))


_OPERANDS: dict[type, Callable[..., tuple[Expr, ...]]] = {
    **dict.fromkeys((Op, Call, Intrinsic, Effect), attrgetter("args")),
    Load: _address_operands,
    Store: lambda node: (node.value, *_address_operands(node)),
    Select: attrgetter("condition", "then", "otherwise"),
    Shuffle: attrgetter("first", "second"),
    Unpack: lambda node: (node.call,),
    For: attrgetter("start", "stop"),
    While: lambda node: (node.condition,),
    If: lambda node: (node.condition,),
    Check: lambda node: (node.condition,),
    Return: lambda node: node.values,
    Parallel: lambda node: (node.threads,),
}


def map_operands(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    old = expr.args if type(expr) is Op else operands(expr)
    new = tuple(map(change, old))
    if all(map(is_, old, new)):
        return expr
    match expr:
        case Op():
            return Op(expr.code, new, expr.type)
        case Select():
            return Select(new[0], new[1], new[2], expr.type)
        case Shuffle():
            return Shuffle(new[0], new[1], expr.picks, expr.type)
        case Load():
            offset, mask = expr.offset and new[len(expr.indices)], expr.mask and new[-1]
            return Load(expr.buffer, new[: len(expr.indices)], expr.type, expr.loc, offset, mask)
    assert isinstance(expr, Call | Intrinsic)
    return replace(expr, args=new)


def map_expressions(stmt: Stmt, change: Callable[[Expr], Expr]) -> Stmt:
    """Changes the expressions directly in a statement, not those of its blocks."""
    old = operands(stmt)
    new = tuple(map(change, old))
    if all(map(is_, old, new)):
        return stmt
    match stmt:
        case Assign():
            return Assign(stmt.target, new[0], stmt.loc)
        case Unpack():
            assert isinstance(new[0], Call)
            return Unpack(stmt.targets, new[0], stmt.loc)
        case Store():
            end = 1 + len(stmt.indices)
            offset, mask = stmt.offset and new[end], stmt.mask and new[-1]
            return Store(stmt.buffer, new[1:end], new[0], stmt.loc, offset, mask, stmt.streaming)
        case For():
            return replace(stmt, start=new[0], stop=new[1])
        case While() | If() | Check():
            return replace(stmt, condition=new[0])
        case Return():
            return Return(new, stmt.loc)
        case Effect():
            return Effect(stmt.name, new, stmt.loc)
    assert isinstance(stmt, Parallel)
    return replace(stmt, threads=new[0])


_COMPOUND = frozenset({If, For, While, Parallel, Region})


def blocks(stmt: Stmt) -> tuple[Block, ...]:
    if isinstance(stmt, If):
        return stmt.then, stmt.otherwise
    return (stmt.body,) if isinstance(stmt, (For, Region, While, Parallel)) else ()


def map_blocks(stmt: Stmt, change: Callable[[Block], Block]) -> Stmt:
    if isinstance(stmt, If):
        return If(stmt.condition, change(stmt.then), change(stmt.otherwise), stmt.loc, stmt.rare)
    if isinstance(stmt, For):
        return For(stmt.var, stmt.start, stmt.stop, stmt.step, change(stmt.body), stmt.label, stmt.loc, stmt.length)
    return replace(stmt, body=change(stmt.body)) if isinstance(stmt, (While, Parallel, Region)) else stmt


def statements(block: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement, at any depth, in source order."""
    pending = list(block)[::-1]
    while pending:
        yield (stmt := pending.pop())
        if type(stmt) in _COMPOUND:
            for inner in blocks(stmt)[::-1]:
                pending += inner[::-1]


def subexpressions(*roots: Expr) -> list[Expr]:
    """The roots and every expression in them, each before its operands."""
    found = list(roots)
    for expr in found:
        if type(expr) is Op:
            found += expr.args
        elif of := _OPERANDS.get(type(expr)):
            found += of(expr)
    return found


def loads(*roots: Expr) -> list[Load]:
    return [part for part in subexpressions(*roots) if isinstance(part, Load)]


def expressions(block: Iterable[Stmt]) -> list[Expr]:
    """Every expression of a block, at any depth."""
    return subexpressions(*[expr for stmt in statements(block) for expr in operands(stmt)])


def rewrite(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Applies `change` to every subexpression, operands first."""

    def visit(inner: Expr) -> Expr:
        return change(map_operands(inner, visit) if type(inner) in _OPERANDS else inner)

    return visit(expr)


def rewrite_block(block: Block, change: Callable[[Expr], Expr]) -> Block:
    """Applies `rewrite` to every expression of a block, at any depth."""

    def expression(expr: Expr) -> Expr:
        return change(map_operands(expr, expression) if type(expr) in _OPERANDS else expr)

    def visit(inner: Block) -> Block:
        return tuple([map_blocks(map_expressions(stmt, expression), visit) for stmt in inner])

    return visit(block)


def substitute(expr: Expr, values: Mapping[Var, Expr]) -> Expr:
    return rewrite(expr, lambda inner: values.get(inner, inner) if isinstance(inner, Var) else inner)


def substitute_block(block: Block, values: Mapping[Var, Expr]) -> Block:
    """Replaces reads of variables. The block must hold no view whose layout reads one of them."""
    return rewrite_block(block, lambda inner: values.get(inner, inner) if isinstance(inner, Var) else inner)


def with_loads(block: Iterable[Stmt], values: Mapping[Load, Expr]) -> Block:
    """Puts other expressions in place of these loads."""
    return rewrite_block(tuple(block), lambda inner: values.get(inner, inner) if type(inner) is Load else inner)


def renamed(block: Block, names: Mapping[Var, Var]) -> Block:
    """As `substitute_block`, and also where the variables are set."""

    def retargeted(stmt: Stmt) -> Stmt:
        match stmt:
            case Assign() if stmt.target in names:
                return Assign(names[stmt.target], stmt.value, stmt.loc)
            case Unpack():
                return replace(stmt, targets=tuple(names.get(target, target) for target in stmt.targets))
            case For() if stmt.var in names:
                stmt = replace(stmt, var=names[stmt.var])
        return map_blocks(stmt, lambda inner: tuple(map(retargeted, inner)))

    return tuple(map(retargeted, substitute_block(block, names)))


def layout(buffer: Buffer) -> tuple[Expr, ...]:
    return (buffer.offset, *buffer.shape, *buffer.strides)


def variables(*roots: Expr) -> set[Var]:
    """The variables that evaluating the roots reads, those in the addresses of loads included."""
    found: set[Var] = set()
    pending = list(roots)
    for expr in pending:
        if type(expr) is Var:
            found.add(expr)
        elif type(expr) is Op:
            pending += expr.args
        elif of := _OPERANDS.get(type(expr)):
            pending += of(expr)
            if type(expr) is Load:
                pending += expr.buffer.offset, *expr.buffer.strides
    return found


def reads(stmt: Stmt) -> set[Var]:
    """The variables that a statement itself reads, not those of its blocks."""
    if type(stmt) is Assign:
        return variables(stmt.value)
    if isinstance(stmt, Define):
        return variables(*layout(stmt.buffer))
    address = (stmt.buffer.offset, *stmt.buffer.strides) if isinstance(stmt, Store) else ()
    return variables(*operands(stmt), *address)


def writes(stmt: Stmt) -> tuple[Var, ...]:
    """The variables that a statement itself sets."""
    if isinstance(stmt, Assign):
        return (stmt.target,)
    if isinstance(stmt, Unpack):
        return stmt.targets
    if isinstance(stmt, Parallel):
        return stmt.thread, stmt.team
    return (stmt.var,) if isinstance(stmt, For) else ()


def read_in(block: Iterable[Stmt]) -> set[Var]:
    return {var for stmt in statements(block) for var in reads(stmt)}


def assigned_in(block: Iterable[Stmt]) -> dict[Var, None]:
    """The variables that a block sets, as an ordered set: output must not depend on hash order."""
    return {var: None for stmt in statements(block) for var in writes(stmt)}


def stored_in(block: Iterable[Stmt]) -> set[Buffer]:
    """The roots of the buffers that a block writes."""
    return {stmt.buffer.root for stmt in statements(block) if isinstance(stmt, Store)}


def callees(block: Block) -> list[Function]:
    """Every function that a block can reach, each after those it calls."""
    found: dict[Function, None] = {}

    def visit(inner: Block) -> None:
        for expr in expressions(inner):
            if isinstance(expr, Call) and expr.callee not in found:
                visit(expr.callee.body)
                found[expr.callee] = None

    visit(block)
    return list(found)


def map_helpers(block: Block, change: Callable[[Block], Block]) -> Block:
    """Changes the body of each of the user's helpers that a block can reach."""

    @cache
    def changed(helper: Function) -> Function:
        return replace(helper, body=change(rewrite_block(helper.body, call)))

    def call(expr: Expr) -> Expr:
        is_users = isinstance(expr, Call) and not expr.callee.builtin
        return replace(expr, callee=changed(expr.callee)) if isinstance(expr, Call) and is_users else expr

    return rewrite_block(block, call) if any(not helper.builtin for helper in callees(block)) else block


def leaves(block: Block) -> bool:
    """Whether a block always ends in `break`, `continue` or `return`."""
    last = block[-1] if block else None
    if isinstance(last, If):
        return leaves(last.then) and leaves(last.otherwise)
    return isinstance(last, Break | Continue | Return)


def exits(block: Block, kind: type[Break | Continue]) -> list[Stmt]:
    """The `break` or `continue` statements of a block that belong to the loop around it."""
    found: list[Stmt] = []
    for stmt in block:
        if isinstance(stmt, kind):
            found.append(stmt)
        elif not isinstance(stmt, For | While):
            found += [inner for branch in blocks(stmt) for inner in exits(branch, kind)]
    return found


def after_updates(block: Block, var: Var, note: Stmt) -> Block:
    """Runs `note` whenever `var` has been set."""
    result: list[Stmt] = []
    for stmt in block:
        result.append(map_blocks(stmt, lambda inner: after_updates(inner, var, note)))
        result += [note] if var in writes(stmt) else []
    return tuple(result)


def outermost(block: Block) -> list[For]:
    """The `for` loops of a block that are inside no other."""
    found: list[For] = []
    for stmt in block:
        found += [stmt] if isinstance(stmt, For) else [loop for inner in blocks(stmt) for loop in outermost(inner)]
    return found


def every_loop(block: Block) -> list[For]:
    return [stmt for stmt in statements(block) if isinstance(stmt, For)]
