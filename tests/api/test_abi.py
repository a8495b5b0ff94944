import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.tools import need

from lanewise.abi import Names, Parameter, header_for, identifier, safe_symbol

AWKWARD = [
    "int",
    "new",
    "main",
    "exp",
    "y1",
    "errno",
    "I",
    "EOF",
    "linux",
    "NULL",
    "größe",
    "変数",
    "__asm__",
    "_Bool",
    "lw_args",
    "float4",
    "kernel",
    "free",
    "int32_t",
]


@pytest.mark.parametrize("name", ["saxpy", "dot", "softmax", "transpose", "_private", "sum", "step"])
def test_an_ordinary_name_is_its_own_symbol(name):
    assert safe_symbol(name) == name


@pytest.mark.parametrize("name", [*AWKWARD, "GOMP_parallel", "omp_get_num_threads", "memset", "_init", "k" * 300])
def test_a_name_that_would_clash_is_changed_once(name):
    assert name != safe_symbol(name) == safe_symbol(safe_symbol(name))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.text(max_size=6) | st.sampled_from([*AWKWARD, "a", "a_2", "int_", "lw", "_", "k" * 100]), max_size=12)
)
def test_names_are_distinct_identifiers(wanted):
    names = Names(["a"])
    given_out = [names.fresh(name) for name in wanted]
    assert len({"a", *given_out}) == len(wanted) + 1
    for name in given_out:
        assert re.fullmatch(r"(?!lw_|__)[A-Za-z_]\w{0,99}", name, re.ASCII) and identifier(name) == name


@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", "-xc -std=c99"), ("gcc", "-xc -std=gnu17"), ("g++", "-xc++ -std=c++17")]
)
def test_headers_build_together_whatever_their_names(compiler, flags):
    source = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "math", "errno", "complex"))
    for name in [*AWKWARD, "plain"]:
        buffer = Parameter("x", "buffer", "bf16", "out", ("größe // 2 */ ??/",), (1,), 2)
        scalars = [Parameter(each, "scalar", "bool") for each in (*AWKWARD, "plain")]
        source += header_for(safe_symbol(name), [buffer, *scalars]).content.decode("ascii") * 2
    source += "int main(void) { return LANEWISE_OK; }\n"
    command = [need(compiler), *flags.split(), "-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only", "-"]
    subprocess.run(command, input=source.encode(), check=True)
