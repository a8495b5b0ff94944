"""One kernel at given sizes, with its data and the right answer."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import lanewise
from benchmarks.cpu.cases import Case, Draw, Loops, Sizes
from benchmarks.cpu.sets import CASES, source_of
from lanewise import ir
from lanewise.bench.timing import aligned_copy
from lanewise.interpreter import dtype_of
from lanewise.runtime.extents import evaluate


class Missing(Exception):
    """A peer needs the package or program in the message, which is not installed."""


class Prepared(NamedTuple):
    run: Callable[[], Any]  # what is timed; it returns when the work is done
    results: Callable[[], Sequence[Any]]  # runs once more and gives the outputs
    reset: Callable[[], None] | None = None  # comes before each call, and is not timed


class Problem(NamedTuple):
    name: str
    sizes: Sizes
    arguments: list[Any]  # in the kernel's order; an output is None if it starts as zeros
    outputs: list[int]  # places among the arguments
    restored: list[int]  # those of the outputs that each call must find as they were
    expected: list[np.ndarray]

    @staticmethod
    def make(name: str, sizes: Sizes) -> "Problem":
        case = CASES[name]
        return _from_loops(name, case, sizes) if isinstance(case, Loops) else _from_numpy(name, case, sizes)

    @property
    def is_plain(self) -> bool:
        return isinstance(CASES[self.name], Loops)

    @property
    def inputs(self) -> list[Any]:
        """What a peer that returns its results is given."""
        return [x for at, x in enumerate(self.arguments) if at in self.restored or at not in self.outputs]

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            pickle.dump(self, file, protocol=5)

    @staticmethod
    def read(path: Path) -> "Problem":
        with path.open("rb") as file:
            problem: Problem = pickle.load(file)
        return problem._replace(arguments=[aligned_copy(x) if np.ndim(x) else x for x in problem.arguments])

    def new_outputs(self) -> list[np.ndarray]:
        return [aligned_copy(np.zeros(x.shape, x.dtype)) for x in self.expected]

    def with_outputs(self, outputs: Sequence[np.ndarray]) -> list[Any]:
        placed = dict(zip(self.outputs, outputs, strict=True))
        return [placed.get(at, x) for at, x in enumerate(self.arguments)]

    def in_place(self, run: Callable[[], Any], outputs: Sequence[np.ndarray]) -> Prepared:
        current = self.with_outputs(outputs)

        def restore(places: Sequence[int] = self.restored) -> None:
            for at in places:
                current[at][...] = 0 if self.arguments[at] is None else self.arguments[at]

        def results() -> Sequence[np.ndarray]:
            restore(self.outputs)
            run()
            return outputs

        return Prepared(run, results, restore if self.restored else None)

    def check(self, results: Sequence[Any]) -> None:
        tolerance = CASES[self.name].tolerance
        for result, expected in zip(results, self.expected, strict=True):
            found, wanted = np.asarray(result).astype(np.float64).reshape(expected.shape), expected.astype(np.float64)
            if self.is_plain:
                _check_norm(found, wanted, tolerance or (0 if expected.dtype.kind in "iu" else 1e-4))
            else:
                _check_elements(found, wanted, tolerance)


def as_outputs(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple) else [value]


def _from_numpy(name: str, case: Case, sizes: Sizes) -> Problem:
    """The answer is NumPy's, with floats widened to f64."""
    from benchmarks.cpu.peers import with_numpy

    inputs = list(case.inputs(Draw(), **sizes))
    wide = [x if x.dtype.kind in "iu" else x.astype(np.float64) for x in inputs]
    expected = [x.astype(case.output) for x in as_outputs(getattr(with_numpy, name)(*wide))]
    arguments = inputs + [None] * len(expected)
    return Problem(name, sizes, arguments, list(range(len(inputs), len(arguments))), [], expected)


def _from_loops(name: str, case: Loops, sizes: Sizes) -> Problem:
    """The answer is Lanewise's with no steps: scalar code on one thread. Each peer that agrees bears it out."""
    result, draw = lanewise.compile(source_of(name), options={"schedule": []}, cache=False), Draw()
    values, given = {**sizes, **case.fixed}, case.inputs(draw, **sizes)
    sizes = {each.name: int(values[each.name]) for each in result.signature if each.kind == "size"}
    parameters, arguments = [each for each in result.signature if each.kind != "size"], []
    for each in parameters:
        dtype, shape = np.dtype(dtype_of(ir.TYPES[each.dtype])), [evaluate(extent, sizes) for extent in each.shape]
        if each.kind == "scalar":
            arguments.append(dtype.type(values[each.name]))
        else:
            arguments.append(given[each.name].astype(dtype) if each.name in given else draw.anything(shape, dtype))
    outputs = [at for at, each in enumerate(parameters) if each.is_output]
    restored = [at for at in outputs if parameters[at].name in case.reset]
    problem = Problem(name, sizes, arguments, outputs, restored, [arguments[at].copy() for at in outputs])
    result.load()(*problem.with_outputs(problem.expected))
    return problem


def _check_elements(found: np.ndarray, wanted: np.ndarray, tolerance: float) -> None:
    size = np.abs(wanted)
    wrong = np.flatnonzero(~(np.abs(found - wanted) <= tolerance * (size + size.mean())))
    if len(wrong):
        at = wrong[0]
        raise ValueError(f"{len(wrong)} wrong results; element {at} is {found.flat[at]}, not {wanted.flat[at]}")


def _check_norm(found: np.ndarray, wanted: np.ndarray, tolerance: float) -> None:
    """With fast math a count or a choice may tip in a few elements, so no one element is held to the tolerance."""
    error, size = (np.sqrt(np.square(x).sum()) for x in (found - wanted, wanted))
    if not error <= tolerance * size:
        raise ValueError(f"a wrong result: its error has the norm {error:.3g}, against {size:.3g} for the answer")
