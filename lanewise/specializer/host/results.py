"""How a value gets from the kernel to the caller: new arrays are the caller's to make, and numbers come in two rows."""

import operator
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from lanewise.ir import F64, I64, U64, Const, Expr, Op, Opcode, Type, Var, build, walk
from lanewise.runtime.arrays import Array as NDArray
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.code.printer import Printer
from lanewise.specializer.code.tree import Allocate, Block, Check, Group, Leave
from lanewise.specializer.host.arguments import Arguments
from lanewise.specializer.numpy import memory, scalars, views
from lanewise.specializer.numpy.values import Array, Formatted, List, Number, Static, Storage, Value, described
from lanewise.specializer.python.calls import Closure
from lanewise.specializer.python.frame import Exit
from lanewise.specializer.python.objects import Method

ROWS = {I64: "ints", F64: "floats"}
_ON_HOST = {Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.NEG, Opcode.MIN, Opcode.MAX}


def _on_host(arguments: Arguments, expr: Expr) -> str | None:
    """As Python that can be evaluated before the call, and cannot fail."""
    expr = arguments.builder.ranges.expanded(expr)
    for part in walk.subexpressions(expr):
        if isinstance(part, Op):
            is_division = part.code in (Opcode.FLOORDIV, Opcode.MOD) and build.integer_value(part.args[1])
            is_widening = part.code is Opcode.CAST and part.type == I64 and part.args[0] in arguments.integers
            if not (is_division or is_widening or (part.code in _ON_HOST and part.args[0].type == I64)):
                return None
        elif not isinstance(part, Const) and part not in arguments.integers:
            return None
    return Printer().text(walk.substitute(expr, {var: Var(host, var.type) for var, host in arguments.integers.items()}))


def view(root: NDArray, starts: Sequence[int], axes: Sequence[tuple[int, int | None, int]]) -> NDArray:
    shape = [extent for extent, _, _ in axes]
    first = root[tuple(slice(start, None) for start in starts)] if all(shape) else root
    return as_strided(first, shape, [0 if axis is None else step * root.strides[axis] for _, axis, step in axes])


class Results:
    def __init__(self, arguments: Arguments, body: Group) -> None:
        self._arguments, self._builder, self._body = arguments, arguments.builder, body
        self.slots: dict[Type, list[Var]] = {I64: [], F64: []}
        self._taken = dict.fromkeys(ROWS, 0)
        self.outputs: dict[Storage, str] = {}
        self.extents: dict[Storage, list[str]] = {}  # of each output, in Python
        self.returned: list[Value] = []
        self.allocations: list[str] = []
        self._promises: list[Expr] = []
        self.guesses: list[str] = []  # the extents that only the kernel can tell, which start as 0
        self.endings: list[list[str]] = []  # Python statements, by the number that the kernel gives

    def write(self, exits: Sequence[Exit]) -> Block:
        """Fills each exit's site, and gives the statements that come after all of them."""
        builder, sites = self._builder, Block()
        self._code = builder.slot("exit", I64)
        self._sites: list[Block] = []
        for each in exits:
            self._taken = dict.fromkeys(ROWS, 0)
            with builder.inside(each.site.body, place=each.site.place):
                text = self._text(each.value, bool(self._arguments.torch) and not each.error)
            self.returned += [] if each.error else [each.value]
            if each.error:
                text = f"located({self._arguments.held(each.error)}(*{text}), {self._arguments.held(each.site.place)})"
            self._ending(each.site.body, [f"{'raise' if each.error else 'return'} {text}"])
        if len(self.endings) > 1:
            self.slots[I64].append(self._code)
        else:
            for site in self._sites:
                site.clear()
        self._body.body[:0] = (
            Check(self._body.place, each, ValueError, "an extent is too large") for each in self._promises
        )
        with builder.inside(sites):
            for type_, row in ROWS.items():
                if self.slots[type_]:
                    shape = [build.const(len(self.slots[type_]))]
                    storage = memory.new_storage(builder, row, np.dtype(f"{type_.kind}8"), shape)
                    self._arguments.declare(storage, row)
                    for at, slot in enumerate(self.slots[type_]):
                        builder.assign(build.load(storage.buffer, build.const(at)), slot)
        return sites

    def _ending(self, block: Block, lines: list[str]) -> None:
        if lines not in self.endings:
            self.endings.append(lines)
        with self._builder.inside(block), self._builder.inside(site := self._builder.reserve()):
            self._builder.assign(self._code, build.const(self.endings.index(lines)))
        self._sites.append(site)

    def _sent(self, expr: Expr) -> str:
        """Python for a real number, as an int or a float."""
        if isinstance(expr, Const):
            return self._arguments.held(expr.value) if expr.type.is_float else repr(expr.value)
        type_ = F64 if expr.type.is_float else I64
        at, slots = self._taken[type_], self.slots[type_]
        self._taken[type_] += 1
        if at == len(slots):
            slots.append(self._builder.slot("result", type_))
        self._builder.assign(slots[at], scalars.cast(expr, type_))
        return f"{ROWS[type_]}.item({at})" + (" % 2**64" if expr.type == U64 else "")

    def _text(self, value: Value, as_tensors: bool) -> str:
        held = self._arguments.held
        match value:
            case Number(parts, is_weak):
                scalars.settled(value)
                text = self._sent(parts[0]) if len(parts) == 1 else f"complex({', '.join(map(self._sent, parts))})"
                if is_weak:
                    return f"bool({text})" if value.dtype.kind == "b" else text
                return (
                    self._tensor(f"np.array({text}, np.{value.dtype})") if as_tensors else f"np.{value.dtype}({text})"
                )
            case Array():
                return self._array(value, as_tensors)
            case Static(thing) if not isinstance(thing, Closure | Method):
                return "None" if thing is None else held(thing)
            case tuple():
                as_tensors &= not isinstance(value, Formatted)
                items = "".join(f"{self._text(item, as_tensors)}, " for item in value)
                if isinstance(value, List | Formatted):
                    return f"[{items}]" if isinstance(value, List) else f"{held(operator.call)}({items})"
                return f"({items})" if type(value) is tuple else f"{held(type(value))}({items})"
        raise Refusal(f"{described(value)} cannot be returned", "bad-return", self._builder.place)

    def _tensor(self, array: str) -> str:
        return f"{self._arguments.held(self._arguments.torch.from_numpy)}({array})"

    def _array(self, array: Array, as_tensor: bool) -> str:
        for given in self._arguments.arrays:
            if given.value == array:
                return given.original
        text = self._ndarray(array)
        if not as_tensor:
            return text
        if array.storage in self.outputs and views.is_whole(self._builder, array):
            return self._tensor(text)
        owners = (given.original for given in self._arguments.arrays if given.value.storage is array.storage)
        return f"tensor_view({text}, {next(owners, None) or self.outputs[array.storage]})"

    def _ndarray(self, array: Array) -> str:
        builder, storage = self._builder, array.storage
        roots = {given.value.storage: given.root for given in self._arguments.arrays}
        root = roots.get(storage) or self.outputs.get(storage) or self._output(storage)
        half = "" if array.half is None else (".real", ".imag")[array.half]
        if views.is_whole(builder, array):
            order = [axis.root for axis in array.axes]
            return (root if order == list(range(array.ndim)) else f"{root}.transpose({order})") + half
        starts = ", ".join(map(self._sent, array.starts))
        axes = ", ".join(f"({self._sent(extent)}, {axis}, {self._sent(step)})" for extent, axis, step in array.axes)
        return f"view({root}{'.reshape(-1)' if array.is_flat else ''}, [{starts}], [{axes}]){half}"

    def _output(self, storage: Storage) -> str:
        """A local array that is returned becomes a parameter."""
        builder, arguments = self._builder, self._arguments
        memory.force(builder, storage)
        self.outputs[storage] = name = f"out{len(self.outputs)}"
        made, *fill = storage.site
        assert isinstance(made, Allocate)
        declared, extents, unknown = [], [], []
        for extent in storage.shape:
            is_size = isinstance(extent, Const) or extent in arguments.sizes
            declared.append(extent if is_size else arguments.size("OUT_N"))
            if (text := _on_host(arguments, extent)) is None:
                self.guesses.append(text := f"extent{len(self.guesses)}")
                unknown.append((text, extent, declared[-1]))
            elif not is_size:  # it holds, and lets the compiler prove the subscripts
                self._promises.append(build.ge(declared[-1], builder.ranges.expanded(extent)))
            extents.append(text if is_size or text in self.guesses else f"max({text}, 0)")
        self.extents[storage] = extents
        is_cleared = bool(made.clear) and not storage.depth
        self.allocations.append(
            f"{name} = np.{'zeros' if is_cleared else 'empty'}(({', '.join(extents)},), np.{storage.dtype})"
        )
        arguments.declare(storage, name, shape=declared)
        storage.site[:] = []
        if unknown:
            self._ask_for_room(storage, unknown)
        storage.site += [*([] if is_cleared else made.clear), *fill]
        return name

    def _ask_for_room(self, storage: Storage, extents: list[tuple[str, Expr, Expr]]) -> None:
        """The kernel stops where it makes the array, and says its shape. Then the call starts again."""
        builder = self._builder
        if storage.depth:
            message = "an array that is made in a loop and returned must have a shape that the arguments decide"
            raise Refusal(message, place=storage.place)
        taken, self._taken = self._taken, dict.fromkeys(ROWS, 0)
        differs = build.any_of(build.ne(extent, size) for _, extent, size in extents)
        with builder.inside(storage.site, place=storage.place), builder.when(differs):
            self._ending(builder.block, [f"{name} = {self._sent(extent)}" for name, extent, _ in extents])
            builder.emit(Leave(storage.place, self._body))
        self._taken = taken
