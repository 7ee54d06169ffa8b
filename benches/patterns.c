/* Common patterns of MPI traffic: patterns PATTERN ROUNDS [BYTES].
 *
 * Prints the number of messages and the time at which the last rank finished. There are no mutable
 * globals, because SMPI is fastest when its ranks share them.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

enum { AXES = 3, FACES = 2 * AXES };

typedef struct {
    int rank, size, rounds, bytes;
    char *out, *in;
} Run;

/* Each pattern returns the messages of one round among all ranks. */

static long pingpong(Run run) {
    int partner = run.rank ^ 1;
    for (int turn = 0; partner < run.size && turn < 2 * run.rounds; turn++)
        if (turn % 2 == run.rank % 2) MPI_Send(run.out, run.bytes, MPI_BYTE, partner, 0, WORLD);
        else MPI_Recv(run.in, run.bytes, MPI_BYTE, partner, 0, WORLD, MPI_STATUS_IGNORE);
    return run.size / 2 * 2;
}

static long ring(Run run) {
    int left = (run.rank + run.size - 1) % run.size, right = (run.rank + 1) % run.size;
    for (int round = 0; round < run.rounds; round++)
        MPI_Sendrecv(run.out, run.bytes, MPI_BYTE, right, 0, run.in, run.bytes, MPI_BYTE, left, 0, WORLD,
                     MPI_STATUS_IGNORE);
    return run.size;
}

/* On a periodic grid. MPI_Dims_create is avoided, since libraries differ in the shape they choose. */
static void find_neighbours(Run run, int neighbours[FACES]) {
    for (int axis = 0, stride = 1; axis < AXES; axis++) {
        int rest = run.size / stride, side = 1;
        for (int divisor = 1; divisor <= rest; divisor++) {
            long volume = 1;
            for (int later = axis; later < AXES; later++) volume *= divisor;
            if (volume > rest) break;
            if (rest % divisor == 0) side = divisor;
        }
        int place = run.rank / stride % side;
        neighbours[2 * axis] = run.rank + ((place + side - 1) % side - place) * stride;
        neighbours[2 * axis + 1] = run.rank + ((place + 1) % side - place) * stride;
        stride *= side;
    }
}

/* A face has between `least` and `run.bytes` bytes. */
static long exchange_faces(Run run, int least) {
    int neighbours[FACES], lengths[FACES];
    MPI_Request requests[2 * FACES];
    MPI_Status statuses[2 * FACES];
    find_neighbours(run, neighbours);
    for (int face = 0; face < FACES; face++)
        lengths[face] = least + ((run.rank * FACES + face) * 2654435761u >> 8) % (run.bytes - least + 1);
    for (int round = 0; round < run.rounds; round++) {
        for (int face = 0; face < FACES; face++)
            MPI_Irecv(run.in + face * run.bytes, run.bytes, MPI_BYTE, neighbours[face ^ 1], face, WORLD,
                      &requests[face]);
        for (int face = 0; face < FACES; face++)
            MPI_Isend(run.out, lengths[face], MPI_BYTE, neighbours[face], face, WORLD, &requests[FACES + face]);
        MPI_Waitall(2 * FACES, requests, statuses);
    }
    return (long)FACES * run.size;
}

static long halo(Run run) { return exchange_faces(run, run.bytes); }
static long halo_unequal(Run run) { return exchange_faces(run, run.bytes / 2); }

/* The count is that of recursive doubling. */
static long allreduce(Run run) {
    for (int round = 0; round < run.rounds; round++)
        MPI_Allreduce(run.out, run.in, run.bytes / sizeof(double), MPI_DOUBLE, MPI_SUM, WORLD);
    int steps = 0;
    while (2 << steps <= run.size) steps++;
    return ((long)steps << steps) + 2 * (run.size - (1 << steps));
}

/* The count is that of pairwise exchange. */
static long alltoall(Run run) {
    for (int round = 0; round < run.rounds; round++)
        MPI_Alltoall(run.out, run.bytes, MPI_BYTE, run.in, run.bytes, MPI_BYTE, WORLD);
    return (long)run.size * (run.size - 1);
}

static long master_worker(Run run) {
    long workers = run.size - 1;
    for (long job = 0; run.rank == 0 && job < workers * run.rounds; job++) {
        MPI_Status status;
        MPI_Recv(run.in, run.bytes, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &status);
        MPI_Send(run.out, run.bytes, MPI_BYTE, status.MPI_SOURCE, 0, WORLD);
    }
    for (int round = 0; run.rank > 0 && round < run.rounds; round++) {
        MPI_Send(run.out, run.bytes, MPI_BYTE, 0, 0, WORLD);
        MPI_Recv(run.in, run.bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    return 2 * workers;
}

/* These count operations, not messages. */

static long one_sided(Run run, void (*operate)(Run, int, MPI_Win)) {
    MPI_Win window;
    MPI_Win_create(run.in, run.bytes, 1, MPI_INFO_NULL, WORLD, &window);
    for (int round = 0; round < run.rounds; round++) operate(run, (run.rank + 1) % run.size, window);
    MPI_Win_free(&window);
    return run.size;
}

static void put_between_fences(Run run, int target, MPI_Win window) {
    MPI_Win_fence(0, window);
    MPI_Put(run.out, run.bytes, MPI_BYTE, target, 0, run.bytes, MPI_BYTE, window);
    MPI_Win_fence(0, window);
}

static void get_under_lock(Run run, int target, MPI_Win window) {
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
    MPI_Get(run.out, run.bytes, MPI_BYTE, target, 0, run.bytes, MPI_BYTE, window);
    MPI_Win_unlock(target, window);
}

static void add_under_lock(Run run, int target, MPI_Win window) {
    int count = run.bytes / sizeof(double);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    MPI_Accumulate(run.out, count, MPI_DOUBLE, target, 0, count, MPI_DOUBLE, MPI_SUM, window);
    MPI_Win_unlock(target, window);
}

static long put(Run run) { return one_sided(run, put_between_fences); }
static long get(Run run) { return one_sided(run, get_under_lock); }
static long accumulate(Run run) { return one_sided(run, add_under_lock); }

static long nonblocking(Run run) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int round = 0; round < run.rounds; round++) {
        MPI_Iallreduce(run.out, run.in, 1, MPI_DOUBLE, MPI_SUM, WORLD, &requests[0]);
        MPI_Ibcast(run.in + 8, run.bytes - 8, MPI_BYTE, 0, WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
    }
    return 2 * run.size;
}

/* A ring of every other double. */
static long strided(Run run) {
    int left = (run.rank + run.size - 1) % run.size, right = (run.rank + 1) % run.size;
    MPI_Datatype column;
    MPI_Type_vector(run.bytes / 16, 1, 2, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    for (int round = 0; round < run.rounds; round++)
        MPI_Sendrecv(run.out, 1, column, right, 0, run.in, 1, column, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&column);
    return run.size;
}

static long split(Run run) {
    for (int round = 0; round < run.rounds; round++) {
        MPI_Comm part;
        MPI_Comm_split(WORLD, run.rank % 64, -run.rank, &part);
        MPI_Comm_free(&part);
    }
    return run.size;
}

static long bcast(Run run) {
    for (int round = 0; round < run.rounds; round++) MPI_Bcast(run.in, run.bytes, MPI_BYTE, 0, WORLD);
    return run.size;
}

static void report(Run run, long messages) {
    double own = MPI_Wtime(), latest;
    MPI_Reduce(&own, &latest, 1, MPI_DOUBLE, MPI_MAX, 0, WORLD);
    if (run.rank == 0) printf("%ld %.12g\n", messages, latest);
}

int main(int argc, char **argv) {
    Run run;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &run.rank);
    MPI_Comm_size(WORLD, &run.size);
    if (argc > 1 && strcmp(argv[1], "startup") == 0) {
        if (run.rank == 0) puts("0 0");
        return MPI_Finalize();
    }

    const struct {
        const char *name;
        long (*communicate)(Run);
        int bytes, blocks_out, blocks_in;
    } patterns[] = {
        {"pingpong", pingpong, 1024, 1, 1},
        {"ring", ring, 1024, 1, 1},
        {"halo", halo, 1024, 1, FACES},
        {"halo_unequal", halo_unequal, 65536, 1, FACES},
        {"allreduce", allreduce, 8, 1, 1},
        {"alltoall", alltoall, 8, run.size, run.size},
        {"master_worker", master_worker, 64, 1, 1},
        {"put", put, 1024, 1, 1},
        {"get", get, 1024, 1, 1},
        {"accumulate", accumulate, 1024, 1, 1},
        {"nonblocking", nonblocking, 1024, 1, 1},
        {"strided", strided, 65536, 1, 1},
        {"split", split, 8, 1, 1},
        {"bcast", bcast, 1024, 1, 1},
    };
    for (size_t index = 0; argc > 2 && index < sizeof patterns / sizeof *patterns; index++) {
        if (strcmp(argv[1], patterns[index].name) != 0) continue;
        run.rounds = atoi(argv[2]);
        run.bytes = argc > 3 ? atoi(argv[3]) : patterns[index].bytes;
        run.out = calloc(patterns[index].blocks_out, run.bytes);
        run.in = calloc(patterns[index].blocks_in, run.bytes);
        report(run, run.rounds * patterns[index].communicate(run));
        free(run.out), free(run.in);
        return MPI_Finalize();
    }
    if (run.rank == 0) fputs("usage: patterns PATTERN ROUNDS [BYTES]\n", stderr);
    MPI_Finalize();
    return 2;
}
