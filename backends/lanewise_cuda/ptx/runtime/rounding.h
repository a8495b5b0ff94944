// Rounding that LLVM has no instruction for.
#include <fenv.h>

enum Rounding : u32 { RN, RZ, RM, RP, RNA };

static inline double power_of_two(int exponent) { return bit_cast<double>(u64(exponent + 1023) << 52); }

// The bits of the value in a format with so many bits of exponent and of fraction. It serves f16, bf16 and tf32.
LW_EXPORT u32 lw_narrow(double value, Rounding rounding, int exponent_bits, int fraction_bits) {
    const u32 sign = 1u << (exponent_bits + fraction_bits), infinity = sign - (1u << fraction_bits);
    if (value != value) return sign - 1;
    const bool negative = __builtin_signbit(value);
    const double magnitude = __builtin_fabs(value);
    if (__builtin_isinf(value)) return negative * sign | infinity;
    const int least = 2 - (1 << (exponent_bits - 1)), own = int(bit_cast<u64>(magnitude) >> 52) - 1023;
    const int exponent = own > least ? own : least;
    const double scaled = magnitude * power_of_two(fraction_bits - exponent);
    const u32 whole = scaled;
    const double rest = scaled - whole;
    const bool nearest = rounding == RN || rounding == RNA, away = rounding == (negative ? RM : RP);
    const bool up = nearest ? rest > 0.5 || (rest == 0.5 && (rounding == RNA || whole % 2)) : away && rest > 0;
    const u32 bits = (u32(exponent - least) << fraction_bits) + whole + up;  // the leading one adds to the exponent
    return negative * sign | (bits < infinity ? bits : nearest || away ? infinity : infinity - 1);
}

LW_EXPORT float lw_widen_f16(u32 bits) {
    const u32 sign = (bits & 0x8000) << 16, rest = (bits & 0x7fff) << 13;
    if (rest >> 23 == 31) return bit_cast<float>(sign | 0x7f800000 | rest);
    if (rest >> 23 == 0) return bit_cast<float>(sign | bit_cast<u32>((bits & 0x3ff) * 0x1p-24f));
    return bit_cast<float>(sign | (rest + ((127 - 15) << 23)));
}

// The operands are volatile so that the compiler cannot move the operation out from between the changes of mode.
#define LW_DIRECTED(name, Result, Operand, expression)                                                     \
    LW_EXPORT Result lw_##name(Rounding rounding, volatile Operand a, volatile Operand b, volatile Operand c) { \
        fesetround(rounding == RZ ? FE_TOWARDZERO : rounding == RM ? FE_DOWNWARD : FE_UPWARD);             \
        const volatile Result result = expression;                                                         \
        fesetround(FE_TONEAREST);                                                                          \
        return result;                                                                                     \
    }
#define LW_DIRECTED_ARITHMETIC(type, Real, f)                     \
    LW_DIRECTED(add_##type, Real, Real, a + b)                    \
    LW_DIRECTED(sub_##type, Real, Real, a - b)                    \
    LW_DIRECTED(mul_##type, Real, Real, a * b)                    \
    LW_DIRECTED(div_##type, Real, Real, a / b)                    \
    LW_DIRECTED(sqrt_##type, Real, Real, __builtin_sqrt##f(a))    \
    LW_DIRECTED(s64_to_##type, Real, int64_t, a)                  \
    LW_DIRECTED(u64_to_##type, Real, u64, a)
LW_DIRECTED_ARITHMETIC(f32, float, f)
LW_DIRECTED_ARITHMETIC(f64, double, )
LW_DIRECTED(f64_to_f32, float, double, a)
LW_DIRECTED(fma_f64, double, double, __builtin_fma(a, b, c))

// CUDA's `expf` has one of these, and changing the mode would take most of its time. A double holds the product, and
// Knuth's two-sum gives what the sum loses, so it is known on which side of `near` the exact value lies.
LW_EXPORT float lw_fma_f32(Rounding rounding, float a, float b, float c) {
    const double product = (double)a * b, sum = product + c, taken = sum - product;
    if (sum == 0 && rounding == RM) return __builtin_signbit(product) || __builtin_signbit(c) ? -0.0f : 0.0f;
    const float near = sum;
    const double rest = (sum - near) + ((product - (sum - taken)) + (c - taken));
    const bool negative = __builtin_signbit(near), away = rounding == (negative ? RM : RP);
    const double outwards = negative ? -rest : rest;
    return bit_cast<float>(bit_cast<u32>(near) + (away ? outwards > 0 : -(outwards < 0)));
}
