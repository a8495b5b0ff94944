"""What a call on tensors will write and return, told from their shapes alone, for a tracer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise.specializer.host import wrapper
from lanewise.specializer.host.arguments import Arguments
from lanewise.specializer.host.results import Results
from lanewise.specializer.numpy import views
from lanewise.specializer.numpy.values import Array, Formatted, List, Number, Static, Storage, Value


class Unknown(Exception):
    """Only the call can tell. The message says why."""


class Blank:
    """A new tensor. `shape` is in the order of memory, and `order` permutes that."""

    def __init__(self, shape: Sequence[Any], order: Sequence[int], dtype: str) -> None:
        self.shape, self.order, self.dtype = shape, order, dtype


class Outline(NamedTuple):
    written: list[Any]  # among the arguments
    result: Any  # with a Blank for each new tensor
    python: str  # that made it


class _Shaped:
    """Stands for an array where a wrapper works out sizes, which may then be symbolic."""

    def __init__(self, shape: Sequence[Any]) -> None:
        self.shape = tuple(shape)

    @property
    def T(self) -> "_Shaped":
        return _Shaped(self.shape[::-1])

    def transpose(self, order: Sequence[int]) -> "_Shaped":
        return _Shaped([self.shape[axis] for axis in order])

    def __getitem__(self, _: object) -> "_Shaped":
        """An axis is turned round, or an array of rank 0 gets one."""
        return _Shaped(self.shape or [1])


def outline(arguments: Arguments, results: Results, values: Sequence[Any]) -> Outline:
    """`values` are like those that were translated, but need have no memory."""
    if results.guesses:
        raise Unknown("the data decides the shape of its result")
    returns = {_text(arguments, results, value, set()) for value in results.returned}
    if len(returns) != 1:
        raise Unknown("the data decides what it returns")
    assumed = (arguments.integers[var] for var in arguments.builder.ranges.assumed)
    written = ", ".join(given.original for given in arguments.arrays if given.value.storage.writes)
    lines = [
        *(f"if {python} < 0: raise Unknown('an index or a size is negative')" for python in sorted(assumed)),
        *arguments.setup,
        f"return Outline([{written}], {returns.pop()}, text)",
    ]
    tools = {"as_ndarray": lambda array: _Shaped(array.shape), "Unknown": Unknown, "Blank": Blank, "Outline": Outline}
    found: Outline = wrapper.compiled(arguments, len(values), lines, **tools, text="\n".join(lines))(*values)
    return found


def _text(arguments: Arguments, results: Results, value: Value, seen: set[Storage]) -> str:
    match value:
        case Number(_, is_weak=False):
            return f"Blank([], [], '{value.dtype}')"
        case Static(None):
            return "None"
        case Array(storage):
            for given in arguments.arrays:
                if given.value == value:
                    return given.original
            is_whole = value.half is None and views.is_whole(arguments.builder, value)
            if storage in seen or storage not in results.extents or not is_whole:
                raise Unknown("it returns a view, or an array whose shape the data decides")
            seen.add(storage)
            order = [axis.root for axis in value.axes]
            return f"Blank([{', '.join(results.extents[storage])}], {order}, '{storage.dtype}')"
        case tuple() if isinstance(value, List) or not isinstance(value, Formatted | Number | Static):
            items = "".join(f"{_text(arguments, results, item, seen)}, " for item in value)
            if isinstance(value, List):
                return f"[{items}]"
            return f"({items})" if type(value) is tuple else f"{arguments.held(type(value))}({items})"
    raise Unknown("it returns a Python number or object")
