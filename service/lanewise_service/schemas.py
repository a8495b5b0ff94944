"""The bodies of requests and answers. Answers are made in the core; their models here only describe them."""

import math
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, WithJsonSchema, model_validator

from lanewise.errors import unknown
from lanewise.options import MOST_STEPS, CxxCompiler, MathMode
from lanewise_service.engine.jobs import State
from lanewise_service.problems import past_limit

_SAXPY = "def saxpy(a: f32, x: f32[N], y: f32[N]):\n    for i in range(N):\n        y[i] += a * x[i]\n"
_SIZES = {"type": "object", "additionalProperties": {"type": "integer", "minimum": 0}}
_OPTIONS = {
    "type": "object",
    "description": "A plugin may add options of its own; `GET /v1/backends` lists those that each back end heeds.",
    "properties": {
        "math": {"enum": list(get_args(MathMode)), "default": "default", "description": "What may be reordered"},
        "sizes": _SIZES | {"description": "Typical values of sizes, for cost models only"},
        "bind": _SIZES | {"description": "Sizes fixed at compile time, and checked at the call"},
        "symbol": {"type": "string", "description": "The C function's name"},
        "threads": {"type": "boolean", "default": True, "description": "With false: no OpenMP and no libgomp"},
        "look_ahead": {
            "type": "boolean",
            "default": True,
            "description": "With false: no pass over the inputs to find a bad subscript before anything is written",
        },
        "cxx_compiler": {"enum": list(get_args(CxxCompiler)), "default": "gcc", "description": "What builds `cpp`"},
        "cuda_version": {"type": "string", "description": "The toolkit that the code is meant for, such as 12.6"},
        "schedule": {
            "type": "array",
            "maxItems": MOST_STEPS,
            "items": {"type": "object", "required": ["step"], "properties": {"step": {"type": "string"}}},
            "description": "Steps in place of the compiler's own, as in the artifact `schedule`",
        },
    },
}
# In words and not as an `enum`, since plugins and toolchains add to them.
_TARGETS = (
    "A target, or a list of candidates for the router to pick from. `cpu` is the service's own CPU. Others are"
    " `cpu:x86-64-v2`, `cpu:x86-64-v3`, `cpu:x86-64-v4`, `cpu:aarch64`, a CPU by name such as `cpu:znver4`,"
    " `cuda:sm_80`, `cuda:sm_90`, `intel:dg2`, `intel:pvc`, `mlir` and `mlir:x86-64-v3`."
    " `GET /v1/backends` lists all that this service has."
)
_KINDS = (
    "For `cpu`: `library`, `header`, `object`, `llvm`, `asm`, `cpp`, `python`, `ir`, `schedule`, `passes`."
    " For `cuda`: `cuda`, `ptx`, `cubin`, `launch`, `sass`, `ir`, `schedule`, `passes`."
    " For `intel`: `opencl`, `spirv`, `zebin`, `launch`, `asm`, `ir`, `schedule`, `passes`."
    " For `mlir`: `mlir`, `library`, `header`, `mlir-lowered`, `llvm`, `asm`, `ir`, `schedule`, `passes`."
)

OptionValues = Annotated[dict[str, Any], WithJsonSchema(_OPTIONS)]  # checked by the core, with the plugins' own
Names = Annotated[list[str], Field(fail_fast=True)]  # an error takes far more memory than its element
Target = Annotated[str | Names, Field(description=_TARGETS)]
Emit = Annotated[Names | None, Field(description=f"Artifact kinds; default: the back end's own choice. {_KINDS}")]


class Body(BaseModel):
    """A request's body: types are not coerced, and an unknown field is refused with the valid ones."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_fields(cls, given: object) -> object:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                raise unknown("field", name, cls.model_fields)
        return given


class KernelSource(Body):
    source: str = Field(
        description="The text of a file in `language`. In `lanewise`, a kernel is a Python function of plain loops,"
        " whose parameters have types such as `f32` and `f32[N]`. It is parsed, and never run.",
        examples=[_SAXPY],
    )
    language: str = Field("lanewise", description="`lanewise`, `mlir`, `llvm`, or a plugin's")
    entry: str | None = Field(None, description="Which kernel of the source; default: the last")
    options: OptionValues | None = None


class CompileRequest(KernelSource):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"source": _SAXPY, "target": "cpu:x86-64-v3", "emit": ["library", "header"]},
                {"source": _SAXPY, "target": ["cpu", "cuda:sm_90"], "options": {"sizes": {"N": 1000}}},
            ]
        }
    )

    target: Target = "cpu"
    emit: Emit = None


class JobKernel(KernelSource):
    name: str | None = Field(None, max_length=500, description="Any label; the kernel's items repeat it")


class JobRequest(Body):
    """Compiles every kernel for every target."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"kernels": [{"name": "saxpy.lw", "source": _SAXPY}], "targets": ["cpu:x86-64-v3", "cpu:aarch64"]}
            ]
        }
    )

    kernels: list[JobKernel] = Field(min_length=1, fail_fast=True)
    targets: list[Target] = Field(["cpu"], min_length=1, fail_fast=True, description=f"Each entry: {_TARGETS}")
    emit: Emit = Field(None, description=f"Each target makes those that it has, or else its default. {_KINDS}")
    options: OptionValues | None = Field(None, description="For every kernel; a kernel's own take precedence")

    @model_validator(mode="before")
    @classmethod
    def _count_first(cls, given: object, info: ValidationInfo) -> object:
        """The context, if any, is the service's settings."""
        if info.context and isinstance(given, dict):
            lists = [each for each in (given.get("kernels"), given.get("targets")) if isinstance(each, list) and each]
            if (count := math.prod(map(len, lists))) > info.context.job_items:
                raise past_limit(422, "job_items", info.context.job_items, f"the job has {count} items")
        return given


class Diagnostic(BaseModel):
    line: int = Field(description="Counted from 1, as is the column")
    column: int
    code: str
    message: str


class Parameter(BaseModel):
    """An argument of the C function. A string in `shape` or `strides` is a Python expression of size names."""

    name: str
    kind: Literal["scalar", "buffer", "size"]
    dtype: str
    role: Literal["in", "out", "inout"] | None = None
    shape: list[int | str] | None = None
    strides: list[int | str] | None = Field(None, description="In elements")
    align: int | None = Field(None, description="In bytes")
    bound: int | None = Field(None, description="The value that `options.bind` gave a size")


class Artifact(BaseModel):
    kind: str
    name: str
    size: int
    sha256: str
    url: str


class Position(BaseModel):
    artifact: str = Field(description="An artifact's kind", examples=["asm"])
    line: int = Field(description="Counted from 1")


class Decision(BaseModel):
    id: str = Field(description="Unique, and kept by edits that only move lines", examples=["saxpy/i:vectorize"])
    kind: str = Field(examples=["vectorize"])
    outcome: Literal["applied", "missed"]
    subject: str = Field(examples=["i"])
    line: int
    code: str = Field(description="A stable word for the reason", examples=["contiguous"])
    reason: str
    fix: str | None = Field(description="An edit or option that would unlock a missed decision")
    details: dict[str, Any] = Field(examples=[{"width": 8}])
    evidence: list[str] = Field(description="Instructions found in the emitted code")
    positions: list[Position] = Field(
        [], description="Where each piece of `evidence` stands, in the same order; or none"
    )


class Compilation(BaseModel):
    id: str = Field(description="The cache key")
    cached: bool = Field(description="Whether it was answered without a compile of its own")
    backend: str = Field(examples=["cpu"])
    target: str = Field(description="Resolved: it means the same on every machine", examples=["cpu:znver3"])
    kernel: str = Field(examples=["saxpy"])
    symbol: str = Field(examples=["saxpy"])
    signature: list[Parameter]
    toolchain: dict[str, str]
    warnings: list[Diagnostic]
    artifacts: list[Artifact]
    decisions: list[Decision]


class Problem(BaseModel):
    """An error, as in RFC 9457."""

    type: str
    title: str
    status: int
    code: str = Field(description="A stable word for the kind of error", examples=["compile-error"])
    detail: str
    diagnostics: list[Diagnostic] | None = Field(None, description="The faults in the source")
    limit: str | None = Field(None, description="The setting that was passed", examples=["source_bytes"])


class Progress(BaseModel):
    total: int
    queued: int
    running: int
    succeeded: int
    failed: int
    cancelled: int


class JobItem(BaseModel):
    index: int
    kernel: int = Field(description="A position in the request's `kernels`")
    name: str | None
    target: str | list[str] = Field(description="As the request gave it")
    state: State
    result: Compilation | None
    error: Problem | None


class Job(BaseModel):
    id: str
    url: str
    state: Literal["queued", "running", "done", "cancelled"] = Field(description="A done job may have failed items")
    created: str
    progress: Progress
    items: list[JobItem]


class Plugin(BaseModel):
    name: str
    available: bool
    reason: str | None = Field(description="Why it is unavailable, with the command that mends that")
    limitations: list[str] = Field([], description="What it cannot do although it is available, each with its command")
    toolchain: dict[str, str]


class Backend(Plugin):
    targets: list[str]
    artifact_kinds: list[str]
    default_artifacts: list[str]
    options: list[str]


class Language(Plugin):
    artifact_kinds: list[str] | None = Field(None, description="Only if it makes its artifacts in a back end's place")


class Confinement(BaseModel):
    confined: bool = Field(description="Whether the workers are kept from the network and from other files")
    gaps: list[str] = Field(description="What is missing, and why")


class Catalog(BaseModel):
    version: str
    backends: list[Backend]
    languages: list[Language]
    confinement: Confinement | None = Field(None, description="Null while the broker cannot be asked")


class Health(BaseModel):
    status: Literal["ok"]
