"""The reports that people read in a browser: a Markdown summary, and one HTML file that needs nothing else."""

import base64
import hashlib
import html
import re
from collections.abc import Iterator
from importlib.resources import files

from lanewise.notes import printable
from lanewise_service.gate.findings import Finding, Report, Verdict

# GitHub drops a step's summary that is over 1 MiB.
_MOST_IN_MARKDOWN = 200


def as_markdown(report: Report) -> str:
    lines = ["## Lanewise check", "", f"**{report.summary()}.** {_prose(report.advice() or '')}".rstrip(), ""]
    for finding in report.findings[:_MOST_IN_MARKDOWN]:
        lines += [f"### {finding.verdict.capitalize()}: {_prose(finding.title)}", ""]
        lines += [f"{_code(finding.place)}, {_code(finding.subject.kernel)} on {_code(finding.subject.target)}", ""]
        if facts := finding.facts():
            # Each line starts with its number, so none can close the fence.
            quoted = [printable(f"{number:>4} | {text}") for number, text in finding.excerpt.items()]
            lines += ["```", *quoted, "```", ""] if quoted else []
            lines += [*(f"- **{label.capitalize()}:** {_prose(text)}" for label, text in facts.items()), ""]
    if (more := len(report.findings) - _MOST_IN_MARKDOWN) > 0:
        lines += [f"{more} more are in the other formats.", ""]
    return "\n".join(lines)


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def _prose(text: str) -> str:
    """What the compiler quoted stays code, and nothing else can become markup."""
    parts = re.split(r"`([^`]+)`", printable(text))
    return "".join(
        _code(part) if at % 2 else re.sub(r"[\\`*_<>\[\]&|~#$@]", r"\\\g<0>", part) for at, part in enumerate(parts)
    )


def as_html(report: Report) -> str:
    style = "".join(
        files("lanewise_service").joinpath(name).read_text("utf-8")
        for name in ("web/theme.css", "gate/reports/report.css")
    )
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    lines = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        f"""<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{digest}'">""",
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Lanewise check: {'passed' if report.passed else 'failed'}</title>\n<style>{style}</style>\n<main>",
        f'<p class="brand">Lanewise check</p><h1 class="{"improvement" if report.passed else "regression"}">',
        f"{report.summary()}</h1><p>{_text(report.advice() or '')}</p>",
        *(line for finding in report.findings for line in _article(finding)),
        *_table(report),
        "</main>\n</html>\n",
    )
    return "\n".join(lines)


def _article(finding: Finding) -> Iterator[str]:
    yield f'<article class="{finding.verdict}"><h2><span>{finding.verdict}</span> {_marked(finding.title)}</h2>'
    yield f"<p><code>{_text(finding.place)}</code> · {_text(finding.scope)}</p>"
    if finding.excerpt:
        rows = {number: _text(f"{number:>4}  {text}") for number, text in finding.excerpt.items()}
        rows[finding.line] = f"<mark>{rows.get(finding.line, '')}</mark>"
        yield "<pre>" + "\n".join(rows.values()) + "</pre>"
    yield "<dl>"
    yield from (f"<dt>{label.capitalize()}</dt><dd>{_marked(text)}</dd>" for label, text in finding.facts().items())
    yield "</dl></article>"


def _table(report: Report) -> Iterator[str]:
    yield "<table><caption>Checked</caption><tr><th>File<th>Kernel<th>Target<th>Result"
    for subject, findings in report.by_subject().items():
        verdict = next((each for each in Verdict if any(one.verdict is each for one in findings)), "unchanged")
        yield f'<tr>{"".join(f"<td>{_text(cell)}" for cell in subject)}<td class="{verdict}">{verdict}'
    yield "</table>"


def _text(text: str) -> str:
    return html.escape(printable(text))


def _marked(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", _text(text))
