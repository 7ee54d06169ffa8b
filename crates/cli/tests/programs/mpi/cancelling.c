/* Sends that are cancelled, which MPICH no longer does: cancelling [mistyped]. */
#include "check.h"

static int large[1 << 16];

static bool was_cancelled(MPI_Request *request) {
    MPI_Status status = RESULT(MPI_Status, MPI_Wait, request);
    return INT(MPI_Test_cancelled, &status);
}

/* Another message leaves between the cancellation and its wait. */
static void cancel(int count, MPI_Datatype expected) {
    int word = -1;
    MPI_Request doomed = RESULT(MPI_Request, MPI_Issend, large, count, MPI_INT, right, 1, WORLD);
    MPI_Cancel(&doomed);
    MPI_Request next = RESULT(MPI_Request, MPI_Issend, &rank, 1, MPI_INT, right, 2, WORLD);
    CHECK(was_cancelled(&doomed));
    MPI_Barrier(WORLD);
    MPI_Recv(&word, 1, expected, left, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Cancel(&next); /* Too late. */
    CHECK(word == left && !was_cancelled(&next));
}

int main(int argc, char **argv) {
    start();
    cancel(LENGTH(large), argc > 1 ? MPI_FLOAT : MPI_INT);
    for (int round = 0; round < 100; round++) cancel(1, MPI_INT);
    return finish();
}
