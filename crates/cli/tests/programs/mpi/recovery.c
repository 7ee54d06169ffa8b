/* What is left after an erroneous call, or of a freed key: recovery WAY. MPI promises little of it. */
#include "check.h"

#include <pthread.h>
#include <unistd.h>

static MPI_Request requests[2], successor;

static MPI_Request expect(int tag) { return RESULT(MPI_Request, MPI_Irecv, NULL, 0, MPI_INT, 0, tag, WORLD); }

static void provide(int tag) { MPI_Send(NULL, 0, MPI_INT, 0, tag, WORLD); }

/* The number that was freed last is used first, so a leak shows as another handle. */
static void one_sided(void) {
    int cells[2] = {0};
    MPI_Win window = RESULT(MPI_Win, MPI_Win_create, cells, sizeof cells, sizeof(int), MPI_INFO_NULL, WORLD);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Request request = expect(0), first = request;
    provide(0), MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_ERROR(MPI_ERR_RMA_SYNC, MPI_Rput(INTS(1), 1, MPI_INT, 0, 0, 1, MPI_INT, window, &request));
    MPI_Win_lock_all(0, window);
    CHECK_ERROR(MPI_ERR_RMA_RANGE, MPI_Rput(INTS(1), 1, MPI_INT, 0, 2, 1, MPI_INT, window, &request));
    CHECK_ERROR(MPI_ERR_TYPE, MPI_Rput(INTS(1, 2), 2, MPI_INT, 0, 0, 1, MPI_INT, window, &request));
    CHECK_ERROR(MPI_ERR_ARG, MPI_Rput(INTS(1), 1, MPI_INT, 0, 0, 1, MPI_INT, window, NULL));
    request = RESULT(MPI_Request, MPI_Rput, INTS(1), 1, MPI_INT, 0, 1, 1, MPI_INT, window);
    CHECK(request == first);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    CHECK_INTS(cells, 0, 1);
}

/* Rank 0's request can never complete, so rank 1 ends the run. */
static void failed_start(void) {
    int word = 0;
    MPI_Op op = rank ? MPI_MAX : MPI_SUM;
    MPI_Request request = RESULT(MPI_Request, MPI_Allreduce_init, MPI_IN_PLACE, &word, 1, MPI_INT, op, WORLD, MPI_INFO_NULL);
    if (rank == 0) MPI_Start(&request);
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Barrier(WORLD);
    CHECK(MPI_Start(&request) != MPI_SUCCESS && MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    puts("inactive"), fflush(stdout);
    MPI_Abort(WORLD, 1);
}

/* It sleeps in real time, until the main thread waits. */
static void *take_the_first(void *reuses) {
    MPI_Request copy = requests[0];
    usleep(300000);
    if (reuses) provide(0), MPI_Wait(&copy, MPI_STATUS_IGNORE), successor = expect(2);
    else MPI_Request_free(&copy), provide(0);
    provide(1);
    return NULL;
}

static void shared_request(bool is_reused) {
    pthread_t thread;
    MPI_Status statuses[2];
    int index;
    requests[0] = expect(0), requests[1] = expect(1);
    pthread_create(&thread, NULL, take_the_first, is_reused ? &successor : NULL);
    if (is_reused) CHECK_ERROR(MPI_ERR_IN_STATUS, MPI_Waitall(2, requests, statuses));
    else CHECK_ERROR(MPI_ERR_REQUEST, MPI_Waitany(2, requests, &index, statuses));
    pthread_join(thread, NULL);
    if (is_reused) provide(2);
    CHECK(MPI_Wait(is_reused ? &successor : &requests[1], statuses) == MPI_SUCCESS);
}

/* Whichever thread comes second is refused, and lets the first go on. */
static void *wait_as_well(void *unused) {
    MPI_Request copy = requests[0];
    int class = INT(MPI_Error_class, MPI_Wait(&copy, MPI_STATUS_IGNORE));
    CHECK(class == MPI_SUCCESS || class == MPI_ERR_REQUEST);
    if (class == MPI_ERR_REQUEST) provide(0);
    return unused;
}

static void two_waiters(void) {
    pthread_t thread;
    requests[0] = expect(0);
    pthread_create(&thread, NULL, wait_as_well, NULL);
    wait_as_well(NULL);
    pthread_join(thread, NULL);
}

/* No buffer is attached. */
static void failed_send(void) {
    MPI_Request request = RESULT(MPI_Request, MPI_Bsend_init, &rank, 1, MPI_INT, 0, 0, WORLD);
    CHECK_ERROR(MPI_ERR_BUFFER, MPI_Start(&request));
    MPI_Request_free(&request);
}

/* So many that freeing them takes minutes if each looks at all the others. */
static void keys(void) {
    static int all[400000];
    int is_set, *value;
    for (int index = 0; index < LENGTH(all); index++) MPI_Comm_create_keyval(NULL, NULL, &all[index], NULL);
    int used = all[0], unused = all[1];
    MPI_Comm_set_attr(WORLD, used, all);
    for (int index = 0; index < LENGTH(all); index++) CHECK(MPI_Comm_free_keyval(&all[index]) == MPI_SUCCESS);
    CHECK_ERROR(MPI_ERR_KEYVAL, MPI_Comm_get_attr(WORLD, unused, &value, &is_set));
    CHECK(MPI_Comm_get_attr(WORLD, used, &value, &is_set) == MPI_SUCCESS && is_set && value == all);
    MPI_Comm_delete_attr(WORLD, used);
    CHECK_ERROR(MPI_ERR_KEYVAL, MPI_Comm_get_attr(WORLD, used, &value, &is_set));
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    bool is_reused = !strcmp(argv[1], "reused"), has_threads = is_reused || !strcmp(argv[1], "shared");
    bool has_waiters = !strcmp(argv[1], "waiters");
    INT(MPI_Init_thread, NULL, NULL, has_threads || has_waiters ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    find_place();
    handle_errors_with(MPI_ERRORS_RETURN);
    if (has_threads) shared_request(is_reused);
    if (!strcmp(argv[1], "one_sided")) one_sided();
    if (has_waiters) two_waiters();
    if (!strcmp(argv[1], "send")) failed_send();
    if (!strcmp(argv[1], "start")) failed_start();
    if (!strcmp(argv[1], "keys")) keys();
    return finish();
}
