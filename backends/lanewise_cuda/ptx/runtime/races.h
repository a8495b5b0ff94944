// Finds races on shared memory: two threads access a byte, not both to load it and not both atomically, and no
// barrier stands between them. It relies on each warp running as far as it can before the next has its turn.

constexpr u32 IN_FLIGHT = ~0u;  // the time of an asynchronous copy's store, until its thread has waited for it

// An access as it is made. It holds copies of what the tests need, which the compiler can keep in registers.
struct Access {
    Access(const Thread& thread, u32 line, u32 time)
        : thread(thread), stamp{time, thread.index, line}, barrier_time(thread.block->barrier_time),
          first_lane(thread.index - thread.lane), warp_size(thread.block->launch->warp_size),
          ordered(thread.warp->ordered[thread.lane]) {}

    bool shares_warp(Stamp other) const { return other.thread - first_lane < warp_size; }

    bool follows(Stamp earlier) const {
        if (earlier.time < barrier_time) return true;
        if (earlier.thread == stamp.thread) return earlier.time != IN_FLIGHT;
        return shares_warp(earlier) && earlier.time < ordered[earlier.thread - first_lane];
    }

    void must_follow(const Stamp (&kept)[2], const char* what) const {
        if (kept[0].time < barrier_time) return;
        if (!follows(kept[0])) report(thread, stamp.line, kept[0], what);
        if (!follows(kept[1])) report(thread, stamp.line, kept[1], what);
    }

    // Two stamps stand for any number of accesses that do not race with one another: the last, and one that is not
    // ordered before it, of another warp if there is such a one.
    void join(Stamp (&kept)[2]) const {
        if ((kept[1].time < barrier_time || shares_warp(kept[1])) && !follows(kept[0])) kept[1] = kept[0];
        kept[0] = stamp;
    }

    [[noreturn]] LW_COLD static void report(const Thread& thread, u32 line, Stamp earlier, const char* what) {
        if (earlier.time == IN_FLIGHT) {
            fail(thread, line, "races with the copy that thread %u began at line %u and has not waited for",
                 earlier.thread, earlier.line);
        }
        fail(thread, line, "races with thread %u, which %s that shared memory at line %u", earlier.thread, what,
             earlier.line);
    }

    const Thread& thread;
    const Stamp stamp;
    const u32 barrier_time, first_lane, warp_size;
    const u32* const ordered;
};

// A store passes its bytes: threads may all store the same value, since their order then does not matter.
template <Use use>
static void track(const Thread& thread, u32 line, u32 offset, u32 size, const void* stored, u32 time) {
    const Block& block = *thread.block;
    const u32 grain = block.launch->grain;
    const Access access(thread, line, time);
    History* history = block.histories + (offset >> grain);
    for (u32 at = 0; at < size; at += 1 << grain, ++history) {
        if (access.follows(history->store)) {
            if (use == STORE) history->store = access.stamp;
        } else if (use != STORE || !stored || history->store.time == IN_FLIGHT ||
                   memcmp(block.shared + offset + at, (const char*)stored + at, 1 << grain)) {
            Access::report(thread, line, history->store, "stored to");
        }
        if (use == LOAD) access.join(history->loads);
        else access.must_follow(history->loads, "loaded");
        if (use == ATOMIC) access.join(history->atomics);
        else access.must_follow(history->atomics, "updated");
    }
}

static void order_block(Block& block) { block.barrier_time = ++block.time; }

static void order_lanes(Warp& warp, u32 mask) {
    const u32 now = ++warp.lanes->block->time;
    u32 joined[LANES] = {};
    if (mask != warp.present) {
        LW_EACH_LANE(lane, mask) {
            const u32* own = warp.ordered[lane];
            for (u32 k = 0; k < LANES; ++k) joined[k] = joined[k] > own[k] ? joined[k] : own[k];
        }
    }
    LW_EACH_LANE(lane, mask) joined[lane] = now;
    LW_EACH_LANE(lane, mask) memcpy(warp.ordered[lane], joined, sizeof joined);
}
