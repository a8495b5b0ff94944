// Switches between stacks in one thread. `swapcontext` also saves the signal mask, which takes a system call, so it
// serves only where there is no assembly below.
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__ELF__) && (defined(__x86_64__) || defined(__aarch64__)) && !defined(LW_UCONTEXT)
#define LW_ASSEMBLY
#else
#include <ucontext.h>
#endif

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

namespace lw_contexts {

struct Context;
inline void start(Context* from, Context* to);

// `lw_jump` pushes what a callee must preserve, keeps the stack pointer in `from`, and pops what `to` had pushed.
// A new stack holds a frame that returns to `start`, which finds both arguments still in their registers.
#if defined(LW_ASSEMBLY)
extern "C" __attribute__((visibility("hidden"))) void lw_jump(Context* from, Context* to);
#if defined(__x86_64__)
constexpr size_t FRAME_WORDS = 8, RETURN_WORD = 6;
asm(R"(
    .pushsection .text
    .p2align 4
lw_jump:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov (%rsi), %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");
#else
constexpr size_t FRAME_WORDS = 20, RETURN_WORD = 1;
asm(R"(
    .pushsection .text
    .p2align 4
lw_jump:
    stp x29, x30, [sp, -160]!
    stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]; stp x25, x26, [sp, 64]
    stp x27, x28, [sp, 80]
    stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]
    mov x2, sp
    str x2, [x0]
    ldr x2, [x1]
    mov sp, x2
    ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]
    ldp x27, x28, [sp, 80]
    ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]; ldp x25, x26, [sp, 64]
    ldp x29, x30, [sp], 160
    ret
    .popsection
)");
#endif

typedef void** Registers;

inline void aim(Registers& registers, char* stack, size_t bytes) {
    registers = reinterpret_cast<void**>(stack + bytes) - FRAME_WORDS;
    memset(registers, 0, FRAME_WORDS * sizeof(void*));
    registers[RETURN_WORD] = reinterpret_cast<void*>(start);
}
#else
typedef ucontext_t Registers;
inline thread_local Context *left, *entered;

inline void lw_jump(Context* from, Context* to) {
    swapcontext(reinterpret_cast<Registers*>(left = from), reinterpret_cast<Registers*>(entered = to));
}

inline void aim(Registers& registers, char* stack, size_t bytes) {
    getcontext(&registers);
    registers.uc_stack.ss_sp = stack;
    registers.uc_stack.ss_size = bytes;
    makecontext(&registers, [] { start(left, entered); }, 0);
}
#endif

struct Context {
    Registers registers;  // first, for `lw_jump`
    void (*function)(void*);
    void* argument;
    const void* stack;
    size_t stack_bytes;
};

inline void start(Context* from, Context* to) {
#if defined(__SANITIZE_ADDRESS__)
    __sanitizer_finish_switch_fiber(nullptr, &from->stack, &from->stack_bytes);
#endif
    to->function(to->argument);
}

// With `for_good`, nothing will switch back.
inline void switch_to(Context& from, Context& to, bool for_good = false) {
#if defined(__SANITIZE_ADDRESS__)
    void* fake_stack = nullptr;
    __sanitizer_start_switch_fiber(for_good ? nullptr : &fake_stack, to.stack, to.stack_bytes);
#endif
    lw_jump(&from, &to);
#if defined(__SANITIZE_ADDRESS__)
    __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
#endif
}

// Address space for some stacks, of which only the pages that are touched take memory.
class Stacks {
  public:
    ~Stacks() { release(); }

    // Forgets what the stacks held. False if there is no room.
    bool reserve(size_t count, size_t bytes) {
        // With a stride of whole pages, the tops of all stacks would compete for a few sets of the cache.
        stride = (bytes + 4095) / 4096 * 4096 + 320;
        if (count * stride > mapped) {
            release();
            const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
            void* fresh = mmap(nullptr, count * stride, PROT_READ | PROT_WRITE, flags, -1, 0);
            if (fresh == MAP_FAILED) return false;
            memory = static_cast<char*>(fresh);
            mapped = count * stride;
        }
        unpoison();
        return true;
    }

    // The first switch to the context will call `function` on one of the stacks. It must never return.
    void prepare(Context& context, size_t index, void (*function)(void*), void* argument) const {
        context.function = function;
        context.argument = argument;
        context.stack = memory + index * stride;
        context.stack_bytes = stride;
        aim(context.registers, memory + index * stride, stride);
    }

  private:
    void release() {
        unpoison();
        if (mapped) munmap(memory, mapped);
        mapped = 0;
    }

    // A fiber that was abandoned leaves its frames' red zones behind.
    void unpoison() const {
#if defined(__SANITIZE_ADDRESS__)
        __asan_unpoison_memory_region(memory, mapped);
#endif
    }

    char* memory = nullptr;
    size_t mapped = 0, stride = 0;
};

}  // namespace lw_contexts
