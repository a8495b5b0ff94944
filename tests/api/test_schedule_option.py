"""`options.schedule` as untrusted input, in process and on the command line."""

import json
import re

import pytest
from support.service import WITH_PROBE, kernel, run_cli

import lanewise
from lanewise.request import prepare

pytestmark = pytest.mark.usefixtures("probe")

STAY = {"step": "stay"}
ENDLESS = []
ENDLESS.append(ENDLESS)


def prepared(schedule, target="stepper", **fields):
    return prepare(kernel(), target=target, options={"schedule": schedule}, **fields)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("stay", "must be an object with a string in `step`"),
        ({"loop": "i"}, "must be an object with a string in `step`"),
        ({"step": 1}, "must be an object with a string in `step`"),
        (STAY | {"by": [[[[1]]]]}, "nests lists and objects more than 4 deep"),
        (STAY | {"by": ENDLESS}, "nests lists and objects more than 4 deep"),
        (STAY | {"by": [0] * 3000}, "is too large"),
        (STAY | {"x" * 20_000: 0}, "is too large"),
        (STAY | {"by": 1 << 63}, "holds an integer that does not fit in 64 bits"),
        (STAY | {"by": float("nan")}, "holds a number that is not finite"),
        (STAY | {"by": b"4"}, "holds a value of type bytes, which is not JSON"),
        (STAY | {"loop": "\ud800"}, "holds a string that is not Unicode text"),
        (STAY | {4: 4}, "has a key that is not a string"),
    ],
)
def test_a_malformed_step_is_named(step, message):
    with pytest.raises(lanewise.ScheduleError, match=re.escape(f"step 2 of the schedule {message}")):
        prepared([STAY, step])


def test_the_whole_is_a_bounded_list():
    longest = [{"step": "split", "loop": "rows/columns#2", "by": 16, "tail": "masked"}] * 10_000
    assert prepared(longest).options.schedule == longest
    with pytest.raises(lanewise.ScheduleError, match="step 10001 of the schedule is past the limit of 10000 steps"):
        prepared([*longest, STAY])
    with pytest.raises(lanewise.ScheduleError, match="step 131 of the schedule takes the schedule past"):
        prepared([{"step": "x" * 16_000}] * 200)
    with pytest.raises(lanewise.ScheduleError, match="must be a list of steps, not dict"):
        prepared(STAY)


def test_the_key_covers_the_steps_but_not_the_order_of_their_fields():
    schedules = [None, [], [STAY], [STAY, STAY], [STAY | {"by": 1}], [STAY | {"by": True}]]
    assert len({prepared(schedule).key for schedule in schedules}) == len(schedules)
    assert prepared([STAY | {"by": (1, 2)}]).key == prepared([{"by": [1, 2]} | STAY]).key


def test_a_stored_request_reads_back_with_or_without_the_option():
    assert prepare(**json.loads(json.dumps(prepared([STAY]).to_json()))) == prepared([STAY])
    released = prepared(None).to_json()
    del released["options"]["schedule"]
    assert prepare(**released) == prepared(None)


@pytest.mark.parametrize(
    ("fields", "who"),
    [
        ({"target": "probe"}, "the probe back end"),
        ({"target": ["absent", "probe"]}, "the probe back end"),
        ({"target": "cpu", "language": "llvm"}, "the language llvm"),
    ],
)
def test_what_would_ignore_a_schedule_refuses_it(fields, who):
    with pytest.raises(lanewise.ScheduleError, match=f"{who} does not take the option schedule"):
        prepared([], **fields)


def test_the_router_passes_over_what_would_ignore_a_schedule():
    result = lanewise.compile(kernel(), target=["probe", "stepper"], options={"schedule": [STAY]})
    assert result.target == "stepper"
    assert "the probe back end does not take the option schedule" in result.decisions[0].reason


def compiled_with(folder, content):
    (folder / "scale.lw").write_text(kernel())
    (folder / "steps.json").write_bytes(content)
    words = ["compile", "scale.lw", "-t", "stepper", "--schedule", "steps.json", "-o", "out"]
    return run_cli(*words, env=WITH_PROBE, cwd=folder)


@pytest.mark.parametrize(("content", "steps"), [(b'\xef\xbb\xbf[\r\n{"step": "stay"}\r\n]\r\n', [STAY]), (b"[]", [])])
def test_the_command_reads_a_file(tmp_path, content, steps):
    assert compiled_with(tmp_path, content).returncode == 0
    assert json.loads((tmp_path / "out/scale.schedule").read_text()) == steps


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[", "steps.json cannot be read as JSON"),
        pytest.param(b"[" * 100_000, "steps.json cannot be read as JSON", id="deep"),
        (b"null", "steps.json: the option schedule must be a list"),
        (b'[{"step": "stay"}, {"step": "go"}]', "step 2 of the schedule is illegal"),
    ],
)
def test_the_command_names_a_fault(tmp_path, content, message):
    run = compiled_with(tmp_path, content)
    assert (run.returncode, run.stderr.startswith(f"error: {message}")) == (2, True), run.stderr
