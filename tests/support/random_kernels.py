"""Random valid kernels, and the check that runs one on any back end.

    @for_random_kernels(100)
    def test_random_kernels(case):
        check_random_kernel(case, "cpu")

LANEWISE_TEST_EXAMPLES and LANEWISE_TEST_SEED set the number of kernels and the seed, for long runs. A failure
comes with the smallest kernel found that still fails.
"""

import math
import os
from dataclasses import dataclass, replace

from lanewise.errors import CompileError
from lanewise.verify import Trial
from lanewise.verify.trials import with_strides
from support.agree import agree_on, parsed
from support.generator.draft import FLOATS, INTEGERS, STORAGE, Chance, Draft
from support.generator.expressions import Expressions
from support.generator.grids import Grids
from support.generator.loops import Loops
from support.generator.nests import Nests
from support.generator.patterns import Patterns
from support.generator.products import Products
from support.generator.shrink import shrunk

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
LOOPS = {"search": 3, "record": 2, "edges": 3, "recurrence": 4, "two_sweeps": 1, "carried": 3, "strides": 1}
LOOPS |= {"rows": 2, "pixels": 3, "bits": 1, "counts": 1, "filters": 2}
PRODUCTS = {"triangle": 3, "factorization": 3, "attention": 2, "cosine": 1, "padded_convolution": 2, "shared_matrix": 1}
GRIDS = {"time_steps": 2, "pipeline": 2, "table": 3, "filtered_rows": 1}
SHORT = (0, 1, 2, 3, 7, 8, 9)
LONG = (15, 16, 17, 31, 32, 33, 65, 67, 131)
VERY_LONG = (259, 531, 1093, 2115)  # past the blocks in which loops are tiled and long sums are taken
SHRINKING_SECONDS = 30
_SHRUNK = {}


@dataclass(frozen=True)
class Case:
    source: str
    trials: tuple[Trial, ...]
    math: str = "default"

    def __repr__(self):
        return f"<{self.math} math\n{self.source}>"


def random_kernels(shapes=SHAPES):
    """A Hypothesis strategy for cases of the named shapes.

    It draws only the case's number. Left to make every choice, Hypothesis spends most examples on near repeats.
    """
    from hypothesis import strategies  # only here: the tests on a borrowed GPU run without it

    return strategies.integers(0, 2**32).map(lambda number: numbered_case(number, shapes))


def numbered_case(number, shapes=SHAPES):
    return _case(Chance(number), shapes)


def for_random_kernels(examples, shapes=SHAPES):
    """Decorates a test that takes a `case`."""
    import hypothesis

    settings = hypothesis.settings(
        max_examples=int(os.environ.get("LANEWISE_TEST_EXAMPLES", examples)),
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )

    def decorate(test):
        seed = hypothesis.seed(f"{os.environ.get('LANEWISE_TEST_SEED', 0)} {test.__name__}")  # each test, other kernels
        return seed(settings(hypothesis.given(case=random_kernels(shapes))(test)))

    return decorate


def check_random_kernel(case, target, *, options=None, **rest):
    """Asserts that the compiled case agrees with the interpreter, and returns the result. `rest` is as in `agree`."""
    options = {"math": case.math} | (options or {})

    def check(source):
        return agree_on(_fitted(case.trials, parsed(source)), source, target, options=options, refused=None, **rest)

    try:
        return check(case.source)
    except Exception as error:
        error.add_note(f"cut down to\n{_smallest(case.source, check, type(error))}")
        raise


def _smallest(source, check, kind):
    def still_fails(candidate):
        try:
            parsed(candidate)
        except CompileError:
            return False
        try:
            check(candidate)
        except Exception as error:
            return type(error) is kind
        return False

    if source not in _SHRUNK:  # Hypothesis runs a failing example twice
        _SHRUNK[source] = shrunk(source, still_fails, SHRINKING_SECONDS)
    return _SHRUNK[source]


def _fitted(trials, kernel):
    """The trials for a kernel that may have lost some of its parameters."""
    names = {param.name for param in kernel.params}
    return [
        replace(trial, sizes={size.name: trial.sizes[size.name] for size in kernel.sizes})
        for trial in trials
        if all({name, other} <= names for name, (other, _) in trial.aliases.items())
    ]


def _case(chance, shapes):
    draft = Draft(chance)
    shape = chance.weighted({name: (SHAPES | LOOPS | PRODUCTS | GRIDS)[name] for name in shapes})
    every_type = ("f32", "f32", *FLOATS, *INTEGERS, *STORAGE, "bool")
    types = [chance.pick(*every_type) if chance.percent(70) else "f32" for _ in range(chance.pick(1, 2, 3))]
    tangle = chance.pick(0, 0, 25, 60) if shape == "nests" else 0
    expressions = Expressions(draft, types, tangle, approximate=chance.percent(15))
    writer = Nests if shape == "nests" else Loops if shape in LOOPS else Products if shape in PRODUCTS else Patterns
    writer = Grids if shape in GRIDS else writer
    getattr(writer(expressions), "kernel" if shape == "nests" else shape)()
    if draft.sizes() and chance.percent(5):
        draft.multiples[chance.pick(*draft.sizes())] = chance.pick(2, 8, 16)
    source, mode = draft.source(), chance.weighted({"default": 8, "strict": 1, "fast": 1})
    return Case(source, tuple(_trials(draft, parsed(source), chance)), mode)


def _trials(draft, kernel, chance):
    def trial(choices, values, long=None, lengths=LONG):
        sizes = {name: chance.choice(lengths if name == long else choices) for name in names}
        sizes = _affordable(draft, sizes, long, draft.budget * (1 if lengths is LONG else 2))
        sizes = with_strides(kernel, sizes, padding=chance.randrange(3))
        return Trial(sizes, values, draft.fill, seed=chance.randrange(1000), iterations=100_000)

    names = draft.sizes()
    yield trial(SHORT, "whole")
    for name in names:  # each size takes a turn at being past the vector widths
        yield trial(SHORT[1:] + LONG, chance.choice(["whole", "whole", "wide"]), name)
    yield trial(LONG, "whole")
    yield trial((1, 2, 2, 7), "whole", chance.choice(names or [None]), VERY_LONG)
    yield trial(SHORT[1:] + LONG, "edges", chance.choice(names or [None]))
    if draft.in_place:
        yield replace(trial(LONG, "wide"), aliases={draft.in_place[0]: (draft.in_place[1], 0)})
    pairs = [(a, b) for at, a in enumerate(draft.plain) for b in draft.plain[:at] if a.dtype == b.dtype]
    if pairs := [(a.name, b.name) for a, b in pairs if a.written or b.written]:
        later, earlier = chance.choice(pairs)
        aliases = {later: (earlier, chance.choice([0, 0, 1, 5]))}
        yield replace(trial(SHORT[1:] + LONG[:3], "whole"), aliases=aliases, may_refuse=True)


def _affordable(draft, sizes, spared, budget):
    """Halves the largest sizes until a run fits the budget, and then keeps the kernel's promises."""

    def cost():
        return sum(math.prod(max(sizes.get(size, size), 1) for size in nest) for nest in draft.nests)

    while cost() > budget and (large := [name for name in sizes if sizes[name] > 2]):
        largest = max(large, key=lambda name: (name != spared, sizes[name]))
        sizes[largest] = (sizes[largest] + 1) // 2
    return {name: size + -size % draft.multiples.get(name, 1) for name, size in sizes.items()}
