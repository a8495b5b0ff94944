"""Cuts a failing kernel down to a small one that fails in the same way."""

import ast
import time


def shrunk(source, still_fails, seconds):
    """`still_fails` is also asked about sources that are not valid kernels."""
    deadline, tried = time.monotonic() + seconds, {source}
    while True:
        for candidate in _smaller(source):
            if time.monotonic() > deadline:
                return source
            if candidate not in tried and still_fails(candidate):
                source = candidate
                break
            tried.add(candidate)
        else:
            return source


def _smaller(source):
    """The source with one edit each, the coarsest first."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        for name, value in ast.iter_fields(node):
            for replacement in _replacements(value):
                setattr(node, name, replacement)
                yield ast.unparse(tree) + "\n"
            setattr(node, name, value)


def _replacements(value):
    if isinstance(value, list):
        for at, item in enumerate(value):
            if isinstance(item, ast.stmt | ast.arg):
                yield value[:at] + value[at + 1 :]
            if isinstance(item, ast.If | ast.While | ast.For):
                yield value[:at] + item.body + value[at + 1 :]
            yield from ([*value[:at], part, *value[at + 1 :]] for part in _replacements(item))
    elif isinstance(value, ast.expr) and not isinstance(value, ast.Subscript | ast.Tuple | ast.List):
        parts = [part for part in ast.iter_child_nodes(value) if isinstance(part, ast.expr)]
        yield from parts[1:] if isinstance(value, ast.Call) and isinstance(value.func, ast.Name) else parts
