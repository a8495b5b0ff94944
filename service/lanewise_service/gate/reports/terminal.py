"""The report for a terminal or a log."""

from collections.abc import Iterator

from rich.text import Text

from lanewise.notes import printable
from lanewise_service.gate.findings import Finding, Report, Verdict

_COLOURS = {Verdict.REGRESSION: "red", Verdict.IMPROVEMENT: "green", Verdict.NOTE: "blue"}


def styled(report: Report) -> Text:
    lines = [line for finding in report.findings for line in _finding(finding)]
    lines.append(_line((report.summary(), "bold green" if report.passed else "bold red")))
    if advice := report.advice():
        lines.append(_line((advice, "")))
    return Text("\n").join(lines)


def plain(report: Report) -> str:
    return styled(report).plain + "\n"


def _finding(finding: Finding) -> Iterator[Text]:
    colour = f"bold {_COLOURS[finding.verdict]}"
    head = (f"{finding.place}: ", "bold"), (f"{finding.verdict}: ", colour), (finding.title, "")
    yield _line(*head, (f" ({finding.scope}) [{finding.rule}]", "dim"))
    if not finding.facts():
        return
    for number, text in finding.excerpt.items():
        yield _line((f"{number:>8} | ", colour if number == finding.line else "dim"), (text, ""))
    for label, text in finding.facts().items():
        yield _line((f"{label:>8}:  ", "dim"), (text, "cyan" if label == "fix" else ""))
    yield Text()


def _line(*parts: tuple[str, str]) -> Text:
    return Text.assemble(*((printable(text), style) for text, style in parts))
