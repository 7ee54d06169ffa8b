/* The ways in which a run goes wrong: endings WAY. Rank 1 is the one at fault. */
#include "check.h"

#include <signal.h>
#include <unistd.h>

static const char *way;
static int word;

static bool is(const char *name) { return strcmp(way, name) == 0; }

static void receive(int source, int tag) { MPI_Recv(&word, 1, MPI_INT, source, tag, WORLD, MPI_STATUS_IGNORE); }

static int overflow(int depth) {
    volatile char frame[1000] = {depth};
    return depth < 0 ? 0 : overflow(depth + 1) + frame[0];
}

static void misbehave(void) {
    printf("last words");
    fflush(stdout);
    if (is("crash")) *(volatile int *)8 = 0;
    if (is("overflow")) overflow(0);
    if (is("abort")) abort();
    if (is("mpi_abort")) MPI_Abort(WORLD, 42);
    if (is("leave")) exit(0);
    if (is("bad_address")) MPI_Send((void *)0x10000, 1, MPI_INT, 0, 0, WORLD);
    if (is("bad_rank")) MPI_Send(&word, 1, MPI_INT, size, 0, WORLD);
    if (is("other_collective")) MPI_Bcast(&word, 1, MPI_INT, 0, WORLD);
    if (is("spawn")) MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &word, MPI_ERRCODES_IGNORE);
    if (is("linger")) {
        if (fork() == 0) printf(" %d %d\n", getppid(), getpid()), pause();
        for (volatile int forever = 1; forever;) {}
    }
}

/* The chain of ranks has an open end, and each forgets its second partition. */
static void leave_a_partition(void) {
    int words[2] = {0}, before = rank ? left : MPI_PROC_NULL, after = right ? right : MPI_PROC_NULL;
    MPI_Request requests[2];
    MPI_Psend_init(words, 2, 1, MPI_INT, after, 77, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(&word, 1, 1, MPI_INT, before, 77, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready(0, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* Rank 1 counts on more ranks than the others do. */
static void outgrow_a_topology(void) {
    int places = rank == 1 ? 4 : 2, from[2];
    MPI_Comm comm = is("other_grid") ? COMM(MPI_Cart_create, WORLD, 1, &places, INTS(1), 0)
                                     : COMM(MPI_Graph_create, WORLD, places, INTS(1, 2, 3, 4), INTS(1, 0, 3, 2), 0);
    if (comm != MPI_COMM_NULL) MPI_Neighbor_allgather(&rank, 1, MPI_INT, from, 1, MPI_INT, comm);
}

static void join_other_nodes(void) { COMM(MPI_Graph_create, WORLD, 2, INTS(1, 2), INTS(rank != 1, 0), 0); }

int main(int argc, char **argv) {
    CHECK(argc == 2);
    way = argv[1];
    start();
    if (is("cycle")) receive(right, 7);
    if (is("unready")) leave_a_partition();
    if (is("other_grid") || is("other_graph")) outgrow_a_topology();
    if (is("other_edges")) join_other_nodes();
    if (is("large_sends")) MPI_Send(calloc(1, 1 << 20), 1 << 20, MPI_BYTE, right, 0, WORLD);
    if (is("finalized") && rank == 1) receive(MPI_ANY_SOURCE, MPI_ANY_TAG);
    for (int found = 0; is("polling") && !found;) MPI_Iprobe(right, 5, WORLD, &found, MPI_STATUS_IGNORE);
    for (volatile int forever = is("abort_a_loop"); forever && rank == 0;) {}
    if (is("abort_a_loop")) usleep(1000), MPI_Abort(WORLD, 3);
    if (rank == 1) misbehave();
    if (!is("finalized")) MPI_Barrier(WORLD);
    MPI_Finalize();
    if (is("late")) MPI_Barrier(WORLD);
    return is("status") && rank == 1 ? 9 : 0;
}
