from random import Random

from lanewise.codegen.llvm.targets import TARGETS
from lanewise.frontend import parse
from lanewise.ir.labels import labelled
from lanewise.options import Options
from lanewise.tune.mutations import neighbours
from lanewise.tune.plans import Planner
from lanewise.tune.steps import differences

ROWS = """
def rows(x: f32[R, C], y: f32[R]):
    for r in range(R):
        total = 0.0
        for c in range(C):
            total += x[r, c]
        y[r] = total
"""


def lanes(loop, width, **others):
    return {"step": "vectorize", "loop": loop, "width": width, **others}


def near(steps, seed=0):
    return list(neighbours(steps, Random(seed)))


def planner():
    return Planner(labelled(parse(ROWS)[0]), Options(), TARGETS["x86-64-v3"].machine, {"R": 100, "C": 100})


def test_fields_move_within_their_limits_and_from_their_defaults():
    found = near([lanes("i", 32)])
    assert {steps[0]["width"] for steps in found if steps} == {8, 16, 32, 64}
    assert all(each in found for each in ([], [lanes("i", 32, interleave=2)], [lanes("i", 32, stream_above=0)]))
    assert [lanes("i", 32)] not in found


def test_flags_and_choices_change_too():
    jam, unroll = {"step": "jam", "loop": "i", "factor": 2}, {"step": "unroll", "loop": "i", "factor": 2}
    assert [jam | {"tail": "repeat"}] in near([jam])
    assert [unroll | {"spread": True}] in near([unroll])


def test_numbers_move_together_in_a_nest_and_not_across_nests():
    def steps(block, factor, other=6):
        split = {"step": "split", "loop": "i", "factor": block}
        return [split, {"step": "jam", "loop": "i/j", "factor": factor}, {"step": "jam", "loop": "k", "factor": other}]

    assert steps(12, 12) in near(steps(6, 6))
    assert steps(40, 4) in near(steps(60, 6))
    assert steps(12, 12, 12) not in near(steps(6, 6))


def test_the_seed_fixes_the_order():
    steps = [lanes("i", 8), lanes("j", 8)]
    assert near(steps, 1) == near(steps, 1) != near(steps, 2)


def test_steps_whose_loops_are_gone_are_dropped_and_other_illegal_ones_refused():
    assert planner().legal([lanes("r/c", 8), lanes("r/c@rest", 8)]) == [lanes("r/c", 8)]
    assert planner().legal([lanes("r/c", 8), lanes("r", 8)]) is None


def test_other_machines_give_other_plans():
    plans = filter(None, (plan() for plan in planner().plans(Random(0))))
    assert {step["width"] for steps in plans for step in steps if "width" in step} >= {4, 8, 16}


def test_differences_leave_out_the_steps_in_common():
    a, b, c = (lanes(loop, 8) for loop in "abc")
    assert differences([a, b, c], [a, lanes("b", 4), c]) == [([b], [lanes("b", 4)])]
