/* Collectives and requests that go on in the background. */
#include "check.h"

#include <unistd.h>

static int triangle(int last) { return last * (last + 1) / 2; }

static void several_at_once(void) {
    int word = rank == size - 1 ? 42 : 0, sum, prefix, all[size], sent[size], turned[size];
    MPI_Request requests[6];
    for (int other = 0; other < size; other++) sent[other] = 100 * rank + other;
    MPI_Ibcast(&word, 1, MPI_INT, size - 1, WORLD, &requests[0]);
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[1]);
    MPI_Iscan(&rank, &prefix, 1, MPI_INT, MPI_SUM, WORLD, &requests[2]);
    MPI_Barrier(WORLD);
    MPI_Iallgather(&rank, 1, MPI_INT, all, 1, MPI_INT, WORLD, &requests[3]);
    MPI_Ialltoall(sent, 1, MPI_INT, turned, 1, MPI_INT, WORLD, &requests[4]);
    MPI_Ibarrier(WORLD, &requests[5]);
    for (int index = 0; index < 6; index++) MPI_Wait(&requests[(index + rank) % 6], MPI_STATUS_IGNORE);
    CHECK(word == 42 && sum == triangle(size - 1) && prefix == triangle(rank));
    for (int other = 0; other < size; other++) CHECK(all[other] == other && turned[other] == 100 * other + rank);
}

static void a_barrier_waits_for_the_last(void) {
    MPI_Request request;
    int is_done = 0;
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Ibarrier(WORLD, &request);
    if (rank == 0 && size > 1) {
        usleep(1000);
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        CHECK(!is_done);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    }
    while (!is_done) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
}

/* It composes maps of the form ax + b, which does not commute. */
static void compose(void *earlier, void *later, int *count, MPI_Datatype *datatype) {
    unsigned *first = earlier, *second = later;
    CHECK(*count == 1 && *datatype == MPI_2INT);
    second[1] += second[0] * first[1];
    second[0] *= first[0];
}

static void a_freed_operation(void) {
    unsigned own[2] = {rank + 2, rank}, total[2], expected[2] = {1, 0};
    MPI_Op op = RESULT(MPI_Op, MPI_Op_create, compose, 0);
    MPI_Request request = RESULT(MPI_Request, MPI_Iallreduce, own, total, 1, MPI_2INT, op, WORLD);
    MPI_Op_free(&op);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (unsigned other = 0; other < (unsigned)size; other++)
        expected[1] = expected[1] * (other + 2) + other, expected[0] *= other + 2;
    CHECK(total[0] == expected[0] && total[1] == expected[1]);
}

static void duplicates(void) {
    MPI_Comm copy;
    MPI_Request request = RESULT(MPI_Request, MPI_Comm_idup, WORLD, &copy);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(INT(MPI_Comm_compare, WORLD, copy) == MPI_CONGRUENT && MPI_Barrier(copy) == MPI_SUCCESS);
    MPI_Comm_free(&copy);
}

/* The ranks come one after another, and change their data as soon as they may. */
static void large_blocks(void) {
    enum { COUNT = 40000 };
    int *own = malloc(COUNT * sizeof *own), *all = malloc(size * COUNT * sizeof *all), last = COUNT - 1;
    for (int root = 0; root < size; root += size / 2 + 1) {
        usleep(1000 * rank), own[last] = rank;
        MPI_Bcast(own, COUNT, MPI_INT, root, WORLD);
        CHECK(own[last] == root);
        usleep(1000 * (size - rank)), own[last] = 2 * rank;
        MPI_Gather(own, COUNT, MPI_INT, all, COUNT, MPI_INT, root, WORLD);
        usleep(1000 * rank), own[last] = -1;
        MPI_Scatter(all, COUNT, MPI_INT, own, COUNT, MPI_INT, root, WORLD);
        memset(all, 0, size * COUNT * sizeof *all);
        CHECK(own[last] == 2 * rank);
    }
    MPI_Allgather(own, COUNT, MPI_INT, all, COUNT, MPI_INT, WORLD);
    for (int other = 0; other < size; other++) CHECK(all[other * COUNT + last] == 2 * other), all[other * COUNT] = 100 * rank + other;
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, all, COUNT, MPI_INT, WORLD);
    for (int other = 0; other < size; other++) CHECK(all[other * COUNT] == 100 * other + rank);
    for (int index = 0; index < COUNT; index++) own[index] = index + rank;
    MPI_Allreduce(MPI_IN_PLACE, own, COUNT, MPI_INT, MPI_SUM, WORLD);
    for (int index = 0; index < COUNT; index++) CHECK(own[index] == size * index + triangle(size - 1));
    free(own), free(all);
}

static int frees;

static int on_query(void *tag, MPI_Status *status) {
    status->MPI_TAG = *(int *)tag;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_INT, 3);
}

static int on_free(void *tag) { return frees += *(int *)tag, MPI_SUCCESS; }
static int on_cancel(void *tag, int is_complete) { return *(int *)tag += !is_complete, MPI_SUCCESS; }

static void generalized(void) {
    int tag = 6, is_done;
    MPI_Status status;
    MPI_Request request = RESULT(MPI_Request, MPI_Grequest_start, on_query, on_free, on_cancel, &tag);
    MPI_Test(&request, &is_done, &status);
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    CHECK(!is_done && status.MPI_TAG == 7 && frees == 7 && INT(MPI_Get_count, &status, MPI_INT) == 3);
}

static void neighbours_on_a_ring(void) {
    MPI_Comm ring = COMM(MPI_Cart_create, WORLD, 1, &size, INTS(1), 0);
    int from[2];
    MPI_Neighbor_alltoall(INTS(2 * rank, 2 * rank + 1), 1, MPI_INT, from, 1, MPI_INT, ring);
    if (size > 2 || !is_mpich_4_0()) CHECK_INTS(from, 2 * left + 1, 2 * right);
    MPI_Comm_free(&ring);
}

/* Rank 0 gives all the edges of a star, with it at the centre. */
static void neighbours_in_graphs(void) {
    int others[size], ends[size], edges[2 * size], from[size], in, out, is_weighted;
    for (int other = 0; other < size; other++)
        others[other] = other, ends[other] = size - 1 + other, edges[other] = (other + 1) % size, edges[size + other] = 0;
    MPI_Comm star = COMM(MPI_Dist_graph_create, WORLD, rank == 0, INTS(0), &size, others, MPI_UNWEIGHTED, MPI_INFO_NULL, 0);
    MPI_Dist_graph_neighbors_count(star, &in, &out, &is_weighted);
    CHECK(in == 1 && out == (rank ? 0 : size) && !is_weighted && INT(MPI_Topo_test, star) == MPI_DIST_GRAPH);
    MPI_Request request = RESULT(MPI_Request, MPI_Ineighbor_allgather, INTS(rank + 9), 1, MPI_INT, from, 1, MPI_INT, star);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(from[0] == 9);
    MPI_Comm_free(&star);

    star = COMM(MPI_Graph_create, WORLD, size, ends, edges, 0);
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, from, 1, MPI_INT, star);
    for (int index = 0; index < INT(MPI_Graph_neighbors_count, star, rank); index++) CHECK(from[index] == (rank ? 0 : index + 1));
    MPI_Comm_free(&star);
}

/* Even ranks are one group, and odd ranks the other. */
static void two_groups(void) {
    if (size == 1) return;
    int side = rank % 2, remote = (size + side) / 2, word = -1, sum = 0, all[size];
    MPI_Comm half = COMM(MPI_Comm_split, WORLD, side, rank), both = COMM(MPI_Intercomm_create, half, 0, WORLD, !side, 5);
    CHECK(INT(MPI_Comm_test_inter, both) && INT(MPI_Comm_remote_size, both) == remote && INT(MPI_Comm_rank, both) == rank / 2);
    if (rank < 2) MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &word, 1, MPI_INT, 0, 0, both, MPI_STATUS_IGNORE);
    MPI_Bcast(&word, 1, MPI_INT, side ? 0 : rank ? MPI_PROC_NULL : MPI_ROOT, both);
    CHECK(word == (side || rank == 0 ? 1 : -1));
    MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, both);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, both);
    for (int other = 0; other < remote; other++) CHECK(all[other] == 2 * other + !side), sum -= all[other];
    MPI_Comm reversed = COMM(MPI_Comm_split, both, 0, -rank), merged = COMM(MPI_Intercomm_merge, reversed, !side);
    CHECK(sum == 0 && INT(MPI_Comm_rank, merged) == (side ? 0 : remote) + size - remote - 1 - rank / 2);
    for (MPI_Comm *comm = (MPI_Comm[]){merged, reversed, both, half, WORLD}; *comm != WORLD; comm++) MPI_Comm_free(comm);
}

#if MPI_VERSION >= 4
static void persistent(void) {
    int own, results[2];
    MPI_Request requests[2];
    MPI_Allreduce_init(&own, &results[0], 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Allreduce_init(&own, &results[1], 1, MPI_INT, MPI_MIN, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 3; round++) {
        own = rank + round;
        for (int index = 0; index < 2; index++) MPI_Start(&requests[(index + rank) % 2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_INTS(results, size - 1 + round, round);
    }
    for (int index = 0; index < 2; index++) MPI_Request_free(&requests[index]);
}

static void partitioned(void) {
    int sent[6], received[6], has_arrived = 0;
    MPI_Request requests[2];
    MPI_Psend_init(sent, 3, 2, MPI_INT, right, 4, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(received, 2, 3, MPI_INT, left, 4, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        for (int index = 5; index >= 0; index--) {
            sent[index] = rank + round + index;
            if (index % 2 == 0) MPI_Pready(index / 2, requests[0]);
        }
        do MPI_Parrived(requests[1], 1, &has_arrived);
        while (!has_arrived);
        CHECK(received[5] == left + round + 5);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    for (int index = 0; index < 2; index++) MPI_Request_free(&requests[index]);
}

static void large_counts(void) {
    MPI_Count huge = 5000000000, counts[size], contents[2], found[4];
    MPI_Aint places[size];
    int word = rank, all[size], combiner;
    MPI_Datatype datatype = RESULT(MPI_Datatype, MPI_Type_contiguous_c, huge, MPI_SHORT), inner;
    CHECK(INT(MPI_Type_size, datatype) == MPI_UNDEFINED && RESULT(MPI_Count, MPI_Type_size_c, datatype) == 2 * huge);
    MPI_Type_get_envelope_c(datatype, found, found + 1, found + 2, found + 3, &combiner);
    MPI_Type_get_contents_c(datatype, 0, 0, 1, 1, NULL, NULL, contents, &inner);
    CHECK(combiner == MPI_COMBINER_CONTIGUOUS && found[2] == 1 && contents[0] == huge && inner == MPI_SHORT);
    MPI_Type_free(&datatype);
    for (int other = 0; other < size; other++) counts[other] = 1, places[other] = size - 1 - other;
    MPI_Allgatherv_c(&rank, 1, MPI_INT, all, counts, places, MPI_INT, WORLD);
    MPI_Request request = RESULT(MPI_Request, MPI_Isendrecv_replace_c, &word, 1, MPI_INT, right, 0, left, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(all[0] == size - 1 && word == left);
}

static void sessions(void) {
    MPI_Session session = RESULT(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_RETURN);
    MPI_Group group = RESULT(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    MPI_Comm comm = COMM(MPI_Comm_create_from_group, group, "org.example.test", MPI_INFO_NULL, MPI_ERRORS_RETURN);
    CHECK(INT(MPI_Comm_rank, comm) == rank && MPI_Barrier(comm) == MPI_SUCCESS);
    CHECK_ERROR(MPI_ERR_RANK, MPI_Send(NULL, 0, MPI_INT, size, 0, comm));
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    CHECK(MPI_Session_finalize(&session) == MPI_SUCCESS && session == MPI_SESSION_NULL);
}
#endif

int main(void) {
    start();
    RUN(several_at_once, a_barrier_waits_for_the_last, a_freed_operation, duplicates, large_blocks, generalized,
        neighbours_on_a_ring, neighbours_in_graphs, two_groups);
#if MPI_VERSION >= 4
    RUN(persistent, partitioned, large_counts, sessions);
#endif
    return finish();
}
