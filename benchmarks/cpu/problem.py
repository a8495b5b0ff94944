"""One kernel at given sizes, with its data and the right answer."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.cpu.cases import CASES, Draw, Sizes
from lanewise.bench.timing import aligned_copy


class Prepared(NamedTuple):
    run: Callable[[], Any]  # what is timed; it returns when the work is done
    results: Callable[[], Sequence[Any]]  # runs once more and gives the outputs


class Problem(NamedTuple):
    name: str
    sizes: Sizes
    inputs: list[Any]
    expected: list[np.ndarray]

    @staticmethod
    def make(name: str, sizes: Sizes) -> "Problem":
        """The answer is NumPy's, with floats widened to f64."""
        from benchmarks.cpu.peers import with_numpy

        case = CASES[name]
        inputs = list(case.inputs(Draw(), **sizes))
        wide = [x if x.dtype.kind in "iu" else x.astype(np.float64) for x in inputs]
        expected = [x.astype(case.output) for x in as_outputs(getattr(with_numpy, name)(*wide))]
        return Problem(name, sizes, inputs, expected)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            pickle.dump(self, file, protocol=5)

    @staticmethod
    def read(path: Path) -> "Problem":
        with path.open("rb") as file:
            problem: Problem = pickle.load(file)
        return problem._replace(inputs=[aligned_copy(x) if x.ndim else x for x in problem.inputs])

    def new_outputs(self) -> list[np.ndarray]:
        return [aligned_copy(np.zeros(x.shape, x.dtype)) for x in self.expected]

    def in_place(self, run: Callable[[], Any], outputs: Sequence[np.ndarray]) -> Prepared:
        def results() -> Sequence[np.ndarray]:
            for output in outputs:
                output.fill(0)
            run()
            return outputs

        return Prepared(run, results)

    def check(self, results: Sequence[Any]) -> None:
        for result, expected in zip(results, self.expected, strict=True):
            found, wanted = np.asarray(result).astype(np.float64).reshape(expected.shape), expected.astype(np.float64)
            size = np.abs(wanted)
            wrong = np.flatnonzero(~(np.abs(found - wanted) <= CASES[self.name].tolerance * (size + size.mean())))
            if len(wrong):
                at = wrong[0]
                raise ValueError(f"{len(wrong)} wrong results; element {at} is {found.flat[at]}, not {wanted.flat[at]}")


def as_outputs(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple) else [value]
