/* Each rank takes a thousand page faults, and the first prints how long that took. */
#include <mpi.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int count, char **arguments) {
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(0, 2000 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, 2000 * page, MADV_NOHUGEPAGE);
    double seconds;
    /* The first round also brings in the code and the stacks. */
    for (int round = 0; round < 2; round++) {
        double start = MPI_Wtime();
#pragma omp parallel for
        for (int i = 0; i < 1000; i++) memory[(1000 * round + i) * page] = 1;
        seconds = MPI_Wtime() - start;
    }
    if (rank == 0) printf("%f\n", seconds);
    MPI_Finalize();
}
