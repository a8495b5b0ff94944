"""Pickles a jit function as far as the plain function would go: by name, or with cloudpickle by value."""

import linecache
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import update_wrapper
from operator import attrgetter
from types import CodeType, FunctionType
from typing import TypeAlias

from lanewise.decorator.bindings import closure, contents

Sources: TypeAlias = dict[tuple[str, str, int], tuple[str, list[str]]]  # each function's file, and its lines


def named(module: str, name: str) -> object:
    with suppress(AttributeError):
        return attrgetter(name)(sys.modules.get(module))
    return None


def renamed(function: FunctionType, name: str) -> FunctionType:
    """The decorator has taken the function's own name, by which `pickle` would look for it."""
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    update_wrapper(copy, function)
    del copy.__wrapped__  # type: ignore[attr-defined]
    copy.__kwdefaults__, copy.__qualname__ = function.__kwdefaults__, name
    return copy


def sources_of(function: FunctionType) -> Sources:
    """cloudpickle drops a function's file name, and a notebook's cells are in no file."""
    files = {_key(each): each.__code__.co_filename for each in _with_helpers(function)}
    return {key: (file, linecache.getlines(file)) for key, file in files.items()}


def restore(function: FunctionType, sources: Sources) -> None:
    for each in _with_helpers(function):
        file, lines = sources.get(_key(each), ("", []))
        if lines and not linecache.getlines(each.__code__.co_filename):
            each.__code__ = each.__code__.replace(co_filename=file)
            if not os.path.exists(file):
                linecache.cache[file] = sum(map(len, lines)), None, lines, file


def _key(function: FunctionType) -> tuple[str, str, int]:
    return function.__module__, function.__code__.co_qualname, function.__code__.co_firstlineno


def _with_helpers(function: FunctionType) -> list[FunctionType]:
    """Those that another process cannot import. One that is itself a jit function brings its own source."""
    functions = [function]
    for each in functions:
        held = [*map(contents, closure(each).values()), *(each.__defaults__ or ())]
        for value in (*map(each.__globals__.get, _names(each.__code__)), *held):
            helper = getattr(value, "py_func", None) if type(value).__module__.startswith("numba.") else value
            if isinstance(helper, FunctionType) and helper not in functions:
                is_importable = (
                    helper.__module__ != "__main__" and named(helper.__module__, helper.__qualname__) is value
                )
                functions += [] if is_importable else [helper]
    return functions


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
