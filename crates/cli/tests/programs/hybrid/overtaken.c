/* Long regions in ranks that others may overtake: first with shared memory, and then with calls from all threads. */
#include "work.h"
#include <mpi.h>
#include <omp.h>
#include <stdio.h>

int main(int count, char **arguments) {
    int rank, provided;
    void *memory;
    MPI_Win window;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate_shared(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
#pragma omp parallel
    work(0);
    for (int calls = 0; calls < 2; calls++) {
        double least = 1e9;
        for (int try = 0; try < TRIES; try++) {
            MPI_Barrier(MPI_COMM_WORLD);
            double start = MPI_Wtime();
#pragma omp parallel
            {
                int own = omp_get_thread_num(), other;
                work(10);
                if (calls) MPI_Sendrecv(&own, 1, MPI_INT, !rank, own, &other, 1, MPI_INT, !rank, own, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                work(10);
            }
            MPI_Barrier(MPI_COMM_WORLD);
            double seen = MPI_Wtime() - start;
            if (seen < least) least = seen;
        }
        if (rank == 0) printf("calls=%d %f %f\n", calls, least, 20 * UNIT);
    }
    MPI_Win_free(&window);
    MPI_Finalize();
}
