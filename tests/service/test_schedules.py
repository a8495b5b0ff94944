"""Schedules through the service, its workers, its jobs and the client."""

import json

import pytest
from lanewise_service.client import Client
from support.service import WITH_PROBE, Server, kernel, problem

import lanewise

STAY, GO = {"step": "stay"}, {"step": "go"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("schedules"), env=WITH_PROBE) as running:
        yield running


def test_a_schedule_reaches_the_back_end_and_its_artifacts_are_served(server):
    answer = server.compile(kernel(), target="stepper", options={"schedule": [STAY]}).json()
    assert json.loads(server.artifact(answer, "schedule")) == [STAY]
    assert server.artifact(answer, "ir").startswith(b"def scale(")


@pytest.mark.parametrize(
    ("target", "schedule", "message"),
    [
        ("stepper", [STAY, GO], "step 2 of the schedule is illegal"),
        ("stepper", [STAY, 7], "step 2 of the schedule must be an object"),
        ("stepper", [STAY] * 10_001, "step 10001 of the schedule"),
        ("probe", [], "does not take the option schedule"),
    ],
)
def test_a_refusal_is_a_422_and_the_client_s_schedule_error(server, target, schedule, message):
    fields = {"target": target, "options": {"schedule": schedule}}
    assert message in problem(server.compile(kernel(), **fields), 422, "bad-schedule")["detail"]
    with Client(server.url) as client, pytest.raises(lanewise.ScheduleError, match=message):
        client.compile(kernel(), **fields)


def test_an_illegal_step_fails_its_item_and_a_malformed_one_the_job(server):
    def submitted(*steps):
        kernels = [{"source": kernel(), "options": {"schedule": [step]}} for step in steps]
        return server.http.post("/v1/jobs", json={"kernels": kernels, "targets": ["stepper"]})

    good, bad = server.finished(submitted(STAY, GO).headers["location"])["items"]
    assert json.loads(server.artifact(good["result"], "schedule")) == [STAY]
    assert (bad["error"]["status"], bad["error"]["code"]) == (422, "bad-schedule")
    assert problem(submitted(STAY, {}), 422, "bad-schedule")["detail"].startswith("kernels[1]: step 1 of")


@pytest.mark.parametrize("target", ["cuda:sm_90", "intel:pvc"])
def test_a_gpu_refuses_an_illegal_step(server, target):
    schedule = [{"step": "grid", "loops": ["i"]}, {"step": "share", "loop": "i"}]
    reply = server.compile(kernel(), target=target, options={"schedule": schedule})
    assert problem(reply, 422, "bad-schedule")["detail"].startswith("step 2 (share) is not legal")


def unroll(factor):
    return {"step": "unroll", "loop": "i", "factor": factor}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"step": "tile"}, "step 2 is a 'tile'; this target has split, "),
        ({"step": "split", "loop": "i"}, "step 2 (split) has a bad field factor: Field required"),
        (unroll("2"), "step 2 (unroll) has a bad field factor"),
        (unroll(True), "step 2 (unroll) has a bad field factor"),
        (unroll(0), "step 2 (unroll) has a bad field factor"),
        (unroll(65), "step 2 (unroll) has a bad field factor"),
        (unroll(2) | {"by": 2}, "step 2 (unroll) has a bad field by"),
        ({"step": "vectorize", "loop": "i", "width": 6}, "field width: Input should be a power of two"),
        ({"step": "split", "loop": "i", "factor": 2, "name": "a b"}, "field name: Input should be an ASCII identifier"),
        ({"step": "specialize", "loop": "i", "when": [{"loop": 1}]}, "step 2 (specialize) has a bad field when.0.loop"),
        ({"step": "rfactor", "loop": "k"}, "step 2 (rfactor) is not legal: there is no loop 'k' [unknown-loop]"),
        ({"step": "parallelize", "loops": ["i"]}, "step 2 (parallelize) is not legal: y[i - 1] on line 3 reads what"),
        ({"step": "unroll", "loop": "i"}, "step 2 (unroll) is not legal: the schedule would copy more than"),
    ],
)
def test_the_cpu_names_a_bad_step(server, step, message):
    source = "def shift(y: f32[1 << 20]):\n    for i in range(1, 1 << 20):\n        y[i] = y[i - 1]\n"
    schedule = [{"step": "prefetch", "loop": "i", "along": "i", "distance": 8}, step]
    answer = server.compile(source, target="cpu:x86-64-v3", options={"schedule": schedule})
    assert message in problem(answer, 422, "bad-schedule")["detail"]


def test_the_cpu_takes_back_the_schedule_that_it_serves(server):
    fields = {"target": "cpu:x86-64-v3", "emit": ["library", "schedule"]}
    chosen = server.compile(kernel(), **fields).json()
    given = server.compile(kernel(), options={"schedule": json.loads(server.artifact(chosen, "schedule"))}, **fields)
    assert given.json()["id"] != chosen["id"]
    assert server.artifact(given.json(), "library") == server.artifact(chosen, "library")
