/* One-sided communication. */
#include "check.h"

#include <unistd.h>

enum { CELLS = 8 };

static MPI_Win window;
static long *cells;

static void clear(void) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    memset(cells, 0, CELLS * sizeof *cells);
    MPI_Win_unlock(rank, window);
    MPI_Barrier(WORLD);
}

static MPI_Group group_of(int member) {
    MPI_Group all = RESULT(MPI_Group, MPI_Comm_group, WORLD), one = RESULT(MPI_Group, MPI_Group_incl, all, 1, &member);
    MPI_Group_free(&all);
    return one;
}

static void fences(void) {
    long own[2] = {rank, 1}, fetched[CELLS];
    MPI_Datatype spread = RESULT(MPI_Datatype, MPI_Type_vector, 2, 1, 3, MPI_LONG);
    MPI_Type_commit(&spread);
    clear();
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(own, 2, MPI_LONG, right, 1, 1, spread, window);
    MPI_Accumulate(own, 2, MPI_LONG, 0, 5, 2, MPI_LONG, MPI_SUM, window);
    MPI_Put(own, 2, MPI_LONG, MPI_PROC_NULL, 0, 2, MPI_LONG, window);
    MPI_Win_fence(0, window);
    MPI_Get(fetched, CELLS, MPI_LONG, 0, 0, CELLS, MPI_LONG, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK(cells[1] == left && cells[2] == 0 && cells[4] == 1);
    CHECK(fetched[1] == size - 1 && fetched[5] == size * (size - 1) / 2 && fetched[6] == size);
    MPI_Type_free(&spread);
}

static void posts_and_starts(void) {
    MPI_Group origin = group_of(left), target = group_of(right);
    for (long round = 1; round < 4; round++) {
        long word = round * (rank + 1);
        int is_done = round == 1;
        MPI_Win_post(origin, 0, window);
        MPI_Win_start(target, 0, window);
        MPI_Put(&word, 1, MPI_LONG, right, 0, 1, MPI_LONG, window);
        MPI_Win_complete(window);
        if (is_done) MPI_Win_wait(window);
        while (!is_done) MPI_Win_test(window, &is_done);
        CHECK(cells[0] == round * (left + 1));
    }
    MPI_Group_free(&origin);
    MPI_Group_free(&target);
}

/* Without exclusion, increments would be lost between the read and the write. */
static void exclusive_locks(void) {
    clear();
    for (int round = 0; round < 5; round++) {
        long count;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Get(&count, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
        MPI_Win_flush(0, window);
        count++;
        MPI_Put(&count, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
        MPI_Win_unlock(0, window);
    }
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
    CHECK(cells[0] == (rank ? 0 : 5 * size));
    MPI_Win_unlock(rank, window);
}

static void atomics(void) {
    long one = 1, zero = 0, own = rank + 1, ticket, holder, sums[2], total;
    clear();
    MPI_Win_lock_all(0, window);
    MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, 0, MPI_SUM, window);
    MPI_Compare_and_swap(&own, &zero, &holder, MPI_LONG, 0, 1, window);
    MPI_Win_flush_all(window);
    MPI_Allreduce((long[]){ticket, holder == 0}, sums, 2, MPI_LONG, MPI_SUM, WORLD);
    MPI_Request request = RESULT(MPI_Request, MPI_Rget_accumulate, NULL, 0, MPI_LONG, &total, 1, MPI_LONG, 0, 0, 1,
                                 MPI_LONG, MPI_NO_OP, window);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(window);
    CHECK(sums[0] == size * (size - 1) / 2 && sums[1] == 1 && total == size);
}

static void polling_own_memory(void) {
    long one = 1, needs_progress = is_mpich_4_0();
    clear();
    MPI_Win_lock_all(0, window);
    while (rank > 0 && !*(volatile long *)cells) {
        MPI_Win_sync(window);
        if (needs_progress) MPI_Iprobe(0, 0, WORLD, INTS(0), MPI_STATUS_IGNORE);
    }
    if (rank < size - 1) MPI_Put(&one, 1, MPI_LONG, right, 0, 1, MPI_LONG, window);
    MPI_Win_unlock_all(window);
}

static void attributes_and_errors(void) {
    int *unit, *flavor, is_set;
    MPI_Win_get_attr(window, MPI_WIN_DISP_UNIT, &unit, &is_set);
    MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, &flavor, &is_set);
    CHECK(*unit == sizeof *cells && *flavor == MPI_WIN_FLAVOR_ALLOCATE);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_ERR_RMA_SYNC, MPI_Put(cells, 1, MPI_LONG, right, 0, 1, MPI_LONG, window));
    MPI_Win_lock(MPI_LOCK_SHARED, right, 0, window);
    if (!is_mpich_4_0()) CHECK_ERROR(MPI_ERR_RMA_RANGE, MPI_Put(cells, 2, MPI_LONG, right, CELLS - 1, 2, MPI_LONG, window));
    MPI_Win_unlock(right, window);
}

static void dynamic_memory(void) {
    int word = -1;
    MPI_Aint own = RESULT(MPI_Aint, MPI_Get_address, &word), theirs;
    MPI_Win dynamic = RESULT(MPI_Win, MPI_Win_create_dynamic, MPI_INFO_NULL, WORLD);
    MPI_Win_attach(dynamic, &word, sizeof word);
    MPI_Sendrecv(&own, 1, MPI_AINT, left, 0, &theirs, 1, MPI_AINT, right, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_fence(0, dynamic);
    MPI_Put(&rank, 1, MPI_INT, right, theirs, 1, MPI_INT, dynamic);
    MPI_Win_fence(0, dynamic);
    MPI_Win_detach(dynamic, &word);
    CHECK(MPI_Win_free(&dynamic) == MPI_SUCCESS && word == left);
}

/* Rank 0 of each node spins, with no call, until the last has written. */
static void shared_memory(void) {
    MPI_Comm node = COMM(MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL);
    int place = INT(MPI_Comm_rank, node), last = INT(MPI_Comm_size, node) - 1, unit;
    _Atomic int *own, *first;
    MPI_Aint bytes;
    MPI_Win shared = RESULT(MPI_Win, MPI_Win_allocate_shared, sizeof *own, 4, MPI_INFO_NULL, node, &own);
    MPI_Win_shared_query(shared, 0, &bytes, &unit, &first);
    CHECK(own == first + place && bytes == 4 && unit == 4);
    *own = 0;
    MPI_Barrier(node);
    if (place == last) usleep(1000), *own = 5;
    while (place == 0 && first[last] != 5) {}
    MPI_Win_free(&shared);
    MPI_Comm_free(&node);
}

int main(void) {
    start();
    MPI_Win_allocate(CELLS * sizeof *cells, sizeof *cells, MPI_INFO_NULL, WORLD, &cells, &window);
    RUN(fences, posts_and_starts, exclusive_locks, atomics, polling_own_memory, attributes_and_errors, dynamic_memory,
        shared_memory);
    CHECK(MPI_Win_free(&window) == MPI_SUCCESS && window == MPI_WIN_NULL);
    return finish();
}
