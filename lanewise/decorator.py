"""`@lanewise.kernel`: compiles a function where it is written, with the helpers and constants that it names."""

import ast
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, update_wrapper
from types import FunctionType
from typing import Any, overload

from lanewise.api import compile as compile_source
from lanewise.errors import CompileError, RequestError
from lanewise.result import Result


class Kernel:
    """Call it as you would call `result.load()`. `source` is what was compiled; the kernel keeps its lines."""

    def __init__(self, source: str, result: Result) -> None:
        self.source, self.result = source, result

    @cached_property
    def _loaded(self) -> Callable[..., None]:
        return self.result.load()

    def __call__(self, /, *args: Any, **named: Any) -> None:
        self._loaded(*args, **named)


@overload
def kernel(function: Callable[..., object], /) -> Kernel: ...
@overload
def kernel(
    *,
    target: str | Sequence[str] = ...,
    emit: Sequence[str] | None = ...,
    options: Mapping[str, object] | None = ...,
    cache: bool = ...,
) -> Callable[[Callable[..., object]], Kernel]: ...
def kernel(
    function: Callable[..., object] | None = None,
    /,
    *,
    target: str | Sequence[str] = "cpu",
    emit: Sequence[str] | None = None,
    options: Mapping[str, object] | None = None,
    cache: bool = True,
) -> Kernel | Callable[[Callable[..., object]], Kernel]:
    """Compiles the function at once; it is never run as Python. The keywords are those of `lanewise.compile`."""

    def decorate(function: Callable[..., object]) -> Kernel:
        if not isinstance(function, FunctionType) or not function.__name__.isidentifier():
            raise RequestError(f"lanewise.kernel takes a function written with def, not {function!r:.80}")
        source = _Source(function)
        try:
            result = compile_source(
                source.text, entry=function.__name__, target=target, emit=emit, options=options, cache=cache
            )
        except CompileError as error:
            for diagnostic in error.diagnostics:
                error.add_note(source.place(diagnostic.line))
            raise
        compiled = Kernel(source.text, result)
        update_wrapper(compiled, function, updated=())
        return compiled

    return decorate if function is None else decorate(function)


class _Source:
    """A file of the kernel language. Each function is on the lines that it has in its own file, if those are free."""

    def __init__(self, function: FunctionType) -> None:
        self._lines: dict[int, str] = {}
        self._places: dict[int, str] = {}
        self._named: dict[str, object] = {function.__name__: function}
        self._constants: list[str] = []
        self._add(function.__name__, function)
        lines = (self._lines.get(number, "\n") for number in range(1, max(self._lines) + 1))
        self.text = "".join([*lines, *self._constants])

    def place(self, line: int) -> str:
        return self._places.get(line, "in a constant that the kernel names")

    def _add(self, name: str, function: FunctionType) -> None:
        first, lines = _definition(function, name)
        tree = ast.parse("".join(lines))
        start = first if self._lines.keys().isdisjoint(range(first, first + len(lines))) else max(self._lines) + 1
        for at, line in enumerate(lines):
            self._lines[start + at] = line
            self._places[start + at] = f'in "{function.__code__.co_filename}", line {first + at}: {line.strip()}'
        visible = function.__globals__ | dict(_closure(function))
        for used in dict.fromkeys(node.id for node in ast.walk(tree) if isinstance(node, ast.Name)):
            if used not in function.__code__.co_varnames:
                self._take(used, visible.get(used))

    def _take(self, name: str, value: object) -> None:
        """Any other name is the language's own, a size, or a mistake that the compiler will point out."""
        if not isinstance(value, FunctionType | int | float):
            return
        if name in self._named:
            if repr(self._named[name]) != repr(value):
                raise RequestError(f"the kernel and its helpers know two different things as {name}; rename one")
            return
        self._named[name] = value
        if isinstance(value, FunctionType):
            self._add(name, value)
        elif name not in ("inf", "nan", "pi"):
            plain = value if isinstance(value, bool) else int(value) if isinstance(value, int) else float(value)
            self._constants.append(f"{name} = {plain!r}\n")


def _closure(function: FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not set yet
            yield name, cell.cell_contents


def _definition(function: FunctionType, name: str) -> tuple[int, list[str]]:
    """The number of the function's `def` line, and its lines from there, as a top-level function called `name`."""
    try:
        lines, first = inspect.getsourcelines(function)
    except OSError as error:
        message = f"the source of {name} cannot be read; write it in a .py file, or pass it to lanewise.compile"
        raise RequestError(message) from error
    # Python lets a body be indented by any amount, so only the first line has to move.
    skipped = next((at for at, line in enumerate(lines) if line.split()[:1] == ["def"]), None)
    if skipped is None:
        raise RequestError(f"{name} must be written with a plain def")
    heading = f"def {name}({lines[skipped].partition('(')[2]}"
    return first + skipped, _unquoted([f"{line.rstrip()}\n" for line in (heading, *lines[skipped + 1 :])])


def _unquoted(lines: list[str]) -> list[str]:
    """Turns `x: "f32[N]"` into `x: (f32[N])`, which keeps every column."""
    (definition,) = ast.parse("".join(lines)).body
    assert isinstance(definition, ast.FunctionDef)
    encoded = [bytearray(line.encode()) for line in lines]
    for node in (argument.annotation for argument in definition.args.args):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.end_lineno and node.end_col_offset:
            encoded[node.lineno - 1][node.col_offset] = ord("(")
            encoded[node.end_lineno - 1][node.end_col_offset - 1] = ord(")")
    return [line.decode() for line in encoded]
