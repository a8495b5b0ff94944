"""The function that is compiled, its signature, and the exported function that gives it Lanewise's C ABI."""

import re
from dataclasses import dataclass

from lanewise import ir
from lanewise.abi import Names, Parameter, safe_symbol
from lanewise.abi.parameters import Role
from lanewise.codegen.llvm import cpu_check
from lanewise.codegen.llvm.targets import Target, attributes
from lanewise.errors import CompileError, Diagnostic
from lanewise_cpu.llvm_input.module import Function, Module, globals_in, split_list
from lanewise_cpu.llvm_input.source import NAME, Source

_SCALARS = {"i1": "bool", "float": "f32", "double": "f64"} | {f"i{bits}": f"i{bits}" for bits in (8, 16, 32, 64)}
_ELEMENTS = _SCALARS | {"half": "f16", "bfloat": "bf16"}
_BY_VALUE = re.compile(r"\b(byval|byref|sret|inalloca|preallocated|swift\w+|nest)\b")
_ACCESS = re.compile(rf"(?:load|store) (?:volatile |atomic )*(?:<\d+ x )?(\w+)>?(?: .*)?, ptr (%{NAME})")


def choose_entry(module: Module, wanted: str | None) -> Function:
    """By default the last function that is visible from outside and that no other uses."""
    defined = {name: function for name, function in module.functions.items() if function.blocks}
    if not defined:
        raise CompileError(Diagnostic(1, 1, "no-kernel", "the module defines no function"))
    if wanted is not None and wanted not in defined:
        message = f"there is no function named {wanted[:100]!a}; the module has {', '.join(defined):.500}"
        raise CompileError(Diagnostic(1, 1, "unknown-entry", message))
    texts = [text for each in module.functions.values() for text in (each.after, *(i.text for i in each.instructions))]
    used = {name for text in texts for name in (*globals_in(text), *module.variants(text))}
    visible = [name for name, each in defined.items() if not each.before.startswith(("internal", "private"))]
    return defined[wanted or ([name for name in visible if name not in used] or visible or list(defined))[-1]]


@dataclass(frozen=True)
class Entry:
    """`inner` is the function's name in the compiled module. One with a result stays exported under its own."""

    function: Function
    symbol: str
    inner: str
    result: str

    @staticmethod
    def of(function: Function, symbol: str | None, module: Module, source: Source) -> "Entry":
        result, name = function.before.split()[-1], function.name
        for text in (*function.parameters, *([] if result == "void" else [result])):
            if text.split()[0] not in (*_SCALARS, *(["ptr"] if text is not result else [])) or _BY_VALUE.search(text):
                message = (
                    f"@{name} must take pointers and scalars, and return a scalar or nothing: `{text:.80}` is neither"
                )
                raise source.error("unsupported-signature", message, f"@{name}", name)
        if not symbol:
            symbol = safe_symbol(name if result == "void" else f"{name}_kernel")
        if symbol != name and symbol in module.reachable(name):
            raise source.error("duplicate-name", f"the module has its own @{symbol}: set options.symbol", f"@{symbol}")
        return Entry(function, symbol, "lw.body" if result == "void" or symbol == name else name, result)

    def signature(self, optimized: Module) -> tuple[Parameter, ...]:
        """A pointer's role and element type are read from the optimized code. It has no shape."""
        names, function = Names(may_hide_library=True), optimized.functions[self.inner]
        elements, entries = _elements(function), []
        for at, text in enumerate(function.parameters):
            words, value = text.split(), re.findall(rf"%{NAME}$", text)[0]
            name = names.fresh(f"arg{at}" if value[1:].isdigit() else value[1:].strip('"'))
            if words[0] != "ptr":
                dtype = _SCALARS[words[0]]
                entries.append(Parameter(name, "scalar", dtype.replace("i", "u") if "zeroext" in words else dtype))
                continue
            role: Role = "in" if {"readonly", "readnone"} & set(words) else "out" if "writeonly" in words else "inout"
            entries.append(_buffer(name, elements.get(value, set()), role))
        return (*entries, *([_buffer(names.fresh("result"), {self.result}, "out")] if self.result != "void" else []))

    def exported(self, target: Target) -> str:
        types = [text.split()[0] for text in self.function.parameters]
        parameters = [f"{'i8' if type_ == 'i1' else type_} %a{at}" for at, type_ in enumerate(types)]
        lines = [f"%flag{at} = icmp ne i8 %a{at}, 0" for at, type_ in enumerate(types) if type_ == "i1"]
        args = ", ".join(f"i1 %flag{at}" if type_ == "i1" else parameters[at] for at, type_ in enumerate(types))
        convention = "".join(re.findall(r"\b(?:\w+cc|cc\d+) ", self.function.before))
        call = f"call {convention}{self.result} @{self.inner}({args})"
        if self.result == "void":
            lines.append(call)
        else:
            stored = "i8" if self.result == "i1" else self.result
            widened = f"{'zext' if self.result == 'i1' else 'bitcast'} {self.result} %value to {stored}"
            lines += [f"%value = {call}", f"%stored = {widened}", f"store {stored} %stored, ptr %result"]
            parameters.append("ptr %result")
        body = "".join(f"  {line}\n" for line in (*lines, "ret i32 0"))
        return (
            f"declare {convention}{self.result} @{self.inner}({', '.join(types)})\n"
            f"define internal i32 @lw.kernel({', '.join(parameters)}) noinline {attributes(target)} {{\n{body}}}\n"
        ) + cpu_check.exported(self.symbol, parameters, [(target, "lw.kernel")])


def _buffer(name: str, elements: set[str], role: Role) -> Parameter:
    dtype = _ELEMENTS.get(next(iter(elements)), "void") if len(elements) == 1 else "void"
    return Parameter(name, "buffer", dtype, role, align=ir.TYPES[dtype].itemsize if dtype in ir.TYPES else 1)


def _elements(function: Function) -> dict[str, set[str]]:
    """For each parameter, the types that are loaded or stored through pointers derived from it."""
    derived: dict[str, list[str]] = {}
    accessed: dict[str, set[str]] = {}
    for instruction in function.instructions:
        if found := _ACCESS.match(instruction.text):
            accessed.setdefault(found[2], set()).add(found[1])
        elif instruction.opcode == "getelementptr":
            base = split_list(f"({instruction.text})", 0)[0][1]
            derived.setdefault(base.partition(" ")[2], []).append(instruction.result)
        elif re.match(r"phi ptr |select .*, ptr ", instruction.text):
            for name in instruction.locals:
                derived.setdefault(name, []).append(instruction.result)
    elements = {}
    for value in (name for text in function.parameters for name in re.findall(rf"%{NAME}$", text)):
        reached = {value}
        for name in (pending := [value]):
            pending += (new := set(derived.get(name, ())) - reached)
            reached |= new
        elements[value] = {type_ for name in reached for type_ in accessed.get(name, ())}
    return elements
