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
