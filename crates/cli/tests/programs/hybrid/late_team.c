/* Computes and calls MPI on one thread, and only then asks for a team. Prints the time that it saw, and the right one. */
#include "work.h"

#include <mpi.h>
#include <stdio.h>

int main(int count, char **arguments) {
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double start = MPI_Wtime();
    for (int team = 1; team <= 4; team *= 2) {
#pragma omp parallel num_threads(team)
        work(5);
        for (int call = 0; call < 20; call++) MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0) printf("late %.6f %.6f\n", MPI_Wtime() - start, 35 * UNIT);
    MPI_Finalize();
}
