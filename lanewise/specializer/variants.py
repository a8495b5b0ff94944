"""The kernels that serve one signature. The usual one assumes the usual call, and hands any other to a careful one."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from types import FunctionType
from typing import Any, NamedTuple

from lanewise.api import result_of
from lanewise.errors import CompileError, KernelError, LimitError
from lanewise.request import Request, prepare
from lanewise.result import Result
from lanewise.runtime.arrays import Array
from lanewise.specializer import translation
from lanewise.specializer.code.builder import Care
from lanewise.specializer.host import wrapper
from lanewise.specializer.host.sharing import APART, Sharing, sharing_of
from lanewise.specializer.translation import Translation
from lanewise.status import WHILE_RUNNING, Status

_ERRORS: dict[Status | None, tuple[type[Exception], str]] = {
    Status.OUT_OF_BOUNDS: (IndexError, "an index is out of bounds"),
    Status.BAD_INDEX: (IndexError, "an index is out of bounds"),
    Status.BAD_SIZE: (ValueError, "an extent or a loop's bound is negative or too large"),
    Status.OUT_OF_MEMORY: (MemoryError, "an array could not be allocated"),
    Status.NEGATIVE_POWER: (ValueError, "an integer was raised to a negative power; make the base a float"),
    Status.ZERO_STEP: (ValueError, "range() arg 3 must not be zero"),
}
_TOO_LATE = (
    "an index was negative or out of bounds, or an extent of 1 had to be stretched, after the function may have "
    "written to an argument; write `i % n` for an index that is to wrap"
)
_CURABLE = {Status.OUT_OF_BOUNDS, Status.BAD_INDEX, Status.ASSERTION_FAILED}


class Settings(NamedTuple):
    request: Request
    cache: bool


class Variant(NamedTuple):
    translation: Translation
    result: Result
    call: Callable[..., Any]


class Variants:
    """`stale` makes a call after a global was rebound, and `recall` drops the function's shortcuts to its kernels."""

    def __init__(
        self,
        function: FunctionType,
        settings: Settings,
        stale: Callable[[Sequence[Any]], Any],
        recall: Callable[[], None],
    ) -> None:
        self._function, self._settings, self._stale, self._recall = function, settings, stale, recall
        self._compiled: dict[Hashable, Variant] = {}
        self._care = Care.USUAL

    def usual(self, values: Sequence[Any]) -> Variant:
        return self._variant(values, self._care, APART)

    def _variant(self, values: Sequence[Any], care: Care, sharing: Sharing) -> Variant:
        key = care, tuple(sharing.same.items()), tuple(sharing.spans.items())
        if key not in self._compiled:
            self._compiled[key] = self._compile(values, care, sharing)
        return self._compiled[key]

    def _compile(self, values: Sequence[Any], care: Care, sharing: Sharing) -> Variant:
        found = translation.translate(self._function, values, care, sharing)
        fields: dict[str, Any] = self._settings.request.to_json() | {"source": found.source}
        fields["options"] = fields["options"] | found.options
        try:
            result = result_of(prepare(**fields), self._settings.cache)
        except LimitError as error:
            message = f"this function is too large, with its helpers inlined and a version for each array: {error}"
            raise translation.error([(found.places[0], "too-large", message)]) from None
        except CompileError as error:
            if care < Care.EXACT and any(each.code == "out-of-bounds" for each in error.diagnostics):
                return self._variant(values, Care(care + 1), sharing)
            raise translation.error(
                (found.places[each.line - 1], each.code, each.message) for each in error.diagnostics
            ) from None
        count, arguments = len(values), found.arguments
        call = wrapper.compiled(
            arguments,
            count,
            list(wrapper.body(arguments, found.results, count)),
            **self._tools(found, result),
            holds=arguments.bindings.hold,
            stale=self._stale,
            careful=lambda values: self._variant(values, Care.CAREFUL, sharing).call(*values),
            shared=lambda values: self._shared(found, values),
            failed=lambda error, values: self._failed(found, error, values),
        )
        return Variant(found, result, call)

    def _tools(self, found: Translation, result: Result) -> dict[str, Any]:
        """Those with which a wrapper changes its arguments."""
        return {"kernel": result.load(copy=True)}

    def _shared(self, found: Translation, values: Sequence[Any]) -> Any:
        if (sharing := sharing_of(_arrays(found, values))) == APART:
            raise KernelError("an array that is written overlaps itself", Status.OVERLAP)
        return self._variant(values, found.arguments.builder.care, sharing).call(*values)

    def _failed(self, found: Translation, error: KernelError, values: Sequence[Any]) -> Any:
        sharing, care = found.arguments.sharing, found.arguments.builder.care
        if error.status is Status.OVERLAP and sharing is APART:
            return self._shared(found, values)
        if error.status in _CURABLE and care < Care.EXACT:
            if not found.arguments.are_written or error.status not in WHILE_RUNNING:
                result = self._variant(values, Care(care + 1), sharing).call(*values)
                self._care = max(self._care, Care.CAREFUL)  # the call was right, so there will be more like it
                self._recall()
                return result
            with _restoring(found, values):  # too late to start again, but not to learn what Python would raise
                self._variant(values, Care.EXACT, sharing).call(*values)
            raise wrapper.located(KernelError(_TOO_LATE, error.status), found.places[0])
        if error.status not in _ERRORS:
            name, _, rest = str(error).partition(" ")
            if name in found.arguments.builder.hints:  # the kernel's name for an argument
                error.args = (f"{found.arguments.builder.hints[name]} {rest}",)
            raise error
        kind, message = _ERRORS[error.status]
        raise wrapper.located(kind(message), found.places[0])


def _arrays(found: Translation, values: Sequence[Any]) -> list[Array]:
    listed = ", ".join(given.plain for given in found.arguments.arrays)
    arrays: list[Array] = wrapper.compiled(found.arguments, len(values), [f"return [{listed}]"])(*values)
    return arrays


@contextmanager
def _restoring(found: Translation, values: Sequence[Any]) -> Iterator[None]:
    """Undoes what calls with these arguments write."""
    pairs = zip(_arrays(found, values), found.arguments.arrays, strict=True)
    saved = [(array, array.copy()) for array, given in pairs if given.value.storage.writes and array.flags.writeable]
    try:
        yield
    finally:
        for array, copy in saved:
            array[...] = copy
