"""How a team divides a nest: routines that stay out of line, since they are all divisions and run once."""

from lanewise.ir import I64, Assign, Expr, For, Function, If, Return, Stmt, Var, While, build
from lanewise.ir.loops import ceil_div, quotient, remainder

# A loop that gives each part this many granules is divided evenly enough.
_EVEN_ENOUGH = 4

_TOTAL, _GRANULE, _INDEX, _PARTS = _PARAMETERS = tuple(
    Var(name, I64) for name in ("total", "granule", "index", "parts")
)
_UNITS, _OWN, _LEFT = (Var(name, I64) for name in ("units", "own", "left"))
_PLACES = (
    Assign(_LEFT, quotient(_PARTS, _OWN)),
    Return((quotient(_INDEX, _LEFT), _OWN, remainder(_INDEX, _LEFT), _LEFT)),
)


def _routine(name: str, alone: tuple[Expr, ...], *body: Stmt, more: tuple[Var, ...] = ()) -> Function:
    """`alone` is what it returns to a team of one."""
    start = If(build.eq(_PARTS, 1), (Return(alone),)), Assign(_UNITS, ceil_div(_TOTAL, _GRANULE))
    return Function(name, (*_PARAMETERS, *more), (I64,) * len(alone), (*start, *body), builtin=True, cold=True)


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
    *_PLACES,
)


def _longest_part(total: Expr, granule: Expr, parts: Expr) -> Expr:
    return build.minimum(build.mul(ceil_div(ceil_div(total, granule), parts), granule), total)


_SETUP, _NEXT_TOTAL, _NEXT_GRANULE, _NEXT_SETUP, _TRIED, _AREA, _LEAST = (
    Var(name, I64) for name in ("setup", "next_total", "next_granule", "next_setup", "tried", "area", "least")
)
_SIDES = (
    build.add(_longest_part(_TOTAL, _GRANULE, _TRIED), _SETUP),
    build.add(_longest_part(_NEXT_TOTAL, _NEXT_GRANULE, quotient(_PARTS, _TRIED)), _NEXT_SETUP),
)
_TRY = (
    Assign(_AREA, build.mul(*_SIDES)),
    If(build.le(_AREA, _LEAST), (Assign(_LEAST, _AREA), Assign(_OWN, _TRIED))),
)

# As SPLIT, for two loops whose parts each cost so many iterations more to set up: the grid with the least work a part.
GRID = _routine(
    "team_grid",
    (build.ZERO, build.ONE) * 2,
    Assign(_OWN, build.ONE),
    Assign(_LEAST, build.const(I64.highest)),
    For(_TRIED, build.ONE, build.add(_PARTS, 1), 1, (If(build.eq(remainder(_PARTS, _TRIED), 0), _TRY),)),
    *_PLACES,
    more=(_SETUP, _NEXT_TOTAL, _NEXT_GRANULE, _NEXT_SETUP),
)
