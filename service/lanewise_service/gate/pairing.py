"""Finds which kernel of an edited model is which kernel of the baseline."""

import re
from collections import defaultdict
from collections.abc import Mapping

from lanewise_service.gate.baseline import Entry, Key

SEPARATOR = " > "  # between a model's label and a kernel's name


def model_of(key: Key) -> Key | None:
    label, separator, _ = key.kernel.partition(SEPARATOR)
    return key._replace(kernel=label) if separator else None


def match_kernels(old: Mapping[Key, Entry], new: Mapping[Key, Entry]) -> dict[Key, Key]:
    """For each of a model's kernels, the one that it was. An edit may rename it, or split equal launches apart.

    Those with equal loops go first, then those whose names share most words. One with no word in common is new.
    """
    siblings: dict[tuple[str, str] | None, list[Key]] = defaultdict(list)
    for key in old:
        if model := model_of(key):
            siblings[model[1:]].append(key)
    ranked = sorted(
        (
            (_likeness(was, old[was], key, new[key]), key, was)
            for key in new
            if (model := model_of(key))
            for was in siblings[model[1:]]
        ),
        reverse=True,
    )
    unclaimed, partners = {key: entry.count for key, entry in old.items()}, {}
    for likeness, key, was in ranked:
        if key not in partners and unclaimed[was] > 0 and any(likeness[:2]):
            partners[key] = was
            unclaimed[was] -= new[key].count
    return partners


def _words(key: Key) -> tuple[set[str], str]:
    """model > mlp:mm+gelu@backward#2  ->  {mlp, mm, gelu}, backward"""
    name, _, role = key.kernel.partition(SEPARATOR)[2].partition("#")[0].partition("@")
    return set(re.split("[:+]", name)), role


def _likeness(was: Key, before: Entry, key: Key, after: Entry) -> tuple[bool, float, bool, bool]:
    (ours, our_role), (theirs, their_role) = _words(was), _words(key)
    shared = len(ours & theirs) / len(ours | theirs) if our_role == their_role else 0
    return bool(before.loops) and before.loops == after.loops, shared, was.kernel == key.kernel, was == key
