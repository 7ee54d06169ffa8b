/* Record and replay. */
#include "check.h"
#include <raddle/taskgraph.h>

#define IN_A_TEAM PRAGMA(omp parallel) PRAGMA(omp single)
#define FOUR_TIMES for (int round = 0; round < 4; round++)

/* Weak, so that the program also links against a runtime that lacks them. */
__attribute__((weak)) int __kmpc_start_record_task(void *, int, int, int);
__attribute__((weak)) void __kmpc_end_record_task(void *, int, int, int);

static void the_body_runs_once(void) {
    int x = 0, y = 0, sum = 0, bodies = 0;
    IN_A_TEAM FOUR_TIMES {
        if (__kmpc_start_record_task(NULL, 0, 0, 0)) {
            bodies++;
#pragma omp task depend(out : x)
            x++;
#pragma omp task depend(in : x) depend(out : y)
            y = 10 * x;
#pragma omp task depend(in : y)
            ADD(sum, y);
#pragma omp task depend(in : y)
            ADD(sum, y);
        }
        __kmpc_end_record_task(NULL, 0, 0, 0);
        CHECK(LOAD(sum) == 10 * (round + 1) * (round + 2));
    }
    CHECK(bodies == 1);
}

static void the_program_asks_for_the_file(void) {
    setenv("KMP_TDG_DOT", "TrUe", 1);
    the_body_runs_once();
    unsetenv("KMP_TDG_DOT");
}

static void private_copies_start_afresh(void) {
    int sum = 0, bodies = 0;
    IN_A_TEAM FOUR_TIMES RADDLE_TASKGRAPH(1) {
        int value = 5 + round, array[400] = {7};
        bodies++;
#pragma omp task firstprivate(value)
        ADD(sum, (*(volatile int *)&value)++);
#pragma omp task firstprivate(array)
        ADD(sum, (*(volatile int *)array)++);
#if !__clang__
        int varying[value];
        varying[4] = 100;
#pragma omp task firstprivate(varying)
        CHECK((*(volatile int *)&varying[4])++ == 100);
#endif
    }
    CHECK(sum == 48 && bodies == 1);
}

static void nested_tasks_run_once(void) {
    int count = 0, x;
    IN_A_TEAM FOUR_TIMES {
        RADDLE_TASKGRAPH(2) for (int task = 0; task < 5; task++) {
#pragma omp task depend(inout : x)
#pragma omp task
            usleep(500), ADD(count, 1);
        }
        CHECK(LOAD(count) == 5 * (round + 1));
    }
}

static void waits_keep_their_order(void) {
    int step = 0;
    IN_A_TEAM FOUR_TIMES RADDLE_TASKGRAPH(3) {
#pragma omp task
        usleep(1000), CHECK(step++ % 4 == 0);
#pragma omp taskwait
#pragma omp taskgroup
#pragma omp task
#pragma omp task
        usleep(1000), CHECK(step++ % 4 == 1);
#pragma omp task if (0)
        usleep(1000), CHECK(step++ % 4 == 2);
#pragma omp taskloop num_tasks(3)
        for (int i = 0; i < 9; i++)
            if (i == 8) CHECK(step++ % 4 == 3);
    }
    CHECK(step == 16);
}

static void a_graph_follows_earlier_tasks(void) {
    int x = 0;
    IN_A_TEAM FOUR_TIMES {
#pragma omp task depend(out : x)
        usleep(1000), x = 1;
        RADDLE_TASKGRAPH(4)
#pragma omp task depend(inout : x)
        CHECK(x++ == 1);
    }
}

static void threads_record_many_graphs_at_once(void) {
    enum { GRAPHS = 5000 };
    static int counts[GRAPHS], bodies;
#pragma omp parallel
    FOUR_TIMES
#pragma omp for schedule(dynamic)
    for (int graph = 0; graph < GRAPHS; graph++) RADDLE_TASKGRAPH(-1 - graph * 1000) {
        ADD(bodies, 1);
        for (int task = 0; task < 3; task++) {
#pragma omp task depend(inout : counts[graph])
            counts[graph]++;
        }
    }
    for (int graph = 0; graph < GRAPHS; graph++) CHECK(counts[graph] == 12);
    CHECK(bodies == GRAPHS);
}

static void threads_share_one_graph(void) {
    static int count;
#pragma omp parallel num_threads(3)
    for (int round = 0; round < 200; round++) RADDLE_TASKGRAPH(5)
#pragma omp task
        ADD(count, 1);
    CHECK(count == 600);
}

static void graphs_nest_and_are_renewed(void) {
    static int sum;
    FOUR_TIMES RADDLE_TASKGRAPH_RENEWED_IF(6, round == 2) {
#pragma omp task
        RADDLE_TASKGRAPH(7)
#pragma omp task
        sum += 1000;
        RADDLE_TASKGRAPH(8)
#pragma omp task firstprivate(round)
        sum += 1 + round;
    }
    CHECK(sum == 4008);
}

static void a_reduction_inside_is_not_replayed(void) {
    int sum = 0;
    IN_A_TEAM FOUR_TIMES RADDLE_TASKGRAPH(9)
#pragma omp taskloop reduction(+ : sum)
    for (int i = 0; i < 10; i++) sum += i;
    CHECK(sum == 180);
}

static void without_a_warning(void) {
    void (*situations[])(void) = {
        the_body_runs_once, private_copies_start_afresh, nested_tasks_run_once, waits_keep_their_order,
        a_graph_follows_earlier_tasks, threads_record_many_graphs_at_once, threads_share_one_graph,
        graphs_nest_and_are_renewed,
    };
    for (size_t index = 0; index < sizeof situations / sizeof *situations; index++) situations[index]();
}

SITUATIONS(without_a_warning, the_body_runs_once, the_program_asks_for_the_file, waits_keep_their_order,
           a_reduction_inside_is_not_replayed)
