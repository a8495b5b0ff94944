"""One run of the gate, from a project to a report."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from lanewise.errors import RequestError
from lanewise.registry import backend_name
from lanewise.result import Result
from lanewise_service.client import Client
from lanewise_service.files import language_of, read_source
from lanewise_service.gate import baseline
from lanewise_service.gate.baseline import Baseline, Entry, Key
from lanewise_service.gate.compare import LOOP_KINDS, Change, compare, entry_of
from lanewise_service.gate.compiling import Outcome, Task, compile_all, require_named
from lanewise_service.gate.findings import Finding, Report, Rule, Subject, Verdict, excerpt
from lanewise_service.gate.project import Project
from lanewise_service.gate.schedules import Schedules
from lanewise_service.gate.sources import Text, open_text

Progress = Callable[[Iterable[Outcome], int], Iterable[Outcome]]

_WHOLE_FILE = "(file)"  # in place of a kernel's name, for a file that does not get as far as having kernels


@dataclass(frozen=True)
class _Compiled:
    subject: Subject
    text: Text
    outcome: Outcome
    entry: Entry


def check(project: Project, *, update: bool, client: Client | None, jobs: int | None, progress: Progress) -> Report:
    require_named(project.targets, client)
    if not (update or project.baseline.exists()):
        raise RequestError(f"there is no baseline at {project.baseline}; run with --update to record one")
    old = baseline.read(project.baseline) if project.baseline.exists() else {}
    now = _compile(project, _open_files(project, old), client, jobs, progress)
    gone = _gone(project, old, now)
    if not (now or gone):
        raise RequestError("there is no kernel file to check: no .lw or .mlir file, nor a .ll file with a cpu target")
    findings = _findings(project, old, now, gone)
    new = {} if project.whole else {key: entry for key, entry in old.items() if key not in gone}
    new |= {key: each.entry for key, each in now.items()}
    # A kernel that one target refuses, say for lack of f64, is worth recording. One that all refuse is a mistake.
    working = {key[:2] for key, each in now.items() if not each.entry.error}
    if updated := update and all(key[:2] in working or old.get(key) == new[key] for key in now):
        baseline.write(project.baseline, new)
        findings = [replace(finding, accepted=True) for finding in findings]
    order = list(Verdict)
    findings.sort(key=lambda each: (order.index(each.verdict), each.subject.file))
    checked = tuple(each.subject for each in now.values())
    return Report(str(project.baseline), checked, tuple(findings), updated, stale=new != old)


def _open_files(project: Project, old: Baseline) -> dict[str, tuple[str, Text]]:
    """By their names in the baseline. A missing file that the baseline knows has vanished: that is no misuse."""
    known, opened = {key.file for key in old}, {}
    for file in project.files:
        if file.exists():
            opened[project.name_of(file)] = file.as_posix(), open_text(read_source(file), language_of(file))
        elif project.name_of(file) not in known:
            raise RequestError(f"there is no file {file}")
    return opened


def _compile(
    project: Project, files: Mapping[str, tuple[str, Text]], client: Client | None, jobs: int | None, progress: Progress
) -> dict[Key, _Compiled]:
    schedules = Schedules(project.schedules, project.options)
    tasks = [
        (name, Task(text.source_for(kernel), text.language, kernel, target, schedules.options(shown, kernel, target)))
        for name, (shown, text) in files.items()
        for kernel in text.kernels or (None,)
        for target in project.targets
        if text.language != "llvm" or backend_name(target) == "cpu"
    ]
    if all(text.kernels for _, text in files.values()):  # a file that cannot be read hides its kernels
        schedules.require_used()
    outcomes = progress(compile_all([task for _, task in tasks], client, jobs), len(tasks))
    compiled = {}
    for (name, task), outcome in zip(tasks, outcomes, strict=True):
        shown, text = files[name]
        kernel = task.entry or (outcome.kernel if isinstance(outcome, Result) else _WHOLE_FILE)
        entry = entry_of(outcome, text) if isinstance(outcome, Result) else Entry(error=outcome[0].code)
        compiled[Key(name, kernel, task.target)] = _Compiled(Subject(shown, kernel, task.target), text, outcome, entry)
    return compiled


def _gone(project: Project, old: Baseline, now: Mapping[Key, _Compiled]) -> dict[Key, Entry]:
    """A file that exists but was not asked for is left alone, so that a hook can check only what changed."""
    files, unreadable = {key.file for key in now}, {key.file for key in now if key.kernel == _WHOLE_FILE}
    return {
        key: entry
        for key, entry in old.items()
        if key not in now and key.target in project.targets and key.file not in unreadable
        if key.file in files or not project.file_named(key.file).exists()
    }


def _findings(project: Project, old: Baseline, now: Mapping[Key, _Compiled], gone: Baseline) -> list[Finding]:
    homeless: dict[tuple[str, str], list[Key]] = defaultdict(list)
    for key in gone:
        homeless[key.kernel, key.target].append(key)
    findings: list[Finding] = []
    faults = set()
    for key, compiled in now.items():
        before = old.get(key)
        if before is None and (moved := homeless[key.kernel, key.target]):
            before = old[moved.pop(0)]
        # A fault in a helper stops every kernel of its file.
        fault = None if isinstance(compiled.outcome, Result) else (key.file, key.target, compiled.outcome)
        if fault in faults:
            continue
        found = [_quoted(finding, compiled.text) for finding in _changes(before, compiled)]
        if fault and found:
            faults.add(fault)
        findings += found
    for key in (key for keys in homeless.values() for key in keys):
        subject = Subject(project.file_named(key.file).as_posix(), key.kernel, key.target)
        reason, fix = "The baseline has it, but no checked file does", "Restore it, or drop it with --update"
        findings.append(Finding(subject=subject, rule=Rule.VANISHED, what=_kernel(subject), reason=reason, fix=fix))
    return findings


def _changes(before: Entry | None, now: _Compiled) -> Iterator[Finding]:
    line = now.text.kernels.get(now.subject.kernel, 1)
    whole = Finding(subject=now.subject, rule=Rule.ADDED, what=_kernel(now.subject), line=line)
    if not isinstance(now.outcome, Result):
        was = None if before is None else f"error [{before.error}]" if before.error else "compiled"
        broken = replace(whole, rule=Rule.BROKEN, before=was)
        for fault in () if before == now.entry else now.outcome:
            after = f"error [{fault.code}]"
            yield replace(broken, line=max(fault.line, 1), column=fault.column, after=after, reason=fault.message)
    elif before is None:
        yield whole
    elif before.error:
        yield replace(whole, rule=Rule.IMPROVED, before=f"error [{before.error}]", after="compiled")
    else:
        yield from _decision_changes(before, now.entry, now.outcome, whole)


def _decision_changes(old: Entry, new: Entry, result: Result, whole: Finding) -> Iterator[Finding]:
    decisions = {decision.id: decision for decision in result.decisions}

    def place(change: Change) -> tuple[bool, int]:
        """Loops first: what happened to them is the cause of what happened to their accesses."""
        if change.after is None:
            return True, 0
        return change.after.kind not in LOOP_KINDS, decisions[change.after.id].line

    for rule, before, after in sorted(compare(old, new), key=place):
        record = after or before
        assert record
        what = f"{record.kind} `{record.subject}`"
        finding = replace(whole, rule=rule, what=what, decision=record.id, before=str(before) if before else None)
        if after:
            cause = decisions[after.id]
            finding = replace(finding, line=max(cause.line, 1), after=str(after), reason=cause.reason, fix=cause.fix)
        yield finding


def _kernel(subject: Subject) -> str:
    return "the file" if subject.kernel == _WHOLE_FILE else f"the kernel `{subject.kernel}`"


def _quoted(finding: Finding, text: Text) -> Finding:
    return replace(finding, excerpt=excerpt(text.lines, finding.line, finding.reason))
