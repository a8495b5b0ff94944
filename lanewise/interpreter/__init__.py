"""The interpreter that defines what the scalar loop IR means. It runs in order and checks every access."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from lanewise import ir
from lanewise.errors import KernelError
from lanewise.interpreter.machine import Interpreter
from lanewise.interpreter.numbers import Operation, Value, dtype_of, value_of
from lanewise.ir import walk
from lanewise.status import Status

__all__ = ["Interpreter", "Value", "call", "dtype_of", "evaluate", "interpret"]


@np.errstate(all="ignore")
def interpret(kernel: ir.Kernel, arguments: Mapping[str, Value]) -> Status:
    """Runs a kernel in place. `arguments` has its arrays, scalars and sizes by name.

    It stops at the first fault, so unlike an artifact it may have written before it refuses. An array of the wrong
    type, shape or strides raises KernelError.
    """
    try:
        Interpreter().run(kernel, arguments)
    except KernelError as error:
        if error.status is None:
            raise
        return error.status
    return Status.OK


@np.errstate(all="ignore")
def evaluate(expr: ir.Expr, values: Mapping[str, Value]) -> Value:
    """A bool, an int or a NumPy float. `values` has the expression's variables and arrays by name."""
    leaves = [one for one in walk.subexpressions(expr) if isinstance(one, (ir.Var, ir.Load, ir.Address))]
    owners = [one if isinstance(one, ir.Var) else one.buffer for one in leaves]
    interpreter = Interpreter()
    return interpreter.expression(expr)(interpreter.frame({owner: values[owner.name] for owner in owners}))


@np.errstate(all="ignore")
def call(function: ir.Function, *args: Value) -> Value:
    """Calls a helper, casting each argument to its parameter's type. Several results come as a tuple."""
    values = [value_of(arg, param.type) for param, arg in zip(function.params, args, strict=True)]
    results = _translated(function)(*values)
    return results[0] if len(results) == 1 else results


@lru_cache(maxsize=64)
def _translated(function: ir.Function) -> Operation:
    return Interpreter().function(function)
