"""Calls the routines in functions.lw, as if they were helpers of the kernel."""

import re
from dataclasses import replace
from functools import cache
from importlib.resources import files

from lanewise import ir
from lanewise.frontend import parse_library


def call(name: str, *args: ir.Expr) -> ir.Expr:
    return ir.Call(_helper(name, ir.F64 if args[0].type == ir.F64 else ir.F32), args)


@cache
def _helper(name: str, real: ir.Type) -> ir.Function:
    """It is not marked as built in: back ends take such a function to be in machine operations already."""
    text = files(__package__).joinpath("functions.lw").read_text(encoding="utf-8")
    routine = parse_library(re.sub(r"\breal\b", str(real), text), {})[name]
    return replace(routine, name=f"{name}_{routine.params[0].type}", builtin=False)
