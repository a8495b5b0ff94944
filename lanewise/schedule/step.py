"""What every step is, and how one says that it cannot be taken."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, TypeAlias, TypeVar

from annotated_types import Interval, MaxLen, Predicate

from lanewise.analysis.facts import Blocker
from lanewise.program import Program

T = TypeVar("T")


def is_power_of_two(number: int) -> bool:
    return number.bit_count() == 1


LoopId: TypeAlias = Annotated[str, MaxLen(2000)]
Loops: TypeAlias = Annotated[tuple[LoopId, ...], MaxLen(8)]
# What a step adds to a loop's id, after `@`, to name a loop that it makes.
Name: TypeAlias = Annotated[str, MaxLen(24), Predicate(str.isidentifier), Predicate(str.isascii)]
Count: TypeAlias = Annotated[int, Interval(ge=0, le=1 << 40)]
Factor: TypeAlias = Annotated[int, Interval(ge=1, le=1 << 20)]
Width: TypeAlias = Annotated[int, Interval(ge=1, le=64), Predicate(is_power_of_two)]
Copies: TypeAlias = Annotated[int, Interval(ge=1, le=64)]


class Blocked(Exception):
    def __init__(self, blocker: Blocker) -> None:
        super().__init__(blocker.reason)
        self.blocker = blocker


def require(holds: object, code: str, reason: str) -> None:
    if not holds:
        raise Blocked(Blocker(code, reason))


def required(value: T | None, code: str, reason: str) -> T:
    if value is None:
        raise Blocked(Blocker(code, reason))
    return value


def forbid(blocker: Blocker | None) -> None:
    if blocker:
        raise Blocked(blocker)


@dataclass(frozen=True)
class Value:
    """A part of a schedule. Its JSON form leaves out the fields that have their defaults."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid"}

    def to_json(self) -> dict[str, Any]:
        given = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: _plain(value) for field, value in given if value != field.default and value != {}}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [*map(_plain, value)]
    return value.to_json() if isinstance(value, Value) else value


@dataclass(frozen=True)
class Step(Value, ABC):
    @classmethod
    def kind(cls) -> str:
        return cls.__name__.lower()

    @abstractmethod
    def rewrite(self, program: Program) -> Program:
        """Raises Blocked."""

    def apply(self, program: Program) -> Program | Blocker:
        """The program with this step taken and added to its schedule, or what stands in the way."""
        try:
            return self.rewrite(program).changed(steps=(*program.steps, {"step": self.kind(), **self.to_json()}))
        except Blocked as blocked:
            return blocked.blocker
