"""Gives floating-point sums one spelling, `total = total + term`, in which the rest of the compiler knows them."""

from collections.abc import Callable, Set
from dataclasses import replace
from itertools import count

from lanewise.analysis.additive import Accumulator, is_update, only_adds_to, term_of, unrounded
from lanewise.analysis.liveness import Liveness
from lanewise.analysis.reductions import fold_kind
from lanewise.ir import F32, Assign, Block, Expr, For, Load, Stmt, Store, Type, Unpack, Var, While, build, walk
from lanewise.program import Program


def run(program: Program) -> Program:
    return program if program.strict else program.with_body(plain_sums(program.kernel.body))


def plain_sums(block: Block) -> Block:
    """Respells the sums in variables, and holds each in the widest type that its updates compute in.

    for i: s = add(s, x[i])      ->      for i: s = s + add(-0.0, x[i])
    """
    numbers = count(1)

    def respelled(body: Block) -> Block:
        liveness = Liveness(body)

        def statement(stmt: Stmt) -> Block:
            if not isinstance(stmt, For | While):
                return (walk.map_blocks(stmt, visit),)
            loop = replace(stmt, body=visit(stmt.body))
            before: list[Stmt] = []
            after: list[Stmt] = []
            for var in walk.assigned_in(stmt.body):
                if not (var.type.is_float and var in liveness.exposed(stmt)):
                    continue
                loop = (plain := as_sum(loop, var, liveness.after(stmt))) or loop
                if plain and (type_ := summed_in(loop, var)) != var.type:
                    wide = Var(f"{var.name}.wide{next(numbers)}", type_)
                    before.append(Assign(wide, build.cast(var, type_)))
                    after.append(Assign(var, build.cast(wide, var.type)))
                    loop = held_in(loop, var, wide)
            return *before, loop, *after

        def visit(inner: Block) -> Block:
            return tuple(each for stmt in inner for each in statement(stmt))

        return visit(body)

    return respelled(walk.map_helpers(block, respelled))


def updates_of(loop: For | While, accumulator: Accumulator) -> list[Stmt]:
    return [stmt for stmt in walk.statements(loop.body) if is_update(stmt, accumulator)]


def is_plain_sum(loop: For | While, accumulator: Accumulator) -> bool:
    """Whether each update is `total = total + term`, in a type as wide at least, and nothing else reads the total."""
    updates = updates_of(loop, accumulator)
    for update in updates:
        if isinstance(update, Unpack):
            return False
        value = unrounded(walk.operands(update)[0])
        is_alike = value.type.is_float == accumulator.type.is_float and not accumulator.type.is_bool
        if not is_alike or fold_kind(value, build.cast(accumulator, value.type)) != "sum":
            return False
    return walk.expressions((loop,) if isinstance(loop, While) else loop.body).count(accumulator) == len(updates)


def as_sum(
    loop: walk.Loop, accumulator: Accumulator, live_after: Set[Var], apart: Set[Load] = frozenset()
) -> walk.Loop | None:
    """The loop with a plain sum, if it only adds to the floating-point accumulator."""
    if is_plain_sum(loop, accumulator):
        return loop
    if not only_adds_to(loop, accumulator, live_after, apart):
        return None

    def added(update: Assign | Store) -> Stmt:
        term = unrounded(update.value)
        term = build.cast(term, F32) if term.type.is_storage else term
        return replace(update, value=build.cast(build.add(build.cast(accumulator, term.type), term), accumulator.type))

    def statement(stmt: Stmt) -> Block:
        stmt = walk.map_blocks(walk.map_expressions(stmt, lambda expr: term_of(expr, accumulator)), visit)
        if not is_update(stmt, accumulator):
            return (stmt,)
        if isinstance(stmt, Assign | Store):
            return (added(stmt),)
        assert isinstance(stmt, Unpack) and isinstance(accumulator, Var)
        term = Var(f"{accumulator.name}.term", accumulator.type)
        targets = tuple(term if target == accumulator else target for target in stmt.targets)
        return replace(stmt, targets=targets), added(Assign(accumulator, term, stmt.loc))

    def visit(block: Block) -> Block:
        return tuple(each for stmt in block for each in statement(stmt))

    return replace(loop, body=visit(loop.body))


def summed_in(loop: For | While, accumulator: Accumulator) -> Type:
    """The widest type in which a plain sum's updates compute."""
    types = (unrounded(walk.operands(update)[0]).type for update in updates_of(loop, accumulator))
    return max(types, key=lambda type_: type_.bits)


def with_updates(loop: walk.Loop, accumulator: Accumulator, change: Callable[[Expr, Stmt], Block]) -> walk.Loop:
    """Replaces each update, given its value before any narrowing."""

    def visit(block: Block) -> Block:
        return tuple(
            each
            for stmt in block
            for each in (
                change(unrounded(walk.operands(stmt)[0]), stmt)
                if is_update(stmt, accumulator)
                else (walk.map_blocks(stmt, visit),)
            )
        )

    return replace(loop, body=visit(loop.body))


def held_in(loop: walk.Loop, accumulator: Accumulator, holder: Accumulator) -> walk.Loop:
    """Moves a plain sum to another variable or element, of a type as wide at least."""

    def moved(value: Expr, update: Stmt) -> Block:
        old, type_ = build.cast(accumulator, value.type), max(value.type, holder.type, key=lambda each: each.bits)
        if type_ == value.type:
            total = walk.rewrite(value, lambda expr: build.cast(holder, type_) if expr == old else expr)
        else:
            total = build.add(holder, build.cast(term_of(value, accumulator), type_))
        total = build.cast(total, holder.type)
        if isinstance(holder, Var):
            return (Assign(holder, total, update.loc),)
        return (Store(holder.buffer, holder.indices, total, update.loc),)

    return with_updates(loop, accumulator, moved)
