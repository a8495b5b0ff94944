import hashlib
import io
import json
import re
import zipfile

import pytest
import yaml
from lanewise_service.app import create_app
from support.service import ROOT, WITH_PROBE, Server, eventually, kernel, probe_bytes, problem, run_cli

import lanewise


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("http"), WITH_PROBE) as running:
        yield running


def test_an_answer_describes_its_artifacts_and_repeats_from_the_cache(server):
    first, second = server.probe("first").json(), server.probe("first").json()
    assert (first["cached"], first["backend"], first["symbol"]) == (False, "probe", "first")
    assert second == first | {"cached": True} == server.http.get(f"/v1/compilations/{first['id']}").json()
    assert server.artifact(first, "bytes") == probe_bytes("first")
    assert first["artifacts"][0]["sha256"] == hashlib.sha256(probe_bytes("first")).hexdigest()
    assert first["signature"][1:] == [
        {"name": "y", "kind": "buffer", "dtype": "f32", "role": "out", "shape": ["N"], "strides": [1], "align": 4},
        {"name": "N", "kind": "size", "dtype": "i64"},
    ]


def test_artifacts_are_immutable_and_revalidate(server):
    url = server.probe("tagged").json()["artifacts"][0]["url"]
    reply = server.http.get(url)
    assert "immutable" in reply.headers["cache-control"]
    again = server.http.get(url, headers={"If-None-Match": f'"other", W/{reply.headers["etag"]}'})
    assert (again.status_code, again.content) == (304, b"")
    assert server.http.get(url, headers={"If-None-Match": '"other"'}).content == reply.content
    assert server.http.head(url).headers["content-length"] == "64"


def test_the_zip_is_a_saved_result(server, tmp_path):
    url = f"/v1/compilations/{server.probe('zipped').json()['id']}/artifacts.zip"
    packed = server.http.get(url).content
    zipfile.ZipFile(io.BytesIO(packed)).extractall(tmp_path)
    assert lanewise.Result.read(tmp_path).artifact("bytes") == probe_bytes("zipped")
    assert server.http.get(url).content == packed


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b"?" * 64), lambda path: path.unlink()])
def test_a_damaged_artifact_is_rebuilt_by_a_compile_or_a_download(server, damage):
    answer = server.probe("damaged").json()
    (path,) = server.data.rglob(answer["artifacts"][0]["sha256"])
    damage(path)
    assert server.probe("damaged").json()["cached"] is False
    assert path.read_bytes() == probe_bytes("damaged")
    damage(path)
    assert server.artifact(answer, "bytes") == probe_bytes("damaged")


def test_the_command_line_shares_the_cache(server, tmp_path):
    (tmp_path / "shared.lw").write_text(kernel("shared"))
    env = WITH_PROBE | {"LANEWISE_DATA_DIR": str(server.data)}
    local = json.loads(run_cli("compile", tmp_path / "shared.lw", "-t", "probe", "--json", env=env).stdout)
    assert server.probe("shared").json() == local | {"cached": True}


def test_a_fault_in_the_source_has_its_place(server):
    reply = server.compile(kernel().replace("x[i]", "x[i + 1]"), target="probe")
    (found,) = problem(reply, 422, "compile-error")["diagnostics"]
    assert (found["line"], found["column"], found["code"]) == (3, 20, "out-of-bounds")


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"sorce": ""}, "source, language, entry"),
        ({"target": "tpu"}, "probe:other"),
        ({"target": "probe:nope"}, "probe:other"),
        ({"target": []}, "1 to 64"),
        ({"target": 3}, "target"),
        ({"language": "cobol"}, "lanewise"),
        ({"emit": ["exe"]}, "bytes, environment"),
        ({"options": {"maths": 1}}, "math, sizes, bind"),
        ({"options": {"math": "loose"}}, "default, strict, fast"),
        ({"options": {"sizes": {"N": -1}}}, "sizes.N"),
        ({"options": {"bind": {"N": True}}}, "bind.N"),
        ({"options": {"bind": {"Q": 1}}}, "its sizes: N"),
        ({"options": {"bind": {"N": 2**62}}}, "at most"),
        ({"options": {"threads": "no"}}, "true or false"),
        ({"options": {"symbol": "x(); evil"}}, "C identifier"),
        ({"options": {"symbol": "memcpy"}}, "C identifier"),
    ],
)
def test_a_mistake_in_the_request_names_what_is_valid(server, fields, named):
    assert named in problem(server.compile(kernel(), **{"target": "probe"} | fields), 422, "bad-request")["detail"]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"null",
        b"\xff\xfe\xfd",
        b"[" * 100_000,
        b'{"source": "\\ud800", "target": "probe"}',
        b'{"source": "", "\\ud800": 1}',
        b'{"source": "", "target": "\\ud800"}',
        b'{"source": "", "target": "probe", "options": {"size": ' + b"[" * 900 + b"]" * 900 + b"}}",
        b'{"source": "", "target": "probe", "options": {"sizes": {"N": ' + b"9" * 5000 + b"}}}",
    ],
    ids=lambda body: repr(body[:50]),
)
def test_a_malformed_body_is_the_client_s_fault(server, body):
    reply = server.http.post("/v1/compile", content=body)
    assert reply.status_code in (400, 422)
    assert reply.headers["content-type"] == "application/problem+json"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_and_a_source_as_windows_saves_them_give_the_same_result(server, encoding):
    saved = {"source": "\ufeff" + kernel("größe").replace("\n", "\r\n"), "target": "probe"}
    reply = server.http.post("/v1/compile", content=json.dumps(saved, ensure_ascii=False).encode(encoding))
    assert reply.json()["id"] == server.probe("größe").json()["id"]
    assert (reply.json()["kernel"], reply.json()["symbol"].isascii()) == ("größe", True)


@pytest.mark.parametrize(
    "path", ["artifacts/" + "0" * 64, "artifacts/..%2findex.sqlite", "compilations/x", "jobs/x", "x"]
)
def test_what_does_not_exist_is_a_404(server, path):
    problem(server.http.get(f"/v1/{path}"), 404, "not-found")


def test_a_query_parameter_is_heeded_or_refused(server):
    body = {"source": kernel("queried"), "target": "probe"}
    assert server.http.post("/v1/compile", json=body).is_success  # from now on, this body takes the shortcut
    for path, operations in server.http.get("/openapi.json").json()["paths"].items():
        for method in operations if path.startswith("/v1/") else ():
            reply = server.http.request(method, path, params={"target": "cpu"}, json=body if method == "post" else None)
            assert "unknown query parameter 'target'" in problem(reply, 422, "bad-request")["detail"]
    assert "offset, limit" in problem(server.http.get("/v1/jobs/x?limt"), 422, "bad-request")["detail"]
    assert "more than once" in problem(server.http.get("/v1/jobs/x?limit=1&limit=2"), 422, "bad-request")["detail"]
    assert server.http.get("/?from=a-link").is_success


def test_another_site_can_link_to_the_service_but_not_drive_it(server):
    url, cross = server.submit(["linked"]), {"Sec-Fetch-Site": "cross-site"}
    link = cross | {"Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}
    for path in ("/", "/healthz", "/metrics", url):
        problem(server.http.get(path, headers={"Host": "rebind.example"}), 403, "foreign-host")
        assert server.http.get(path, headers=link).is_success
    problem(server.http.get(url, headers=cross), 403, "cross-site")
    problem(server.http.delete(url, headers={"Origin": "https://other.example"}), 403, "cross-site")
    body = json.dumps({"source": kernel(), "target": "probe"})
    problem(server.http.post("/v1/compile", content=body, headers=link), 403, "cross-site")
    as_curl_sends_it = {"Host": f"localhost:{server.port}", "Content-Type": "application/x-www-form-urlencoded"}
    assert server.http.post("/v1/compile", content=body, headers=as_curl_sends_it).is_success


def test_plugins_that_are_missing_or_broken_are_listed_with_the_reason(server):
    listed = {backend["name"]: backend for backend in server.http.get("/v1/backends").json()["backends"]}
    assert (listed["probe"]["available"], listed["probe"]["toolchain"]) == (True, {"probe": "1"})
    assert (listed["absent"]["available"], listed["broken"]["available"]) == (False, False)
    assert "install-absent" in listed["absent"]["reason"]
    assert "install-absent" in problem(server.compile(kernel(), target="absent"), 422, "unavailable")["detail"]


def test_a_front_end_can_bypass_the_loop_ir(server):
    answer = server.compile("any text", language="verbatim", target=["fakegpu", "probe"]).json()
    assert server.artifact(answer, "copy") == b"any text"
    assert [each["outcome"] for each in answer["decisions"][0]["details"]["candidates"]] == ["lost", "won"]
    problem(server.compile("any text", language="verbatim", target="fakegpu"), 422, "unavailable")


def test_a_request_s_id_is_in_its_answer_and_in_each_of_its_log_lines(server):
    body = {"source": kernel("traced"), "target": "probe"}
    assert (
        server.http.post("/v1/compile", json=body, headers={"X-Request-ID": "trace-7"}).headers["x-request-id"]
        == "trace-7"
    )

    def messages():
        lines = [json.loads(line) for line in server.log.read_text().splitlines()]
        return [line["message"] for line in lines if line.get("request_id") == "trace-7"]

    eventually(lambda: messages() == ["compile", "request"], 10)
    assert '"' not in server.http.get("/readyz", headers={"X-Request-ID": 'a"b'}).headers["x-request-id"]


def test_metrics_count_hits_and_compiles(server):
    names = ('lanewise_cache_lookups_total{outcome="hit"}', 'lanewise_compiles_total{backend="probe",outcome="ok"}')
    before = [server.metric(name) for name in names]
    for _ in range(3):
        server.probe("counted")
    assert [server.metric(name) - count for name, count in zip(names, before, strict=True)] == [2, 1]
    assert server.metric('lanewise_http_requests_total{method="POST",route="/v1/compile",status="200"}') >= 3


def test_the_sample_answer_has_the_form_of_the_real_one(server):
    def form(value):
        if isinstance(value, dict):
            return {name: name in ("details", "toolchain") or form(each) for name, each in value.items()}
        return [form(each) for each in value[:1]] if isinstance(value, list) else type(value)

    described = server.http.get("/openapi.json").json()
    request = described["components"]["schemas"]["CompileRequest"]["examples"][0]
    sample = described["paths"]["/v1/compile"]["post"]["responses"]["200"]["content"]["application/json"]["example"]
    assert form(sample) == form(server.compile(**request).json())


def test_the_described_targets_and_kinds_are_the_real_ones(server):
    fields = server.http.get("/openapi.json").json()["components"]["schemas"]["CompileRequest"]["properties"]
    backends = {backend["name"]: backend for backend in server.http.get("/v1/backends").json()["backends"]}
    listed = dict(re.findall(r"For `(\w+)`: ([^.]+)", fields["emit"]["description"]))
    assert list(listed) == ["cpu", "cuda", "intel", "mlir"]
    for name, kinds in listed.items():
        assert set(re.findall(r"`(.+?)`", kinds)) == set(backends[name]["artifact_kinds"])
    for target, name in re.findall(r"`((\w+):[\w-]+)`", fields["target"]["description"]):
        assert target in backends[name]["targets"] or not backends[name]["available"]


def test_openapi_yaml_is_current():
    assert yaml.safe_load((ROOT / "openapi.yaml").read_text()) == create_app().openapi(), "run `make openapi`"
