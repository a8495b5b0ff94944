/* Calls the function `subject` of a library on another system, for support/foreign.py.
 *
 * A request is a count of memory regions, each with its place in a page, its size and its bytes; then SLOTS
 * arguments, each a region (or -1) and a number to add to its address. The reply is the status and the regions.
 * It declares what it needs itself, so that it builds for Windows with no headers. */
typedef unsigned long long word;
enum { PAGE = 4096, REGIONS = 64, SLOTS = 48 };
#define EIGHT(a, at) a[at], a[at + 1], a[at + 2], a[at + 3], a[at + 4], a[at + 5], a[at + 6], a[at + 7]

static union { word bits[SLOTS]; double reals[SLOTS]; } slots;

#ifdef _WIN32
void *LoadLibraryA(const char *), *GetProcAddress(void *, const char *), *GetStdHandle(int);
int ReadFile(void *, void *, int, int *, void *), WriteFile(void *, void *, int, int *, void *);
char *VirtualAlloc(void *, word, int, int);
void ExitProcess(int);
int _fltused;

static int transfer(int out, char *at, int size) {
    (out ? WriteFile : ReadFile)(GetStdHandle(out ? -11 : -10), at, size, &size, 0);
    return size;
}
static void quit(int code) { ExitProcess(code); }
static void *find(void) { return GetProcAddress(LoadLibraryA("kernel.dll"), "subject"); }
static char *guarded(word size) {
    char *inside = VirtualAlloc(0, size + 2 * PAGE, 0x2000 /* reserve */, 1 /* no access */) + PAGE;
    return VirtualAlloc(inside, size, 0x1000 /* commit */, 4 /* read and write */);
}
/* A variadic call puts each of the first four doubles in both kinds of register. */
static int call(void *kernel) {
    const double *a = slots.reals;
    return ((int (*)(double, ...))kernel)(EIGHT(a, 0), EIGHT(a, 8), EIGHT(a, 16), EIGHT(a, 24), EIGHT(a, 32), EIGHT(a, 40));
}
#else
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

static int transfer(int out, char *at, int size) { return out ? write(1, at, size) : read(0, at, size); }
static void quit(int code) { _exit(code); }
static void *find(void) { return dlsym(dlopen("./kernel.so", RTLD_NOW), "subject"); }
static char *guarded(word size) {
    char *inside = (char *)mmap(0, size + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
    mprotect(inside, size, PROT_READ | PROT_WRITE);
    return inside;
}
/* Eight integer registers, eight for floats, and the stack. */
static int call(void *kernel) {
    const word *a = slots.bits;
    return ((int (*)())kernel)(EIGHT(a, 0), EIGHT(slots.reals, 8), EIGHT(a, 16), EIGHT(a, 24), EIGHT(a, 32), EIGHT(a, 40));
}
#endif

static void move(int out, void *start, word size) {
    for (char *at = start, *end = at + size; at < end;) {
        const int moved = transfer(out, at, (int)(end - at));
        if (moved <= 0) quit(0);
        at += moved;
    }
}

static word next(void) {
    word value;
    move(0, &value, sizeof value);
    return value;
}

int main(void) {
    void *kernel = find();
    if (!kernel) quit(2);
    for (;;) {
        char *starts[REGIONS];
        word sizes[REGIONS], count = next();
        for (word at = 0; at < count; ++at) {
            const word offset = next();
            sizes[at] = next();
            starts[at] = guarded((offset + sizes[at] + !sizes[at] + PAGE - 1) / PAGE * PAGE) + offset;
            move(0, starts[at], sizes[at]);
        }
        for (int at = 0; at < SLOTS; ++at) {
            const word region = next();
            slots.bits[at] = next() + (region < count ? (word)starts[region] : 0);
        }
        word status = (word)call(kernel);
        move(1, &status, sizeof status);
        for (word at = 0; at < count; ++at) move(1, starts[at], sizes[at]);
    }
}
