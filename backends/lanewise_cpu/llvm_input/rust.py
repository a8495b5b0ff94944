"""What Rust code takes from its standard library, which a shared library cannot: panics and the allocator."""

from lanewise.llvm_text.names import demangled
from lanewise_cpu.llvm_input.module import Function, Module, type_of

_MESSAGE = "Rust code panicked in a Lanewise kernel\n"
_PANIC = f"call i64 @write(i32 2, ptr @lw.panicked, i64 {len(_MESSAGE)})\n call void @abort()\n unreachable"
_IMPORTS = f"""
@lw.panicked = private constant [{len(_MESSAGE)} x i8] c"{_MESSAGE}"
declare i64 @write(i32, ptr, i64)
declare void @abort()
declare ptr @memalign(i64, i64)
declare void @free(ptr)
"""
# By name and parameters. The allocator uses the C library's heap, as Rust's default does.
_BODIES = {
    "rust_eh_personality(i32, i32, i64, ptr, ptr)": _PANIC,
    "__rust_no_alloc_shim_is_unstable_v2()": "ret void",
    "__rust_alloc(i64, i64)": "%new = call ptr @memalign(i64 %a1, i64 %a0)\n ret ptr %new",
    "__rust_dealloc(ptr, i64, i64)": "call void @free(ptr %a0)\n ret void",
    "__rust_alloc_zeroed(i64, i64)": """%new = call ptr @memalign(i64 %a1, i64 %a0)
        %failed = icmp eq ptr %new, null
        %size = select i1 %failed, i64 0, i64 %a0
        call void @llvm.memset.p0.i64(ptr %new, i8 0, i64 %size, i1 false)
        ret ptr %new""",
    "__rust_realloc(ptr, i64, i64, i64)": """%new = call ptr @memalign(i64 %a2, i64 %a3)
        %failed = icmp eq ptr %new, null
        br i1 %failed, label %done, label %move
      move:
        %size = call i64 @llvm.umin.i64(i64 %a1, i64 %a3)
        call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %a0, i64 %size, i1 false)
        call void @free(ptr %a0)
        br label %done
      done:
        ret ptr %new""",
}


def is_panic(function: Function, module: Module) -> bool:
    """A function of Rust's library that never returns. C++ names have their parameters, and so end otherwise."""
    name = demangled(function.name)
    is_rusts = name.startswith(("core::", "alloc::", "std::panic", "std::alloc::")) and not name.endswith(")")
    return is_rusts and "noreturn" in module.attributes_of(function).split()


def runtime(module: Module) -> list[str]:
    """Definitions for those that the module declares. They are weak: a Rust program that links the object has its own.

    A panic ends the process, as it does at the edge of an `extern "C"` function.
    """
    definitions = []
    for function in (each for each in module.functions.values() if not each.blocks):
        types = [type_of(each) for each in function.parameters]
        key = f"{demangled(function.name).removeprefix('__rustc::')}({', '.join(types)})"
        if body := _PANIC if is_panic(function, module) else _BODIES.get(key):
            parameters = ", ".join(f"{type_} %a{at}" for at, type_ in enumerate(types))
            heading = f"{function.before} @{function.name}({parameters})"
            definitions.append(f"define weak hidden {heading} nounwind {{\n {body}\n}}")
    return [_IMPORTS, *definitions] if definitions else []
