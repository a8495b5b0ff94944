"""The function that is compiled, its signature, and the exported function that gives it Lanewise's C ABI."""

import re
from dataclasses import dataclass

from lanewise import ir
from lanewise.abi import Names, Parameter, safe_symbol
from lanewise.abi.parameters import Role
from lanewise.codegen.llvm import cpu_check
from lanewise.codegen.llvm.targets import Target, attributes
from lanewise.errors import CompileError, Diagnostic
from lanewise.llvm_text.names import demangled, plain
from lanewise.llvm_text.syntax import NAME, unescaped
from lanewise_cpu.llvm_input.module import Function, Module, split_list, type_of, without_strings
from lanewise_cpu.llvm_input.source import Source

_SCALARS = {"i1": "bool", "float": "f32", "double": "f64"} | {f"i{bits}": f"i{bits}" for bits in (8, 16, 32, 64)}
_ELEMENTS = _SCALARS | {"half": "f16", "bfloat": "bf16"}
_UNCALLABLE = re.compile(r"^\.\.\.$|(?<= )(byref|inalloca|preallocated|swift\w+|nest)\b")
_ACCESS = re.compile(rf"(?:load|store) (?:volatile |atomic )*(?:<\d+ x )?(\w+)>?(?: .*)?, ptr (%{NAME})")


def choose_entry(module: Module, wanted: str | None) -> str:
    """A function or an alias of one. By default the last function that is visible from outside and no other uses."""
    defined = {name: function for name, function in module.functions.items() if function.blocks}
    if not defined:
        aside = ", and its module asm is not read" * any(line.startswith("module asm") for line in module.others)
        raise CompileError(Diagnostic(1, 1, "no-kernel", f"the module defines no function{aside}"))
    if wanted is not None:
        return _named(wanted, [*defined, *(name for name in module.variables if module.aliased(name) in defined)])
    used = {each for name in module.functions for each in module.uses(name)}
    visible = [name for name, each in defined.items() if not each.before.startswith(("internal", "private"))]
    return ([name for name in visible if name not in used] or visible or list(defined))[-1]


def _named(wanted: str, symbols: list[str]) -> str:
    """By its symbol, or by its name in C++ or Rust, with or without its parameters."""
    if wanted in symbols:
        return wanted
    names = {symbol: demangled(unescaped(symbol)) for symbol in symbols}
    fitting = [symbol for symbol, name in names.items() if wanted in (name, plain(name))]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        listed = ", ".join(f"{symbol} for `{names[symbol]}`" for symbol in fitting)
        message = f"several functions are named {wanted[:100]!a}; give the symbol: {listed:.500}"
    else:
        listed = ", ".join(map(plain, names.values()))
        message = f"there is no function named {wanted[:100]!a}; the module has {listed:.500}"
    raise CompileError(Diagnostic(1, 1, "unknown-entry", message))


@dataclass(frozen=True)
class Entry:
    """`inner` is the function's name in the compiled module. One with a result stays exported under its own."""

    function: Function
    symbol: str
    inner: str

    @staticmethod
    def of(name: str, function: Function, symbol: str | None, module: Module, source: Source) -> "Entry":
        """`name` is the function's, or that of an alias of it."""
        for text in function.parameters:
            if found := _UNCALLABLE.search(without_strings(text)):
                message = f"`{demangled(name):.200}` cannot be given the C ABI, since it has `{found[0]}`"
                raise source.error("unsupported-signature", message, f"@{name}", name)
        has_result = function.result != "void"
        symbol = symbol or safe_symbol(f"{name}_kernel" if has_result else name)
        if symbol != function.name and (symbol in module.functions or symbol in module.variables):
            raise source.error("duplicate-name", f"the module has its own @{symbol}: set options.symbol", f"@{symbol}")
        return Entry(function, symbol, function.name if has_result and symbol != function.name else "lw.body")

    def signature(self, optimized: Module) -> tuple[Parameter, ...]:
        """A pointer's role and element type are read from the optimized code. It has no shape."""
        names, function = Names(may_hide_library=True), optimized.functions[self.inner]
        elements, entries = _elements(function), []
        for at, text in enumerate(function.parameters):
            words, value = text.split(), re.findall(rf"%{NAME}$", text)[0]
            name = names.fresh(f"arg{at}" if value[1:].isdigit() else value[1:].strip('"'))
            if words[0] in _SCALARS:
                dtype = _SCALARS[words[0]]
                entries.append(Parameter(name, "scalar", dtype.replace("i", "u") if "zeroext" in words else dtype))
                continue
            is_read = words[0] != "ptr" or {"readonly", "readnone"} & set(words) or "byval(" in text
            role: Role = "in" if is_read else "out" if "writeonly" in words else "inout"
            entries.append(_buffer(name, elements[value] if words[0] == "ptr" else {_element(type_of(text))}, role))
        if (result := self.function.result) != "void":
            entries.append(_buffer(names.fresh("result"), {_element(result)}, "out"))
        return tuple(entries)

    def exported(self, target: Target) -> str:
        """A value that is no scalar of C's, such as a struct or a vector, is passed through a pointer."""
        types, result = [type_of(text) for text in self.function.parameters], self.function.result
        parameters, lines, arguments = [], [], []
        for at, type_ in enumerate(types):
            passed = "i8" if type_ == "i1" else type_ if type_ in _SCALARS else "ptr"
            parameters.append(f"{passed} %a{at}")
            arguments.append(f"{type_} %{'a' if passed == type_ else 'v'}{at}")
            if passed != type_:
                how = f"icmp ne i8 %a{at}, 0" if type_ == "i1" else f"load {type_}, ptr %a{at}, align 1"
                lines.append(f"%v{at} = {how}")
        convention = "".join(re.findall(r"(?:^| )(\w+cc |cc\d+ )", self.function.before))
        call = f"call {convention}{result} @{self.inner}({', '.join(arguments)})"
        if result == "void":
            lines.append(call)
        else:
            lines.append(f"%value = {call}")
            lines += ["%byte = zext i1 %value to i8"] if result == "i1" else []
            lines.append(f"store {'i8 %byte' if result == 'i1' else f'{result} %value'}, ptr %result, align 1")
            parameters.append("ptr %result")
        body = "".join(f"  {line}\n" for line in (*lines, "ret i32 0"))
        return (
            f"declare {convention}{result} @{self.inner}({', '.join(types)})\n"
            f"define internal i32 @lw.kernel({', '.join(parameters)}) noinline {attributes(target)} {{\n{body}}}\n"
        ) + cpu_check.exported(self.symbol, parameters, [(target, "lw.kernel")])


def _element(type_: str) -> str:
    return re.sub(r"^[<\[]\d+ x (\w+)[>\]]$", r"\1", type_)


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
