/* What must hold however many tasks there are. Run it with two threads or more. */
#include "check.h"
#include <malloc.h>
#include <raddle/taskgraph.h>
#include <sys/resource.h>
#include <time.h>

#define IN_A_TEAM PRAGMA(omp parallel) PRAGMA(omp single)

enum { MANY = 10000000, MOST_MEGABYTES = 128, EMPTY = 100000 };

static void check_memory(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    CHECK(usage.ru_maxrss < MOST_MEGABYTES * 1024);
}

static void a_producer_needs_bounded_memory(void) {
    long count = 0;
    IN_A_TEAM {
        for (int task = 0; task < MANY; task++) {
#pragma omp task
            __asm__ volatile("");
        }
        /* All wait for the first, and each names an address of its own. */
        for (long task = 0; task < MANY / 5; task++) {
#pragma omp task depend(inout : count) depend(in : ((char *)&count)[8 + task])
            if (count++ == 0) usleep(300000);
        }
    }
    CHECK(count == MANY / 5);
    check_memory();
}

static void large_tasks_need_bounded_memory(void) {
    struct { char bytes[100000]; } large = {{1}};
    long count = 0;
    IN_A_TEAM for (int task = 0; task < 5000; task++) {
#pragma omp task firstprivate(large) depend(inout : count)
        if ((count += large.bytes[task % 2]) == 1) usleep(50000);
    }
    CHECK(count == 2500);
    check_memory();
}

static void huge_tasks_need_bounded_memory(void) {
    struct { char bytes[1 << 20]; } huge = {{1}};
    long count = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int task = 0; task < 300; task++) {
#pragma omp task firstprivate(huge) depend(inout : count)
        if ((count += huge.bytes[task % 2]) == 1) usleep(700000);
    }
    CHECK(count == 150);
    check_memory();
    /* The next situation may allocate from another thread's heap. */
    malloc_trim(0);
}

static void walk(long left, long *count) {
    if (left == 0) return;
#pragma omp task
    ADD(*count, 1);
#pragma omp task
    walk(left - 1, count);
}

static void a_recursion_that_never_waits_needs_no_stack(void) {
    long count = 0;
    IN_A_TEAM walk(MANY / 5, &count);
    CHECK(count == MANY / 5);
    check_memory();
}

static long descend(long left) {
    long below = 0;
    if (left == 0) return 0;
#pragma omp task shared(below)
    below = descend(left - 1);
#pragma omp taskwait
    return below + 1;
}

/* libgomp overflows 8 MiB before this depth. */
static void a_recursion_that_waits_needs_little(void) { IN_A_TEAM CHECK(descend(25000) == 25000); }

/* The last two tasks can only finish side by side. The number before them varies, so that they meet
 * the producer in each of its states. */
static void make_small_then_large(int small, int *met, char *cells) {
    for (int task = 0; task < small + 2; task++) {
        int is_large = task >= small;
#define BODY if (is_large) { ADD(*met, 1); AWAIT(LOAD(*met) == 2); }
        if (cells) {
#pragma omp task depend(inout : cells[task % 8])
            BODY
        } else {
#pragma omp task
            BODY
        }
    }
}

static void large_tasks_spread_after_small_ones(void) {
    static char cells[8];
    static int met;
    IN_A_TEAM for (int round = 0; round < 260; round++) {
        int small = round < 2 ? EMPTY : 3000 + round / 2;
        for (int replay = 0; replay < 2; replay++) {
            met = 0;
            RADDLE_TASKGRAPH(round) make_small_then_large(small, &met, round % 2 ? cells : NULL);
            CHECK(met == 2);
        }
    }
}

static void a_task_may_wait_for_one_made_much_later(void) {
    int flag = 0;
    IN_A_TEAM {
#pragma omp task
        AWAIT(LOAD(flag));
        for (int task = 0; task <= EMPTY; task++) {
#pragma omp task
            if (task == EMPTY) ADD(flag, 1);
        }
    }
}

static void an_event_may_come_after_many_successors(void) {
    long count = 0;
    omp_event_handle_t event;
    IN_A_TEAM {
#pragma omp task detach(event) depend(out : count)
        count = 0;
        for (int task = 0; task < EMPTY; task++) {
#pragma omp task depend(inout : count)
            count++;
        }
        omp_fulfill_event(event);
    }
    CHECK(count == EMPTY);
}

/* Each task names two of the cells, so some are woken by one and must wait for the other. */
static void many_tasks_may_wait_for_an_exclusion(void) {
    static int cells[5];
    IN_A_TEAM for (int task = 0; task < EMPTY; task++) {
        int *first = &cells[task % 5], *second = &cells[task / 5 % 5];
#pragma omp task depend(mutexinoutset : *first, *second)
        {
            int before = *first;
            if (task % 20000 == 0) usleep(20000);
            *first = before + 1;
            ++*second;
        }
    }
    for (int cell = 0; cell < 5; cell++) CHECK(cells[cell] == 2 * EMPTY / 5);
}

/* Each wait must find its own descendants behind all the other tasks with a priority. */
static void waits_stay_quick_among_many_priorities(void) {
    long count = 0;
    clock_t start = clock();
    IN_A_TEAM for (int task = 0; task < EMPTY; task++) {
#pragma omp task priority(2)
#pragma omp taskgroup
#pragma omp task priority(1)
        if (ADD(count, 1) % 1000 == 0) {
#pragma omp task priority(1)
            usleep(1);
        }
    }
    CHECK(count == EMPTY && clock() - start < 20 * CLOCKS_PER_SEC);
}

static void a_task_may_hold_very_many_locks(void) {
    enum { LOCKS = 300000 };
    static omp_nest_lock_t locks[LOCKS];
    clock_t start = clock();
    for (int i = 0; i < LOCKS; i++) {
        omp_init_nest_lock(&locks[i]);
        omp_set_nest_lock(&locks[i]);
    }
    for (int i = 0; i < LOCKS; i++) CHECK(omp_test_nest_lock(&locks[i]) == 2);
    for (int i = 0; i < 2 * LOCKS; i++) omp_unset_nest_lock(&locks[i % LOCKS]);
    CHECK(omp_test_nest_lock(&locks[0]) == 1);
    CHECK(clock() - start < 20 * CLOCKS_PER_SEC);
}

SITUATIONS(huge_tasks_need_bounded_memory, large_tasks_need_bounded_memory,
           a_producer_needs_bounded_memory,
           a_recursion_that_never_waits_needs_no_stack,
           a_recursion_that_waits_needs_little, large_tasks_spread_after_small_ones,
           a_task_may_wait_for_one_made_much_later, an_event_may_come_after_many_successors,
           many_tasks_may_wait_for_an_exclusion, waits_stay_quick_among_many_priorities,
           a_task_may_hold_very_many_locks)
