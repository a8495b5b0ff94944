"""`@lanewise.jit`: compiles an ordinary NumPy function, for the types of each call. See docs/jit.md."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import update_wrapper
from types import FunctionType
from typing import Any, overload

from lanewise.errors import RequestError
from lanewise.request import prepare
from lanewise.runtime import SignatureTable, signature_of
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.python import source
from lanewise.specializer.variants import Settings, Variants


class Function(SignatureTable):
    """Call it as you would the function, which is `py_func`."""

    def __init__(self, function: FunctionType, settings: Settings) -> None:
        super().__init__(self._callable)
        update_wrapper(self, function, updated=())
        self.py_func, self._settings = function, settings
        self.__signature__ = inspect.signature(function, follow_wrapped=False)
        self._variants: dict[Hashable, Variants] = {}
        with suppress(Refusal):  # now, before its file can change; a fault waits for the first call
            source.read(function)

    def __repr__(self) -> str:
        return f"<lanewise.jit {self.py_func.__qualname__}>"

    def _bound(self, args: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """One for each parameter."""
        bound = self.__signature__.bind(*args, **named)
        bound.apply_defaults()
        return list(bound.arguments.values())

    def _variants_for(self, values: Sequence[Any]) -> Variants:
        key = tuple(map(signature_of, values))
        return self._variants.setdefault(key, Variants(self.py_func, self._settings, self._stale, self.clear))

    def _callable(self, /, *args: Any, **named: Any) -> Callable[..., Any]:
        values = self._bound(args, named)
        call, parameters = self._variants_for(values).usual(values).call, self.__signature__.parameters.values()
        if any(each.kind is each.VAR_POSITIONAL for each in parameters):
            return lambda *args, **named: call(*self._bound(args, named))
        rest = [(each.name, each.default) for each in parameters][len(args) :]
        if named:
            return lambda *args, **named: call(*args, *[named.get(*each) for each in rest])
        defaults = values[len(args) :]
        return (lambda *args: call(*args, *defaults)) if rest else call

    def _stale(self, values: Sequence[Any]) -> Any:
        """A name that the function uses was rebound."""
        self._variants = {}
        self.clear()
        return self._variants_for(values).usual(values).call(*values)


@overload
def jit(function: Callable[..., Any], /) -> Function: ...
@overload
def jit(
    *, target: str | Sequence[str] = ..., options: Mapping[str, object] | None = ..., cache: bool = ...
) -> Callable[[Callable[..., Any]], Function]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    target: str | Sequence[str] = "cpu",
    options: Mapping[str, object] | None = None,
    cache: bool = True,
) -> Function | Callable[[Callable[..., Any]], Function]:
    """Compiles the function at its first call with each kind of arguments. The keywords are `lanewise.compile`'s."""

    def decorate(function: Callable[..., Any]) -> Function:
        plain = getattr(function, "py_func", function)
        if not isinstance(plain, FunctionType) or not plain.__name__.isidentifier():
            raise RequestError(f"lanewise.jit takes a function written with def, not {function!r:.80}")
        return Function(plain, Settings(prepare("", target=target, options=options), cache))

    return decorate if function is None else decorate(function)
