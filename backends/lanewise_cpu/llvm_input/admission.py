"""Checks what the entry reaches against what is allowed, and against the limits. Nothing allowed can name a file."""

import re

from lanewise.errors import CompileError
from lanewise.llvm_text.names import demangled
from lanewise.llvm_text.syntax import NAME, unescaped
from lanewise_cpu.llvm_input.module import Function, Module, is_mutable, split_list, without_strings
from lanewise_cpu.llvm_input.source import Source

_OPCODES = """add addrspacecast alloca and ashr atomicrmw bitcast br call cmpxchg extractelement extractvalue fadd fcmp
fdiv fence fmul fneg fpext fptosi fptoui fptrunc freeze frem fsub getelementptr icmp insertelement insertvalue inttoptr
invoke landingpad load lshr mul or phi ptrtoaddr ptrtoint resume ret sdiv select sext shl shufflevector sitofp srem
store sub switch trunc udiv uitofp unreachable urem xor zext"""
_INTRINSICS = """abs acos asin assume atan atan2 bitreverse bswap canonicalize ceil copysign cos cosh ctlz ctpop cttz
dbg exp exp10 exp2 expect experimental.noalias.scope.decl fabs floor fma fmuladd fptosi.sat fptoui.sat frexp fshl fshr
invariant is.constant is.fpclass ldexp lifetime llrint llround log log10 log2 lrint lround masked maximum maximumnum
maxnum memcpy memmove memset minimum minimumnum minnum modf nearbyint objectsize pow powi prefetch rint round roundeven
sadd scmp sin sincos sinh smax smin smul sqrt ssub stackrestore stacksave tan tanh trap trunc uadd ucmp umax umin umul
usub vector.reduce vector.reverse arithmetic.fence debugtrap eh.typeid.for experimental.cttz.elts fake.use
launder.invariant.group load.relative ptrmask sideeffect stepvector strip.invariant.group ubsantrap vector.extract
vector.insert"""
# The forms that reach an assembler, a linker or a run-time library, wherever in a line they stand.
_REFUSED = """addrspace appending asm blockaddress code_model dso_local_equivalent gc ifunc no_cfi partition
prefix prologue ptrauth section target thread_local vscale"""

_ALLOWED_OPCODES, _REFUSED_WORDS = frozenset(_OPCODES.split()), frozenset(_REFUSED.split())
_INTRINSIC = re.compile(rf"llvm\.({'|'.join(map(re.escape, _INTRINSICS.split()))})(\.|$)")
_IGNORED = re.compile(rf"source_filename = |target (datalayout|triple) = |\${NAME} = comdat |!\S+ = !\{{|module asm ")
# Older releases of clang write an empty list into all C++.
_FOR_THE_LINKER = re.compile(r"!llvm\.(dependent-libraries|linker\.options|embedded\.objects) = !\{!")
# What assembly does without being called: it reads a file, or has code run before `main`.
_ACTS_UNCALLED = re.compile(r"\.(incbin|include|(pre)?init_array|ctors|init)\b", re.IGNORECASE)
_CONSTRUCTORS = "llvm.global_ctors"
_WHOLE_VALUES = ("load", "store", "insertvalue", "ret", "call", "invoke")
_WORD = re.compile(r"(?<![-\w$.%@!#])[a-z_]+(?![-\w$.])")
_TYPE_START = re.compile(rf"[\[{{<]|%{NAME}|\b(?:i\d+|ptr|half|bfloat|float|double|x86_fp80|fp128|ppc_fp128)\b")
_LARGEST_VALUE, _LARGEST_ALIGNMENT = 4096, 1 << 16
_BOUNDED = (
    (re.compile(r"<(\d+) x "), 1024, "unsupported", "a type has more than the limit of {} lanes"),
    (re.compile(r"(?<![-\w$.%@!])i(\d+)\b"), 512, "unsupported", "a type has more than the limit of {} bits"),
    (re.compile(r"\balign (\d+)"), _LARGEST_ALIGNMENT, "too-large", "an alignment is over the limit of {}"),
)


def admit(module: Module, entry: str, source: Source) -> None:
    """Drops from the module what the entry does not reach, and raises CompileError unless the rest is allowed."""
    for line in module.others:  # these belong to no function, and so to all
        if _FOR_THE_LINKER.match(line) or not _IGNORED.match(line):
            raise source.error("unsupported", _not_allowed(line.split()[0]), line.split()[0])
    constructed = set(module.reachable(_CONSTRUCTORS)) if _CONSTRUCTORS in module.variables else set()
    module.keep_only(entry)
    _require_no_assembly(module, entry, source)
    checks = _Checks(module, entry, source)
    for name, text in module.variables.items():
        checks.variable(name, text, is_constructed=name in constructed)
    for function in module.functions.values():
        checks.function(function)
    for name in (*module.variables, *module.functions):
        checks.name(name)
    for name, text in module.types.items():
        checks.words(text, entry)
        checks.sizes.first_in(name)


def _require_no_assembly(module: Module, entry: str, source: Source) -> None:
    """Module asm is always dropped. That is an error where the entry would then do something else."""
    lines = (line.removeprefix("module asm ") for line in module.others if line.startswith("module asm "))
    assembly = "\n".join(map(unescaped, lines))
    declared = {name for name, function in module.functions.items() if not function.blocks}
    declared |= {name for name, text in module.variables.items() if text.startswith("extern")}
    if found := _ACTS_UNCALLED.search(assembly):
        raise source.error("unsupported", f"{_not_allowed('module asm')} if it has `{found[0]}`", "module")
    if name := min(declared.intersection(re.findall(r"[\w.$]+", assembly)), default=None):
        message = f"`{demangled(entry):.200}` needs `{demangled(name):.200}`, which module asm may define"
        raise source.error("unsupported", f"{message}: {_not_allowed('module asm')}", "module")


def _not_allowed(what: str) -> str:
    return f"`{what:.80}` is not allowed in LLVM IR input"


class _Checks:
    def __init__(self, module: Module, entry: str, source: Source) -> None:
        self.module, self.entry, self.source = module, entry, source
        self.sizes, self._variable_bytes = _Sizes(module, source), 0

    def name(self, name: str) -> None:
        is_intrinsic = name in self.module.functions and _INTRINSIC.match(name)
        is_unnamed = name in self.module.variables and name.isdecimal()
        if not (is_intrinsic or is_unnamed or re.fullmatch(r"(?!llvm\.|lw\.|\.L)[A-Za-z_$.][\w$.]*", name, re.ASCII)):
            users = (each for each in self.module.reachable(self.entry) if name in self.module.uses(each))
            message = _not_allowed(f"@{name}") + ("" if unescaped(name).isascii() else ", whose names must be ASCII")
            raise self._error("unsupported", message, f"@{name}", next(users, name))

    def variable(self, name: str, text: str, is_constructed: bool) -> None:
        self.words(text, name)
        self._variable_bytes += self.sizes.first_in(text)
        if self._variable_bytes > (most := self.source.limits.artifact_bytes):
            message = f"the variables take more than the limit artifact_bytes, which is {most}"
            raise self._error("too-large", message, f"@{name}", name)
        if is_constructed and is_mutable(text):
            message = "a constructor sets this variable up before `main`, and Lanewise runs none"
            raise self._error("unsupported", message, f"@{name}", name)

    def function(self, function: Function) -> None:
        self.words(function.heading, function.name)
        for instruction in function.instructions:
            opcode = instruction.opcode
            if opcode not in _ALLOWED_OPCODES:
                raise self._error("unsupported", _not_allowed(opcode), opcode, function.name)
            self.words(instruction.text, function.name)
            if opcode in _WHOLE_VALUES and self.sizes.first_in(instruction.text) > _LARGEST_VALUE:
                message = f"a value in `{opcode}` is larger than the limit of {_LARGEST_VALUE} bytes"
                raise self._error("too-large", message, opcode, function.name)

    def words(self, text: str, owner: str) -> None:
        bare = without_strings(text)
        for word in _WORD.findall(bare):
            if word in _REFUSED_WORDS:
                raise self._error("unsupported", _not_allowed(word), word, owner)
        for pattern, most, code, message in _BOUNDED:
            for found in pattern.finditer(bare):
                if int(found[1]) > most:
                    raise self._error(code, message.format(most), found[0].strip(), owner)

    def _error(self, code: str, message: str, word: str, owner: str) -> CompileError:
        blamed = f"in `{demangled(unescaped(owner)):.200}`"
        blamed += f", which `{demangled(self.entry):.200}` needs" if owner != self.entry else ""
        return self.source.error(code, f"{blamed}: {message}", word, owner)


def count_operations(module: Module, entry: str, source: Source) -> None:
    """As if every call were inlined, but for those that close a cycle."""
    limits, totals = source.limits, dict[str, int]()

    def total(name: str, depth: int) -> int:
        if name not in totals and name in module.functions:
            if depth > limits.nesting_depth:
                message = f"calls are nested deeper than the limit nesting_depth, which is {limits.nesting_depth}"
                raise source.error("too-deep", message, f"@{name}", name)
            totals[name] = 0
            totals[name] = sum(1 + total(each.callee, depth + 1) for each in module.functions[name].instructions)
        return totals.get(name, 0)

    written = sum(len(function.instructions) for function in module.functions.values())
    if max(total(entry, 0), written) > limits.operations:
        message = f"with its calls inlined it has more operations than the limit, which is {limits.operations}"
        raise source.error("too-many-operations", message, f"@{entry}", entry)


class _Sizes:
    """Bytes, padding aside. Even an empty struct counts as one, since each costs the compiler time."""

    def __init__(self, module: Module, source: Source) -> None:
        self.module, self.source, self.known = module, source, dict[str, int]()

    def first_in(self, text: str, depth: int = 0) -> int:
        """The size of the first type that a text names."""
        found = _TYPE_START.search(text)
        if depth > (most := self.source.limits.nesting_depth):
            message = f"types are nested deeper than the limit nesting_depth, which is {most}"
            raise self.source.error("too-deep", message, "type")
        if not found:
            return 1
        if found[0] in "[{<":
            items = split_list(text, found.start())[0]
            if repeated := items and found[0] != "{" and re.match(r"(\d+) x ", items[0]):
                return max(int(repeated[1]), 1) * self.first_in(items[0][repeated.end() :], depth + 1)
            return max(sum(self.first_in(item, depth + 1) for item in items), 1)
        if found[0].startswith("%"):
            if found[0] not in self.known:
                self.known[found[0]] = self.first_in(self.module.types.get(found[0], ""), depth + 1)
            return self.known[found[0]]
        bits = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "ptr": 64}.get(found[0], 128)
        return ((int(found[0][1:]) if found[0].startswith("i") else bits) + 7) // 8
