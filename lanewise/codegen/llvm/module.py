"""The text of an LLVM module: its functions, the support code that they need, and their debug lines."""

from functools import lru_cache

from lanewise import ir
from lanewise.abi import identifier
from lanewise.codegen.llvm.function import FunctionEmitter, result_type
from lanewise.codegen.llvm.interfaces import OpenFunction
from lanewise.codegen.llvm.support import Support, support_attributes
from lanewise.codegen.llvm.syntax import value_type
from lanewise.codegen.llvm.targets import Target, attributes
from lanewise.codegen.llvm.teams import GOMP_PARALLEL
from lanewise.ir import tables

# Code in no tagged region has this debug line; that of tag t has the line t further on.
UNTAGGED_LINE = 1
# The tags of each variant start this far after those of the one before.
VARIANT_TAGS = 1 << 20

# Windows has Microsoft's OpenMP library, whose teams start in another way.
_ON_VCOMP = """declare void @_vcomp_set_num_threads(i32)
declare void @_vcomp_fork(i32, i32, ptr, ...)
define internal void @GOMP_parallel(ptr %member, ptr %context, i32 %threads, i32 %flags) alwaysinline nounwind {
  call void @_vcomp_set_num_threads(i32 %threads)
  call void (i32, i32, ptr, ...) @_vcomp_fork(i32 1, i32 1, ptr %member, ptr %context)
  ret void
}"""


class Module:
    """Code is emitted for the last of `targets`. The module of a `routine` has its own copy of what that inlines."""

    def __init__(self, routine: str = "") -> None:
        self.routine = routine
        self.targets: list[Target] = []
        self.definitions: list[str] = []
        self.declarations: dict[str, None] = {}
        self.support: dict[Support, None] = {}
        self._helpers: dict[tuple[int, ir.Function], str] = {}
        self._tables: dict[ir.Buffer, str] = {}
        self._metadata = [
            "distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: DebugDirectivesOnly)",
            '!DIFile(filename: "regions", directory: "")',
            '!{i32 2, !"Debug Info Version", i32 3}',
        ]
        self._locations: dict[tuple[int, int], str] = {}

    @property
    def target(self) -> Target:
        return self.targets[-1]

    @property
    def variant(self) -> int:
        return len(self.targets) - 1

    def _node(self, text: str) -> int:
        self._metadata.append(text)
        return len(self._metadata) - 1

    def location(self, scope: int | None, tag: int) -> str:
        if scope is None:
            return ""
        if (scope, tag) not in self._locations:
            node = self._node(
                f"!DILocation(line: {UNTAGGED_LINE + self.variant * VARIANT_TAGS + tag}, scope: !{scope})"
            )
            self._locations[scope, tag] = f", !dbg !{node}"
        return self._locations[scope, tag]

    def start_function(self, role: str) -> tuple[str, FunctionEmitter]:
        """One that has debug lines of its own."""
        name = f"lw.{role}.{len(self._metadata)}"
        fields = (
            f'name: "{name}", file: !1, type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: !0'
        )
        return name, FunctionEmitter(self, self._node(f"distinct !DISubprogram({fields})"))

    def define(self, heading: str, function: OpenFunction, target: Target | None = None) -> None:
        """Ends one from `start_function`. All of those return a status."""
        marks = f"{attributes(target or self.target)} !dbg !{function.scope}"
        self.definitions.append(f"define {heading} {marks} {{\n{function.finish_with_status()}\n}}")

    def helper(self, helper: ir.Function) -> str:
        """The name of a helper, which is defined when it is first called."""
        key = self.variant, helper
        if key not in self._helpers:
            if helper.builtin and (helper.cold or not self.routine):
                self._helpers[key], pieces = _routine(helper, self.target)
                self.support |= dict.fromkeys(pieces)
            else:
                name = self._helpers[key] = (
                    f"{self.routine or 'lw.helper'}.{identifier(helper.name)}.{len(self._helpers)}"
                )
                self.define_helper(helper, name)
        return self._helpers[key]

    def table(self, table: ir.Buffer) -> str:
        """The address of a table, which is defined when it is first used."""
        if table not in self._tables:
            name = self._tables[table] = f"@lw.table.{len(self._tables)}"
            data = tables.packed(table)
            text = "\\" + data.hex("\\")
            self.definitions.append(f'{name} = private constant [{len(data)} x i8] c"{text}", align {table.align}')
        return self._tables[table]

    def define_helper(self, helper: ir.Function, name: str) -> None:
        function = FunctionEmitter(self, None)
        function.values = {param: f"%argument.{at}" for at, param in enumerate(helper.params)}
        function.block(helper.body)
        if function.reachable:
            function.body.do("unreachable")
        heading = f"internal {_heading(helper, name)} {attributes(self.target)}"
        self.definitions.append(f"define {heading} {{\n{function.text()}\n}}")

    def text(self, whole: bool = True) -> str:
        """If not `whole`, it only declares the support code that can be compiled on its own."""
        support = [piece for piece in self.support if whole or piece.is_inlined]
        imports = [*(line for piece in support for line in piece.imports), *(each.interface for each in self.support)]
        defined = {piece.interface for piece in support}
        declarations = dict.fromkeys(line for line in (*self.declarations, *imports) if line not in defined)
        stand_ins = {GOMP_PARALLEL: _ON_VCOMP} if self.target.is_windows else {}
        parts = [
            f'source_filename = "lanewise"\ntarget triple = "{self.target.triple}"',
            *self.definitions,
            *(piece.definitions for piece in support),
            support_attributes(self.target),
            "\n".join(stand_ins.get(line, line) for line in declarations),
            "!llvm.dbg.cu = !{!0}\n!llvm.module.flags = !{!2}",
            "\n".join(f"!{at} = {node}" for at, node in enumerate(self._metadata)),
        ]
        return "\n\n".join(parts) + "\n"


def _heading(helper: ir.Function, name: str) -> str:
    parameters = ", ".join(f"{value_type(param.type)} %argument.{at}" for at, param in enumerate(helper.params))
    inlining = "noinline cold optsize" if helper.cold else "alwaysinline"
    return f"fastcc {result_type(helper)} @{name}({parameters}) {inlining}"


@lru_cache(maxsize=256)
def _routine(helper: ir.Function, target: Target) -> tuple[str, tuple[Support, ...]]:
    """The name and the code of a routine of ours, and the code of the cold ones that it calls."""
    types = ".".join(str(param.type) for param in helper.params)
    name = f"lw.{identifier(helper.name)}.{types}.{identifier(target.cpu)}"
    module = Module(name)
    module.targets.append(target)
    module.define_helper(helper, name)
    imports = (*module.declarations, *(piece.interface for piece in module.support))
    own = Support(
        f"declare dso_local {_heading(helper, name)}", "\n\n".join(module.definitions), imports, not helper.cold
    )
    return name, (own, *module.support)
