/* Times graphs of tasks. An operation is one task. A case whose name starts with replay_ runs the same
 * graph under RADDLE_TASKGRAPH, and one that ends in _1us has tasks of a microsecond. */
#include <raddle/taskgraph.h>
#include <stdlib.h>

#include "timing.h"

#ifndef SIDE
#define SIDE 128
#endif
#ifndef TILES
#define TILES 40
#endif
enum { FIB = 30, FIB_RESULT = 832040, FIB_TASKS = 2692536, FLAT = SIDE * SIDE };
enum { CHOLESKY = TILES * (TILES + 1) * (TILES + 2) / 6 };

static char cells[SIDE + 1][SIDE + 1], tiles[TILES][TILES];
static long steps_per_microsecond;
static struct { _Alignas(128) long count; } ran[2];
static _Thread_local long *own_count;

/* Each step waits for the one before, so its time does not depend on a sibling thread, and the next
 * call cannot overlap it. */
static __attribute__((noinline)) void spin(long steps) {
    static _Thread_local unsigned long carried;
    unsigned long value = carried;
    for (long step = 0; step < steps; step++) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
    carried = value;
}

static inline void body(long steps) {
    ++*own_count;
    if (steps) spin(steps);
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

/* With both threads busy, as the clock rate depends on that. */
static void calibrate(void) {
    enum { TRIALS = 25, CALLS = 200 };
    steps_per_microsecond = 1000;
    for (int pass = 0; pass < 2; pass++) {
        double times[2 * TRIALS];
#pragma omp parallel for num_threads(2) schedule(static)
        for (int trial = 0; trial < 2 * TRIALS; trial++) {
            double start = now();
            for (int call = 0; call < CALLS; call++) spin(steps_per_microsecond);
            times[trial] = (now() - start) / CALLS;
        }
        qsort(times, 2 * TRIALS, sizeof *times, ascending);
        steps_per_microsecond *= 1000 / times[TRIALS];
    }
}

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

static int fib(long n) {
    long total = 0;
#pragma omp parallel
#pragma omp single
    for (long round = 0; round < n; round++) total += fibonacci(FIB);
    return total == n * FIB_RESULT;
}

static int region_of_one_task(long n) {
    long count = 0;
    for (long round = 0; round < n; round++) {
#pragma omp parallel
#pragma omp master
#pragma omp task
        count++;
    }
    return count == n;
}

static void make_independent(long steps) {
    for (int task = 0; task < FLAT; task++) {
#pragma omp task
        body(steps);
    }
}

static void make_chain(long steps) {
    for (int task = 0; task < FLAT; task++) {
#pragma omp task depend(inout : cells[0][0])
        body(steps);
    }
}

static void make_wavefront(long steps) {
    for (int i = 1; i <= SIDE; i++)
        for (int j = 1; j <= SIDE; j++) {
#pragma omp task depend(in : cells[i - 1][j], cells[i][j - 1]) depend(out : cells[i][j])
            body(steps);
        }
}

static void make_cholesky(long steps) {
    for (int k = 0; k < TILES; k++) {
#pragma omp task depend(inout : tiles[k][k])
        body(steps);
        for (int i = k + 1; i < TILES; i++) {
#pragma omp task depend(in : tiles[k][k]) depend(inout : tiles[i][k])
            body(steps);
        }
        for (int i = k + 1; i < TILES; i++) {
#pragma omp task depend(in : tiles[i][k]) depend(inout : tiles[i][i])
            body(steps);
            for (int j = k + 1; j < i; j++) {
#pragma omp task depend(in : tiles[i][k], tiles[j][k]) depend(inout : tiles[i][j])
                body(steps);
            }
        }
    }
}

/* A negative id stands for ordinary tasks. */
static int run_graph(void (*make)(long), long tasks, long steps, int id, long n) {
    ran[0].count = ran[1].count = 0;
#pragma omp parallel num_threads(2)
    {
        own_count = &ran[omp_get_thread_num()].count;
#pragma omp single
        for (long round = 0; round < n; round++) {
            if (id < 0) {
                make(steps);
#pragma omp taskwait
            } else {
                RADDLE_TASKGRAPH(id) make(steps);
            }
        }
    }
    return ran[0].count + ran[1].count == n * tasks;
}

#define GRAPH(name, tasks, id)                                                                          \
    static int name(long n) { return run_graph(make_##name, tasks, 0, -1, n); }                         \
    static int name##_1us(long n) { return run_graph(make_##name, tasks, steps_per_microsecond, -1, n); } \
    static int replay_##name(long n) { return run_graph(make_##name, tasks, 0, 2 * id, n); }            \
    static int replay_##name##_1us(long n) {                                                            \
        return run_graph(make_##name, tasks, steps_per_microsecond, 2 * id + 1, n);                     \
    }

GRAPH(independent, FLAT, 0)
GRAPH(chain, FLAT, 1)
GRAPH(wavefront, FLAT, 2)
GRAPH(cholesky, CHOLESKY, 3)

int main(int argc, char **argv) {
#define CASE(name, tasks) {#name, name, 1, tasks}
#define CASES(name, tasks) \
    CASE(name, tasks), CASE(name##_1us, tasks), CASE(replay_##name, tasks), CASE(replay_##name##_1us, tasks)
    static const struct timed_case cases[] = {
        CASE(fib, FIB_TASKS), CASES(independent, FLAT), CASES(chain, FLAT), CASES(wavefront, FLAT),
        CASES(cholesky, CHOLESKY), CASE(region_of_one_task, 1),
    };
    calibrate();
    measure_named(cases, sizeof cases / sizeof *cases, argv + 1);
}
