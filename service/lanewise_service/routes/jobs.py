"""Batches: many kernels for many targets."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import product
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from lanewise import registry
from lanewise.errors import LimitError, RequestError, UnavailableError
from lanewise.request import artifact_kinds
from lanewise_service.bodies import count_values
from lanewise_service.engine.base import Engine
from lanewise_service.engine.jobs import Item, JobRecord
from lanewise_service.problems import Problem, past_limit, problem_of
from lanewise_service.responses import json_response, problems
from lanewise_service.routes.context import engine_of, owner_of
from lanewise_service.routes.strict import StrictRoute
from lanewise_service.schemas import Job, JobKernel, JobRequest

router = APIRouter(tags=["jobs"], route_class=StrictRoute)

PAGE = 1000
_PART = 25


@router.post("/v1/jobs", status_code=202, response_model=Job, responses=problems(400, 408, 413, 422, 429, 503, 507))
async def create_job(body: JobRequest, request: Request) -> Response:
    """Accepts a batch. From the moment of this answer the job survives a crash of the service."""
    engine = engine_of(request)
    async with engine.submitting:
        job_id = await engine.add_job(await asyncio.to_thread(_items, engine, body), owner_of(request))
    return await _page(request, job_id, status=202, Location=f"/v1/jobs/{job_id}")


@router.get("/v1/jobs/{id}", response_model=Job, responses=problems(404, 422))
async def get_job(
    id: str,
    request: Request,
    offset: Annotated[int, Query(ge=0, le=1 << 30, description="The first item to list")] = 0,
    limit: Annotated[int, Query(ge=0, le=PAGE, description="How many to list; 0 gives only the progress")] = PAGE,
) -> Response:
    """A job's progress, and each item's result or error. Items go by kernel, then by target."""
    return await _page(request, id, offset, limit)


@router.delete("/v1/jobs/{id}", response_model=Job, responses=problems(404, 507))
async def cancel_job(id: str, request: Request) -> Response:
    """Cancels the items that have not finished. The others keep their results."""
    await _read(request, id, 0, 0)
    await engine_of(request).cancel_job(id)
    return await _page(request, id)


async def _page(
    request: Request, job_id: str, offset: int = 0, limit: int = PAGE, status: int = 200, **headers: str
) -> Response:
    """A long page is read and sent in parts, since each of its answers can take megabytes."""
    first = await _read(request, job_id, offset, min(limit, _PART))
    end = min(offset + limit, first.total)
    if end <= offset + _PART:
        return json_response(first.opening() + first.encoded_items() + b"]}", status, **headers)

    async def parts() -> AsyncIterator[bytes]:
        yield first.opening() + first.encoded_items()
        for start in range(offset + _PART, end, _PART):
            yield b"," + (await _read(request, job_id, start, min(_PART, end - start))).encoded_items()
        yield b"]}"

    return StreamingResponse(parts(), status, headers, "application/json")


async def _read(request: Request, job_id: str, offset: int, limit: int) -> JobRecord:
    """Another key's job is not told apart from one that does not exist."""
    if (job := await engine_of(request).job(job_id, offset, limit)) and job.is_open_to(owner_of(request)):
        return job
    raise Problem(404, "not-found", "this key has no such job; a finished one is kept for job_retention_seconds")


def _items(engine: Engine, body: JobRequest) -> list[Item]:
    """A mistake in the request refuses the whole job. A missing toolchain or a long source fails only its items."""
    _check_size(engine, body)
    _check_kinds(engine, body)
    items = []
    for index, ((at, kernel), target) in enumerate(product(enumerate(body.kernels), body.targets)):
        label = {"index": index, "kernel": at, "name": kernel.name, "target": target}
        try:
            items.append(Item(label, engine.prepare(_fields(body, kernel, target))))
        except (LimitError, UnavailableError) as error:
            items.append(Item(label, problem_of(error)))
        except RequestError as error:
            raise type(error)(f"kernels[{at}]: {error}") from error
    return items


def _check_size(engine: Engine, body: JobRequest) -> None:
    """Each item gets its own copy of what the body has once.

    Python's own `json` would stop every thread for seconds over a million floats.
    """
    settings, count = engine.settings, len(body.kernels) * len(body.targets)
    own, shared = to_json([kernel.options for kernel in body.kernels if kernel.options]), to_json(body.options)
    size = (
        (len(own) + sum(len(kernel.source) + len(kernel.entry or "") for kernel in body.kernels)) * len(body.targets)
        + len(to_json(body.targets)) * len(body.kernels)
        + (len(shared) + len(to_json(body.emit))) * count
    )
    if size > settings.job_bytes:
        raise past_limit(413, "job_bytes", settings.job_bytes, f"the job's items hold {size} bytes in all")
    if (values := count_values(own) * len(body.targets) + count_values(shared) * count) > settings.body_values:
        what = f"the options of the job's items hold about {values} keys and values in all"
        raise past_limit(413, "body_values", settings.body_values, what)


def _check_kinds(engine: Engine, body: JobRequest) -> None:
    """Each kind must suit one of the targets, as in a list of candidates."""
    targets = dict.fromkeys(name for target in body.targets for name in _listed(target))
    one_each = list({registry.backend_name(name): name for name in targets}.values())
    with suppress(UnavailableError):
        engine.prepare({"source": "", "target": one_each, "emit": body.emit})


def _fields(body: JobRequest, kernel: JobKernel, target: str | list[str]) -> dict[str, Any]:
    made = {kind for name in _listed(target) for kind in artifact_kinds(kernel.language, registry.backend_name(name))}
    return {
        "source": kernel.source,
        "language": kernel.language,
        "entry": kernel.entry,
        "target": target,
        "emit": body.emit and ([kind for kind in body.emit if kind in made] or None),
        "options": (body.options or {}) | (kernel.options or {}),
    }


def _listed(target: str | list[str]) -> list[str]:
    return [target] if isinstance(target, str) else target
