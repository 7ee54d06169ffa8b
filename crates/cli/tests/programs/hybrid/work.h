/* Work that takes so much of a thread's CPU time. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const double UNIT = 4e-3;
/* A stall of a virtual machine counts as CPU time, and the slowest thread decides. So the least of a few tries counts. */
enum { TRIES = 3 };

/* By a system call, which the simulator leaves alone. */
static double cpu_time(void) {
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static void work(double units) {
    for (double end = cpu_time() + units * UNIT; cpu_time() < end;) {}
}
