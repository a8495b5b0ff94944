"""Candidates near a schedule: one step dropped, or a field changed along with the fields that follow it.

The fields, their defaults and their limits all come from the steps' dataclasses.
"""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import fields
from fractions import Fraction
from random import Random
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from lanewise.errors import ScheduleError
from lanewise.schedule import STEPS
from lanewise.schedule.replay import parsed_step
from lanewise.tune.steps import Steps, key_of

_NEAR = (Fraction(2), Fraction(1, 2))
_FAR = (Fraction(4), Fraction(1, 4), Fraction(3, 2), Fraction(2, 3))
_FROM_NOTHING = (0, 2, 8)  # for a field that is 0 or absent, which no factor moves
_SMALL = 8  # up to here, one more or less makes a difference


class _Number(NamedTuple):
    path: tuple[Any, ...]  # the step's index, the field's name, and any indices or keys inside the field
    value: int | None
    nests: frozenset[str]  # the outermost loops of those that its step names


def neighbours(steps: Steps, rng: Random) -> Iterator[Steps]:
    """Each once, the smaller moves first. Their fields are within the limits, but their steps may be illegal."""
    whole, seen = [_with_defaults(step) for step in steps], set[str]()
    numbers = [_Number(path, value, _nests(whole[path[0]])) for path, value in _numbers(whole, ())]
    near = [*_scaled(numbers, _NEAR), *_choices(whole)]
    far = [*_scaled(numbers, _FAR), *_nudged(numbers)]
    dropped = [whole[:at] + whole[at + 1 :] for at in range(len(whole))]
    for changes, others in ((near, dropped), (far, [])):
        moves: list[Mapping[tuple[Any, ...], object] | Steps] = [*changes, *others]
        for move in rng.sample(moves, len(moves)):
            changed = move if isinstance(move, list) else _changed(whole, move)
            if (checked := _checked(changed)) is not None and key_of(checked) not in seen:
                seen.add(key_of(checked))
                if checked != steps:
                    yield checked


def _with_defaults(step: Mapping[str, Any]) -> dict[str, Any]:
    parsed = parsed_step(step, 1, STEPS)
    values = {field.name: getattr(parsed, field.name) for field in fields(parsed)}
    return {name: value for name, value in values.items() if isinstance(value, int | str | None)} | dict(step)


def _numbers(value: object, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], int | None]]:
    if isinstance(value, list | dict):
        for key, item in enumerate(value) if isinstance(value, list) else value.items():
            yield from _numbers(item, (*path, key))
    elif isinstance(value, int | None) and not isinstance(value, bool):
        yield path, value


def _nests(step: Mapping[str, Any]) -> frozenset[str]:
    """Read off what the step was given. A name among the ids can only make two steps look related."""
    given = parsed_step(step, 1, STEPS).to_json().values()
    texts = (text for value in given for text in (value if isinstance(value, list) else [value]))
    return frozenset(re.split(r"/|(?<=.)@", text)[0] for text in texts if isinstance(text, str))


def _groups(number: _Number, numbers: list[_Number]) -> Iterator[list[_Number]]:
    """What may have to move with a number: nothing; its like in the nest; its equals there; their multiples too."""
    related = [other for other in numbers if other is number or other.nests & number.nests]
    equal = [other for other in related if other.value == number.value]
    yield [number]
    yield [other for other in equal if other.path[1] == number.path[1]]
    if number.value and number.value > 1:
        yield equal
        yield [other for other in related if other.value and other.value % number.value == 0]


def _scaled(numbers: list[_Number], factors: tuple[Fraction, ...]) -> Iterator[dict[tuple[Any, ...], object]]:
    for number in numbers:
        for factor in factors if number.value else ():
            for group in _groups(number, numbers):
                yield {each.path: round((each.value or 0) * factor) for each in group}


def _nudged(numbers: list[_Number]) -> Iterator[dict[tuple[Any, ...], object]]:
    for number in numbers:
        value = number.value
        others = (0, None, *((value - 1, value + 1) if value <= _SMALL else ())) if value else _FROM_NOTHING
        for other in others:
            for group in _groups(number, numbers):
                yield {each.path: other for each in group if each.value == value}


def _choices(steps: Steps) -> Iterator[dict[tuple[Any, ...], object]]:
    for at, step in enumerate(steps):
        for name, hint in get_type_hints(type(parsed_step(step, 1, STEPS))).items():
            choices = (False, True) if hint is bool else get_args(hint) if get_origin(hint) is Literal else ()
            yield from ({(at, name): choice} for choice in choices if choice != step[name])


def _changed(steps: Steps, changes: Mapping[tuple[Any, ...], object]) -> Steps:
    copy = deepcopy(steps)
    for (*way, last), value in changes.items():
        holder: Any = copy
        for key in way:
            holder = holder[key]
        holder[last] = value
    return copy


def _checked(steps: Steps) -> Steps | None:
    """Without the fields that have their defaults, or None if one is out of its limits."""
    try:
        return [{"step": step["step"], **parsed_step(step, 1, STEPS).to_json()} for step in steps]
    except ScheduleError:
        return None
