"""Calls the routines in functions.lw, as if they were helpers of the kernel."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files

from lanewise import ir
from lanewise.frontend import parse_library
from lanewise.ir import walk


def call(name: str, *args: ir.Expr) -> ir.Expr:
    real = ir.F64 if args[0].type == ir.F64 else ir.F32
    return ir.Call(_as_helper(_routines(real)[name]), args)


@cache
def _routines(real: ir.Type) -> Mapping[str, ir.Function]:
    text = files(__package__).joinpath("functions.lw").read_text(encoding="utf-8")
    types = {"real": str(real), "sint": f"i{real.bits}"}
    return parse_library(re.sub(r"\b(real|sint)\b", lambda word: types[word[0]], text), {"LN2": math.log(2)})


@cache
def _as_helper(routine: ir.Function) -> ir.Function:
    """Back ends take a built-in function to be in machine operations already."""

    def called(expr: ir.Expr) -> ir.Expr:
        return replace(expr, callee=_as_helper(expr.callee)) if isinstance(expr, ir.Call) else expr

    name = f"{routine.name}_{routine.params[0].type}"
    return replace(routine, name=name, body=walk.rewrite_block(routine.body, called), builtin=False)
