/* Regions, their control variables, and the constructs that are not loops. */
#include "check.h"
#include <complex.h>

static int threads;
static int private_value = 41;
static struct { _Alignas(256) char bytes[300]; } private_block = {{1, 2, 3}};
#pragma omp threadprivate(private_value, private_block)

static void nesting(void) {
    int leaves[3][2] = {0};
    CHECK(!omp_in_parallel() && omp_get_level() == 0 && omp_get_max_active_levels() == 1);
#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(2)
    CHECK(omp_get_num_threads() == 1 && omp_get_level() == 2 && omp_get_active_level() == 1);

    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(3)
    {
        int outer = omp_get_thread_num();
#pragma omp parallel if (0)
#pragma omp parallel num_threads(2)
        {
            CHECK(omp_in_parallel() && omp_get_level() == 3 && omp_get_active_level() == 2);
            CHECK(omp_get_ancestor_thread_num(1) == outer && omp_get_ancestor_thread_num(0) == 0);
            CHECK(omp_get_team_size(1) == 3 && omp_get_team_size(2) == 1 && omp_get_team_size(3) == 2);
            CHECK(omp_get_team_size(4) == -1 && omp_get_ancestor_thread_num(-1) == -1);
            leaves[outer][omp_get_thread_num()]++;
        }
        CHECK(omp_get_thread_num() == outer && omp_get_num_threads() == 3);
    }
    for (int i = 0; i < 6; i++) CHECK(leaves[i / 2][i % 2] == 1);
    omp_set_max_active_levels(1);
}

static void control_variables_belong_to_their_task(void) {
    omp_sched_t kind;
    int chunk;
    for (int round = 1; round <= 2; round++) {
        omp_set_schedule(omp_sched_guided, round);
#pragma omp parallel private(kind, chunk)
        {
            omp_get_schedule(&kind, &chunk);
            CHECK(kind == omp_sched_guided && chunk == round && omp_get_max_threads() == threads);
            omp_set_num_threads(100 + omp_get_thread_num());
#pragma omp parallel
            CHECK(omp_get_max_threads() == 100 + omp_get_ancestor_thread_num(1));
        }
        CHECK(omp_get_max_threads() == threads);
    }
}

/* clang passes each shared variable as an argument of its own. */
#define WITH_SHARED(total, ...)                    \
    PRAGMA(omp parallel) CHECK((__VA_ARGS__) == (total))

static void shared_variables(int a, int b, int c, int d, int e, int f, int g, int h, int i) {
    WITH_SHARED(1234, a * 1000 + b * 100 + c * 10 + d);
    WITH_SHARED(12345, a * 10000 + b * 1000 + c * 100 + d * 10 + e);
    WITH_SHARED(-3, a - b + c - d + e - f);
    WITH_SHARED(4, a - b + c - d + e - f + g);
    WITH_SHARED(-6, a * b - c * d + e * f - g * h + i + 21);
}

static void one_thread_constructs(void) {
    int singles = 0, sections[3] = {0}, masked = 0;
#pragma omp parallel
    for (int round = 0; round < 200; round++) {
        int value = -1;
#pragma omp single nowait
        ADD(singles, 1);
#pragma omp single copyprivate(value)
        value = round;
        CHECK(value == round);
#pragma omp sections nowait
        {
            ADD(sections[0], 1);
#pragma omp section
            ADD(sections[1], 1);
        }
#pragma omp masked filter(threads - 1)
        masked += omp_get_thread_num() == threads - 1;
    }
#pragma omp parallel sections
    {
        sections[1]++;
#pragma omp section
        sections[2]++;
    }
    CHECK(singles == 200 && masked == 200 && sections[0] == 200 && sections[1] == 201 && sections[2] == 1);
}

/* Not valid OpenMP, but both peers get over it at the end of the region. */
static void constructs_that_one_thread_skips(void) {
    for (int round = 0; round < 3; round++) {
        int ran = 0;
#pragma omp parallel
        if (omp_get_thread_num() == 0) {
#pragma omp single nowait
            ran++;
        }
#pragma omp parallel
#pragma omp single
        ADD(ran, 1);
        CHECK(ran == 2);
    }
}

static void threadprivate(void) {
#pragma omp parallel
    {
        CHECK(private_value == 41 && private_block.bytes[2] == 3 && (size_t)&private_block % 256 == 0);
        private_value = omp_get_thread_num();
    }
#pragma omp parallel num_threads(2)
    usleep(0);
#pragma omp parallel
    CHECK(private_value == omp_get_thread_num());
    private_value = 7;
#pragma omp parallel copyin(private_value)
    CHECK(private_value == 7);
}

static void exclusion(void) {
    long unnamed = 0, named = 0, locked = 0, nested = 0;
    long double wide = 0;
    omp_lock_t lock;
    omp_nest_lock_t nest;
    omp_init_lock(&lock);
    omp_init_nest_lock(&nest);
#pragma omp parallel for
    for (int i = 0; i < 20000; i++) {
#pragma omp critical
        unnamed++;
#pragma omp critical(name)
        named++;
#pragma omp atomic
        wide += 1;
        if (!omp_test_lock(&lock)) omp_set_lock(&lock);
        locked++;
        omp_unset_lock(&lock);
        omp_set_nest_lock(&nest);
        CHECK(omp_test_nest_lock(&nest) == 2 && omp_test_nest_lock(&nest) == 3);
        omp_unset_nest_lock(&nest);
        omp_unset_nest_lock(&nest);
        nested++;
        omp_unset_nest_lock(&nest);
    }
    CHECK(unnamed == 20000 && named == 20000 && wide == 20000 && locked == 20000 && nested == 20000);

    /* A lock belongs to a task, and even the leader runs a new one. */
    omp_set_lock(&lock);
    omp_set_nest_lock(&nest);
#pragma omp parallel
    CHECK(!omp_test_lock(&lock) && !omp_test_nest_lock(&nest));
    omp_unset_nest_lock(&nest);
    omp_unset_lock(&lock);
    omp_destroy_lock(&lock);
    omp_destroy_nest_lock(&nest);
}

static void reductions(void) {
    int sum = 5, least = 1000, histogram[10] = {0}, length = 10;
    double complex product = 1;
#pragma omp parallel reduction(* : product)
    {
        product *= I;
#pragma omp for reduction(+ : sum) reduction(min : least)
        for (int i = 100; i < 200; i++) {
            sum += i;
            if (i < least) least = i;
        }
        CHECK(sum == 14955 && least == 100);
#pragma omp for reduction(+ : histogram[:length]) nowait
        for (int i = 0; i < 1000; i++) histogram[i % 10]++;
    }
    CHECK(product == ((double complex[]){1, I, -1, -I})[threads % 4]);
    CHECK(histogram[0] == 100 && histogram[9] == 100);
}

static void affinity_format(void) {
    char text[32];
    omp_set_affinity_format("%0.3n/%.2{num_threads}|%3L|%a%%");
    CHECK(omp_get_affinity_format(text, 6) == 31 && strcmp(text, "%0.3n") == 0);
#pragma omp parallel num_threads(2) private(text)
    if (omp_get_thread_num() == 1) {
        CHECK(omp_capture_affinity(text, sizeof text, NULL) == 13);
        CHECK(strcmp(text, "001/ 2|1  |0%") == 0);
    }
    CHECK(omp_capture_affinity(NULL, 0, "%99999n") >= 65535);
}

int main(void) {
    threads = omp_get_max_threads();
    double start = omp_get_wtime();
    threadprivate();
    nesting();
    control_variables_belong_to_their_task();
    shared_variables(1, 2, 3, 4, 5, 6, 7, 8, 9);
    one_thread_constructs();
    constructs_that_one_thread_skips();
    exclusion();
    CHECK(omp_pause_resource_all(omp_pause_hard) == 0);
    reductions();
    affinity_format();
    CHECK(omp_get_wtime() > start && omp_get_wtick() > 0);
}
