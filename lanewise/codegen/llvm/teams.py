"""Starts a team of threads, unless teams have lately stalled. The C++ artifact's `lw_pace` does the same.

Where another process keeps a core busy, a team waits for milliseconds at its barrier. After a call that threads have
not sped up, the caller runs all the shares itself for a while. The shares stay the same, so results do too. Each such
call soon after the last doubles the pause, so one that happens by chance costs little. The first call after a pause
does not count, since it has to wake the threads.
"""

from lanewise.codegen.llvm.support import Support

# In seconds. A stall is a call this long whose shares, added up, took hardly longer than it did.
SHORTEST_STALL, LONGEST_PAUSE = 2**-11, 0.25
LEAST_SPEEDUP = 1.125

GOMP_PARALLEL = "declare void @GOMP_parallel(ptr, ptr, i32, i32)"

# It takes GOMP_parallel's arguments, but for the flags. A member must do the shares of threads that did not start.
PACED_TEAM = Support(
    "declare dso_local void @lw.paced_GOMP_parallel(ptr, ptr, i32)",
    f"""@lw.paused_until = internal global double 0.0
@lw.pause = internal global double 0.0
@lw.is_awake = internal global i8 0

define internal void @lw.paced_GOMP_parallel(ptr %member, ptr %context, i32 %threads) noinline #0 {{
entry:
  %job = alloca {{ptr, ptr, double}}
  %start = call double @omp_get_wtime()
  %until = load atomic double, ptr @lw.paused_until monotonic, align 8
  %is.paused = fcmp olt double %start, %until
  br i1 %is.paused, label %alone, label %together
alone:
  store atomic i8 0, ptr @lw.is_awake monotonic, align 1
  call void @GOMP_parallel(ptr %member, ptr %context, i32 1, i32 0)
  ret void
together:
  %context.at = getelementptr i8, ptr %job, i64 8
  %worked.at = getelementptr i8, ptr %job, i64 16
  store ptr %member, ptr %job
  store ptr %context, ptr %context.at
  store double 0.0, ptr %worked.at
  call void @GOMP_parallel(ptr @lw.timed_member, ptr %job, i32 %threads, i32 0)
  %end = call double @omp_get_wtime()
  %taken = fsub double %end, %start
  %worked = load double, ptr %worked.at
  %expected = fmul double %taken, {LEAST_SPEEDUP}
  %is.long = fcmp ogt double %taken, {SHORTEST_STALL}
  %is.slow = fcmp olt double %worked, %expected
  %awake = load atomic i8, ptr @lw.is_awake monotonic, align 1
  store atomic i8 1, ptr @lw.is_awake monotonic, align 1
  %was.awake = trunc i8 %awake to i1
  %is.waste = and i1 %is.long, %is.slow
  %is.stall = and i1 %is.waste, %was.awake
  br i1 %is.stall, label %stalled, label %done
stalled:
  %before = load atomic double, ptr @lw.pause monotonic, align 8
  %since = fsub double %start, %until
  %both = fadd double %before, %taken
  %recently = fmul double %both, 4.0
  %is.again = fcmp olt double %since, %recently
  %base = select i1 %is.again, double %both, double %taken
  %doubled = fadd double %base, %base
  %is.capped = fcmp ogt double %doubled, {LONGEST_PAUSE}
  %pause = select i1 %is.capped, double {LONGEST_PAUSE}, double %doubled
  %resume = fadd double %end, %pause
  store atomic double %pause, ptr @lw.pause monotonic, align 8
  store atomic double %resume, ptr @lw.paused_until monotonic, align 8
  br label %done
done:
  ret void
}}

define internal void @lw.timed_member(ptr %job) #0 {{
  %context.at = getelementptr i8, ptr %job, i64 8
  %worked.at = getelementptr i8, ptr %job, i64 16
  %member = load ptr, ptr %job
  %context = load ptr, ptr %context.at
  %start = call double @omp_get_wtime()
  call void %member(ptr %context)
  %end = call double @omp_get_wtime()
  %taken = fsub double %end, %start
  %before = atomicrmw fadd ptr %worked.at, double %taken monotonic, align 8
  ret void
}}""",
    (GOMP_PARALLEL, "declare double @omp_get_wtime()"),
)
