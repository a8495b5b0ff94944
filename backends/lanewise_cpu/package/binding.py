"""The pybind11 module of one kernel: the tables that arguments.hpp checks a call against, and the call itself."""

from collections.abc import Sequence

from lanewise import abi, ir
from lanewise.analysis.polynomial import Polynomial
from lanewise.codegen.cfamily import Printer, Source
from lanewise.ir import walk
from lanewise.mathlib import Features, expand_expression
from lanewise.plugin import Job
from lanewise.status import Status

_NUMPY_KINDS = {"i": "int", "u": "uint", "f": "float", "bf": "bfloat"}

_MODULE = """\
#include <string.h>

#include "arguments.hpp"

extern "C" int32_t {symbol}({c_types});

namespace lw_python {{
namespace {{

{helpers}const std::array<Buffer, {buffer_count}> buffers = {{{{
{buffers}
}}}};

const std::array<Size, {size_count}> sizes = {{{{{sizes}}}}};

const char* const statuses[] = {{
{statuses}
}};

// Only the kernel's own file is built for more than the baseline CPU, so this can be asked safely.
bool cpu_runs_kernel() {{
#if defined(__GNUC__) && defined(__x86_64__)
    return {cpu_test};
#else
    return true;
#endif
}}

void run({handles}) {{
    const Call<{buffer_count}, {size_count}> call(buffers, sizes, {{{arrays}}}, {{{stated}}});
{scalars}    int32_t status = {unsupported};
    if (cpu_runs_kernel()) status = call.run([&] {{ return {symbol}({arguments}); }});
    if (status) throw Refusal(std::string("the kernel returned ") + statuses[status], status);
}}

}}  // namespace
}}  // namespace lw_python

PYBIND11_MODULE(_native, lw_module) {{
    namespace py = pybind11;
    lw_python::runtime.load("{package}._runtime");
    lw_python::add_kernel_error(lw_module);
    lw_module.def("{function}", lw_python::run, {keywords});
}}
"""


class _FormulaPrinter(Printer):
    def __init__(self, sizes: Sequence[ir.Var]) -> None:
        super().__init__()
        self.sizes = list(sizes)
        self.formulas: list[ir.Stmt] = []

    def name(self, thing: ir.Var | ir.Buffer | ir.Function) -> str:
        return f"size[{self.sizes.index(thing)}]" if self.sizes and isinstance(thing, ir.Var) else super().name(thing)

    def formula(self, text: object, expr: ir.Expr) -> str:
        linear = ", ".join(str(at) for at, size in enumerate(self.sizes) if _is_linear(expr, size))
        expr = expand_expression(expr, Features())
        self.formulas.append(ir.Return((expr,)))
        read = ", ".join(str(at) for at, size in enumerate(self.sizes) if size in walk.variables(expr))
        function = f"[](const int64_t*{' size' * bool(read)}) -> int64_t {{ return {self.value(expr)}; }}"
        return f"{{{_quoted(str(text))}, {{{read}}}, {{{linear}}}, {function}}}"

    def support(self) -> str:
        self.sizes = []
        functions = self.callees(tuple(self.formulas))
        return Source.of(["\n".join(self.helpers.values()), *functions]).text + "\n" * bool(self.helpers or functions)


def module_source(job: Job, package: str, function: str, keywords: Sequence[str], cpu_features: Sequence[str]) -> str:
    """`keywords` are the Python names of the signature's entries."""
    kernel, signature = job.program.kernel, abi.signature(job.program, job.options)
    types = [type_.strip() for type_, _ in abi.c_parameters(signature, abi.Names())]
    buffers, scalars, sizes = (
        [at for at, entry in enumerate(signature) if entry.kind == kind] for kind in ("buffer", "scalar", "size")
    )
    printer = _FormulaPrinter(kernel.sizes)
    layouts = [_buffer(printer, signature[at], buffer) for at, buffer in zip(buffers, kernel.buffers, strict=True)]
    arguments = {at: f"call.data<{types[at]}>({k})" for k, at in enumerate(buffers)}
    arguments |= {at: f"scalar{at}" for at in scalars} | {at: f"call.sizes[{k}]" for k, at in enumerate(sizes)}
    declared = [f"py::arg({_quoted(name)})" + " = py::none()" * (at in sizes) for at, name in enumerate(keywords)]
    if sizes:
        declared.insert(sizes[0], "py::kw_only()")
    return _MODULE.format(
        symbol=job.symbol,
        package=package,
        function=function,
        c_types=", ".join(types),
        helpers=printer.support(),
        buffer_count=len(buffers),
        buffers="\n".join(layouts),
        size_count=len(sizes),
        sizes=", ".join(_size(signature[at]) for at in sizes),
        statuses="\n".join(f"    {_quoted(f'{status.name}: {status.description}')}," for status in Status),
        cpu_test=" && ".join(f'__builtin_cpu_supports("{feature}")' for feature in cpu_features) or "true",
        handles=", ".join(f"py::object arg{at}" for at in range(len(signature))),
        arrays=", ".join(f"arg{at}" for at in buffers),
        stated=", ".join(f"arg{at}" for at in sizes),
        scalars="".join(_scalar(at, types[at], signature[at]) for at in scalars),
        unsupported=Status.UNSUPPORTED_CPU.value,
        arguments=", ".join(arguments[at] for at in range(len(signature))),
        keywords=", ".join(declared),
    )


def _is_linear(expr: ir.Expr, size: ir.Var) -> bool:
    factors = [[atom for atom in term if size in walk.variables(atom)] for term in Polynomial.of(expr).terms]
    return [size] in factors and all(each in ([], [size]) for each in factors)


def _buffer(printer: _FormulaPrinter, entry: abi.Parameter, buffer: ir.Buffer) -> str:
    dtype = "bool" if buffer.dtype.is_bool else f"{_NUMPY_KINDS[buffer.dtype.kind]}{buffer.dtype.bits}"
    heading = f'{_quoted(entry.name)}, "{dtype}", {str(entry.is_output).lower()}'
    shape = ",\n      ".join(map(printer.formula, entry.shape, buffer.shape))
    strides = ",\n      ".join(map(printer.formula, entry.strides, buffer.strides))
    return f"    {{{heading},\n     {{{shape}}},\n     {{{strides}}}}},"


def _scalar(at: int, type_: str, entry: abi.Parameter) -> str:
    return f'    const auto scalar{at} = scalar<{type_}>({_quoted(entry.name)}, "{entry.dtype}", arg{at});\n'


def _size(entry: abi.Parameter) -> str:
    return f"{{{_quoted(entry.name)}, {'std::nullopt' if entry.bound is None else entry.bound}}}"


def _quoted(text: str) -> str:
    """A C string literal of the text in UTF-8."""
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(plain)}"'
