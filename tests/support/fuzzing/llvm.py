"""Mutations of IR from C, C++ and Rust. Most keep it valid, so that they get past the parser."""

import re
from functools import cache

from lanewise.llvm_text.definitions import Definitions
from support.llvm import RUST, SOURCES, clang
from support.service import ROOT

TARGETS = ("cpu:x86-64-v2", "cpu:x86-64-v3", "cpu:x86-64-v4", "cpu:aarch64")
# A word may become any other of its row.
WORDS = [
    row.split("|")
    for row in (
        "add|sub|mul|udiv|sdiv|urem|srem|shl|lshr|ashr|and|or|xor",
        "fadd|fsub|fmul|fdiv|frem",
        "eq|ne|slt|sgt|ult|ugt|sle|uge",
        "ogt|olt|oge|ole|une|uno|ord|oeq",
        "private|internal|weak|weak_odr|linkonce_odr|available_externally|common|appending|hidden|protected|dso_local",
        "global|constant",
        "nounwind|noreturn|naked|noinline|alwaysinline|optnone|cold|returns_twice|strictfp|convergent|speculatable",
        "noundef|nonnull|noalias|readonly|writeonly|inreg|zeroext|signext|returned|nest|byval(i8)|sret(i64)|swiftself",
        "tail|musttail|notail",
        "null|undef|poison|zeroinitializer",
    )
]
TYPES = "i1 i8 i16 i32 i64 i128 i7 i512 half bfloat float double x86_fp80 fp128 ppc_fp128".split()  # noqa: SIM905
NUMBERS = ("0", "1", "-1", "2", "3", "8", "64", "255", "1024", "65536", "2147483647", "9" * 18, "9" * 5000)
NAMES = (
    *("main", "abort", "write", "free", "memcpy", "sinf", "sincos", "sqrt", "result", "lw.body", "a.b", "$", "-", "7"),
    *(
        "getauxval",
        "f_kernel",
        "_ZN4core5panic17h0123456789abcdefE",
        "__rust_alloc",
        "llvm.sin.f32",
        "_Z1fS_S_",
        "x" * 999,
    ),
    *(
        f'"{each}"'
        for each in ("a b", "é", "a,b)", "@x(", "%0", "; x", "!0", "{", "<", "label %a", r"\22", r"\0A}", "#0")
    ),
)
INSERTED = {
    "define ": ("fastcc ", "coldcc ", "cc 10 ", "x86_intrcc ", "preserve_allcc ", "win64cc ", "amdgpu_kernel "),
    "call ": ("fastcc ", "fast ", "nnan "),
    "load ": ("volatile ", "atomic "),
    "store ": ("volatile ",),
    "= (?=.*(global|constant) )": ("thread_local ", "externally_initialized ", "hidden "),
}
LINES = (
    "%new = alloca [1000000000 x i64]",
    "%new = call { float, float } @llvm.sincos.f32(float 1.0)",
    "%new = call <3 x double> @llvm.exp.v3f64(<3 x double> zeroinitializer)",
    "%new = call half @llvm.sin.f16(half 1.0)",
    "%new = atomicrmw add ptr null, i128 1 seq_cst",
    "%new = call ptr @llvm.stacksave.p0()",
    'call void @llvm.assume(i1 true) [ "align"(ptr null, i64 8) ]',
    "call void @llvm.trap()",
    "call void null()",
    'fence syncscope("x") seq_cst',
    "br label %new\nnew:",
    "switch i8 0, label %new [ i8 1, label %new ]\nnew:",
)


@cache
def seeds():
    """Each function alone, and the smaller modules whole, with their debug information."""
    loops, cpp = ((SOURCES / name).read_text() for name in ("loops.c", "dsp.cpp"))
    small = [clang(loops, *flags.split()) for flags in ("-O0", "-O1 -g", "-O2 -fno-discard-value-names")]
    small += [RUST.with_suffix(".ll").read_text(), (ROOT / "examples/llvm/polar.ll").read_text()]
    found = [(text, None) for text in small] * 3
    for text in (*small, clang(cpp, "-std=c++20", "-O1", language="c++")):
        definitions = Definitions(text)
        found += [
            (definitions.extract(name).text, name[1:]) for name in definitions.named if definitions.function(name)
        ]
    return found


def _replace_one(text, pattern, rng, choose):
    found = list(re.finditer(pattern, text))
    if not found:
        return text
    match = rng.choice(found)
    return text[: match.start()] + choose(match[0], found) + text[match.end() :]


def word(text, rng):
    row = rng.choice(WORDS)
    return _replace_one(text, rf"(?<= )({'|'.join(map(re.escape, row))})(?=[ ,])", rng, lambda *_: rng.choice(row))


def number(text, rng):
    return _replace_one(text, r"(?<=[ (\[<])-?\d+\b(?![.:])", rng, lambda *_: rng.choice(NUMBERS))


def operand(text, rng):
    pattern = rng.choice(
        [r"(?<=ptr )[%@][\w.]+", r"(?<=i64 )%[\w.]+", r"(?<=label )%[\w.]+", r"!\d+", r"#\d+", r"@[\w.]+"]
    )
    return _replace_one(text, pattern, rng, lambda _, found: rng.choice(found)[0])


def retype(text, rng):
    old = rng.choice(["i32", "i64", "float", "i8"])
    new = rng.choice(TYPES[8:] if old == "float" else TYPES[:8])
    return re.sub(rf"(?<![\w.%@]){old}\b", new if rng.random() < 0.8 else f"<{rng.choice([1, 3, 8])} x {new}>", text)


def rename(text, rng):
    if not (names := re.findall(r"[%@][A-Za-z_.][\w.]*", text)):
        return text
    old, new = rng.choice(names), rng.choice(NAMES)
    text = re.sub(rf"{re.escape(old)}(?![\w.])", lambda _: old[0] + new, text)
    return re.sub(rf"(?m)^{re.escape(old[1:])}:", lambda _: f"{new}:", text)


def insert(text, rng):
    place = rng.choice(list(INSERTED))
    return _replace_one(text, place, rng, lambda old, _: old + rng.choice(INSERTED[place]))


def instruction(text, rng):
    line = rng.choice(LINES).replace("new", f"new{rng.randrange(99)}")
    return _replace_one(text, r"\n(?=  (store|br|ret) )", rng, lambda *_: f"\n  {line}\n")


def lines(text, rng):
    split = text.split("\n")
    at, other = rng.randrange(len(split)), rng.randrange(len(split))
    split[at : at + 1] = rng.choice([[], [], [split[at]] * 2, [split[other]], [split[at].replace(" ", "\n")]])
    return "\n".join(split)


def characters(text, rng):
    at = rng.randrange(len(text) + 1)
    return (
        text[:at]
        + rng.choice(['"', ";", "(", "}", "\\", "/*", "\x0c", "é", "\0", ""])
        + text[at + rng.choice([0, 1, 10**6]) :]
    )


MUTATIONS = {word: 6, number: 3, operand: 3, retype: 2, rename: 5, insert: 2, instruction: 3, lines: 2, characters: 1}


def request(rng):
    source, entry = rng.choice(seeds())
    for mutate in rng.choices(list(MUTATIONS), list(MUTATIONS.values()), k=rng.choice([1, 1, 2, 3])):
        source = mutate(source, rng)
    return {
        "source": source,
        "language": "llvm",
        "entry": entry if f"@{entry}(" in source else None,
        "target": rng.choice(TARGETS),
        "emit": ["library", "header", "asm"],
        "options": {"math": rng.choice(["default", "fast"])},
    }
