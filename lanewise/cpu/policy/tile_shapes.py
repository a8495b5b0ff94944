"""Fits a product's register tile, panel and depth block to the machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from lanewise.analysis import costs
from lanewise.analysis.contraction import Product
from lanewise.analysis.facts import Blocker
from lanewise.analysis.nests import moving_with
from lanewise.analysis.reductions import LONGEST_ONLY_CHAIN
from lanewise.cpu.machine import Machine
from lanewise.cpu.policy.dots import Dots, dots_for
from lanewise.ir import Assign, Block, Continue, Define, Expr, For, If, Load, Var, While, build, walk
from lanewise.ir.loops import most_trips, trips
from lanewise.program import Program

_MOST_ROWS = 8  # each takes a register for its address
_INNER_DEPTH, _WINDOW = 16, 4  # what is assumed of an inner depth loop of unknown length, and of a convolution's window
_MOST_TERM_COST = 4
_ROW_TILES = 256


@dataclass(frozen=True)
class Shape:
    """A tile has `rows` of `vectors` registers, each `width` columns wide."""

    rows: int
    vectors: int
    width: int
    panel: int  # columns whose packed block stays in the L2 cache
    strip: int  # columns whose accumulators stay in the L1 cache
    blocked: For  # the depth loop that is cut into blocks
    depth: int  # its iterations in a block
    dots: Dots | None

    @property
    def columns(self) -> int:
        return self.vectors * self.width

    @property
    def block(self) -> int:
        """Rows whose sums wait in a buffer."""
        return self.rows * _ROW_TILES


def tile_shape(product: Product, program: Program, machine: Machine, in_place: bool = False) -> Shape | Blocker:
    """`in_place`, nothing is packed, so a tile suits two rows already."""
    if blocker := program.facts[product.depths[0].var].blocker or _control_flow(product):
        return blocker
    body, totals = product.depths[-1].body, [each.var for each in program.facts[product.depths[0].var].reductions]
    along, down = (moving_with(side, body) for side in (product.columns, product.rows))
    types = [var.type for var in totals if var in along]
    if not types or len({each.itemsize for each in types}) > 1 or types[0].itemsize < 4:
        return Blocker("narrow-elements", "a register tile needs accumulators that all have 32 bits, or all 64")
    blocked = max(product.depths, key=lambda each: _likely_length(product, each))
    is_last = blocked is product.depths[-1]
    dots = dots_for(blocked, product.columns, program, machine) if is_last and not in_place else None

    # The rows share each load from the L2 cache, so with several accumulators a tile gets narrower, not shorter.
    own = max(sum(var in along and var in down for var in totals), 1)
    width, vectors = machine.lanes(types[0]), max(machine.tile_vectors >> (own - 1).bit_length(), 1)
    sides_of_columns = (product.columns, *(() if in_place else product.beside(product.columns)))
    while vectors > 1 and vectors * width >= 2 * prod(map(most_trips, sides_of_columns)):
        vectors //= 2
    # The accumulators fill the registers but for a row of each right operand, one left value and, unfused, a product.
    right, unfused = (dots.right, dots.spare) if dots else (len(product.right), not machine.has_fma)
    spare = vectors * (right + len(types) - own) + 1 + unfused
    if not dots and min(len(product.left), right) > 1:  # a term of two products holds both, and a second left value
        spare += 3
    rows = min((machine.registers - spare) // (vectors * own + len(totals) - len(types)), _MOST_ROWS)
    if rows < 2 or sum(map(costs.own_cost, _terms(body, along, down))) > _MOST_TERM_COST * len(types):
        return Blocker(
            "not-profitable", "its terms take so much arithmetic, or so many registers, that a tile saves little"
        )
    columns = vectors * width

    def length(*loops: For) -> int:
        return prod(costs.typical_trips(each, program.typical) for each in loops)

    sides = [length(side, *product.beside(side)) for side in (product.rows, product.columns)]
    if sides[0] < (2 if in_place else 4) or sides[1] < columns // 2 or length(*product.depths) < 8:
        return Blocker("too-small", f"the loops do not fill a register tile of {rows} x {columns}")

    others = [each for each in product.depths if each is not blocked]
    is_known = all(most_trips(each) <= LONGEST_ONLY_CHAIN for each in others)
    chain = LONGEST_ONLY_CHAIN if is_known else LONGEST_ONLY_CHAIN // 2
    panel = max(machine.l2 // 2 // (chain * types[0].itemsize * right) // columns, 1) * columns
    if dots:  # a word takes the room of one element; an f32 sum must stay as short as it was
        chain, panel = (chain, panel * dots.group) if types[0].is_float else (chain * dots.group, panel)
    depth = max(chain // prod(_likely_length(product, each) for each in others), 1)
    return Shape(rows, vectors, width, panel, machine.l1 // 16, blocked, depth, dots)


def _control_flow(product: Product) -> Blocker | None:
    if not all(isinstance(stmt, Assign) for stmt in product.depths[-1].body):
        return Blocker(
            "control-flow", "a register tile takes only straight code, and this has a branch, a check or a store"
        )
    usual = (stmt for stmt in product.ends if not (isinstance(stmt, If) and stmt.rare))
    if any(isinstance(stmt, For | While | Define | Continue) for stmt in walk.statements(usual)):
        return Blocker("control-flow", "the code around the sum has a loop, a `continue` or a buffer of its own")
    return None


def _likely_length(product: Product, loop: For) -> int:
    if (known := build.integer_value(trips(loop))) is not None:
        return max(known, 1)
    return _WINDOW if product.slides(loop, (*product.left, *product.right)) else _INNER_DEPTH


def _terms(body: Block, *sides: set[Var]) -> Sequence[Expr]:
    """The operations that depend on the row and the column both, which packing cannot take out of the tile."""
    computed = (part for part in walk.expressions(body) if not isinstance(part, Load | Var))
    return [part for part in computed if not any(side.isdisjoint(walk.variables(part)) for side in sides)]
