// Calls `total` on an OpenMP library whose clock this file sets, and prints each team's size and the result.
#include <cstdint>
#include <cstdio>

static double now = 100, barrier;
static int member, size = 1, last_size;

extern "C" {
int32_t total(const float* x, float* y, int64_t n);

// Each reading takes a millisecond, so the members' shares seem to take as long.
double omp_get_wtime() { return now += size > 1 ? 1e-3 : 0; }
int omp_get_max_threads() { return 4; }
int omp_get_num_threads() { return size; }
int omp_get_thread_num() { return member; }
void GOMP_critical_name_start(void**) {}
void GOMP_critical_name_end(void**) {}

void GOMP_parallel(void (*run)(void*), void* context, unsigned threads, unsigned) {
    const double start = now;
    last_size = size = threads ? threads : 4;
    for (member = 0; member < size; member++) run(context);
    now = start + 1e-3 + (size > 1 ? barrier : 0);
    member = 0, size = 1;
}
}

static void call(double wait, double stall) {
    static float x[1 << 20], y;
    for (int i = 0; i < 1 << 20; i++) x[i] = 1.0f / (1 + i % 1000);
    now += wait, barrier = stall;
    if (total(x, &y, 1 << 20) == 0) printf("%d %a\n", last_size, y);
}

int main() {
    call(0, 0), call(0, 0);
    call(0, 0.009);
    call(0.010, 0);
    call(0.010, 0.009);
    call(0, 0.009);
    call(0.010, 0), call(0.020, 0);
    call(0.040, 0), call(0, 0);
}
