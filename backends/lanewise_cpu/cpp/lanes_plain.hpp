// Vectors as arrays in standard C++, for the compiler's own vectorizer. See support.py for the format.

//- vector
#define LW_INLINE inline

// N lanes of T.
template <class T, int N>
struct lw_vec {
    T lanes[N];
    lw_vec() {}
    explicit lw_vec(T all) { for (int k = 0; k < N; ++k) lanes[k] = all; }
    T operator[](int64_t k) const { return lanes[k]; }
    void set(int64_t k, T value) { lanes[k] = value; }
};

template <class T, int N, class Lane>
inline lw_vec<T, N> lw_each(Lane lane) {
    lw_vec<T, N> result;
    for (int k = 0; k < N; ++k) result.lanes[k] = (T)lane(k);
    return result;
}

//- load
template <int N, class T>
inline lw_vec<T, N> lw_load(const T* from) { return lw_each<T, N>([&](int k) { return from[k]; }); }

//- load_as
template <class To, int N, class T>
inline lw_vec<To, N> lw_load_as(const T* from) { return lw_each<To, N>([&](int k) { return from[k]; }); }

//- store
template <class T, int N>
inline void lw_store(T* to, const lw_vec<T, N> a) { for (int k = 0; k < N; ++k) to[k] = a[k]; }

//- load_where
template <class T, class M, int N>
inline lw_vec<T, N> lw_load_where(const T* from, const lw_vec<M, N>& mask) {
    return lw_each<T, N>([&](int k) { return mask[k] ? from[k] : T(0); });
}

//- store_where
template <class T, class M, int N>
inline void lw_store_where(T* to, const lw_vec<T, N>& a, const lw_vec<M, N>& mask) {
    for (int k = 0; k < N; ++k)
        if (mask[k]) to[k] = a[k];
}

//- wrapping: unsigned
// Without the 0U, a narrow integer would be promoted to int, which can overflow.
template <class T>
inline auto lw_wrapping(T a) { return (decltype(lw_unsigned<T>() + 0U))a; }

//- wrapping_operator: wrapping
template <class T, int N>
inline lw_vec<T, N> operator$op(const lw_vec<T, N>& a, const lw_vec<T, N>& b) {
    return lw_each<T, N>([&](int k) { return lw_wrapping(a[k]) $op lw_wrapping(b[k]); });
}

//- operator
template <class T, int N>
inline lw_vec<T, N> operator$op(const lw_vec<T, N>& a, const lw_vec<T, N>& b) {
    return lw_each<T, N>([&](int k) { return a[k] $op b[k]; });
}

//- prefix_operator: wrapping
template <class T, int N>
inline lw_vec<T, N> operator$op(const lw_vec<T, N>& a) {
    return lw_each<T, N>([&](int k) { return ${op}lw_wrapping(a[k]); });
}

//- comparison: mask
template <class T, int N>
inline lw_mask<T, N> operator$op(const lw_vec<T, N>& a, const lw_vec<T, N>& b) {
    return lw_each<lw_signed<T>, N>([&](int k) { return a[k] $op b[k] ? -1 : 0; });
}

//- select
template <class T, class M, int N>
inline lw_vec<T, N> lw_select(const lw_vec<M, N>& mask, const lw_vec<T, N>& a, const lw_vec<T, N>& b) {
    return lw_each<T, N>([&](int k) { const T then = a[k], otherwise = b[k]; return mask[k] ? then : otherwise; });
}

//- extreme
// Gives b if either is NaN.
template <class T, int N>
inline lw_vec<T, N> lw_$name(const lw_vec<T, N>& a, const lw_vec<T, N>& b) {
    return lw_each<T, N>([&](int k) { return a[k] $op b[k] ? a[k] : b[k]; });
}

//- any
template <class M, int N>
inline bool lw_any(const lw_vec<M, N>& mask) {
    M found = 0;
    for (int k = 0; k < N; ++k) found |= mask[k];
    return found != 0;
}

//- function
template <class T, int N, class... More>
inline lw_vec<T, N> lw_$name(const lw_vec<T, N>& a, const More&... more) {
    lw_vec<T, N> result;
    for (int k = 0; k < N; ++k) result.set(k, $name(a[k], more[k]...));
    return result;
}

//- popcount: count_ones
template <class T, int N>
inline lw_vec<T, N> lw_popcount(const lw_vec<T, N>& a) {
    return lw_each<T, N>([&](int k) { return lw_count_ones<T>(a[k]); });
}

//- shuffle
// Lane k is lane Picks[k] of a and b laid end to end.
template <int... Picks, class T, int N>
inline lw_vec<T, sizeof...(Picks)> lw_shuffle(const lw_vec<T, N>& a, const lw_vec<T, N>& b) {
    lw_vec<T, sizeof...(Picks)> result;
    int k = 0;
    (result.set(k++, (Picks < N ? a : b)[Picks % N]), ...);
    return result;
}

//- slice
template <int From, int Count, class T, int N>
inline lw_vec<T, Count> lw_slice(const lw_vec<T, N>& a) {
    return lw_each<T, Count>([&](int k) { return a[From + k]; });
}

//- join
template <class T, int N>
inline lw_vec<T, 2 * N> lw_join(const lw_vec<T, N>& a, const lw_vec<T, N>& b) {
    lw_vec<T, 2 * N> result;
    for (int k = 0; k < N; ++k) result.set(k, a[k]), result.set(N + k, b[k]);
    return result;
}

//- cast
template <class To, class T, int N>
inline lw_vec<To, N> lw_cast(const lw_vec<T, N>& a) { return lw_each<To, N>([&](int k) { return a[k]; }); }

//- truncate: <limits>
// Of a float that To cannot hold, any value.
template <class To, class T, int N>
inline lw_vec<To, N> lw_truncate(const lw_vec<T, N>& a) {
    const T low = (T)std::numeric_limits<To>::min(), high = 2 * (T)(std::numeric_limits<To>::max() / 2 + 1);
    return lw_each<To, N>([&](int k) { return a[k] >= low && a[k] < high ? a[k] : low; });
}

//- bitcast
template <class To, class T, int N>
inline auto lw_bitcast(const lw_vec<T, N>& a) {
    lw_vec<To, N * sizeof(T) / sizeof(To)> result;
    memcpy(result.lanes, a.lanes, sizeof a.lanes);
    return result;
}
