"""Finds which loop of an edited kernel is which loop of the baseline, by what they do and not by their names."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lanewise_service.gate.baseline import Loop

# Past this many edited loops, each is weighed only against its neighbours, which keeps the work linear.
_NEIGHBOURS = 100

Pairs = Sequence[tuple[Loop, Loop]]


def match_loops(old: Sequence[Loop], new: Sequence[Loop]) -> list[tuple[Loop, Loop]]:
    """A loop that was split or merged is in several pairs; one that was added or removed is in none."""
    pairs = _untouched(old, new)
    pairs += _most_alike(_unpaired(old, pairs, 0), _unpaired(new, pairs, 1))
    merged = list(_absorbed(_unpaired(old, pairs, 0), pairs))
    split = _absorbed(_unpaired(new, pairs, 1), [(after, before) for before, after in pairs])
    return [*pairs, *merged, *((before, after) for after, before in split)]


def _unpaired(loops: Sequence[Loop], pairs: Pairs, side: int) -> list[Loop]:
    paired = {pair[side] for pair in pairs}
    return [loop for loop in loops if loop not in paired]


def _untouched(old: Sequence[Loop], new: Sequence[Loop]) -> list[tuple[Loop, Loop]]:
    waiting: dict[Loop, deque[Loop]] = defaultdict(deque)
    for loop in new:
        waiting[replace(loop, path="")].append(loop)
    return [(loop, same.popleft()) for loop in old if (same := waiting[replace(loop, path="")])]


def _most_alike(old: Sequence[Loop], new: Sequence[Loop]) -> list[tuple[Loop, Loop]]:
    """There is no least likeness: a loop that was rewritten past recognition must not pass as a new one."""
    ranked = sorted(
        (-_likeness(loop, new[other]), abs(at - other), at, other)
        for at, loop in enumerate(old)
        for middle in [at * len(new) // len(old)]
        for other in range(max(middle - _NEIGHBOURS, 0), min(middle + _NEIGHBOURS, len(new)))
    )
    partners: dict[int, int] = {}
    taken = set()
    for *_, at, other in ranked:
        if at not in partners and other not in taken:
            partners[at] = other
            taken.add(other)
    return [(old[at], new[other]) for at, other in partners.items()]


def _absorbed(strays: Sequence[Loop], pairs: Pairs) -> Iterator[tuple[Loop, Loop]]:
    """Pairs a stray with the loop of the other side that writes its outputs, where that loop's partner does not."""
    heirs = defaultdict(list)
    for partner, loop in pairs:
        for name in set(loop.writes) - set(partner.writes):
            heirs[name].append(loop)
    for stray in strays:
        if candidates := [loop for name in stray.writes for loop in heirs[name][:_NEIGHBOURS]]:
            yield stray, max(candidates, key=lambda loop: _likeness(stray, loop))


def _likeness(old: Loop, new: Loop) -> float:
    """Outputs tell the loops of a row apart, and the axes that they walk tell those of a nest apart."""
    return (
        6 * _overlap(old.writes, new.writes)
        + 4 * _overlap(old.walks, new.walks)
        + 2 * _overlap(old.reads, new.reads)
        + 1 * _overlap(old.bounds, new.bounds)
        + 2 * (old.shape == new.shape)
        + 0.5 * (_variable(old) == _variable(new))
        + 0.25 * (old.depth == new.depth)
    )


def _overlap(old: tuple[str, ...], new: tuple[str, ...]) -> float:
    return len(set(old) & set(new)) / (len({*old, *new}) or 1)


def _variable(loop: Loop) -> str:
    return loop.path.rpartition("/")[2].partition("#")[0]
