"""Checks the parsed module against what is allowed, and against the limits. Nothing allowed can name a file."""

import re

from lanewise.errors import CompileError
from lanewise_cpu.llvm_input.module import Function, Module, split_list, without_strings
from lanewise_cpu.llvm_input.source import NAME, Source

_OPCODES = """add addrspacecast alloca and ashr atomicrmw bitcast br call cmpxchg extractelement extractvalue fadd fcmp
fdiv fence fmul fneg fpext fptosi fptoui fptrunc freeze frem fsub getelementptr icmp insertelement insertvalue inttoptr
load lshr mul or phi ptrtoint ret sdiv select sext shl shufflevector sitofp srem store sub switch trunc udiv uitofp
unreachable urem xor zext"""
_INTRINSICS = """abs acos asin assume atan atan2 bitreverse bswap canonicalize ceil copysign cos cosh ctlz ctpop cttz
dbg exp exp10 exp2 expect experimental.noalias.scope.decl fabs floor fma fmuladd fptosi.sat fptoui.sat frexp fshl fshr
invariant is.constant is.fpclass ldexp lifetime llrint llround log log10 log2 lrint lround masked maximum maximumnum
maxnum memcpy memmove memset minimum minimumnum minnum modf nearbyint objectsize pow powi prefetch rint round roundeven
sadd scmp sin sincos sinh smax smin smul sqrt ssub stackrestore stacksave tan tanh trap trunc uadd ucmp umax umin umul
usub vector.reduce vector.reverse"""
# The forms that reach an assembler, a linker or a run-time library, wherever in a line they stand.
_REFUSED = """addrspace alias asm blockaddress code_model dso_local_equivalent gc ifunc no_cfi partition
personality prefix prologue ptrauth section target thread_local vscale"""

_ALLOWED_OPCODES, _REFUSED_WORDS = frozenset(_OPCODES.split()), frozenset(_REFUSED.split())
_INTRINSIC = re.compile(rf"llvm\.({'|'.join(map(re.escape, _INTRINSICS.split()))})(\.|$)")
_IGNORED = re.compile(rf"source_filename = |target (datalayout|triple) = |\${NAME} = comdat |![-\w$.]+ = !\{{")
_FOR_THE_LINKER = re.compile(r"!llvm\.(dependent-libraries|linker\.options|embedded\.objects) ")
_USED = ("llvm.used", "llvm.compiler.used")
_WORD = re.compile(r"(?<![-\w$.%@!#])[a-z_]+(?![-\w$.])")
_TYPE_START = re.compile(rf"[\[{{<]|%{NAME}|\b(?:i\d+|ptr|half|bfloat|float|double|x86_fp80|fp128|ppc_fp128)\b")
_LARGEST_VALUE, _LARGEST_ALIGNMENT = 4096, 1 << 16


def admit(module: Module, source: Source) -> None:
    for line in module.others:
        if _FOR_THE_LINKER.match(line) or not _IGNORED.match(line):
            what = "module asm" if line.startswith("module asm") else line.split()[0]
            raise _refusal(source, what, what.split()[0])
    for name in _USED:
        module.variables.pop(name, None)
    for name in (*module.variables, *module.functions):
        is_intrinsic = name in module.functions and _INTRINSIC.match(name)
        if not (is_intrinsic or re.fullmatch(r"(?!llvm\.|lw\.|\.L)[\w$.]+", name, re.ASCII)):
            raise _refusal(source, f"@{name}", f"@{name}")
    sizes, total = _Sizes(module, source), 0
    for name, text in module.variables.items():
        _check_words(text, source)
        total += sizes.first_in(text)
        if total > (most := source.limits.artifact_bytes):
            message = f"with @{name}, the variables take more than the limit artifact_bytes, which is {most}"
            raise source.error("too-large", message, f"@{name}")
    for name, text in module.types.items():
        _check_words(text, source)
        sizes.first_in(name)
    for function in module.functions.values():
        _check_function(function, sizes, source)


def _refusal(source: Source, what: str, word: str, function: str = "") -> CompileError:
    return source.error("unsupported", f"`{what:.80}` is not allowed in LLVM IR input", word, function)


def _check_words(text: str, source: Source, function: str = "") -> None:
    bare = without_strings(text)
    for word in _WORD.findall(bare):
        if word in _REFUSED_WORDS:
            raise _refusal(source, word, word, function)
    for alignment in re.findall(r"\balign (\d+)", bare):
        if int(alignment) > _LARGEST_ALIGNMENT:
            raise source.error(
                "too-large", f"an alignment is over the limit of {_LARGEST_ALIGNMENT}", alignment, function
            )


def _check_function(function: Function, sizes: "_Sizes", source: Source) -> None:
    _check_words(function.heading, source, function.name)
    for instruction in function.instructions:
        opcode = instruction.opcode
        if opcode not in _ALLOWED_OPCODES:
            raise _refusal(source, opcode, opcode, function.name)
        _check_words(instruction.text, source, function.name)
        if (
            opcode in ("load", "store", "insertvalue", "ret", "call")
            and sizes.first_in(instruction.text) > _LARGEST_VALUE
        ):
            message = f"a value in `{opcode}` is larger than the limit of {_LARGEST_VALUE} bytes"
            raise source.error("too-large", message, opcode, function.name)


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

    written = sum(
        len(module.functions[name].instructions) for name in module.reachable(entry) if name in module.functions
    )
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
