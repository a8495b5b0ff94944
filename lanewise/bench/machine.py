"""This machine's bandwidth and multiply-add rate, on all its cores.

The probes are written in LLVM IR, not compiled by Lanewise, so that a weak spot of the compiler cannot lower them.
"""

import ctypes
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import llvmlite.binding as llvm

from lanewise import ir
from lanewise.bench.timing import CACHE_LINE, aligned_bytes

CHAINS = 12  # independent multiply-adds: enough to fill two pipes, and few enough for 16 registers
MIXES = ((2, 0), (4, 1), (3, 1), (2, 1), (1, 1), (1, 2), (0, 1))  # streams read and written
TRIAL_BYTES = 1 << 27
PAGE = 4096

_PROBE = """
define void @probe(ptr %data, i64 %length, i64 %stride, i64 %passes) "min-legal-vector-width"="512" {{
entry:
  br label %pass
pass:
  %done = phi i64 [0, %entry], [%done.next, %passed]
  br label %step
step:
  %at = phi i64 [0, %pass], [%at.next, %step]
  {step}
  %at.next = add i64 %at, 64
  %more = icmp ult i64 %at.next, %length
  br i1 %more, label %step, label %passed
passed:
  {finish}
  %done.next = add i64 %done, 1
  %again = icmp ult i64 %done.next, %passes
  br i1 %again, label %pass, label %exit
exit:
  ret void
}}
"""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def bandwidth(read: int, written: int) -> float:
    """Bytes a second in a stream over so many bytes, which thus sits in the same level of cache."""
    share = written / max(read + written, 1)
    reads, writes = min(MIXES, key=lambda mix: abs(mix[1] / sum(mix) - share))
    streams = (reads + writes) * cores()
    length = max((read + written) // streams // CACHE_LINE, 16) * CACHE_LINE
    stride = length + -length % PAGE + 5 * CACHE_LINE  # so that the streams fall in different cache sets
    passes = max(TRIAL_BYTES // (length * streams), 1)
    probes = [_stream(reads, writes, bypass) for bypass in ((False, True) if writes else (False,))]
    return length * streams * passes / min(_seconds(probe, reads + writes, length, stride, passes) for probe in probes)


@cache
def flop_rate(real: ir.Type) -> float:
    """Operations a second; a multiply-add is two."""
    features = llvm.get_host_cpu_features()
    lanes = (512 if features.get("avx512f") else 256 if features.get("avx") else 128) // real.bits
    vector = f"<{lanes} x {'float' if real == ir.F32 else 'double'}>"
    step = [
        f"%sum{k} = phi {vector} [splat ({vector.split()[-1][:-1]} {k}.0), %pass], [%new{k}, %step]"
        for k in range(CHAINS)
    ]
    step.append(f"%term = load {vector}, ptr %data")
    finish = []
    for k in range(CHAINS):
        operands = f"{vector} %sum{k}, {vector} %term, {vector} %term"
        step.append(f"%new{k} = call {vector} @llvm.fmuladd.v{lanes}{real}({operands})")
        finish.append(f"%out{k} = getelementptr {vector}, ptr %data, i64 {k + 1}")
        finish.append(f"store volatile {vector} %new{k}, ptr %out{k}")
    steps = 1 << 20
    return 2 * lanes * CHAINS * steps * cores() / _seconds(_compiled(step, finish), 1, steps * CACHE_LINE, PAGE, 1)


@cache
def _stream(reads: int, writes: int, bypass: bool) -> llvm.ExecutionEngine:
    line = "<16 x i32>"
    step = [f"%sum0 = phi {line} [zeroinitializer, %pass], [%sum{reads}, %step]"]
    for k in range(reads + writes):
        step += [f"%start{k} = mul i64 %stride, {k}", f"%offset{k} = add i64 %start{k}, %at"]
        step.append(f"%place{k} = getelementptr i8, ptr %data, i64 %offset{k}")
        if k < reads:
            step += [f"%read{k} = load {line}, ptr %place{k}", f"%sum{k + 1} = xor {line} %sum{k}, %read{k}"]
        else:
            step.append(f"store {line} %sum{reads}, ptr %place{k}" + ", !nontemporal !{i32 1}" * bypass)
    return _compiled(step, [f"store volatile {line} %sum{reads}, ptr %data"])


def _compiled(step: list[str], finish: list[str]) -> llvm.ExecutionEngine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_default_triple()
    host = target.create_target_machine(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), jit=True)
    module = llvm.parse_assembly(_PROBE.format(step="\n".join(step), finish="\n".join(finish)))
    engine = llvm.create_mcjit_compiler(module, host)
    engine.finalize_object()
    return engine


def _seconds(engine: llvm.ExecutionEngine, streams: int, length: int, stride: int, passes: int) -> float:
    """The best of a few trials, in each of which every core runs the probe on memory of its own."""
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, *[ctypes.c_int64] * 3)
    probe: Callable[..., None] = signature(engine.get_function_address("probe"))
    together = threading.Barrier(cores())

    def trials(core: int) -> list[tuple[float, float]]:
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[core]])  # of this thread alone
        memory = aligned_bytes(streams * stride)
        memory.fill(0)
        spans = []
        for _ in range(6):
            together.wait()
            start = time.perf_counter()
            probe(memory.ctypes.data, length, stride, passes)
            spans.append((start, time.perf_counter()))
        return spans

    with ThreadPoolExecutor(cores()) as pool:
        by_trial = zip(*pool.map(trials, range(cores())), strict=True)
        return float(min(max(end for _, end in spans) - min(start for start, _ in spans) for spans in by_trial))
