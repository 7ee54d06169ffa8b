/* Makes the graph that the first argument names, and prints the seconds that it took. */
#include <omp.h>
#include <raddle/taskgraph.h>
#include <stdio.h>
#include <string.h>

enum { MANY = 10000000, FIB = 33, EMPTY = 100000, LARGE = 8 };
static const double LARGE_SECONDS = 0.1;

static long fibonacci(int n) {
    long a, b;
    if (n < 2) return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

static void make_mixed(void) {
    for (int task = 0; task < EMPTY + LARGE; task++) {
#pragma omp task
        if (task >= EMPTY)
            for (double end = omp_get_wtime() + LARGE_SECONDS; omp_get_wtime() < end;) {}
    }
}

int main(int argc, char **argv) {
    static char cell;
    double start = 0;
#define IS(name) (strcmp(argv[1], name) == 0)
#pragma omp parallel
#pragma omp single
    {
        start = omp_get_wtime();
        if (IS("fib")) fibonacci(FIB);
        if (IS("mixed")) make_mixed();
        for (int task = IS("independent") ? MANY : 0; task > 0; task--) {
#pragma omp task
            __asm__ volatile("");
        }
        for (int task = IS("chain") ? MANY : 0; task > 0; task--) {
#pragma omp task depend(inout : cell)
            __asm__ volatile("");
        }
        for (int round = 0; IS("replay_mixed") && round < 2; round++) {
            start = omp_get_wtime();
            RADDLE_TASKGRAPH(0) make_mixed();
        }
    }
    printf("%f\n", omp_get_wtime() - start);
}
