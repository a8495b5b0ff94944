"""The stride layout of an access: one dim for each thing that moves its address."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import prod

from lanewise import ir
from lanewise.analysis.access import Access, address
from lanewise.analysis.facts import source_name
from lanewise.analysis.polynomial import Monomial, Polynomial
from lanewise.analysis.ranges import Ranges
from lanewise.ir import build, printer, walk
from lanewise_intel.hints import MOST_DIMS, Dim, Layout

FRIENDLY = 1024  # stands for a size that only the call knows; the variant's guard holds what that assumes


def known_trips(loop: ir.For) -> int | None:
    span = (Polynomial.of(loop.stop) - Polynomial.of(loop.start)).constant
    return None if span is None else max(-(-span // loop.step), 0)


def fitted(loop: ir.For, most: int, lanes: int) -> int:
    """The most elements a lane, a power of two up to `most`, that the loop can fill."""
    trips = known_trips(loop)
    return most if trips is None else min(most, 1 << max(trips // lanes, 1).bit_length() - 1)


def friendly(value: Polynomial) -> int:
    """The magnitude of a constant, or else that of its leading term at friendly sizes."""
    term, factor = max(value.terms.items(), key=lambda each: len(each[0]), default=((), 0))
    return abs(factor) * int(FRIENDLY ** len(term))


class Layouts:
    def __init__(self, kernel: ir.Kernel) -> None:
        self._sizes, self._arguments = kernel.sizes, {*kernel.sizes, *kernel.scalars}
        self._nests = {nest[-1].var: nest for nest in _nests(kernel.body, ())}

    def of(self, access: Access, *mapped: ir.For) -> Layout:
        """`mapped` are loops as the mapping has left them, merged or sliced. Views fold into the address."""
        place, own = address(access), {loop.var: loop for loop in mapped}
        nests = (self._nests[var] for var in walk.variables(*place.atoms) if var in self._nests)
        around = max(nests, key=lambda nest: (len(nest), nest[-1].var.name), default=())
        loops = {loop.var: loop for loop in around} | own
        strides: dict[Monomial, Polynomial] = defaultdict(lambda: Polynomial.of(0))
        for term, factor in place.terms.items():
            if moving := tuple(atom for atom in term if not self._is_fixed(atom)):
                strides[moving] += Polynomial({tuple(filter(self._is_fixed, term)): factor})
        unproved = self._unproved(access, list(loops.values()))
        dims = [_dim(moving, stride, loops, unproved) for moving, stride in strides.items()]
        root = access.buffer.root
        elements = prod(friendly(Polynomial.of(extent)) for extent in root.shape)
        return Layout(root.dtype.itemsize, elements, tuple(sorted(dims, key=lambda dim: dim.stride)[:MOST_DIMS]))

    def _is_fixed(self, atom: ir.Expr) -> bool:
        return walk.variables(atom) <= self._arguments and not any(
            isinstance(part, ir.Load) for part in walk.subexpressions(atom)
        )

    def _unproved(self, access: Access, loops: Sequence[ir.For]) -> set[ir.Var]:
        """The variables of the subscripts that only a condition or a check keeps in range."""
        ranges, axes = Ranges(self._sizes, loops), zip(access.indices, access.buffer.shape, strict=True)
        return walk.variables(*(index for index, extent in axes if not ranges.contains(index, extent)))


def _dim(moving: Monomial, stride: Polynomial, loops: dict[ir.Var, ir.For], unproved: set[ir.Var]) -> Dim:
    overflows = not unproved.isdisjoint(walk.variables(*moving))
    match moving:
        case (ir.Var() as var,) if var in loops:
            step, trips = stride * loops[var].step, known_trips(loops[var])
            backwards = any(factor < 0 for term, factor in step.terms.items() if term or step.constant)
            size = FRIENDLY if trips is None else max(trips, 1)
            return Dim(source_name(var), size, friendly(step), overflows, complex=backwards)
    return Dim(printer.expression(build.product(moving)), FRIENDLY, friendly(stride), overflows, complex=True)


def _nests(block: ir.Block, outer: tuple[ir.For, ...]) -> Iterator[tuple[ir.For, ...]]:
    for stmt in block:
        inside = (*outer, stmt) if isinstance(stmt, ir.For) else outer
        if isinstance(stmt, ir.For):
            yield inside
        for inner in walk.blocks(stmt):
            yield from _nests(inner, inside)
