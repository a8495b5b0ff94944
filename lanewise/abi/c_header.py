"""The `header` artifact, for C and C++."""

from collections.abc import Sequence
from functools import cache

from lanewise.abi.parameters import Parameter, signature
from lanewise.identifiers import Names
from lanewise.job import Artifact, Job
from lanewise.status import Status

# C has no portable 16-bit floats: their buffers are pointers to the bits.
C_TYPES = {"bool": "bool", "f16": "uint16_t", "bf16": "uint16_t", "f32": "float", "f64": "double"} | {
    f"{sign}{bits}": f"{prefix}int{bits}_t" for sign, prefix in (("i", ""), ("u", "u")) for bits in (8, 16, 32, 64)
}

_HEADER = """\
/* The kernel {symbol}, compiled by Lanewise. */
#ifndef LANEWISE_KERNEL_{symbol}_H
#define LANEWISE_KERNEL_{symbol}_H

#include <stdbool.h>
#include <stdint.h>

{statuses}
#ifdef __cplusplus
extern "C" {{
#endif

/* Returns LANEWISE_OK or another status. Calls are reentrant. */
int32_t {symbol}({parameters});

#ifdef __cplusplus
}}
#endif

/* The same arguments by name. Strides count elements. */
typedef struct {symbol}_args {{
{fields}
}} {symbol}_args;

static inline int32_t {symbol}_call(const {symbol}_args *lw_args) {{
    return {symbol}({arguments});
}}

#endif
"""


def header(job: Job) -> Artifact:
    return header_for(job.symbol, signature(job.program, job.options))


def header_for(symbol: str, parameters: Sequence[Parameter]) -> Artifact:
    declared = c_parameters(parameters, Names(may_hide_library=True))
    fields = (f"    {type_}{name};{_remark(each)}" for each, (type_, name) in zip(parameters, declared, strict=True))
    text = _HEADER.format(
        symbol=symbol,
        statuses=status_macros(),
        parameters=", ".join(type_ + name for type_, name in declared),
        fields="\n".join(fields),
        arguments=", ".join(f"lw_args->{name}" for _, name in declared),
    )
    return Artifact("header", f"{symbol}.h", text.encode())


def c_parameters(parameters: Sequence[Parameter], names: Names) -> list[tuple[str, str]]:
    """Each parameter's C type and identifier, which together declare it: `("const float *", "x")`."""
    return [(_c_type(parameter), names.fresh(parameter.name)) for parameter in parameters]


@cache
def status_macros() -> str:
    """Names the statuses. Each has its own guard, so that headers of different releases go together."""
    return "".join(
        f"#ifndef LANEWISE_{status.name}\n#define LANEWISE_{status.name} {status.value} /* {status.description} */\n"
        "#endif\n"
        for status in Status
    )


def _c_type(parameter: Parameter) -> str:
    if parameter.kind != "buffer":
        return f"{C_TYPES[parameter.dtype]} "
    return f"{'' if parameter.is_output else 'const '}{C_TYPES.get(parameter.dtype, 'void')} *"


def _remark(parameter: Parameter) -> str:
    if parameter.kind == "size":
        return "" if parameter.bound is None else f" /* must be {parameter.bound} */"
    if parameter.kind == "scalar":
        return ""
    shape, strides = (", ".join(map(str, extents)) for extents in (parameter.shape, parameter.strides))
    text = f"{parameter.role}: {parameter.dtype}[{shape}], strides ({strides}), aligned to {parameter.align} bytes"
    plain = "".join(character if character.isascii() and character.isprintable() else "_" for character in text)
    return f" /* {plain.replace('/*', '/ *').replace('*/', '* /')} */"
