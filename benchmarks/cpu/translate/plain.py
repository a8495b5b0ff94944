"""What the translations need to know of a kernel's source."""

import ast
from collections.abc import Iterable
from typing import NamedTuple


class Parameter(NamedTuple):
    name: str
    dtype: str
    extents: list[ast.expr]  # none for a scalar


def axes(subscript: ast.Subscript) -> list[ast.expr]:
    return list(subscript.slice.elts) if isinstance(subscript.slice, ast.Tuple) else [subscript.slice]


class PlainLoops:
    """A file of one kernel. Its translations take the parameters, and then the `sizes` in this order."""

    def __init__(self, source: str, sizes: Iterable[str]) -> None:
        (function,) = ast.parse(source).body
        self.body: list[ast.stmt] = function.body
        self.parameters = [_parameter(each) for each in function.args.args]
        self.sizes = list(sizes)
        self._threaded = {number for number, line in enumerate(source.splitlines(), 1) if line.endswith("# threads")}
        dtypes = {each.dtype for each in self.parameters}
        self.has_bf16 = "bf16" in dtypes
        self.is_single = "f64" not in dtypes  # so its literals must not widen the arithmetic
        self.has_threads = bool(self._threaded)

    def is_threaded(self, loop: ast.For) -> bool:
        return loop.lineno in self._threaded


def _parameter(argument: ast.arg) -> Parameter:
    if isinstance(kind := argument.annotation, ast.Subscript):
        return Parameter(argument.arg, ast.unparse(kind.value), axes(kind))
    return Parameter(argument.arg, ast.unparse(kind), [])
