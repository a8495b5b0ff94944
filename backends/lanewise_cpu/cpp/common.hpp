// What every compiler gets. See support.py for the format.

//- heap: <stdlib.h>
// A local buffer, aligned to a cache line. `data` is null if there is no room. A count in a double cannot wrap.
template <class T>
struct lw_heap {
    void* const block;
    T* const data;
    lw_heap(double count, bool zeroed)
        : block(count < 0x1p47 ? allocate((size_t)count * sizeof(T) + 64, zeroed) : nullptr),
          data(block ? (T*)((char*)block + 64 - (uintptr_t)block % 64) : nullptr) {}
    lw_heap(const lw_heap&) = delete;
    ~lw_heap() { free(block); }
    static void* allocate(size_t bytes, bool zeroed) { return zeroed ? calloc(bytes, 1) : malloc(bytes); }
};

//- unsigned: <type_traits>
// Integers wrap, so their arithmetic is unsigned.
template <class T>
using lw_unsigned =
    typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::remove_cv<T>>::type;

//- mask: <type_traits>
// A lane of a mask has all its bits set or none, and is as wide as the lanes that it goes with.
template <class T>
using lw_signed = std::conditional_t<sizeof(T) == 1, int8_t,
                  std::conditional_t<sizeof(T) == 2, int16_t, std::conditional_t<sizeof(T) == 4, int32_t, int64_t>>>;
template <class T, int N> using lw_mask = lw_vec<lw_signed<T>, N>;

//- lanes: load
template <class T, int N>
LW_INLINE lw_vec<T, N> lw_lanes(const T (&values)[N]) { return lw_load<N>(values); }

//- insert
template <class T, int N, class Value>
LW_INLINE lw_vec<T, N> lw_insert(lw_vec<T, N> a, int64_t k, Value value) {
    a.set(k, (T)value);
    return a;
}

//- abs
template <class T, int N>
LW_INLINE lw_vec<T, N> lw_abs(lw_vec<T, N> a) { return lw_max(a, -a); }

//- fabs: bitcast mask
template <class T, int N>
LW_INLINE lw_vec<T, N> lw_fabs(lw_vec<T, N> a) {
    return lw_bitcast<T>(lw_bitcast<lw_signed<T>>(a) & lw_mask<T, N>(INT64_MAX >> (64 - 8 * sizeof(T))));
}

//- count_ones
// V is an unsigned T, or a register of them. Compilers know this form, and use an instruction where there is one.
template <class T, class V>
inline V lw_count_ones(V v) {
    constexpr T bytes = T(~T(0)) / 255;
    v = V(v - (v >> 1 & T(bytes * 0x55)));
    v = V((v & T(bytes * 0x33)) + (v >> 2 & T(bytes * 0x33)));
    v = V((v + (v >> 4)) & T(bytes * 0x0F));
    return V(V(v * bytes) >> (8 * sizeof(T) - 8));
}

//- isnan
template <class T, int N>
LW_INLINE lw_mask<T, N> lw_isnan(lw_vec<T, N> a) { return a != a; }

//- nan_extreme: select
// Gives NaN if either is.
template <class T, int N>
LW_INLINE lw_vec<T, N> lw_${name}_or_nan(lw_vec<T, N> a, lw_vec<T, N> b) {
    return lw_select(a != a, a, lw_$name(a, b));
}

//- gather: load store
template <class T, class M, int N>
LW_INLINE lw_vec<T, N> lw_gather(const T* base, lw_vec<int64_t, N> offsets, lw_vec<M, N> mask) {
    int64_t at[N];
    M active[N];
    T lanes[N];
    lw_store(at, offsets), lw_store(active, mask);
    for (int k = 0; k < N; ++k) lanes[k] = active[k] ? base[at[k]] : T(0);
    return lw_load<N>(lanes);
}

//- scatter: store
template <class T, class M, int N>
LW_INLINE void lw_scatter(T* base, lw_vec<int64_t, N> offsets, lw_vec<T, N> a, lw_vec<M, N> mask) {
    int64_t at[N];
    M active[N];
    T lanes[N];
    lw_store(at, offsets), lw_store(active, mask), lw_store(lanes, a);
    for (int k = 0; k < N; ++k)
        if (active[k]) base[at[k]] = lanes[k];
}

//- pace: <omp.h>
// Beside a busy process a team stalls at its barrier. After a stall, the caller runs the same shares itself for a while.
static double lw_paused_until = 0, lw_pause = 0;
static bool lw_is_awake = false;  // the first team after a pause has to wake its threads, and is not judged

struct lw_pace {
    int64_t shares;
    int threads;
    double start, worked;

    explicit lw_pace(int64_t count) : shares(count), threads(int(count)), start(omp_get_wtime()), worked(0) {
        #pragma omp critical(lw_pace)
        if (start < lw_paused_until) threads = 1;
    }

    ~lw_pace() {
        const double taken = omp_get_wtime() - start;
        #pragma omp critical(lw_pace)
        {
            if (threads > 1 && lw_is_awake && taken > $stall && worked < taken * $speedup) {
                const double both = lw_pause + taken, doubled = 2 * (start - lw_paused_until < 4 * both ? both : taken);
                lw_pause = doubled < $pause ? doubled : $pause;
                lw_paused_until = start + taken + lw_pause;
            }
            lw_is_awake = threads > 1;
        }
    }
};

// A member's shares. The team may be smaller than was asked for.
struct lw_turns {
    lw_pace& pace;
    int64_t index;
    double start;

    explicit lw_turns(lw_pace& team) : pace(team), index(omp_get_thread_num()), start(omp_get_wtime()) {}
    bool is_left() const { return index < pace.shares; }
    void advance() { index += omp_get_num_threads(); }

    ~lw_turns() {
        const double taken = omp_get_wtime() - start;
        #pragma omp atomic
        pace.worked += taken;
    }
};
