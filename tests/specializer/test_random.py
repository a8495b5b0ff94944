"""Seeded functions give what Python gives. LANEWISE_FUNCTION_SEEDS=start:stop runs others."""

import os

import pytest
from support import random_functions

import lanewise

QUICK = 20  # none of these first seeds meets a limit
SEEDS = range(*map(int, os.environ.get("LANEWISE_FUNCTION_SEEDS", f"0:{QUICK}").split(":")))
LIMITS = ("Numba does not", "too many different arrays", "largest shape", "on its strides", "of complex numbers")


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_numpy(seed, tmp_path):
    program = random_functions.generate(seed)
    print(program.source)
    try:
        random_functions.compare(lanewise.jit(random_functions.load(program.source, tmp_path / "made.py")), program)
    except lanewise.CompileError as error:
        assert seed >= QUICK and any(limit in str(error) for limit in LIMITS)
