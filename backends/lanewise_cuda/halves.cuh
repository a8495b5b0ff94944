static __device__ inline float lw_f16_to_f32(uint16_t a) { float r; asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"(a)); return r; }
static __device__ inline uint16_t lw_f32_to_f16(float a) { uint16_t r; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(r) : "f"(a)); return r; }
