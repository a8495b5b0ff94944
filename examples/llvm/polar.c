/* polar.ll is this file after: clang -O1 -fno-math-errno -fno-discard-value-names -fno-ident -S -emit-llvm polar.c */
void polar(const float *restrict radius, const float *restrict angle, float *restrict x, float *restrict y, long n) {
    for (long i = 0; i < n; i++) {
        float sine, cosine;
        __builtin_sincosf(angle[i], &sine, &cosine);
        x[i] = radius[i] * cosine;
        y[i] = radius[i] * sine;
    }
}
