// Vectors on GNU vector extensions, with x86 intrinsics where those have no operator. See support.py for the format.

//- vector
#define LW_INLINE inline __attribute__((always_inline))

#if defined(__AVX512BW__)
constexpr int lw_register_bytes = 64;
#elif defined(__AVX2__)
constexpr int lw_register_bytes = 32;
#else
constexpr int lw_register_bytes = 16;
#endif

template <class T, int N> constexpr bool lw_is_split = N * sizeof(T) > lw_register_bytes;
template <class T, int N> struct lw_register { typedef T type __attribute__((vector_size(N * sizeof(T)))); };
template <class T, int N> using lw_raw = typename lw_register<T, N>::type;

// N lanes of T: one register, or else two halves.
template <class T, int N, bool = lw_is_split<T, N>>
struct lw_vec {
    lw_raw<T, N> raw;
    LW_INLINE lw_vec(lw_raw<T, N> lanes) : raw(lanes) {}
    LW_INLINE explicit lw_vec(T all) : raw(all - lw_raw<T, N>{}) {}
    // Of a copy: gcc keeps whatever is subscripted in memory, for all of its life.
    LW_INLINE T operator[](int64_t k) const { const lw_raw<T, N> copy = raw; return copy[k]; }
    LW_INLINE void set(int64_t k, T value) { raw[k] = value; }
};

template <class T, int N>
struct lw_vec<T, N, true> {
    lw_vec<T, N / 2> low, high;
    LW_INLINE lw_vec(lw_vec<T, N / 2> first, lw_vec<T, N / 2> second) : low(first), high(second) {}
    LW_INLINE explicit lw_vec(T all) : low(all), high(all) {}
    LW_INLINE T operator[](int64_t k) const { return k < N / 2 ? low[k] : high[k - N / 2]; }
    LW_INLINE void set(int64_t k, T value) { k < N / 2 ? low.set(k, value) : high.set(k - N / 2, value); }
};

//- load
template <int N, class T>
LW_INLINE lw_vec<T, N> lw_load(const T* from) {
    if constexpr (lw_is_split<T, N>) {
        return {lw_load<N / 2>(from), lw_load<N / 2>(from + N / 2)};
    } else {
        lw_raw<T, N> raw;
        memcpy(&raw, from, sizeof raw);
        return raw;
    }
}

//- load_as: load cast
// Loads narrow lanes a register's worth at a time, straight into wider ones.
template <class To, int N, class T>
LW_INLINE lw_vec<To, N> lw_load_as(const T* from) {
    if constexpr (lw_is_split<To, N>) return {lw_load_as<To, N / 2>(from), lw_load_as<To, N / 2>(from + N / 2)};
    else return lw_cast<To>(lw_load<N>(from));
}

//- store
template <class T, int N>
LW_INLINE void lw_store(T* to, lw_vec<T, N> a) {
    if constexpr (lw_is_split<T, N>) {
        lw_store(to, a.low);
        lw_store(to + N / 2, a.high);
    } else {
        const lw_raw<T, N> raw = a.raw;
        memcpy(to, &raw, sizeof raw);
    }
}

//- stream: store <immintrin.h>
// Stores past the cache, to an address that is aligned to the vector.
template <class T, int N>
LW_INLINE void lw_stream(T* to, lw_vec<T, N> a) {
    if constexpr (lw_is_split<T, N>) lw_stream(to, a.low), lw_stream(to + N / 2, a.high);
#if defined(__AVX512BW__)
    else if constexpr (sizeof a == 64) _mm512_stream_si512((__m512i*)to, (__m512i)a.raw);
#endif
#if defined(__AVX2__)
    else if constexpr (sizeof a == 32) _mm256_stream_si256((__m256i*)to, (__m256i)a.raw);
#endif
#if defined(__SSE2__)
    else if constexpr (sizeof a == 16) _mm_stream_si128((__m128i*)to, (__m128i)a.raw);
#endif
    else lw_store(to, a);
}

//- fence: <immintrin.h>
inline void lw_fence() {
#if defined(__SSE2__)
    _mm_sfence();
#endif
}

//- copy_where: store
template <class T, class M, int N>
__attribute__((noinline)) void lw_copy_where(T* to, const T* from, lw_vec<M, N> mask) {
    for (int k = 0; k < N; ++k)
        if (mask[k]) to[k] = from[k];
}

//- load_where: load copy_where <immintrin.h>
template <class T, class M, int N>
LW_INLINE lw_vec<T, N> lw_load_where(const T* from, lw_vec<M, N> mask) {
    if constexpr (lw_is_split<T, N>) return {lw_load_where(from, mask.low), lw_load_where(from + N / 2, mask.high)};
#if defined(__AVX512BW__)
    else if constexpr (sizeof mask == 64)
        return (lw_raw<T, N>)_mm512_maskz_loadu_epi8(_mm512_movepi8_mask((__m512i)mask.raw), from);
#endif
#if defined(__AVX2__)
    else if constexpr (sizeof mask == 32 && sizeof(T) >= 4)
        return (lw_raw<T, N>)_mm256_maskload_epi32((const int*)from, (__m256i)mask.raw);
#endif
    else {
        T lanes[N] = {};
        lw_copy_where(lanes, from, mask);
        return lw_load<N>(lanes);
    }
}

//- store_where: store copy_where <immintrin.h>
template <class T, class M, int N>
LW_INLINE void lw_store_where(T* to, lw_vec<T, N> a, lw_vec<M, N> mask) {
    if constexpr (lw_is_split<T, N>) lw_store_where(to, a.low, mask.low), lw_store_where(to + N / 2, a.high, mask.high);
#if defined(__AVX512BW__)
    else if constexpr (sizeof a == 64)
        _mm512_mask_storeu_epi8(to, _mm512_movepi8_mask((__m512i)mask.raw), (__m512i)a.raw);
#endif
#if defined(__AVX2__)
    else if constexpr (sizeof a == 32 && sizeof(T) >= 4)
        _mm256_maskstore_epi32((int*)to, (__m256i)mask.raw, (__m256i)a.raw);
#endif
    else {
        T lanes[N];
        lw_store(lanes, a);
        lw_copy_where(to, lanes, mask);
    }
}

//- wrapping: unsigned
template <class T, int N>
LW_INLINE auto lw_wrapping(lw_vec<T, N> a) { return (lw_raw<lw_unsigned<T>, N>)a.raw; }

//- wrapping_operator: wrapping
template <class T, int N>
LW_INLINE lw_vec<T, N> operator$op(lw_vec<T, N> a, lw_vec<T, N> b) {
    if constexpr (lw_is_split<T, N>) return {a.low $op b.low, a.high $op b.high};
    else return (lw_raw<T, N>)(lw_wrapping(a) $op lw_wrapping(b));
}

//- operator
template <class T, int N>
LW_INLINE lw_vec<T, N> operator$op(lw_vec<T, N> a, lw_vec<T, N> b) {
    if constexpr (lw_is_split<T, N>) return {a.low $op b.low, a.high $op b.high};
    else return a.raw $op b.raw;
}

//- prefix_operator: wrapping
template <class T, int N>
LW_INLINE lw_vec<T, N> operator$op(lw_vec<T, N> a) {
    if constexpr (lw_is_split<T, N>) return {${op}a.low, ${op}a.high};
    else return (lw_raw<T, N>)${op}lw_wrapping(a);
}

//- comparison: mask
template <class T, int N>
LW_INLINE lw_mask<T, N> operator$op(lw_vec<T, N> a, lw_vec<T, N> b) {
    if constexpr (lw_is_split<T, N>) return {a.low $op b.low, a.high $op b.high};
    else return (decltype(lw_mask<T, N>::raw))(a.raw $op b.raw);
}

//- select
template <class T, class M, int N>
LW_INLINE lw_vec<T, N> lw_select(lw_vec<M, N> mask, lw_vec<T, N> a, lw_vec<T, N> b) {
    if constexpr (lw_is_split<T, N>) return {lw_select(mask.low, a.low, b.low), lw_select(mask.high, a.high, b.high)};
    else return mask.raw < 0 ? a.raw : b.raw;
}

//- extreme
// Gives b if either is NaN.
template <class T, int N>
LW_INLINE lw_vec<T, N> lw_$name(lw_vec<T, N> a, lw_vec<T, N> b) {
    if constexpr (lw_is_split<T, N>) return {lw_$name(a.low, b.low), lw_$name(a.high, b.high)};
    else return a.raw $op b.raw ? a.raw : b.raw;
}

//- any: <immintrin.h>
template <class M, int N>
LW_INLINE bool lw_any(lw_vec<M, N> mask) {
    if constexpr (lw_is_split<M, N>) return lw_any(mask.low | mask.high);
#if defined(__AVX512BW__)
    else if constexpr (sizeof mask == 64) return _mm512_movepi8_mask((__m512i)mask.raw);
#endif
#if defined(__AVX2__)
    else if constexpr (sizeof mask == 32) return _mm256_movemask_epi8((__m256i)mask.raw);
#endif
    else {
        uint64_t words[2] = {};
        memcpy(words, &mask.raw, sizeof mask);
        return words[0] | words[1];
    }
}

//- function
template <class T, int N, class... More>
LW_INLINE lw_vec<T, N> lw_$name(lw_vec<T, N> a, More... more) {
    if constexpr (lw_is_split<T, N>) {
        return {lw_$name(a.low, more.low...), lw_$name(a.high, more.high...)};
    } else {
        for (int k = 0; k < N; ++k) a.set(k, $name(a[k], more[k]...));
        return a;
    }
}

//- popcount: count_ones
template <class T, int N>
LW_INLINE lw_vec<T, N> lw_popcount(lw_vec<T, N> a) {
    if constexpr (lw_is_split<T, N>) return {lw_popcount(a.low), lw_popcount(a.high)};
    else return lw_count_ones<T>(a.raw);
}

//- shuffle: <utility>
template <int From, int... Picks, class T, int N, size_t... K>
LW_INLINE lw_vec<T, sizeof...(K)> lw_pick(lw_vec<T, N> a, lw_vec<T, N> b, std::index_sequence<K...>) {
    constexpr int count = sizeof...(K);
    [[maybe_unused]] constexpr int picks[] = {Picks...};
    if constexpr (lw_is_split<T, count>) {
        constexpr std::make_index_sequence<count / 2> half;
        return {lw_pick<From, Picks...>(a, b, half), lw_pick<From + count / 2, Picks...>(a, b, half)};
    }
#if defined(__clang__) || __GNUC__ >= 12
    else if constexpr (!lw_is_split<T, N>) return __builtin_shufflevector(a.raw, b.raw, picks[From + K]...);
#endif
    else return lw_raw<T, count>{(picks[From + K] < N ? a : b)[picks[From + K] % N]...};
}

// Lane k is lane Picks[k] of a and b laid end to end.
template <int... Picks, class T, int N>
LW_INLINE auto lw_shuffle(lw_vec<T, N> a, lw_vec<T, N> b) {
    return lw_pick<0, Picks...>(a, b, std::make_index_sequence<sizeof...(Picks)>());
}

//- slice: shuffle
template <int From, class T, int N, size_t... K>
LW_INLINE auto lw_run_of(lw_vec<T, N> a, lw_vec<T, N> b, std::index_sequence<K...>) {
    return lw_shuffle<(From + int(K))...>(a, b);
}

template <int From, int Count, class T, int N>
LW_INLINE lw_vec<T, Count> lw_slice(lw_vec<T, N> a) {
    if constexpr (Count == N) return a;
    else if constexpr (lw_is_split<T, N>) return lw_slice<From % (N / 2), Count>(From < N / 2 ? a.low : a.high);
    else return lw_run_of<From>(a, a, std::make_index_sequence<Count>());
}

//- join: slice
template <class T, int N>
LW_INLINE lw_vec<T, 2 * N> lw_join(lw_vec<T, N> a, lw_vec<T, N> b) {
    if constexpr (lw_is_split<T, 2 * N>) return {a, b};
    else return lw_run_of<0>(a, b, std::make_index_sequence<2 * N>());
}

//- cast: join <immintrin.h> <type_traits>
template <class To, class T, int N>
LW_INLINE lw_vec<To, N> lw_cast(lw_vec<T, N> a) {
#if defined(__AVX2__)  // GCC would convert these a half at a time.
    constexpr bool integers = std::is_integral_v<T> && std::is_integral_v<To>, sign = std::is_signed_v<T>;
    if constexpr (integers && sizeof(To) * N == 32 && sizeof a == 16) {
        const __m128i x = (__m128i)a.raw;
        if constexpr (N == 16) return (lw_raw<To, N>)(sign ? _mm256_cvtepi8_epi16(x) : _mm256_cvtepu8_epi16(x));
        else if constexpr (N == 8) return (lw_raw<To, N>)(sign ? _mm256_cvtepi16_epi32(x) : _mm256_cvtepu16_epi32(x));
        else return (lw_raw<To, N>)(sign ? _mm256_cvtepi32_epi64(x) : _mm256_cvtepu32_epi64(x));
    } else if constexpr (integers && sizeof(To) == 4 && N == 8 && sizeof a == 8) {
        const __m128i x = _mm_set_epi64x(0, ((lw_raw<long long, 1>)a.raw)[0]);
        return (lw_raw<To, N>)(sign ? _mm256_cvtepi8_epi32(x) : _mm256_cvtepu8_epi32(x));
    } else if constexpr (integers && sizeof(To) == 2 && N == 16 && sizeof a == 64 && lw_is_split<T, N>) {
        const __m256i packed = _mm256_packus_epi32((__m256i)(a.low.raw & 0xffff), (__m256i)(a.high.raw & 0xffff));
        return (lw_raw<To, N>)_mm256_permute4x64_epi64(packed, 0xd8);
    } else if constexpr (std::is_same_v<T, float> && std::is_same_v<To, double> && N == 4) {
        return _mm256_cvtps_pd(a.raw);
    } else
#endif
    if constexpr (lw_is_split<T, N> || lw_is_split<To, N>)
        return lw_join(lw_cast<To>(lw_slice<0, N / 2>(a)), lw_cast<To>(lw_slice<N / 2, N / 2>(a)));
    else return __builtin_convertvector(a.raw, lw_raw<To, N>);
}

//- truncate: cast
// Of a float that To cannot hold, any value.
template <class To, class T, int N>
LW_INLINE lw_vec<To, N> lw_truncate(lw_vec<T, N> a) { return lw_cast<To>(a); }

//- bitcast
template <class To, class T, int N>
LW_INLINE lw_vec<To, N * sizeof(T) / sizeof(To)> lw_bitcast(lw_vec<T, N> a) {
    if constexpr (lw_is_split<T, N>) return {lw_bitcast<To>(a.low), lw_bitcast<To>(a.high)};
    else return (lw_raw<To, N * sizeof(T) / sizeof(To)>)a.raw;
}

//- element: <type_traits>
// Element k of each word, of so many bits: a bf16 as a float, or an integer with the sign of T as a uint32_t.
template <class T, int Bits, int N>
LW_INLINE auto lw_element(lw_vec<uint32_t, N> words, int k) {
    if constexpr (std::is_same_v<T, float>) return (lw_raw<float, N>)(words.raw >> Bits * k << Bits);
    else return (lw_raw<uint32_t, N>)((lw_raw<T, N>)(words.raw << (32 - Bits * (k + 1))) >> (32 - Bits));
}

//- pooled
// Moves each odd lane into the one before. Their sum must not wrap.
template <int N>
LW_INLINE lw_raw<uint32_t, N> lw_pooled(lw_raw<uint32_t, N> a) {
    const auto pairs = (lw_raw<uint64_t, N / 2>)a;
    return (lw_raw<uint32_t, N>)((pairs & 0xffffffff) + (pairs >> 32));
}

//- dot: element unsigned
// Adds to each lane of `total` a term for each pair of elements in the lane's two words.
template <class T, int N>
LW_INLINE lw_vec<T, N> $name(lw_vec<T, N> total, lw_vec<uint32_t, N> a, lw_vec<uint32_t, N> b) {
    if constexpr (lw_is_split<T, N>) return {$name(total.low, a.low, b.low), $name(total.high, a.high, b.high)};
$cases
    else {
        auto sum = (lw_raw<lw_unsigned<T>, N>)total.raw;
#pragma GCC unroll 4
        for (int k = 0; k < $group; ++k) {
            const auto x = $left(a, k), y = $right(b, k);
            sum += $term;
        }
        return (lw_raw<T, N>)sum;
    }
}
