/* Each scene is a right program, and a wrong one, for three ranks: mistakes SCENE right|wrong.
   A comment with two slashes marks a line that the wrong one's finding must name, with its kind. */
#include "check.h"

#include <omp.h>
#include <pthread.h>
#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE
#define SCENE(name) SCENE_AT(name, MPI_THREAD_SINGLE)
#define SCENE_AT(name, level)                                          \
    static void name(void);                                            \
    __attribute__((constructor)) static void offer_##name(int argc, char **argv) { \
        if (argc == 3 && strcmp(argv[1], #name) == 0) scene = name, thread_level = level; \
    }                                                                  \
    __attribute__((noinline)) static void name(void)

static Situation *scene;
static int thread_level;
static bool wrong, is_finalized;
static int data[4096], more[4096], exposed[64];
static volatile int sink;
static MPI_Request request, requests[2];
static MPI_Win window;

static void open_window(void) { MPI_Win_create(exposed, sizeof exposed, sizeof(int), MPI_INFO_NULL, WORLD, &window); }

static MPI_Datatype every_other(int count) {
    MPI_Datatype type = RESULT(MPI_Datatype, MPI_Type_vector, count, 1, 2, MPI_INT);
    MPI_Type_commit(&type);
    return type;
}

SCENE(negative_count) {
    MPI_Send(data, wrong ? -1 : 0, MPI_INT, MPI_PROC_NULL, 0, WORLD); // invalid-argument
}

SCENE(bad_tag_with_errors_returned) {
    handle_errors_with(MPI_ERRORS_RETURN);
    MPI_Sendrecv(data, 1, MPI_INT, right, wrong ? -5 : 5, more, 1, MPI_INT, left, 5, WORLD, IGNORE); // invalid-argument
}

SCENE(uncommitted_type) {
    MPI_Datatype pair = RESULT(MPI_Datatype, MPI_Type_contiguous, 2, MPI_INT);
    if (!wrong) MPI_Type_commit(&pair);
    MPI_Bcast(data, 1, pair, 0, WORLD); // invalid-argument
    MPI_Type_free(&pair);
}

SCENE(freed_communicator) {
    MPI_Comm comm = COMM(MPI_Comm_dup, WORLD), copy = comm;
    if (wrong) MPI_Comm_free(&comm); // stale-handle
    MPI_Barrier(copy);               // stale-handle
    MPI_Comm_free(&copy);
}

SCENE(completed_request) {
    MPI_Ibarrier(WORLD, &request);
    MPI_Request copy = request;
    MPI_Wait(&request, IGNORE);                 // stale-handle
    MPI_Wait(wrong ? &copy : &request, IGNORE); // stale-handle
}

SCENE(call_after_finalize) {
    MPI_Finalize(), is_finalized = true;
    if (wrong) MPI_Barrier(WORLD); // init-finalize
    CHECK(FLAG(MPI_Finalized));
}

SCENE(other_root) {
    MPI_Bcast(data, 1, MPI_INT, wrong && rank == 2, WORLD); // collective-mismatch
}

SCENE(other_operation) {
    MPI_Allreduce(data, more, 1, MPI_INT, wrong && rank == 1 ? MPI_MAX : MPI_SUM, WORLD); // collective-mismatch
}

static void keep_first(void *in, void *out, int *count, MPI_Datatype *type) { memcpy(out, in, *count * sizeof(int)); }

SCENE(own_operation) {
    MPI_Op op = RESULT(MPI_Op, MPI_Op_create, keep_first, 0);
    MPI_Allreduce(data, more, 1, MPI_INT, wrong && rank == 1 ? MPI_SUM : op, WORLD); // collective-mismatch
    MPI_Op_free(&op);
}

SCENE(other_signature) {
    MPI_Datatype spread = every_other(4);
    if (rank == 0) MPI_Bcast(data, 1, spread, 0, WORLD);                       // collective-mismatch
    if (rank != 0) MPI_Bcast(data, 4, wrong ? MPI_FLOAT : MPI_INT, 0, WORLD); // collective-mismatch
    MPI_Type_free(&spread);
}

SCENE(other_order) {
    MPI_Comm comm;
    bool is_early = wrong && rank == 1;
    if (is_early) MPI_Ibarrier(WORLD, &request); // collective-mismatch
    MPI_Comm_dup(WORLD, &comm);                  // collective-mismatch
    if (!is_early) MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, IGNORE);
    MPI_Comm_free(&comm);
}

SCENE(other_type) {
    if (rank == 0) MPI_Send(data, 2, MPI_INT, 1, 0, WORLD);                               // type-mismatch
    if (rank == 1) MPI_Recv(data, 9, wrong ? MPI_FLOAT : MPI_INT, 0, 0, WORLD, IGNORE); // type-mismatch
}

SCENE(other_field) {
    MPI_Datatype fields[] = {MPI_INT, wrong && rank == 1 ? MPI_INT64_T : MPI_DOUBLE}, record;
    MPI_Type_create_struct(2, INTS(1, 1), (MPI_Aint[]){0, 8 << rank}, fields, &record);
    MPI_Type_commit(&record);
    if (rank == 0) MPI_Send(data, 3, record, 1, 0, WORLD);         // type-mismatch
    if (rank == 1) MPI_Recv(data, 3, record, 0, 0, WORLD, IGNORE); // type-mismatch
    MPI_Type_free(&record);
}

SCENE(long_message) {
    if (rank == 0) MPI_Send(data, 8, MPI_INT, 1, 0, WORLD);                     // truncation
    if (rank == 1) MPI_Recv(data, wrong ? 7 : 9, MPI_INT, 0, 0, WORLD, IGNORE); // truncation
}

SCENE(ready_send) {
    if (rank == 0 && wrong) MPI_Irsend(data, 1, MPI_INT, 1, 0, WORLD, &request); // early-ready-send
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Irecv(data, 1, MPI_INT, 0, 0, WORLD, &request); // early-ready-send
    MPI_Barrier(WORLD);
    if (rank == 0 && !wrong) MPI_Irsend(data, 1, MPI_INT, 1, 0, WORLD, &request);
    if (rank < 2) MPI_Wait(&request, IGNORE);
}

SCENE(forgotten_message) {
    if (rank == 0) MPI_Send(data, 1, MPI_INT, 1, 0, WORLD); // unreceived-message
    if (rank == 1 && !wrong) MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

SCENE(all_receive_first) {
    bool is_first = !wrong && rank == 0;
    if (is_first) MPI_Send(data, 1, MPI_INT, right, 0, WORLD);
    MPI_Recv(data, 1, MPI_INT, left, 0, WORLD, IGNORE); // deadlock
    if (!is_first) MPI_Send(data, 1, MPI_INT, right, 0, WORLD);
}

SCENE(all_send_first) {
    bool is_last = !wrong && rank == 0;
    if (!is_last) MPI_Send(data, 1, MPI_INT, right, 0, WORLD); // buffering-deadlock
    MPI_Recv(more, 1, MPI_INT, left, 0, WORLD, IGNORE);
    if (is_last) MPI_Send(data, 1, MPI_INT, right, 0, WORLD);
}

SCENE(root_runs_ahead) {
    if (rank == 1) MPI_Recv(more, 1, MPI_INT, 0, 0, WORLD, IGNORE); // buffering-deadlock
    if (rank == 0 && !wrong) MPI_Send(more, 1, MPI_INT, 1, 0, WORLD);
    MPI_Bcast(data, 1, MPI_INT, 0, WORLD); // buffering-deadlock
    if (rank == 0 && wrong) MPI_Send(more, 1, MPI_INT, 1, 0, WORLD);
}

SCENE(overlapping_receives) {
    MPI_Datatype spread = every_other(4);
    MPI_Irecv(data, 1, spread, left, 0, WORLD, &requests[0]);                   // buffer-overlap
    MPI_Irecv(data + (wrong ? 2 : 1), 1, spread, left, 1, WORLD, &requests[1]); // buffer-overlap
    for (int tag = 0; tag < 2; tag++) MPI_Send(more, 4, MPI_INT, right, tag, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Type_free(&spread);
}

SCENE(overlap_in_one_call) {
    MPI_Allreduce(data, data + (wrong ? 3 : 4), 4, MPI_INT, MPI_SUM, WORLD); // buffer-overlap
}

SCENE(overlapping_blocks) {
    MPI_Gatherv(data, 2, MPI_INT, more, INTS(2, 2, 2), INTS(0, 2, 4 - wrong), MPI_INT, 0, WORLD); // buffer-overlap
}

SCENE(write_while_sending) {
    MPI_Isend(data, 4, MPI_INT, right, 0, WORLD, &request); // buffer-in-use
    sink = *(volatile int *)data;
    ((volatile int *)data)[wrong ? 3 : 4] = 1; // buffer-in-use
    MPI_Recv(more, 4, MPI_INT, left, 0, WORLD, IGNORE);
    MPI_Wait(&request, IGNORE);
}

SCENE(late_write_while_sending) {
    for (int round = 0; round < 500; round++) {
        MPI_Isend(data, 4096, MPI_INT, right, 0, WORLD, &request); // buffer-in-use
        if (wrong && round == 490) ((volatile int *)data)[4000]++;
        MPI_Recv(more, 4096, MPI_INT, left, 0, WORLD, IGNORE);
        MPI_Wait(&request, IGNORE);
        data[round]++;
    }
}

SCENE(read_while_receiving) {
    int local[8] = {0};
    MPI_Irecv(local, 4, MPI_INT, left, 0, WORLD, &request); // buffer-in-use
    MPI_Send(data, 4, MPI_INT, right, 0, WORLD);
    sink = ((volatile int *)local)[wrong ? 3 : 4]; // buffer-in-use
    MPI_Wait(&request, IGNORE);
}

SCENE(read_before_the_get_ends) {
    open_window();
    MPI_Win_lock(MPI_LOCK_SHARED, right, 0, window);
    MPI_Get(data, 1, MPI_INT, right, 0, 1, MPI_INT, window); // buffer-in-use
    if (!wrong) MPI_Win_flush_local(right, window);
    sink = *(volatile int *)data; // buffer-in-use
    MPI_Win_unlock(right, window);
    MPI_Win_free(&window);
}

SCENE(started_twice) {
    MPI_Send_init(data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Start(&request);
    if (!wrong) MPI_Wait(&request, IGNORE);
    MPI_Start(&request); // request-misuse
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}

SCENE(cancelled_collective) {
    MPI_Ibarrier(WORLD, &request);   // request-misuse
    if (wrong) MPI_Cancel(&request); // request-misuse
    MPI_Wait(&request, IGNORE);
}

SCENE(missing_wait) {
    MPI_Isend(data, 1, MPI_INT, right, 0, WORLD, &request); // unfinished
    MPI_Recv(more, 1, MPI_INT, left, 0, WORLD, IGNORE);
    if (!wrong) MPI_Wait(&request, IGNORE);
}

SCENE(put_outside_an_epoch) {
    open_window();
    if (!wrong) MPI_Win_fence(0, window);
    MPI_Put(data, 1, MPI_INT, right, 0, 1, MPI_INT, window); // epoch
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

SCENE(false_assertion) {
    open_window();
    MPI_Win_fence(wrong ? MPI_MODE_NOPUT : MPI_MODE_NOPRECEDE, window); // epoch
    MPI_Put(data, 1, MPI_INT, right, 0, 1, MPI_INT, window);           // epoch
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_free(&window);
}

SCENE(two_puts) {
    open_window();
    MPI_Win_lock(wrong ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(data, 2, MPI_INT, 0, rank, 2, MPI_INT, window); // rma-race
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
}

SCENE(load_during_a_put) {
    open_window();
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, 5, 1, MPI_INT, window); // rma-race
    if (rank == 1) sink = ((volatile int *)exposed)[wrong ? 5 : 6];     // rma-race
    MPI_Win_fence(0, window);
    sink = ((volatile int *)exposed)[5];
    MPI_Win_free(&window);
}

SCENE(filled_after_it_is_exposed) {
    open_window();
    *(volatile int *)exposed = rank; // rma-race
    if (!wrong) MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, right, 0, window);
    MPI_Get(data, 1, MPI_INT, right, 0, 1, MPI_INT, window); // rma-race
    MPI_Win_unlock(right, window);
    MPI_Win_free(&window);
}

static void *synchronize(void *);

SCENE_AT(call_from_another_thread, MPI_THREAD_FUNNELED) {
    pthread_t thread;
    if (wrong) pthread_create(&thread, NULL, synchronize, NULL), pthread_join(thread, NULL);
    synchronize(NULL);
}

static void *synchronize(void *unused) {
    MPI_Barrier(WORLD); // thread-level
    return unused;
}

SCENE(unfreed_type) {
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair); // leak
    if (!wrong) MPI_Type_free(&pair);
}

SCENE(unfreed_communicator) {
    MPI_Comm part;
    MPI_Comm_split(WORLD, rank == 0, 0, &part); // leak
    if (!wrong) MPI_Comm_free(&part);
}

SCENE(freed_receive) {
    MPI_Irecv(data, 1, MPI_INT, left, 0, WORLD, &request); // freed-active-request
    MPI_Ssend(more, 1, MPI_INT, right, 0, WORLD);
    if (wrong) MPI_Request_free(&request); // freed-active-request
    MPI_Wait(&request, IGNORE);
    MPI_Barrier(WORLD);
}

SCENE(missing_start) {
    MPI_Recv_init(data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request); // unstarted-request
    if (!wrong) MPI_Start(&request);
    MPI_Wait(&request, IGNORE); // unstarted-request
    MPI_Request_free(&request);
}

SCENE(request_in_a_fence) {
    open_window();
    wrong ? MPI_Win_fence(0, window) : MPI_Win_lock_all(0, window);
    MPI_Rget(data, 1, MPI_INT, right, 0, 1, MPI_INT, window, &request); // unlocked-request
    MPI_Wait(&request, IGNORE);
    wrong ? MPI_Win_fence(0, window) : MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

SCENE(bytes_at_one_end) {
    if (rank == 0) MPI_Send(data, 8, MPI_BYTE, 1, 0, WORLD);                            // untyped-data
    if (rank == 1) MPI_Recv(data, 8, wrong ? MPI_INT : MPI_BYTE, 0, 0, WORLD, IGNORE); // untyped-data
}

SCENE(sum_and_product) {
    open_window();
    MPI_Win_fence(0, window);
    MPI_Accumulate(data, 1, MPI_INT, 0, 0, 1, MPI_INT, wrong && rank ? MPI_PROD : MPI_SUM, window); // mixed-accumulates
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

SCENE(call_in_a_parallel_region) {
#pragma omp parallel num_threads(wrong ? 2 : 1)
#pragma omp master
    MPI_Barrier(WORLD); // single-thread
}

static void announce(MPI_Comm *comm, int *code, ...) {
    if (error_class(*code) == MPI_ERR_OTHER) puts("handled"), fflush(stdout);
}

SCENE(mismatch_with_a_handler) {
    MPI_Errhandler handler = RESULT(MPI_Errhandler, MPI_Comm_create_errhandler, announce);
    handle_errors_with(handler);
    MPI_Errhandler_free(&handler);
    MPI_Reduce(data, more, wrong && rank == 2 ? 2 : 1, MPI_INT, MPI_SUM, 0, WORLD); // collective-mismatch
}

int main(int argc, char **argv) {
    CHECK(scene);
    wrong = strcmp(argv[2], "wrong") == 0;
    MPI_Init_thread(&argc, &argv, thread_level, &thread_level);
    find_place();
    scene();
    return is_finalized ? report_success() : finish();
}
