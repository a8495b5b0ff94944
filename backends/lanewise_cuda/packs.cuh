// N elements that move in one access. Narrow ones stay packed in words until they are used, so that nothing waits
// for a load before all of a thread's loads have been issued.
template <class T, int N, class Word = T> struct alignas(sizeof(T) * N) lw_pack {
    static constexpr int PER_WORD = sizeof(Word) / sizeof(T);
    Word words[N / PER_WORD];

    __device__ T get(int lane) const {
        if constexpr (PER_WORD == 1) return words[lane];
        else return (T)(words[lane / PER_WORD] >> shift(lane));
    }
    __device__ void set(int lane, T value) {
        if constexpr (PER_WORD == 1) {
            words[lane] = value;
        } else {
            const uint32_t mask = ((1U << 8 * sizeof(T)) - 1) << shift(lane);
            words[lane / PER_WORD] = (words[lane / PER_WORD] & ~mask) | ((uint32_t)value << shift(lane) & mask);
        }
    }
    __device__ static int shift(int lane) { return lane % PER_WORD * 8 * sizeof(T); }
};
