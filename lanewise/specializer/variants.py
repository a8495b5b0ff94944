"""The kernels that serve one signature. The usual one assumes the usual call, and hands any other to a careful one."""

from collections.abc import Callable, Hashable, Sequence
from types import FunctionType
from typing import Any, NamedTuple, NoReturn

from lanewise.api import result_of
from lanewise.errors import CompileError, KernelError
from lanewise.request import Request, prepare
from lanewise.result import Result
from lanewise.specializer import translation
from lanewise.specializer.code.tree import Check
from lanewise.specializer.host import wrapper
from lanewise.specializer.host.results import on_host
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
_CURABLE = {Status.OUT_OF_BOUNDS, Status.BAD_INDEX, Status.ASSERTION_FAILED}


class Settings(NamedTuple):
    request: Request
    cache: bool


class Variant(NamedTuple):
    translation: Translation
    result: Result
    call: Callable[..., Any]


class Variants:
    """`forget` drops what was compiled for the function, and `recall` drops only the shortcuts to it."""

    def __init__(
        self,
        function: FunctionType,
        settings: Settings,
        stale: Callable[[Sequence[Any]], Any],
        recall: Callable[[], None],
    ) -> None:
        self._function, self._settings, self._stale, self._recall = function, settings, stale, recall
        self._compiled: dict[Hashable, Variant] = {}
        self._needs_care = False
        self.last: Variant | None = None  # the one that the latest unusual call went to

    def usual(self, values: Sequence[Any]) -> Variant:
        return self._variant(values, self._needs_care, APART)

    def _variant(self, values: Sequence[Any], is_careful: bool, sharing: Sharing) -> Variant:
        key = is_careful, tuple(sharing.same.items()), tuple(sharing.spans.items())
        if key not in self._compiled:
            self._compiled[key] = self._compile(values, is_careful, sharing)
        self.last = self._compiled[key]
        return self._compiled[key]

    def _compile(self, values: Sequence[Any], is_careful: bool, sharing: Sharing) -> Variant:
        found = translation.translate(self._function, values, is_careful, sharing)
        fields: dict[str, Any] = self._settings.request.to_json() | {"source": found.source}
        try:
            result = result_of(prepare(**fields), self._settings.cache)
        except CompileError as error:
            if not is_careful and any(each.code == "out-of-bounds" for each in error.diagnostics):
                return self._variant(values, True, sharing)
            raise translation.error(
                (found.places[each.line - 1], each.code, each.message) for each in error.diagnostics
            ) from None
        count, arguments = len(values), found.arguments
        call = wrapper.compiled(
            arguments,
            count,
            list(wrapper.body(arguments, found.results, count)),
            kernel=result.load(copy=True),
            holds=arguments.bindings.hold,
            stale=self._stale,
            careful=lambda values: self._variant(values, True, sharing).call(*values),
            shared=lambda values: self._shared(found, values),
            failed=lambda error, values: self._failed(found, error, values),
        )
        return Variant(found, result, call)

    def _shared(self, found: Translation, values: Sequence[Any]) -> Any:
        listed = ", ".join(given.plain for given in found.arguments.arrays)
        sharing = sharing_of(wrapper.compiled(found.arguments, len(values), [f"return [{listed}]"])(*values))
        if sharing == APART:
            raise KernelError("an array that is written overlaps itself", Status.OVERLAP)
        return self._variant(values, found.arguments.builder.is_careful, sharing).call(*values)

    def _failed(self, found: Translation, error: KernelError, values: Sequence[Any]) -> Any:
        sharing = found.arguments.sharing
        if error.status is Status.OVERLAP and sharing is APART:
            return self._shared(found, values)
        is_untouched = not found.writes_arguments or error.status not in WHILE_RUNNING
        if error.status not in _CURABLE or found.arguments.builder.is_careful or not is_untouched:
            _raise(found, error, values)
        result = self._variant(values, True, sharing).call(*values)
        self._needs_care = True  # the call was right, so there will be more like it
        self._recall()
        return result


def _raise(found: Translation, error: KernelError, values: Sequence[Any]) -> NoReturn:
    """What Python would."""
    if error.status in _ERRORS:
        kind, message = _ERRORS[error.status]
        raise wrapper.located(kind(message), found.places[0])
    if error.status is not Status.ASSERTION_FAILED:
        raise error
    suspects = _suspects(found, values)
    kinds = {check.error for check in suspects}
    message = ", or ".join(dict.fromkeys(check.message for check in suspects))
    failure = kinds.pop()(message) if len(kinds) == 1 else KernelError(message, error.status)
    for place in dict.fromkeys(check.place._replace(column=1) for check in suspects):
        wrapper.located(failure, place)
    raise failure


def _suspects(found: Translation, values: Sequence[Any]) -> list[Check]:
    """The first check that the arguments alone fail, or else all that they do not decide."""
    arguments = found.arguments
    listed = ", ".join(str(on_host(arguments, check.condition)) for check in found.checks)
    outcomes = wrapper.compiled(arguments, len(values), [*wrapper.setup(arguments), f"return [{listed}]"])(*values)
    failed = [check for check, holds in zip(found.checks, outcomes, strict=True) if holds is not None and not holds]
    return failed[:1] or [check for check, holds in zip(found.checks, outcomes, strict=True) if holds is None]
