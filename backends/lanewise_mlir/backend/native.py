"""Completes the LLVM IR that MLIR gives: the target, the C ABI, libgomp, and a debug line for each tagged region."""

import re
from importlib.resources import files

from lanewise import ir
from lanewise.codegen.llvm import cpu_check
from lanewise.codegen.llvm.module import UNTAGGED_LINE
from lanewise.codegen.llvm.syntax import value_type
from lanewise.codegen.llvm.targets import Target, attributes
from lanewise.codegen.llvm.teams import PACED_TEAM
from lanewise_mlir.backend.module import ENTRY, Emitted

_KERNEL, _ATTRIBUTES = "lw.kernel", "#9000"
_FUNCTION = re.compile(
    r"^define (?:internal )?(.*?@([\w.]+)\(.*\))[^()\n]* (!dbg !\d+) \{\n((?s:.*?))^\}", re.MULTILINE
)
_DEBUG_LINE = re.compile(r"!DILocation\(line: (\d+)(?:, column: \d+)?")
_TO_INTEGER = re.compile(r"^  %(\d+) = (fpto[su]i .* to ([^,\n]+).*)", re.MULTILINE)
_SUPPLIED = re.compile(
    r"^declare .*@(__kmpc_\w+|lw\.store_fence|lw\.prefetch|llvm\.masked\.[\w.]+)\(.*\n", re.MULTILINE
)
_STREAMED_HALVES = re.compile(r"^  store <(\d+) x half> (.+), ptr %(\w+)(.*!nontemporal.*)", re.MULTILINE)
_NARROW_MASKED = re.compile(r"(?<=@)llvm\.masked\.(gather|scatter)\.v(\d+)(i8|i16|f16)\.v\d+p0(?=\(.* x i1> %)")
_LANE_LOOP = """
define internal {result} @{name}({parameters}) alwaysinline #9000 {{
start:
  %staged = alloca {vector}, align 64
  %table = alloca <{lanes} x ptr>, align 64
  store {vector} %values, ptr %staged
  store <{lanes} x ptr> %pointers, ptr %table
  %frozen = freeze <{lanes} x i1> %mask
  %active = bitcast <{lanes} x i1> %frozen to i{lanes}
  br label %head
head:
  %left = phi i{lanes} [%active, %start], [%rest, %step]
  %is_done = icmp eq i{lanes} %left, 0
  br i1 %is_done, label %done, label %step
step:
  %lane = call i{lanes} @llvm.cttz.i{lanes}(i{lanes} %left, i1 true)
  %entry = getelementptr ptr, ptr %table, i{lanes} %lane
  %in_buffer = load ptr, ptr %entry
  %in_vector = getelementptr {element}, ptr %staged, i{lanes} %lane
  %moved = load {element}, ptr {source}, align 1
  store {element} %moved, ptr {target}, align 1
  %below = add i{lanes} %left, -1
  %rest = and i{lanes} %left, %below
  br label %head
done:
  %gathered = load {vector}, ptr %staged
  ret {returned}
}}
"""
_STORE_FENCE = """
define internal void @lw.store_fence() alwaysinline #9000 {
  call void @llvm.x86.sse.sfence()
  ret void
}
"""
_PREFETCH = """
define internal void @lw.prefetch(i64 %address) alwaysinline #9000 {
  %pointer = inttoptr i64 %address to ptr
  call void @llvm.prefetch.p0(ptr %pointer, i32 0, i32 3, i32 1)
  ret void
}
"""


def completed(llvm: str, emitted: Emitted, kernel: ir.Kernel, symbol: str, target: Target) -> str:
    def function(found: re.Match[str]) -> str:
        heading, name, scope, body = found.groups()
        if name in emitted.inlined:  # with no lines of its own, it gets those of its caller
            body = re.sub(r", !dbg !\d+", "", body)
            return f"define internal {heading} alwaysinline {_ATTRIBUTES} {{\n{body}}}"
        cold = " cold" if name in emitted.cold else ""
        return f"define internal {heading} noinline{cold} {_ATTRIBUTES} {scope} {{\n{body}}}"

    def debug_line(found: re.Match[str]) -> str:
        return f"!DILocation(line: {UNTAGGED_LINE + emitted.tags[int(found[1]) - 1]}"

    llvm = re.sub(rf"@{symbol}(?=\()", f"@{_KERNEL}.body", llvm)
    llvm = _DEBUG_LINE.sub(debug_line, _FUNCTION.sub(function, llvm))
    # Out of range, TO_INT may give any value, but not poison; arith has no way to say so.
    llvm = _TO_INTEGER.sub(r"  %unfrozen.\1 = \2\n  %\1 = freeze \3 %unfrozen.\1", llvm)
    llvm = _without_bfloat(llvm) if "bfloat" in llvm else llvm
    llvm = _STREAMED_HALVES.sub(_streamed_as_words, llvm)
    llvm = _with_lane_loops(llvm)
    support = [
        text for name, text in (("store_fence", _STORE_FENCE), ("prefetch", _PREFETCH)) if f"@lw.{name}(" in llvm
    ]
    if "@__kmpc_fork_call(" in llvm:
        llvm = llvm.replace("call void (ptr, i32, ptr, ...) @__kmpc_fork_call(", "call void @__kmpc_fork_call(")
        support.append(files(__package__).joinpath("libgomp.ll").read_text(encoding="utf-8"))
        support += PACED_TEAM.definitions.replace("#0", _ATTRIBUTES), *PACED_TEAM.imports
    for name, piece in emitted.supplied.items():
        llvm = re.sub(rf"(?m)^declare .*@{re.escape(name)}\(.*\n", "", llvm)
        support += piece.definitions, *(line for line in piece.imports if line not in support)
    parts = [
        f'target triple = "{target.triple}"',
        _SUPPLIED.sub("", llvm),
        *support,
        _exported(kernel, symbol, target),
        f"attributes {_ATTRIBUTES} = {{ {attributes(target)} }}\n",
    ]
    return "\n".join(parts)


def _streamed_as_words(store: re.Match[str]) -> str:
    """LLVM drops the hint from a store of f16 vectors. The fence keeps instcombine from undoing the cast."""
    lanes, value, pointer, rest = store.groups()
    words, cast = f"<{int(lanes) // 2} x float>", f"%words.{store.start()}"
    return (
        f"  {cast} = bitcast <{lanes} x half> {value} to {words}\n"
        f"  {cast}.kept = call {words} @llvm.arithmetic.fence.v{int(lanes) // 2}f32({words} {cast})\n"
        f"  store {words} {cast}.kept, ptr %{pointer}{rest}"
    )


def _with_lane_loops(llvm: str) -> str:
    """Makes each masked gather or scatter of narrow elements a loop over the set bits of its mask.

    No CPU here has such an instruction, and LLVM would write a branch a lane, which is slow to compile and to predict.
    """
    loops: dict[str, str] = {}

    def loop(found: re.Match[str]) -> str:
        action, lanes, element = found[1], found[2], found[3].replace("f16", "half")
        name, vector = f"lw.{action}.v{lanes}{found[3]}", f"<{lanes} x {element}>"
        places, values = f"<{lanes} x ptr> %pointers, <{lanes} x i1> %mask", f"{vector} %values"
        result, returned, parameters, source, target = (
            (vector, f"{vector} %gathered", f"{places}, {values}", "%in_buffer", "%in_vector")
            if action == "gather"
            else ("void", "void", f"{values}, {places}", "%in_vector", "%in_buffer")
        )
        loops[name] = _LANE_LOOP.format(
            name=name,
            lanes=lanes,
            element=element,
            vector=vector,
            result=result,
            returned=returned,
            parameters=parameters,
            source=source,
            target=target,
        )
        return name

    return "".join([_NARROW_MASKED.sub(loop, llvm), *loops.values()])


def _without_bfloat(llvm: str) -> str:
    """bf16 is only ever moved, yet LLVM would call a conversion routine to move it under a mask."""
    llvm = re.sub(r"0xR([0-9A-F]{4})", lambda found: str(int(found[1], 16)), llvm)
    return re.sub(r"(?<![.@])\bbfloat\b", "i16", re.sub(r"(@llvm\.[\w.]+\d)bf16", r"\1i16", llvm))


def _exported(kernel: ir.Kernel, symbol: str, target: Target) -> str:
    """A memref of rank 0 is passed as two pointers and an offset."""
    parameters, args, lines = [], [], []
    for at, param in enumerate((*kernel.params, *kernel.sizes)):
        if isinstance(param, ir.Buffer):
            parameters.append(f"ptr %a{at}")
            args.append(f"ptr %a{at}, ptr %a{at}, i64 0")
        elif param.type.is_bool:
            parameters.append(f"i8 %a{at}")
            lines.append(f"  %flag{at} = icmp ne i8 %a{at}, 0\n")
            args.append(f"i1 %flag{at}")
        else:
            parameters.append(f"{value_type(param.type)} %a{at}")
            args.append(parameters[-1])
    return (
        f"define internal i32 @{_KERNEL}({', '.join(parameters)}) noinline {_ATTRIBUTES} {{\n{''.join(lines)}"
        f"  %status = call i32 @{ENTRY}({', '.join(args)})\n  ret i32 %status\n}}\n\n"
    ) + cpu_check.exported(symbol, parameters, [(target, _KERNEL)])
