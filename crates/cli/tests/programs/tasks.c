/* Tasks and their clauses. Run it with OMP_MAX_TASK_PRIORITY=9. */
#include "check.h"
#include <pthread.h>
#include <stdint.h>

#define IN_A_TEAM PRAGMA(omp parallel) PRAGMA(omp single)

static long fibonacci(int n) {
    long a, b;
    if (n < 2) return n;
#pragma omp task shared(a) untied
    {
#pragma omp taskyield
        a = fibonacci(n - 1);
    }
#pragma omp task shared(b) untied if (n % 3) final(n < 6) mergeable
    {
#pragma omp taskyield
        b = fibonacci(n - 2);
    }
#pragma omp taskwait
    return a + b;
}

static void recursion(void) {
    CHECK(fibonacci(12) == 144);
    IN_A_TEAM CHECK(fibonacci(20) == 6765);
}

static void spawn_tree(int depth, int *leaves) {
    if (depth == 0) ADD(*leaves, 1);
    for (int child = 0; depth && child < 2; child++) {
#pragma omp task
        spawn_tree(depth - 1, leaves);
    }
}

static void groups_and_barriers_wait_for_descendants(void) {
    int in_group = 0, before_barrier = 0, in_region = 0, threads;
#pragma omp parallel
    {
        for (int round = 1; round <= 20; round++) {
#pragma omp single nowait
#pragma omp taskgroup
            spawn_tree(6, &in_group);
            spawn_tree(4, &before_barrier);
#pragma omp barrier
            CHECK(LOAD(in_group) == 64 * round && LOAD(before_barrier) == 16 * round * omp_get_num_threads());
#pragma omp barrier
        }
        if (omp_get_thread_num() == 0) threads = omp_get_num_threads();
        spawn_tree(5, &in_region);
    }
    CHECK(in_region == 32 * threads);
}

/* Each task waits until every thread is in one, whichever thread makes them, and however late. */
static void threads_that_have_left_come_back(void) {
    for (int round = 0; round < 12; round++) {
        int running = 0;
#pragma omp parallel
        if (omp_get_thread_num() == round % omp_get_num_threads()) {
            usleep(round % 3 * 4000);
            for (int task = 0; task < omp_get_num_threads(); task++) {
#pragma omp task
                {
                    ADD(running, 1);
                    AWAIT(LOAD(running) == omp_get_num_threads());
                }
            }
        }
#pragma omp parallel
        CHECK(LOAD(running) == omp_get_num_threads());
    }
}

static void private_data(void) {
    struct { _Alignas(64) int values[1000]; } large = {{1, [999] = 2}};
    IN_A_TEAM for (int task = 0; task < 50; task++) {
        char small = task;
        large.values[1] = task;
#pragma omp task firstprivate(large, small, task)
        CHECK((uintptr_t)&large % 64 == 0 && large.values[1] == task && large.values[999]++ == 2 && small == task);
    }
}

static void final_tasks(void) {
    IN_A_TEAM {
        CHECK(!omp_in_final());
#pragma omp task final(1)
        {
            int ran = 0;
#pragma omp task shared(ran)
            ran = omp_in_final();
            CHECK(ran);
        }
    }
}

static void control_variables(void) {
    IN_A_TEAM {
        int initial = omp_get_max_threads();
        for (int task = 1; task <= 40; task++) {
            omp_set_num_threads(task % 2 ? initial : 100 + task);
#pragma omp task
            {
                CHECK(omp_get_max_threads() == (task % 2 ? initial : 100 + task));
                omp_set_num_threads(7);
#pragma omp task
                CHECK(omp_get_max_threads() == 7);
            }
        }
#pragma omp taskwait
        CHECK(omp_get_max_threads() == 140);
    }
}

static void a_nestable_lock_belongs_to_its_task(void) {
    omp_nest_lock_t lock;
    omp_init_nest_lock(&lock);
    IN_A_TEAM {
        omp_set_nest_lock(&lock);
#pragma omp task if (0) shared(lock)
        CHECK(omp_test_nest_lock(&lock) == 0);
        CHECK(omp_test_nest_lock(&lock) == 2);
        omp_unset_nest_lock(&lock);
        omp_unset_nest_lock(&lock);
    }
}

/* A thread that waits inside a critical section must not take up another task that enters it. */
static void only_descendants_run_in_a_wait(void) {
    int count = 0;
    IN_A_TEAM for (int task = 0; task < 100; task++) {
#pragma omp task
#pragma omp critical
        {
#pragma omp task
            usleep(100), count++;
#pragma omp taskyield
#pragma omp taskwait
        }
    }
    CHECK(count == 100);
}

static void depend_objects_and_waits(void) {
    int x = 0, y = 0;
    omp_depend_t object;
    IN_A_TEAM {
#pragma omp depobj(object) depend(inout : x)
#pragma omp task depend(depobj : object)
        usleep(2000), x = 1;
#pragma omp depobj(object) update(in)
#pragma omp task depend(depobj : object) depend(out : y)
        usleep(2000), y = x + 1;
#pragma omp taskwait depend(in : y)
        CHECK(y == 2);
#pragma omp depobj(object) destroy
#if __clang__
#pragma omp task depend(out : x)
        usleep(2000), x = 5;
#pragma omp taskwait depend(in : x) depend(out : y) nowait
#pragma omp task depend(in : y)
        CHECK(x == 5);
#endif
    }
}

/* The first of the set waits for something that only the second brings about. */
static void mutually_exclusive_tasks_run_in_any_order(void) {
    int gate = 0, sum = 0, inside = 0;
    omp_event_handle_t event;
    IN_A_TEAM {
#pragma omp task detach(event) depend(out : gate)
        gate = 1;
#pragma omp task depend(in : gate) depend(mutexinoutset : sum)
        sum += 100;
        for (int task = 0; task < 20; task++) {
#pragma omp task depend(mutexinoutset : sum)
            {
                CHECK(ADD(inside, 1) == 0);
                usleep(100);
                if (++sum == 20) omp_fulfill_event(event);
                ADD(inside, -1);
            }
        }
#pragma omp task depend(in : sum)
        CHECK(sum == 120);
    }
}

static int is_fulfilled;

static void *fulfill_later(void *event) {
    usleep(10000);
    ADD(is_fulfilled, 1);
    omp_fulfill_event((omp_event_handle_t)event);
    return NULL;
}

static void detach_and_wait(void) {
    omp_event_handle_t early, late;
    pthread_t thread;
    int followed = is_fulfilled = 0;
#pragma omp task detach(early)
    omp_fulfill_event(early);
#pragma omp task detach(late) depend(out : followed)
    usleep(1);
#pragma omp task depend(in : followed) shared(followed)
    followed = LOAD(is_fulfilled);
    pthread_create(&thread, NULL, fulfill_later, (void *)late);
#pragma omp taskwait
    CHECK(followed);
    pthread_join(thread, NULL);
}

static void events(void) {
    detach_and_wait();
    IN_A_TEAM detach_and_wait();
}

/* The other threads are held back, so the creator alone decides the order. */
static void priorities(void) {
    int order[9], ran = 0, is_done = 0;
    CHECK(omp_get_max_task_priority() == 9);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        for (int task = 0; task < 9; task++) {
#pragma omp task priority(task * 4 % 9)
            order[ran++] = task * 4 % 9;
        }
#pragma omp taskwait
        ADD(is_done, 1);
    } else {
        AWAIT(LOAD(is_done));
    }
    for (int task = 0; task < 9; task++) CHECK(order[task] == 8 - task);
}

#define TASKLOOP(tasks, ...)                                               \
    {                                                                      \
        int is_first = 1, count = 0;                                       \
        long last = 0, sum = 0;                                            \
        PRAGMA(omp taskloop firstprivate(is_first) lastprivate(last) reduction(+ : sum) shared(count) __VA_ARGS__) \
        for (long i = 250; i > -50; i -= 3) {                              \
            ADD(count, is_first);                                          \
            is_first = 0, last = i, sum += i;                              \
        }                                                                  \
        CHECK((tasks) && last == -47 && sum == 10150);                     \
    }

static void taskloops(void) {
    IN_A_TEAM {
        TASKLOOP(count >= 1)
        TASKLOOP(count == 7, num_tasks(7))
        TASKLOOP(count == 100, num_tasks(1000) if (0))
        TASKLOOP(count == 3, grainsize(30))
        TASKLOOP(count == 4, grainsize(strict : 30))
        unsigned long long sum = 0, start = -20ull;
#pragma omp taskloop nogroup shared(sum)
        for (unsigned long long i = start; i < -10ull; i++) ADD(sum, i - start);
#pragma omp taskwait
        CHECK(sum == 45);
#define DOWNWARDS(type) PRAGMA(omp taskloop shared(sum)) for (type i = -start; i > 0; i -= 2) ADD(sum, i);
        DOWNWARDS(unsigned char)
        DOWNWARDS(unsigned short)
        DOWNWARDS(unsigned)
        CHECK(sum == 45 + 3 * 110);
    }
}

static void task_reductions(void) {
    int sum = 0, product = 1, array[3] = {0}, threads = 0;
    IN_A_TEAM
#pragma omp taskgroup task_reduction(+ : sum, array) task_reduction(* : product)
    for (int task = 1; task <= 10; task++) {
#pragma omp task in_reduction(+ : sum, array) in_reduction(* : product)
        {
            product *= task, array[task % 3]++;
#pragma omp task in_reduction(+ : sum)
            sum += task;
        }
    }
    CHECK(sum == 55 && product == 3628800 && array[1] == 4);
#pragma omp parallel reduction(task, + : threads)
    {
#pragma omp task in_reduction(+ : threads)
        threads++;
#pragma omp for reduction(task, + : sum) schedule(dynamic)
        for (int task = 0; task < 45; task++) {
#pragma omp task in_reduction(+ : sum)
            sum++;
        }
    }
    CHECK(sum == 100 && threads == omp_get_max_threads());
}

static void regions_inside_tasks(void) {
    int leaves = 0, levels = omp_get_max_active_levels();
    omp_set_max_active_levels(2);
    IN_A_TEAM for (int task = 0; task < 10; task++) {
#pragma omp task
#pragma omp parallel num_threads(2)
#pragma omp single nowait
        spawn_tree(3, &leaves);
    }
    CHECK(leaves == 80);
    omp_set_max_active_levels(levels);
}

SITUATIONS(recursion, groups_and_barriers_wait_for_descendants, threads_that_have_left_come_back, private_data,
           final_tasks, control_variables, a_nestable_lock_belongs_to_its_task, only_descendants_run_in_a_wait,
           depend_objects_and_waits, mutually_exclusive_tasks_run_in_any_order, events, priorities, taskloops,
           task_reductions, regions_inside_tasks)
