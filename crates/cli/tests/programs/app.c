/* A small correct program, with tasks if it is built for OpenMP and ranks if with -DRANKS.
 * app [TASKS [linger]]: with `linger` it makes the file `ready`, and never ends. */
#include <stdio.h>
#include <stdlib.h>
#ifdef RANKS
#include <mpi.h>
#endif

int main(int count, char **arguments) {
    int rank = 0, done = 0, tasks = count > 1 ? atoi(arguments[1]) : 10;
#pragma omp parallel
#pragma omp single
    for (int task = 0; task < tasks; task++) {
#pragma omp task
#pragma omp atomic
        done++;
    }
#ifdef RANKS
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
#endif
    if (rank == 0 && count > 2) {
        fclose(fopen("ready", "w"));
        for (volatile int forever = 1; forever;) {}
    }
#ifdef RANKS
    MPI_Finalize();
#endif
    if (rank == 0) printf("%d tasks\n", done);
}
