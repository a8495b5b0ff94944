"""Cuts a failing kernel down to a small one that fails in the same way."""

import ast
import time
from itertools import islice


def shrunk(source, still_fails, seconds):
    """`still_fails` is also asked about sources that are not valid kernels."""
    deadline, before = time.monotonic() + seconds, None
    while source != before:
        before = source
        for edits in (_cuts, _operands):
            at = 0  # after a cut, the next edit to try has moved up into this place
            while time.monotonic() < deadline and (candidate := next(islice(_edited(source, edits), at, None), None)):
                if still_fails(text := ast.unparse(candidate) + "\n"):
                    source = text
                else:
                    at += 1
    return source


def _edited(source, replacements):
    """The source's tree with one edit at a time."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        for name, value in ast.iter_fields(node):
            for replacement in replacements(value):
                setattr(node, name, replacement)
                yield tree
            setattr(node, name, value)


def _cuts(value):
    """Later statements go first, as nothing needs them."""
    for at, item in reversed(list(enumerate(value))) if isinstance(value, list) else ():
        if isinstance(item, ast.stmt | ast.arg):
            yield value[:at] + value[at + 1 :]
        if isinstance(item, ast.If | ast.While | ast.For):
            yield value[:at] + item.body + value[at + 1 :]


def _operands(value):
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], part, *value[at + 1 :]] for part in _operands(item))
    elif isinstance(value, ast.expr) and not isinstance(value, ast.Subscript | ast.Tuple | ast.List):
        parts = [part for part in ast.iter_child_nodes(value) if isinstance(part, ast.expr)]
        yield from parts[1:] if isinstance(value, ast.Call) and isinstance(value.func, ast.Name) else parts
