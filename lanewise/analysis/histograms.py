"""Recognises histograms: loops that carry nothing through memory but integer updates, which commute.

for i in range(N):
    h[x[i]] += w[i]
"""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from lanewise.analysis.facts import Blocker, Facts, LoopFacts
from lanewise.analysis.reductions import COMBINERS, Kind, fold_kind, identity_of
from lanewise.ir import Assign, Block, Buffer, Check, Expr, For, If, Op, Opcode, Select, Stmt, Store, Var, build, walk

_WRAPPING = ("sum", "and", "or", "xor")  # their low bits do not depend on the high ones
_KEEPS: dict[Opcode, Kind] = {Opcode.GT: "max", Opcode.GE: "max", Opcode.LT: "min", Opcode.LE: "min"}
_OPPOSITE: dict[Kind, Kind] = {"min": "max", "max": "min"}


@dataclass(frozen=True)
class Update:
    """Folds the value of `store` into its element."""

    kind: Kind
    store: Store


def binned(facts: LoopFacts) -> list[Buffer]:
    """The buffers through which a loop carries something."""
    return list(dict.fromkeys(each.sink.buffer.root for each in facts.dependences))


def histogram_kinds(loop: For, facts: Facts) -> dict[Buffer, Kind] | Blocker:
    """How the loop updates each of those, if that is all it does with them and nothing else keeps it in order."""
    known, found = facts[loop.var], list[Update]()
    if not (blocker := known.blocker):
        return Blocker("no-histogram", "no two iterations update one element")
    if known.obstacles:
        return blocker

    def taken(update: Update) -> Stmt:
        found.append(update)
        return update.store

    roots = binned(known)
    rest = with_updates(loop.body, roots, known, taken)
    kinds = {each.store.buffer.root: each.kind for each in found}
    is_read = any(
        load.buffer.root in roots for stmt in walk.statements(rest) for load in walk.loads(*walk.operands(stmt))
    )
    stores = sum(isinstance(stmt, Store) and stmt.buffer.root in roots for stmt in walk.statements(rest))
    if is_read or stores > len(found) or any(kinds[each.store.buffer.root] != each.kind for each in found):
        return blocker
    if inexact := next((root for root in roots if root.dtype.is_float), None):
        return Blocker(
            blocker.code, f"{blocker.reason}, and only integer bins take atomic updates, unlike `{inexact.name}`"
        )
    if narrow := [root.name for root in roots if root.dtype.bits < 32]:
        fix = f"Give `{'`, `'.join(narrow)}` integers of 32 or 64 bits"
        return Blocker(blocker.code, f"{blocker.reason}, and no atomic update takes so narrow an element", fix)
    return kinds


def with_updates(body: Block, roots: Collection[Buffer], facts: LoopFacts, change: Callable[[Update], Stmt]) -> Block:
    """A loop's body with what `change` gives for each update of one of the buffers, however that is spelled."""
    body = _checked_once(body, frozenset())
    every = list(walk.statements(body))
    reads, writes = Counter(walk.expressions(body)), Counter(var for stmt in every for var in walk.writes(stmt))
    kept = {var for each in facts.reductions for var in each.variables}
    kept |= walk.variables(*(part for stmt in every if isinstance(stmt, Store) for part in walk.layout(stmt.buffer)))
    passing = {var for var, count in writes.items() if count == 1 == reads[var] and var not in kept}

    def visit(block: Block) -> Block:
        result: list[Stmt] = []
        for stmt in _inlined(block, roots, passing):
            update = (_folding(stmt) or _choosing(stmt)) if isinstance(stmt, Store) else _keeping(stmt)
            is_bin = update and update.store.buffer.root in roots
            result.append(change(update) if update and is_bin else walk.map_blocks(stmt, visit))
        return tuple(result)

    return visit(body)


def _checked_once(block: Block, made: frozenset[Expr]) -> Block:
    """Each mention of a bin checks its subscripts, some in branches that read the bin. One check is enough."""
    result: list[Stmt] = []
    for stmt in block:
        if isinstance(stmt, Check):
            result, made = result + ([] if stmt.condition in made else [stmt]), made | {stmt.condition}
            continue
        stmt = walk.map_blocks(stmt, partial(_checked_once, made=made if isinstance(stmt, If) else frozenset()))
        if not isinstance(stmt, If) or stmt.then or stmt.otherwise:
            result, made = [*result, stmt], frozenset()
    return tuple(result)


def _inlined(block: Block, roots: Collection[Buffer], passing: Collection[Var]) -> Block:
    """Moves what is computed from a bin to its one use: `old = h[b]; h[b] = old + 1` is `h[b] = h[b] + 1`."""
    result, at = list(block), 0
    while at < len(result):
        stmt, at = result[at], at + 1
        if not (isinstance(stmt, Assign) and stmt.target in passing):
            continue
        loaded = {load.buffer.root for load in walk.loads(stmt.value)}
        for to, later in enumerate(result[at:] if loaded.intersection(roots) else (), at):
            if stmt.target in walk.reads(later) and isinstance(later, Assign | Store):
                (result[to],) = walk.substitute_block((later,), {stmt.target: stmt.value})
                del result[at := at - 1]
                break
            is_apart = isinstance(later, Store) and later.buffer.root in roots and later.buffer.root not in loaded
            is_plain = isinstance(later, Assign | Check) and walk.reads(stmt).isdisjoint(walk.writes(later))
            if not (is_apart or is_plain):
                break
    return tuple(result)


def _folding(store: Store) -> Update | None:
    """`h[b] = h[b] + w`, perhaps in a wider type."""
    dtype, value = store.buffer.dtype, store.value
    if isinstance(value, Op) and value.code is Opcode.CAST and dtype.is_integer:
        (value,) = value.args
        if not value.type.is_integer or value.type.bits < dtype.bits:
            return None
    element = build.cast(build.load(store.buffer, *store.indices), value.type)
    kind = fold_kind(value, element)
    if kind is None or kind == "product" or (value.type != dtype and kind not in _WRAPPING):
        return None
    identity = identity_of(kind, value.type)

    def without(part: Expr) -> Expr:
        if isinstance(part, Op) and part.code is COMBINERS[kind] and element in part.args:
            return part.args[part.args[0] == element]
        return identity if part == element else walk.map_operands(part, without)

    return Update(kind, replace(store, value=build.cast(without(value), dtype)))


def _choosing(store: Store) -> Update | None:
    """`h[b] = w if w > h[b] else h[b]`."""
    element = build.load(store.buffer, *store.indices)
    match store.value:
        case Select(condition, then, otherwise) if otherwise == element:
            return _extreme(condition, replace(store, value=then))
        case Select(condition, then, otherwise) if then == element:
            kept = _extreme(condition, replace(store, value=otherwise))
            return kept and replace(kept, kind=_OPPOSITE[kept.kind])
    return None


def _keeping(stmt: Stmt) -> Update | None:
    """`if w > h[b]: h[b] = w`."""
    match stmt:
        case If(condition, (Store() as store,), ()):
            return _extreme(condition, store)
    return None


def _extreme(condition: Expr, store: Store) -> Update | None:
    """Of a store that is made only where the condition holds."""
    element = build.load(store.buffer, *store.indices)
    if not (isinstance(condition, Op) and condition.code in _KEEPS and {*condition.args} == {element, store.value}):
        return None
    kind = _KEEPS[condition.code]
    return Update(kind if condition.args[1] == element else _OPPOSITE[kind], store)
