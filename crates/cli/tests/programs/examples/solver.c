/* The mistake that docs/check.md shows. The test moves it down to the lines that are named there. */
#include <mpi.h>

static int data[9], rank;
static MPI_Status status;

static void legacy_exchange(void) {
    if (rank == 0) MPI_Bsend(data, 9, MPI_FLOAT, 0, 0, MPI_COMM_WORLD);
    if (rank == 0)
        MPI_Send(data, 2, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(data, 9, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, &status);
}

int main(int count, char **arguments) {
    static char room[1000];
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Buffer_attach(room, sizeof room);
    legacy_exchange();
    MPI_Finalize();
}
