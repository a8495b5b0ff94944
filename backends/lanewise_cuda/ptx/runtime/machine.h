// The state of a launch. Translated code calls the functions marked LW_EXPORT, with the line of its instruction.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define LW_EXPORT extern "C" __attribute__((visibility("default")))
#define LW_COLD __attribute__((noinline, cold))

typedef uint32_t u32;
typedef uint64_t u64;
using lw_contexts::Context;

constexpr u32 LANES = 32;
constexpr int STALE = 0xA5;  // what memory holds until it is written, so that no kernel gets by on zeros

enum Space : u32 { GLOBAL, SHARED, LOCAL };
enum Use : u32 { LOAD, STORE, ATOMIC };

struct Thread;
struct Warp;
struct Block;

// A buffer or a variable. This and `Launch` have their counterparts in runtime/__init__.py.
struct Region {
    const char* name;
    u64 start, bytes;
    u32 space, writable;
    u64 offset;  // of a variable, in the memory of its block or thread
};

struct Launch {
    void (*entry)(Thread*, void** arguments);
    void** arguments;
    const Region *buffers, *variables;
    u32 buffer_count, variable_count;
    u32 blocks, threads, warp_size, backwards;
    u32 shared_bytes, local_bytes, stack_bytes;
    u32 grain;  // no access to shared memory is narrower than 2^grain bytes
    u32 windows;
    u32 fault_line;
    char fault[300];
};

// The addresses that one instruction may access without asking again: those of the buffer that it last accessed.
struct Window {
    u64 start, count;
};

// An access to shared memory. Time passes at barriers.
struct Stamp {
    u32 time;
    u32 thread : 10, line : 22;
};

// What a later access to a grain of shared memory may race with.
struct History {
    Stamp store, loads[2], atomics[2];
};

struct AsyncCopy {
    unsigned char bytes[16];
    u32 offset, size, group, line;
};

// An instruction that the threads of a mask execute together. Each has its operands in `words`, and gets its results
// there. The threads meet only if all of this is the same.
struct Meeting {
    void (*operation)(Warp&, u32 mask);
    u32 mask, variant;
};

enum State { UNSTARTED, RUNNING, AT_MEETING, AT_BARRIER, EXITED };

struct Thread {
    u32 index, threads, block_index, blocks, lane, warp_index;  // the special registers, as builder.py lists them
    Window* windows;                                            // where instructions/memory.py expects it
    State state;
    u32 line;  // at which it waits
    Block* block;
    Warp* warp;
    u32* words;
    Meeting meeting;
    AsyncCopy* copies;  // in flight, oldest first
    u32 copy_count, copy_room, committed_groups;
    Context context;
};

struct Warp {
    Thread* lanes;
    u32 present, ready, waiting;  // masks of lanes
    u32 ordered[LANES][LANES];    // a vector clock: [a][b] is the time before which a comes after all that b did
};

struct Block {
    Launch* launch;
    Thread* threads;
    Warp* warps;
    u32 warp_count, turn;
    u32 arrived, barrier_line, votes, last_votes;
    u32 time, barrier_time;
    unsigned char *shared, *local;
    History* histories;
    const lw_contexts::Stacks* stacks;
    Context host, *running;
};

template <class To, class From> static inline To bit_cast(From value) { return __builtin_bit_cast(To, value); }

#define LW_EACH_LANE(lane, mask) \
    for (u32 rest = mask, lane; rest && (lane = __builtin_ctz(rest), true); rest &= rest - 1)

// Ends the launch.
[[noreturn]] LW_COLD static void fail(const Thread& thread, u32 line, const char* format, ...) {
    Block& block = *thread.block;
    Launch& launch = *block.launch;
    const int used = sprintf(launch.fault, "thread %u of block %u ", thread.index, thread.block_index);
    va_list values;
    va_start(values, format);
    vsnprintf(launch.fault + used, sizeof launch.fault - used, format, values);
    va_end(values);
    launch.fault_line = line;
    lw_contexts::switch_to(*block.running, block.host, true);
    abort();
}

LW_EXPORT void lw_trap(Thread& thread, u32 line) { fail(thread, line, "traps"); }
