"""A kernel as a C++ author would write it: restrict pointers, `long` indices, and OpenMP on the marked loops."""

import ast
from collections.abc import Iterator, Sequence

from benchmarks.cpu.translate.plain import PlainLoops, axes

_PRELUDE = """\
#include <cmath>
#include <cstdint>
#include <vector>

using f32 = float;
using f64 = double;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using std::abs, std::cos, std::exp, std::log, std::sin, std::sqrt;

// By value: std::min's references keep compilers from vectorizing.
template <typename T> inline T min(T left, T right) { return left < right ? left : right; }
template <typename T> inline T max(T left, T right) { return left > right ? left : right; }
"""

# `//` and `%` are left out: C++ rounds them another way.
_OPERATORS = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.USub: "-", ast.Not: "!"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.And: "&&", ast.Or: "||"},
}


def translated(loops: PlainLoops) -> str:
    """Defines `kernel`. Raises NotImplementedError for syntax that no benchmark has needed."""
    parameters = [f"{each.dtype} {'*__restrict ' * bool(each.extents)}{each.name}" for each in loops.parameters]
    head = f'extern "C" void kernel({", ".join([*parameters, *(f"long {size}" for size in loops.sizes)])})'
    return "\n".join([_PRELUDE, *_Writer(loops).block(head, loops.body, set()), ""])


class _Writer:
    def __init__(self, loops: PlainLoops) -> None:
        self._loops = loops
        self._extents = {each.name: each.extents for each in loops.parameters}

    def block(self, head: str, body: Sequence[ast.stmt], outer: set[str]) -> Iterator[str]:
        declared = set(outer)
        yield f"{head} {{"
        for statement in body:
            yield from (f"  {line}" for line in self._statement(statement, declared))
        yield "}"

    def _statement(self, node: ast.stmt, declared: set[str]) -> Iterator[str]:
        text = self._expression
        match node:
            case ast.For(target=ast.Name(id=index), iter=ast.Call(args=[*start, stop])) if len(start) < 2:
                if self._loops.is_threaded(node):
                    yield "#pragma omp parallel for"
                head = f"for (long {index} = {text(start[0]) if start else 0}; {index} < {text(stop)}; {index}++)"
                yield from self.block(head, node.body, declared)
            case ast.While():
                yield from self.block(f"while ({text(node.test)})", node.body, declared)
            case ast.If():
                yield from self.block(f"if ({text(node.test)})", node.body, declared)
                if node.orelse:
                    yield from self.block("else", node.orelse, declared)
            case ast.Break():
                yield "break;"
            case ast.AugAssign():
                yield f"{text(node.target)} {self._operator(node.op)}= {text(node.value)};"
            case ast.Assign(targets=[ast.Name(id=name)]) if name not in declared:
                declared.add(name)
                yield from self._declaration(name, node.value)
            case ast.Assign(targets=[target]):
                yield f"{text(target)} = {text(node.value)};"
            case _:
                raise NotImplementedError(f"no C++ for: {ast.unparse(node)}")

    def _declaration(self, name: str, value: ast.expr) -> Iterator[str]:
        match value:
            case ast.Call(func=ast.Name(id="zeros"), args=[ast.Name(id=dtype), *extents]):
                self._extents[name] = extents
                yield f"std::vector<{dtype}> {name}_memory({' * '.join(map(self._expression, extents))});"
                yield f"{dtype} *__restrict {name} = {name}_memory.data();"
            case ast.Constant(value=int()) | ast.UnaryOp(operand=ast.Constant(value=int())):
                yield f"long {name} = {self._expression(value)};"
            case _:
                yield f"auto {name} = {self._expression(value)};"

    def _expression(self, node: ast.expr) -> str:
        text = self._expression
        match node:
            case ast.Name():
                return node.id
            case ast.Constant():
                return f"{node.value}f" if isinstance(node.value, float) and self._loops.is_single else str(node.value)
            case ast.Subscript(value=ast.Name(id=name)):
                first, *others = map(text, axes(node))
                for extent, index in zip(self._extents[name][1:], others, strict=True):
                    first = f"({first} * {text(extent)} + {index})"
                return f"{name}[{first}]"
            case ast.Call():
                return f"{text(node.func)}({', '.join(map(text, node.args))})"
            case ast.UnaryOp():
                return f"({self._operator(node.op)}{text(node.operand)})"
            case ast.BinOp(op=op, right=right) | ast.Compare(ops=[op], comparators=[right]):
                return f"({text(node.left)} {self._operator(op)} {text(right)})"
            case ast.BoolOp():
                return f"({f' {self._operator(node.op)} '.join(map(text, node.values))})"
            case ast.IfExp():
                return f"({text(node.test)} ? {text(node.body)} : {text(node.orelse)})"
        raise NotImplementedError(f"no C++ for: {ast.unparse(node)}")

    def _operator(self, op: ast.AST) -> str:
        if type(op) not in _OPERATORS:
            raise NotImplementedError(f"no C++ for the operator {type(op).__name__}")
        return _OPERATORS[type(op)]
