"""Lanewise's math library in place of LLVM's math intrinsics and of libm, with vector variants for the vectorizer."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from lanewise import ir
from lanewise.codegen.llvm.function import result_type
from lanewise.codegen.llvm.module import Module
from lanewise.codegen.llvm.syntax import suffix, value_type
from lanewise.codegen.llvm.targets import Target, attributes
from lanewise.cpu.vectorize.widen import wide, widen
from lanewise.ir import Opcode, build
from lanewise.ir.builder import Code
from lanewise.mathlib import expand

_NAMES = "|".join(["sincos", "pow", *sorted(code.name.lower() for code in ir.APPROXIMATE - {Opcode.RSQRT})])
_BINARY = ("pow", "atan2", "hypot")
_TYPED = re.compile(rf"(?:llvm|lw\.math)\.({_NAMES})\.(?:v(2|4|8|16|32))?(f32|f64)")
_LIBM = re.compile(rf"({_NAMES})(f?)")
_PURE = "nounwind willreturn nosync nofree speculatable memory(none)"


class Routine(NamedTuple):
    operation: str
    type: ir.Type

    @property
    def name(self) -> str:
        return f"lw.math.{self.operation}.{suffix(self.type)}"

    @property
    def function(self) -> ir.Function:
        """Without its body."""
        params = tuple(ir.Var(name, self.type) for name in ("x", "y")[: 1 + (self.operation in _BINARY)])
        return ir.Function(self.operation, params, (self.type,) * (1 + (self.operation == "sincos")), (), builtin=True)

    @property
    def parameters(self) -> str:
        return ", ".join(f"{value_type(param.type)} %{param.name}" for param in self.function.params)

    @property
    def heading(self) -> str:
        return f"{result_type(self.function)} @{self.name}({self.parameters})"

    def variants(self, target: Target) -> list["Routine"]:
        """A whole register, and half of one for a loop that also holds a wider type."""
        whole = target.machine.lanes(self.type) if self.type.lanes == 1 else 0
        return [Routine(self.operation, self.type.widened(lanes)) for lanes in (whole, whole // 2) if lanes > 1]

    def declaration(self, target: Target) -> str:
        kinds = "v" * len(self.function.params)
        listed = ",".join(
            f"_ZGV_LLVM_N{each.type.lanes}{kinds}_{self.name}({each.name})" for each in self.variants(target)
        )
        return f"declare {self.heading} {_PURE}" + (f' "vector-function-abi-variant"="{listed}"' if listed else "")


def routine_for(name: str) -> Routine | None:
    if found := _TYPED.fullmatch(name):
        return Routine(found[1], ir.TYPES[found[3]].widened(int(found[2] or 1)))
    found = _LIBM.fullmatch(name)
    return Routine(found[1], ir.F32 if found[2] else ir.F64) if found else None


def definitions(routines: Iterable[Routine], target: Target) -> Module:
    module = Module()
    module.targets.append(target)
    for routine in routines:
        function = _defined(routine, target)
        call = f"call fastcc {result_type(function)} @{module.helper(function)}({routine.parameters})"
        inlining = "alwaysinline" if routine.type.lanes > 1 else "noinline"
        module.definitions.append(
            f"define {routine.heading} {inlining} {attributes(target)} {{\n"
            f"  %result = {call}\n  ret {result_type(function)} %result\n}}"
        )
    return module


@cache
def _defined(routine: Routine, target: Target) -> ir.Function:
    scalar, lanes = Routine(routine.operation, routine.type.element).function, routine.type.lanes
    results = tuple(ir.Var(f"result.{at}", type_) for at, type_ in enumerate(scalar.results))
    body = expand((_computed(scalar, results),), replace(target.machine.features, branches=lanes == 1))
    params = scalar.params
    if lanes > 1:
        widen(code := Code(), body, lanes, {}, (*params, *results))
        body, params, results = tuple(code.statements), *(tuple(wide(v, lanes) for v in vs) for vs in (params, results))
    return ir.Function(scalar.name, params, routine.function.results, (*body, ir.Return(results)), builtin=True)


def _computed(function: ir.Function, results: tuple[ir.Var, ...]) -> ir.Stmt:
    if function.name == "sincos":
        return ir.Unpack(results, ir.Call(function, function.params))
    return ir.Assign(results[0], build.op(Opcode[function.name.upper()], *function.params))
