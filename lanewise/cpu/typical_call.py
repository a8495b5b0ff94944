"""The call that estimates are made for: its integer arguments, and the iterations of each of the author's loops."""

from collections import defaultdict
from collections.abc import Iterator, Set

from lanewise.analysis.costs import TYPICAL_SIZE
from lanewise.analysis.polynomial import Polynomial
from lanewise.cpu.parts import Tagged
from lanewise.ir import For, Var, build, walk
from lanewise.program import Program

_LONG, _WINDOW, _TINY = 1 << 16, 16, 4
_MOST_RETRIED = 8


class TypicalCall:
    """`program` is as the shared passes left it. `units` are arguments that are 1 unless they are stated."""

    def __init__(self, program: Program, units: Set[Var]) -> None:
        # After those passes a `while` that counts is a `for`, but loops may have been fused.
        kernel = program.kernel if program.counted else program.source
        self._tagged, self._loops = Tagged(program, kernel), walk.every_loop(kernel.body)
        guesses, stated = self._guesses(program, units), program.options.sizes
        self.arguments = {var: stated.get(var.name, guess) for var, guess in guesses.items()}
        self._wake_loops([var for var in guesses if var.name not in stated and var not in units])

    def _guesses(self, program: Program, units: Set[Var]) -> dict[Var, int]:
        """An outermost loop over flat buffers is long, and what a loop's length is short by is a window or a lag."""
        buffers, kernel = program.source.buffers, self._tagged.kernel
        extents = walk.variables(*(extent for each in buffers if len(each.shape) > 1 for extent in each.shape))
        long = walk.variables(*(loop.stop if loop.step > 0 else loop.start for loop in walk.outermost(kernel.body)))
        strides = walk.variables(*(stride for each in buffers for stride in each.strides[-1:]))
        guesses = dict.fromkeys(long - extents, _LONG)
        guesses |= {var: _WINDOW for loop in self._loops for var in _subtracted(loop)}
        guesses |= dict.fromkeys({*units, *strides}, 1)
        integers = (var for var in (*program.source.sizes, *program.source.scalars) if var.type.is_integer)
        return {var: min(guesses.get(var, TYPICAL_SIZE), var.type.highest) for var in integers}

    def _wake_loops(self, guessed: list[Var]) -> None:
        """A guess may leave a loop with no iterations, as in `range(N >> level)`, where another would not."""
        idle = self._idle_loops()
        for var, value in ((var, value) for value in (_TINY, _LONG) for var in guessed[:_MOST_RETRIED]):
            if not idle:
                return
            before, self.arguments[var] = self.arguments[var], min(value, var.type.highest)
            if (fewer := self._idle_loops()) < idle:
                idle = fewer
            else:
                self.arguments[var] = before
        self._tagged.count_runs(self.arguments)

    def _idle_loops(self) -> int:
        self._tagged.count_runs(self.arguments)
        return sum(not part.runs for tag, part in self._tagged.parts.items() if part.loop == tag)

    def sizes(self) -> dict[str, dict[str, int]]:
        """For each loop, the arguments in its bounds."""
        names = {loop.label: walk.variables(loop.start, loop.stop) & self.arguments.keys() for loop in self._loops}
        return {label: dict(sorted((var.name, self.arguments[var]) for var in used)) for label, used in names.items()}

    def lengths(self) -> dict[str, float]:
        """The mean iterations of each loop that is inside another."""
        parts = self._tagged.parts
        inner = (part for tag, part in parts.items() if part.loop == tag and part.runs and part.parent)
        return {part.owner: part.runs / parts[part.parent].runs for part in inner}

    def elements(self) -> dict[str, float]:
        """The iterations of each loop, or of the loop inside it that has the most."""
        found: dict[str, float] = defaultdict(float)
        for part in self._tagged.parts.values():
            label = part.owner
            while label:
                found[label], label = max(found[label], part.runs), label.rpartition("/")[0]
        return found


def _subtracted(loop: For) -> Iterator[Var]:
    length = Polynomial.of(build.sub(loop.stop, loop.start) if loop.step > 0 else build.sub(loop.start, loop.stop))
    for factors, coefficient in length.terms.items():
        yield from walk.variables(*factors) if coefficient < 0 else ()
