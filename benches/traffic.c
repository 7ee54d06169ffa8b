/* Patterns whose times are predicted and then measured: traffic PATTERN BYTES ROUNDS.
 *
 * Prints the seconds that the slowest rank took, after a tenth as many rounds to warm up.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, bytes;
static char *out, *in;

/* Stands for packing: a program sends what it has just written. */
static void produce(int blocks) {
    static int round;
    memset(out, ++round % 64, (size_t)blocks * bytes);
}

static void halo(void) {
    int neighbours[2] = {(rank + size - 1) % size, (rank + 1) % size};
    MPI_Request requests[4];
    MPI_Status statuses[4];
    produce(2);
    for (int side = 0; side < 2; side++)
        MPI_Irecv(in + side * bytes, bytes, MPI_BYTE, neighbours[!side], side, WORLD, &requests[side]);
    for (int side = 0; side < 2; side++)
        MPI_Isend(out + side * bytes, bytes, MPI_BYTE, neighbours[side], side, WORLD, &requests[2 + side]);
    MPI_Waitall(4, requests, statuses);
}

static void allreduce(void) {
    produce(1);
    MPI_Allreduce(out, in, bytes / sizeof(double), MPI_DOUBLE, MPI_SUM, WORLD);
}

static void bcast(void) {
    if (rank == 0) produce(1);
    MPI_Bcast(out, bytes, MPI_BYTE, 0, WORLD);
}

static void alltoall(void) {
    produce(size);
    MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
}

/* Each rank takes a block from the one before it, works on it, and passes it on. */
static void pipeline(void) {
    if (rank > 0) MPI_Recv(in, bytes, MPI_BYTE, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    unsigned state = rank;
    for (int index = 0; index < bytes; index++) out[index] = (state = state * 69069 + in[index]) >> 24;
    if (rank < size - 1) MPI_Send(out, bytes, MPI_BYTE, rank + 1, 0, WORLD);
}

static void repeat(void (*round)(void), int rounds) {
    while (rounds-- > 0) round();
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*round)(void);
    } patterns[] = {
        {"halo", halo}, {"allreduce", allreduce}, {"bcast", bcast}, {"alltoall", alltoall}, {"pipeline", pipeline},
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (size_t index = 0; argc == 4 && index < sizeof patterns / sizeof *patterns; index++) {
        if (strcmp(argv[1], patterns[index].name) != 0) continue;
        int rounds = atoi(argv[3]);
        bytes = atoi(argv[2]);
        out = calloc(size + 1, bytes), in = calloc(size + 1, bytes);
        repeat(patterns[index].round, rounds / 10 + 1);
        double start = MPI_Wtime();
        repeat(patterns[index].round, rounds);
        double own = MPI_Wtime() - start, slowest;
        MPI_Reduce(&own, &slowest, 1, MPI_DOUBLE, MPI_MAX, 0, WORLD);
        if (rank == 0) printf("seconds %.9f\n", slowest);
        return MPI_Finalize();
    }
    if (rank == 0) fputs("usage: traffic PATTERN BYTES ROUNDS\n", stderr);
    MPI_Finalize();
    return 2;
}
