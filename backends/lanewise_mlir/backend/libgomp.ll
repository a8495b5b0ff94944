; MLIR lowers scf.parallel to calls of LLVM's OpenMP runtime. These are the few that it uses, on libgomp's ABI,
; so that the library needs the same as one from the CPU back end.

declare i32 @omp_get_thread_num()
declare i32 @omp_get_num_threads()

define internal i32 @__kmpc_global_thread_num(ptr %place) alwaysinline #9000 {
  ret i32 0
}

define internal void @__kmpc_fork_call(ptr %place, i32 %count, ptr %region, ptr %captured) alwaysinline #9000 {
  %work = alloca {ptr, ptr}
  %second = getelementptr ptr, ptr %work, i64 1
  store ptr %region, ptr %work
  store ptr %captured, ptr %second
  call void @lw.paced_GOMP_parallel(ptr @lw.team.member, ptr %work, i32 0)
  ret void
}

define internal void @lw.team.member(ptr %work) #9000 {
  %thread = alloca i32
  store i32 0, ptr %thread
  %second = getelementptr ptr, ptr %work, i64 1
  %region = load ptr, ptr %work
  %captured = load ptr, ptr %second
  call void %region(ptr %thread, ptr %thread, ptr %captured)
  ret void
}

; Narrows the iterations 0 to *upper to this thread's.
define internal void @__kmpc_for_static_init_8u(
  ptr %place, i32 %id, i32 %schedule, ptr %is.last, ptr %lower, ptr %upper, ptr %stride, i64 %step, i64 %chunk
) alwaysinline #9000 {
  %thread.narrow = call i32 @omp_get_thread_num()
  %team.narrow = call i32 @omp_get_num_threads()
  %thread = zext i32 %thread.narrow to i64
  %team = zext i32 %team.narrow to i64
  %last = load i64, ptr %upper
  %count = add i64 %last, 1
  %before = mul i64 %count, %thread
  %through = add i64 %before, %count
  %first = udiv i64 %before, %team
  %end = udiv i64 %through, %team
  %own.last = sub i64 %end, 1
  store i64 %first, ptr %lower
  store i64 %own.last, ptr %upper
  ret void
}

define internal void @__kmpc_for_static_fini(ptr %place, i32 %id) alwaysinline #9000 {
  ret void
}

; The only barrier ends the region, where GOMP_parallel waits anyway.
define internal void @__kmpc_barrier(ptr %place, i32 %id) alwaysinline #9000 {
  ret void
}
