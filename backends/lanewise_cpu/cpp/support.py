"""The templates that a kernel's C++ starts with. A file gets only the pieces that it uses.

In the .hpp files beside this one, a line `//- name: needs` starts a piece. It needs other pieces and <headers>, and
`$word` in its text is filled in by whoever asks for it.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from string import Template

from lanewise.cpu.instructions import DOTPROD, Instruction
from lanewise.ir import Opcode
from lanewise.ir.dots import DOTS

_INTRINSICS, _NEON = "<immintrin.h>", "<arm_neon.h>"
_ONLY_WITH = {_INTRINSICS: "__SSE2__", _NEON: DOTPROD.macro}

# For each width of x86 register: the macro that says it is there, and what its intrinsics start with.
_REGISTERS = ((128, "__SSE4_1__", "_mm"), (256, "__AVX2__", "_mm256"), (512, "__AVX512BW__", "_mm512"))
_ROUNDING = {"floor": "NEG_INF", "ceil": "POS_INF", "rint": "NEAREST_INT"}


@cache
def _pieces(file: str) -> dict[str, tuple[list[str], Template]]:
    _, *parts = re.split(r"^//- (\w+):?(.*)\n", files(__package__).joinpath(file).read_text(), flags=re.MULTILINE)
    return {name: (needs.split(), Template(text.strip())) for name, needs, text in zip(*[iter(parts)] * 3, strict=True)}


class Support:
    def __init__(self, has_extensions: bool, dots: Sequence[Instruction]) -> None:
        self.has_extensions, self._dots = has_extensions, dots
        self._pieces = _pieces("common.hpp") | _pieces("lanes_gnu.hpp" if has_extensions else "lanes_plain.hpp")
        self.headers = {"<math.h>", "<stdint.h>", "<string.h>"}
        self.texts: dict[object, str] = {}

    def need(self, piece: str, **words: str) -> None:
        if (key := (piece, *words.values())) in self.texts:
            return
        needs, template = self._pieces[piece]
        for name in needs:
            self.headers.add(name) if name.startswith("<") else self.need(name)
        self.texts[key] = template.substitute(words)

    def need_instructions(self, name: str, bits: int) -> None:
        """Overloads of `lw_<name>` for whole x86 registers of floats, where the compiler would go lane by lane."""
        if self.has_extensions and (name, bits) not in self.texts:
            self.headers.add(_INTRINSICS)
            self.texts[name, bits] = "\n".join(_overload(name, bits, *register) for register in _REGISTERS)

    def need_dot(self, code: Opcode) -> str:
        """The name of a function that takes the first of the instructions that the build has, or else shifts."""
        name, (left, right) = f"lw_{code.name.lower()}", DOTS[code]
        rows = [each for each in self._dots if each.code is code]
        self.headers.add(_NEON if rows[0].extension == DOTPROD else _INTRINSICS)
        a, b = (
            f"lw_element<{'float' if each.is_float else 'int32_t' if each.is_signed else 'uint32_t'}, {each.bits}>"
            for each in (left, right)
        )
        term = "x * y"
        if code is Opcode.DISTANCE_U8:
            self.need("pooled")
            term = "lw_pooled<N>(x > y ? x - y : y - x)"
        cases = "\n".join(case for row in rows for case in _dot_cases(row))
        self.need("dot", name=name, cases=cases, group=str(DOTS[code].group), left=a, right=b, term=term)
        return name

    def includes(self) -> str:
        lines = [f"#include {header}" for header in sorted(self.headers - _ONLY_WITH.keys())]
        for header in sorted(self.headers & _ONLY_WITH.keys()):
            lines += [f"#if defined({_ONLY_WITH[header]})", f"#include {header}", "#endif"]
        return "\n".join(lines)


def _dot_cases(row: Instruction) -> Iterator[str]:
    def case(macros: Sequence[str], bits: int, value: str) -> str:
        test = " && ".join(f"defined({macro})" for macro in macros)
        return f"#if {test}\n    else if constexpr (sizeof a == {bits // 8})\n        return {value};\n#endif"

    left = DOTS[row.code].left
    if row.extension == DOTPROD:
        kind = "int" if left.is_signed else "uint"
        call = f"{row.c}(({kind}32x4_t)total.raw, ({kind}8x16_t)a.raw, ({kind}8x16_t)b.raw)"
        yield case([DOTPROD.macro], 128, f"(lw_raw<T, N>){call}")
        return
    for bits, macro, prefix in _REGISTERS[: 2 if "_avx_" in row.c else 3]:
        words, macros = f"__m{bits}{'bh' if left.is_float else 'i'}", [macro]
        if row.extension:
            macros += [row.extension.macro, *["__AVX512VL__"] * (bits < 512 and "512" in row.extension.name)]
        total = f"(__m{bits}{'' if left.is_float else 'i'})total.raw, " * row.accumulates
        call = f"{prefix}_{row.c}({total}({words})a.raw, ({words})b.raw)"
        call = f"{prefix}_{row.then.c}({call}, {prefix}_set1_epi16(1))" if row.then else call
        call = call if row.accumulates else f"{prefix}_add_epi32((__m{bits}i)total.raw, {call})"
        yield case(macros, bits, f"(lw_raw<T, N>){call}")


def _overload(name: str, bits: int, width: int, macro: str, prefix: str) -> str:
    vector = f"lw_vec<{'float' if bits == 32 else 'double'}, {width // bits}>"
    operands = {"fma": "abc", "min": "ab", "max": "ab"}.get(name, "a")
    arguments, instruction = [f"{operand}.raw" for operand in operands], "fmadd" if name == "fma" else name
    if name in _ROUNDING:
        instruction = "roundscale" if width == 512 else "round"
        arguments.append(f"_MM_FROUND_TO_{_ROUNDING[name]} | _MM_FROUND_NO_EXC")
    return (
        f"#if defined({macro}){' && defined(__FMA__)' * (name == 'fma')}\n"
        f"LW_INLINE {vector} lw_{name}({', '.join(f'{vector} {operand}' for operand in operands)}) {{\n"
        f"    return {prefix}_{instruction}_{'ps' if bits == 32 else 'pd'}({', '.join(arguments)});\n}}\n#endif"
    )
