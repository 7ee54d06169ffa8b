/* The measuring that the benchmarks share. Each line of output is: case, ns per operation, and the
 * cache-line latency between the first two threads before and after, in ns. Nothing is subtracted.
 * A case whose result is wrong is left out. Arguments name the cases to run. */
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

enum { PROBE_TRIPS = 300 };
static const double SAMPLE_NS = 2e6;

static int threads;

/* It does n rounds and says whether the result was right. */
struct timed_case { const char *name; int (*run)(long n); long fewest_rounds, operations_per_round; };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

/* A body that the compiler cannot remove. */
static inline void keep(long value) { __asm__ volatile("" : : "r"(value)); }

/* One way, by plain stores and loads of one line. Zero for a team that would fight for CPUs. */
static double latency(void) {
    static struct { _Alignas(128) atomic_int turn; } line;
    double start = 0, end = 0;
    if (threads != 2) return 0;
    line.turn = 0;
#pragma omp parallel
    {
        int self = omp_get_thread_num();
        for (int turn = self; turn <= 2 * PROBE_TRIPS + 2; turn += 2) {
            while (atomic_load_explicit(&line.turn, memory_order_acquire) != turn) {}
            if (turn == 2) start = now();
            atomic_store_explicit(&line.turn, turn + 1, memory_order_release);
        }
        if (self == 0) end = now();
    }
    return (end - start) / (2 * PROBE_TRIPS);
}

static void measure(struct timed_case timed) {
    long n = timed.fewest_rounds;
    double elapsed, before;
    /* The first run only warms up. */
    if (!timed.run(n)) return;
    for (;; n *= 2) {
        before = latency();
        double start = now();
        if (!timed.run(n)) return;
        if ((elapsed = now() - start) > SAMPLE_NS) break;
    }
    printf("%s %.3f %.1f %.1f\n", timed.name, elapsed / n / timed.operations_per_round, before, latency());
}

static void measure_named(const struct timed_case *cases, size_t count, char **names) {
    threads = omp_get_max_threads();
    for (; *names; names++)
        for (size_t index = 0; index < count; index++)
            if (strcmp(*names, cases[index].name) == 0) measure(cases[index]);
}
