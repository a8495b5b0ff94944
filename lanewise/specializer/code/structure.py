"""Brings a tree into the form that the kernel language has: no jumps out of groups, and nothing used out of scope."""

from collections import defaultdict
from dataclasses import replace

from lanewise.ir import BOOL, Buffer, Expr, Load, Var, build
from lanewise.ir import walk as expressions
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.code.nests import as_nests
from lanewise.specializer.code.small import in_variables
from lanewise.specializer.code.tree import Allocate, Assign, Block, Group, If, Jump, Leave, Loop, Statement, walk

Path = tuple[tuple[Block, Statement], ...]  # from the kernel's body down to a statement


def structured(builder: Builder, body: Block, keeps_loops: bool = False) -> Block:
    body = _ungrouped(builder, body)
    _hoist_buffers(builder, body)
    body = _ungrouped(builder, body)
    body = body if keeps_loops else in_variables(builder, as_nests(builder, body))
    _initialize(body)
    return body


def _ungrouped(builder: Builder, block: Block) -> Block:
    result: Block = []
    for statement in block:
        for inner in statement.blocks:
            inner[:] = _ungrouped(builder, inner)
        result += _Exits(builder, statement).lowered() if isinstance(statement, Group) else [statement]
    return result


class _Exits:
    """Replaces the jumps to a group's end.

    if c: leave        if not c:             for i:                 for i:
    A             ->       A                     if c: leave   ->       if c: left = True; break
                                             A                      if not left: A
    """

    def __init__(self, builder: Builder, group: Group) -> None:
        self._builder, self._group = builder, group
        self._flag: Var | None = None

    def lowered(self) -> Block:
        body = self._straight(self._group.body, is_last=True)
        return [Assign(self._group.place, self._flag, build.FALSE), *body] if self._flag else body

    def _left(self) -> Var:
        self._flag = self._flag or self._builder.slot("left", BOOL)
        return self._flag

    def _may_leave(self, statement: Statement) -> bool:
        return any(isinstance(each, Leave) and each.group is self._group for each in walk([statement]))

    def _straight(self, block: Block, is_last: bool) -> Block:
        """Outside any loop of the group. Unless the group ends with this block, what follows needs the flag."""
        at = next((at for at, statement in enumerate(block) if self._may_leave(statement)), None)
        if at is None:
            return block
        before, statement, rest = block[:at], block[at], block[at + 1 :]
        if isinstance(statement, Leave):
            return before if is_last else [*before, Assign(statement.place, self._left(), build.TRUE)]
        if isinstance(statement, If):
            for ending, other in (statement.blocks, statement.blocks[::-1]):
                if _ends(ending):
                    other += rest
                    rest = []
            for inner in statement.blocks:
                inner[:] = self._straight(inner, is_last and not rest)
        else:
            self._in_loop(statement.blocks[0], is_last and not rest)
        if rest:
            rest = [If(rest[0].place, build.negation(self._left()), self._straight(rest, is_last))]
        return [*before, statement, *rest]

    def _in_loop(self, block: Block, is_last: bool) -> None:
        result: Block = []
        for statement in block:
            place = statement.place
            if not self._may_leave(statement):
                result.append(statement)
            elif isinstance(statement, Leave):
                result += [] if is_last else [Assign(place, self._left(), build.TRUE)]
                result.append(Jump(place, "break"))
            elif isinstance(statement, Loop):
                self._in_loop(statement.body, is_last=False)
                result += [statement, If(place, self._left(), [Jump(place, "break")])]
            else:
                for inner in statement.blocks:
                    self._in_loop(inner, is_last)
                result.append(statement)
        block[:] = result


def _ends(block: Block) -> bool:
    last = block[-1] if block else None
    return all(map(_ends, last.blocks)) if isinstance(last, If) else isinstance(last, Leave | Jump)


def _paths(block: Block, above: Path = ()) -> list[Path]:
    found = []
    for statement in block:
        found.append(path := (*above, (block, statement)))
        for inner in statement.blocks:
            found += _paths(inner, path)
    return found


def _around(paths: list[Path]) -> tuple[Block, Statement]:
    """The innermost block that holds all of these, and its statement that holds the first."""
    first, depth = paths[0], 1
    while all(len(path) > depth and path[depth][0] is first[depth][0] for path in paths):
        depth += 1
    return first[depth - 1]


def _hoist_buffers(builder: Builder, body: Block) -> None:
    """A buffer lasts until its block ends, so one that is used later is made further out."""
    uses: dict[Buffer, list[Path]] = defaultdict(list)
    for path in (paths := _paths(body)):
        for load in expressions.loads(*path[-1][1].operands):
            uses[load.buffer].append(path)
    for path in paths:
        home, made = path[-1]
        if not isinstance(made, Allocate):
            continue
        block, outer = _around([path, *uses[made.buffer], *uses[made.flat]])
        if block is not home:
            shape = tuple(build.maximum(_before(builder, outer, extent, made), 0) for extent in made.buffer.shape)
            buffer = made.buffer if shape == made.buffer.shape else replace(made.buffer, shape=shape)
            block.insert(block.index(outer), replace(made, buffer=buffer))
            home[home.index(made)] = Group(made.place, made.clear)


def _before(builder: Builder, statement: Statement, extent: Expr, made: Allocate) -> Expr:
    """An extent that is computed inside `statement`, in terms of what is known before it."""
    inside = list(walk([statement]))
    values = {each.target: each.value for each in inside if isinstance(each, Assign)}
    counters = {each.var for each in inside if isinstance(each, Loop)}

    def earlier(part: Expr) -> Expr:
        if isinstance(part, Load) or part in counters or (part in values and part in builder.slots):
            message = "this array outlives the branch or loop that computes its shape; make it before that"
            raise Refusal(message, place=made.place)
        return expressions.rewrite(values[part], earlier) if isinstance(part, Var) and part in values else part

    return expressions.rewrite(extent, earlier)


def _initialize(body: Block) -> None:
    """The language never assumes that two conditions agree, so some variables need a value that nothing reads."""
    doubted: dict[Var, None] = {}

    def visit(block: Block, known: set[Var]) -> set[Var]:
        for statement in block:
            read = (part for part in expressions.subexpressions(*statement.operands) if isinstance(part, Var))
            doubted.update(dict.fromkeys(var for var in read if var in assigned and var not in known))
            if isinstance(statement, Assign) and isinstance(statement.target, Var):
                known.add(statement.target)
            elif isinstance(statement, If):
                after = [visit(inner, set(known)) for inner in statement.blocks]
                going_on = [each for each, inner in zip(after, statement.blocks, strict=True) if not _ends(inner)]
                known = set.intersection(*going_on or after)
            elif isinstance(statement, Loop):
                visit(statement.body, set(known))
        return known

    assigned = {statement.target for statement in walk(body) if isinstance(statement, Assign)}
    visit(body, set())
    paths = [(path, _mentioned(path[-1][1])) for path in _paths(body)] if doubted else []
    for var in doubted:
        block, first = _around([path for path, mentioned in paths if var in mentioned])
        block.insert(block.index(first), Assign(first.place, var, build.const(0, var.type)))


def _mentioned(statement: Statement) -> set[Expr]:
    """A loop counts as using what it carries, so that no iteration resets it."""
    target = [statement.target] if isinstance(statement, Assign) else []
    carried = statement.carried if isinstance(statement, Loop) else ()
    return {
        part for part in expressions.subexpressions(*statement.operands, *target, *carried) if isinstance(part, Var)
    }
