"""How a team divides a nest: two routines that stay out of line, since they are all divisions and run once."""

from lanewise.ir import I64, Assign, Expr, Function, If, Return, Var, While, build
from lanewise.ir.loops import ceil_div, quotient, remainder

# A loop that gives each part this many granules is divided evenly enough.
_EVEN_ENOUGH = 4

_TOTAL, _GRANULE, _INDEX, _PARTS = _PARAMETERS = tuple(
    Var(name, I64) for name in ("total", "granule", "index", "parts")
)
_UNITS, _OWN, _LEFT = (Var(name, I64) for name in ("units", "own", "left"))


def _routine(name: str, alone: tuple[Expr, ...], *body: Assign | While | Return) -> Function:
    """`alone` is what it returns to a team of one."""
    start = If(build.eq(_PARTS, 1), (Return(alone),)), Assign(_UNITS, ceil_div(_TOTAL, _GRANULE))
    return Function(name, _PARAMETERS, (I64,) * len(alone), (*start, *body), builtin=True, cold=True)


def _boundary(at: Expr) -> Expr:
    return build.minimum(build.mul(quotient(build.mul(_UNITS, at), _PARTS), _GRANULE), _TOTAL)


def _is_uneven() -> Expr:
    """Never so of one part."""
    is_short = build.all_of([build.lt(_UNITS, build.mul(_OWN, _EVEN_ENOUGH)), build.ne(remainder(_UNITS, _OWN), 0)])
    return build.any_of([build.ne(remainder(_PARTS, _OWN), 0), is_short])


# Of `total` iterations that go in granules: the first of part `index` of `parts`, and the one past its last.
SPAN = _routine("team_span", (build.ZERO, _TOTAL), Return((_boundary(_INDEX), _boundary(build.add(_INDEX, 1)))))

# The part's index and the number of parts along this loop, then both along the next, which is divided too if this
# one is too short for the whole team.
SPLIT = _routine(
    "team_split",
    (build.ZERO, build.ONE) * 2,
    Assign(_OWN, _PARTS),
    While(_is_uneven(), (Assign(_OWN, build.sub(_OWN, 1)),)),
    Assign(_LEFT, quotient(_PARTS, _OWN)),
    Return((quotient(_INDEX, _LEFT), _OWN, remainder(_INDEX, _LEFT), _LEFT)),
)
