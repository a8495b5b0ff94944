"""The formats of a report, by the names that --format takes."""

from collections.abc import Callable

from lanewise_service.gate.findings import Report
from lanewise_service.gate.reports import documents, machine, terminal

FORMATS: dict[str, Callable[[Report], str]] = {
    "terminal": terminal.plain,
    "json": machine.as_json,
    "junit": machine.as_junit,
    "sarif": machine.as_sarif,
    "github": machine.as_annotations,
    "markdown": documents.as_markdown,
    "html": documents.as_html,
}
