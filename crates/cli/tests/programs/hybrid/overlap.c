/* Rank 0 sends after 40 ms. Rank 1 receives in a team, whose other threads compute for so many ms meanwhile. */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments) {
    int rank, provided, members = 0, total;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#pragma omp parallel reduction(+ : members)
    members++;
    MPI_Allreduce(&members, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    double start = MPI_Wtime();
#pragma omp parallel
    if (rank == 0) {
        usleep(40000);
#pragma omp barrier
#pragma omp master
        MPI_Send(&total, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else if (omp_get_thread_num() == 0) {
        MPI_Recv(&total, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        usleep(10000);
    } else {
        usleep(1000 * atoi(arguments[1]));
    }
    if (rank == 1) printf("%d %.6f\n", total, MPI_Wtime() - start);
    MPI_Finalize();
}
