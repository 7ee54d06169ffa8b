/* Prints the nanoseconds that one empty construct or one MPI call takes: profiled CASE. */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>

enum { TIMES = 1000000 };
#define REPEAT for (int round = 0; round < TIMES; round++)
#define IS(name) (strcmp(argv[1], name) == 0)

int main(int argc, char **argv) {
    int rank = 0, word = 0;
    if (IS("message")) MPI_Init(&argc, &argv), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double start = omp_get_wtime();
    if (IS("region")) REPEAT {
#pragma omp parallel
        __asm__ volatile("");
    }
    if (IS("barrier")) {
#pragma omp parallel
        REPEAT {
#pragma omp barrier
        }
    }
    if (IS("task")) {
#pragma omp parallel
        REPEAT {
#pragma omp task
            __asm__ volatile("");
#pragma omp taskwait
        }
    }
    if (IS("message")) REPEAT {
        if (round % 2 == rank) MPI_Send(&word, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        else MPI_Recv(&word, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0) printf("%f\n", 1e9 * (omp_get_wtime() - start) / TIMES);
    return IS("message") ? MPI_Finalize() : 0;
}
