"""Takes out of a branch the accesses that both arms make, or that were made before, so that they need no masks.

    if c: y[i] = x[i] + 1              e = x[i]
    else: y[i] = x[i] * 2      ->      if c: v = e + 1
                                       else: v = e * 2
                                       y[i] = v

No store passes another access, so it does not matter which buffers are one array.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import count

from lanewise.analysis.access import guarded_loads, is_direct, sure_loads
from lanewise.cpu.vectorize.jumps import without_jumps
from lanewise.ir import Assign, Block, Expr, If, Load, Stmt, Store, Unpack, Var, walk


def straightened(body: Block) -> Block:
    """A loop's body as the widening takes it: with no jumps, and with as few accesses under conditions as can be."""
    return with_merged_arms(without_jumps(body))


def with_merged_arms(body: Block) -> Block:
    return _Merger(body).block(body, set()) if any(isinstance(stmt, If) for stmt in walk.statements(body)) else body


def _element(store: Store) -> Load:
    return Load(store.buffer, store.indices, store.buffer.dtype, offset=store.offset)


class _Merger:
    def __init__(self, body: Block) -> None:
        self.numbers, self.changing = count(), walk.assigned_in(body)

    def _fresh(self, value: Expr) -> Var:
        return Var(f"merged_{value.type}.b{next(self.numbers)}", value.type)

    def block(self, block: Block, touched: set[Load]) -> Block:
        """`touched` are the elements that the iteration has accessed already, which any lane may load again."""
        result, touched = list[Stmt](), set(touched)
        for stmt in block:
            sure = (*sure_loads((stmt,)), *([_element(stmt)] if isinstance(stmt, Store) else []))
            touched |= {each for each in sure if is_direct(each) and walk.variables(each).isdisjoint(self.changing)}
            stmt = walk.map_blocks(stmt, partial(self.block, touched=touched))
            if not isinstance(stmt, If) or stmt.rare:
                result.append(stmt)
                continue
            stmt = self._overwriting(stmt, result) if walk.stored_in((stmt,)) else stmt
            result += self._branch(stmt, touched)
        return tuple(result)

    def _overwriting(self, branch: If, before: list[Stmt]) -> If:
        """After `y[i] = v`, an arm that leaves y[i] alone may as well store v again."""
        store = before[-1] if before else None
        if not isinstance(store, Store) or not is_direct(store):
            return branch
        stores = [
            any(isinstance(s, Store) and _element(s) == _element(store) for s in arm) for arm in walk.blocks(branch)
        ]
        if sum(stores) != 1:
            return branch
        again = replace(store, value=(value := self._fresh(store.value)))
        before[-1:] = Assign(value, store.value), again
        if stores[0]:
            return replace(branch, otherwise=(again, *branch.otherwise))
        return replace(branch, then=(again, *branch.then))

    def _branch(self, branch: If, touched: set[Load]) -> list[Stmt]:
        places: dict[Load, list[int]] = defaultdict(list)
        for at, stmt in enumerate(branch.otherwise):
            if isinstance(stmt, Store):
                places[_element(stmt)].append(at)
        condition = self._fresh(branch.condition)
        result: list[Stmt] = [Assign(condition, branch.condition, branch.loc)]
        start = other_start = 0
        for at, store in enumerate(branch.then):
            matches = places.get(_element(store), ()) if isinstance(store, Store) else ()
            other_at = next((place for place in matches if place >= other_start), None)
            if isinstance(store, Store) and other_at is not None:
                value, other = self._fresh(store.value), walk.operands(branch.otherwise[other_at])[0]
                then = (*branch.then[start:at], Assign(value, store.value, store.loc))
                otherwise = (*branch.otherwise[other_start:other_at], Assign(value, other, store.loc))
                result += (
                    *self._loading_first(If(condition, then, otherwise, branch.loc), touched),
                    replace(store, value=value),
                )
                start, other_start = at + 1, other_at + 1
        if not start:
            return self._loading_first(branch, touched)
        then, otherwise = branch.then[start:], branch.otherwise[other_start:]
        if then or otherwise:
            result += self._loading_first(If(condition, then, otherwise, branch.loc), touched)
        return result

    def _loading_first(self, branch: If, touched: set[Load]) -> list[Stmt]:
        (then, length), (otherwise, other_length) = map(_leading_loads, walk.blocks(branch))
        held: dict[Expr, Var] = {
            x: self._fresh(x) for x in then | otherwise if x in touched or (x in then and x in otherwise)
        }
        if not held:
            return [branch]

        def reading(arm: Block, length: int) -> Block:
            def read(expr: Expr) -> Expr:
                return held[expr] if isinstance(expr, Load) and expr in held else walk.map_operands(expr, read)

            return *(walk.map_expressions(stmt, read) for stmt in arm[:length]), *arm[length:]

        branch = replace(branch, then=reading(branch.then, length), otherwise=reading(branch.otherwise, other_length))
        return [*(Assign(var, load, branch.loc) for load, var in held.items()), branch]


def _leading_loads(arm: Block) -> tuple[dict[Load, None], int]:
    """Those that an arm is sure to make, from memory and addresses as it found them; and in how many statements."""
    found, assigned, length = dict[Load, None](), walk.assigned_in(arm), 0
    for stmt in arm:
        if isinstance(stmt, Assign | Unpack | Store | If):
            operands, length = walk.operands(stmt), length + 1
            guarded = guarded_loads(*operands)
            loads = (load for load in walk.loads(*operands) if load not in guarded)
            found |= {load: None for load in loads if walk.variables(load).isdisjoint(assigned)}
        if not isinstance(stmt, Assign | Unpack):
            break
    return found, length
