"""Finds the kernels of a Python module's jit functions and models, by importing it and making each example's call.

Each module gets a process of its own, so what it prints, patches or imports touches neither the report nor another.
"""

import ast
import importlib.util
import inspect
import multiprocessing
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from lanewise.specializer import Function, pickling
from lanewise.specializer.code.faults import Refusal
from lanewise.specializer.code.tree import Place
from lanewise.specializer.python import source
from lanewise.specializer.translation import PlacedDiagnostic
from lanewise_service.gate.models import Fallback, Fused, Model
from lanewise_service.gate.pairing import SEPARATOR
from lanewise_service.gate.sources import Text
from lanewise_service.gate.specialized import Faulty, Specialized
from lanewise_service.settings import cores

_DECORATORS = ("jit", "gated")


def open_modules(files: Sequence[Path], targets: Sequence[str], jobs: int | None) -> list[list[Text]]:
    """For each file, a text for each example."""
    with ThreadPoolExecutor(jobs or cores()) as threads:
        wanted = [file for file in files if _has_examples(file.read_bytes())]
        opened = dict(zip(wanted, threads.map(partial(_opened, targets=targets), wanted), strict=True))
    return [opened.get(file, []) for file in files]


def _opened(file: Path, targets: Sequence[str]) -> list[Text]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(_examined, Path(os.path.abspath(file)), targets).result()
        except BrokenExecutor:
            return [Faulty(None, [(_start(file), "import-failed", "the process that imported it died")], _is_jit(file))]


def _is_jit(file: Path) -> bool:
    """Whether a fault of the whole module concerns only the targets of jit functions."""
    return b"gated" not in file.read_bytes()


def _has_examples(content: bytes) -> bool:
    if not (b"examples" in content and (b"jit" in content or b"gated" in content)):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(content)))
    except (SyntaxError, ValueError, RecursionError):
        return bool(re.search(rb"\bexamples\s*=", content))  # the import will say what is wrong
    names = {*_DECORATORS, *(node.asname for node in nodes if isinstance(node, ast.alias) and node.name in _DECORATORS)}
    return any(
        getattr(node.func, "attr", getattr(node.func, "id", "")) in names
        for node in nodes
        if isinstance(node, ast.Call) and any(keyword.arg == "examples" for keyword in node.keywords)
    )


def _examined(file: Path, targets: Sequence[str]) -> list[Text]:
    os.dup2(2, 1)
    sys.dont_write_bytecode = True
    try:
        module = _imported(file)
    except (Exception, SystemExit) as error:
        place = _raised_at(error, file) or _start(file)
        return [Faulty(None, [(place, "import-failed", _described(error))], _is_jit(file))]
    functions = {function: name for name, function in reversed(list(_functions(module, vars(module), "")))}
    texts = [text for function, name in reversed(functions.items()) for text in _texts(name, function, file)]
    for name, value in list(vars(module).items()):
        if isinstance(value, type | FunctionType) and (gated := vars(value).get("_lanewise_gated")):
            texts += _model_texts(name, gated, file, targets) if value.__module__ == module.__name__ else []
    message = "no jit function or model at the top of this module, or of one of its classes, has an example"
    return texts or [Faulty(None, [(_start(file), "bad-example", message)], _is_jit(file))]


def _imported(file: Path) -> ModuleType:
    """As part of its package if it has one, and otherwise with its neighbours in reach, as a script has them."""
    packages = list(takewhile(lambda folder: (folder / "__init__.py").is_file(), file.parents))
    sys.path[:0] = [str((packages[-1] if packages else file).parent), os.getcwd()]
    if packages:
        names = [*(folder.name for folder in reversed(packages)), file.stem]
        return importlib.import_module(".".join(names).removesuffix(".__init__"))
    name = f"{file.stem}_" if file.stem in sys.modules else file.stem
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _functions(module: ModuleType, names: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Function]]:
    """Without those that it only imported."""
    for name, value in list(names.items()):
        value = value.__func__ if type(value) is staticmethod else value
        if type(value) is Function and value.examples:
            home = value.__module__
            if home == module.__name__ or pickling.named(home, value.py_func.__qualname__) is not value:
                yield prefix + name, value
        elif isinstance(value, type) and (value.__module__, value.__qualname__) == (module.__name__, prefix + name):
            yield from _functions(module, vars(value), f"{prefix}{name}.")


def _texts(name: str, function: Function, file: Path) -> Iterator[Text]:
    def faulty(label: str, error: Exception) -> Faulty:
        placed = [each for each in getattr(error, "diagnostics", ()) if isinstance(each, PlacedDiagnostic)]
        faults = [(each.place, each.code, each.message) for each in placed]
        place = _raised_at(error, file) or _heading(function, file)
        return Faulty(label, faults or [(place, "bad-example", _described(error))])

    try:
        examples = function.example_calls()
    except Exception as error:
        yield faulty(name, error)
        return
    for number, (args, named) in enumerate(examples, 1):
        label = name if number == 1 else f"{name}#{number}"
        try:
            explanation = function.explain(*args, **named)
            yield Specialized(label, explanation.wording, function.keywords.options | explanation.options)
        except Exception as error:
            yield faulty(label, error)


def _model_texts(name: str, gated: Any, file: Path, targets: Sequence[str]) -> Iterator[Text]:
    """`gated` is a `lanewise.torch.examples.Gated`, which only the user's module imports."""
    heading = _start(file)
    with suppress(OSError):
        lines, first = inspect.getsourcelines(gated.make)
        heading = Place(str(file), first, 1, lines[0].rstrip())
    label = name
    try:
        for number, (args, named) in enumerate(gated.example_calls(), 1):
            label = name if number == 1 else f"{name}#{number}"
            for target, report in gated.reports(args, named, targets).items():
                left = [Fallback(x.operator, x.reason, x.count, x.places) for x in report.fallbacks]
                yield Model(label, target, heading, left)
                for kernel in report.kernels:
                    place = next(iter(kernel.places), heading)
                    key = label + SEPARATOR + kernel.name
                    yield Fused(key, target, kernel.source, place, kernel.count, gated.options)
    except Exception as error:
        yield Faulty(label, [(_raised_at(error, file) or heading, "bad-example", _described(error))], is_jit=False)


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _raised_at(error: BaseException, file: Path) -> Place | None:
    if isinstance(error, SyntaxError) and error.filename and error.lineno and os.path.exists(error.filename):
        return Place(error.filename, error.lineno, error.offset or 1, (error.text or "").rstrip())
    frames = [each for each in traceback.extract_tb(error.__traceback__) if Path(each.filename) == file]
    return Place(str(file), frames[-1].lineno or 1, 1, frames[-1].line or "") if frames else None


def _heading(function: Function, file: Path) -> Place:
    try:
        definition = source.read(function.py_func)
    except Refusal:
        return _start(file)
    return definition.place(definition.node)


def _start(file: Path) -> Place:
    return Place(str(file), 1, 1, "")
