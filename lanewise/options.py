"""The options of a compile."""

import json
import math
import re
import reprlib
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeAlias, get_args

from lanewise.errors import RequestError, ScheduleError, unknown
from lanewise.identifiers import safe_symbol

MathMode: TypeAlias = Literal["default", "strict", "fast"]
CxxCompiler: TypeAlias = Literal["gcc", "clang", "clang-cl", "icx", "msvc"]

MOST_STEPS = 10_000
_LONGEST_SIZE_NAME = 256  # normalizing one takes the square of its length, and holds up every thread
_STEP_DEPTH = 4  # of lists and objects, the step itself among them
# A size counts the characters of strings, and `_VALUE_SIZE` for each key and value.
_VALUE_SIZE, _STEP_SIZE, _SCHEDULE_SIZE = 8, 16 * 1024, 2 * 1024 * 1024


@dataclass(frozen=True)
class Options:
    math: MathMode = "default"
    sizes: dict[str, int] = field(default_factory=dict)
    bind: dict[str, int] = field(default_factory=dict)
    symbol: str | None = None
    threads: bool = True
    look_ahead: bool = True
    cxx_compiler: CxxCompiler = "gcc"
    cuda_version: str | None = None
    schedule: list[dict[str, Any]] | None = None  # steps, in place of the policy's; each checks its own fields
    extra: dict[str, Any] = field(default_factory=dict)  # a plugin's own options, as JSON; it checks their values

    @staticmethod
    def from_json(given: Mapping[str, object], declared: Collection[str] = ()) -> "Options":
        """Checks the options of a request. `declared` are the names that its back ends heed. Null means not given."""
        common: dict[str, Any] = {}
        extra: dict[str, Any] = {}
        for name, value in given.items():
            if name not in NAMES and name not in declared:
                raise unknown("option", name, dict.fromkeys((*NAMES, *declared)))
            if value is not None:
                (common if name in NAMES else extra)[name] = _checked(name, value)
        return Options(**common, extra=dict(sorted(extra.items())))

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in NAMES} | self.extra


NAMES = tuple(option.name for option in fields(Options) if option.name != "extra")


def _checked(name: str, value: object) -> object:
    fits: object
    match name:
        case "math" | "cxx_compiler":
            choices = get_args(MathMode if name == "math" else CxxCompiler)
            _require(value in choices, name, f"one of {', '.join(choices)}", value)
        case "sizes" | "bind":
            return _sizes(name, value)
        case "schedule":
            return checked_schedule(value)
        case "threads" | "look_ahead":
            _require(isinstance(value, bool), name, "true or false", value)
        case "cuda_version":
            fits = isinstance(value, str) and re.fullmatch(r"\d{1,3}\.\d{1,3}(\.\d{1,4})?", value, re.ASCII)
            _require(fits, name, 'a version in a string, such as "12.6"', value)
        case "symbol":
            fits = isinstance(value, str) and safe_symbol(value) == value
            _require(fits, name, "a C identifier of at most 100 characters that C and its libraries leave free", value)
        case _:
            return json.loads(json.dumps(value, sort_keys=True))
    return value


def _sizes(option: str, value: object) -> dict[str, int]:
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        raise _misfit(option, 'a map from size names to integers, such as {"N": 1024}', value)
    for name, size in value.items():
        _require(len(name) <= _LONGEST_SIZE_NAME, option, f"keyed by at most {_LONGEST_SIZE_NAME} characters", name)
        fits = hasattr(size, "__index__") and not isinstance(size, bool) and 0 <= size < 1 << 63
        _require(fits, f"{option}.{name:.80}", "an integer from 0 to 2**63 - 1", size)
    return dict(sorted((_as_parsed(name), int(size)) for name, size in value.items()))


def _as_parsed(name: str) -> str:
    """The form that Python's parser gives the names in a kernel. Other text could grow 18 times in it."""
    return unicodedata.normalize("NFKC", name) if name.isidentifier() else name


def checked_schedule(value: object) -> list[dict[str, Any]]:
    """A copy with sorted keys, so that their order stays out of the cache key. Each step checks its own fields."""
    if not isinstance(value, list | tuple):
        raise ScheduleError(f"the option schedule must be a list of steps, not {type(value).__name__}")
    if len(value) > MOST_STEPS:
        raise ScheduleError(f"step {MOST_STEPS + 1} of the schedule is past the limit of {MOST_STEPS} steps")
    steps, size = [], 0
    for number, step in enumerate(value, 1):
        reader = _StepReader(number)
        if not isinstance(step, Mapping) or not isinstance(step.get("step"), str):
            raise reader.fault("must be an object with a string in `step`")
        steps.append(reader.copy(step, _STEP_DEPTH))
        if (size := size + reader.size) > _SCHEDULE_SIZE:
            raise reader.fault(f"takes the schedule past its largest size, about {_SCHEDULE_SIZE} bytes")
    return steps


class _StepReader:
    """Stops at the first fault, and never quotes a value, so its time does not grow with what it refuses."""

    def __init__(self, number: int) -> None:
        self.number, self.size = number, 0

    def fault(self, message: str) -> ScheduleError:
        return ScheduleError(f"step {self.number} of the schedule {message}")

    def copy(self, value: object, depth: int) -> Any:
        self.size += _VALUE_SIZE + (len(value) if isinstance(value, str) else 0)
        if self.size > _STEP_SIZE:
            raise self.fault(f"is too large: a step has at most about {_STEP_SIZE} bytes")
        match value:
            case str() if not value.isascii() and re.search("[\ud800-\udfff]", value):
                raise self.fault("holds a string that is not Unicode text")
            case int() if value.bit_length() > 63:
                raise self.fault("holds an integer that does not fit in 64 bits")
            case float() if not math.isfinite(value):
                raise self.fault("holds a number that is not finite")
            case str() | int() | float() | None:
                return value
            case list() | tuple() | Mapping() if not depth:
                raise self.fault(f"nests lists and objects more than {_STEP_DEPTH} deep")
            case list() | tuple():
                return [self.copy(item, depth - 1) for item in value]
            case Mapping():
                return dict(sorted((self._key(key), self.copy(item, depth - 1)) for key, item in value.items()))
        raise self.fault(f"holds a value of type {type(value).__name__}, which is not JSON")

    def _key(self, key: object) -> str:
        if not isinstance(key, str):
            raise self.fault("has a key that is not a string")
        return str(self.copy(key, 0))


def _require(holds: object, option: str, wanted: str, value: object) -> None:
    if not holds:
        raise _misfit(option, wanted, value)


def _misfit(option: str, wanted: str, value: object) -> RequestError:
    # `repr` would write all of a large value, with every thread stopped.
    return RequestError(f"the option {option} must be {wanted}, not {reprlib.repr(value):.80}")
