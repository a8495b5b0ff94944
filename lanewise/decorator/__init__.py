"""`@lanewise.kernel`: compiles a function where it is written, with the helpers and constants that it names."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, update_wrapper
from operator import attrgetter
from types import FunctionType
from typing import Any, NamedTuple, overload

from lanewise.api import result_of
from lanewise.decorator.bindings import Bindings
from lanewise.decorator.listing import Listing
from lanewise.decorator.names import Program, resolve
from lanewise.errors import CompileError, RequestError
from lanewise.request import Request, prepare
from lanewise.result import Reloadable, Result
from lanewise.runtime.tracing import is_traced, traced_call

_VARIANTS_KEPT = 16  # so that a constant that switches between a few values loads each kernel once


class _Variant(Reloadable):
    """The kernel, for one set of values of the names that it uses."""

    def __init__(self, source: str, result: Result, copy: bool) -> None:
        self.source, self.result, self._copy = source, result, copy
        self.warned = False
        self.call: Callable[..., None] = self._first_call

    def __call__(self, /, *args: Any, **named: Any) -> None:
        if is_traced():
            traced_call(self, *args, **named)
            return
        self.call(*args, **named)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Variant, (self.source, self.result, self._copy)

    def _first_call(self, /, *args: Any, **named: Any) -> None:
        # No cached_property: Python 3.11 holds a lock for it, which a child forked meanwhile could never take.
        self.call = self.result.load(copy=True) if self._copy else self.result.load()
        self.call(*args, **named)


class _Compiled(NamedTuple):
    bindings: Bindings
    variant: _Variant


class Kernel(Reloadable):
    """Call it as you would call `result.load()`. It is compiled again when a name that it uses is rebound."""

    def __init__(self, function: FunctionType, settings: Request, cache: bool, copy: bool) -> None:
        @lru_cache(_VARIANTS_KEPT)
        def variant(source: str, entry: str) -> _Variant:
            fields: dict[str, Any] = settings.to_json() | {"source": source, "entry": entry}
            return _Variant(source, result_of(prepare(**fields), cache), copy)

        update_wrapper(self, function, updated=())
        self._function, self._variant = function, variant
        self._compiled: _Compiled | None = None
        program = resolve(function)
        self._sizes = program.sizes
        if not program.incomplete:
            self._compile(program)

    @property
    def source(self) -> str:
        """What was compiled, in the kernel language. The kernel is on the lines that it has in its file."""
        return self._current().source

    @property
    def result(self) -> Result:
        return self._current().result

    def __call__(self, /, *args: Any, **named: Any) -> None:
        if is_traced():
            traced_call(self, *args, **named)
            return
        self._current().call(*args, **named)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name, as a function does. Where another process could not import it, as what it is now compiled to."""
        name = self._function.__qualname__
        with suppress(AttributeError):
            if self.__module__ != "__main__" and attrgetter(name)(sys.modules.get(self.__module__)) is self:
                return name
        return self._current().__reduce__()

    def _current(self) -> _Variant:
        compiled = self._compiled
        if compiled and compiled.bindings.hold():
            return compiled.variant
        return self._compile(resolve(self._function, self._sizes))

    def _compile(self, program: Program) -> _Variant:
        listing = Listing(program)
        try:
            variant = self._variant(listing.text, listing.entry)
        except CompileError as error:
            raise listing.error(error.diagnostics) from None
        if not variant.warned:
            listing.warn(variant.result.warnings)
            variant.warned = True
        self._compiled = _Compiled(program.bindings, variant)  # one store, as other threads may be calling
        return variant


@overload
def kernel(function: Callable[..., object], /) -> Kernel: ...
@overload
def kernel(
    *,
    target: str | Sequence[str] = ...,
    emit: Sequence[str] | None = ...,
    options: Mapping[str, object] | None = ...,
    cache: bool = ...,
    copy: bool = ...,
) -> Callable[[Callable[..., object]], Kernel]: ...
def kernel(
    function: Callable[..., object] | None = None,
    /,
    *,
    target: str | Sequence[str] = "cpu",
    emit: Sequence[str] | None = None,
    options: Mapping[str, object] | None = None,
    cache: bool = True,
    copy: bool = False,
) -> Kernel | Callable[[Callable[..., object]], Kernel]:
    """Compiles the function; it is never run as Python. `copy` is for `load`, and the rest for `lanewise.compile`."""

    def decorate(function: Callable[..., object]) -> Kernel:
        if not isinstance(function, FunctionType) or not function.__name__.isidentifier():
            raise RequestError(f"lanewise.kernel takes a function written with def, not {function!r:.80}")
        return Kernel(function, prepare("", target=target, emit=emit, options=options), cache, copy)

    return decorate if function is None else decorate(function)
