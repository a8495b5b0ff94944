"""Recognises matrix products and their kin from the structure of its loops."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, takewhile

from lanewise.analysis.access import stride
from lanewise.analysis.facts import Facts
from lanewise.analysis.nests import are_assignments, loop_chain
from lanewise.analysis.reductions import COMBINERS
from lanewise.ir import Assign, Block, Define, Expr, For, Load, Op, Opcode, Store, Var, build, walk

_LARGEST_OPERAND = 200


@dataclass(frozen=True)
class Contraction:
    """For each point of `batch`, `rows` and `columns`, which are independent and rectangular:

        prologue; for depth: accumulator += left * right; epilogue

    `left` does not depend on the column, nor `right` on the row. Neither reads what the nest sets or writes, and
    only loop variables change them. All loops have step 1.
    """

    batch: tuple[For, ...]
    rows: For
    columns: For
    depth: For
    prologue: Block
    accumulator: Var
    left: Expr
    right: Expr
    epilogue: Block


@dataclass(frozen=True)
class Product:
    """A nest that reduces over operands with reuse. Assignments may stand between its loops.

    for batch: for rows: for columns:       # in any order; independent and rectangular
        prologue
        for depths: accumulate              # loads `left`, which ignore the column, and `right`, which ignore the row
        epilogue
    """

    batch: tuple[For, ...]
    rows: For
    columns: For
    depths: tuple[For, ...]
    leads: Block  # the assignments between the outer loops
    prologue: Block
    epilogue: Block
    left: tuple[Load, ...]
    right: tuple[Load, ...]

    @property
    def loops(self) -> tuple[For, ...]:
        return *self.batch, self.rows, self.columns, *self.depths

    def beside(self, side: For) -> tuple[For, ...]:
        """The batch loops that, like the rows or the columns, move only that side's operand."""
        own, other = (self.left, self.right) if side is self.rows else (self.right, self.left)
        moving = walk.variables(*own) - walk.variables(*other)
        return tuple(loop for loop in self.batch if loop.var in moving)

    def slides(self, depth: For, loads: Sequence[Load]) -> bool:
        """Whether a depth loop is a window: in one of the loads, it moves along an axis that an outer loop walks."""
        outer = {each.var for each in (*self.batch, self.rows, self.columns)}
        reads = (walk.variables(index) for load in loads for index in load.indices)
        return any(depth.var in read and not outer.isdisjoint(read) for read in reads)

    @property
    def ends(self) -> Block:
        return *self.leads, *self.prologue, *self.epilogue


def find_product(loop: For, facts: Facts) -> Product | None:
    nest = loop_chain(loop)
    if len(nest) < 2:
        return None
    memory = facts.memory(loop.var)
    nest = list(takewhile(lambda each: facts[each.var].independent, nest))
    body = nest[-1].body if len(nest) > 1 else ()
    places = [at for at, stmt in enumerate(body) if isinstance(stmt, For)]
    if len(places) != 1 or not are_assignments(body[: places[0]]):
        return None
    depths, epilogue = loop_chain(walk.outermost(body[places[0] :])[0]), body[places[0] + 1 :]
    reductions = facts[depths[0].var].reductions
    if not reductions or not all(each.kind in COMBINERS for each in reductions):
        return None
    if any(each.step != 1 or not all(map(memory.is_invariant, walk.operands(each))) for each in (*nest, *depths)):
        return None
    users, pairs = _operand_pairs(nest, depths)
    unsteady = memory.changing.keys() - {each.var for each in (*nest, *depths)}
    loads = [load for own in users.values() for load in own]
    if not pairs or _are_changed(loads, loop, facts) or walk.variables(*loads) & unsteady:
        return None
    stores = [stmt for stmt in walk.statements(epilogue) if isinstance(stmt, Store)]

    def suits_columns(each: For) -> tuple[bool, int]:
        return any(stride(store, each.var) == build.ONE for store in stores), nest.index(each)

    rows, columns = max(pairs, key=lambda pair: (suits_columns(pair[1]), suits_columns(pair[0])))
    batch = tuple(each for each in nest if each is not rows and each is not columns)
    leads = tuple(stmt for each in nest[:-1] for stmt in each.body[:-1])
    return Product(
        batch, rows, columns, tuple(depths), leads, body[: places[0]], epilogue, users[rows.var], users[columns.var]
    )


def _are_changed(loads: Sequence[Load], loop: For, facts: Facts) -> bool:
    """Whether the loop writes or makes what they read. A view that no statement makes is only a way to subscript."""
    memory, made = facts.memory(loop.var), {x.buffer for x in walk.statements(loop.body) if isinstance(x, Define)}
    return any(x.buffer.root in memory.written or x.buffer.root in memory.local or x.buffer in made for x in loads)


def _operand_pairs(
    nest: Sequence[For], depths: Sequence[For]
) -> tuple[dict[Var, tuple[Load, ...]], list[tuple[For, For]]]:
    """For each loop, the loads that move with it; and the pairs of loops that each have loads of their own."""
    deep = {each.var for each in depths}
    loads = dict.fromkeys(part for part in walk.expressions(depths[-1].body) if isinstance(part, Load))
    reads = {load: read for load in loads if not deep.isdisjoint(read := walk.variables(load))}
    users = {each.var: tuple(load for load, read in reads.items() if each.var in read) for each in nest}
    used = [each for each in nest if users[each.var]]
    return users, [(a, b) for a, b in permutations(used, 2) if set(users[a.var]).isdisjoint(users[b.var])]


def has_operands_with_reuse(outer: For, inner: For, depth: For) -> bool:
    """Whether a reduction, wherever it stands in two loops, has loads for each that ignore the other."""
    own = {stmt.buffer for stmt in outer.body if isinstance(stmt, Define)}
    deep = {each.var for each in walk.every_loop((depth,))}
    reads = {x: walk.variables(x) for x in walk.expressions(depth.body) if isinstance(x, Load)}
    sides = {(outer.var in read or x.buffer in own, inner.var in read) for x, read in reads.items() if read & deep}
    return sides - {(False, False)} == {(True, False), (False, True)}


def has_product_form(loop: For) -> bool:
    """By its shape alone, and also while its accumulator is still an element that a store starts."""
    nest = loop_chain(loop)
    places = [at for at, stmt in enumerate(nest[-1].body) if isinstance(stmt, For)]
    if not places:
        return len(nest) > 2 and bool(_operand_pairs(nest[:-1], nest[-1:])[1])
    if len(places) > 1 or not are_assignments(nest[-1].body[: max(places[0] - 1, 0)]):
        return False
    return bool(_operand_pairs(nest, loop_chain(walk.outermost(nest[-1].body[places[0] :])[0]))[1])


def find_contraction(loop: For, facts: Facts) -> Contraction | None:
    """A product in a perfect nest, with one depth loop that sums one product."""
    found = find_product(loop, facts)
    if found is None or found.leads or len(found.depths) > 1:
        return None
    (depth,), known = found.depths, facts[found.depths[0].var]
    if not known.parallel or [reduction.kind for reduction in known.reductions] != ["sum"]:
        return None
    accumulator, memory = known.reductions[0].var, facts.memory(loop.var)
    factors = _factors(depth.body, accumulator)
    unsteady = memory.changing.keys() - {each.var for each in found.loops}
    if factors is None or walk.variables(*factors) & unsteady:
        return None
    if _are_changed(walk.loads(*factors), loop, facts):
        return None
    for left, right in (factors, factors[::-1]):
        if found.columns.var not in walk.variables(left) and found.rows.var not in walk.variables(right):
            return Contraction(
                found.batch, found.rows, found.columns, depth, found.prologue, accumulator, left, right, found.epilogue
            )
    return None


def _factors(body: Block, accumulator: Var) -> tuple[Expr, Expr] | None:
    """The two factors of a body that only adds one product to the accumulator."""
    values: dict[Var, Expr] = {}
    for stmt in body:
        if not isinstance(stmt, Assign):
            return None
        values[stmt.target] = walk.substitute(stmt.value, values)
        if len(walk.subexpressions(values[stmt.target])) > _LARGEST_OPERAND:
            return None
    match values[accumulator]:
        case Op(Opcode.ADD, (Var() as total, Op(Opcode.MUL, (a, b))) | (Op(Opcode.MUL, (a, b)), Var() as total)) | Op(
            Opcode.FMA | Opcode.MULADD, (a, b, Var() as total)
        ) if total == accumulator:
            return a, b
        case Op(Opcode.SUB, (total, Op(Opcode.MUL, (a, b)))) if total == accumulator:
            return build.op(Opcode.NEG, a), b
    return None
