/* Regions whose time on N cores is known. For each, it prints a name, the time that it saw and the right one. */
#include "work.h"
#include <omp.h>
#include <stdio.h>
#include <string.h>

static int threads;

static double serial_share(void) {
    work(3);
#pragma omp parallel for
    for (int i = 0; i < threads; i++) work(1);
    return 4;
}

static double imbalance(void) {
#pragma omp parallel
    {
        work(omp_get_thread_num() == 1 ? 5 : 0.5);
#pragma omp barrier
        work(omp_get_thread_num() == 0 ? 3 : 0.5);
    }
    return 8;
}

static double dynamic_loop(void) {
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i <= 8 * threads; i++) work(i == 8 * threads ? 3 : 0.25);
    return 5;
}

static double critical(void) {
#pragma omp parallel
    {
        work(1);
#pragma omp critical
        work(0.5);
    }
    return 1 + 0.5 * threads;
}

static double own_locks(void) {
#pragma omp parallel
    {
        omp_lock_t lock;
        omp_init_lock(&lock);
        omp_set_lock(&lock);
        work(2);
        omp_unset_lock(&lock);
    }
    return 2;
}

static double tasks(void) {
    static int link;
#pragma omp parallel
#pragma omp single
    {
        for (int i = 0; i < 2 * threads; i++) {
#pragma omp task
            work(1);
        }
#pragma omp taskwait
        for (int i = 0; i < 6; i++) {
#pragma omp task depend(inout : link)
            work(1 + link);
        }
    }
    return 8;
}

static double nested(void) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
        work(omp_get_thread_num() * 8);
#pragma omp parallel num_threads(4)
        work(2);
    }
    return 10;
}

static double too_many_threads(void) {
#pragma omp parallel num_threads(2 * threads)
    work(1);
    return 2;
}

static double sleeps(void) {
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 3 * threads; i++) usleep(UNIT * 1e6);
    return 3;
}

#define CASE(name) {#name, name}

int main(int count, char **wanted) {
    const struct {
        const char *name;
        double (*run)(void);
    } cases[] = {CASE(serial_share), CASE(imbalance), CASE(dynamic_loop), CASE(critical),
                 CASE(own_locks),    CASE(tasks),     CASE(sleeps),       CASE(nested),
                 CASE(too_many_threads)};
#pragma omp parallel num_threads(2 * omp_get_max_threads())
    work(0);
#pragma omp parallel
#pragma omp single
    threads = omp_get_num_threads();
    printf("threads %d %d\n", threads, omp_get_num_procs());
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (count > 1 && strcmp(wanted[1], cases[i].name)) continue;
        double least = 1e9, right = 0;
        for (int try = 0; try < TRIES && least > 1.03 * right; try++) {
            double start = omp_get_wtime();
            right = cases[i].run() * UNIT;
            double seen = omp_get_wtime() - start;
            if (seen < least) least = seen;
        }
        printf("%s %.6f %.6f\n", cases[i].name, least, right);
    }
}
