/* Each rank costs all of them half a second, and each thread of a team three quarters. It refuses 32 ranks. */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char **arguments) {
    int rank, size;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size == 32) MPI_Abort(MPI_COMM_WORLD, 7);
    usleep(500000 * size + 750000 * omp_get_max_threads());
    if (rank == 0) puts("done");
    MPI_Finalize();
}
