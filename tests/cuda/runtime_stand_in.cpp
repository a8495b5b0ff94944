// What nvcc's host code needs of the CUDA runtime. Memory is the host's, and each launch goes to `on_launch`.
#include <map>
#include <stdlib.h>
#include <string.h>

struct dim3 {
    unsigned x, y, z;
};

static std::map<const void*, const char*>& names() {
    static std::map<const void*, const char*> kept;
    return kept;
}

extern "C" {
void (*on_launch)(const char* kernel, unsigned groups, unsigned threads, void** arguments);

void* __cudaRegisterFatBinary(void* image) { return image; }
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterFunction(void*, const void* stub, const char* name) { names()[stub] = name; }
void __cudaRegisterVar() {}
void __cudaInitModule() {}

// Only `<<<...>>>` would call these.
void __cudaPopCallConfiguration() { abort(); }
void __cudaGetKernel() { abort(); }
void __cudaLaunchKernel() { abort(); }

int cudaFuncSetAttribute() { return 0; }
int cudaMemsetAsync(void* at, int byte, size_t count) { return !memset(at, byte, count); }

int cudaLaunchKernel(const void* stub, dim3 grid, dim3 group, void** arguments) {
    on_launch(names().at(stub), grid.x, group.x, arguments);
    return 0;
}
}
