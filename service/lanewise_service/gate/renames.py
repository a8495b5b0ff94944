"""Finds which new kernel is which kernel that the baseline has under another name, or in another file."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from lanewise.llvm_text.names import demangled
from lanewise_service.gate.baseline import Baseline, Entry, Key
from lanewise_service.gate.pairing import model_of

_LEAST_LIKENESS = 0.5


class _Profile(NamedTuple):
    """What a kernel's loops do, or those of a model's kernels."""

    name: str
    shapes: frozenset[str]
    writes: frozenset[str]
    features: frozenset[tuple[str, str]]
    outcomes: tuple[str, ...]


def follow(gone: Baseline, new: Baseline) -> dict[Key, Key]:
    """The key that each of `gone` has now, if any. A model's kernels go with it, under the names that they had."""
    befores, afters, moved = _profiles(gone), _profiles(new), dict[Key, Key]()
    named = defaultdict(list)
    for key, profile in afters.items():
        named[profile.name, key.target].append(key)
    for was, profile in befores.items():
        if same := named[profile.name, was.target]:
            moved[was] = max(same, key=lambda key: (key.file == was.file, _likeness(profile, afters[key])))
            same.remove(moved[was])
    waiting = {key for keys in named.values() for key in keys}
    ranked = [
        (likeness, befores[was].outcomes == afters[key].outcomes, _shared_letters(was, key), was, key)
        for was in befores.keys() - moved.keys()
        for key in waiting
        if key.target == was.target and (likeness := _likeness(befores[was], afters[key])) > _LEAST_LIKENESS
    ]
    for *_, was, key in sorted(ranked, reverse=True):
        if was not in moved and key in waiting:
            moved[was] = key
            waiting.remove(key)
    return moved | {
        key: moved[model]._replace(kernel=moved[model].kernel + key.kernel.removeprefix(model.kernel))
        for key in gone
        if (model := model_of(key)) and model in moved
    }


def _profiles(entries: Baseline) -> dict[Key, _Profile]:
    parts: dict[Key, list[Entry]] = {key: [entry] for key, entry in entries.items() if not model_of(key)}
    for key, entry in entries.items():
        if (model := model_of(key)) and model in parts:
            parts[model].append(entry)
    return {key: _profile(key, each) for key, each in parts.items()}


def _profile(key: Key, entries: list[Entry]) -> _Profile:
    loops = [loop for entry in entries for loop in entry.loops]
    roles = ("writes", "reads", "walks", "bounds")
    features = {(role, name) for loop in loops for role in roles for name in getattr(loop, role)}
    # A kernel with no loop has little to be known by.
    features = features or {("error", entries[0].error or ""), ("buffers", " ".join(entries[0].buffers))}
    return _Profile(
        demangled(key.kernel),  # an older baseline has symbols
        frozenset(loop.shape for loop in loops if loop.shape),
        frozenset(name for loop in loops for name in loop.writes),
        frozenset(features),
        tuple(sorted(f"{each.kind} {each.code} {each.width}" for each in entries[0].decisions)),
    )


def _likeness(old: _Profile, new: _Profile) -> float:
    """The same loops under any names, or else much the same work on the same outputs. It is 2 if they are both."""
    shapes, work = _overlap(old.shapes, new.shapes), _overlap(old.features, new.features)
    if shapes > _LEAST_LIKENESS:
        return shapes + work
    return 0 if old.writes and old.writes.isdisjoint(new.writes) else work


def _overlap(old: Collection[object], new: Collection[object]) -> float:
    shared = sum(each in new for each in old)
    return shared / (len(old) + len(new) - shared or 1)


def _shared_letters(was: Key, key: Key) -> int:
    """Tells equal kernels apart: `sum#2` became `total#2`."""
    ends = (zip(was.kernel[::step], key.kernel[::step], strict=False) for step in (1, -1))
    return sum(ours == theirs for pairs in ends for ours, theirs in pairs) + (was.file == key.file)
