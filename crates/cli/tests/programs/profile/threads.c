/* OpenMP programs with one fault each, on the line that names it in a comment. */
#include <omp.h>
#include <signal.h>
#include <string.h>

#include "work.h"

static void healthy(void) {
    for (int round = 0; round < 10; round++) {
#pragma omp parallel for schedule(dynamic) /* healthy */
        for (int item = 0; item < 600; item++) WORK(0.1);
    }
}

static void imbalance(void) {
    healthy();
    for (int round = 0; round < 10; round++) {
#pragma omp parallel for schedule(static) /* imbalance */
        for (int item = 0; item < 100; item++) WORK(item * item * 3e-4);
    }
}

static void inner_imbalance(void) {
#pragma omp parallel
    for (int round = 0; round < 300; round++) {
        WORK(0.2);
#pragma omp barrier
        WORK(round % 2 == omp_get_thread_num() ? 1 : 0);
#pragma omp barrier /* inner_imbalance */
        WORK(0.2);
    }
}

static void serial(void) {
    healthy();
    WORK(400); /* serial */
    healthy();
}

static void serial_start(void) {
    WORK(400); /* serial_start */
    healthy();
}

static void single(void) {
#pragma omp parallel
    for (int round = 0; round < 4; round++) {
        WORK(30);
#pragma omp single /* single */
        WORK(60);
    }
}

static void too_fine(void) {
    static double values[16];
    for (int round = 0; round < 500000; round++) {
#pragma omp parallel for /* too_fine */
        for (int item = 0; item < 16; item++) values[item] += round;
    }
}

static void oversubscription(void) {
#pragma omp parallel num_threads(4 * omp_get_num_procs()) /* oversubscription */
    WORK(100);
}

static void locks(void) {
#pragma omp parallel
    for (int round = 0; round < 200; round++) {
#pragma omp critical /* locks */
        WORK(1);
    }
}

/* As under an unfair lock, one thread waits for it, and the other as long at the barrier. */
static void one_long_hold(void) {
#pragma omp parallel
    {
#pragma omp critical /* one_long_hold */
        WORK(150);
    }
}

static void healthy_tasks(void) {
#pragma omp parallel
#pragma omp single
    for (int item = 0; item < 1000; item++) {
#pragma omp task
        WORK(0.5);
    }
}

static void chain(void) {
    int link = 0;
#pragma omp parallel /* chain */
#pragma omp single nowait
    for (int item = 0; item < 100; item++) {
#pragma omp task depend(inout : link)
        WORK(3);
    }
}

static void nested(void) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2) /* nested */
    for (int round = 0; round < 3; round++) {
#pragma omp parallel num_threads(2)
        WORK(1);
#pragma omp barrier
    }
}

static void killed(void) {
    healthy();
#pragma omp parallel /* killed */
    if (omp_get_thread_num() == 0) {
        WORK(100);
        raise(SIGKILL);
    }
}

static void odd_name(void);

int main(int count, char **arguments) {
#define CASE(name) if (count > 1 && !strcmp(arguments[1], #name)) return name(), 0
    CASE(healthy); CASE(imbalance); CASE(inner_imbalance); CASE(serial); CASE(serial_start); CASE(single);
    CASE(too_fine); CASE(oversubscription); CASE(locks); CASE(healthy_tasks); CASE(chain); CASE(nested);
    CASE(killed); CASE(odd_name); CASE(one_long_hold);
    return 1;
}

#line 1 "=<img src=x onerror=alert(1)>\",&amp;\033.c"
static void odd_name(void) {
#pragma omp parallel
    WORK(omp_get_thread_num() == 0 ? 100 : 1);
}
