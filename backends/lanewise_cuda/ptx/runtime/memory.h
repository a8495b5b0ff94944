// Checks each access, and gives its place on the host.
//
// A global address is the host's. The top bits of a shared or local address count the variables, so that an access
// cannot stray from one into the next. A generic address has its space in the top byte. See layout.py.

constexpr u32 VARIABLE_SHIFT = 22, SPACE_SHIFT = 56;

static const char* const SPACES[] = {"global", "shared", "local"};
static const char* const USES[] = {"loads", "stores", "updates"};

static inline bool holds(const Region& region, u64 address, u32 size) {
    return address - region.start < region.bytes && address - region.start + size <= region.bytes;
}

// Names the region that is nearest to the address, which is most likely the one that was meant.
[[noreturn]] LW_COLD static void report_access(const Thread& thread, u32 line, Use use, Space space, u64 address,
                                               u32 size, const char* problem) {
    const Launch& launch = *thread.block->launch;
    const Region *regions = space == GLOBAL ? launch.buffers : launch.variables, *nearest = nullptr;
    u64 least = ~0ull;
    for (u32 k = 0; k < (space == GLOBAL ? launch.buffer_count : launch.variable_count); ++k) {
        const u64 start = regions[k].start, end = start + regions[k].bytes;
        const u64 distance = address < start ? start - address : address < end ? 0 : address - end + 1;
        if (regions[k].space == space && distance < least) nearest = regions + k, least = distance;
    }
    if (!nearest) fail(thread, line, "%s %u bytes of %s memory, but there is none", USES[use], size, SPACES[space]);
    fail(thread, line, "%s %u bytes of %s memory %s: at byte %lld of %s, which has %llu", USES[use], size,
         SPACES[space], problem, (long long)(address - nearest->start), nearest->name,
         (unsigned long long)nearest->bytes);
}

static inline void check_alignment(const Thread& thread, u32 line, Use use, Space space, u64 address, u32 size) {
    if (address & (size - 1)) report_access(thread, line, use, space, address, size, "at a misaligned address");
}

static const Region& find_buffer(const Thread& thread, u32 line, Use use, u64 address, u32 size) {
    const Launch& launch = *thread.block->launch;
    const char* problem = "out of bounds";
    for (const Region* buffer = launch.buffers; buffer < launch.buffers + launch.buffer_count; ++buffer) {
        if (!holds(*buffer, address, size)) continue;
        if (use == LOAD || buffer->writable) return *buffer;
        problem = "that is read-only";
    }
    report_access(thread, line, use, GLOBAL, address, size, problem);
}

// Checks an access to global memory that is misaligned or outside its instruction's window.
LW_EXPORT void lw_move_window(Thread& thread, u32 line, Use use, u64 address, u32 size, Window& window) {
    check_alignment(thread, line, use, GLOBAL, address, size);
    const Region& buffer = find_buffer(thread, line, use, address, size);
    window = {buffer.start, buffer.bytes - size + 1};
}

static inline u32 offset_of(const Thread& thread, u32 line, Use use, Space space, u32 address, u32 size) {
    const Launch& launch = *thread.block->launch;
    const u32 index = (address >> VARIABLE_SHIFT) - 1;
    if (index >= launch.variable_count || launch.variables[index].space != space ||
        !holds(launch.variables[index], address, size)) {
        report_access(thread, line, use, space, address, size, "out of bounds");
    }
    check_alignment(thread, line, use, space, address, size);
    return launch.variables[index].offset + (address - launch.variables[index].start);
}

// `stored` points to the bytes of a store, and is otherwise null.
LW_EXPORT void* lw_shared(Thread& thread, u32 line, Use use, u64 address, u32 size, const void* stored) {
    const u32 offset = offset_of(thread, line, use, SHARED, address, size);
    const auto tracker = use == LOAD ? track<LOAD> : use == STORE ? track<STORE> : track<ATOMIC>;
    tracker(thread, line, offset, size, stored, thread.block->time);
    return thread.block->shared + offset;
}

LW_EXPORT void* lw_local(Thread& thread, u32 line, Use use, u64 address, u32 size, const void* stored) {
    const Block& block = *thread.block;
    return block.local + (size_t)thread.index * block.launch->local_bytes +
           offset_of(thread, line, use, LOCAL, address, size);
}

LW_EXPORT void* lw_generic(Thread& thread, u32 line, Use use, u64 address, u32 size, const void* stored) {
    const u64 space = address >> SPACE_SHIFT;
    if (space == SHARED) return lw_shared(thread, line, use, address, size, stored);
    if (space == LOCAL) return lw_local(thread, line, use, address, size, stored);
    check_alignment(thread, line, use, GLOBAL, address, size);
    find_buffer(thread, line, use, address, size);
    return (void*)address;
}

// cp.async. The bytes land only when their thread waits for them, and until then any access to their place is a race.
LW_EXPORT void lw_copy_async(Thread& thread, u32 line, u32 to, u64 from, u32 size, u32 source_size) {
    if (source_size > size) fail(thread, line, "copies %u bytes to a place of %u", source_size, size);
    if (thread.copy_count == thread.copy_room) {
        void* more = realloc(thread.copies, (2 * thread.copy_room + 16) * sizeof(AsyncCopy));
        if (!more) fail(thread, line, "has more copies in flight than there is memory for");
        thread.copies = (AsyncCopy*)more;
        thread.copy_room = 2 * thread.copy_room + 16;
    }
    AsyncCopy copy{{}, offset_of(thread, line, STORE, SHARED, to, size), size, thread.committed_groups, line};
    if (source_size) {
        check_alignment(thread, line, LOAD, GLOBAL, from, size);
        find_buffer(thread, line, LOAD, from, source_size);
        memcpy(copy.bytes, (const void*)from, source_size);
    }
    track<STORE>(thread, line, copy.offset, size, nullptr, IN_FLIGHT);
    thread.copies[thread.copy_count++] = copy;
}

LW_EXPORT void lw_commit_copies(Thread& thread, u32 line) { ++thread.committed_groups; }

// Lands all committed groups but the latest `pending`.
LW_EXPORT void lw_wait_for_copies(Thread& thread, u32 line, u32 pending) {
    Block& block = *thread.block;
    const u32 grain = block.launch->grain;
    u32 landed = 0;
    for (; landed < thread.copy_count && thread.copies[landed].group + pending < thread.committed_groups; ++landed) {
        const AsyncCopy& copy = thread.copies[landed];
        memcpy(block.shared + copy.offset, copy.bytes, copy.size);
        History* histories = block.histories + (copy.offset >> grain);
        for (u32 k = 0; k < copy.size >> grain; ++k) histories[k].store.time = block.time;
    }
    if (landed) memmove(thread.copies, thread.copies + landed, (thread.copy_count -= landed) * sizeof(AsyncCopy));
}
