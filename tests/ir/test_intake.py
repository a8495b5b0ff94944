"""What becomes of the IR that a plugin's front end gives, and of a pass that breaks it."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from support.corpus import CORPUS

import lanewise
from lanewise import frontend, ir, registry
from lanewise.intake import kernel_of
from lanewise.ir import printer, walk
from lanewise.ir.labels import labelled
from lanewise.ir.verifier import InvalidIR
from lanewise.options import Options
from lanewise.passes.manager import Pass, run_passes
from lanewise.passes.shared import analyse
from lanewise.request import prepare

SUMS = """\
def halvings(n: i32):
    while n > 1:
        n = n // 2
    return n

def sums(x: f32[R, C], y: f32[R], n: i32[R]):
    for r in range(R):
        for c in range(C):
            y[r] += x[r, c]
        for c in range(C):
            n[r] += halvings(n[r])
"""


def unlabelled(block):
    stmts = (walk.map_blocks(stmt, unlabelled) for stmt in block)
    return tuple(replace(stmt, label="") if isinstance(stmt, ir.For | ir.While) else stmt for stmt in stmts)


def labels(kernel):
    blocks = [*(helper.body for helper in walk.callees(kernel.body)), kernel.body]
    return [stmt.label for block in blocks for stmt in walk.statements(block) if isinstance(stmt, ir.For | ir.While)]


@pytest.mark.parametrize("source", [SUMS, *CORPUS.values()], ids=["sums", *CORPUS])
def test_empty_labels_become_the_language_s(source):
    kernel, _ = frontend.parse(source)
    bare = replace(kernel, body=unlabelled(walk.map_helpers(kernel.body, unlabelled)))
    taken, _ = kernel_of(SimpleNamespace(parse=lambda *_: (bare, ())), prepare(source))
    assert labels(taken) == labels(kernel)
    assert printer.kernel(taken) == printer.kernel(kernel)


def test_a_new_label_avoids_those_given():
    kernel, _ = frontend.parse(SUMS)
    (outer,) = kernel.body
    first, second = unlabelled(outer.body)
    mixed = replace(kernel, body=(replace(outer, body=(first, replace(second, label="r/c"))),))
    assert labels(labelled(mixed)) == ["while", "r", "r/c#2", "r/c"]


def test_invalid_ir_is_a_compile_error_with_the_place_and_the_rule(monkeypatch):
    kernel, _ = frontend.parse(SUMS)
    twice = replace(kernel, body=kernel.body * 2)
    monkeypatch.setattr(registry.frontend("lanewise"), "parse", lambda *_: (twice, ()))
    with pytest.raises(lanewise.CompileError) as error:
        lanewise.compile(SUMS, cache=False)
    assert str(error.value) == (
        "7:5: the lanewise front end made invalid IR in `sums`, against the rule `loop-variable`: "
        "`r` is a loop's variable, and is also set elsewhere [invalid-ir]"
    )


def test_tests_verify_each_pass_and_as_lowered_from_the_schedule_on():
    def doubled(program):
        return program.with_body(program.kernel.body * 2)

    kernel, _ = frontend.parse(SUMS)
    run_passes([Pass("schedule", doubled), Pass("later", doubled)], analyse(kernel, Options()))
    with pytest.raises(InvalidIR, match="after the pass early"):
        run_passes([Pass("early", doubled)], analyse(kernel, Options()))
