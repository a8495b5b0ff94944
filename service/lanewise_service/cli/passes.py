"""`--print-after`: the IR as passes leave it."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from lanewise.errors import RequestError
from lanewise.notes import printable
from lanewise.passes.manager import observing
from lanewise.printouts import listing
from lanewise.program import Program


@contextmanager
def printing_after(wanted: Collection[str]) -> Iterator[None]:
    """Prints as the passes run, so that a crash leaves what led to it. Only the run tells which names there are."""
    seen: dict[str, None] = {}

    def show(name: str, program: Program) -> None:
        seen[name] = None
        if name in wanted or "all" in wanted:
            lines = [f"# after {name}", *listing(program).split("\n")]
            print("\n".join(map(printable, lines)), file=sys.stderr)

    with observing(show):
        yield
    if not seen:
        raise RequestError("--print-after has nothing to print: this language bypasses the passes")
    for name in wanted:
        if name != "all" and name not in seen:
            raise RequestError(f"unknown pass {name!r:.80}; this target's passes: {', '.join(seen)} (or all)")
