/* Work that takes so much of a thread's CPU time. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const double UNIT = 4e-3;

/* By a system call, which the simulator leaves alone. */
static double cpu_time(void) {
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

/* The nanoseconds that all work has taken beyond its due. A stall of a virtual machine counts as CPU time. */
static _Atomic long overrun;

static void work(double units) {
    double now = cpu_time(), end = now + units * UNIT;
    while (now < end) now = cpu_time();
    overrun += (long)((now - end) * 1e9);
}
