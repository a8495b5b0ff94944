"""Fixed kernels that every back end must run to the right values: real work, and the language's corners.

@pytest.mark.parametrize("name", CORPUS)
def test_corpus(name):
    check_corpus_kernel(name, "cpu")
"""

from pathlib import Path

import numpy as np

from support.agree import agree, parsed

CORPUS = {path.stem: path.read_text("utf-8") for path in sorted(Path(__file__).with_name("kernels").glob("*.lw"))}

SWEEP = (0, 1, 8, 9, 33, 67)
SMALL_SWEEP = (0, 1, 3, 9, 17, 2)


def below(size):
    return lambda rng, count, sizes: rng.integers(0, max(sizes[size], 1), count)


def rising_to(size):
    return lambda rng, count, sizes: np.sort(rng.integers(0, sizes[size] + 1, count))


# What a kernel needs besides the defaults, as arguments of `agree`.
SETTINGS = {
    "attention_row": {"values": "random"},
    "embedding_bag": {"fill": {"ends": rising_to("T"), "tokens": below("V")}},
    "heads": {"sizes": [{"T": 5, "D": 36}, {"T": 1, "D": 4}, {"T": 0, "D": 8}, {"T": 3, "D": 7}]},
    "in_place_update": {"aliases": {"out": ("x", 0)}},
    "scatter_add": {"fill": {"to": below("M")}},
}


def corpus_arguments(name):
    names = [size.name for size in parsed(CORPUS[name]).sizes if not size.name.startswith("LD")]
    sweep = SWEEP if len(names) < 3 else SMALL_SWEEP
    sizes = [{size: sweep[(at + 2 * k) % len(sweep)] for k, size in enumerate(names)} for at in range(len(sweep))]
    sizes.append({size: (35, 10, 5, 3)[k] for k, size in enumerate(reversed(names))})
    return {"sizes": sizes, "values": ("whole", "wide", "edges")} | SETTINGS.get(name, {})


def check_corpus_kernel(name, target, **rest):
    """Asserts that a kernel agrees with the interpreter, and returns the result. `rest` is as in `agree`."""
    return agree(CORPUS[name], target, **corpus_arguments(name) | rest)
