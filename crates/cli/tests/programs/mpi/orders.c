/* Rank 0 takes one message from each other rank, with wildcards: orders WAY. */
#include "check.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    start();
    int word = rank, first = 0, refused = 0;
    if (rank == 0 && strcmp(argv[1], "input") == 0) CHECK(scanf("%d", &refused) == 1);
    if (rank > 0) MPI_Send(&word, 1, MPI_INT, 0, 0, WORLD);
    for (int turn = 1; rank == 0 && turn < size; turn++) {
        bool is_named = turn == size - 1 && strcmp(argv[1], "deadlock") == 0;
        MPI_Recv(&word, 1, MPI_INT, is_named ? size - 1 : MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        if (turn == 1) first = word;
    }
    if (rank == 0 && strcmp(argv[1], "assert") == 0) CHECK(first != size - 1);
    if (refused && first == refused) exit(3);
    return finish();
}
