/* The kernels for gcc. A build defines KERNEL_<name> and the sizes. */
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef const float *restrict In;
typedef float *restrict Out;

static inline float cdf(float v) { return 0.5f + 0.5f * erff(v * 0.70710678f); }

static inline void softmax_row(const float *x, float *out, long n) {
  float top = x[0], total = 0;
  for (long c = 0; c < n; c++) top = fmaxf(top, x[c]);
#pragma omp simd reduction(+ : total)
  for (long c = 0; c < n; c++) total += out[c] = expf(x[c] - top);
  for (long c = 0; c < n; c++) out[c] /= total;
}

#ifdef KERNEL_saxpy
void kernel(float a, In x, In y, Out out) {
#pragma omp parallel for simd
  for (long i = 0; i < N; i++) out[i] = a * x[i] + y[i];
}

#elif KERNEL_bias_gelu
void kernel(In x, In bias, Out out) {
#pragma omp parallel for
  for (long r = 0; r < R; r++)
#pragma omp simd
    for (long c = 0; c < C; c++) {
      float v = x[r * C + c] + bias[c];
      out[r * C + c] = v * cdf(v);
    }
}

#elif KERNEL_polar
void kernel(In r, In t, Out x, Out y) {
#pragma omp parallel for simd
  for (long i = 0; i < N; i++) {
    x[i] = r[i] * cosf(t[i]);
    y[i] = r[i] * sinf(t[i]);
  }
}

#elif KERNEL_black_scholes
void kernel(In spot, In strike, In years, Out call) {
#pragma omp parallel for simd
  for (long i = 0; i < N; i++) {
    float spread = 0.3f * sqrtf(years[i]);
    float d = (logf(spot[i] / strike[i]) + 0.065f * years[i]) / spread;
    call[i] = spot[i] * cdf(d) - strike[i] * expf(-0.02f * years[i]) * cdf(d - spread);
  }
}

#elif KERNEL_dot
void kernel(In x, In y, Out out) {
  float total = 0;
#pragma omp parallel for reduction(+ : total)
  for (long i = 0; i < N; i++) total += x[i] * y[i];
  *out = total;
}

#elif KERNEL_column_sum
void kernel(In x, Out out) {
  memset(out, 0, C * sizeof *out);
#pragma omp parallel for reduction(+ : out[:C])
  for (long r = 0; r < R; r++)
    for (long c = 0; c < C; c++) out[c] += x[r * C + c];
}

#elif KERNEL_argmax
void kernel(In x, int64_t *restrict out) {
#pragma omp parallel for
  for (long r = 0; r < R; r++) {
    float best = x[r * C];
    long at = 0;
    for (long c = 1; c < C; c++)
      if (x[r * C + c] > best) best = x[r * C + c], at = c;
    out[r] = at;
  }
}

#elif KERNEL_softmax
void kernel(In x, Out out) {
#pragma omp parallel for
  for (long r = 0; r < R; r++) softmax_row(x + r * C, out + r * C, C);
}

#elif KERNEL_rms_norm
typedef union {
  uint32_t bits;
  float value;
} Word;

static inline float widen(uint16_t half) { return (Word){.bits = (uint32_t)half << 16}.value; }

static inline uint16_t narrow(float value) {
  uint32_t bits = (Word){.value = value}.bits;
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

void kernel(const uint16_t *restrict x, const uint16_t *restrict weight, uint16_t *restrict out) {
#pragma omp parallel for
  for (long r = 0; r < R; r++) {
    float squares = 0;
    for (long c = 0; c < C; c++) squares += widen(x[r * C + c]) * widen(x[r * C + c]);
    float scale = 1 / sqrtf(squares / C + 1e-6f);
    for (long c = 0; c < C; c++) out[r * C + c] = narrow(widen(x[r * C + c]) * scale * widen(weight[c]));
  }
}

#elif KERNEL_transposed
void kernel(In x, Out out) {
#pragma omp parallel for
  for (long left = 0; left < C; left += 32)
    for (long top = 0; top < R; top += 32)
      for (long c = left; c < (left + 32 < C ? left + 32 : C); c++)
        for (long r = top; r < (top + 32 < R ? top + 32 : R); r++) out[c * R + r] = x[r * C + c];
}

#elif KERNEL_jacobi
void kernel(const float x[restrict R + 2][C + 2], float out[restrict R][C]) {
#pragma omp parallel for
  for (long r = 0; r < R; r++)
    for (long c = 0; c < C; c++)
      out[r][c] = 0.2f * (x[r + 1][c + 1] + x[r + 1][c] + x[r + 1][c + 2] + x[r][c + 1] + x[r + 2][c + 1]);
}

#elif KERNEL_matmul
void kernel(In a, In b, Out out) {
#pragma omp parallel for
  for (long i = 0; i < M; i++) {
    memset(out + i * N, 0, N * sizeof *out);
    for (long k = 0; k < K; k++)
      for (long j = 0; j < N; j++) out[i * N + j] += a[i * K + k] * b[k * N + j];
  }
}
#endif
