"""The exported function: it makes sure that the CPU can run the kernel before any such instruction is reached."""

from functools import cache, reduce

from lanewise.codegen.llvm.body import Body
from lanewise.codegen.llvm.support import Support
from lanewise.codegen.llvm.targets import AT_HWCAP, Target
from lanewise.cpu.instructions import Extension
from lanewise.status import Status


def _bits(*places: int) -> int:
    return sum(1 << place for place in places)


# The bits that each level of the x86-64 psABI needs: in CPUID 1 (ECX), 7 (EBX), 0x80000001 (ECX), and in XCR0.
_V2 = (_bits(0, 9, 13, 19, 20, 23), 0, _bits(0), 0)
_V3 = (_V2[0] | _bits(12, 22, 27, 28, 29), _bits(3, 5, 8), _V2[2] | _bits(5), _bits(1, 2))
_V4 = (_V3[0], _V3[1] | _bits(16, 17, 28, 30, 31), _V3[2], _V3[3] | _bits(5, 6, 7))
# `void (i32 leaf, i32 subleaf, ptr registers)`. It has no intrinsic, and llvmlite on Arm aborts at x86's `asm`.
_CPUID = bytes.fromhex(
    "4989d8 4989d1 89f8 89f1"  # mov r8, rbx; mov r9, rdx; mov eax, edi; mov ecx, esi
    "0fa2"  # cpuid
    "418901 41895904 41894908 4189510c"  # mov [r9], eax; and so ebx, ecx and edx after it
    "4c89c3 c3"  # mov rbx, r8; ret
)
_REGISTERS = "%registers = alloca [4 x i32]"
BASELINE = "x86-64"
LEVELS = {"x86-64-v2": 2, "x86-64-v3": 3, "x86-64-v4": 4}


def _cpuid_function(owner: str) -> str:
    code = f"[{len(_CPUID)} x i8] [{', '.join(f'i8 {byte}' for byte in _CPUID)}]"
    heading = f"x86_64_sysvcc void @lw.cpuid.{owner}(i32, i32, ptr) naked noinline nounwind"
    return f"define internal {heading} prologue {code} {{\n  unreachable\n}}"


def _cpuid(owner: str, name: str, leaf: int, subleaf: int, register: int) -> list[str]:
    """Sets `%name`. The function has `_REGISTERS` in its entry block."""
    return [
        f"call x86_64_sysvcc void @lw.cpuid.{owner}(i32 {leaf}, i32 {subleaf}, ptr %registers)",
        f"%{name}.at = getelementptr i32, ptr %registers, i32 {register}",
        f"%{name} = load i32, ptr %{name}.at",
    ]


def cpu_level() -> str:
    """Defines `i32 @lw.cpu_level()`: the highest x86-64 level that this CPU has. CPUID is slow, so it is asked once."""
    lines = [
        _REGISTERS,
        "%known = load atomic i32, ptr @lw.level monotonic, align 4",
        "%is.first = icmp eq i32 %known, 0",
        'br i1 %is.first, label %first, label %later, !prof !{!"branch_weights", i32 1, i32 2000}',
        "later:",
        "ret i32 %known",
        "first:",
    ]
    for name, leaf, register in (("leaves", 0, 0), ("basic", 1, 2), ("listed", 7, 1), ("extended", 0x80000001, 2)):
        lines += _cpuid("level", name, leaf, 0, register)
    lines += [
        "%has.7 = icmp uge i32 %leaves, 7",
        "%structured = select i1 %has.7, i32 %listed, i32 0",
        f"%osxsave = and i32 %basic, {_bits(27)}",
        "%can.ask = icmp ne i32 %osxsave, 0",
        "br i1 %can.ask, label %ask, label %rank",
        "ask:",
        "%xcr0.all = call i64 @llvm.x86.xgetbv(i32 0)",
        "%xcr0 = trunc i64 %xcr0.all to i32",
        "br label %rank",
        "rank:",
        "%saved = phi i32 [%xcr0, %ask], [0, %first]",
        "%level.1 = add i32 0, 1",
    ]
    for level, needs in enumerate((_V2, _V3, _V4), 2):
        lacking = "0"
        for name, need in zip(("basic", "structured", "extended", "saved"), needs, strict=True):
            lines += [
                f"%{name}.{level}.had = and i32 %{name}, {need}",
                f"%{name}.{level}.not = xor i32 %{name}.{level}.had, {need}",
                f"%{name}.{level} = or i32 %{name}.{level}.not, {lacking}",
            ]
            lacking = f"%{name}.{level}"
        lines += [
            f"%has.v{level} = icmp eq i32 {lacking}, 0",
            f"%level.{level} = select i1 %has.v{level}, i32 {level}, i32 %level.{level - 1}",
        ]
    lines += ["store atomic i32 %level.4, ptr @lw.level monotonic, align 4", "ret i32 %level.4"]
    return "\n".join(
        [
            "@lw.level = internal global i32 0",
            _cpuid_function("level"),
            "define internal i32 @lw.cpu_level() noinline nounwind"
            f' "target-cpu"="{BASELINE}" "target-features"="+xsave" {{',
            "entry:",
            *(line if line.endswith(":") else f"  {line}" for line in lines),
            "}",
        ]
    )


CPU_LEVEL = Support("declare dso_local i32 @lw.cpu_level() nounwind", cpu_level())


@cache
def _extension_check(extension: Extension, is_x86: bool) -> Support:
    """Defines `i32 @lw.has_<name>()`: 2 if this CPU has it, else 1. On x86 that means nothing below x86-64-v3."""
    name, kept = f"@lw.has_{extension.name}()", f"ptr @lw.known_{extension.name}"
    if is_x86:
        helper = _cpuid_function(extension.name)
        asking = _cpuid(extension.name, "bits", 7, extension.subleaf, extension.register)
    else:
        helper, asking = "", [f"%all = call i64 @getauxval(i64 {AT_HWCAP})", "%bits = trunc i64 %all to i32"]
    asked = "\n  ".join(asking)
    definition = f"""@lw.known_{extension.name} = internal global i32 0
{helper}
define internal i32 {name} noinline nounwind "target-cpu"="{BASELINE if is_x86 else "generic"}" {{
entry:
  {_REGISTERS}
  %known = load atomic i32, {kept} monotonic, align 4
  %is.first = icmp eq i32 %known, 0
  br i1 %is.first, label %first, label %later
later:
  ret i32 %known
first:
  {asked}
  %shifted = lshr i32 %bits, {extension.bit}
  %bit = and i32 %shifted, 1
  %answer = add i32 %bit, 1
  store atomic i32 %answer, {kept} monotonic, align 4
  ret i32 %answer
}}"""
    return Support(
        f"declare dso_local i32 {name} nounwind", definition, ("declare i64 @getauxval(i64)",) * (not is_x86)
    )


def checks(target: Target) -> list[Support]:
    """What `can_run` calls."""
    return [*[CPU_LEVEL] * target.is_x86, *(_extension_check(each, target.is_x86) for each in target.extensions)]


def can_run(body: Body, target: Target) -> str:
    """Whether this CPU has the target's instructions, as an i1."""
    least = {"cpu_level": LEVELS[target.cpu]} if target.is_x86 else {}
    least |= {f"has_{each.name}": 2 for each in target.extensions}
    tests = [body.value(f"icmp uge i32 {body.value(f'call i32 @lw.{name}()')}, {n}") for name, n in least.items()]
    return reduce(lambda a, b: body.value(f"and i1 {a}, {b}"), tests)


def exported(symbol: str, parameters: list[str], kernels: list[tuple[Target, str]]) -> str:
    """`dispatcher`, with all that it needs."""
    needed = (text for each in checks(kernels[0][0]) for text in (each.definitions, *each.imports))
    return "\n\n".join([*needed, dispatcher(symbol, parameters, kernels)])


def dispatcher(symbol: str, parameters: list[str], kernels: list[tuple[Target, str]]) -> str:
    """Defines `symbol`, which calls the first of `kernels` (targets and function names) that the CPU can run."""
    listed = ", ".join(parameters)
    if not checks(kernels[0][0]):
        call = f"%status = tail call i32 @{kernels[0][1]}({listed})"
        return f"define i32 @{symbol}({listed}) nounwind {{\n  {call}\n  ret i32 %status\n}}"
    body = Body({}, {}, "")
    for target, name in kernels:
        run, other = body.name("run"), body.name("other")
        body.do(f"br i1 {can_run(body, target)}, label %{run}, label %{other}")
        body.start(run)
        body.do(f"ret i32 {body.value(f'tail call i32 @{name}({listed})')}")
        body.start(other)
    body.do(f"ret i32 {int(Status.UNSUPPORTED_CPU)}")
    cpu = BASELINE if kernels[0][0].is_x86 else kernels[0][0].cpu
    return f'define i32 @{symbol}({listed}) noinline optnone nounwind "target-cpu"="{cpu}" {{\n{body.text()}\n}}'
