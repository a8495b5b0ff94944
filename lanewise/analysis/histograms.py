"""Recognises histograms: loops that carry nothing through memory but integer updates, which commute.

for i in range(N):
    h[x[i]] += w[i]
"""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import takewhile

from lanewise.analysis.facts import Blocker, Facts, LoopFacts
from lanewise.analysis.reductions import COMBINERS, Kind, fold_kind, identity_of
from lanewise.ir import Assign, Block, Buffer, Check, Expr, For, If, Op, Opcode, Stmt, Store, Var, build, walk

_WRAPPING = ("sum", "and", "or", "xor")  # their low bits do not depend on the high ones
_KEEPS: dict[Opcode, Kind] = {Opcode.GT: "max", Opcode.GE: "max", Opcode.LT: "min", Opcode.LE: "min"}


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
    every = list(walk.statements(body))
    reads, writes = Counter(walk.expressions(body)), Counter(var for stmt in every for var in walk.writes(stmt))
    kept = {var for each in facts.reductions for var in each.variables}
    kept |= walk.variables(*(part for stmt in every if isinstance(stmt, Store) for part in walk.layout(stmt.buffer)))
    passing = {var for var, count in writes.items() if count == 1 == reads[var] and var not in kept}

    def visit(block: Block) -> Block:
        result: list[Stmt] = []
        for stmt in _inlined(block, roots, passing):
            update = _folding(stmt) if isinstance(stmt, Store) else _keeping(stmt, result)
            is_bin = update and update.store.buffer.root in roots
            result.append(change(update) if update and is_bin else walk.map_blocks(stmt, visit))
        return tuple(result)

    return visit(body)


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


def _keeping(stmt: Stmt, before: list[Stmt]) -> Update | None:
    """`if w > h[b]: h[b] = w`. The branch may make again the checks that stand just before it."""
    match stmt:
        case If(Op(code, (left, right)), (*checks, Store() as store), ()) if code in _KEEPS:
            made = [walk.operands(each) for each in takewhile(lambda each: isinstance(each, Check), reversed(before))]
        case _:
            return None
    element = build.load(store.buffer, *store.indices)
    is_plain = all(isinstance(each, Check) and walk.operands(each) in made for each in checks)
    if not is_plain or {left, right} != {element, store.value}:
        return None
    return Update(_KEEPS[code] if right == element else "min" if _KEEPS[code] == "max" else "max", store)
