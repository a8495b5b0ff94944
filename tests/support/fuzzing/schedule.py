"""Mutations of the schedules that the compiler chooses, and of random legal ones, for CPUs and GPUs."""

import json
import random
from dataclasses import fields
from functools import cache

import lanewise
from lanewise.gpu.pipeline import STEPS as GPU_STEPS
from lanewise.schedule import STEPS
from support.corpus import CORPUS
from support.random_schedules import random_schedule
from support.service import ROOT

KERNELS = [*CORPUS.values(), *(path.read_text("utf-8") for path in sorted(ROOT.glob("examples/*.lw")))]
TARGETS = {"cpu:x86-64-v3": 4, "cpu:x86-64-v4": 1, "cpu:aarch64": 1, "mlir:x86-64-v3": 1, "cuda:sm_90": 3}
NUMBERS = (0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 32, 64, 100, 128, 256, 1024, 4096, 65536, -1, -2, 2**31, 2**63, 10**30)
ODD = (None, True, 1.5, float("inf"), "", "é", "a/b@c#2", "x" * 500, [], {}, [[]], {"": 0}, "*/ \n")


@cache
def chosen(source, target):
    try:
        return lanewise.compile(source, target=target, emit=["schedule"]).artifact("schedule")
    except lanewise.CompileError:
        return b"[]"


def _places(value):
    """Each container in a value, with a key of it."""
    for key, member in list(value.items() if isinstance(value, dict) else enumerate(value)):
        yield value, key
        if isinstance(member, dict | list):
            yield from _places(member)


def _like(value, names, rng):
    if rng.random() < 0.08:
        return json.loads(json.dumps(rng.choice(ODD)))
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return rng.choice([*NUMBERS, value + 1, value * 2, value // 2])
    if isinstance(value, list):
        return rng.choice([value[::-1], value[1:], value[:-1], value + value[:1], [*value, rng.choice(names)]])
    if isinstance(value, dict):
        return {rng.choice(names): rng.choice(NUMBERS)} | (value if rng.random() < 0.5 else {})
    return rng.choice(names) + rng.choice(["", "", "", "", "@rest"])


def _mutate(steps, others, kinds, rng):
    places = [(owner, key) for step in steps + others for owner, key in _places(step) if key != "step"]
    names = ["i", *(owner[key] for owner, key in places if isinstance(owner[key], str))]
    own = [(owner, key) for step in steps for owner, key in _places(step) if key != "step"]
    at, roll = rng.randint(0, len(steps)), rng.random()
    if own and roll < 0.55:
        owner, key = rng.choice(own)
        owner[key] = _like(owner[key], names, rng)
    elif steps and roll < 0.65:
        del steps[rng.randrange(len(steps))]
    elif steps and roll < 0.75:
        steps.insert(at, steps.pop(rng.randrange(len(steps))))
    elif steps + others and roll < 0.9:
        steps.insert(at, json.loads(json.dumps(rng.choice(steps + others))))
    else:
        kind = rng.choice(kinds)
        guesses = {"int": lambda: rng.choice(NUMBERS), "str": lambda: rng.choice(names), "bool": lambda: True}
        made = {}
        for field in fields(kind):
            guess = next((make for word, make in guesses.items() if word in str(field.type)), guesses["str"])
            made[field.name] = [guess(), guess()][: rng.randint(1, 2)] if "tuple" in str(field.type) else guess()
        steps.insert(at, {"step": kind.kind(), **made})


def request(rng):
    source, (target,) = rng.choice(KERNELS), rng.choices(list(TARGETS), list(TARGETS.values()))
    is_gpu, steps = target.startswith("cuda"), json.loads(chosen(source, target))
    others = json.loads(json.dumps(random_schedule(source, "default", random.Random(rng.randrange(99)))))
    if not is_gpu and rng.random() < 0.5:
        steps, others = others, steps
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        _mutate(steps, others, GPU_STEPS if is_gpu else STEPS, rng)
    return {"source": source, "target": target, "options": {"schedule": steps}}
