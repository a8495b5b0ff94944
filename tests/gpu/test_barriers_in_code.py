"""What one thread stores, the others load again after the barrier. Only compiled code can show that, not its source."""

import re

import pytest
from support.agree import agree
from support.tools import need

import lanewise
from lanewise.gpu.printer import KernelPrinter

TARGETS = ["cuda:sm_90", "intel:pvc", "intel:dg2"]

# `cell` is loaded, stored by one thread, and needed by all. Nothing else has its type, so its accesses stand out,
# and no other parameter can be the same array.
SHARING = {
    "a row's total": """
def k(x: f32[R, {C}].align(64), cell: i16[R], y: f32[R, {C}].align(64)):
    for r in range(R):
        for c in range({C}):
            cell[r] += i16(x[r, c])
        for c in range({C}):
            y[r, c] = x[r, c] + f32(cell[r])
""",
    "a store on a condition": """
def k(x: f32[R, {C}].align(64), cell: i16[R], y: f32[R, {C}].align(64)):
    for r in range(R):
        most = cell[r]
        for c in range({C}):
            most = max(most, i16(x[r, c]))
        if most > 3:
            cell[r] = most
        for c in range({C}):
            y[r, c] = x[r, c] + f32(cell[r])
""",
    "through a view": """
def k(x: f32[R, {C}].align(64), cell: i16[R, 2], y: f32[R, {C}].align(64)):
    for r in range(R):
        own = cell[r]
        for c in range({C}):
            own[1] += i16(x[r, c])
        for c in range({C}):
            y[r, c] = x[r, c] + f32(cell[r, 1])
""",
}
# A sub-group takes the short row, and a whole group the long one.
ROWS = [64, 4096]


def accesses_of_cells(source, target):
    """For each kernel, the kinds of its 16-bit accesses to global memory, in order."""
    if target.startswith("cuda"):
        kernels = lanewise.compile(source, target=target, cache=False).artifact("ptx").decode().split(".entry ")[1:]
        pattern = r"\b(?:(ld)|st)\.global\S*\.[a-z]16\b"
    else:
        need("ocloc")
        listing = lanewise.compile(source, target=target, emit=["asm"], cache=False).artifact("asm").decode()
        kernels = listing.split("// kernel ")[1:]
        pattern = r"; (?:(load)|store)\.ugm\.d16u32\.a64|; a64 byte (?:(gathering) read|scattering write)"
    return [" ".join("load" if any(each.groups()) else "store" for each in re.finditer(pattern, k)) for k in kernels]


def reloads(source, target):
    """For each kernel that stores a cell, whether it loads one afterwards."""
    return [each.endswith("load") for each in accesses_of_cells(source, target) if "store" in each]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("columns", ROWS)
@pytest.mark.parametrize("name", SHARING)
def test_a_value_that_another_thread_stored_is_loaded_again(name, columns, target):
    assert set(reloads(SHARING[name].format(C=columns), target)) == {True}


def restrict_every_pointer(monkeypatch):
    real = KernelPrinter.parameter

    def restricted(self, param, is_read_only):
        text = real(self, param, is_read_only)
        return text if is_read_only else text.replace("* ", f"* {self.restrict} ")

    monkeypatch.setattr(KernelPrinter, "parameter", restricted)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("columns", ROWS)
@pytest.mark.parametrize("name", SHARING)
def test_restrict_would_drop_that_load(monkeypatch, name, columns, target):
    """So the test above can tell."""
    restrict_every_pointer(monkeypatch)
    assert False in reloads(SHARING[name].format(C=columns), target)


@pytest.mark.parametrize("columns", ROWS)
def test_executing_the_ptx_shows_what_restrict_does(monkeypatch, columns):
    source = SHARING["a row's total"].format(C=columns)
    agree(source, "cuda:sm_90", sizes=[{"R": 2}], values="whole")
    restrict_every_pointer(monkeypatch)
    with pytest.raises(AssertionError, match=r"y\[\d+, \d+\]"):
        agree(source, "cuda:sm_90", sizes=[{"R": 2}], values="whole")


TWO_LAUNCHES = """
def k(at: i32[N], x: f32[N], y: f32[N], scratch: u8[N]):
    for i in range(N):
        y[i] = x[i] + f32(at[i])
    for i in range(N):
        scratch[i] = u8(y[N - 1 - i] > 0)
"""


def qualifiers(source, target):
    """For each kernel, the qualifiers of each pointer."""
    kind = "cuda" if target.startswith("cuda") else "opencl"
    text = lanewise.compile(source, target=target, emit=[kind]).artifact(kind).decode()
    for heading in re.findall(r"(?:__global__|__kernel) void .*?k_\w+\((.*)\) {", text):
        pointers = (each for each in heading.split(", ") if "*" in each)
        yield {each.split()[-1]: " ".join(re.findall("const|restrict", each)) for each in pointers}


@pytest.mark.parametrize("target", ["cuda:sm_90", "intel:pvc"])
def test_only_what_a_launch_cannot_change_is_qualified(target):
    first = {"at": "const restrict", "x": "", "y": ""}  # x may be the very array that y is
    second = {"y": "const restrict", "scratch": ""}
    found = list(qualifiers(TWO_LAUNCHES, target))
    assert first in found and second in found
    assert all(each in (first, second) for each in found)


@pytest.mark.parametrize("target", ["cuda:sm_90", "intel:pvc"])
def test_the_workspace_and_the_status_word_have_no_qualifier(target):
    source = """
def k(at: i32[N], x: f32[M], out: f32[1]):
    total = 0.0
    for i in range(N):
        total += x[at[i]]
    out[0] = total
"""
    own = {pair for each in qualifiers(source, target) for pair in each.items() if pair[0].startswith("lw_")}
    assert own == {("lw_workspace", ""), ("lw_status", "")}


def test_the_read_only_cache_serves_only_what_cannot_change():
    source = """
def k(at: i64[N].strides(2), x: f32[N].strides(2), y: f32[N].strides(2)):
    for i in range(N):
        y[i] = x[i] + f32(at[i])
"""
    ptx = lanewise.compile(source, target="cuda:sm_90").artifact("ptx").decode()
    assert set(re.findall(r"ld\.global(\.nc)?\.[a-z](\d+)", ptx)) == {(".nc", "64"), ("", "32")}
