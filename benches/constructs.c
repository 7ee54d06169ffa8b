/* Times OpenMP constructs. */
#include "timing.h"

enum { LOOP = 1024 };

static struct { _Alignas(128) long value; } counter;
static struct { _Alignas(128) omp_lock_t lock; } shared;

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

int main(int argc, char **argv) {
#define CASE(name) {#name, name, 128, 1}
    static const struct timed_case cases[] = {
        CASE(parallel), CASE(reduction), CASE(barrier), CASE(static_for), CASE(single),
        CASE(critical), CASE(contended_lock), CASE(free_lock), CASE(ordered),
        CASE(dynamic_iteration), CASE(dynamic_16), CASE(dynamic_1024), CASE(guided_1024),
        CASE(thread_num),
    };
    omp_init_lock(&shared.lock);
    measure_named(cases, sizeof cases / sizeof *cases, argv + 1);
}
