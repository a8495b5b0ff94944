"""Loops. A body is written again until the names at its head, with their types and arrays, stop changing."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from lanewise.ir import Expr, Var, build, walk
from lanewise.specializer.code import tree
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Abandoned, Raises, Refusal
from lanewise.specializer.code.ranges import simplified
from lanewise.specializer.code.tree import Block, Group, If, Jump, Leave, Loop
from lanewise.specializer.numpy import builtins, memory
from lanewise.specializer.numpy.values import Array, Choice, Range, Storage, Value, arrays_in, integer, mapped, rebuilt
from lanewise.specializer.python import joins
from lanewise.specializer.python.assignments import assign
from lanewise.specializer.python.expressions import condition, evaluate, or_refused
from lanewise.specializer.python.frame import Frame, Jumps
from lanewise.specializer.python.joins import REFUSED, Edge, Join, Names
from lanewise.specializer.python.source import is_endless, names_read, names_set

_MOST_PASSES = 20
_MOST_UNROLLED = 32
_LONGEST = 30_000  # by the builder's clock; a loop's body is written once for each array that a name can stand for
_TOO_MANY = "these loops need too many versions; where one gives a name a new array, assign to `name[:]` instead"
_GROWS = "this array is used in the loop's next iteration, so its largest shape must be known before the loop"


def run(frame: Frame, node: ast.For | ast.While) -> None:
    builder, source = frame.builder, frame.source
    iterable = or_refused(partial(_iterable, frame, node)) if isinstance(node, ast.For) else None
    frame.names |= {name: _held(builder, frame.names[name]) for name in sorted(names_read(node) & {*frame.names})}
    changed, live = names_set(node), source.live_after[node]
    with frame.carrying(changed & (source.live_at_head[node] | live)) as join:
        broken: list[Edge] = []
        whole = builder.emit(Group(builder.place))
        with builder.inside(whole.body):
            if isinstance(node, ast.For) and isinstance(iterable, tuple) and len(iterable) <= _MOST_UNROLLED:
                _unrolled(frame, node, iterable, whole, broken)
            else:
                _Loop(frame, node, iterable, whole, broken).write()
            frame.program.run(frame, node.orelse)
            frame.resume(join, [*frame.edge(), *broken], live)


def _held(builder: Builder, value: Value) -> Value:
    """With the bounds of its arrays out of their slots, so that the loop knows them to be fixed."""
    if isinstance(value, Choice):
        return Choice(value.selector, tuple(_held(builder, option) for option in value.options))
    return mapped(value, builder.named) if isinstance(value, Array) else value


def _iterable(frame: Frame, node: ast.For) -> Value:
    with frame.at(node.iter):
        value = mapped(evaluate(frame, node.iter), frame.builder.named)
        is_direct = isinstance(value, Range) or (isinstance(value, tuple) and len(value) <= _MOST_UNROLLED)
        return value if is_direct else builtins.stream(frame.builder, value)


def _iteration(frame: Frame, node: ast.For | ast.While, item: Callable[[], Value], jumps: Jumps) -> None:
    frame.jumps.append(jumps)
    try:
        if isinstance(node, ast.For):
            try:
                with frame.at(node.target):
                    if (value := item()) is REFUSED:
                        raise Abandoned
                    assign(frame, node.target, value)
            except Abandoned as abandoned:
                frame.is_reached = abandoned.is_reached
                frame.names |= dict.fromkeys(names_set(node.target), REFUSED)
        frame.program.run(frame, node.body)
    finally:
        frame.jumps.pop()


def _unrolled(frame: Frame, node: ast.For, items: tuple[Value, ...], whole: Group, broken: list[Edge]) -> None:
    """A tuple's items can be of different kinds, so each has its own copy of the body."""
    builder = frame.builder

    def jump(edges: list[Edge], group: Group) -> None:
        edges.extend(frame.edge())
        builder.emit(Leave(builder.place, group))

    for at in range(len(items)):
        continued: list[Edge] = []
        with frame.carrying(frozenset()) as join, builder.inside((group := builder.emit(Group(builder.place))).body):
            if frame.is_reached:
                jumps = Jumps(partial(jump, broken, whole), partial(jump, continued, group))
                _iteration(frame, node, partial(items.__getitem__, at), jumps)
            frame.resume(join, [*continued, *frame.edge()], frame.source.live_at_head[node])


class _Loop:
    def __init__(
        self, frame: Frame, node: ast.For | ast.While, iterable: Value | None, whole: Group, broken: list[Edge]
    ) -> None:
        self._frame, self._node, self._iterable, self._whole, self._broken = frame, node, iterable, whole, broken
        self._live = frame.source.live_at_head[node]
        self._carried = sorted(names_set(node) & self._live)
        self._homes = _Homes(frame.builder)
        self._again: list[Edge] = []
        self._finished: list[Edge] = []

    def write(self) -> None:
        frame, builder, program = self._frame, self._frame.builder, self._frame.program
        assert frame.slots
        head, after = Join(builder, frame.slots), Join(builder, frame.slots)
        flags = [*self._carried, *map(joins.is_set, self._carried)]
        fixed = {name: value for name, value in frame.names.items() if name not in flags}
        entries = head.split(frame.edge()[0], self._carried)
        seen, names = list(entries), head.plan(entries, self._carried, is_loop=True)
        logs: list[list[Any]] = [
            program.exits,
            program.refusals,
            frame.returns,
            self._broken,
            self._again,
            self._finished,
        ]
        marks = [len(log) for log in logs]
        start = builder.clock
        for count in range(_MOST_PASSES):
            for log, mark in zip(logs, marks, strict=True):
                del log[mark:]
            loop = self._pass(fixed | names)
            seen += self._again
            earlier, names = names, head.plan(seen, self._carried, is_loop=True)
            # Only a second pass shows a read that follows the last iteration's write.
            if (names == earlier and (count or builder.last_doubt <= start)) or len(program.refusals) > marks[1]:
                break
        else:
            raise Refusal("the types of this loop's variables do not settle")
        for each in (*entries, *self._again):
            head.connect(each)
        loop.carried = head.carried
        builder.emit(loop)
        frame.names, frame.is_reached = fixed | names, loop.var is not None or loop.header != (build.TRUE,)
        if not frame.is_reached:
            frame.resume(after, self._finished, self._live)

    def _pass(self, names: Names) -> Loop:
        frame, builder, node, iterable = self._frame, self._frame.builder, self._node, self._iterable
        if builder.clock > _LONGEST and not frame.program.refusals:
            raise Refusal(_TOO_MANY, "too-large")
        header: tuple[Expr, ...] = (build.TRUE,)
        counter: Var | None = None
        origin: Expr = build.ZERO
        if isinstance(node, ast.For):
            if isinstance(iterable, Range):
                header = iterable.start, iterable.stop, iterable.step
                if header[2] == build.ZERO:
                    raise Raises(ValueError, "range() arg 3 must not be zero")
                if length := _window(builder, iterable):
                    origin, header = iterable.start, (build.ZERO, length, build.ONE)
            else:
                header = build.ZERO, getattr(iterable, "length", build.ONE), build.ONE
            is_named = isinstance(node.target, ast.Name) and isinstance(iterable, Range)
            counter = builder.counter(ast.unparse(node.target) if is_named else "at", *header)
        loop = Loop(builder.place, counter, header)

        def item() -> Value:
            assert counter and iterable
            if isinstance(iterable, Range) or iterable is REFUSED:
                return REFUSED if iterable is REFUSED else integer(build.add(counter, origin))
            return builtins.stream(builder, iterable).item(counter)

        with builder.inside(loop.body, builder.depth + 1):
            states = [name for name in self._carried if isinstance(names.get(name), Choice)]
            for case in joins.concrete(builder, names, states):
                frame.names, frame.is_reached = dict(case), True
                if isinstance(node, ast.While) and not is_endless(node):
                    self._test(node, loop)
                _iteration(frame, node, item, Jumps(self._break, self._continue))
                if frame.is_reached:
                    self._go_round()
        return loop

    def _test(self, node: ast.While, loop: Loop) -> None:
        frame, builder = self._frame, self._frame.builder
        try:
            test = condition(frame, node.test)
        except Abandoned as abandoned:
            frame.is_reached, test = abandoned.is_reached, builder.slot("refused", build.TRUE.type)
        if builder.block is loop.body and all(isinstance(each, Group) for each in tree.walk(loop.body)):
            loop.header = (test,)
        elif frame.is_reached:
            with builder.inside(builder.emit(If(builder.place, test)).otherwise):
                self._finished += frame.edge()
                builder.emit(Jump(builder.place, "break"))

    def _break(self) -> None:
        builder = self._frame.builder
        self._broken += self._frame.edge()
        builder.emit(Leave(builder.place, self._whole))  # past what is there for a loop that ran to its end

    def _continue(self) -> None:
        self._go_round()
        self._frame.builder.emit(Jump(self._frame.builder.place, "continue"))

    def _go_round(self) -> None:
        builder = self._frame.builder
        for case in joins.concrete(builder, self._frame.names, self._carried):
            names = {name: value for name, value in case.items() if name.partition(" ")[0] in self._live}
            self._again.append(joins.edge(builder, self._homes.moved(names, self._carried)))


def _window(builder: Builder, numbers: Range) -> Expr | None:
    """The length of a range that slides with a loop around. Counted from 0, it is the same in all lanes."""
    counters = builder.ranges.bounds.keys()
    if numbers.step != build.ONE or counters.isdisjoint(walk.variables(numbers.start)):
        return None
    length = simplified(build.sub(numbers.stop, numbers.start))
    is_fixed = counters.isdisjoint(walk.variables(builder.ranges.expanded(length)))
    return length if is_fixed and builder.is_plain(numbers.start) and builder.is_plain(length) else None


class _Homes:
    """Memory for the arrays that one iteration makes and the next one uses.

    for t:                        home = empty(...)
        x = f(x)         ->       for t:
                                      home[:] = f(x); x = home
    """

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._site: Block = builder.reserve()
        self._start, self._depth = builder.clock, builder.depth
        self._homes: list[Storage] = []

    def moved(self, names: Names, carried: list[str]) -> Names:
        arrays = [array for name in carried if name in names for array in arrays_in(names[name])]
        used, flattened = {array.storage: None for array in arrays}, {x.storage for x in arrays if x.is_flat}
        moves: dict[Storage, Storage] = {}
        for storage in used:
            if storage.birth > self._start and storage not in self._homes:
                moves[storage] = home = self._free(storage, {*used, *moves.values()}, storage in flattened)
                source = memory.whole(storage)
                memory.fill(self._builder, replace(source, storage=home), source)

        def move(value: Value) -> Value:
            if isinstance(value, Array) and value.storage in moves:
                axes = tuple(axis._replace(extent=self._outside(axis.extent) or axis.extent) for axis in value.axes)
                return replace(value, storage=moves[value.storage], axes=axes)
            return rebuilt(value, [move(item) for item in value]) if isinstance(value, tuple) else value

        return {name: move(value) for name, value in names.items()}

    def _outside(self, extent: Expr) -> Expr | None:
        builder = self._builder
        return next(
            (each for each in (extent, builder.ranges.expanded(extent)) if builder.is_older(each, self._start)), None
        )

    def _free(self, storage: Storage, busy: set[Storage], is_flattened: bool) -> Storage:
        """An array whose shape keeps changing gets the room that it had at first."""
        builder, shape = self._builder, tuple(filter(None, map(self._outside, storage.shape)))
        alike = [home for home in self._homes if (home.dtype, len(home.shape)) == (storage.dtype, len(storage.shape))]
        earlier = list(dict.fromkeys(home.shape for home in alike if home.place == storage.place))
        if len(shape) < len(storage.shape) or (len(earlier) > 1 and shape not in earlier):
            shape = next(iter(earlier or [home.shape for home in alike]), ())
            pairs = list(zip(storage.shape, shape, strict=False))
            if not shape or is_flattened or any(builder.ranges.at_most(build.add(room, 1), x) for x, room in pairs):
                raise Refusal(_GROWS, place=storage.place)
            builder.require(build.all_of(build.le(x, room) for x, room in pairs), ValueError, _GROWS)
        for home in alike:
            if home not in busy and home.shape == shape:
                return home
        with self._builder.inside(self._site, self._depth, storage.place):
            self._homes.append(memory.empty(self._builder, storage.dtype, shape or [build.ONE]).storage)
        return self._homes[-1]
