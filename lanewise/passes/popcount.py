"""Replaces a loop that counts the set bits of an integer with the operation that does so.

    while v: v &= v - 1; n += 1      ->      n += popcount(v); v = 0

The loop may also shift the bits out one by one, or test each by its number.
"""

from dataclasses import replace

from lanewise.ir import (
    U8,
    U16,
    U32,
    U64,
    Assign,
    Block,
    Const,
    Expr,
    For,
    If,
    Op,
    Opcode,
    Stmt,
    Var,
    While,
    build,
    walk,
)
from lanewise.program import Note, Program

_UNSIGNED = {each.bits: each for each in (U8, U16, U32, U64)}


def run(program: Program) -> Program:
    notes: list[Note] = []

    def block(stmts: Block, noted: list[Note]) -> Block:
        result: list[Stmt] = []
        for stmt in stmts:
            if isinstance(stmt, For | While) and (counted := _counted(stmt)):
                noted.append(Note(stmt.label, "arithmetic", "popcount", "It counts bits, which is done with no loop"))
                result += counted
            else:
                result.append(walk.map_blocks(stmt, lambda inner: block(inner, noted)))
        return tuple(result)

    body = block(program.kernel.body, notes)
    if any(_has_one(helper.body) for helper in walk.callees(body) if not helper.builtin):
        body = walk.map_helpers(body, lambda stmts: block(stmts, []))
    return program.with_body(body).noting(*notes)


def _has_one(block: Block) -> bool:
    return any(isinstance(stmt, For | While) and _counted(stmt) for stmt in walk.statements(block))


def _counted(loop: For | While) -> Block:
    """What does the same, or nothing."""
    match loop:
        case For(var, Const(0), Const(int(bits)), 1, (count,)):
            match _counting(count):
                case total, Op(Opcode.SHR, (value, by)) if _uncast(by) == var and 1 < bits <= value.type.bits:
                    if walk.variables(value).isdisjoint((var, total)):
                        low = build.binary(Opcode.AND, value, (1 << bits) - 1)
                        # It stays a loop, so that its decisions have their place.
                        return (replace(loop, stop=build.ONE, body=(_added(total, low, loop),)),)
        case While(Op(Opcode.NE | Opcode.GT as test, (Var() as value, Const(0))), (first, second)):
            counter = _cleared(value, first, second) or _cleared(value, second, first)
            if test is Opcode.GT or not value.type.is_signed:  # a negative value never shifts down to 0
                counter = counter or _shifted(value, first, second)
            if counter and counter != value and value.type.is_integer:
                done = _added(counter, value, loop), Assign(value, build.const(0, value.type), loop.loc)
                return (If(loop.condition, done, (), loop.loc),) if test is Opcode.GT and value.type.is_signed else done
    return ()


def _cleared(value: Var, clear: Stmt, count: Stmt) -> Var | None:
    """The total, if each iteration clears the lowest set bit and adds 1."""
    less = build.sub(value, 1)
    is_clear = isinstance(clear, Assign) and clear.target == value and isinstance(clear.value, Op)
    forms = build.op(Opcode.AND, value, less), build.op(Opcode.AND, less, value)
    return _incremented(count) if is_clear and walk.operands(clear)[0] in forms else None


def _shifted(value: Var, count: Stmt, shift: Stmt) -> Var | None:
    """The total, if each iteration adds the lowest bit and shifts it out."""
    forms = build.binary(Opcode.SHR, value, 1), build.floordiv(value, 2)
    is_shift = isinstance(shift, Assign) and shift.target == value and shift.value in forms
    found = _counting(count)
    return found[0] if is_shift and found and found[1] == value else None


def _counting(stmt: Stmt) -> tuple[Var, Expr] | None:
    """The total, and the value whose lowest bit the statement adds to it."""
    match stmt:
        case Assign(total, Op(Opcode.ADD, (old, term))) if old == total and total.type.is_integer:
            return (total, value) if (value := _owner_of_bit(term)) else None
        case If(Op(Opcode.NE, (bit, Const(0))) | Op(Opcode.EQ, (bit, Const(1))), (count,), ()):
            return (counter, value) if (counter := _incremented(count)) and (value := _owner_of_bit(bit)) else None
    return None


def _incremented(stmt: Stmt) -> Var | None:
    is_counter = isinstance(stmt, Assign) and stmt.target.type.is_integer
    return stmt.target if isinstance(stmt, Assign) and is_counter and stmt.value == build.add(stmt.target, 1) else None


def _owner_of_bit(bit: Expr) -> Expr | None:
    match _uncast(bit):
        case Op(Opcode.AND, (value, Const(1))) | Op(Opcode.MOD, (value, Const(2))) if value.type.is_integer:
            return value
    return None


def _uncast(expr: Expr) -> Expr:
    """For a value that any integer type holds."""
    while isinstance(expr, Op) and expr.code is Opcode.CAST and expr.type.is_integer:
        expr = expr.args[0]
    return expr


def _added(total: Var, value: Expr, loop: For | While) -> Assign:
    bits = build.cast(value, _UNSIGNED[value.type.bits])
    return Assign(total, build.add(total, build.cast(build.op(Opcode.POPCOUNT, bits), total.type)), loop.loc)
