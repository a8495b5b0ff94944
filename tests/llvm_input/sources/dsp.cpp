// Templates, containers, exceptions, and some neighbours that Lanewise refuses.
#include <cassert>
#include <span>
#include <stdexcept>
#include <vector>
namespace dsp {
template <class T> void scale(std::span<T> y, T a) { for (auto &v : y) v *= a; }
template void scale<float>(std::span<float>, float);
template void scale<int>(std::span<int>, int);

void pairs(const float *x, float *y, long n) {
    assert(n > 0);
    std::vector<float> t(x, x + n);
    for (long i = 1; i < n; i++) y[i] = t[i] + t[i - 1];
}
[[gnu::noinline]] static int checked(int v) { if (v < 0) throw std::range_error("negative"); return v; }
int negatives(const int *x, int n) {
    int count = 0;
    for (int i = 0; i < n; i++) try { checked(x[i]); } catch (const std::range_error &) { count++; }
    return count;
}
struct Two { float x, y; };
struct Many { long v[5]; };
Two swapped(Two p) { return {p.y, p.x}; }
Many doubled(Many m) { for (long &v : m.v) v *= 2; return m; }

thread_local int calls;
int counted() { return ++calls; }
static std::vector<float> table(256, 1);
float looked_up(int i) { return table[i]; }
static float gains[64];
void set(int i, float g) { gains[i] = g; }
void gained(float *y) { for (int i = 0; i < 64; i++) y[i] += gains[i]; }
}
