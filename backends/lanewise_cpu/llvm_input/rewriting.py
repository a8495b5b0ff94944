"""Builds the module that LLVM optimizes, from the pieces of the user's that the entry needs and that are known.

It has the target's attributes, Lanewise's math, and debug lines that number the loops and the struct-returning calls.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from lanewise.codegen.llvm.function import result_type
from lanewise.codegen.llvm.module import UNTAGGED_LINE
from lanewise.codegen.llvm.syntax import value_type
from lanewise.codegen.llvm.targets import Target, attributes
from lanewise.llvm_text.syntax import NAME
from lanewise_cpu.llvm_input import extremes, rust
from lanewise_cpu.llvm_input.loops import Loop, find_loops, successors
from lanewise_cpu.llvm_input.module import Function, Instruction, Module, closure, is_mutable, renamed, without_strings
from lanewise_cpu.llvm_input.variants import Routine, routine_for

_ATTRIBUTE = re.compile(
    r'"(?:vector-function-abi-variant|no-(?:nans|infs|signed-zeros)-fp-math)"="[^"]*"|\bmemory\([^)]*\)'
    r"|\b(?:cold|inlinehint|mustprogress|nobuiltin|nofree|noinline|norecurse|noreturn|nosync|nounwind|speculatable"
    r"|willreturn)\b"
)
_METADATA = "alias.scope align invariant.load llvm.access.group noalias nonnull nontemporal noundef prof range tbaa"
_HINT = re.compile(
    r'!\{!"llvm\.loop\.(mustprogress"|unroll\.disable"|isvectorized".*|parallel_accesses".*'
    r'|vectorize\.(predicate\.)?enable", i1 \w+|(vectorize\.width|interleave\.count)", i32 \d\d?)\}'
)
_LINKAGE = re.compile(
    r"^(?:(?:private|internal|available_externally|linkonce(?:_odr)?|weak(?:_odr)?|dso_local|hidden|protected"
    r"|dllimport|dllexport) )*"
)
_COMDAT = re.compile(rf",? \bcomdat(?:\(\${NAME}\))?(?=,| |$)")
_STRUCT = re.compile(rf"(<?\{{.*\}}>?|%{NAME})(?: \(.*\))?$")
_REORDERED = re.compile(r"^(fadd|fsub|fmul|(?:tail )?call(?=.* @llvm\.fmuladd\.))")


@dataclass(frozen=True)
class StructCall:
    """It is the call number `occurrence` of its callee in `function`. `column` is in its debug location."""

    function: Function
    instruction: Instruction
    occurrence: int
    type: str
    loop: Loop | None
    column: int
    has_variant: bool


class Rewriter:
    def __init__(self, module: Module, entry: str, target: Target, reorders: bool) -> None:
        self.module, self.entry, self.target, self.reorders = module, entry, target, reorders
        self.loops: list[Loop] = []
        self.calls: list[StructCall] = []
        self._functions = list(module.functions.values())
        self._routines: dict[Routine, None] = {}
        self._nodes: dict[str, str] = {}
        self._own: dict[str, str] = {}
        self._first_own = max((int(node[1:]) for node in module.metadata), default=0) + 1
        self._file = self._node('!DIFile(filename: "loops", directory: "")')
        kind = "emissionKind: DebugDirectivesOnly"
        self._unit = self._node(f"distinct !DICompileUnit(language: DW_LANG_C, file: {self._file}, {kind})")
        self._kept: dict[str, None] = {}  # the vectorizer finds a variant only if nothing has removed it as unused
        for function in self._functions:
            for name, text in ((function.name, function.heading), *((i.callee, i.text) for i in function.instructions)):
                if variants := module.variants(text):
                    self._kept |= {each: None for each in (name, *variants) if each in module.functions}

    def text(self, entry_name: str) -> str:
        module, found, paths = self.module, {}, Counter[str]()
        for function in (each for each in self._functions if each.blocks):
            loops, found[function] = find_loops(function, len(self.loops) + 1, paths)
            self.loops += loops
        if self.reorders:
            for loop in self.loops:
                extremes.reorder(loop)
        tagged = self._tagged()
        bodies = [
            self._function(function, found.get(function, {}), function.name in tagged) for function in self._functions
        ]
        routines = {each: None for routine in self._routines for each in (routine, *routine.variants(self.target))}
        used = [
            self.entry,
            *(name for name in self._kept if name != self.entry),
            *(routine.name for routine in routines),
        ]
        pointers = ", ".join(f"ptr @{name}" for name in used)
        version = self._node('!{i32 2, !"Debug Info Version", i32 3}')
        lines = [
            f'source_filename = "lanewise"\ntarget triple = "{self.target.triple}"',
            *(f"{name} = type {text}" for name, text in module.types.items()),
            *(f"@{name} = {_variable(text)}" for name, text in module.variables.items()),
            f'@llvm.compiler.used = appending global [{len(used)} x ptr] [{pointers}], section "llvm.metadata"',
            *bodies,
            *(routine.declaration(self.target) for routine in routines),
            *(f"attributes {group} = {{ {_attributes(text)} }}" for group, text in module.attributes.items()),
            f"!llvm.dbg.cu = !{{{self._unit}}}\n!llvm.module.flags = !{{{version}}}",
            *(f"{node} = {text}" for node, text in self._nodes.items()),
        ]
        return renamed("\n".join(lines), self.entry, entry_name)

    def _tagged(self) -> set[str]:
        """The functions that lead to a decision. The others have no debug lines, and take their caller's if inlined."""
        users = defaultdict(list)
        for name in (*self.module.functions, *self.module.variables):
            for used in self.module.uses(name):
                users[used].append(name)
        roots = [self.entry, *(loop.function.name for loop in self.loops)]
        roots += (each.name for each in self._functions if any(map(self._struct_type, each.instructions)))
        return set(closure(roots, users.__getitem__))

    def _node(self, text: str) -> str:
        if text not in self._own:
            self._own[text] = node = f"!{self._first_own + len(self._own)}"
            self._nodes[node] = text.replace("!self", node)
        return self._own[text]

    def _keep(self, root: str) -> bool:
        """Takes over a user's metadata node and those that it names, unless debug information is among them."""
        pending = {root: None}
        for node in (queue := [root]):
            if node not in self._nodes:
                if not re.match(r"(distinct )?!\{", text := self.module.metadata[node]) or "@" in without_strings(text):
                    return False
                queue += (new := [each for each in re.findall(r"!\d+", without_strings(text)) if each not in pending])
                pending |= dict.fromkeys(new)
        self._nodes |= {node: self.module.metadata[node] for node in pending}
        return True

    def _function(self, function: Function, innermost: dict[str, Loop], is_tagged: bool) -> str:
        before, after = (
            _LINKAGE.sub("", function.before),
            re.sub(r" align \d+$", "", _COMDAT.sub("", f" {function.after}")),
        )
        named = f"{before} @{function.name}({', '.join(function.parameters)}){after}"
        if not function.blocks:
            return f"declare {named}{' nounwind' if rust.is_panic(function, self.module) else ''}"
        linkage = "" if function.name == self.entry else "internal "
        # Inlining would go round a function's vector variant.
        inlining = " noinline" if function.name in (self.entry, *self._kept) else ""
        fields = "type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition"
        scope = self._node(
            f'distinct !DISubprogram(name: "{function.name}", file: {self._file}, {fields}, unit: {self._unit})'
        )
        machine = attributes(self.target).replace("nounwind ", "")  # whether it throws is the function's to say
        debug = f"!dbg {scope} " if is_tagged else ""
        lines = [f"define {linkage}{named}{inlining} {machine} {function.personality} {debug}{{"]
        seen: Counter[str] = Counter()
        for label, block in function.blocks.items():
            lines += [f"{label}:"] if label else []
            targets = [
                innermost[to] for to in successors(function, label) if to in innermost and innermost[to].header == to
            ]
            for instruction in block:
                loop, column = innermost.get(label), 0
                if instruction.callee:
                    column = self._note_call(function, instruction, seen[instruction.callee], loop)
                    seen[instruction.callee] += 1
                attached = {k: n for k, n in instruction.metadata.items() if k in _METADATA.split() and self._keep(n)}
                if instruction is block[-1] and targets:
                    loop = targets[0]  # LLVM names a loop by its metadata, or failing that by the jump into it
                    if repeated := next((each for each in targets if label in each.latches), None):
                        attached["llvm.loop"] = self._loop_node(repeated, instruction, scope)
                if is_tagged:
                    attached["dbg"] = self._location(loop, column, scope)
                suffix = "".join(f", !{kind} {node}" for kind, node in attached.items())
                lines += [f"  {text}{suffix}" for text in self._instruction(instruction, len(lines))]
        return "\n".join([*lines, "}"])

    def _location(self, loop: Loop | None, column: int, scope: str) -> str:
        return self._node(
            f"!DILocation(line: {UNTAGGED_LINE + (loop.tag if loop else 0)}, column: {column}, scope: {scope})"
        )

    def _loop_node(self, loop: Loop, jump: Instruction, scope: str) -> str:
        given = re.findall(r"!\d+", self.module.metadata.get(jump.metadata.get("llvm.loop", ""), ""))
        hints = [node for node in given if _HINT.fullmatch(self.module.metadata.get(node, "")) and self._keep(node)]
        return self._node(f"distinct !{{{', '.join(['!self', self._location(loop, 0, scope), *hints])}}}")

    def _routine(self, call: Instruction) -> Routine | None:
        """The routine that stands in for a call's callee, if that has the usual type."""
        callee = self.module.functions.get(call.callee)
        routine = routine_for(call.callee) if callee and not callee.blocks and callee.name not in self._kept else None
        if call.opcode != "call":
            return None
        if not routine or call.callee.startswith("llvm."):
            return routine
        real = value_type(routine.type)
        usual = (
            ["void", real, "ptr", "ptr"]
            if routine.operation == "sincos"
            else [real] * (1 + len(routine.function.params))
        )
        return routine if [call.returned.split()[-1], *(each.split()[0] for each in call.arguments)] == usual else None

    def _struct_type(self, call: Instruction) -> str | None:
        if not call.callee:
            return None
        routine, found = self._routine(call), _STRUCT.search(call.returned)
        return result_type(routine.function) if routine and routine.operation == "sincos" else found and found[1]

    def _note_call(self, function: Function, call: Instruction, occurrence: int, loop: Loop | None) -> int:
        if not (type_ := self._struct_type(call)):
            return 0
        has_variant = bool(self._routine(call) or self.module.variants(call.text) or call.callee in self._kept)
        self.calls.append(StructCall(function, call, occurrence, type_, loop, len(self.calls) + 1, has_variant))
        return len(self.calls)

    def _instruction(self, instruction: Instruction, number: int) -> list[str]:
        text, routine = instruction.text, self._routine(instruction)
        if not all([self._keep(node) for node in re.findall(r"metadata (!\d+)", without_strings(text))]):  # noqa: C419
            return []
        if routine:
            self._routines[routine] = None
            arguments, type_ = instruction.arguments, result_type(routine.function)
            text = f"call {type_} @{routine.name}({', '.join(arguments[: len(routine.function.params)])})"
            if len(arguments) == 3:  # libm's sincos gives its results through pointers
                pair, real = f'%"lw sincos {number}', value_type(routine.type)
                places = [
                    re.sub(r"^ptr (?:(?:noundef|nonnull|writeonly|align \d+|\w+\(\w+\)) )*", "", each)
                    for each in arguments[1:]
                ]
                parts = [f'{pair}.{at}" = extractvalue {type_} {pair}", {at}' for at in (0, 1)]
                return [f'{pair}" = {text}', *parts, *(f'store {real} {pair}.{at}", ptr {places[at]}' for at in (0, 1))]
        elif self._is_libm_root(instruction):
            text = re.sub(
                r"(\w+) @sqrtf?\((.*)\).*",
                lambda m: f"{m[1]} @llvm.sqrt.f{32 if m[1] == 'float' else 64}({m[2]})",
                text,
            )
        elif self.reorders:
            text = _REORDERED.sub(r"\1 reassoc contract", text)
        return [f"{instruction.result} = {text}" if instruction.result else text]

    def _is_libm_root(self, call: Instruction) -> bool:
        """As a call of libm it may set errno, which would keep its loop scalar."""
        real = {"sqrtf": "float", "sqrt": "double"}.get(call.callee) if call.opcode == "call" else None
        is_usual = real and [call.returned.split()[-1], *(each.split()[0] for each in call.arguments)] == [real, real]
        return bool(is_usual and call.callee in self.module.functions and not self.module.functions[call.callee].blocks)


def _attributes(text: str) -> str:
    """`noinline` goes with `optnone`, as clang gives both to every function at -O0."""
    masked = re.sub(r'"[^"]*"(?:="[^"]*")?', lambda found: found[0] if _ATTRIBUTE.fullmatch(found[0]) else "", text)
    kept = [each for each in _ATTRIBUTE.findall(masked) if not (each == "noinline" and "optnone" in masked.split())]
    return " ".join(kept) or '"lanewise"'


def _variable(text: str) -> str:
    """In a shared library, a variable from outside is never near. An alias is internal, as the functions are."""
    if found := re.match(r"(?:\w+ )*?(alias .*)", text):
        return f"internal {found[1]}"
    if is_mutable(text):  # a function that was dropped may write it, so it must not be taken for a constant
        text = re.sub(r"(externally_initialized )?global ", "externally_initialized global ", text, count=1)
    head, quote, rest = text.rpartition('"')
    return re.sub(r"^(\w*extern\w+)( dso_local| hidden| protected)+", r"\1", head + quote + _COMDAT.sub("", rest))
