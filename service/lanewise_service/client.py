"""A typed client for the REST API. It gives the results, errors and warnings of `lanewise.compile`."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from lanewise.errors import (
    CompileError,
    Diagnostic,
    LanewiseError,
    LimitError,
    RequestError,
    ScheduleError,
    UnavailableError,
    warn_caller,
)
from lanewise.result import Result
from lanewise_service import schemas
from lanewise_service.schemas import Catalog, Job, JobKernel

if TYPE_CHECKING:
    from lanewise_service.routes.send_hints import SendHints

__all__ = ["Catalog", "Client", "Job", "JobKernel", "ServerError"]

Model = TypeVar("Model", bound=BaseModel)

_BUSY = (429, 503)
_LONGEST_PAUSE = 10.0
_REFUSALS = {"bad-request": RequestError, "bad-schedule": ScheduleError, "unavailable": UnavailableError}


class ServerError(LanewiseError):
    """The service failed or refused the key. With no `status`, it could not be reached or understood."""

    def __init__(self, message: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class Client:
    """Threads may share one. `api_key` defaults to LANEWISE_API_KEY. A busy service is asked `retries` more times."""

    def __init__(self, url: str, *, api_key: str | None = None, timeout: float = 180, retries: int = 4) -> None:
        key = (os.environ.get("LANEWISE_API_KEY", "") if api_key is None else api_key).strip()
        if not key.isprintable():
            raise RequestError("the API key holds a line break or another control character")
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise RequestError(f"the server's address is not a URL: {error}") from error
        if address.scheme not in ("http", "https") or not address.host:
            raise RequestError("the server's address must start with http:// or https://, then name a host")
        self._name, self._retries = str(address.copy_with(username=None, password=None)), retries
        self._http = httpx.Client(
            base_url=address,
            headers={b"Authorization": b"Bearer " + key.encode()} if key else None,
            timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def compile(
        self,
        source: str,
        *,
        language: str = "lanewise",
        entry: str | None = None,
        target: str | Sequence[str] = "cpu",
        emit: Sequence[str] | None = None,
        options: Mapping[str, object] | None = None,
    ) -> Result:
        """Compiles one kernel and fetches its artifacts. Plain `cpu` is the server's CPU."""
        kinds = [emit] if isinstance(emit, str) else emit
        body = {"source": source, "language": language, "entry": entry, "target": target, "emit": kinds}
        result = self.result(self._parsed(schemas.Compilation, "POST", "/v1/compile", body | {"options": options}))
        warn_caller(result.kernel, result.warnings)
        return result

    def compilation(self, id: str) -> Result:
        """An earlier compile, for as long as the service's cache holds it."""
        return self.result(self._parsed(schemas.Compilation, "GET", f"/v1/compilations/{quote(id, safe='')}"))

    def result(self, answer: schemas.Compilation) -> Result:
        """Fetches the artifacts of an answer, such as a job item's, and checks them against their hashes."""
        return Result.from_json(answer.model_dump(exclude_unset=True), lambda entry: self.artifact(entry["sha256"]))

    def artifact(self, sha256: str) -> bytes:
        return self._send("GET", f"/v1/artifacts/{quote(sha256, safe='')}").content

    def backends(self) -> Catalog:
        return self._parsed(Catalog, "GET", "/v1/backends")

    def send_hints(self, layout: Mapping[str, object]) -> "SendHints":
        """`layout` is the body of `POST /v1/send-hints`."""
        from lanewise_service.routes.send_hints import SendHints  # this import brings the web framework

        return self._parsed(SendHints, "POST", "/v1/send-hints", layout)

    def submit(
        self,
        kernels: Sequence[JobKernel],
        targets: Sequence[str | Sequence[str]] = ("cpu",),
        *,
        emit: Sequence[str] | None = None,
        options: Mapping[str, object] | None = None,
    ) -> Job:
        """Starts a job that compiles every kernel for every target."""
        body = {"kernels": [kernel.model_dump() for kernel in kernels], "targets": targets}
        return self._parsed(Job, "POST", "/v1/jobs", body | {"emit": emit, "options": options})

    def job(self, id: str) -> Job:
        """A job as it stands, with all of its items."""
        job = self._parsed(Job, "GET", _job_path(id))
        while len(job.items) < job.progress.total:
            if not (more := self._parsed(Job, "GET", f"{_job_path(id)}?offset={len(job.items)}").items):
                break
            job.items += more
        return job

    def wait(self, id: str, *, timeout: float | None = None) -> Job:
        """A job once it is done or cancelled. Raises TimeoutError after `timeout` seconds; the job goes on."""
        started = time.monotonic()
        while self._parsed(Job, "GET", f"{_job_path(id)}?limit=0").state in ("queued", "running"):
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"the job {id} has not finished after {timeout:g} s")
            time.sleep(min(0.05 + waited / 4, 1))
        return self.job(id)

    def cancel(self, id: str) -> Job:
        self._send("DELETE", _job_path(id))
        return self.job(id)

    def _parsed(self, model: type[Model], method: str, path: str, body: Mapping[str, Any] | None = None) -> Model:
        reply = self._send(method, path, body)
        try:
            return model.model_validate_json(reply.content)
        except ValidationError as error:
            raise ServerError(f"{self._name} does not answer {path} as a Lanewise service does") from error

    def _send(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> httpx.Response:
        content = None if body is None else json.dumps(body, default=dict)
        reply = self._once(method, path, content)
        for _ in range(self._retries):
            if reply.status_code not in _BUSY:
                break
            pause = reply.headers.get("Retry-After", "")
            time.sleep(min(int(pause), _LONGEST_PAUSE) if pause.isdecimal() else 1)
            reply = self._once(method, path, content)
        if not reply.is_success:
            raise self._error(reply)
        return reply

    def _once(self, method: str, path: str, content: str | None) -> httpx.Response:
        try:
            return self._http.request(method, path, content=content, headers={"Content-Type": "application/json"})
        except httpx.HTTPError as error:
            raise ServerError(f"cannot reach {self._name}: {str(error) or type(error).__name__}") from error

    def _error(self, reply: httpx.Response) -> LanewiseError:
        try:
            problem = schemas.Problem.model_validate_json(reply.content)
        except ValidationError:
            return ServerError(f"{self._name} answered {reply.status_code} {reply.reason_phrase}", reply.status_code)
        if problem.diagnostics:
            return CompileError(*(Diagnostic(**each.model_dump()) for each in problem.diagnostics))
        if problem.limit and problem.status in (413, 422):
            return LimitError(problem.detail, problem.limit)
        if problem.code in _REFUSALS:
            return _REFUSALS[problem.code](problem.detail)
        detail = "set LANEWISE_API_KEY to a key that it knows" if problem.status == 401 else problem.detail
        return ServerError(
            f"{self._name} answered {problem.status} {problem.title}: {detail}", problem.status, problem.code
        )


def _job_path(id: str) -> str:
    return f"/v1/jobs/{quote(id, safe='')}"
