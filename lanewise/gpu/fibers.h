// Runs a GPU's source on the CPU. Each thread of a group is a fiber, which runs until it must wait for others.
//
// A sub-group runs as far ahead as the barriers let it, and groups run one after another, forwards or backwards. So a
// missing barrier gives a wrong result in at least one of the two orders.
#include <stdlib.h>

namespace lw_fibers {

enum State { READY, AT_SUBGROUP_BARRIER, AT_BARRIER, DONE };
enum Fault { NONE, DIVERGENT_BARRIER, NO_MEMORY };
constexpr unsigned MOST_THREADS = 1024;
constexpr size_t STACK_BYTES = 256 << 10;

struct Fiber {
    lw_contexts::Context context;
    State state;
    uint64_t posts[2];  // what it offers in an exchange; two, since it may get one exchange ahead of the others
    unsigned exchanges;
};

struct Machine {
    lw_contexts::Context scheduler;
    Fiber fibers[MOST_THREADS];
    lw_contexts::Stacks stacks;
    void (*entry)(void**);
    void** arguments;
};

// Of the thread that is running.
inline thread_local unsigned thread, threads, group, subgroup_size;
inline thread_local Machine* machine;

inline void leave(State state) {
    if (!machine) abort();  // the kernel was run without fibers
    Fiber& self = machine->fibers[thread];
    self.state = state;
    lw_contexts::switch_to(self.context, machine->scheduler, state == DONE);
}

inline void barrier() { leave(AT_BARRIER); }
inline void subgroup_barrier() { leave(AT_SUBGROUP_BARRIER); }

// Whether a word was set when the group began. A device takes a barrier to give all its threads one answer.
inline thread_local int status_at_start;
inline bool is_set(const int32_t* word) {
    if (status_at_start < 0) status_at_start = *word != 0;
    return status_at_start;
}

// The value that a lane of this thread's sub-group passes.
template <class T> T shuffle(T value, unsigned lane) {
    const unsigned turn = machine->fibers[thread].exchanges++ % 2;
    memcpy(&machine->fibers[thread].posts[turn], &value, sizeof value);
    subgroup_barrier();
    memcpy(&value, &machine->fibers[thread - thread % subgroup_size + lane].posts[turn], sizeof value);
    return value;
}

inline void start(void*) {
    machine->entry(machine->arguments);
    leave(DONE);
}

inline void resume(unsigned index) {
    thread = index;
    lw_contexts::switch_to(machine->scheduler, machine->fibers[index].context);
}

// Runs some threads until each is done or waits at a barrier of the group. They must all stop in the same way.
inline bool run_subgroup(unsigned first, unsigned count, bool backwards, State& stop) {
    do {
        for (unsigned k = 0; k < count; ++k) resume(first + (backwards ? count - 1 - k : k));
        stop = machine->fibers[first].state;
        for (unsigned k = 1; k < count; ++k) {
            if (machine->fibers[first + k].state != stop) return false;
        }
    } while (stop == AT_SUBGROUP_BARRIER);
    return true;
}

inline Fault run_group(bool backwards) {
    for (unsigned index = 0; index < threads; ++index) {
        Fiber& fiber = machine->fibers[index];
        fiber.exchanges = 0;
        machine->stacks.prepare(fiber.context, index, start, nullptr);
    }
    const unsigned subgroups = (threads + subgroup_size - 1) / subgroup_size;
    for (State all = READY; all != DONE;) {
        for (unsigned k = 0; k < subgroups; ++k) {
            const unsigned first = (backwards ? subgroups - 1 - k : k) * subgroup_size;
            const unsigned count = threads - first < subgroup_size ? threads - first : subgroup_size;
            State stop;
            if (!run_subgroup(first, count, backwards, stop) || (k && stop != all)) return DIVERGENT_BARRIER;
            all = stop;
        }
    }
    return NONE;
}

// A kernel that never waits for another thread needs no fibers.
inline Fault run_grid(void (*entry)(void**), void** arguments, unsigned groups, unsigned size, unsigned subgroup,
                      bool waits, bool backwards) {
    threads = size;
    subgroup_size = subgroup;
    if (waits) {
        machine = new Machine;
        machine->entry = entry;
        machine->arguments = arguments;
    }
    Fault fault = !waits || machine->stacks.reserve(size, STACK_BYTES) ? NONE : NO_MEMORY;
    for (unsigned k = 0; k < groups && !fault; ++k) {
        group = backwards ? groups - 1 - k : k;
        status_at_start = -1;
        if (waits) fault = run_group(backwards);
        for (unsigned index = 0; index < size && !waits; ++index) {
            thread = backwards ? size - 1 - index : index;
            entry(arguments);
        }
    }
    delete machine;
    machine = nullptr;
    return fault;
}

// Calls a kernel with the values that `arguments` point to.
template <class... Parameters> void apply(void (*kernel)(Parameters...), void** arguments) {
    struct Call {
        Call(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
    };
    Call{kernel, *static_cast<Parameters*>(*arguments++)...};  // braces evaluate in order
}

}  // namespace lw_fibers

#define LW_EMULATED(kernel, subgroup, waits)                                                                     \
    extern "C" __attribute__((visibility("default"))) int lw_run_##kernel(void** arguments, unsigned groups,     \
                                                                          unsigned threads, int backwards) {     \
        const auto entry = [](void** values) { lw_fibers::apply(kernel, values); };                              \
        return lw_fibers::run_grid(entry, arguments, groups, threads, subgroup, waits, backwards);               \
    }
