"""Evaluates a launch description for one call: its checks, its variant, its workspace and its launches.

It needs only NumPy, so that a machine with a GPU can launch what was compiled elsewhere.
"""

import json
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lanewise.abi.parameters import Parameter
from lanewise.errors import LanewiseError
from lanewise.runtime.binding import refusal
from lanewise.status import Status

FORMAT = 1
FORMAT_WITH_SHARED = 2  # a reader that passed over `shared` would launch with too little memory
MOST_GROUPS = 2**31 - 1

Json: TypeAlias = Any
Number: TypeAlias = int | float

_NUMPY_TYPES: dict[str, Any] = {"pointer": np.uint64, "bool": np.uint8, "f32": np.float32, "f64": np.float64} | {
    f"{sign}{bits}": np.dtype(f"{sign}{bits // 8}").type for sign in "iu" for bits in (8, 16, 32, 64)
}


def _wrapper(bits: int, signed: bool) -> Callable[[int], int]:
    half, mask = signed << bits - 1, (1 << bits) - 1
    return lambda value: (value + half & mask) - half


_I64 = _wrapper(64, signed=True)


def _wrapping(operation: Callable[..., Number]) -> Callable[..., Number]:
    return lambda *args: result if isinstance(result := operation(*args), float) else _I64(result)


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


_OPERATIONS: dict[str, Callable[..., Number]] = {
    **{name: _wrapping(getattr(operator, name)) for name in ("add", "sub", "mul", "neg", "abs")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge", "xor")},
    **{f"{sign}{bits}": _wrapper(bits, sign == "i") for sign in "iu" for bits in (8, 16, 32, 64)},
    "bool": bool,
    "f64": float,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
    "min": min,
    "max": max,
    "floordiv": lambda a, b: _I64(a // b) if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "quot": _quotient,
    "rem": lambda a, b: a - b * _quotient(a, b),
    "shl": lambda a, b: _I64(a << b) if 0 <= b < 64 else 0,
    "shr": lambda a, b: a >> (b if 0 <= b < 64 else 64),
}


def evaluate(expr: Json, values: Mapping[str, Number]) -> Any:
    if isinstance(expr, str):
        return values[expr]
    if not isinstance(expr, list):
        return expr
    if expr[0] == "select":
        return evaluate(expr[2] if evaluate(expr[1], values) else expr[3], values)
    return _OPERATIONS[expr[0]](*[evaluate(arg, values) for arg in expr[1:]])


class Launch(NamedTuple):
    kernel: str
    groups: int
    threads: int
    arguments: tuple[np.generic, ...]  # a pointer is a uint64


class Launcher:
    def __init__(self, description: bytes) -> None:
        self.description: dict[str, Json] = json.loads(description)
        if (found := self.description.get("format")) not in (FORMAT, FORMAT_WITH_SHARED):
            raise LanewiseError(
                f"the launch description has format {found}; this release reads up to {FORMAT_WITH_SHARED}"
            )
        self.signature = tuple(map(Parameter.from_json, self.description["arguments"]))
        self.kernels: dict[str, list[dict[str, str]]] = self.description["kernels"]
        self.uses_status: bool = self.description["uses_status"]
        # Each kernel's bytes of dynamic shared memory.
        self.shared: dict[str, int] = dict.fromkeys(self.kernels, 0) | self.description.get("shared", {})

    def call(self, arguments: Sequence[Number]) -> "Call":
        """`arguments` are those of the C ABI, with an address for each buffer. Raises KernelError if a check fails."""
        values = {entry.name: value for entry, value in zip(self.signature, arguments, strict=True)}
        with np.errstate(over="ignore"):
            values |= {
                entry.name: float(np.float32(values[entry.name]))
                for entry in self.signature
                if (entry.kind, entry.dtype) == ("scalar", "f32")
            }
        for check in self.description["checks"]:
            if not evaluate(check["require"], values):
                raise refusal(check["status"])
        _define(self.description["definitions"], values)
        variant = next(each for each in self.description["variants"] if evaluate(each["guard"], values))
        _define(variant["definitions"], values)
        return Call(self, variant, values)


def _define(definitions: Sequence[Json], values: dict[str, Number]) -> None:
    for step in definitions:
        values[step["let"]] = evaluate(step["be"], values)


class Call:
    def __init__(self, launcher: Launcher, variant: Json, values: dict[str, Number]) -> None:
        self._launcher, self._variant, self._values = launcher, variant, values
        self.width: int = variant["width"]
        self.workspace_bytes: int = evaluate(variant["workspace"], values)

    def launches(self, workspace: int, status: int) -> Iterator[Launch]:
        """In order. The workspace is aligned to 256 bytes, and the status word holds 0 before the first."""
        return self._steps(self._variant["steps"], self._values | {".workspace": workspace, ".status": status})

    def _steps(self, steps: Sequence[Json], values: dict[str, Number]) -> Iterator[Launch]:
        for step in steps:
            if "let" in step:
                _define([step], values)
            elif "if" in step:
                yield from self._steps(step["then" if evaluate(step["if"], values) else "else"], values)
            elif "for" in step:
                for values[step["for"]] in range(*(evaluate(bound, values) for bound in step["range"])):  # noqa: B020
                    yield from self._steps(step["do"], values)
            elif groups := evaluate(step["groups"], values):
                if not 0 < groups <= MOST_GROUPS:
                    raise refusal(Status.DEVICE_ERROR)
                parameters = self._launcher.kernels[step["launch"]]
                arguments = tuple(_NUMPY_TYPES[each["type"]](values[each["name"]]) for each in parameters)
                yield Launch(step["launch"], groups, evaluate(step["threads"], values), arguments)
