"""`lanewise.compile`: the compiler in process."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress

from lanewise.errors import warn_caller
from lanewise.forks import delaying_forks
from lanewise.limits import Limits
from lanewise.request import Request, prepare
from lanewise.result import Result
from lanewise.store import StoreError, shared_store


def compile(
    source: str,
    *,
    language: str = "lanewise",
    entry: str | None = None,
    target: str | Sequence[str] = "cpu",
    emit: Sequence[str] | None = None,
    options: Mapping[str, object] | None = None,
    cache: bool = True,
    limits: Limits | None = None,
) -> Result:
    """Compiles one kernel of `source`. The arguments are the fields of `POST /v1/compile`; see docs/api.md.

    Raises CompileError for a fault in the source and RequestError for one in the other arguments.
    Issues each of the result's warnings as a CompileWarning.
    """
    request = prepare(source, language=language, entry=entry, target=target, emit=emit, options=options, limits=limits)
    result = result_of(request, cache)
    warn_caller(result.kernel, result.warnings)
    return result


def result_of(request: Request, cache: bool = True) -> Result:
    """For a caller that shows the result's warnings in its own way."""
    with delaying_forks():
        if not cache:
            return _compiled(request)
        store = shared_store()
        with suppress(StoreError):  # reported below, when the result cannot be stored either
            if found := store.get(request.key):
                return found
        result = _compiled(request)
        try:
            store.put(result, request.to_json())
        except StoreError as error:
            warnings.warn(f"the result was not cached: {error}", RuntimeWarning, stacklevel=3)
    return result


def _compiled(request: Request) -> Result:
    from lanewise import pipeline  # a hit in the cache needs none of the compiler

    return pipeline.run(request)
