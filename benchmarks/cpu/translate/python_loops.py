"""A kernel as a Numba author would write it: `fastmath`, and `prange` on the marked loops."""

import ast
from copy import deepcopy
from textwrap import indent

from benchmarks.cpu.translate.plain import PlainLoops

_MODULE = """\
from math import cos, exp, log, sin, sqrt

from numba import njit, prange
from numpy import float32 as f32, float64 as f64, zeros
from numpy import int8 as i8, int16 as i16, int32 as i32, int64 as i64
from numpy import uint8 as u8, uint16 as u16, uint32 as u32, uint64 as u64


@njit(parallel={parallel}, fastmath=True, error_model="numpy", cache=True)
def kernel({parameters}):
{body}
"""


def translated(loops: PlainLoops) -> str:
    """A module that defines `kernel`."""
    body = "\n".join(ast.unparse(_Rewriter(loops).visit(deepcopy(statement))) for statement in loops.body)
    parameters = ", ".join([*(each.name for each in loops.parameters), *loops.sizes])
    return _MODULE.format(parallel=loops.has_threads, parameters=parameters, body=indent(body, "    "))


class _Rewriter(ast.NodeTransformer):
    def __init__(self, loops: PlainLoops) -> None:
        self._loops = loops

    def visit_For(self, node: ast.For) -> ast.AST:
        if self._loops.is_threaded(node):
            node.iter.func = ast.Name("prange")
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if ast.unparse(node.func) == "zeros":
            dtype, *extents = node.args
            node.args = [ast.Tuple(extents), dtype]
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return (
            ast.Call(ast.Name("f32"), [node], []) if isinstance(node.value, float) and self._loops.is_single else node
        )
