"""Random valid kernels, and the check that runs one on any back end.

    @for_random_kernels(100)
    def test_random_kernels(case):
        check_random_kernel(case, "cpu")

LANEWISE_TEST_EXAMPLES and LANEWISE_TEST_SEED set the number of kernels and the seed, for long runs.
"""

import math
import os
import random
from dataclasses import dataclass, replace

import hypothesis
from hypothesis import strategies

from lanewise.verify import Trial
from lanewise.verify.trials import with_strides
from support.agree import agree_on, parsed
from support.generator.draft import FLOATS, INTEGERS, STORAGE, Chance, Draft
from support.generator.expressions import Expressions
from support.generator.nests import Nests
from support.generator.patterns import Patterns

SHAPES = {
    "nests": 24,
    "contraction": 4,
    "convolution": 2,
    "matrix_vector": 1,
    "column_reduction": 2,
    "transpose": 2,
    "stencil": 2,
    "interleaved": 2,
    "neighbours": 2,
    "histogram": 1,
    "in_place": 1,
}
SHORT = (0, 1, 2, 3, 7, 8, 9)
LONG = (15, 16, 17, 31, 32, 33, 65, 67, 131)


@dataclass(frozen=True)
class Case:
    source: str
    trials: tuple[Trial, ...]
    math: str = "default"

    def __repr__(self):
        return f"<{self.math} math\n{self.source}>"


def random_kernels(shapes=SHAPES):
    """A Hypothesis strategy for cases of the named shapes."""

    @strategies.composite
    def cases(draw):
        return _case(Chance(lambda count: draw(strategies.sampled_from(range(count)))), shapes)

    return cases()


def numbered_case(number, shapes=SHAPES):
    """The same case for the same number, without Hypothesis."""
    return _case(Chance(random.Random(number).randrange), shapes)


def for_random_kernels(examples, shapes=SHAPES):
    """Decorates a test that takes a `case`."""
    settings = hypothesis.settings(
        max_examples=int(os.environ.get("LANEWISE_TEST_EXAMPLES", examples)),
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    seed = hypothesis.seed(int(os.environ.get("LANEWISE_TEST_SEED", 0)))
    return lambda test: seed(settings(hypothesis.given(case=random_kernels(shapes))(test)))


def check_random_kernel(case, target, *, options=None, **rest):
    """Asserts that the compiled case agrees with the interpreter, and returns the result. `rest` is as in `agree`."""
    options = {"math": case.math} | (options or {})
    return agree_on(case.trials, case.source, target, options=options, refused=None, **rest)


def _case(chance, shapes):
    draft = Draft(chance)
    shape = chance.weighted({name: SHAPES[name] for name in shapes})
    every_type = ("f32", "f32", *FLOATS, *INTEGERS, *STORAGE, "bool")
    types = [chance.pick(*every_type) if chance.percent(70) else "f32" for _ in range(chance.pick(1, 2, 3))]
    tangle = chance.pick(0, 0, 25, 60) if shape == "nests" else 0
    expressions = Expressions(draft, types, tangle, approximate=chance.percent(15))
    (Nests(expressions).kernel if shape == "nests" else getattr(Patterns(expressions), shape))()
    if draft.sizes() and chance.percent(5):
        draft.multiples[chance.pick(*draft.sizes())] = chance.pick(2, 8, 16)
    source, mode = draft.source(), chance.weighted({"default": 8, "strict": 1, "fast": 1})
    return Case(source, tuple(_trials(draft, parsed(source), random.Random(chance.below(1000)))), mode)


def _trials(draft, kernel, rng):
    def trial(choices, values, long=None):
        sizes = _affordable(draft, {name: rng.choice(LONG if name == long else choices) for name in names}, long)
        sizes = with_strides(kernel, sizes, padding=rng.randrange(3))
        return Trial(sizes, values, draft.fill, seed=rng.randrange(1000))

    names = draft.sizes()
    yield trial(SHORT, "whole")
    for name in names:  # each size takes a turn at being past the vector widths
        yield trial(SHORT[1:] + LONG, rng.choice(["whole", "whole", "wide"]), name)
    yield trial(LONG, "whole")
    yield trial(SHORT[1:] + LONG, "edges", rng.choice(names or [None]))
    if draft.in_place:
        yield replace(trial(LONG, "wide"), aliases={draft.in_place[0]: (draft.in_place[1], 0)})
    pairs = [(a, b) for at, a in enumerate(draft.plain) for b in draft.plain[:at] if a.dtype == b.dtype]
    if pairs := [(a.name, b.name) for a, b in pairs if a.written or b.written]:
        later, earlier = rng.choice(pairs)
        aliases = {later: (earlier, rng.choice([0, 0, 1, 5]))}
        yield replace(trial(SHORT[1:] + LONG[:3], "whole"), aliases=aliases, may_refuse=True)


def _affordable(draft, sizes, spared):
    """Halves the largest sizes until a run fits the draft's budget, and then keeps its promises."""

    def cost():
        return sum(math.prod(max(sizes.get(size, size), 1) for size in nest) for nest in draft.nests)

    while cost() > draft.budget and (large := [name for name in sizes if sizes[name] > 2]):
        largest = max(large, key=lambda name: (name != spared, sizes[name]))
        sizes[largest] = (sizes[largest] + 1) // 2
    return {name: size + -size % draft.multiples.get(name, 1) for name, size in sizes.items()}
