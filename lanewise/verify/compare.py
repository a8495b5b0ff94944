"""Runs one trial on the interpreter and on an artifact, and compares every byte."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from lanewise import ir
from lanewise.errors import KernelError
from lanewise.interpreter.memory import Array, footprint
from lanewise.interpreter.numbers import Value, value_of
from lanewise.ir import walk
from lanewise.status import WHILE_RUNNING, Status
from lanewise.verify.guarded import Guarded
from lanewise.verify.reference import Promise, Reference, TooLong
from lanewise.verify.spans import ANYTHING, Span, Undecided, settled
from lanewise.verify.trials import Trial, contents, layout

# Takes the kernel's parameters in order and its sizes by name, and raises KernelError to refuse.
Loaded: TypeAlias = Callable[..., object]


class Verdict(StrEnum):
    EXACT = "agree bit for bit"
    CLOSE = "agree within the error that the language allows"
    REFUSED = "are refused by both"
    UNDECIDED = "have no one right result, and were checked only for stray accesses"
    TOO_LONG = "take the interpreter too long, and were not run"
    MISMATCH = "disagree"


class Finding(NamedTuple):
    trial: str
    verdict: Verdict
    detail: str = ""


class _Mismatch(Exception):
    pass


class _Call:
    """A trial's arguments in memory of their own."""

    def __init__(self, kernel: ir.Kernel, trial: Trial, initial: Mapping[str, Array], *, at_end: bool) -> None:
        self.memory: dict[str, Guarded] = {}
        self.arguments: dict[str, Value] = {}
        for at, param in enumerate(kernel.params):
            if isinstance(param, ir.Var):
                self.arguments[param.name] = initial[param.name].item()
                continue
            owner, offset = trial.aliases.get(param.name, (param.name, 0))
            if owner == param.name:
                self.memory[owner] = Guarded(initial[owner], param.align, at_end=at_end, canary=(0xA5 + at) % 256)
            flat, (shape, strides) = self.memory[owner].flat[offset:], layout(param, trial.sizes)
            self.arguments[param.name] = as_strided(flat, shape, [stride * flat.itemsize for stride in strides])


class Comparer:
    def __init__(self, kernel: ir.Kernel, loaded: Loaded, promise: Promise) -> None:
        self._kernel, self._loaded, self._reference = kernel, loaded, Reference(promise)
        self._outputs = [buffer for buffer in kernel.buffers if buffer in walk.stored_in(kernel.body)]

    def finding(self, trial: Trial) -> Finding:
        try:
            with np.errstate(all="ignore"):
                return Finding(str(trial), self._verdict(trial))
        except TooLong:
            return Finding(str(trial), Verdict.TOO_LONG)
        except _Mismatch as mismatch:
            return Finding(str(trial), Verdict.MISMATCH, str(mismatch))

    def _verdict(self, trial: Trial) -> Verdict:
        initial = contents(self._kernel, trial)
        expected, fault = _Call(self._kernel, trial, initial, at_end=True), None
        try:
            self._reference.start(trial.iterations)
            self._reference.run(self._kernel, {**expected.arguments, **trial.sizes})
        except (KernelError, Undecided) as error:
            fault = error.with_traceback(None)
        for at_end in (True, False):
            actual = _Call(self._kernel, trial, initial, at_end=at_end)
            refusal = self._run(actual, trial)
            if isinstance(fault, Undecided):
                verdict = Verdict.UNDECIDED
            elif refusal:
                verdict = self._judge_refusal(refusal, fault, trial, actual, initial)
            elif fault:
                raise _Mismatch(f"the call was accepted, but {fault}")
            else:
                verdict = self._judge_values(actual, expected)
        return verdict

    def _run(self, call: _Call, trial: Trial) -> KernelError | None:
        refusal = None
        try:
            self._loaded(*call.arguments.values(), **trial.sizes)
        except KernelError as error:
            if error.status is Status.DEVICE_ERROR:  # no call may fault, whatever the interpreter makes of it
                raise _Mismatch(str(error)) from None
            refusal = error
        for name, guarded in call.memory.items():
            if not guarded.margins_are_intact():
                raise _Mismatch(f"the call wrote outside {name}")
        return refusal

    def _judge_refusal(
        self, refusal: KernelError, fault: Exception | None, trial: Trial, call: _Call, initial: Mapping[str, Array]
    ) -> Verdict:
        overlaps = trial.may_refuse or any(_may_overlap_itself(*layout(one, trial.sizes)) for one in self._outputs)
        if not fault and not (overlaps and refusal.status in (Status.OVERLAP, None)):
            raise _Mismatch(f"a valid call was refused: {refusal}")
        may_write = refusal.status in WHILE_RUNNING and _is_steered_by_data(self._kernel.body)
        spared = {trial.aliases.get(one.name, (one.name,))[0] for one in self._outputs if may_write}
        for name, guarded in call.memory.items():
            if name not in spared and guarded.flat.tobytes() != initial[name].tobytes():
                raise _Mismatch(f"the call wrote to {name} and was then refused: {refusal}")
        return Verdict.REFUSED

    def _judge_values(self, actual: _Call, expected: _Call) -> Verdict:
        spans: list[Span] = []
        for buffer in self._kernel.buffers:
            if buffer.name in actual.memory:
                got, want = actual.memory[buffer.name].flat, expected.memory[buffer.name].flat
                allowed = self._settle(want)
                spans += allowed.values()
                _compare(buffer, got, want, allowed, actual.arguments[buffer.name])
        if spans and all(span == ANYTHING for span in spans) and len(spans) == self._output_size(actual):
            return Verdict.UNDECIDED
        return Verdict.CLOSE if spans else Verdict.EXACT

    def _output_size(self, call: _Call) -> int:
        return sum(call.arguments[output.name].size for output in self._outputs)

    def _settle(self, flat: Array) -> dict[int, Span]:
        """The spans of the elements that may be one of several values. Writes those that turn out to be only one."""
        spans, base = {}, flat.ctypes.data
        for address, uncertain in self._reference.uncertain.items():
            if 0 <= (at := (address - base) // flat.itemsize) < len(flat):
                if isinstance(value := settled(uncertain), Span):
                    spans[at] = value
                else:
                    flat[at] = value
        return spans


def _compare(buffer: ir.Buffer, got: Array, want: Array, spans: Mapping[int, Span], array: Array) -> None:
    bits = f"u{got.itemsize}"
    wrong = (got.view(bits) != want.view(bits)) & ((got == got) | (want == want))
    for at, span in spans.items():
        if buffer.dtype.is_float:
            span = Span(*(float(value_of(end, buffer.dtype)) for end in (span.low, span.high)))
        wrong[at] = not span.holds(float(got[at]) if buffer.dtype.is_float else int(got[at]))
    if wrong.any():
        first = int(wrong.argmax())
        right = spans.get(first, want[first])
        place = _place(buffer.name, array, first)
        raise _Mismatch(f"{place} is {got[first]!s}, not {right!s} ({wrong.sum()} of {len(got)} elements are wrong)")


def _place(name: str, array: Array, at: int) -> str:
    offsets = np.tensordot(array.strides, np.indices(array.shape), 1)
    found = np.argwhere(offsets == at * array.itemsize)
    return f"{name}{found[0].tolist()}" if len(found) else f"the memory {at} elements past the start of {name}"


def _may_overlap_itself(shape: list[int], strides: list[int]) -> bool:
    """Whether some axis fails to step over all those with shorter strides."""
    axes = sorted((stride, extent) for extent, stride in zip(shape, strides, strict=True) if extent > 1)
    steps, extents = [stride for stride, _ in axes], [extent for _, extent in axes]
    return all(shape) and any(step < footprint(extents[:at], steps[:at]) for at, step in enumerate(steps))


def _is_steered_by_data(body: ir.Block) -> bool:
    """Whether a loaded value can reach a subscript, a bound, a condition or a view."""
    loaded: set[ir.Var] = set()

    def is_loaded(*exprs: ir.Expr) -> bool:
        return any(isinstance(part, ir.Load) or part in loaded for part in walk.subexpressions(*exprs))

    statements, known = list(walk.statements(body)), -1
    while known < len(loaded):
        known = len(loaded)
        loaded.update(*(walk.writes(stmt) for stmt in statements if is_loaded(*walk.operands(stmt))))
    return any(is_loaded(*_steering(node)) for node in (*statements, *walk.expressions(body)))


def _steering(node: ir.Stmt | ir.Expr) -> tuple[ir.Expr, ...]:
    if isinstance(node, ir.Load | ir.Store):
        return node.indices
    if isinstance(node, ir.Select | ir.If | ir.While | ir.Check):
        return (node.condition,)
    return (node.start, node.stop) if isinstance(node, ir.For) else ()
