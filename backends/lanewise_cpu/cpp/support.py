"""The templates that a kernel's C++ starts with. A file gets only the pieces that it uses.

In the .hpp files beside this one, a line `//- name: needs` starts a piece. It needs other pieces and <headers>, and
`$word` in its text is filled in by whoever asks for it.
"""

import re
from functools import cache
from importlib.resources import files
from string import Template

_INTRINSICS = "<immintrin.h>"

# For each width of x86 register: the macro that says it is there, and what its intrinsics start with.
_REGISTERS = ((128, "__SSE4_1__", "_mm"), (256, "__AVX2__", "_mm256"), (512, "__AVX512BW__", "_mm512"))
_ROUNDING = {"floor": "NEG_INF", "ceil": "POS_INF", "rint": "NEAREST_INT"}


@cache
def _pieces(file: str) -> dict[str, tuple[list[str], Template]]:
    _, *parts = re.split(r"^//- (\w+):?(.*)\n", files(__package__).joinpath(file).read_text(), flags=re.MULTILINE)
    return {name: (needs.split(), Template(text.strip())) for name, needs, text in zip(*[iter(parts)] * 3, strict=True)}


class Support:
    def __init__(self, has_extensions: bool) -> None:
        self.has_extensions = has_extensions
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

    def includes(self) -> str:
        lines = [f"#include {header}" for header in sorted(self.headers - {_INTRINSICS})]
        if _INTRINSICS in self.headers:
            lines += ["#if defined(__SSE2__)", f"#include {_INTRINSICS}", "#endif"]
        return "\n".join(lines)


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
