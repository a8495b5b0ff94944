"""What the emulator reports, beside the nearest code that is right."""

import json
from dataclasses import replace

import numpy as np
import pytest
from lanewise_cuda.ptx import Program
from support.gpu_cases import PATHS
from support.ptx import aligned, kernel_around, launch, run_body

import lanewise
from lanewise.status import Status

# %r8 is the address of the thread's own word of `tile`, and %r9 that of the thread whose number differs in some bits.
TILE = """
    .shared .align 16 .b8 tile[256];
    .shared .align 4 .b8 next[16];
    .local .align 8 .b8 own[8];
    mov.u32 %r7, tile; mad.lo.u32 %r8, %thread, 4, %r7;
    xor.b32 %r9, %thread, {}; mad.lo.u32 %r9, %r9, 4, %r7;
    setp.eq.u32 %p0, %thread, 0; setp.lt.u32 %p1, %thread, 32;
"""
NEIGHBOUR, OTHER_WARP = TILE.format(1), TILE.format(32)
STORE, LOAD, UPDATE = "st.shared.u32 [%r8], %thread;", "ld.shared.u32 %r0, [%r9];", "red.shared.add.u32 [%r9], 1;"
BLOCK, WARP, SHUFFLE = "bar.sync 0;", "bar.warp.sync -1;", "shfl.sync.idx.b32 %r1, %thread, 0, 31, -1;"
COPY, COMMIT = "cp.async.ca.shared.global [%r8], [%own], 4;", "cp.async.commit_group;"
LOAD_OWN, LOAD_FIRST = "ld.shared.u32 %r0, [%r8];", "ld.shared.u32 %r0, [tile];"
# Each pair or quartet of lanes meets by itself.
PAIRS, QUARTETS = (
    f"and.b32 %r2, %thread, {32 - size}; shl.b32 %r2, {2**size - 1}, %r2; bar.warp.sync %r2;" for size in (2, 4)
)

FAULTY = {
    "a load after a store": ([OTHER_WARP, STORE, LOAD], r"races with thread \d+, which loaded that shared memory"),
    "a barrier of the warp alone": ([OTHER_WARP, STORE, WARP, LOAD], "races"),
    "a store after a load": ([OTHER_WARP, STORE, BLOCK, LOAD, STORE], "races"),
    "lanes of one warp": ([NEIGHBOUR, STORE, LOAD], "races"),
    "a shuffle for a barrier": ([NEIGHBOUR, STORE, SHUFFLE, LOAD], "races with thread .* which stored to"),
    "a barrier of other lanes": ([TILE.format(2), STORE, PAIRS, LOAD], "races"),
    "a store by one of many that load": ([NEIGHBOUR, LOAD_FIRST, WARP, "@%p0", STORE], "races"),
    "different values": ([NEIGHBOUR, "st.shared.u32 [tile], %thread;"], "races with thread .* which stored to"),
    "one byte of a word": ([NEIGHBOUR, STORE, "ld.shared.u8 %r0, [%r9+3];"], "races"),
    "a load among atomics": ([NEIGHBOUR, UPDATE, LOAD_OWN], "races"),
    "an atomic after a store": ([OTHER_WARP, STORE, UPDATE], "races"),
    "no wait for a copy": ([NEIGHBOUR, COPY, COMMIT, BLOCK, LOAD_OWN], "has not waited for"),
    "a wait with no commit": ([NEIGHBOUR, COPY, "cp.async.wait_group 0;", LOAD_OWN], "has not waited for"),
    "a wait for an older group": ([NEIGHBOUR, COMMIT, COPY, COMMIT, "cp.async.wait_group 1;", LOAD_OWN], "not waited"),
    "a barrier before the wait": ([OTHER_WARP, COPY, BLOCK, "cp.async.wait_all;", LOAD], "races"),
    "a copy over what is being read": ([OTHER_WARP, LOAD, COPY], "races"),
    "an exit before a barrier": ([NEIGHBOUR, "@%p0 ret;", BLOCK], "waits for thread 0, which has exited"),
    "two barriers": ([NEIGHBOUR, "@%p1", BLOCK, "\n@!%p1", BLOCK], "while others wait at that of line"),
    "a lane that skips a shuffle": ([NEIGHBOUR, "@!%p0", SHUFFLE, BLOCK], "waits for thread 0, which waits at line"),
    "a shuffle that meets a barrier": ([NEIGHBOUR, "@%p0", SHUFFLE, "@!%p0", WARP], "which waits at line"),
    "a mask without its lane": (["bar.warp.sync 1;"], "is not in its own mask, 0x1"),
    "past a buffer": (["ld.global.u32 %r0, [%own+128];"], "out of bounds: at byte 8192 of array 0, which has 8192"),
    "before a buffer": (["st.global.u8 [%own+-1], 0;"], "stores 1 bytes of global memory out of bounds: at byte -1"),
    "a misaligned vector": (["ld.global.v2.u32 {%r0, %r1}, [%own+4];"], "8 bytes of global memory at a misaligned"),
    "into the next variable": ([NEIGHBOUR, "st.shared.u32 [%r8+4], 0;"], "at byte 256 of tile, which has 256"),
    "beyond the declared alignment": ([NEIGHBOUR, "ld.shared.u64 %d0, [next];"], "misaligned address: at byte 0"),
    "past the dynamic memory": (["ld.shared.u32 %r0, [dynamic+64];"], "at byte 64 of dynamic, which has 64"),
    "past a local array": ([NEIGHBOUR, "ld.local.u8 %r0, [own+8];"], "local memory out of bounds: at byte 8 of own"),
    "a shared address as a generic one": ([NEIGHBOUR, "mov.u64 %d0, tile; ld.u32 %r0, [%d0];"], "global memory out"),
    "a copy from past a buffer": ([NEIGHBOUR, COPY.replace("%own", "%own+128")], "global memory out of bounds"),
    "a trap": (["trap;"], r"traps \(line 14 of the PTX: trap;\)"),
}
SOUND = {
    "a barrier of the block": [OTHER_WARP, STORE, BLOCK, LOAD, BLOCK, STORE],
    "a barrier of the warp": [NEIGHBOUR, STORE, WARP, LOAD, WARP, STORE],
    "a barrier of these lanes": [TILE.format(2), STORE, QUARTETS, LOAD],
    "barriers in a chain": [
        *(TILE.format(3), STORE, PAIRS),
        "and.b32 %r2, %thread, 29; shl.b32 %r2, 5, %r2; bar.warp.sync %r2;",
        LOAD,
    ],
    "the same value": [NEIGHBOUR, "st.shared.u32 [tile], 7;", BLOCK, LOAD_FIRST],
    "bytes of one word": [NEIGHBOUR, "add.u32 %r7, %r7, %thread; st.shared.u8 [%r7], %thread;"],
    "atomics": [NEIGHBOUR, "red.shared.add.u32 [tile], 1;", BLOCK, LOAD_FIRST],
    "a copy, waited for": [OTHER_WARP, COPY, COMMIT, COMMIT, "cp.async.wait_group 1;", LOAD_OWN, BLOCK, LOAD],
    "a copy of nothing from nowhere": [NEIGHBOUR, "cp.async.ca.shared.global [%r8], [%own+9000], 4, 0;"],
}


def run(parts, order):
    run_body(" ".join(parts), 64, declarations=".extern .shared .align 16 .b8 dynamic[];", shared=64, order=order)


@pytest.mark.parametrize("order", ["forward", "backward"])
@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_reported(name, order):
    with pytest.raises(lanewise.KernelError, match=FAULTY[name][1]) as fault:
        run(FAULTY[name][0], order)
    assert fault.value.status is Status.DEVICE_ERROR


@pytest.mark.parametrize("order", ["forward", "backward"])
@pytest.mark.parametrize("name", SOUND)
def test_sound_code_is_not(name, order):
    run(SOUND[name], order)


@pytest.mark.parametrize(("order", "step"), [("forward", 1), ("backward", -1)])
def test_the_order_is_that_of_blocks_warps_and_lanes(order, step):
    body = """
    mov.u32 %r0, %ctaid.x; mad.lo.u32 %r0, %r0, 40, %thread;
    bar.sync 0;
    atom.global.add.u32 %r1, [%base], 1; mad.wide.u32 %d0, %r1, 4, %base; st.global.u32 [%d0+4], %r0;"""
    log = np.zeros(121, "u4")
    launch(Program(kernel_around(body)), "k", 3, 40, log, order=order)
    assert log[1:].tolist() == list(range(120))[::step]


def test_a_program_runs_again_after_a_fault():
    program, words = Program(kernel_around("bar.sync 0; st.global.u32 [%own], 7;")), np.zeros((64, 32), "u4")
    with pytest.raises(
        lanewise.KernelError, match="thread 40 of block 0 stores 4 bytes of global memory out of bounds"
    ):
        launch(program, "k", 1, 64, words[:40])
    launch(program, "k", 1, 64, words)
    assert (words[:, 0] == 7).all()


@pytest.mark.parametrize("blocks", [2, 512], ids=["plain", "optimized"])
@pytest.mark.parametrize(("step", "message"), [(2, "misaligned address"), (4, "out of bounds"), (-12, "out of bounds")])
def test_an_instruction_that_has_accessed_an_array_is_still_checked(blocks, step, message):
    """All blocks but the last store to the third word, of which 14 bytes leave no room for a fourth."""
    body = f"""
    mov.u32 %r0, %ctaid.x; setp.eq.u32 %p0, %r0, {blocks - 1}; selp.b64 %d0, {step}, 0, %p0;
    add.u64 %d0, %d0, %base; st.global.u32 [%d0+8], 7;"""
    memory = aligned(np.zeros(14), "u1")
    with pytest.raises(lanewise.KernelError, match=f"block {blocks - 1} .* {message}: at byte {8 + step} of"):
        launch(Program(kernel_around(body)), "k", blocks, 128, memory)
    assert memory.tolist() == [7 * (at == 8) for at in range(14)]


def edited(source, kind, change):
    result = lanewise.compile(source, target="cuda:sm_90")
    artifacts = [
        replace(each, content=change(each.content)) if each.kind == kind else each for each in result.artifacts
    ]
    return replace(result, artifacts=tuple(artifacts))


COPYING = "def k(x: f32[N], y: f32[N]):\n    for i in range(N):\n        y[i] = x[i]\n"


def test_a_missing_barrier_on_global_memory_shows_in_the_values():
    result = edited(PATHS["row_neighbours"].source, "ptx", lambda text: text.replace(b"bar.sync \t0;", b""))
    x = np.arange(700, dtype="i4").reshape(1, 700)
    expected = 3 * x[:, ::-1] + 3 * 699
    result.load(emulate=True)(x, np.zeros_like(x))
    assert (x != expected).any()


def test_a_wide_variant_without_its_guard_is_misaligned():
    def unguarded(text):
        description = json.loads(text)
        description["variants"][0]["guard"] = True
        return json.dumps(description).encode()

    x = aligned(np.ones(65), "f4")[1:]
    with pytest.raises(lanewise.KernelError, match="16 bytes of global memory at a misaligned address: at byte 0 of x"):
        edited(COPYING, "launch", unguarded).load(emulate=True)(x, x.copy())


def test_an_input_is_read_only():
    def swapped(text):
        description = json.loads(text)
        for parameters in description["kernels"].values():
            parameters[:2] = parameters[1::-1]
        return json.dumps(description).encode()

    with pytest.raises(lanewise.KernelError, match="that is read-only: at byte 0 of x"):
        edited(COPYING, "launch", swapped).load(emulate=True)(np.ones(9, "f4"), np.ones(9, "f4"))
