"""The exported function: it makes sure that the CPU can run the kernel before any such instruction is reached."""

from lanewise.codegen.llvm.body import Body
from lanewise.codegen.llvm.support import Support
from lanewise.codegen.llvm.targets import Target
from lanewise.status import Status


def _bits(*places: int) -> int:
    return sum(1 << place for place in places)


# The bits that each level of the x86-64 psABI needs: in CPUID 1 (ECX), 7 (EBX), 0x80000001 (ECX), and in XCR0.
_V2 = (_bits(0, 9, 13, 19, 20, 23), 0, _bits(0), 0)
_V3 = (_V2[0] | _bits(12, 22, 27, 28, 29), _bits(3, 5, 8), _V2[2] | _bits(5), _bits(1, 2))
_V4 = (_V3[0], _V3[1] | _bits(16, 17, 28, 30, 31), _V3[2], _V3[3] | _bits(5, 6, 7))
BASELINE = "x86-64"
LEVELS = {"x86-64-v2": 2, "x86-64-v3": 3, "x86-64-v4": 4}


def cpu_level() -> str:
    """Defines `i32 @lw.cpu_level()`: the highest x86-64 level that this CPU has. CPUID is slow, so it is asked once."""
    cpuid = 'call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"'
    lines = [
        "%known = load atomic i32, ptr @lw.level monotonic, align 4",
        "%is.first = icmp eq i32 %known, 0",
        'br i1 %is.first, label %first, label %later, !prof !{!"branch_weights", i32 1, i32 2000}',
        "later:",
        "ret i32 %known",
        "first:",
    ]
    for name, leaf, register in (("leaves", 0, 0), ("basic", 1, 2), ("listed", 7, 1), ("extended", 0x80000001, 2)):
        lines += [
            f"%{name}.all = {cpuid}(i32 {leaf}, i32 0)",
            f"%{name} = extractvalue {{i32, i32, i32, i32}} %{name}.all, {register}",
        ]
    lines += [
        "%has.7 = icmp uge i32 %leaves, 7",
        "%structured = select i1 %has.7, i32 %listed, i32 0",
        f"%osxsave = and i32 %basic, {_bits(27)}",
        "%can.ask = icmp ne i32 %osxsave, 0",
        "br i1 %can.ask, label %ask, label %rank",
        "ask:",
        '%xcr0 = call i32 asm sideeffect "xgetbv", "={ax},{cx},~{dx}"(i32 0)',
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
            f'define internal i32 @lw.cpu_level() noinline nounwind "target-cpu"="{BASELINE}" {{',
            "entry:",
            *(line if line.endswith(":") else f"  {line}" for line in lines),
            "}",
        ]
    )


CPU_LEVEL = Support("declare dso_local i32 @lw.cpu_level() nounwind", cpu_level())


def can_run(body: Body, target: Target) -> str:
    """Whether this CPU has the target's instructions, as an i1."""
    return body.value(f"icmp uge i32 {body.value('call i32 @lw.cpu_level()')}, {LEVELS[target.cpu]}")


def exported(symbol: str, parameters: list[str], kernels: list[tuple[Target, str]]) -> str:
    """`dispatcher`, with all that it needs."""
    return "\n\n".join([*([cpu_level()] if kernels[0][0].is_x86 else []), dispatcher(symbol, parameters, kernels)])


def dispatcher(symbol: str, parameters: list[str], kernels: list[tuple[Target, str]]) -> str:
    """Defines `symbol`, which calls the first of `kernels` (targets and function names) that the CPU can run."""
    listed = ", ".join(parameters)
    if not kernels[0][0].is_x86:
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
    return f'define i32 @{symbol}({listed}) noinline optnone nounwind "target-cpu"="{BASELINE}" {{\n{body.text()}\n}}'
