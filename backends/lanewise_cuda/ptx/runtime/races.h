// Finds races on shared memory: two threads access a byte, not both to load it and not both atomically, and no
// barrier stands between them. It relies on each warp running as far as it can before the next has its turn.

constexpr u32 IN_FLIGHT = ~0u;  // the time of an asynchronous copy's store, until its thread has waited for it

static inline bool precedes(Stamp earlier, const Thread& thread) {
    const Block& block = *thread.block;
    if (earlier.time < block.barrier_time) return true;
    if (earlier.thread == thread.index) return earlier.time != IN_FLIGHT;
    const Thread& other = block.threads[earlier.thread];
    return other.warp == thread.warp && earlier.time < thread.warp->ordered[thread.lane][other.lane];
}

[[noreturn]] LW_COLD static void report_race(const Thread& thread, u32 line, Stamp earlier, const char* what) {
    if (earlier.time == IN_FLIGHT) {
        const char* text = "races on shared memory with the copy that thread %u began at line %u and has not waited for";
        fail(thread, line, text, earlier.thread, earlier.line);
    }
    fail(thread, line, "races on shared memory with thread %u, which %s it at line %u", earlier.thread, what, earlier.line);
}

static inline void must_follow(Stamp earlier, const Thread& thread, u32 line, const char* what) {
    if (!precedes(earlier, thread)) report_race(thread, line, earlier, what);
}

// Two stamps stand for any number of accesses that do not race with one another: the last, and one that is not
// ordered before it, of another warp if there is such a one.
static inline void remember(Stamp (&kept)[2], Stamp now, const Thread& thread) {
    const Block& block = *thread.block;
    if (!precedes(kept[0], thread) && (kept[1].time < block.barrier_time || block.threads[kept[1].thread].warp == thread.warp)) {
        kept[1] = kept[0];
    }
    kept[0] = now;
}

// A store passes its bytes: threads may all store the same value, since their order then does not matter.
static inline void track(Thread& thread, u32 line, Use use, u32 offset, u32 size, const void* stored, u32 time) {
    Block& block = *thread.block;
    const u32 grain = block.launch->grain;
    const Stamp now{time, thread.index, line};
    for (u32 at = 0; at < size; at += 1 << grain) {
        History& history = block.histories[(offset + at) >> grain];
        const bool follows = precedes(history.store, thread);
        if (!follows) {
            const bool repeats = stored && history.store.time != IN_FLIGHT &&
                                 !memcmp(block.shared + offset + at, (const char*)stored + at, 1 << grain);
            if (!repeats) report_race(thread, line, history.store, "stored to");
        }
        for (int k = 0; k < 2; ++k) {
            if (use != LOAD) must_follow(history.loads[k], thread, line, "loaded");
            if (use != ATOMIC) must_follow(history.atomics[k], thread, line, "updated");
        }
        if (use != STORE) remember(use == LOAD ? history.loads : history.atomics, now, thread);
        else if (follows) history.store = now;
    }
}

static void order_block(Block& block) { block.barrier_time = ++block.time; }

static void order_lanes(Warp& warp, u32 mask) {
    const u32 now = ++warp.lanes->block->time;
    u32 joined[LANES] = {};
    if (mask != warp.present) {
        LW_EACH_LANE(lane, mask) {
            for (u32 k = 0; k < LANES; ++k) joined[k] = joined[k] > warp.ordered[lane][k] ? joined[k] : warp.ordered[lane][k];
        }
    }
    LW_EACH_LANE(lane, mask) joined[lane] = now;
    LW_EACH_LANE(lane, mask) memcpy(warp.ordered[lane], joined, sizeof joined);
}
