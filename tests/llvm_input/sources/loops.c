// A loop of each kind.
#include <stdbool.h>
float weights[4] = {1, 2, 3, 4};
static float square(float x) { return x * x; }
void loops(const float *restrict x, float *restrict y, const int *restrict at, int n, bool twice) {
    for (int i = 0; i < n; i++) y[i] = square(x[i]) * (twice ? 2 : 1);
    for (int i = 2; i < n; i++) y[i] += y[i - 1] - y[i - 2] * 0;
    for (int i = 0; i < n; i++) y[at[i]] += weights[i & 3];
#pragma clang loop vectorize(disable)
    for (int i = 0; i < n; i++) y[i] += 1;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) y[j] += x[i];
}
