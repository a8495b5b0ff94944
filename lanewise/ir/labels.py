"""Gives loops their labels: the path of source variables, numbered where they repeat, as in `r/c#2`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from lanewise.ir import walk
from lanewise.ir.nodes import Block, For, Kernel, Stmt, While


class Labels:
    """Hands out the labels of one function, in source order. It avoids `taken`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = frozenset(taken)
        self._path = ""
        self._counts: Counter[str] = Counter()

    def fresh(self, name: str) -> str:
        path = self._path + name
        while True:
            self._counts[path] += 1
            label = path if self._counts[path] == 1 else f"{path}#{self._counts[path]}"
            if label not in self._taken:
                return label

    @contextmanager
    def inside(self, label: str) -> Iterator[None]:
        outer, self._path = self._path, label + "/"
        yield
        self._path = outer


def labelled(kernel: Kernel) -> Kernel:
    """With a label on each loop that has none, in the user's helpers too."""
    body = _labelled(kernel.body)
    if any("" in _labels(helper.body) for helper in walk.callees(body) if not helper.builtin):
        body = walk.map_helpers(body, _labelled)
    return kernel if body is kernel.body else replace(kernel, body=body)


def _labels(block: Block) -> set[str]:
    return {stmt.label for stmt in walk.statements(block) if isinstance(stmt, (For, While))}


def _labelled(body: Block) -> Block:
    if "" not in (taken := _labels(body)):
        return body
    labels = Labels(taken)

    def block(inner: Block) -> Block:
        return tuple(map(statement, inner))

    def statement(stmt: Stmt) -> Stmt:
        if not isinstance(stmt, For | While):
            return walk.map_blocks(stmt, block)
        # `i.2` is the second variable that the source calls `i`.
        name = re.sub(r"\.\d+$|[#/]", "", stmt.var.name) if isinstance(stmt, For) else "while"
        label = stmt.label or labels.fresh(name or "for")
        with labels.inside(label):
            return replace(stmt, label=label, body=block(stmt.body))

    return block(body)
