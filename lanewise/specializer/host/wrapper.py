"""Writes the Python function that calls a specialized kernel. It holds no text of the user's."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lanewise.errors import KernelError
from lanewise.runtime import as_ndarray
from lanewise.runtime.meaning import announce_write
from lanewise.runtime.tracing import is_traced, untraced_call
from lanewise.specializer.code.tree import Place
from lanewise.specializer.host import sharing
from lanewise.specializer.host.arguments import Arguments
from lanewise.specializer.host.results import ROWS, Results, view
from lanewise.specializer.host.tensors import may_meet, tensor_view


def note(place: Place) -> str:
    return f'in "{place.file}", line {place.line}: {place.text.strip()}'


def located(error: BaseException, place: Place) -> BaseException:
    error.add_note(note(place))
    return error


_TOOLS = {
    "np": np,
    "i64": int,
    "KernelError": KernelError,
    **{tool.__name__: tool for tool in (is_traced, untraced_call, may_meet, tensor_view)},
    **{
        tool.__name__: tool
        for tool in (as_ndarray, announce_write, located, view, sharing.span, sharing.offset, sharing.shares)
    },
}


def compiled(arguments: Arguments, count: int, lines: list[str], **given: object) -> Callable[..., Any]:
    """A function of the call's arguments, which are `a0`, `a1` and so on."""
    namespace: dict[str, Any] = _TOOLS | arguments.namespace | given
    text = f"def call({', '.join(f'a{at}' for at in range(count))}):\n" + "".join(f"    {line}\n" for line in lines)
    exec(compile(text, "<lanewise.jit>", "exec"), namespace)
    call: Callable[..., Any] = namespace["call"]
    return call


def body(arguments: Arguments, results: Results, count: int) -> Iterator[str]:
    """It needs `kernel` and `holds`, and for the calls that it cannot make `stale`, `careful`, `shared`, `failed`."""
    passed = f"({''.join(f'a{at}, ' for at in range(count))})"
    yield f"if is_traced(): return untraced_call(call, {passed}, {{}})"
    yield f"if not holds(): return stale({passed})"
    for var in sorted(arguments.builder.ranges.assumed, key=lambda var: var.name):
        yield f"if {arguments.integers[var]} < 0: return careful({passed})"
    yield from _setup(arguments)
    for at, a in enumerate(arguments.arrays):
        for b in arguments.arrays[:at] if arguments.sharing is sharing.APART else ():
            if a.value.storage in b.value.storage.taken_apart or b.value.storage in a.value.storage.taken_apart:
                first = f"may_meet({a.original}, {b.original}) and " if a.is_tensor and b.is_tensor else ""
                yield f"if {first}shares({a.plain}, {b.plain}): return shared({passed})"
    written = [given for given in arguments.arrays if given.value.storage.writes]
    for given in written:
        if given.original != given.plain != given.root and not given.is_direct:  # the kernel sees only a view of it
            yield f"announce_write({given.original})"
    for type_, row in ROWS.items():
        if results.slots[type_]:
            yield f"{row} = np.empty({len(results.slots[type_])}, np.{np.dtype(f'{type_.kind}8')})"
    call = [
        *results.allocations,
        f"try: kernel({', '.join(parameter.passed for parameter in arguments.parameters)})",
        "except KernelError as error: failure = error",
        "else:",
        *(f"    {line}" for line in _endings(results)),
        f"return failed(failure, {passed})",
    ]
    if not results.guesses:
        yield from call
        return
    yield f"{' = '.join(results.guesses)} = 0"
    yield f"saved = [(array, array.copy()) for array in [{', '.join(given.plain for given in written)}]]"
    yield "while True:"
    yield from (f"    {line}" for line in call[:-1])
    yield "        for array, copy in saved: array[...] = copy"
    yield "        continue"
    yield f"    {call[-1]}"


def _setup(arguments: Arguments) -> Iterator[str]:
    spans = arguments.sharing.spans
    for group in sorted(set(spans.values())):
        yield f"span{group} = span({', '.join(arguments.arrays[at].plain for at in spans if spans[at] == group)})"
    yield from arguments.setup


def _endings(results: Results) -> Iterator[str]:
    if len(results.endings) <= 1:
        yield from results.endings[0] if results.endings else ["pass"]
        return
    yield "ending = ints.item(-1)"
    for at, lines in enumerate(results.endings):
        yield f"if ending == {at}: {'; '.join(lines)}"
