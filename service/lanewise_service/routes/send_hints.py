"""The Intel back end's send-hint search on a bare layout, for people who write kernels by hand."""

import asyncio
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Protocol, cast

from fastapi import APIRouter, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema

from lanewise import registry
from lanewise.store import encode
from lanewise_service.responses import json_response, problems
from lanewise_service.routes.strict import StrictRoute
from lanewise_service.schemas import Body

router = APIRouter(tags=["compile"], route_class=StrictRoute)

_MOST_DIMS = 12
_EXAMPLE: dict[str, Any] = {
    "element_bytes": 2,
    "buffer_elements": 1048576,
    "min_bytes": 256,
    "allow_2d": True,
    "dims": [{"name": "m", "size": 1024, "stride": 1024}, {"name": "k", "size": 1024, "stride": 1}],
}
Count = Annotated[int, Field(ge=0, lt=2**63)]


def _one_of(*valid: int) -> tuple[AfterValidator, WithJsonSchema]:
    """Unlike a Literal, it does not take `true` for 1."""

    def checked(value: int) -> int:
        if value not in valid:
            raise ValueError(f"it must be one of {', '.join(map(str, valid))}")
        return value

    return AfterValidator(checked), WithJsonSchema({"type": "integer", "enum": list(valid)})


class LayoutDim(Body):
    name: str = Field(max_length=100, description="It may repeat, as in a blocked layout")
    size: int = Field(ge=1, lt=2**63)
    stride: Count = Field(description="In elements")
    can_overflow: bool = Field(False, description="The index may run past the buffer")
    complex: bool = Field(False, description="The offset is not simply the index times the stride")


class SendHintsRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    element_bytes: Annotated[int, *_one_of(1, 2, 4, 8)]
    buffer_elements: Count
    min_bytes: Annotated[int, *_one_of(16, 32, 64, 128, 256, 512, 1024)] = Field(
        description="The size of a block message: 256 on Xe-HPC and later, 128 elsewhere"
    )
    allow_2d: bool = False
    dims: list[LayoutDim] = Field(min_length=1, max_length=_MOST_DIMS)


class SendHint(BaseModel):
    kind: Literal["block", "2d"]
    elements: int
    tile: dict[str, int] = Field(description="The extent of each dim that the message covers")
    width_dim: str | None = Field(None, description="This and the rest are for a 2D hint only")
    height_dim: str | None = Field(None, description="Null for a hint of one row")
    width_bytes: int | None = None
    pitch_bytes: int | None = None


class SendHints(BaseModel):
    larger_hint_dropped: bool = Field(description="A larger tile fits the strides, but no single surface describes it")
    hints: list[SendHint] = Field(description="Largest first")


class _Searcher(Protocol):
    def send_hints(self, request: Mapping[str, Any]) -> dict[str, Any]: ...


@router.post("/v1/send-hints", response_model=SendHints, responses=problems(400, 408, 413, 422))
async def find_send_hints(body: SendHintsRequest) -> Response:
    """The tiles of a stride layout that one block or 2D message of an Intel GPU can move."""
    searcher = cast(_Searcher, registry.backend("intel"))
    return json_response(encode(await asyncio.to_thread(searcher.send_hints, body.model_dump())))
