/* Times OpenMP constructs. Each line of output is: case, ns per operation, and the cache-line
 * latency between the first two threads before and after, in ns. Nothing is subtracted. A case
 * whose result is wrong is left out. Arguments name the cases to run. */
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { LOOP = 1024, PROBE_TRIPS = 300 };
static const double SAMPLE_NS = 2e6;

static int threads;
static struct { _Alignas(128) long value; } counter;
static struct { _Alignas(128) omp_lock_t lock; } shared;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

/* A body that the compiler cannot remove. */
static inline void keep(long value) { __asm__ volatile("" : : "r"(value)); }

/* Every case does n operations and says whether the result was right. */

static int parallel(long n) {
    for (long i = 0; i < n; i++) {
#pragma omp parallel
        keep(0);
    }
    return 1;
}

static int reduction(long n) {
    long total = 0;
    for (long i = 0; i < n; i++) {
        long sum = 0;
#pragma omp parallel reduction(+ : sum)
        sum += 1;
        total += sum;
    }
    return total == n * threads;
}

static int barrier(long n) {
#pragma omp parallel firstprivate(n)
    for (long i = 0; i < n; i++) {
#pragma omp barrier
    }
    return 1;
}

static int static_for(long n) {
#pragma omp parallel firstprivate(n)
    for (long i = 0; i < n; i++) {
#pragma omp for schedule(static)
        for (int j = 0; j < threads; j++) keep(j);
    }
    return 1;
}

static int single(long n) {
    long taken = 0;
#pragma omp parallel firstprivate(n) reduction(+ : taken)
    for (long i = 0; i < n; i++) {
#pragma omp single
        taken++;
    }
    return taken == n;
}

static int critical(long n) {
    counter.value = 0;
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
#pragma omp critical
        counter.value++;
    }
    return counter.value == n;
}

static int contended_lock(long n) {
    counter.value = 0;
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
        omp_set_lock(&shared.lock);
        counter.value++;
        omp_unset_lock(&shared.lock);
    }
    return counter.value == n;
}

static int free_lock(long n) {
    for (long i = 0; i < n; i++) {
        omp_set_lock(&shared.lock);
        omp_unset_lock(&shared.lock);
    }
    return 1;
}

static int ordered(long n) {
    long misplaced = 0;
#pragma omp parallel reduction(+ : misplaced)
    {
        long expected = omp_get_thread_num();
#pragma omp for ordered schedule(static, 1)
        for (long i = 0; i < n; i++) {
#pragma omp ordered
            misplaced += i != expected;
            expected += threads;
        }
    }
    return misplaced == 0;
}

#define PRAGMA(text) _Pragma(#text)
#define LOOPS(name, loops, iterations, ...)                   \
    static int name(long n) {                                 \
        long ran = 0;                                         \
        PRAGMA(omp parallel firstprivate(n) reduction(+:ran)) \
        for (long i = 0; i < (loops); i++) {                  \
            PRAGMA(omp for schedule(__VA_ARGS__))             \
            for (long j = 0; j < (iterations); j++) {         \
                keep(j);                                      \
                ran++;                                        \
            }                                                 \
        }                                                     \
        return ran == (loops) * (iterations);                 \
    }

LOOPS(dynamic_iteration, 1, n, dynamic, 1)
LOOPS(dynamic_16, n, 16, dynamic, 1)
LOOPS(dynamic_1024, n, LOOP, dynamic, 1)
LOOPS(guided_1024, n, LOOP, guided)

static int thread_num(long n) {
    int (*volatile call)(void) = omp_get_thread_num;
#pragma omp parallel firstprivate(n, call)
    for (long i = 0; i < n; i++) keep(call());
    return 1;
}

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

static void measure(const char *name, int (*run)(long)) {
    long n = 16;
    double elapsed, before;
    for (;; n *= 2) {
        before = latency();
        double start = now();
        if (!run(n)) return;
        if ((elapsed = now() - start) > SAMPLE_NS && n > 64) break;
    }
    printf("%s %.3f %.1f %.1f\n", name, elapsed / n, before, latency());
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
    static const struct { const char *name; int (*run)(long); } cases[] = {
        CASE(parallel), CASE(reduction), CASE(barrier), CASE(static_for), CASE(single),
        CASE(critical), CASE(contended_lock), CASE(free_lock), CASE(ordered),
        CASE(dynamic_iteration), CASE(dynamic_16), CASE(dynamic_1024), CASE(guided_1024),
        CASE(thread_num),
    };
    threads = omp_get_max_threads();
    omp_init_lock(&shared.lock);
    parallel(100);
    for (int argument = 1; argument < argc; argument++)
        for (size_t index = 0; index < sizeof cases / sizeof *cases; index++)
            if (strcmp(argv[argument], cases[index].name) == 0) measure(cases[index].name, cases[index].run);
}
