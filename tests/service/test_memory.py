"""Each route at its limits, in an API process whose memory is capped."""

import json
import resource
import socket
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lanewise_service.bodies import count_values
from support.service import WITH_PROBE, Server, eventually, kernel, problem

MIB = 1 << 20
ROOM = 384 * MIB  # beyond what the warm process has mapped; the stacks of new threads count too
JOB, OTHER, VALUES = 32 * MIB, 6 * MIB, 999_000
SIZE = b'{"source":"def f(x: f32[1]):\\n  x[0] = 1","options":{"sizes":{"n%b":1}}}'
OPTION = b'{"kernels":[{"source":""}],"options":{"sizes":%b}}'
SHARED = b'{"options":{"sizes":{%b}},"kernels":[%%b]}'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("memory"), WITH_PROBE, waiting_bytes=40 * MIB) as running:
        running.finished(running.submit(["warm"]))
        pid = running.process.pid
        held = int(Path(f"/proc/{pid}/status").read_text().split("VmData:")[1].split()[0]) << 10
        resource.prlimit(pid, resource.RLIMIT_DATA, (held + ROOM, resource.RLIM_INFINITY))
        yield running


def filled(template, element, count):
    return template % b",".join([element] * count)


def names(count):
    return b",".join(b'"n%d":1' % k for k in range(count))


BODIES = {
    "kernels to the last byte": ("jobs", lambda: b'{"kernels":[%b{}]}' % (b"{}," * (JOB // 3 - 9)), "body_values"),
    "kernels to the last value": ("jobs", lambda: filled(b'{"kernels":[%b]}', b"{}", VALUES // 2), "job_items"),
    "kernels for no target": ("jobs", lambda: filled(b'{"targets":[],"kernels":[%b]}', b"1", VALUES), "job_items"),
    "targets": ("jobs", lambda: filled(b'{"targets":[%b]}', b"1", VALUES), "job_items"),
    "candidates of a job": ("jobs", lambda: filled(b'{"targets":[[%b]]}', b"1", VALUES), None),
    "kinds of a job": ("jobs", lambda: filled(b'{"emit":[%b]}', b"1", VALUES), None),
    "options for every item": ("jobs", lambda: filled(SHARED % names(200), b'{"source":""}', 10_000), "body_values"),
    "deep options": ("jobs", lambda: OPTION % (b"[" * 195 + b"NaN" + b"]" * 195), None),
    "floats": ("jobs", lambda: filled(OPTION % b"[%b]", b"1.2345678901234567e-300", VALUES), None),
    "a wide string": ("jobs", lambda: '{"kernels":"😀'.encode() + b"x" * (JOB - 20) + b'"}', None),
    "quotes": ("jobs", lambda: b'"' * JOB, None),
    "UTF-16": ("jobs", lambda: filled(b'["\\u0122",%b]', b"{}", 2_000_000).decode().encode("utf-16"), "body_values"),
    "lists to the last byte": ("compile", lambda: filled(b'{"source":[%b]}', b"[]", OTHER // 3), "body_values"),
    "nested lists": ("compile", lambda: filled(b"[%b]", b"[" * 99 + b"]" * 99, VALUES // 100), "body_values"),
    "a long target": ("compile", lambda: b'{"source":"","language":"llvm","target":"cuda:%b"}' % (b"9" * MIB), None),
    "a long name of a size": ("compile", lambda: SIZE % ("\u0301" * 500 + "\u0316" * 500).encode(), None),
    "candidates": ("compile", lambda: filled(b'{"target":[%b]}', b"1", VALUES), None),
    "kinds": ("compile", lambda: filled(b'{"emit":[%b]}', b"1", VALUES), None),
    "fields": ("compile", lambda: b"{%b}" % names(VALUES // 2), None),
    "sizes": ("compile", lambda: b'{"source":"","options":{"sizes":{%b},"x":1}}' % names(VALUES // 2), None),
    "steps": ("compile", lambda: filled(b'{"source":"","options":{"schedule":[%b]}}', b"{}", VALUES // 2), None),
    "dims": ("send-hints", lambda: filled(b'{"dims":[%b]}', b"{}", VALUES // 2), None),
}


@pytest.mark.parametrize("case", BODIES)
def test_a_bad_body_at_the_limits_is_refused_within_the_cap(server, case):
    route, body, limit = BODIES[case]
    reply = server.http.post(f"/v1/{route}", content=body())
    assert (reply.status_code in (413, 422), reply.json().get("limit")) == (True, limit), reply.text[:500]
    assert len(reply.content) < 5000


def test_long_numbers_are_refused_before_they_are_read(server):
    reply = server.http.post("/v1/jobs", content=filled(b"[%b]", b"12" * 2000, 7000))
    assert "over 400 digits" in problem(reply, 422, "bad-request")["detail"]
    assert server.compile(kernel() + "#" + "1" * 100_000, target="probe").is_success


def test_the_largest_job_is_accepted_and_paged_within_the_cap(server, tmp_path):
    kernels = [{"source": kernel(f"k{k}") + "# x[i, j]: {}," * 215} for k in range(10_000)]
    body = {"kernels": kernels, "targets": ["probe"], "options": {"wait_for": str(tmp_path / "gate")}}
    assert 29 * MIB < len(json.dumps(body)) < JOB
    job = server.http.post("/v1/jobs", json=body).raise_for_status().json()
    assert server.http.delete(job["url"]).json()["progress"]["cancelled"] == 10_000
    (tmp_path / "gate").touch()
    assert [item["index"] for item in job["items"]] == list(range(1000))
    for offset, limit in ((9_949, 1000), (7, 26), (7, 25), (10_000, 1000)):
        page = server.http.get(job["url"], params={"offset": offset, "limit": limit}).json()["items"]
        assert [item["index"] for item in page] == list(range(10_000))[offset : offset + limit]


def test_bodies_and_downloads_in_hand_share_one_limit(server):
    answer = server.probe("largest", size=32 * MIB).json()
    url = answer["artifacts"][0]["url"]
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as stalled:
        stalled.sendall(b"GET %b HTTP/1.1\r\n\r\n" % url.encode())
        assert stalled.recv(12) == b"HTTP/1.1 200"
        for reply in (server.http.get(url), server.http.post("/v1/jobs", content=b" " * 10 * MIB)):
            assert problem(reply, 429, "limit")["limit"] == "waiting_bytes"
        assert server.probe("small").status_code == 200
    eventually(lambda: server.http.get(url).status_code == 200)
    assert len(server.http.get(f"/v1/compilations/{answer['id']}/artifacts.zip").content) > 32 * MIB


def _marks(value):
    if isinstance(value, dict):
        return max(1, len(value)) + len(value) + sum(map(_marks, value.values()))
    return 3 + max(1, len(value)) + sum(map(_marks, value)) if isinstance(value, list) else 0


_TEXT = st.text('\\"[{,:é')


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.recursive(_TEXT, lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner), max_leaves=8), st.integers(1, 9)
)
def test_values_are_counted_wherever_the_steps_fall(value, step):
    assert count_values(json.dumps(value).encode(), step) == _marks(value)
