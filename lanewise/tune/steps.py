"""Schedules as the search holds them, in their JSON form."""

import json
from difflib import SequenceMatcher
from typing import Any, NamedTuple, TypeAlias

Steps: TypeAlias = list[dict[str, Any]]


class Difference(NamedTuple):
    """Neighbouring steps of one schedule, and those that another has in their place."""

    removed: Steps
    added: Steps


def key_of(steps: Steps) -> str:
    return json.dumps(steps, sort_keys=True)


def differences(old: Steps, new: Steps) -> list[Difference]:
    matcher = SequenceMatcher(None, [key_of([step]) for step in old], [key_of([step]) for step in new], autojunk=False)
    return [Difference(old[a:b], new[c:d]) for kind, a, b, c, d in matcher.get_opcodes() if kind != "equal"]
