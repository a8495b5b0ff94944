"""Every format, on an example that gains a dependence, under a name that is markup in each of them."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import jsonschema
import pytest
from support.gate import V3, write
from support.service import ROOT

NAME = "a,b 100% <i>`é`&[x].lw"
EXAMPLE = (ROOT / "examples/layer_norm.lw").read_text()
LOOP = "for c in range(1, C):  # <script>alert(1)</script> ``` \x1b[2J"
EDITED = "# Moved down\n" + EXAMPLE.replace(
    "for c in range(C):\n            y[r, c] = ", f"{LOOP}\n            y[r, c] = y[r, c * c % C] + "
)
LINE = 1 + EDITED[: EDITED.index(LOOP)].count("\n")
STORY = ("for c in range(1, C)", "width 8", "missed", "what an earlier iteration", "write to another")


@pytest.fixture
def report(gate):
    write(NAME, EXAMPLE)
    gate.record(NAME, "-t", V3)
    write(NAME, EDITED)

    def rendered(format_):
        run = gate(NAME, "-t", V3, "--format", format_)
        assert (run.status, run.err) == (1, "")
        assert [part for part in STORY if part not in run.out] == []
        assert "\x1b" not in run.out
        return run.out

    return rendered


def test_terminal(report):
    assert report("terminal").startswith(f"{NAME}:{LINE}: regression: vectorize `c`")


def test_json(report):
    finding = json.loads(report("json"))["findings"][0]
    assert (finding["file"], finding["line"], finding["source"].strip()) == (NAME, LINE, LOOP)


def test_junit(report):
    suites = ElementTree.fromstring(report("junit"))
    (case,) = suites.iter("testcase")
    assert (suites.get("tests"), suites.get("failures")) == ("1", "1")
    assert (case.get("file"), case.get("line")) == (NAME, str(LINE))
    assert case.find("failure").get("message").startswith(f"{NAME}:{LINE}: ")


def test_sarif(report):
    log = json.loads(report("sarif"))
    validator = jsonschema.Draft4Validator(
        json.loads(Path(__file__).with_name("sarif").joinpath("schema-2.1.0.json").read_bytes())
    )
    validator.validate(log)
    assert not validator.is_valid(log | {"version": "2"})
    (run,) = log["runs"]
    (result,) = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert re.fullmatch(r"[\w%./-]+", place["artifactLocation"]["uri"], re.ASCII)
    assert (unquote(place["artifactLocation"]["uri"]), place["region"]["startLine"]) == (NAME, LINE)
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "missed"
    text = EDITED.split("\n")[LINE - 1]
    assert text[place["region"]["startColumn"] - 1 : place["region"]["endColumn"] - 1] == LOOP
    assert place["region"]["endLine"] == LINE
    assert all(rule["fullDescription"]["text"] and rule["help"]["text"] for rule in run["tool"]["driver"]["rules"])
    assert result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"] == LINE + 1


def test_github(report, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd().parent))
    annotation, summary = report("github").splitlines()
    properties = dict(each.split("=") for each in annotation.removeprefix("::error ").split("::")[0].split(","))
    assert (unquote(properties["file"]), properties["line"]) == (f"{Path.cwd().name}/{NAME}", str(LINE))
    assert summary.startswith("Failed")


def test_markdown(report):
    from markdown_it import MarkdownIt

    page = MarkdownIt("commonmark").render(report("markdown"))
    assert f"<code>a,b 100% &lt;i&gt;`é`&amp;[x].lw:{LINE}</code>" in page
    assert not re.search("<(script|i|a)[ >]", page)


def test_html(report):
    tags, text, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), text.append
    parser.feed(report("html"))
    assert f"{NAME}:{LINE}" in text
    assert tags.isdisjoint({"script", "i", "link", "img"})


def test_a_harmless_edit_passes_in_every_format_at_once(gate):
    write("k.lw", EXAMPLE)
    gate.record("k.lw", "-t", V3)
    write("k.lw", "\n\n" + re.sub(r"\bc\b", "column", EXAMPLE))
    others = (f"--report={name}=out/{name}" for name in ("junit", "sarif", "github", "markdown", "html"))
    run = gate("k.lw", "-t", V3, "--format", "json", "--output", "out/json", *others)
    assert (run.status, run.out) == (0, "Passed: nothing changed in 1 kernel on 1 target\n")
    assert json.loads(Path("out/json").read_bytes())["findings"] == []
    assert json.loads(Path("out/sarif").read_bytes())["runs"][0]["results"] == []
    assert ElementTree.parse("out/junit").getroot().get("failures") == "0"
    assert all("Passed" in Path("out", name).read_text() for name in ("github", "markdown", "html"))
