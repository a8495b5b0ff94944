"""The switch between stacks that both emulations rest on."""

import pytest
from support.gpu_cases import PATHS
from support.gpu_plans import CUDA, INTEL
from support.ptx import emulable
from support.sanitized import check_sanitized
from support.tools import need, run

import lanewise
from lanewise.gpu.emulation import header

# Three fibers take turns. Each has more values live than there are registers for a callee to preserve.
TURNS = r"""
#include <stdio.h>
lw_contexts::Context host, fibers[3];
volatile long seed = 1;

#define EACH(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11)
#define DECLARE(k) long i##k = own * seed + k; double d##k = own * seed + k;
#define STEP(k) i##k += seed; d##k += seed;
#define PRINT(k) printf("%ld %.0f ", i##k, d##k);

void take_turns(void* argument) {
    const long index = (long)argument, own = 100 * index;
    EACH(DECLARE)
    for (int turn = 0; turn < 5; ++turn) {
        lw_contexts::switch_to(fibers[index], fibers[(index + 1) % 3]);
        EACH(STEP)
    }
    EACH(PRINT)
    lw_contexts::switch_to(fibers[index], index < 2 ? fibers[index + 1] : host, true);
}

int main() {
    lw_contexts::Stacks stacks;
    if (!stacks.reserve(3, 1 << 16)) return 1;
    for (long index = 0; index < 3; ++index) stacks.prepare(fibers[index], index, take_turns, (void*)index);
    lw_contexts::switch_to(host, fibers[0]);
}
"""


@pytest.mark.parametrize(
    ("compiler", "runner"),
    [
        (["g++"], []),
        (["g++", "-DLW_UCONTEXT"], []),
        (["clang", "--target=aarch64-linux-gnu", "-static"], ["qemu-aarch64"]),
    ],
    ids=["this machine", "ucontext", "aarch64"],
)
def test_a_switch_keeps_each_fibers_registers(tmp_path, compiler, runner):
    program = tmp_path / "turns"
    flags = ["-std=c++17", "-O2", "-fno-exceptions", "-xc++", "-", "-o", program]
    run(need(compiler[0]), *compiler[1:], *flags, input=header("contexts.h") + TURNS)
    expected = [100 * index + k + 5 for index in range(3) for k in range(12) for _ in range(2)]
    assert list(map(int, run(*map(need, runner), program).split())) == expected


@pytest.mark.parametrize("target", [CUDA, INTEL])
def test_the_sanitizers_follow_the_switches(tmp_path, target):
    with emulable():
        lanewise.compile(PATHS["row_neighbours"].source, target=target).save(tmp_path / "row_neighbours")
    check_sanitized(tmp_path)
