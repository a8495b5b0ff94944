"""The default schedule's results, and how close a candidate's must come. The interpreter is too slow at such sizes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lanewise import ir
from lanewise.interpreter.memory import Array
from lanewise.tune.leeway import Leeway
from lanewise.tune.samples import Memory
from lanewise.verify.spans import format_of

_ROUNDINGS = 256  # that another order may add up to
_MOST_JUMPED = 0.01  # of an output's elements
_SPARE_BITS = 7  # below the units, which shows that a whole number did not come about by rounding


class Answer(NamedTuple):
    name: str
    wanted: Array
    allowed: Array | float | None = None  # each element's error; None for none at all
    most_wrong: int = 0

    def fault(self, got: Array) -> str | None:
        bits = f"u{got.itemsize}"
        places = np.flatnonzero(got.view(bits) != self.wanted.view(bits))
        with np.errstate(all="ignore"):
            found, wanted = got[places], self.wanted[places]
            wrong = (found != wanted) & ((found == found) | (wanted == wanted))
            if self.allowed is not None:
                allowed = np.broadcast_to(self.allowed, got.shape)[places]
                wrong &= ~(np.abs(found.astype(float) - wanted.astype(float)) <= allowed) & (allowed < np.inf)
        if (count := int(wrong.sum())) <= self.most_wrong:
            return None
        at = places[wrong.argmax()]
        return f"element {at} of {self.name} is {got[at]!s}, not {self.wanted[at]!s} ({count} of {got.size} are wrong)"


def answers(outputs: list[ir.Buffer], leeway: Leeway, results: Memory, nudged: Memory | None) -> Iterator[Answer]:
    """`nudged` are the results for inputs that differ in their last bits. Without, the inputs were whole numbers."""
    for output in outputs:
        name, wanted = output.name, results[output.name]
        if name not in leeway.buffers:
            yield Answer(name, wanted)
        elif nudged is not None:
            most_wrong = int(wanted.size * _MOST_JUMPED) if leeway.can_jump else 0
            yield Answer(name, wanted, _allowed(output.dtype, leeway, wanted, nudged[name]), most_wrong)
        elif not leeway.can_jump and _are_exact(output.dtype, wanted):
            yield Answer(name, wanted, 0.5)  # shows one lost term, which the rounding of a long sum would hide


def _allowed(type_: ir.Type, leeway: Leeway, wanted: Array, nudged: Array) -> Array:
    with np.errstate(all="ignore"):
        values = wanted.astype(float)
        moved, size = np.abs(nudged.astype(float) - values), np.abs(values)
        if not type_.is_float:
            return np.where(moved > 0, np.inf, 0)
        usual = np.isfinite(moved)
        mean, noise = (float(size[usual].mean()), float(moved[usual].mean())) if usual.any() else (0.0, 0.0)
        relative = _ROUNDINGS * leeway.epsilon + 2 * leeway.narrowed
        # Whether a sum overflows, and to which side, depends on its order.
        return np.where(usual, relative * (size + mean) + _ROUNDINGS * (moved + noise), np.inf)


def _are_exact(type_: ir.Type, wanted: Array) -> bool:
    if not type_.is_float:
        return False
    values = wanted.astype(float)
    return bool(((values == np.floor(values)) & (np.abs(values) * format_of(type_).epsilon < 2**-_SPARE_BITS)).all())
