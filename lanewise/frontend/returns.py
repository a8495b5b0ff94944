"""Takes the `return`s out of a kernel or an inlined helper. The IR has them only in functions.

if N == 0:                  done = False
    return 0                if N == 0:
for i in range(N):              result = 0
    if x[i] > 0:            else:
        return i                for i in range(N):
return -1                           if x[i] > 0:
                                        result, done = i, True
                                        break
                                if not done:
                                    result = -1
"""

from dataclasses import replace

from lanewise.frontend.builder import Builder
from lanewise.ir import BOOL, Assign, Block, Break, If, Return, Stmt, Var, build, walk


def without_returns(body: Block, results: tuple[Var, ...], builder: Builder) -> Block:
    count = sum(isinstance(stmt, Return) for stmt in walk.statements(body))
    if not count and not results:
        return body
    done = builder.temporary(BOOL)
    structured = _Structurer(results, done).block(body, is_last=True, in_loop=False)
    is_straight = count == 1 and isinstance(body[-1], Return)
    # Set ahead, so that no loop around seems to carry them from one iteration to the next.
    unset = [*(() if is_straight else results), *walk.read_in(structured) & {done}]
    return *(Assign(var, build.const(0, var.type), builder.loc) for var in unset), *structured


def nesting(block: Block) -> int:
    return max((1 + nesting(inner) for stmt in block for inner in walk.blocks(stmt)), default=0)


def always_returns(block: Block) -> bool:
    last = block[-1] if block else None
    return isinstance(last, Return) or (isinstance(last, If) and all(map(always_returns, walk.blocks(last))))


class _Structurer:
    def __init__(self, results: tuple[Var, ...], done: Var) -> None:
        self.results, self.done = results, done

    def block(self, block: Block, is_last: bool, in_loop: bool) -> Block:
        """If it `is_last`, nothing runs after the block, or after the loop that it is in."""
        made: list[Stmt] = []
        for at, stmt in enumerate(block):
            if isinstance(stmt, Return):
                made += (Assign(*pair, stmt.loc) for pair in zip(self.results, stmt.values, strict=True))
                made += [] if is_last else [Assign(self.done, build.TRUE, stmt.loc)]
                return *made, *([Break(stmt.loc)] if in_loop else [])
            if not any(isinstance(inner, Return) for inner in walk.statements([stmt])):
                made.append(stmt)
            elif not in_loop:
                return *made, *self._with_rest(stmt, block[at + 1 :], is_last)
            elif isinstance(stmt, If):
                made.append(self._compound(stmt, is_last, in_loop=True))
            else:
                made += self._compound(stmt, False, in_loop=True), If(self.done, (Break(stmt.loc),), (), stmt.loc)
        return tuple(made)

    def _with_rest(self, stmt: Stmt, rest: Block, is_last: bool) -> Block:
        if isinstance(stmt, If) and always_returns(stmt.then):
            stmt, rest = replace(stmt, otherwise=stmt.otherwise + rest), ()
        elif isinstance(stmt, If) and always_returns(stmt.otherwise):
            stmt, rest = replace(stmt, then=stmt.then + rest), ()
        first = self._compound(stmt, is_last and not rest, in_loop=not isinstance(stmt, If))
        if not rest:
            return (first,)
        return first, If(build.negation(self.done), self.block(rest, is_last, in_loop=False), (), stmt.loc)

    def _compound(self, stmt: Stmt, is_last: bool, in_loop: bool) -> Stmt:
        stmt = walk.map_blocks(stmt, lambda inner: self.block(inner, is_last, in_loop))
        if isinstance(stmt, If) and not stmt.then:
            return If(build.negation(stmt.condition), stmt.otherwise, (), stmt.loc)
        return stmt
