"""Translates a launch description to Python, so that a call does not have to walk it.

    def sized(N):                            what the sizes alone decide, once for all calls with these sizes
        t0 = (N + 1023) // 1024
        def choose(a, x, y):                 the checks, and the variant
            if x % 16 == 0:
                def launches(workspace, status):
                    yield 'saxpy_map0_x4', t0, 128, (a, x, y, N)
                return 4, 0, launches
        return choose

No operation can fail, so each may move out of its branch. The description's names never become code.
"""

import ctypes
import itertools
import math
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from lanewise.abi.parameters import Parameter
from lanewise.runtime.binding import refusal
from lanewise.status import Status

MOST_GROUPS = 2**31 - 1

Json: TypeAlias = Any
Number: TypeAlias = int | float
# Takes the workspace and the status word. Gives each launch's kernel, groups, threads and arguments.
Launches: TypeAlias = Callable[[int, int], Iterator[tuple[str, int, int, tuple[Number, ...]]]]
# Takes the scalars and addresses. Gives the variant's width, its bytes of workspace and its launches.
Choose: TypeAlias = Callable[..., tuple[int, int, Launches]]

_HALF = 1 << 63
_WRAPPING = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "neg": "-{0}",
    "abs": "abs({0})",
    "floordiv": "{0} // {1} if {1} else 0",
    "shl": "{0} << {1} if 0 <= {1} < 64 else 0",
}
_OPERATIONS = _WRAPPING | {
    "eq": "{0} == {1}",
    "ne": "{0} != {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "gt": "{0} > {1}",
    "ge": "{0} >= {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "not {0}",
    "min": "{1} if {1} < {0} else {0}",
    "max": "{1} if {1} > {0} else {0}",
    "mod": "{0} % {1} if {1} else 0",
    "quot": "0 if not {1} else {0} // {1} if ({0} < 0) == ({1} < 0) else -(-{0} // {1})",
    "rem": "0 if not {1} else {0} % abs({1}) if {0} >= 0 else -(-{0} % abs({1}))",
    "shr": "{0} >> ({1} if 0 <= {1} < 64 else 64)",
    "select": "{1} if {0} else {2}",
    "bool": "bool({0})",
    "f32": "c_float({0}).value",
    "f64": "float({0})",
    **{f"u{bits}": f"{{0}} & {2**bits - 1}" for bits in (8, 16, 32, 64)},
    **{f"i{bits}": f"({{0}} + {2 ** (bits - 1)} & {2**bits - 1}) - {2 ** (bits - 1)}" for bits in (8, 16, 32, 64)},
}


def _wrapped(value: Number) -> Number:
    return value if isinstance(value, float) else (value + _HALF) % (2 * _HALF) - _HALF


def translate(description: Json, signature: Sequence[Parameter]) -> Callable[..., Choose]:
    """The function `sized`. The `choose` that it returns raises KernelError if a check fails."""
    names: dict[str, Any] = {"refusal": refusal, "wrapped": _wrapped, "c_float": ctypes.c_float, "inf": math.inf}
    exec(compile(_Writer(description["kernels"]).program(description, signature), "<launches>", "exec"), names)
    sized: Callable[..., Choose] = names["sized"]
    return sized


class _Writer:
    """Each operation gets a variable that is assigned once. An `if` becomes a condition on the steps in it."""

    def __init__(self, kernels: Mapping[str, Sequence[Mapping[str, str]]]) -> None:
        self._kernels = kernels
        self._variables = (f"t{number}" for number in itertools.count())
        self._once: list[str] = []  # the lines of `sized`
        self._each: list[str] = []  # the lines of `choose`
        self._indent = ""
        self._fixed: set[str] = set()  # the operands that `sized` knows
        self._names = ChainMap[str, str]()  # the operand that each of the description's names stands for
        self._computed = ChainMap[str, str]()  # the variable that holds an operation's result

    def program(self, description: Json, signature: Sequence[Parameter]) -> str:
        self._names.update({entry.name: next(self._variables) for entry in signature})
        sizes = [self._names[entry.name] for entry in signature if entry.kind == "size"]
        given = [self._names[entry.name] for entry in signature if entry.kind != "size"]
        self._fixed.update(sizes)
        with self._block(f"def choose({', '.join(given)}):"):
            for entry in signature:
                if (entry.kind, entry.dtype) == ("scalar", "f32"):
                    self._names[entry.name] = self._value(["f32", entry.name])
            for check in description["checks"]:
                self._line(f"if not {self._value(check['require'])}: raise refusal({int(check['status'])})")
            self._steps(description["definitions"])
            for variant in description["variants"]:
                with self._block(f"if {self._value(variant['guard'])}:"):
                    self._steps(variant["definitions"])
                    workspace = self._value(variant["workspace"])
                    with self._block("def launches(workspace, status):"):
                        self._names.update({".workspace": "workspace", ".status": "status"})
                        self._generator(variant["steps"])
                    self._line(f"return {int(variant['width'])}, {workspace}, launches")
        return "\n ".join([f"def sized({', '.join(sizes)}):", *self._once, *self._each, "return choose"])

    def _line(self, text: str) -> None:
        self._each.append(self._indent + text)

    @contextmanager
    def _block(self, head: str) -> Iterator[None]:
        self._line(head)
        outer = self._indent, self._names, self._computed
        self._indent, self._names, self._computed = f" {outer[0]}", outer[1].new_child(), outer[2].new_child()
        yield
        self._indent, self._names, self._computed = outer

    def _value(self, expr: Json) -> str:
        if isinstance(expr, str):
            return self._names[expr]
        if isinstance(expr, list):
            return self._apply(expr[0], *map(self._value, expr[1:]))
        self._fixed.add(constant := repr(expr if isinstance(expr, int) else float(expr)))
        return constant

    def _apply(self, operation: str, *operands: str) -> str:
        text = _OPERATIONS[operation].format(*operands)
        if text not in self._computed:
            result = next(self._variables)
            lines = [f"{result} = {text}"]
            if operation in _WRAPPING:
                lines.append(f"if not {-_HALF} <= {result} < {_HALF}: {result} = wrapped({result})")
            if self._fixed.issuperset(operands):
                self._fixed.add(result)
                self._once += lines
                self._computed.maps[-1][text] = result
            else:
                self._each += [self._indent + line for line in lines]
                self._computed[text] = result
        return self._computed[text]

    def _generator(self, steps: Sequence[Json]) -> None:
        if not any("launch" in step for step in _all(steps)):
            self._line("yield from ()")
        self._steps(steps)

    def _steps(self, steps: Sequence[Json], guard: str | None = None) -> None:
        for step in steps:
            if "let" in step:
                value, old = self._value(step["be"]), self._names.get(step["let"])
                self._names[step["let"]] = self._apply("select", guard, value, old) if guard and old else value
            elif "if" in step:
                holds = self._value(step["if"])
                for branch, condition in (("then", holds), ("else", self._apply("not", holds))):
                    self._steps(step[branch], self._guarded(condition, guard))
            elif "for" in step:
                self._loop(step, guard)
            else:
                self._launch(step, guard)

    def _guarded(self, value: str, guard: str | None) -> str:
        return self._apply("select", guard, value, self._value(0)) if guard else value

    def _loop(self, step: Json, guard: str | None) -> None:
        """The body is a function of the names that it assigns: Python nests only 20 loops in one function."""
        start, stop, stride = map(self._value, step["range"])
        body, index = next(self._variables), next(self._variables)
        carried = {inner["let"]: next(self._variables) for inner in _all(step["do"]) if "let" in inner}
        state = _tuple(list(carried.values()))
        self._line(f"{state} = {_tuple([self._names.get(name, '0') for name in carried])}")
        self._names.update(carried)
        with self._block(f"def {body}({', '.join([index, *carried.values()])}):"):
            self._names[step["for"]] = index
            self._generator(step["do"])
            self._line(f"return {_tuple([self._names[name] for name in carried])}")
        indices = f"range({start}, {stop}, {stride}) if {guard or True} else ()"
        self._line(f"for {index} in {indices}: {state} = yield from {body}({index}, *{state})")

    def _launch(self, step: Json, guard: str | None) -> None:
        groups = self._guarded(self._value(step["groups"]), guard)
        with self._block(f"if {groups}:"):
            self._line(f"if not 0 < {groups} <= {MOST_GROUPS}: raise refusal({Status.DEVICE_ERROR.value})")
            arguments = _tuple([self._names[each["name"]] for each in self._kernels[step["launch"]]])
            self._line(f"yield {step['launch']!r}, {groups}, {self._value(step['threads'])}, {arguments}")


def _all(steps: Sequence[Json]) -> Iterator[Json]:
    for step in steps:
        yield step
        for part in ("then", "else", "do"):
            yield from _all(step.get(part, ()))


def _tuple(operands: Sequence[str]) -> str:
    return f"({''.join(f'{operand}, ' for operand in operands)})"
