"""The values that a loop carries, as variables, in the forms that the analysis of reductions knows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile

from mlir import ir as mlir

from lanewise import ir
from lanewise.ir import build, walk
from lanewise_mlir.frontend.arithmetic import neutral
from lanewise_mlir.frontend.scope import Scope, only_user
from lanewise_mlir.frontend.types import stored

_DROP_NAN = ("arith.maxnumf", "arith.minnumf")


def folding_operation(argument: mlir.Value, yielded: mlir.Value) -> str | None:
    """The name of the one operation that takes a carried value to its next, if nothing else sees either."""
    user = only_user(argument)
    is_fold = user and len(user.results) == 1 and user.results[0] == yielded and only_user(yielded)
    return user.name if user and is_fold else None


def drops_nan(argument: mlir.Value, yielded: mlir.Value) -> bool:
    return folding_operation(argument, yielded) in _DROP_NAN


@contextmanager
def accumulating(scope: Scope, carried: Sequence[tuple[ir.Var | ir.Load, mlir.Value, mlir.Value]]) -> Iterator[None]:
    """Stands around a loop. Each entry is a place, its block argument, and the value that the block yields for it.

    A chain of `maxnumf` becomes a plain maximum of the numbers, and, unless it starts from one, a flag that says
    whether there were any.
    """
    after: list[ir.Stmt] = []
    recent = takewhile(lambda stmt: isinstance(stmt, ir.Assign), reversed(scope.statements[-len(carried) :]))
    starts = {stmt.target: stmt.value for stmt in reversed(list(recent)) if isinstance(stmt, ir.Assign)}
    numbers = {var for var, start in starts.items() if isinstance(start, ir.Const) and start.value == start.value}
    for place, argument, yielded in carried:
        name = folding_operation(argument, yielded)
        if name in _DROP_NAN and place in numbers:
            scope.accumulators[argument] = build.TRUE
        elif name in _DROP_NAN and isinstance(place, ir.Var):
            seen = scope.accumulators[argument] = scope.variable(f"{place.name.partition('.')[0]}_seen", ir.BOOL)
            first = build.select(seen, place, neutral(str(name), place.type))
            scope.emit(ir.Assign(seen, build.eq(place, place), scope.loc), ir.Assign(place, first, scope.loc))
            after.append(ir.If(build.negation(seen), (ir.Assign(place, build.const(float("nan"), place.type)),)))
        elif name:
            scope.accumulators[argument] = None
    yield
    scope.emit(*after)


def update(scope: Scope, places: Sequence[ir.Var | ir.Load], values: Sequence[ir.Expr]) -> None:
    """Sets all the places at once. If one condition chooses between each one's old value and a new, that is an `if`."""
    pairs = [(place, value) for place, value in zip(places, values, strict=True) if stored(value, place.type) != place]
    choices = [_as_choice(place, value) for place, value in pairs]
    if not pairs or not all(choice and choices[0] and choice[0] == choices[0][0] for choice in choices):
        return _set(scope, pairs)
    assert choices[0]
    with scope.diverted() as body:
        _set(scope, [(place, choice[1]) for (place, _), choice in zip(pairs, choices, strict=True) if choice])
    return scope.emit(ir.If(choices[0][0], tuple(body), (), scope.loc))


def _as_choice(place: ir.Expr, value: ir.Expr) -> tuple[ir.Expr, ir.Expr] | None:
    if not isinstance(value, ir.Select) or place not in (value.then, value.otherwise):
        return None
    return (
        (value.condition, value.then)
        if value.otherwise == place
        else (build.negation(value.condition), value.otherwise)
    )


def _set(scope: Scope, pairs: Sequence[tuple[ir.Var | ir.Load, ir.Expr]]) -> None:
    changed: set[ir.Var | ir.Buffer] = set()
    safe = []
    for place, value in pairs:
        roots = {part.buffer.root for part in walk.subexpressions(value) if isinstance(part, ir.Load)}
        is_stale = not changed.isdisjoint({*walk.variables(value), *roots})
        safe.append(scope.snapshot(value) if is_stale else value)
        changed.add(place if isinstance(place, ir.Var) else place.buffer.root)
    for (place, _), value in zip(pairs, safe, strict=True):
        if isinstance(place, ir.Var):
            scope.emit(ir.Assign(place, value, scope.loc))
        else:
            scope.store(place, stored(value, place.type))
