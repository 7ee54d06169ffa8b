/* Programs whose task graphs are known. Tasks sleep, so a busy machine can only lengthen them. */
#include "check.h"
#include <signal.h>
#include <sys/wait.h>

#define IN_A_TEAM PRAGMA(omp parallel) PRAGMA(omp single)

static void units(int count) { usleep(count * 20000); }

/* Work 10, span 6. */
static void diamond(void) {
    int top, left, right;
    IN_A_TEAM {
#pragma omp task depend(out : top) /* top */
        units(1);
#pragma omp task depend(in : top) depend(out : left) /* left */
        units(4);
        for (int task = 0; task < 2; task++) {
#pragma omp task depend(in : top, right) /* right */
            units(2);
        }
#pragma omp task depend(in : left) depend(out : right) /* bottom */
        units(1);
    }
}

/* Work 13, span 8. Each kind of wait adds one or two to the span. */
static void waits(void) {
    int x;
    units(1);
    IN_A_TEAM {
        for (int task = 0; task < 3; task++) {
#pragma omp task
            units(1);
        }
#pragma omp taskwait
#pragma omp taskgroup
#pragma omp task
        for (int task = 0; task < 3; task++) {
#pragma omp task
            units(1);
        }
#pragma omp task if (0)
        units(1);
#pragma omp task depend(out : x)
        units(1);
#pragma omp task
        units(1);
#pragma omp taskwait depend(in : x)
#pragma omp task
        units(2);
    }
    units(1);
}

static long fibonacci(int n) {
    long a, b;
    if (n < 2) return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

/* 242,784 tasks. */
static void large(void) { IN_A_TEAM printf("%ld\n", fibonacci(25)); }

static void crash(void) {
    IN_A_TEAM {
        fibonacci(20);
#pragma omp task
        raise(SIGKILL);
    }
}

static void no_tasks(void) {
#pragma omp parallel
    usleep(1);
    exit(3);
}

static void forks(void) {
    IN_A_TEAM fibonacci(3);
    if (fork() == 0) {
        IN_A_TEAM fibonacci(20);
        exit(0);
    }
    wait(NULL);
}

static void hangs(void) {
    IN_A_TEAM fibonacci(3);
    system("kill $(cut -d' ' -f4 /proc/$PPID/stat)");
    pause();
}

static void odd_name(void) {
    IN_A_TEAM
#line 7 "a\"b\\n<i>&amp;\033.c"
#pragma omp task
    usleep(1);
}

SITUATIONS(diamond, waits, large, crash, no_tasks, forks, hangs, odd_name)
