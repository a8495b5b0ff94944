/* Links a library that Lanewise returned. From the repository's root:
 *
 *   lanewise compile examples/saxpy.lw -o build/saxpy
 *   cc examples/c/main.c -Ibuild/saxpy -Lbuild/saxpy -lsaxpy -Wl,-rpath,'$ORIGIN' -o build/saxpy/main
 *   build/saxpy/main
 */
#include <stdio.h>

#include "saxpy.h"

int main(void) {
    float x[] = {1, 2, 3, 4}, y[] = {10, 20, 30, 40};

    /* The arguments go in order, or by name. */
    if (saxpy(2.0f, x, y, 4) != LANEWISE_OK) return 1;
    if (saxpy_call(&(saxpy_args){.a = 0.5f, .x = x, .y = y, .N = 4}) != LANEWISE_OK) return 1;
    printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);

    /* A call that makes no sense is refused before anything is written. */
    return saxpy(2.0f, x, y, -1) == LANEWISE_BAD_SIZE ? 0 : 1;
}
