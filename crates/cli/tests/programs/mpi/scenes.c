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
