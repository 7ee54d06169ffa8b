/* Run it with OMP_CANCELLATION=true. */
#include "check.h"

/* The team is used again after each, and at once. */
#define OFTEN for (int round = 0; round < 30; round++)

static void regions(void) {
    OFTEN {
        int passed = 0;
#pragma omp parallel
        {
            if (omp_get_thread_num() == round % omp_get_num_threads()) {
                usleep(round % 3 * 3000);
#pragma omp cancel parallel
            }
#pragma omp for schedule(dynamic)
            for (int i = 0; i < 100; i++) __asm__ volatile("");
            ADD(passed, 1);
        }
        CHECK(passed == 0);
#pragma omp parallel
        {
#pragma omp cancel parallel if (0)
#pragma omp barrier
            ADD(passed, 1);
        }
        CHECK(passed == omp_get_max_threads());
    }
}

static void loops_and_sections(void) {
    int ran = 0, sum = 0;
#pragma omp parallel
    OFTEN {
#pragma omp for schedule(dynamic)
        for (long i = 0; i < 1L << 40; i++) {
#pragma omp cancel for if (i == 5000)
#pragma omp cancellation point for
        }
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 1000; i++) {
#pragma omp cancel for if (i < 0)
#pragma omp cancellation point for
            ADD(sum, 1);
        }
#pragma omp sections
        {
#pragma omp section
            {
#pragma omp cancel sections
                ADD(ran, 1);
            }
        }
    }
    CHECK(ran == 0 && sum == 30000);
}

static void task_groups(void) {
    int ran = 0, x;
#pragma omp parallel
#pragma omp single
    {
#pragma omp taskgroup
        for (int task = 0; task < 100; task++) {
#pragma omp task depend(inout : x)
            {
                ran++;
#pragma omp cancel taskgroup if (task == 9)
            }
        }
#pragma omp task
        ran += 100;
    }
    CHECK(ran == 110);
}

SITUATIONS(regions, loops_and_sections, task_groups)
