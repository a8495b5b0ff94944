"""Compiles many kernels for their decisions alone: on every core, or on a server."""

import multiprocessing
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import lanewise
from lanewise import registry
from lanewise.errors import (
    CompileError,
    CompileWarning,
    Diagnostic,
    LanewiseError,
    LimitError,
    RequestError,
    ScheduleError,
    UnavailableError,
)
from lanewise.result import Result
from lanewise_service.client import Client, ServerError
from lanewise_service.settings import cores

Outcome: TypeAlias = Result | tuple[Diagnostic, ...]

# Starting a process takes about as long as this many compiles.
_COMPILES_A_PROCESS = 6
_REQUESTS_AT_ONCE = 16


class Task(NamedTuple):
    source: str
    language: str
    entry: str | None
    target: str
    options: Mapping[str, Any]


def require_named(targets: Sequence[str], client: Client | None) -> None:
    """Refuses a back end's bare name where it has named targets: that default may differ between machines."""
    for target in targets:
        if ":" in target:
            continue
        known = [name for each in client.backends().backends for name in each.targets] if client else _targets(target)
        if named := [name for name in known if name.startswith(f"{target}:")]:
            raise RequestError(
                f"the gate needs a named target, since what plain `{target}` means can differ between machines;"
                f" use one of {', '.join(named)}"
            )


def compile_all(tasks: Sequence[Task], client: Client | None, jobs: int | None) -> Iterator[Outcome]:
    """In the order of `tasks`."""
    if (executor := _executor(len(tasks), client, jobs)) is None:
        yield from (_compile(None, task) for task in tasks)
        return
    try:
        yield from executor.map(partial(_compile, client), tasks)
    except BrokenExecutor as error:
        raise LanewiseError("a compiler process died; --jobs 1 compiles in this one") from error
    finally:
        executor.shutdown(cancel_futures=True)


def _targets(backend: str) -> Sequence[str]:
    return registry.backend(backend).targets() if backend in registry.installed(registry.BACKENDS) else ()


def _executor(count: int, client: Client | None, jobs: int | None) -> Executor | None:
    if client:
        return ThreadPoolExecutor(jobs or _REQUESTS_AT_ONCE)
    processes = min(jobs, count) if jobs else min(cores(), count // _COMPILES_A_PROCESS)
    quiet = partial(warnings.simplefilter, "ignore", CompileWarning)  # a new process lacks the command's filter
    return ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), quiet) if processes > 1 else None


def _confirmed(result: Result) -> Result:
    """A back end that lacks its toolchain has no machine code to judge, which says nothing about the kernel."""
    for decision in result.decisions:
        if decision.code == "unconfirmed":
            raise UnavailableError(f"the decisions for {result.target} cannot be confirmed. {decision.fix}")
    return result


def _compile(client: Client | None, task: Task) -> Outcome:
    """What one kernel can cause is its outcome. A fault in the request or the server ends the check."""
    try:
        return _confirmed((client or lanewise).compile(**task._asdict(), emit=()))
    except CompileError as error:
        return error.diagnostics
    except LimitError as error:
        return (Diagnostic(1, 1, "limit", str(error)),)
    except ScheduleError as error:
        return (Diagnostic(1, 1, "bad-schedule", f"the schedule of {task.entry or 'the kernel'}: {error}"),)
    except ServerError as error:
        if not (error.code and error.status in (422, 500)):
            raise
        return (Diagnostic(1, 1, error.code, str(error)),)
    except (LanewiseError, OSError):
        raise
    except Exception as error:
        return (Diagnostic(1, 1, "internal-error", f"a fault in Lanewise: {error!r}"),)
