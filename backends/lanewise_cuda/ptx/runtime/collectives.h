// The instructions that the threads of a warp execute together. A comment on each lists the words in and out.

enum Shuffle : u32 { UP, DOWN, BFLY, IDX };
enum Element : u32 { F16, BF16, TF32, S8, U8 };

LW_EXPORT void lw_warp_barrier(Thread& thread, u32 line, u32 mask) { meet(thread, line, nullptr, {order_lanes, mask}); }

// mode, value, lane, bounds, mask -> value, whether the lane was in bounds
static void shuffle(Warp& warp, u32 mask) {
    u32 offered[LANES];
    LW_EACH_LANE(lane, mask) offered[lane] = warp.lanes[lane].words[1];
    LW_EACH_LANE(lane, mask) {
        u32* words = warp.lanes[lane].words;
        const int self = lane, mode = words[0], step = words[2] % 32, segment = words[3] >> 8 & 31;
        const int first = self & segment, limit = first | (words[3] & 31 & ~segment);
        const int named = mode == UP     ? self - step
                          : mode == DOWN ? self + step
                          : mode == BFLY ? self ^ step
                                         : first | (step & ~segment);
        const bool in_bounds = mode == UP ? named >= limit : named <= limit;
        const int source = in_bounds ? named : self;
        words[0] = mask >> source & 1 ? offered[source] : STALE * 0x01010101u;
        words[1] = in_bounds;
    }
}

LW_EXPORT void lw_shuffle(Thread& thread, u32 line, u32* words) {
    meet(thread, line, words, {shuffle, words[4], words[0]});
}

// vote, mask -> the lanes that voted, all that took part
static void ballot(Warp& warp, u32 mask) {
    u32 votes = 0;
    LW_EACH_LANE(lane, mask) votes |= warp.lanes[lane].words[0] << lane;
    LW_EACH_LANE(lane, mask) {
        warp.lanes[lane].words[0] = votes;
        warp.lanes[lane].words[1] = mask;
    }
}

LW_EXPORT void lw_ballot(Thread& thread, u32 line, u32* words) { meet(thread, line, words, {ballot, words[1]}); }

// With `.aligned`, all 32 threads must execute the very same instruction.
static void meet_aligned(Thread& thread, u32 line, u32* words, void (*operation)(Warp&, u32)) {
    if (~thread.warp->present) fail(thread, line, "is in a warp of fewer than 32 threads");
    meet(thread, line, words, {operation, ~0u, line});
}

// matrices, whether transposed, a row's address -> two elements of each matrix
static void load_matrices(Warp& warp, u32) {
    const u32 count = warp.lanes->words[0], transposed = warp.lanes->words[1];
    uint16_t rows[LANES][8];
    for (u32 lane = 0; lane < 8 * count; ++lane) {
        Thread& thread = warp.lanes[lane];
        memcpy(rows[lane], lw_shared(thread, thread.line, LOAD, thread.words[2], 16, nullptr), 16);
    }
    for (u32 lane = 0; lane < LANES; ++lane) {
        const u32 major = lane / 4, minor = lane % 4 * 2;
        for (u32 k = 0; k < count; ++k) {
            const auto at = [&](u32 along) -> u32 {
                return transposed ? rows[8 * k + along][major] : rows[8 * k + major][along];
            };
            warp.lanes[lane].words[k] = at(minor) | at(minor + 1) << 16;
        }
    }
}

LW_EXPORT void lw_load_matrices(Thread& thread, u32 line, u32* words) {
    meet_aligned(thread, line, words, load_matrices);
}

static inline double element(Element type, u32 word, u32 index) {
    switch (type) {
        case F16: return lw_widen_f16(word >> 16 * index);
        case BF16: return bit_cast<float>(word >> 16 * index << 16);
        case TF32: return bit_cast<float>(word >> 13 << 13);
        case S8: return int8_t(word >> 8 * index);
        default: return uint8_t(word >> 8 * index);
    }
}

// A's type, B's type, B's registers, whether it saturates, A, B, C -> D
//
// The shapes m16n8k* share one layout. Four neighbouring lanes hold a row of A, C or D, or a column of B. A register
// of each of the four holds consecutive elements along the depth, and A's registers alternate between two rows that
// are 8 apart. A double holds every product exactly, and every sum of integers.
static void multiply_matrices(Warp& warp, u32) {
    const u32* heading = warp.lanes->words;
    const Element a_type = Element(heading[0]), b_type = Element(heading[1]);
    const u32 registers = heading[2], saturates = heading[3], packed = a_type == TF32 ? 1 : a_type < TF32 ? 2 : 4;
    const bool is_integer = packed == 4;
    double a[16][32], b[32][8], d[16][8];
    for (u32 lane = 0; lane < LANES; ++lane) {
        const u32 *a_words = warp.lanes[lane].words + 4, *b_words = a_words + 2 * registers,
                  *c_words = b_words + registers;
        const u32 row = lane / 4, place = lane % 4;
        for (u32 r = 0; r < registers; ++r) {
            for (u32 e = 0; e < packed; ++e) {
                const u32 depth = (4 * r + place) * packed + e;
                a[row][depth] = element(a_type, a_words[2 * r], e);
                a[row + 8][depth] = element(a_type, a_words[2 * r + 1], e);
                b[depth][row] = element(b_type, b_words[r], e);
            }
        }
        for (u32 r = 0; r < 4; ++r) {
            d[row + r / 2 * 8][2 * place + r % 2] =
                is_integer ? (double)int32_t(c_words[r]) : (double)bit_cast<float>(c_words[r]);
        }
    }
    for (u32 depth = 0; depth < 4 * registers * packed; ++depth) {
        for (u32 row = 0; row < 16; ++row) {
            for (u32 column = 0; column < 8; ++column) d[row][column] += a[row][depth] * b[depth][column];
        }
    }
    for (u32 lane = 0; lane < LANES; ++lane) {
        for (u32 r = 0; r < 4; ++r) {
            double sum = d[lane / 4 + r / 2 * 8][lane % 4 * 2 + r % 2];
            if (saturates) sum = sum < INT32_MIN ? INT32_MIN : sum > INT32_MAX ? INT32_MAX : sum;
            warp.lanes[lane].words[r] = is_integer ? u32(int64_t(sum)) : bit_cast<u32>(float(sum));
        }
    }
}

LW_EXPORT void lw_multiply_matrices(Thread& thread, u32 line, u32* words) {
    meet_aligned(thread, line, words, multiply_matrices);
}
