// What the generated source uses of CUDA, on fibers. The math functions are the C library's.
#define __host__
#define __device__
#define __global__
#define __noinline__ __attribute__((noinline))
#define __shared__ static thread_local
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")

struct dim3 {
    unsigned x;
    dim3(unsigned x) : x(x) {}
};
#define threadIdx dim3(lw_fibers::thread)
#define blockIdx dim3(lw_fibers::group)

#define __syncthreads lw_fibers::barrier
#define __syncwarp lw_fibers::subgroup_barrier
#define __syncthreads_or(word) lw_fibers::is_set((const int32_t*)&word)
#define __shfl_sync(mask, value, lane) lw_fibers::shuffle(value, lane)
#define LW_ATOMIC(name, result) \
    template <class T, class U> static inline void atomic##name(T* word, U b) { const T a = *word; *word = result; }
LW_ATOMIC(Add, a + b) LW_ATOMIC(Min, a < b ? a : b) LW_ATOMIC(Max, a > b ? a : b)
LW_ATOMIC(And, a & b) LW_ATOMIC(Or, a | b) LW_ATOMIC(Xor, a ^ b)

// <math.h> would double the time of a build.
#define LW_REAL(real, f)                                                                                         \
    extern "C" real exp##f(real), exp2##f(real), log##f(real), log2##f(real), sin##f(real), cos##f(real),        \
        tanh##f(real), erf##f(real), floor##f(real), ceil##f(real), rint##f(real), fabs##f(real), sqrt##f(real), \
        pow##f(real, real), fma##f(real, real, real);                                                            \
    extern "C" void sincos##f(real, real*, real*);                                                               \
    static inline real rsqrt##f(real a) { return 1 / sqrt(a); }
LW_REAL(double, )
LW_REAL(float, f)
static inline float __fmul_rn(float a, float b) { return a * b; }
static inline float __fdiv_rn(float a, float b) { return a / b; }
static inline double __dmul_rn(double a, double b) { return a * b; }
static inline double __ddiv_rn(double a, double b) { return a / b; }
#define __fsqrt_rn sqrtf
#define __dsqrt_rn sqrt

static inline float lw_f16_to_f32(uint16_t a) { return __builtin_bit_cast(_Float16, a); }
static inline uint16_t lw_f32_to_f16(float a) { return __builtin_bit_cast(uint16_t, (_Float16)a); }

// Enough of the runtime for the source's own host function, with host memory for the device's.
typedef void* cudaStream_t;
enum { cudaSuccess };
static inline int cudaMemsetAsync(void* at, int byte, size_t count, cudaStream_t) { return !memset(at, byte, count); }

template <class... Parameters>
static int cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 group, void** values, size_t, cudaStream_t) {
    void* bundle[] = {(void*)kernel, values};
    const auto entry = [](void** both) { lw_fibers::apply((void (*)(Parameters...))both[0], (void**)both[1]); };
    return lw_fibers::run_grid(entry, bundle, grid.x, group.x, 32, true, false);
}
