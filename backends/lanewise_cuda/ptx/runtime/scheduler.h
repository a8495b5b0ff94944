// Runs the blocks one after another. Each thread is a fiber that runs until it must wait, and a warp keeps its turn
// while any of its threads can go on.

static inline Thread* next_thread(Block& block) {
    const bool backwards = block.launch->backwards;
    for (; block.turn < block.warp_count; ++block.turn) {
        Warp& warp = block.warps[backwards ? block.warp_count - 1 - block.turn : block.turn];
        if (!warp.ready) continue;
        const u32 lane = backwards ? LANES - 1 - __builtin_clz(warp.ready) : __builtin_ctz(warp.ready);
        warp.ready &= ~(1u << lane);
        return warp.lanes + lane;
    }
    return nullptr;
}

static void run_threads(void* first);

// Leaves the running fiber for a thread's, or for the host's if there is none.
static inline void resume(Block& block, Thread* next, bool for_good = false) {
    Context &from = *block.running, &to = next ? next->context : block.host;
    if (next && next->state == UNSTARTED) block.stacks->prepare(to, next->index, run_threads, next);
    block.running = &to;
    if (&from != &to) lw_contexts::switch_to(from, to, for_good);
}

static inline void wait(Thread& thread, State state, u32 line) {
    thread.state = state;
    thread.line = line;
    resume(*thread.block, next_thread(*thread.block));
}

// A thread that exits leaves its stack to the next, so a kernel that never waits never switches.
static void run_threads(void* first) {
    Thread* thread = (Thread*)first;
    Block& block = *thread->block;
    for (;;) {
        thread->state = RUNNING;
        block.launch->entry(thread, block.launch->arguments);
        thread->state = EXITED;
        if (thread->copy_count) {
            lw_commit_copies(*thread, 0);
            lw_wait_for_copies(*thread, 0, 0);
        }
        thread = next_thread(block);
        if (!thread || thread->state != UNSTARTED) resume(block, thread, true);
        thread->context.stack = block.running->stack;
        thread->context.stack_bytes = block.running->stack_bytes;
        block.running = &thread->context;
    }
}

// bar.sync and bar.red. Gives the number of threads that voted.
LW_EXPORT u32 lw_barrier(Thread& thread, u32 line, u32 vote) {
    Block& block = *thread.block;
    if (block.arrived && block.barrier_line != line) {
        fail(thread, line, "reaches this barrier while others wait at that of line %u", block.barrier_line);
    }
    block.barrier_line = line;
    block.votes += vote;
    if (++block.arrived == thread.threads) {
        block.last_votes = block.votes;
        block.arrived = block.votes = block.turn = 0;
        for (u32 k = 0; k < block.warp_count; ++k) block.warps[k].ready = block.warps[k].present;
        order_block(block);
    }
    wait(thread, AT_BARRIER, line);
    return block.last_votes;
}

// The lanes of the thread's mask that have not come to its meeting.
static inline u32 absent_from(const Thread& thread) {
    const Meeting& own = thread.meeting;
    if (const u32 absent = own.mask & ~thread.warp->waiting) return absent;
    LW_EACH_LANE(lane, own.mask) {
        const Meeting& other = thread.warp->lanes[lane].meeting;
        if (other.operation != own.operation || other.mask != own.mask || other.variant != own.variant) {
            return 1u << lane;
        }
    }
    return 0;
}

// The last thread to arrive does the work of all.
static void meet(Thread& thread, u32 line, u32* words, Meeting meeting) {
    Warp& warp = *thread.warp;
    if (!(meeting.mask >> thread.lane & 1)) fail(thread, line, "is not in its own mask, %#x", meeting.mask);
    meeting.mask &= warp.present;
    thread.meeting = meeting;
    thread.words = words;
    thread.line = line;
    warp.waiting |= 1u << thread.lane;
    if (!absent_from(thread)) {
        meeting.operation(warp, meeting.mask);
        warp.waiting &= ~meeting.mask;
        warp.ready |= meeting.mask;
    }
    wait(thread, AT_MEETING, line);
}

// No thread can go on. Says who waits for whom, unless all have exited.
static void check_all_exited(Block& block) {
    Launch& launch = *block.launch;
    const Thread *waiting = nullptr, *absent = nullptr;
    for (const Thread* thread = block.threads; thread < block.threads + launch.threads; ++thread) {
        if (thread->state == AT_MEETING) {
            waiting = thread;
            absent = thread->warp->lanes + __builtin_ctz(absent_from(*thread));
            break;
        }
        (thread->state == AT_BARRIER ? waiting : absent) = thread;
    }
    if (!waiting) return;
    const int used = sprintf(launch.fault, "thread %u of block %u waits for thread %u, which ", waiting->index,
                             waiting->block_index, absent->index);
    sprintf(launch.fault + used, absent->state == EXITED ? "has exited" : "waits at line %u", absent->line);
    launch.fault_line = waiting->line;
}

static void run_block(Block& block, u32 index) {
    const Launch& launch = *block.launch;
    memset(block.shared, STALE, launch.shared_bytes);
    memset(block.local, STALE, (size_t)launch.threads * launch.local_bytes);
    for (u32 k = 0; k < launch.threads; ++k) {
        block.threads[k].block_index = index;
        block.threads[k].state = UNSTARTED;
    }
    for (u32 k = 0; k < block.warp_count; ++k) block.warps[k].ready = block.warps[k].present;
    block.turn = 0;
    block.running = &block.host;
    order_block(block);
    resume(block, next_thread(block));
    if (!launch.fault[0]) check_all_exited(block);
}

static void place_threads(Block& block, Window* windows) {
    const Launch& launch = *block.launch;
    for (u32 k = 0; k < launch.threads; ++k) {
        Thread& thread = block.threads[k];
        thread = {k, launch.threads, 0, launch.blocks, k % launch.warp_size, k / launch.warp_size, windows};
        thread.block = &block;
        thread.warp = block.warps + thread.warp_index;
        thread.warp->lanes = &thread - thread.lane;
        thread.warp->present |= 1u << thread.lane;
    }
}

template <class T> struct Zeroed {
    explicit Zeroed(size_t count) : items((T*)calloc(count + 1, sizeof(T))) {}
    ~Zeroed() { free(items); }
    T* const items;
};

// Leaves a message in `launch.fault` if it cannot finish.
LW_EXPORT void lw_launch(Launch& launch) {
    static thread_local lw_contexts::Stacks stacks;  // kept, since touching new pages takes longer than a short launch
    const u32 warp_count = (launch.threads + launch.warp_size - 1) / launch.warp_size;
    const Zeroed<Thread> threads(launch.threads);
    const Zeroed<Warp> warps(warp_count);
    const Zeroed<unsigned char> shared(launch.shared_bytes), local((size_t)launch.threads * launch.local_bytes);
    const Zeroed<History> histories(launch.shared_bytes >> launch.grain);
    const Zeroed<Window> windows(launch.windows);
    if (!(threads.items && warps.items && shared.items && local.items && histories.items && windows.items &&
          stacks.reserve(launch.threads, launch.stack_bytes))) {
        strcpy(launch.fault, "there is no memory for its threads");
        return;
    }
    Block block{&launch, threads.items, warps.items, warp_count};
    block.shared = shared.items;
    block.local = local.items;
    block.histories = histories.items;
    block.stacks = &stacks;
    place_threads(block, windows.items);
    for (u32 k = 0; k < launch.blocks && !launch.fault[0]; ++k) {
        run_block(block, launch.backwards ? launch.blocks - 1 - k : k);
    }
    for (u32 k = 0; k < launch.threads; ++k) free(block.threads[k].copies);
}
