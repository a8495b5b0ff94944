"""One run of the gate, from a project to a report."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from lanewise.errors import RequestError
from lanewise.llvm_text.names import demangled
from lanewise.result import Result
from lanewise_service.client import Client
from lanewise_service.files import is_module, language_of, read_source
from lanewise_service.gate import baseline
from lanewise_service.gate.baseline import Baseline, Entry, Key
from lanewise_service.gate.compare import Change, compare, entry_of
from lanewise_service.gate.compiling import Outcome, compile_all, require_named
from lanewise_service.gate.findings import Finding, Report, Rule, Subject, Verdict
from lanewise_service.gate.llvm import open_llvm
from lanewise_service.gate.llvm_file import is_library_copy
from lanewise_service.gate.nests import LOOP_KINDS
from lanewise_service.gate.pairing import match_kernels, model_of
from lanewise_service.gate.project import Project
from lanewise_service.gate.renames import follow
from lanewise_service.gate.schedules import Schedules
from lanewise_service.gate.sources import PythonText, Text

Progress = Callable[[Iterable[Outcome], int], Iterable[Outcome]]
_Files = Mapping[str, tuple[str, list[Text]]]  # by their names in the baseline, with those to show

_WHOLE_FILE = "(file)"  # in place of a kernel's name, for a file that does not get as far as having kernels


@dataclass(frozen=True)
class _Compiled:
    subject: Subject
    text: Text
    outcome: Outcome
    entry: Entry

    @property
    def is_refused(self) -> bool:
        return self.entry.error is not None and self.text.is_refusal(self.entry.error)


def check(project: Project, *, update: bool, client: Client | None, jobs: int | None, progress: Progress) -> Report:
    require_named(project.targets, client)
    if not (update or project.baseline.exists()):
        raise RequestError(f"there is no baseline at {project.baseline}; run with --update to record one")
    old = baseline.read(project.baseline) if project.baseline.exists() else {}
    files = _open_files(project, old, jobs)
    kernels = [kernel for _, texts in files.values() for text in texts for kernel in text.kernels]
    if all(text.kernels for _, texts in files.values() for text in texts):
        project.selection.require_used([*kernels, *(key.kernel for key in old)])
    now = _compile(project, files, client, jobs, progress)
    gone = _gone(project, files, old, now)
    if not (now or gone) and all(map(project.selection.has, kernels)):
        raise RequestError(
            "there is no kernel file to check: no .lw or .mlir file, nor, with a cpu target, a .ll file"
            " or a module that has `lanewise.jit(examples=...)`, nor a module that has `lanewise.torch.gated`"
        )
    findings = _findings(project, old, now, gone)
    new = {} if project.whole else {key: entry for key, entry in old.items() if key not in gone}
    new |= {key: each.entry for key, each in now.items()}
    # A kernel that one target refuses, say for lack of f64, is worth recording. One that all refuse is a mistake.
    working = {key[:2] for key, each in now.items() if each.is_refused or not each.entry.error}
    if updated := update and all(key[:2] in working or old.get(key) == new[key] for key in now):
        baseline.write(project.baseline, new)
        findings = [replace(finding, accepted=True) for finding in findings]
    order = list(Verdict)
    findings.sort(key=lambda each: (order.index(each.verdict), each.subject.file))
    checked = tuple(each.subject for each in now.values())
    return Report(str(project.baseline), checked, tuple(findings), updated, stale=new != old)


def _open_files(project: Project, old: Baseline, jobs: int | None) -> _Files:
    """A missing file that the baseline knows has vanished: that is no misuse."""
    known = {key.file for key in old}
    for file in project.files:
        if not file.exists() and project.name_of(file) not in known:
            raise RequestError(f"there is no file {file}")
    modules = {file: list[Text]() for file in project.files if is_module(file)}
    if modules:
        from lanewise_service.gate.modules import open_modules  # it needs the whole compiler

        modules = dict(zip(modules, open_modules(list(modules), project.targets, jobs), strict=True))
    return {
        project.name_of(file): (file.as_posix(), modules[file] if file in modules else _open_file(file))
        for file in project.files
        if file.exists()
    }


def _open_file(file: Path) -> list[Text]:
    language, source = language_of(file), read_source(file)
    if language == "llvm":
        return open_llvm(source, file)
    return [PythonText(source) if language == "lanewise" else Text(source, language)]


def _compile(
    project: Project, files: _Files, client: Client | None, jobs: int | None, progress: Progress
) -> dict[Key, _Compiled]:
    schedules = Schedules(project.schedules, project.options)
    wanted = [
        (name, shown, text, kernel, target)
        for name, (shown, texts) in files.items()
        for text in texts
        for kernel in text.kernels or (None,)
        if kernel is None or project.selection.has(kernel)
        for target in filter(text.takes, project.targets)
    ]
    tasks = [
        text.task(shown, kernel, target, schedules)
        for _, shown, text, kernel, target in wanted
        if text.is_compiled and not text.faults
    ]
    # A file that cannot be read hides its own kernels.
    if all(text.kernels for _, texts in files.values() for text in texts):
        schedules.require_used()
    outcomes = iter(list(progress(compile_all(tasks, client, jobs), len(tasks))))
    compiled = {}
    for name, shown, text, kernel, target in wanted:
        outcome = text.faults or (text.reworded(next(outcomes)) if text.is_compiled else ())
        kernel = kernel or (outcome.kernel if isinstance(outcome, Result) else _WHOLE_FILE)
        entry = entry_of(outcome, text) if isinstance(outcome, Result) else Entry(outcome[0].code if outcome else None)
        entry = text.completed(entry)
        compiled[Key(name, kernel, target)] = _Compiled(Subject(shown, kernel, target), text, outcome, entry)
    return compiled


def _gone(project: Project, files: _Files, old: Baseline, now: Mapping[Key, _Compiled]) -> dict[Key, Entry]:
    """A file that exists but was not asked for is left alone, so that a hook can check only what changed."""
    unreadable = {key.file for key in now if key.kernel == _WHOLE_FILE}
    return {
        key: entry
        for key, entry in old.items()
        if key not in now and key.target in project.targets and key.file not in unreadable
        if key.kernel == _WHOLE_FILE or project.selection.has(key.kernel)
        if key.file in files or not project.file_named(key.file).exists()
    }


def _findings(project: Project, old: Baseline, now: Mapping[Key, _Compiled], gone: Baseline) -> list[Finding]:
    moved = follow(gone, {key: each.entry for key, each in now.items() if key not in old})
    former = {key: was for was, key in moved.items()}
    old = {moved.get(key, key): entry for key, entry in old.items() if key in now or key in gone}
    partners = match_kernels(old, {key: each.entry for key, each in now.items()})
    findings: list[Finding] = []
    faults = set()
    for key, compiled in now.items():
        before = old[partners[key]] if key in partners else None if model_of(key) else old.get(key)
        was = former[key].kernel if key in former and not model_of(key) else key.kernel
        # A fault in a helper stops every kernel of its file.
        fault = None if isinstance(compiled.outcome, Result) else (compiled.text, key.target, compiled.outcome)
        if fault in faults:
            continue
        found = [
            compiled.text.quoted(finding)
            for finding in _changes(before, demangled(was), compiled, project.max_slowdown)
        ]
        if fault and found:
            faults.add(fault)
        findings += found
    for key in (key for key in gone if key not in moved and not model_of(key)):
        subject = Subject(project.file_named(key.file).as_posix(), demangled(key.kernel), key.target)
        reason, fix = "The baseline has it, but no checked file does", "Restore it, or drop it with --update"
        lost = Finding(subject=subject, rule=Rule.REMOVED, what=_kernel(subject))
        was_guarded = not (gone[key].error or is_library_copy(key.kernel))  # a baseline of format 1 has those
        findings.append(replace(lost, rule=Rule.VANISHED, reason=reason, fix=fix) if was_guarded else lost)
    for key in sorted(old.keys() - now.keys() - set(partners.values())):  # fusion decides which kernels a model has
        if (model := model_of(key)) and model in now and not now[model].entry.error:
            subject = now[model].subject._replace(kernel=key.kernel)
            findings.append(now[model].text.quoted(Finding(subject=subject, rule=Rule.REMOVED, what=_kernel(subject))))
    return findings


def _changes(before: Entry | None, old_name: str, now: _Compiled, max_slowdown: float) -> Iterator[Finding]:
    line = now.text.kernels.get(now.subject.kernel, 1)
    whole = Finding(subject=now.subject, rule=Rule.ADDED, what=_kernel(now.subject), line=line)
    if old_name != now.subject.kernel:
        yield replace(whole, rule=Rule.RENAMED, before=f"`{old_name}`")
    if now.entry.error and not isinstance(now.outcome, Result):
        was = None if before is None else f"error [{before.error}]" if before.error else "compiled"
        was_guarded = before is not None and not before.error
        broken = replace(whole, rule=Rule.REFUSED if now.is_refused and not was_guarded else Rule.BROKEN, before=was)
        for fault in () if before == now.entry else now.outcome:
            after = f"error [{fault.code}]"
            yield replace(broken, line=max(fault.line, 1), column=fault.column, after=after, reason=fault.message)
    elif before is None:
        yield whole
    elif before.error:
        yield replace(whole, rule=Rule.IMPROVED, before=f"error [{before.error}]", after="compiled")
    elif isinstance(now.outcome, Result):
        changes = compare(now.text.comparable(before, now.entry), now.entry, max_slowdown)
        yield from _decision_changes(changes, now.outcome, whole)
    else:
        yield from now.text.changes(before, now.entry, whole)


def _decision_changes(changes: list[Change], result: Result, whole: Finding) -> Iterator[Finding]:
    decisions = {decision.id: decision for decision in result.decisions}

    def place(change: Change) -> tuple[bool, int]:
        """Loops first: what happened to them is the cause of what happened to their accesses."""
        if change.after is None:
            return True, 0
        return change.after.kind not in LOOP_KINDS, decisions[change.after.id].line

    for rule, before, after, note in sorted(changes, key=place):
        record = after or before
        assert record
        what = f"{record.kind} `{record.subject}`"
        finding = replace(whole, rule=rule, what=what, decision=record.id, before=str(before) if before else None)
        if after:
            cause = decisions[after.id]
            finding = replace(finding, line=max(cause.line, 1), after=str(after), reason=cause.reason, fix=cause.fix)
        yield replace(finding, reason=". ".join(filter(None, (note, finding.reason))) or None)


def _kernel(subject: Subject) -> str:
    return "the file" if subject.kernel == _WHOLE_FILE else f"the kernel `{subject.kernel}`"
