/* Simulated time as a program sees it, with computation off: clocks CLOCK_STEP TEST_STEP. */
#include "check.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static double clock_step, test_step;

static double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec % 100000000 + time.tv_nsec * 1e-9;
}

static double date(void) {
    struct timeval time;
    gettimeofday(&time, NULL);
    return time.tv_sec % 100000000 + time.tv_usec * 1e-6;
}

#define CHECK_TAKES(seconds, now, action)                 \
    do {                                                  \
        double before = now;                              \
        action;                                           \
        CHECK(fabs(now - before - (seconds)) < 3e-6);     \
    } while (0)

static void sleeps(void) {
    CHECK_TAKES(3600, MPI_Wtime(), sleep(3600));
    CHECK_TAKES(0.25, date(), usleep(250000));
    CHECK_TAKES(1000, time(NULL), sleep(1000));
    CHECK_TAKES(500.5, seconds_on(CLOCK_MONOTONIC), nanosleep(&(struct timespec){500, 500000000}, NULL));
    CHECK_TAKES(600, seconds_on(CLOCK_REALTIME), poll(NULL, 0, 600000));
    struct timeval left = {700, 250000};
    CHECK_TAKES(700.25, MPI_Wtime(), select(0, NULL, NULL, NULL, &left));
    CHECK(left.tv_sec == 0 && left.tv_usec == 0);
    CHECK_TAKES(0, (double)clock() / CLOCKS_PER_SEC, sleep(800));
}

static void deadlines(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += 900;
    CHECK_TAKES(900, MPI_Wtime(), clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL));

    sem_t never;
    sem_init(&never, 0, 0);
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += 1000000;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    CHECK_TAKES(0.001, MPI_Wtime(), CHECK(sem_timedwait(&never, &deadline) == -1 && errno == ETIMEDOUT));
}

static void repeated_reads(void) {
    double first = MPI_Wtime();
    for (int read = 1; read < 1000; read++) MPI_Wtime();
    CHECK(fabs(MPI_Wtime() - first - 1000 * clock_step) < clock_step / 2);
    /* A busy wait ends. */
    while (MPI_Wtime() < first + 1e-3) {}
}

static void single_reads(void) {
    double first = MPI_Wtime();
    MPI_Barrier(MPI_COMM_SELF);
    CHECK(MPI_Wtime() == first);
}

static void failed_tests(void) {
    MPI_Request request;
    int word, is_done, tests = 0;
    if (rank == 1) usleep(10000), MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    if (rank != 0 || size == 1) return;
    MPI_Irecv(&word, 1, MPI_INT, 1, 0, WORLD, &request);
    do tests++, MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    while (!is_done);
    CHECK(fabs(tests * test_step - 0.01) < 1e-4);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    clock_step = atof(argv[1]);
    test_step = atof(argv[2]);
    start();
    RUN(single_reads, repeated_reads, failed_tests, sleeps, deadlines);
    return finish();
}
