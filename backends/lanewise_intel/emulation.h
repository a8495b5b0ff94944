// What the generated source uses of OpenCL C and of Intel's extensions, on fibers. Math is the C library's.
//
// A message that breaks a rule of the hardware moves nothing, and leaves the rule's text for the caller.
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef _Float16 half;

template <class T, int N> struct lw_vector {
    T parts[N];
    T& operator[](long at) { return parts[at]; }
    T operator[](long at) const { return parts[at]; }
};
#define LW_AS(type) \
    template <class T> static inline type as_##type(T value) { return __builtin_bit_cast(type, value); }
#define LW_VECTOR(type, n) \
    typedef lw_vector<type, n> type##n; \
    LW_AS(type##n)
#define LW_TYPE(type) LW_AS(type) LW_VECTOR(type, 2) LW_VECTOR(type, 4) LW_VECTOR(type, 8) LW_VECTOR(type, 16)
LW_TYPE(char) LW_TYPE(uchar) LW_TYPE(short) LW_TYPE(ushort) LW_TYPE(int) LW_TYPE(uint) LW_TYPE(long) LW_TYPE(ulong)
LW_TYPE(float) LW_TYPE(double) LW_AS(half)

#define __kernel
#define __global
#define __local static thread_local
#define restrict __restrict__
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")

#define get_group_id(axis) lw_fibers::group
#define get_sub_group_id() (lw_fibers::thread / lw_fibers::subgroup_size)
#define get_sub_group_local_id() (lw_fibers::thread % lw_fibers::subgroup_size)
#define sub_group_barrier(fences) lw_fibers::subgroup_barrier()
#define work_group_any(word) lw_fibers::is_set((const int32_t*)&word)
#define intel_sub_group_shuffle lw_fibers::shuffle
static inline void barrier(int) { lw_fibers::barrier(); }
enum { CLK_LOCAL_MEM_FENCE = 1, CLK_GLOBAL_MEM_FENCE = 2 };

// Only one fiber runs at a time. OpenCL has one name for 32 bits and another for 64.
#define LW_ATOMIC(narrow, wide, result)                                                                         \
    template <class T> static void narrow(T* at, T b) { static_assert(sizeof b == 4); T a = *at; *at = result; } \
    template <class T> static void wide(T* at, T b) { static_assert(sizeof b == 8); T a = *at; *at = result; }
LW_ATOMIC(atomic_add, atom_add, (ulong)a + (ulong)b)
LW_ATOMIC(atomic_min, atom_min, a < b ? a : b) LW_ATOMIC(atomic_max, atom_max, a > b ? a : b)
LW_ATOMIC(atomic_and, atom_and, a & b) LW_ATOMIC(atomic_or, atom_or, a | b) LW_ATOMIC(atomic_xor, atom_xor, a ^ b)

// OpenCL overloads the names that C has for a double.
#define LW_MATH(name)                                                            \
    template <class... Rest> static inline float name(float a, Rest... rest) {   \
        return __builtin_##name##f(a, rest...);                                  \
    }                                                                            \
    template <class... Rest> static inline double name(double a, Rest... rest) { \
        return __builtin_##name(a, rest...);                                     \
    }
LW_MATH(exp) LW_MATH(exp2) LW_MATH(log) LW_MATH(log2) LW_MATH(sin) LW_MATH(cos) LW_MATH(tanh) LW_MATH(erf)
LW_MATH(expm1) LW_MATH(log10) LW_MATH(log1p) LW_MATH(asin) LW_MATH(acos) LW_MATH(hypot) LW_MATH(cbrt)
LW_MATH(sinh) LW_MATH(cosh) LW_MATH(asinh) LW_MATH(acosh)
LW_MATH(floor) LW_MATH(ceil) LW_MATH(rint) LW_MATH(fabs) LW_MATH(sqrt) LW_MATH(pow) LW_MATH(fma)
template <class T> static inline T popcount(T a) { return __builtin_popcountll(a); }
template <class T> static inline T rsqrt(T a) { return 1 / sqrt((double)a); }
template <class T> static inline T sincos(T a, T* cosine) { return *cosine = cos(a), sin(a); }
static inline float convert_float(half a) { return a; }
static inline half convert_half_rte(float a) { return a; }
static inline uint8 upsample(ushort8 high, ushort8 low) {
    uint8 words;
    for (int k = 0; k < 8; ++k) words[k] = (uint)high[k] << 16 | low[k];
    return words;
}

static thread_local const char* lw_broken;
static inline bool lw_holds(bool condition, const char* rule) {
    if (!condition && !lw_broken) lw_broken = rule;
    return condition;
}
// The first rule that was broken since the last call, or null.
extern "C" __attribute__((visibility("default"))) const char* lw_broken_rule() {
    const char* rule = lw_broken;
    lw_broken = nullptr;
    return rule;
}

// Every lane of the sub-group shows a value, and gets all of them. Two boards let a lane run one exchange ahead.
// A lane that never comes is the scheduler's to report.
template <class T> static const T* lw_exchange(const T& own) {
    static thread_local T boards[2][lw_fibers::MOST_THREADS];
    T* board = boards[lw_fibers::machine->fibers[lw_fibers::thread].exchanges++ % 2];
    board[lw_fibers::thread] = own;
    lw_fibers::subgroup_barrier();
    return board + (lw_fibers::thread - get_sub_group_local_id());
}

template <class T> static bool lw_is_shared(const T& own) {
    const bool is_full = (get_sub_group_id() + 1) * lw_fibers::subgroup_size <= lw_fibers::threads;
    const bool is_same = !memcmp(lw_exchange(own), &own, sizeof own);
    return lw_holds(is_full, "a message needs a full sub-group") &
           lw_holds(is_same, "all lanes of a message must pass one address");
}

template <class T, int N> static lw_vector<T, N> lw_block_read(const T* first) {
    lw_vector<T, N> value = {};
    if (lw_is_shared(first) & lw_holds((uintptr_t)first % 4 == 0, "a block read must be 4-byte aligned")) {
        for (int k = 0; k < N; ++k) value[k] = first[k * lw_fibers::subgroup_size + get_sub_group_local_id()];
    }
    return value;
}

template <class T, int N> static void lw_block_write(T* first, lw_vector<T, N> value) {
    if (lw_is_shared(first) & lw_holds((uintptr_t)first % 16 == 0, "a block write must be 16-byte aligned")) {
        for (int k = 0; k < N; ++k) first[k * lw_fibers::subgroup_size + get_sub_group_local_id()] = value[k];
    }
}

// Templates, so that a build pays only for those that it uses.
#define LW_BLOCK(type, suffix, n)                                                                                 \
    template <int N = n> static auto intel_sub_group_block_read##suffix##n(const type* first) {                   \
        return lw_block_read<type, N>(first);                                                                     \
    }                                                                                                             \
    template <int N = n> static void intel_sub_group_block_write##suffix##n(type* first, lw_vector<type, N> value) { \
        lw_block_write(first, value);                                                                             \
    }
#define LW_BLOCKS(type, suffix) LW_BLOCK(type, suffix, 2) LW_BLOCK(type, suffix, 4) LW_BLOCK(type, suffix, 8)
LW_BLOCKS(uchar, _uc) LW_BLOCK(uchar, _uc, 16) LW_BLOCKS(ushort, _us) LW_BLOCKS(uint, ) LW_BLOCKS(ulong, _ul)

// A rectangle of units of type T. The built-ins pass its extents less one.
template <class T> struct lw_surface {
    long base, width, height, pitch, x, y;

    lw_surface(long base, int last_byte, int last_row, int pitch_less_one, int2 at)
        : base(base), width(last_byte + 1L), height(last_row + 1L), pitch(pitch_less_one + 1L), x(at[0]), y(at[1]) {
        const long largest = 1 << 24;
        const bool is_valid =
            lw_is_shared(lw_vector<long, 6>{base, width, height, pitch, x, y}) &
            lw_holds(lw_fibers::subgroup_size == 16, "a 2D read needs 16 lanes") &
            lw_holds(base % 64 == 0, "a surface must be 64-byte aligned") &
            lw_holds(width >= 64 && width <= largest && width % 4 == 0, "a width must be 64 to 2^24 bytes, in words") &
            lw_holds(pitch % 16 == 0 && pitch >= width, "a pitch must be a multiple of 16 bytes that holds the width") &
            lw_holds(height >= 1 && height <= largest, "a height must be 1 to 2^24") &
            lw_holds(x * sizeof(T) % 4 == 0, "a 2D read must start at a multiple of 4 bytes");
        if (!is_valid) this->height = 0;
    }

    T operator()(long row, long column) const {
        row += y, column += x;
        const bool is_inside = row >= 0 && row < height && column >= 0 && column < width / (long)sizeof(T);
        return is_inside ? ((const T*)(base + row * pitch))[column] : 0;
    }
};

#define LW_READ_2D(Vector, name, Unit, part)                                                                  \
    inline Vector __builtin_IB_subgroup_block_read_flat_##name(long base, int w, int h, int p, int2 start) { \
        const lw_surface<Unit> at(base, w, h, p, start);                                                      \
        const long lane = get_sub_group_local_id();                                                           \
        Vector value;                                                                                         \
        for (unsigned k = 0; k < sizeof value / sizeof value[0]; ++k) value[k] = part;                        \
        return value;                                                                                         \
    }
LW_READ_2D(ushort16, u16_m8k16v2, ushort, at(k % 8, k / 8 * 16 + lane))
LW_READ_2D(uint8, transform_u16_k16, ushort, (uint)at(2 * k + 1, lane) << 16 | at(2 * k, lane))
LW_READ_2D(uint8, transpose_u32_k8, uint, at(lane, k))

static inline float lw_widen_f16(ushort bits) { return as_half(bits); }
static inline float lw_widen_bf16(ushort bits) { return as_float((uint)bits << 16); }

// Part m of `left` is row m, its 16 terms spread over the lanes in order: one each in a short, two in an int.
// `right` is this lane's column, two terms to a word, the earlier in the low half.
template <float (*widen)(ushort), class T> static float8 lw_dpas(lw_vector<T, 8> left, int8 right, float8 sums) {
    constexpr int each = sizeof(T) / 2;
    const lw_vector<T, 8>* lefts = lw_exchange(left);
    if (!lw_holds(lw_fibers::subgroup_size * each == 16, "the operands of DPAS must suit the sub-group")) return sums;
    for (int k = 0; k < 16; ++k) {
        const float factor = widen(right[k / 2] >> k % 2 * 16);
        for (int m = 0; m < 8; ++m) sums[m] = fma(widen(lefts[k / each][m] >> k % each * 16), factor, sums[m]);
    }
    return sums;
}
#define intel_sub_group_f16_f16_matrix_mad_k16 lw_dpas<lw_widen_f16>
#define intel_sub_group_bf16_bf16_matrix_mad_k16 lw_dpas<lw_widen_bf16>
