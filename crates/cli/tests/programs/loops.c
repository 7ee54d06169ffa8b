/* Every schedule, on every kind of loop variable, with ordered and doacross. */
#include "check.h"
#include <limits.h>

enum { N = 3001, ROWS = 23, COLUMNS = 17 };
static int hits[N], owner[N];
static volatile int zero;

static void expect_each_once(int count) {
    for (int i = 0; i < N; i++) CHECK(hits[i] == (i < count));
    memset(hits, 0, sizeof hits);
}

#define COUNTED(type, first, comparison, step, count, ...)                            \
    {                                                                                 \
        type from = (first) + zero, to = from + (type)(step) * (count), last = from;  \
        PRAGMA(omp parallel) PRAGMA(omp for schedule(__VA_ARGS__))                    \
        for (type i = from; i comparison to; i += (step))                             \
            ADD(hits[(long long)(type)(i - from) / (step)], 1);                       \
        expect_each_once(count);                                                      \
        PRAGMA(omp parallel for schedule(__VA_ARGS__) lastprivate(last))              \
        for (type i = from; i comparison to; i += (step)) last = i;                   \
        CHECK((count) == 0 || last == to - (step));                                   \
    }

#define ORDERED(type, first, ...)                                      \
    for (int skip = 1; skip <= 3; skip += 2) {                         \
        type from = (first) + zero, next = from;                       \
        PRAGMA(omp parallel for ordered schedule(__VA_ARGS__))         \
        for (type i = from; i < from + 100; i++)                       \
            if ((i - from) % skip == 0) {                              \
                PRAGMA(omp ordered) { CHECK(i == next); next += skip; } \
            }                                                          \
        CHECK(next >= from + 100);                                     \
    }

/* A wavefront whose sinks leave the nest on three sides. */
#define DOACROSS(type, collapsed, ...)                                                      \
    {                                                                                       \
        int done[ROWS + 1][COLUMNS + 2] = {0};                                              \
        type rows = ROWS + zero;                                                            \
        PRAGMA(omp parallel for ordered(2) collapse(collapsed) schedule(__VA_ARGS__))       \
        for (type i = 1; i <= rows; i++)                                                    \
            for (int j = 1; j <= COLUMNS; j++) {                                            \
                PRAGMA(omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1))         \
                PRAGMA(omp ordered depend(sink : i - 1, j + 1))                             \
                CHECK(i == 1 || (done[i - 1][j] && (j == COLUMNS || done[i - 1][j + 1])));  \
                CHECK(j == 1 || done[i][j - 1]);                                            \
                done[i][j]++;                                                               \
                PRAGMA(omp ordered depend(source))                                          \
            }                                                                               \
        for (int i = 1; i <= ROWS; i++) CHECK(done[i][1] == 1 && done[i][COLUMNS] == 1);    \
    }

#define UNORDERED(...)                                                              \
    for (int count = 0; count <= N; count += count < 9 ? 1 : N - 9) {               \
        COUNTED(int, -5, <, 1, count, __VA_ARGS__)                                  \
        COUNTED(int, 7, >, -3, count, __VA_ARGS__)                                  \
        COUNTED(unsigned, 3000000000u, <, 2, count, __VA_ARGS__)                    \
        COUNTED(long, LONG_MAX - 7 * N, <, 7, count, __VA_ARGS__)                   \
        COUNTED(unsigned long long, LLONG_MAX - 4ull, <, 3, count, __VA_ARGS__)     \
        COUNTED(unsigned long long, ULLONG_MAX, >, -2, count, __VA_ARGS__)          \
    }

#define ALL(...)                                                 \
    UNORDERED(__VA_ARGS__)                                       \
    ORDERED(int, -3, __VA_ARGS__)                                \
    ORDERED(unsigned long long, LLONG_MAX - 9ull, __VA_ARGS__)   \
    DOACROSS(int, 1, __VA_ARGS__)                                \
    DOACROSS(int, 2, __VA_ARGS__)                                \
    DOACROSS(unsigned long long, 1, __VA_ARGS__)

static void static_schedules(void) { ALL(static) ALL(static, 4) UNORDERED(simd : static, 8) }
static void dynamic_schedules(void) { ALL(dynamic) ALL(monotonic : dynamic, 5) UNORDERED(nonmonotonic : dynamic, 3) }
static void other_schedules(void) { ALL(guided) ALL(guided, 7) UNORDERED(auto) }

static void runtime_schedules(void) {
    for (omp_sched_t kind = omp_sched_static; kind <= omp_sched_auto; kind++)
        for (int chunk = 0; chunk <= 3; chunk += 3) {
            omp_set_schedule(kind, chunk);
            ALL(runtime)
        }
    omp_set_schedule(omp_sched_static, INT_MAX);
    UNORDERED(runtime)
}

static void assignments(void) {
    int threads = omp_get_max_threads();
#pragma omp parallel for schedule(static, 3) ordered
    for (int i = 0; i < N; i++) CHECK(omp_get_thread_num() == i / 3 % threads);
#pragma omp parallel for schedule(static)
    for (int i = 0; i < N; i++) owner[i] = omp_get_thread_num();
    omp_set_schedule(omp_sched_static, 0);
#pragma omp parallel for schedule(runtime)
    for (int i = 0; i < N; i++) CHECK(owner[i] == omp_get_thread_num());
#pragma omp parallel
    {
        int previous = -1;
#pragma omp for schedule(monotonic : dynamic)
        for (int i = 0; i < 100 * N; i++) {
            CHECK(i > previous);
            previous = i;
        }
    }
}

/* Quick iterations are taken in batches, which must not trap the ones behind a slow one. */
static void a_stalled_iteration_holds_up_no_other(void) {
    int finished = 0;
#pragma omp parallel for schedule(nonmonotonic : dynamic) num_threads(2)
    for (int i = 0; i < N; i++) {
        if (i == N / 3) WAIT_UNTIL(LOAD(finished) == N - 1);
        ADD(finished, 1);
    }
}

static void a_thread_can_run_far_ahead(void) {
    int ahead_is_done = 0;
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 1) WAIT_UNTIL(LOAD(ahead_is_done));
        for (int loop = 0; loop < N / 3; loop++) {
#pragma omp for schedule(dynamic) nowait
            for (int i = 0; i < 3; i++) ADD(hits[3 * loop + i], 1);
        }
        ADD(ahead_is_done, 1);
    }
    expect_each_once(N / 3 * 3);
}

static void shared_scratch(void) {
    int last = -1, sum = 0;
#pragma omp parallel
#pragma omp for schedule(dynamic) lastprivate(conditional : last)
    for (int i = 0; i < N; i++)
        if (i % 1000 == 7) last = i;
    CHECK(last == 2007);
#pragma omp parallel for reduction(inscan, + : sum)
    for (int i = 0; i < N; i++) {
        sum += i;
#pragma omp scan inclusive(sum)
        owner[i] = sum;
    }
    for (int i = 0; i < N; i++) CHECK(owner[i] == i * (i + 1) / 2);
}

static void orphaned(void) {
#pragma omp for schedule(dynamic, 2) ordered
    for (int i = 0; i < N; i++) {
#pragma omp ordered
        hits[i]++;
    }
}

int main(void) {
    static_schedules();
    dynamic_schedules();
    other_schedules();
    runtime_schedules();
    assignments();
    for (int round = 0; round < 100; round++) a_stalled_iteration_holds_up_no_other();
    a_thread_can_run_far_ahead();
    shared_scratch();
    orphaned();
    expect_each_once(N);
}
