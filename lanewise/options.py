"""The options of a compile."""

import json
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeAlias, get_args

from lanewise.errors import RequestError, unknown
from lanewise.identifiers import safe_symbol

MathMode: TypeAlias = Literal["default", "strict", "fast"]
CxxCompiler: TypeAlias = Literal["gcc", "clang", "clang-cl", "icx", "msvc"]


@dataclass(frozen=True)
class Options:
    math: MathMode = "default"
    sizes: dict[str, int] = field(default_factory=dict)
    bind: dict[str, int] = field(default_factory=dict)
    symbol: str | None = None
    threads: bool = True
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
        case "threads":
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
        fits = hasattr(size, "__index__") and not isinstance(size, bool) and 0 <= size < 1 << 63
        _require(fits, f"{option}.{name:.80}", "an integer from 0 to 2**63 - 1", size)
    # Python's parser gives the names in a kernel this form.
    return dict(sorted((unicodedata.normalize("NFKC", name), int(size)) for name, size in value.items()))


def _require(holds: object, option: str, wanted: str, value: object) -> None:
    if not holds:
        raise _misfit(option, wanted, value)


def _misfit(option: str, wanted: str, value: object) -> RequestError:
    return RequestError(f"the option {option} must be {wanted}, not {value!r:.80}")
