"""Where paths meet: after a branch, at a loop's head, or at a helper's end.

Numbers, and the bounds of views, travel in slots, which each path sets as it ends. If the paths have different
arrays under a name, the name becomes a choice, and what uses it is written once for each of them.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from lanewise.ir import I64, Expr, Type, Var, build
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.code.tree import Block, If
from lanewise.specializer.numpy import arithmetic, memory, scalars
from lanewise.specializer.numpy.values import (
    Array,
    Choice,
    Number,
    Range,
    Slice,
    Static,
    Value,
    arrays_in,
    constant,
    described,
    mapped,
    rebuilt,
)

Names: TypeAlias = dict[str, Value]

REFUSED = Static(object())  # what a refused statement assigned; nothing more is said of its uses
_MOST_STATES = 16


def is_set(name: str) -> str:
    """The name of the flag that a variable has while some path leaves it without a value."""
    return f"{name} is set"


class Edge(NamedTuple):
    """One path's names, and the place at its end."""

    block: Block
    names: Names
    depth: int


def edge(builder: Builder, names: Names) -> Edge:
    return Edge(builder.reserve(), dict(names), builder.depth)


class Slots:
    """The variables that carry one function's names through one outermost branch or loop."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._made: dict[Hashable, Var] = {}

    def get(self, name: str, path: Hashable, type_: Type) -> Var:
        if (key := (name, path, type_)) not in self._made:
            self._made[key] = self._builder.slot(name, type_)
        return self._made[key]


def cases(builder: Builder, names: Names, selector: Var, count: int) -> Iterator[Names]:
    """Goes into one branch for each value of a selector, and gives the names as they are there."""
    block = builder.block
    for at in range(count):
        inner = block
        if at < count - 1:
            block.append(branch := If(builder.place, build.eq(selector, at)))
            inner, block = branch.then, branch.otherwise
        with builder.inside(inner):
            yield {
                name: x.options[at] if isinstance(x, Choice) and x.selector == selector else x
                for name, x in names.items()
            }


def concrete(builder: Builder, names: Names, wanted: Iterable[str]) -> Iterator[Names]:
    """As `cases`, until none of the wanted names is a choice."""
    wanted = sorted(wanted)
    choice = next((value for name in wanted if isinstance(value := names.get(name), Choice)), None)
    if choice is None:
        yield names
        return
    for case in cases(builder, names, choice.selector, len(choice.options)):
        yield from concrete(builder, case, wanted)


def _form(value: Value) -> Hashable:
    """All of a value but its expressions."""
    match value:
        case Array(storage, _, axes, is_flat, half):
            return storage, is_flat, half, *(axis.root for axis in axes)
        case Static(thing):
            return thing if isinstance(thing, str) else id(thing)
        case tuple():
            return type(value), *map(_form, value)
        case Slice(start, stop, step):
            return Slice, _form((start, stop, step))
        case Number() | Range():
            return type(value).__name__
    raise Refusal(f"{described(value)} cannot be kept past this branch or loop")


def _leaves(value: Value) -> list[Expr]:
    found: list[Expr] = []

    def collect(expr: Expr) -> Expr:
        found.append(expr)
        return expr

    mapped(value, collect)
    return found


class Join:
    """Make it before the paths part."""

    def __init__(self, builder: Builder, slots: Slots) -> None:
        self._builder, self._slots = builder, slots
        self._start = builder.clock
        self.selector = builder.slot("state", I64)
        self.states: list[dict[str, Hashable]] = []
        self._templates: dict[tuple[str, Hashable], Value] = {}

    def joined(self, edges: Sequence[Edge], live: Iterable[str]) -> Names:
        """The live names, once the edges have met."""
        kept: Names = {}
        varying = []
        for name in sorted(live):
            values = [(each.names.get(name), each.names.get(is_set(name))) for each in edges]
            if all(value == values[0] for value in values) and self._lasts(values[0][0], edges):
                kept |= {key: edges[0].names[key] for key in (name, is_set(name)) if key in edges[0].names}
            else:
                varying.append(name)
        edges = [part for each in edges for part in self.split(each, varying)]
        names = self.plan(edges, varying)
        for each in edges:
            self.connect(each)
        return kept | names

    def _lasts(self, value: Value | None, edges: Sequence[Edge]) -> bool:
        """Whether a value that all paths have means the same after the loop that they may come from."""
        if value is None or all(each.depth == self._builder.depth for each in edges):
            return True
        parts = value.options if isinstance(value, Choice) else (value,)
        is_old = all(self._builder.is_older(leaf, self._start) for part in parts for leaf in _leaves(part))
        return is_old and all(array.storage.birth <= self._start for array in arrays_in(value))

    def split(self, whole: Edge, names: Sequence[str]) -> list[Edge]:
        with self._builder.inside(whole.block, whole.depth):
            return [edge(self._builder, case) for case in concrete(self._builder, whole.names, names)]

    def plan(self, edges: Sequence[Edge], varying: Sequence[str], is_loop: bool = False) -> Names:
        """What these names stand for from here on. No edge may have a choice among them."""
        result: Names = {name: REFUSED for name in varying if any(each.names.get(name) is REFUSED for each in edges)}
        names = [name for name in varying if name not in result and any(name in each.names for each in edges)]
        doubted = [n for n in names if any(n not in each.names or is_set(n) in each.names for each in edges)]
        self._doubted, self._templates = doubted, {}
        edges = [each._replace(names=self._flagged(each.names)) for each in edges]
        forms: dict[str, dict[Hashable, list[Edge]]] = {}
        for name in [*names, *map(is_set, doubted)]:
            for each in edges:
                if name in each.names:
                    forms.setdefault(name, {}).setdefault(_form(each.names[name]), []).append(each)
            for form, having in forms[name].items():
                is_inner = any(each.depth > self._builder.depth for each in having)
                values = [each.names[name] for each in having]
                self._templates[name, form] = self._template(name, (), values, is_inner, is_loop)
        self._defaults = {name: next(iter(found)) for name, found in forms.items() if len(found) > 1}
        self.states = []
        for each in edges:
            self.states += [] if (state := self._state(each.names)) in self.states else [state]
        if len(self.states) > _MOST_STATES:
            listed = ", ".join(f"`{name}`" for name in self._defaults)
            raise Refusal(f"{listed} can stand for too many different arrays here; assign to `name[:]` instead")
        for name, found in forms.items():
            options = tuple(self._templates[name, state.get(name, next(iter(found)))] for state in self.states)
            result[name] = Choice(self.selector, options) if len(found) > 1 else options[0]
        return result

    def _flagged(self, names: Names) -> Names:
        return {is_set(name): constant(name in names) for name in self._doubted} | names

    def _state(self, names: Names) -> dict[str, Hashable]:
        return {name: _form(names[name]) if name in names else form for name, form in self._defaults.items()}

    def _template(
        self, name: str, path: tuple[int, ...], values: Sequence[Value], is_inner: bool, is_loop: bool
    ) -> Value:
        builder, first = self._builder, values[0]
        if isinstance(first, tuple):
            columns = zip(*(value for value in values if isinstance(value, tuple)), strict=True)
            return rebuilt(
                first, [self._template(name, (*path, at), each, is_inner, is_loop) for at, each in enumerate(columns)]
            )
        if isinstance(first, Number):
            values = arithmetic.either(builder, [value for value in values if isinstance(value, Number)])
        elif isinstance(first, Array) and first.storage.depth > builder.depth:
            memory.force(builder, first.storage)
        key, leaves = (path, None if isinstance(first, Number) else _form(first)), []
        for at, column in enumerate(zip(*map(_leaves, values), strict=True)):
            # A number that a loop sets nearly always changes, and assuming so saves a pass over the body.
            is_kept = len(set(column)) == 1 and not (is_loop and isinstance(first, Number))
            is_kept = is_kept and (not is_inner or builder.is_older(column[0], self._start))
            leaves.append(column[0] if is_kept else self._slots.get(name, (key, at), column[0].type))
        remaining = iter(leaves)
        return mapped(values[0], lambda _: next(remaining))

    @property
    def carried(self) -> frozenset[Var]:
        """The slots of the last plan."""
        leaves = (leaf for template in self._templates.values() for leaf in _leaves(template))
        return frozenset(leaf for leaf in leaves if isinstance(leaf, Var) and leaf in self._builder.slots)

    def connect(self, path: Edge) -> None:
        """Sets the slots of the last plan, at the end of one of its edges."""
        builder, names = self._builder, self._flagged(path.names)
        with builder.inside(path.block, path.depth):
            for (name, form), template in self._templates.items():
                if name in names and _form(names[name]) == form:
                    for slot, value in zip(_leaves(template), _leaves(_fitted(names[name], template)), strict=True):
                        if isinstance(slot, Var) and slot in builder.slots:
                            builder.assign(slot, value)
            if len(self.states) > 1:
                builder.assign(self.selector, build.const(self.states.index(self._state(names))))


def _fitted(value: Value, template: Value) -> Value:
    if isinstance(value, tuple) and isinstance(template, tuple):
        return tuple(map(_fitted, value, template))
    return (
        scalars.converted(value, template.dtype)
        if isinstance(value, Number) and isinstance(template, Number)
        else value
    )


def in_slots(builder: Builder, slots: Slots, name: str, number: Number) -> Number:
    """Sets the slots that a join would use, so that the kernel updates a variable where the source does."""
    parts = tuple(map(builder.named, number.parts)) if len(number.parts) > 1 else number.parts
    targets = tuple(slots.get(name, (((), None), at), part.type) for at, part in enumerate(parts))
    for target, part in zip(targets, parts, strict=True):
        builder.assign(target, part)
    return replace(number, parts=targets)
