"""The reports that programs read: JSON, JUnit XML, SARIF and GitHub's workflow commands."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from lanewise import __version__
from lanewise.notes import printable
from lanewise_service.gate.findings import Finding, Report, Rule, Verdict

JSON_FORMAT = 1
_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def as_json(report: Report) -> str:
    findings = [
        {"verdict": each.verdict, "code": each.rule, "title": each.title, **each.subject._asdict()}
        | {"file": each.file}
        | {name: getattr(each, name) for name in ("line", "column", "decision", "before", "after", "reason", "fix")}
        | {"source": each.excerpt.get(each.line)}
        for each in report.findings
    ]
    counts = {f"{verdict}s": report.counts()[verdict] for verdict in Verdict}
    head = {"format": JSON_FORMAT, "passed": report.passed, "baseline": report.baseline, "updated": report.updated}
    checked = [subject._asdict() for subject in report.checked]
    return json.dumps(head | counts | {"findings": findings, "checked": checked}, indent=2) + "\n"


def as_junit(report: Report) -> str:
    """One test for each kernel on each target."""
    subjects, failures = report.by_subject(), 0
    root = ElementTree.Element("testsuites", name="lanewise")
    suite = ElementTree.SubElement(root, "testsuite", name="lanewise check", errors="0", skipped="0")
    for subject, findings in subjects.items():
        file, name = printable(subject.file), printable(f"{subject.kernel} on {subject.target}")
        case = ElementTree.SubElement(suite, "testcase", classname=file, name=name, file=file)
        if worse := [each for each in findings if each.verdict is Verdict.REGRESSION]:
            failures += 1
            case.attrib |= {"file": printable(worse[0].file), "line": str(worse[0].line)}
            message = printable(f"{worse[0].place}: {worse[0].title}")
            ElementTree.SubElement(case, "failure", type=worse[0].rule.value, message=message).text = _listed(worse)
        if others := [each for each in findings if each.verdict is not Verdict.REGRESSION]:
            ElementTree.SubElement(case, "system-out").text = _listed(others)
    for element in (root, suite):
        element.attrib |= {"tests": str(len(subjects)), "failures": str(failures)}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _listed(findings: list[Finding]) -> str:
    return "\n\n".join(f"{printable(each.place)}: {each.paragraph()}" for each in findings)


def as_sarif(report: Report) -> str:
    """Only regressions, since code scanning keeps each result open as an alert."""
    rules = [rule for rule in Rule if rule.verdict is Verdict.REGRESSION]
    described = [
        {
            "id": rule,
            "shortDescription": {"text": f"A {'kernel' if rule in _OF_KERNELS else 'decision'} {rule.description}"},
            "fullDescription": {"text": rule.help},
            "help": {"text": f"{rule.help} {_REMEDY}"},
            "defaultConfiguration": {"level": "error"},
        }
        for rule in rules
    ]
    run = {
        "tool": {"driver": {"name": "Lanewise", "version": __version__, "rules": described}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(each, rules) for each in report.findings if each.verdict is Verdict.REGRESSION],
    }
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


_REMEDY = (
    "The message gives the compiler's reason, and a fix if it knows one."
    " If the change is intended, run `lanewise check --update` and commit the baseline."
)
_OF_KERNELS = (Rule.BROKEN, Rule.VANISHED)


def _result(finding: Finding, rules: list[Rule]) -> dict[str, Any]:
    def location(line: int) -> dict[str, Any]:
        text = finding.excerpt.get(line, "")
        start = (line == finding.line and finding.column) or len(text) - len(text.lstrip()) + 1
        region = {"startLine": line, "startColumn": start, "endLine": line, "endColumn": max(len(text) + 1, start)}
        artifact = {"uri": quote(os.fsencode(_in_repository(finding.file)))}
        return {"physicalLocation": {"artifactLocation": artifact, "region": region}}

    return {
        "ruleId": finding.rule,
        "ruleIndex": rules.index(finding.rule),
        "level": "error",
        # Square brackets would start a link.
        "message": {"text": finding.paragraph().replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")},
        "locations": [location(finding.line)],
        "relatedLocations": [{"id": line} | location(line) for line in finding.excerpt if line != finding.line],
        "properties": {"kernel": finding.subject.kernel, "target": finding.subject.target, **finding.facts()},
    }


def as_annotations(report: Report) -> str:
    lines = []
    for each in report.findings:
        if each.verdict is Verdict.NOTE:
            continue
        properties = {"file": _in_repository(each.file), "line": each.line, "col": each.column}
        listed = ",".join(
            f"{name}={_escaped(printable(str(value))).replace(':', '%3A').replace(',', '%2C')}"
            for name, value in (properties | {"title": f"Lanewise: {each.title}"}).items()
            if value
        )
        command = "error" if each.verdict is Verdict.REGRESSION else "notice"
        lines.append(f"::{command} {listed}::{_escaped(each.paragraph())}")
    return "\n".join((*lines, report.summary())) + "\n"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\n", "%0A")


def _in_repository(file: str) -> str:
    """GitHub places a finding by its path from the repository's root, wherever the step ran."""
    root = os.environ.get("GITHUB_WORKSPACE")
    return Path(os.path.relpath(file, root)).as_posix() if root and Path.cwd().is_relative_to(root) else file
