// Stands in for the parts of Microsoft's C and C++ headers that generated code uses.
#pragma once
#include <stddef.h>

extern "C" {
void *malloc(size_t), *calloc(size_t, size_t), free(void*), *memcpy(void*, const void*, size_t);
void *_aligned_malloc(size_t, size_t), _aligned_free(void*);
int omp_get_max_threads(), omp_get_num_threads(), omp_get_thread_num();
double omp_get_wtime();
float sqrtf(float), fabsf(float), floorf(float), ceilf(float), rintf(float), fmaf(float, float, float);
double sqrt(double), fabs(double), floor(double), ceil(double), rint(double), fma(double, double, double);
}
#define INFINITY ((float)(1e300 * 1e300))
#define NAN (INFINITY * 0.0f)

namespace std {
struct bad_alloc {};
template <class T> struct unique_ptr;
template <class T> struct unique_ptr<T[]> { T* get() const; };
template <class T> unique_ptr<T> make_unique(size_t);
template <class T> struct numeric_limits { static T min(), max(); };

template <bool, class A, class B> struct conditional { using type = A; };
template <class A, class B> struct conditional<false, A, B> { using type = B; };
template <bool C, class A, class B> using conditional_t = typename conditional<C, A, B>::type;
template <class T> struct remove_cv { using type = T; };
template <class T> struct make_unsigned {
    using type = conditional_t<sizeof(T) == 1, unsigned char,
                 conditional_t<sizeof(T) == 2, unsigned short, conditional_t<sizeof(T) == 4, unsigned, unsigned long long>>>;
};
template <class T> constexpr bool is_integral_v = __is_integral(T);
template <class T> constexpr bool is_signed_v = __is_signed(T);
template <class A, class B> constexpr bool is_same_v = __is_same(A, B);

template <class T, T...> struct integer_sequence {};
template <size_t... K> using index_sequence = integer_sequence<size_t, K...>;
template <size_t N> using make_index_sequence = __make_integer_seq<integer_sequence, size_t, N>;
}
