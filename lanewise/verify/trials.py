"""The sizes and values that a kernel is tried on."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from lanewise import ir
from lanewise.interpreter import Value, dtype_of, evaluate
from lanewise.interpreter.memory import Array, footprint
from lanewise.ir import walk
from lanewise.verify.spans import format_of

# whole: small whole numbers, whose sums are exact in any order and which are in range as subscripts.
# random: floats from the normal distribution, and integers as for `whole`.
# wide: such floats, and integers from all over their type.
# edges: as `wide`, with zeros, infinities, NaN, subnormals and the ends of each type mixed in.
Values: TypeAlias = Literal["whole", "random", "wide", "edges"]

# A scalar, a sequence that is repeated to fill the buffer's memory, the name of a kind of values, or a function of
# a random generator, the number of elements and the sizes that returns one of the first two.
Fill: TypeAlias = Value | Callable[[np.random.Generator, int, Mapping[str, int]], Value]

EDGE_SIZES = (0, 1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65, 129, 256)
VOLUME = 6000  # the product of a trial's sizes is kept under this, for the interpreter's sake


@dataclass(frozen=True)
class Trial:
    """One call. `aliases` gives a buffer the memory of an earlier one, from some element on."""

    sizes: Mapping[str, int]
    values: Values = "random"
    fill: Mapping[str, Fill] = field(default_factory=dict)
    aliases: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    may_refuse: bool = False  # whether the overlap that `aliases` makes is one that a kernel need not accept
    seed: int = 0
    iterations: int = 2_000_000

    def __str__(self) -> str:
        sizes = [f"{name}={size}" for name, size in self.sizes.items()]
        aliases = [f"{name} at {other}[{offset}]" for name, (other, offset) in self.aliases.items()]
        return ", ".join([*sizes, *aliases, f"{self.values} values"])


def layout(buffer: ir.Buffer, sizes: Mapping[str, int]) -> tuple[list[int], list[int]]:
    """A parameter's shape and strides, with 0 for any that is negative: such a call is refused."""
    return [max(evaluate(e, sizes), 0) for e in buffer.shape], [max(evaluate(s, sizes), 0) for s in buffer.strides]


def contents(kernel: ir.Kernel, trial: Trial) -> dict[str, Array]:
    """The flat memory of each parameter that has its own, gaps included. A scalar has one element."""
    rng = np.random.default_rng(trial.seed)
    counts = {buffer.name: footprint(*layout(buffer, trial.sizes)) for buffer in kernel.buffers}
    for name, (other, offset) in trial.aliases.items():
        counts[other] = max(counts[other], offset + counts[name])
    memory = {}
    for param in kernel.params:
        if param.name not in trial.aliases:
            type_ = param.dtype if isinstance(param, ir.Buffer) else param.type
            fill, count = trial.fill.get(param.name, trial.values), counts.get(param.name, 1)
            if isinstance(fill, str):
                fill = _values(rng, fill, type_, count, min(filter(None, trial.sizes.values()), default=8))
            elif callable(fill):
                fill = fill(rng, count, trial.sizes)
            memory[param.name] = np.resize(np.asarray(fill).astype(dtype_of(type_)), count)
    return memory


def _values(rng: np.random.Generator, kind: str, type_: ir.Type, count: int, smallest_size: int) -> Array:
    if type_.is_bool:
        return rng.random(count) < 0.5
    if type_.is_float:
        values = rng.integers(-4, 5, count).astype(float) if kind == "whole" else rng.standard_normal(count)
        limits = format_of(type_)
        magnitudes = [0, 0.5, 1, 2.5, 45, 100, 1e10, *limits, math.inf, math.nan]
        edges = np.array([sign * magnitude for magnitude in magnitudes for sign in (1.0, -1.0)])
    elif kind in ("whole", "random"):
        return rng.integers(0, min(max(smallest_size, 1), 100), count)
    else:
        values = rng.integers(type_.lowest, type_.highest, count, dtype_of(type_), endpoint=True)
        ends = (0, 1, -1, 2, type_.bits - 1, type_.bits, type_.lowest, type_.lowest + 1, type_.highest)
        edges = np.array([type_.wrap(end) for end in ends], dtype_of(type_))
    return np.where(rng.random(count) < 0.3, rng.choice(edges, count), values) if kind == "edges" else values


def edge_sizes(kernel: ir.Kernel, fixed: Mapping[str, int]) -> list[dict[str, int]]:
    """Sizes around the vector widths: out of step with each other, and all the same, which more kernels accept."""
    extents = walk.variables(*(extent for buffer in kernel.buffers for extent in buffer.shape))
    free = [size.name for size in kernel.sizes if size in extents and size.name not in fixed]
    found: list[dict[str, int]] = []
    for at, size in enumerate(EDGE_SIZES):
        staggered = {name: EDGE_SIZES[(at + 5 * k) % len(EDGE_SIZES)] for k, name in enumerate(free)}
        even = [dict.fromkeys(free, size)] if size ** len(free) <= VOLUME and size % 8 < 2 else []
        for chosen in (_shrunk(staggered, at), *even):
            sizes = with_strides(kernel, chosen | dict(fixed), padding=at % 3)
            if sizes not in found:
                found.append(sizes)
    return found


def _shrunk(sizes: dict[str, int], turn: int) -> dict[str, int]:
    """Brings the product under VOLUME. The sizes take turns at being the one that is left alone."""
    others = [name for at, name in enumerate(sizes) if at != turn % len(sizes)]
    while math.prod(max(size, 1) for size in sizes.values()) > VOLUME:
        largest = max(others, key=lambda name: sizes[name])
        sizes = sizes | {largest: (sizes[largest] + 1) // 2}
    return sizes


def with_strides(kernel: ir.Kernel, sizes: Mapping[str, int], padding: int = 0) -> dict[str, int]:
    """Adds the sizes that stand only in strides, each large enough to step over the axes that are already laid out."""
    found: dict[str, int] = {}
    for buffer in kernel.buffers:
        known = dict(sizes)
        for stride in reversed(buffer.strides):
            for name in sorted(var.name for var in walk.variables(stride) if var.name not in known):
                axes = [(evaluate(e, known), evaluate(s, known)) for e, s in _known_axes(buffer, known)]
                reach = 1 + sum(max(extent - 1, 0) * step for extent, step in axes)
                known[name] = found[name] = max(found.get(name, 0), reach + padding)
    return {size.name: (found | dict(sizes))[size.name] for size in kernel.sizes}


def _known_axes(buffer: ir.Buffer, known: Mapping[str, int]) -> Iterator[tuple[ir.Expr, ir.Expr]]:
    for axis in zip(buffer.shape, buffer.strides, strict=True):
        if all(var.name in known for var in walk.variables(*axis)):
            yield axis


def edge_trials(kernel: ir.Kernel, fixed: Mapping[str, int] | None = None) -> list[Trial]:
    """Each set of edge sizes on each kind of values, except that the sizes in `fixed` keep their value."""
    kinds: tuple[Values, ...] = ("whole", "random", "edges")
    all_sizes = edge_sizes(kernel, fixed or {})
    return [Trial(sizes, values, seed=seed) for seed, sizes in enumerate(all_sizes) for values in kinds]
