"""The artifact `schedule`, given back as the option, makes the same code."""

import json
from pathlib import Path

import pytest
from support.service import kernel

import lanewise

_FUNCTIONS = Path(__file__).with_name("typical.lw").read_text("utf-8").split("\n\n\n")
TYPICAL = {each.partition("(")[0].removeprefix("def "): f"{_FUNCTIONS[0]}\n\n\n{each}" for each in _FUNCTIONS[1:]}


def texts(source, target, kinds, **options):
    result = lanewise.compile(source, target=target, emit=kinds, options=options, cache=False)
    return result.decisions, {kind: result.artifact(kind) for kind in kinds}


@pytest.mark.parametrize("name", TYPICAL)
@pytest.mark.parametrize(
    ("target", "code"), [("cpu:x86-64-v3", "asm"), ("cpu:x86-64-v4", "cpp"), ("cpu:aarch64", "llvm")]
)
def test_a_replay_makes_the_same_code(name, target, code):
    kinds = ["schedule", "ir", code]
    decisions, chosen = texts(TYPICAL[name], target, kinds)
    steps = json.loads(chosen["schedule"])
    assert {"vectorize", "tensorize"} & {step["step"] for step in steps}
    again, replayed = texts(TYPICAL[name], target, kinds, schedule=steps)
    assert replayed == chosen
    assert applied(again) == applied(decisions)


def applied(decisions):
    return [each for each in decisions if each.outcome == "applied"]


def test_the_cache_keeps_each_schedule_s_code_apart():
    def compiled(width):
        steps = width and [{"step": "vectorize", "loop": "i", "width": width}]
        options = {} if steps is None else {"schedule": steps or []}
        return lanewise.compile(kernel("keyed"), target="cpu:x86-64-v3", emit=["ir"], options=options)

    widths = [None, 0, 2, 4]
    first, second = ([compiled(width) for width in widths] for _ in range(2))
    assert [each.cached for each in first + second] == [False] * 4 + [True] * 4
    assert len({each.artifact("ir") for each in second}) == 4
    assert [each.artifact("ir") for each in second] == [each.artifact("ir") for each in first]
