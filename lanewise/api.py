"""`lanewise.compile`: the compiler in process."""

from collections.abc import Mapping, Sequence

from lanewise.limits import Limits
from lanewise.request import prepare
from lanewise.result import Result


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
    """
    request = prepare(source, language=language, entry=entry, target=target, emit=emit, options=options, limits=limits)
    from lanewise import pipeline

    return pipeline.run(request)
