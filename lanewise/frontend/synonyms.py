"""Other libraries' names for the built-in functions. Names that merely look alike are often different functions."""

from collections.abc import Iterable

_OTHER_NAMES = {
    "abs": "absolute fabs",
    "bool": "boolean",
    "ceil": "ceiling",
    "log": "ln",
    "max": "maximum",
    "min": "minimum",
    "popcount": "ctpop popc popcnt population_count",
    "pow": "power",
    "round": "nearbyint rint roundeven",
    "sign": "sgn signum",
    "trunc": "fix truncate",
    "bf16": "bfloat16",
    "f16": "float16 half",
    "f32": "float32 single",
    "f64": "float64 double",
    **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def same_function(name: str, builtins: Iterable[str], helpers: Iterable[str] = ()) -> str | None:
    """The function that `name` spells: in another case, with other underscores, or as C or NumPy has it."""
    spellings = {}
    for builtin in builtins:
        names = [builtin, *_OTHER_NAMES.get(builtin, "").split()]
        for each in names:
            spellings[_plain(each)] = builtin
            if each != "round":  # C's `roundf` takes a tie away from zero
                spellings.setdefault(f"{_plain(each)}f", builtin)
    return (spellings | {_plain(helper): helper for helper in helpers}).get(_plain(name))
