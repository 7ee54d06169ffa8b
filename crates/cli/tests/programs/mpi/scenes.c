/* Short runs whose time, messages or output are known: scenes SCENE [AMOUNT]. */
#include "check.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const char *scene;

static bool is(const char *name) { return strcmp(scene, name) == 0; }

/* The C library's clock is simulated, but the kernel's is not. */
static double cpu_seconds(void) {
    struct timespec time;
    syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* Every other rank sends to rank 0, rank 1 after a second. */
static void converge(char *data, int bytes) {
    MPI_Request requests[size];
    for (int other = 1; rank == 0 && other < size; other++)
        MPI_Irecv(data + (size_t)other * bytes, bytes, MPI_BYTE, other, 0, WORLD, &requests[other]);
    if (rank == 0) MPI_Waitall(size - 1, requests + 1, MPI_STATUSES_IGNORE);
    else sleep(1), MPI_Send(data, bytes, MPI_BYTE, 0, 0, WORLD);
}

/* The order of the wildcards shows every detail of the timing. */
static void race(char *data, int rounds) {
    MPI_Status status;
    random_state = rank;
    for (int round = 0; rank > 0 && round < rounds; round++)
        MPI_Send(data, random_between(0, 100000), MPI_BYTE, 0, 0, WORLD);
    for (int round = 0; rank == 0 && round < rounds * (size - 1); round++) {
        MPI_Recv(data, 100000, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &status);
        printf("%d %a\n", status.MPI_SOURCE, MPI_Wtime());
    }
}

/* It prints what is left of its own marks in two large blocks and a small one. */
static void hoard(size_t bytes) {
    char *volatile blocks[] = {malloc(bytes), realloc(calloc(1, bytes / 2), bytes), malloc(100)};
    for (int index = 0; index < 3; index++) memset(blocks[index], 10 * index + rank, index < 2 ? bytes : 100);
    MPI_Barrier(WORLD);
    if (rank == 0) printf("%d %d %d\n", blocks[0][bytes - 1], blocks[1][0], blocks[2][0]);
    for (int index = 0; index < 3; index++) free(blocks[index]);
}

/* The broadcast goes on during the sleep. */
static void overlap(char *data, int bytes) {
    MPI_Request request = RESULT(MPI_Request, MPI_Ibcast, data, bytes, MPI_BYTE, 0, WORLD);
    usleep(2000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void forget(char *data, int bytes) {
    if (rank == 0) MPI_Send(data, bytes, MPI_BYTE, 1, 0, WORLD);
    if (rank == 1) {
        MPI_Request request = RESULT(MPI_Request, MPI_Irecv, data, bytes, MPI_BYTE, 0, 0, WORLD);
        MPI_Request_free(&request);
    }
    MPI_Barrier(WORLD);
}

/* A lock takes a round trip, and so does the put with its confirmation. */
static void put(char *data, int bytes) {
    MPI_Win window = RESULT(MPI_Win, MPI_Win_create, data, bytes, 1, MPI_INFO_NULL, WORLD);
    double start = MPI_Wtime();
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        MPI_Put(data, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window);
        MPI_Win_unlock(1, window);
        printf("%.6f\n", MPI_Wtime() - start);
    }
    MPI_Win_free(&window);
}

/* With `splits`, it has what SimGrid's own traces cannot hold. */
static void mix(char *data, int splits) {
    int counts[size], places[size];
    MPI_Request request = RESULT(MPI_Request, MPI_Irecv, data, 90000, MPI_BYTE, splits ? MPI_ANY_SOURCE : left, 3, WORLD);
    MPI_Send(data + 90000, 1000 * (rank + 1), MPI_BYTE, right, 3, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Bcast(data, 20000, MPI_INT, size - 1, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, data, 1000, MPI_DOUBLE, MPI_SUM, WORLD);
    for (int other = 0; other < size; other++) counts[other] = 100 * other, places[other] = 1000 * other;
    MPI_Gatherv(data + 90000, counts[rank], MPI_SHORT, data, counts, places, MPI_SHORT, 1, WORLD);
    MPI_Alltoall(data + 90000, 50, MPI_INT, data, 50, MPI_INT, WORLD);
    if (!splits) return;
    usleep(100 * rank);
    MPI_Comm half = COMM(MPI_Comm_split, WORLD, rank % 2, 0);
    MPI_Allreduce(MPI_IN_PLACE, data, 10000, MPI_DOUBLE, MPI_SUM, half);
    MPI_Comm_free(&half);
}

/* The last rank finishes its line first. */
static void speak(void) {
    printf("rank ");
    fflush(stdout);
    sleep(size - rank);
    printf("%d\n", rank);
    fprintf(stderr, "error of %d\n", rank);
}

int main(int argc, char **argv) {
    int amount = argument_or(argc, argv, 2, 0);
    scene = argv[1];
    start();
    char *data = calloc(size, amount + 100000), *result = calloc(size, amount + 1);
    char line[MPI_MAX_PROCESSOR_NAME];
    if (is("converge")) converge(data, amount);
    if (is("race")) race(data, amount);
    for (int round = 0; is("move") && round < amount; round++) CHECK(getpid() > 0 && MPI_Barrier(WORLD) == 0);
    if (is("hoard")) hoard((size_t)amount << 20);
    if (is("overlap")) overlap(data, amount);
    if (is("forget")) forget(data, amount);
    if (is("mixed")) mix(data, amount);
    if (is("put")) put(data, amount);
    if (is("speak")) speak();
    if (is("listen")) printf("%d: %s", rank, fgets(line, sizeof line, stdin) ? line : "nothing\n");
    if (is("hosts")) INT(MPI_Get_processor_name, line), puts(line);
    if (is("compute") && rank == 0)
        for (double start = cpu_seconds(); cpu_seconds() < start + amount * 1e-3;) {}
    if (is("barrier") || is("compute")) MPI_Barrier(WORLD);
    if (is("bcast")) MPI_Bcast(data, amount, MPI_BYTE, 0, WORLD);
    if (is("allreduce")) MPI_Allreduce(data, result, amount, MPI_BYTE, MPI_BOR, WORLD);
    if (is("allgather")) MPI_Allgather(data, amount, MPI_BYTE, result, amount, MPI_BYTE, WORLD);
    if (is("alltoall")) MPI_Alltoall(data, amount, MPI_BYTE, result, amount, MPI_BYTE, WORLD);
    return MPI_Finalize();
}
