"""A kernel being written: its text, what is in scope, and the buffers that its accesses have called for.

Accesses are in bounds by construction. Each loop variable stays in `range(size)`, and a buffer is either made to fit
its subscripts or given subscripts that fit it.
"""

import itertools
import random
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, replace

FLOATS = ("f32", "f64")
INTEGERS = ("i32", "i64", "u8", "i8", "i16", "u16", "u32", "u64")
STORAGE = ("f16", "bf16")
SIZES = ("N", "M", "K", "L")


def computed_in(dtype):
    return "f32" if dtype in STORAGE else dtype


class Chance(random.Random):
    def below(self, count):
        return self.randrange(count)

    def pick(self, *choices):
        return self.choice(choices)

    def percent(self, likelihood):
        return self.below(100) < likelihood

    def weighted(self, weights):
        return self.choices(list(weights), weights.values())[0]

    def shuffled(self, items):
        items = list(items)
        return self.sample(items, len(items))


@dataclass(frozen=True)
class Index:
    """A loop variable, with `0 <= name < size`. A size is a name or an integer."""

    name: str
    size: str | int


@dataclass(frozen=True)
class Axis:
    """The extent `scale * size + pad`."""

    size: str | int
    scale: int = 1
    pad: int = 0

    def __str__(self):
        if isinstance(self.size, int):
            return str(self.at({}))
        return plus(times(self.scale, self.size), self.pad)

    def at(self, sizes):
        return self.scale * sizes.get(self.size, self.size) + self.pad


def fixed(extent):
    """An axis that only constants subscript."""
    return Axis(0, pad=extent)


def times(factor, text):
    return text if factor == 1 else f"{factor} * {text}"


def plus(text, offset):
    return f"{text} {'-' if offset < 0 else '+'} {abs(offset)}" if offset else text


@dataclass(eq=False)
class Buffer:
    name: str
    dtype: str
    axes: tuple[Axis, ...]
    written: bool = False

    def __getitem__(self, subscripts):
        subscripts = subscripts if isinstance(subscripts, tuple | list) else [subscripts]
        return f"{self.name}[{', '.join(one.name if isinstance(one, Index) else str(one) for one in subscripts)}]"


@dataclass(frozen=True)
class Subscripts:
    """Fills a buffer with subscripts of an axis. In one call of `wrong_one_in`, one of them is out of bounds."""

    axis: Axis
    wrong_one_in: int = 0

    def __call__(self, rng, count, sizes):
        values = rng.integers(0, max(self.axis.at(sizes), 1), count)
        if count and self.wrong_one_in and not rng.integers(self.wrong_one_in):
            values[rng.integers(count)] = rng.choice([-1, self.axis.at(sizes), 1 << 30])
        return values


@dataclass(frozen=True)
class OneOf:
    values: tuple

    def __call__(self, rng, count, sizes):
        return rng.choice(self.values, count)


class Draft:
    def __init__(self, chance):
        self.chance = chance
        self.helpers, self.preamble, self.lines = [], [], []
        self.parameters = {}  # name: annotation
        self.fill = {}
        self.loops, self.variables, self.buffers = [], [], []
        self.nests = []  # the sizes of the loops around each statement, from which the cost of a run follows
        self.plain = []  # the dense parameters that may share memory
        self.in_place = None  # (output, input), if the kernel is elementwise
        self.multiples = {}  # size: what an assert promises that it is a multiple of
        self.budget = 1500  # statements in one run
        self._declared, self._depth = set(), 1
        self._numbers = defaultdict(itertools.count)

    def name(self, stem):
        return f"{stem}{next(self._numbers[stem])}"

    def write(self, *lines):
        self.lines += ["    " * self._depth + line for line in lines]
        self.nests += [tuple(index.size for index in self.loops)] * len(lines)

    @contextmanager
    def suite(self, header):
        """What is named in a suite is not used after it."""
        self.write(header + ":")
        scope = list(self.loops), list(self.variables), list(self.buffers)
        self._depth += 1
        yield
        self._depth -= 1
        self.loops, self.variables = scope[:2]
        self.buffers = [one for one in self.buffers if one in scope[2] or not one.name.startswith("local")]

    @contextmanager
    def loop(self, index, bounds=None):
        with self.suite(f"for {index.name} in range({bounds or index.size})"):
            self.loops.append(index)
            yield index

    @contextmanager
    def nest(self, indices):
        if not indices:
            yield
            return
        with self.loop(indices[0]), self.nest(indices[1:]):
            yield

    def variable(self, dtype, value, stem="v"):
        name = self.name(stem)
        self.write(f"{name} = {value}")
        self.variables.append((name, dtype))
        return name

    def scalar(self, dtype, fill=None):
        name = self.name("s")
        self.parameters[name] = dtype
        if fill:
            self.fill[name] = fill
        return name

    def parameter(self, dtype, axes, *, written=False, fill=None, suffix=""):
        buffer = Buffer(self.name("y" if written else "x"), dtype, tuple(axes), written)
        self.parameters[buffer.name] = f"{dtype}[{', '.join(map(str, axes))}]{suffix}"
        self._declared |= {axis.size for axis in axes}
        if fill:
            self.fill[buffer.name] = fill
        elif not suffix:
            self.plain.append(buffer)
        return buffer

    def buffer(self, dtype, axes, *, written=False):
        """A new parameter, dense or not, or a view of one."""
        axes = [Axis(one.size) if isinstance(one, Index) else one for one in axes] or [fixed(1)]
        if len(axes) < 6 and self.chance.percent(10):
            source, view = self.chance.pick(self._sliced, self._transposed, self._reshaped)(dtype, axes, written)
            buffer = Buffer(self.name("view"), dtype, tuple(axes), written)
            self.preamble.append(f"{buffer.name} = {view.replace('$', source.name)}")
            return buffer
        suffix = self._strides(len(axes), written) if self.chance.percent(10) else ""
        suffix += f".align({self.chance.pick(16, 32, 64)})" if self.chance.percent(5) else ""
        return self.parameter(dtype, axes, written=written, suffix=suffix)

    def _strides(self, rank, written):
        unit = self.chance.pick("1", "1", "2", "3", self.name("LD"), *([] if written else ["0"]))
        strides = [*(self.name("LD") for _ in range(rank - 1)), unit]
        return f".strides({', '.join(strides[::-1] if self.chance.percent(25) else strides)})"

    def _sliced(self, dtype, axes, written):
        at, step, start = self.chance.below(len(axes)), self.chance.pick(1, 2, 3), self.chance.below(3)
        outer = replace(axes[at], scale=axes[at].scale * step, pad=axes[at].pad * step + start)
        source_axes, cuts = [*axes[:at], outer, *axes[at + 1 :]], [":"] * len(axes)
        cuts[at] = f"{start}:{self.chance.pick(outer, '')}:{step}"
        if self.chance.percent(30):
            dropped = self.chance.below(len(axes) + 1)
            source_axes.insert(dropped, fixed(2))
            cuts.insert(dropped, "1")
        return self.buffer(dtype, source_axes, written=written), f"$[{', '.join(cuts)}]"

    def _transposed(self, dtype, axes, written):
        order = self.chance.shuffled(reversed(range(len(axes))))
        source = self.buffer(dtype, [axes[order.index(k)] for k in range(len(axes))], written=written)
        return source, f"transpose($, {tuple(order)})"

    def _reshaped(self, dtype, axes, written):
        *leading, last = axes
        groups = [[k] for k in range(len(axes) - 1)]
        if leading and isinstance(last.size, int):
            inner, outer = last.at({}), leading[-1]
            merged = replace(outer, scale=outer.scale * inner, pad=outer.pad * inner)
            shape = ", ".join(map(str, [*leading[:-1], self.chance.pick(-1, outer), inner]))
            groups[-1].append(len(leading))
            source = self.buffer(dtype, [*leading[:-1], merged], written=written)
            return source, f"expand_shape($, {groups}, ({shape}))"
        if leading and self.chance.percent(60):  # there and back, as no annotation can multiply two sizes
            groups[-1].append(len(leading))
            shape = ", ".join(map(str, axes))
            source = self.parameter(dtype, axes, written=written)
            return source, f"expand_shape(collapse_shape($, {groups}), {groups}, ({shape}))"
        inner = last.scale if last.pad % last.scale == 0 else 1
        halves = [Axis(last.size, last.scale // inner, last.pad // inner), fixed(inner)]
        source = self.parameter(dtype, [*leading, *halves], written=written)
        return source, f"collapse_shape($, {[*groups, [len(leading), len(axes)]]})"

    def sizes(self):
        used = self._declared | {size for nest in self.nests for size in nest}
        return sorted(size for size in used if isinstance(size, str))

    def source(self):
        for size in self.sizes():
            if size not in self._declared:
                self.parameter("u8", [Axis(size)])  # a size is declared by standing in an annotation
        promises = [f"assert {size} % {multiple} == 0" for size, multiple in self.multiples.items()]
        header = f"def kernel({', '.join(f'{name}: {kind}' for name, kind in self.parameters.items())}):"
        body = ["    " + line for line in promises + self.preamble] + self.lines
        return "\n\n".join([*self.helpers, "\n".join([header, *body])]) + "\n"
