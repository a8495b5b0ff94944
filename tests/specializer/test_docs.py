"""What the manual says of `lanewise.jit` is so."""

import doctest
import math
import pkgutil
import re
import runpy
from pathlib import Path

import numpy as np
from support.jitted import agrees

import lanewise
from lanewise.specializer.numpy import library, table

ROOT = Path(__file__).parents[2]


def test_the_pages_examples():
    failed, tried = doctest.testfile(str(ROOT / "docs/jit.md"), module_relative=False, optionflags=doctest.ELLIPSIS)
    assert tried and not failed


def test_the_examples_of_the_readme_and_the_gate(tmp_path):
    pages = (ROOT / "README.md").read_text("utf-8") + (ROOT / "docs/gate.md").read_text("utf-8")
    (path := tmp_path / "pages.py").write_text("".join(re.findall(r"```python\n(@lanewise.jit.*?)```", pages, re.S)))
    names = runpy.run_path(str(path), {"np": np, "lanewise": lanewise})
    agrees(names["distances"], np.arange(24.0).reshape(4, 6), np.ones(6))
    for args, named in names["energy"].example_calls():
        agrees(names["energy"], *args, **named)


def test_the_functions_listed_are_those_of_the_tables():
    rows = re.findall(r"^\| `([\w.]+)` \| ((?:`\w+` )+)\|$", (ROOT / "docs/jit.md").read_text("utf-8"), re.M)
    listed = {getattr(pkgutil.resolve_name(home), name) for home, row in rows for name in re.findall(r"\w+", row)}
    assert listed - {min, max, map} == {*table.HANDLERS, *library.DEFINITIONS} - {
        complex.conjugate,
        int.bit_count,
        int.bit_length,
    }


def test_where_the_result_differs_from_pythons():
    @lanewise.jit
    def corners(big, zero, narrow, empty):
        narrow[0], total = 300 + zero, 0
        for value in empty:
            total += value
        return big * 4, 1.0 / zero, math.exp(1000 + zero), total, math.sqrt(zero - 1)

    *numbers, total, root = corners(2**62, 0, narrow := np.ones(9, np.uint8), np.ones(0, np.float32))
    assert numbers == [0, math.inf, math.inf] and math.isnan(root)
    assert type(total) is np.float32 and narrow[0] == 44
