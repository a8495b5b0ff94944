"""Lanewise with default options but for `threads`, so with exact arithmetic and sizes known only at the call."""

from functools import partial

import httpx

import lanewise
from benchmarks.cpu.peers import with_gcc
from benchmarks.cpu.problem import Prepared, Problem
from benchmarks.cpu.sets import options_of, source_of
from lanewise.result import Result
from lanewise.runtime.library import host_callable

CXX = ["g++", "-std=c++17", "-O3", "-march=native", "-fopenmp", "-ffp-contract=off", "-xc++"]


def prepare(problem: Problem, variant: str, service: str | None) -> Prepared:
    """`variant` is a target, whose library is timed, or `cpp`, the host's C++ source as g++ builds it."""
    target, kind = ("cpu", "cpp") if variant == "cpp" else (variant, "library")
    request = {"source": source_of(problem.name), "target": target, "emit": [kind], "options": options_of(problem.name)}
    result = _from_service(service, request) if service else lanewise.compile(**request, cache=False)
    if kind == "cpp":
        library = with_gcc.cached_library(CXX, result.artifact(kind).decode())
        kernel = host_callable(library, result.symbol, result.signature)
    else:
        kernel = result.load()
    outputs = problem.new_outputs()
    return problem.in_place(partial(kernel, *problem.with_outputs(outputs)), outputs)


def _from_service(service: str, request: dict[str, object]) -> Result:
    with httpx.Client(base_url=service, timeout=60) as client:
        answer = client.post("/v1/compile", json=request).raise_for_status().json()
        return Result.from_json(answer, lambda artifact: client.get(artifact["url"]).raise_for_status().content)
