"""`@lanewise.jit`: compiles an ordinary NumPy function, for the types of each call. See docs/jit.md."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import update_wrapper
from types import FunctionType, MethodType
from typing import Any, NamedTuple, Self, TypeAlias, overload

from lanewise.errors import RequestError
from lanewise.registry import BACKENDS, backend_name, installed
from lanewise.request import prepare
from lanewise.runtime import SignatureTable, signature_of
from lanewise.specializer import pickling
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.explain.explanation import Explanation
from lanewise.specializer.explain.rehearsal import Rehearsal
from lanewise.specializer.host.outline import Outline, outline
from lanewise.specializer.python import source
from lanewise.specializer.variants import Settings, Variants

CPU_BACKENDS = ("cpu", "mlir")

# An example is a call's arguments, by position or by name. A function that makes them costs nothing at an import.
Example: TypeAlias = tuple[Any, ...] | dict[str, Any]
Examples: TypeAlias = Sequence[Example] | Callable[[], Sequence[Example]]


class Keywords(NamedTuple):
    """As they were given, since what `cpu` means differs between machines."""

    target: str | Sequence[str]
    options: dict[str, object]
    cache: bool


class Function(SignatureTable):
    """Call it as you would the function, which is `py_func`."""

    def __init__(self, function: FunctionType, keywords: Keywords, examples: Examples = ()) -> None:
        super().__init__(self._callable)
        update_wrapper(self, function, updated=())
        self.py_func, self.keywords, self.examples = function, keywords, examples
        self._settings = _settings(keywords)
        self._stand_in: FunctionType | None = None
        self.__signature__ = inspect.signature(function, follow_wrapped=False)
        self._variants: dict[Hashable, Variants] = {}
        with suppress(Refusal):  # now, before its file can change; a fault waits for the first call
            source.read(function)

    def __repr__(self) -> str:
        return f"<lanewise.jit {self.py_func.__qualname__}>"

    def explain(self, /, *args: Any, **named: Any) -> Explanation:
        """The decisions of the kernel that this call runs. It makes the call on copies, and raises what that does."""
        values = self._bound(args, named)
        return Explanation(self.py_func, *Rehearsal(self._variants_for(values)).last_run(values))

    def outliner(self, /, *args: Any, **named: Any) -> Callable[..., Outline]:
        """For a tracer: a function of arguments that are like these, but may have symbolic sizes and no memory."""
        values = self._bound(args, named)
        found = self._variants_for(values).usual(values).translation
        return lambda *args, **named: outline(found.arguments, found.results, self._bound(args, named))

    def example_calls(self) -> list[tuple[tuple[Any, ...], dict[str, Any]]]:
        """The arguments of each example, by position and by name."""
        return calls_of(self.examples)

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else MethodType(self, instance)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> str | tuple[Any, ...]:  # type: ignore[override]
        """By name if any process can import it. Otherwise the pickler decides how the plain function goes."""
        name = self.py_func.__qualname__
        is_named = pickling.named(self.__module__, name) is self
        if is_named and self.__module__ != "__main__":
            return name
        function: Any = self._portable if is_named else self.py_func
        return _unpickled, (function, self.keywords, pickling.sources_of(function))

    @property
    def _portable(self) -> FunctionType:
        """`py_func`, under a name at which `pickle` finds it."""
        if not self._stand_in or self._stand_in.__code__ is not self.py_func.__code__:
            self._stand_in = pickling.renamed(self.py_func, f"{self.py_func.__qualname__}._portable")
        return self._stand_in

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


def _unpickled(function: FunctionType, keywords: Keywords, sources: pickling.Sources) -> Function:
    name = function.__qualname__.removesuffix("._portable")
    owner = pickling.named(function.__module__, name)
    if isinstance(owner, Function) and owner._stand_in is function:
        return owner
    pickling.restore(function, sources)
    return Function(function if name == function.__qualname__ else pickling.renamed(function, name), keywords)


def calls_of(examples: Examples) -> list[tuple[tuple[Any, ...], dict[str, Any]]]:
    listed = _checked(examples() if callable(examples) else examples)
    return [((), each) if isinstance(each, dict) else (each, {}) for each in listed]


def _checked(examples: object) -> Sequence[Example]:
    if not isinstance(examples, list | tuple) or not all(isinstance(each, tuple | dict) for each in examples):
        raise RequestError("`examples` is a list with a tuple or a dict of arguments for each call, as in [(x, y)]")
    return examples


def _settings(keywords: Keywords) -> Settings:
    target = keywords.target
    for each in [target] if isinstance(target, str) else target:
        if isinstance(each, str) and (name := backend_name(each)) not in CPU_BACKENDS and name in installed(BACKENDS):
            advice = "for another device, write a `lanewise.kernel`"
            raise RequestError(f"lanewise.jit runs on the CPU only, not on {each!r}; {advice}")
    return Settings(prepare("", target=target, options=keywords.options), keywords.cache)


@overload
def jit(function: Callable[..., Any], /) -> Function: ...
@overload
def jit(
    *,
    target: str | Sequence[str] = ...,
    options: Mapping[str, object] | None = ...,
    cache: bool = ...,
    examples: Examples = ...,
) -> Callable[[Callable[..., Any]], Function]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    target: str | Sequence[str] = "cpu",
    options: Mapping[str, object] | None = None,
    cache: bool = True,
    examples: Examples = (),
) -> Function | Callable[[Callable[..., Any]], Function]:
    """Compiles the function at its first call with each kind of arguments.

    `examples` are the calls that `lanewise check` gates. The other keywords are `lanewise.compile`'s.
    """

    def decorate(function: Callable[..., Any]) -> Function:
        plain = getattr(function, "py_func", function)
        if not isinstance(plain, FunctionType) or not plain.__name__.isidentifier():
            raise RequestError(f"lanewise.jit takes a function written with def, not {function!r:.80}")
        return Function(
            plain, Keywords(target, dict(options or {}), cache), examples if callable(examples) else _checked(examples)
        )

    return decorate if function is None else decorate(function)
