/* MPI_THREAD_MULTIPLE. With an argument, it deadlocks. */
#include "check.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { THREADS = 3 };

static MPI_Comm comms[THREADS];

static void *send_late(void *unused) {
    usleep(20000);
    MPI_Ssend(&rank, 1, MPI_INT, right, 0, WORLD);
    return unused;
}

/* Each rank waits for a thread that has made no call yet. */
static void a_knock(void) {
    pthread_t thread;
    int word;
    pthread_create(&thread, NULL, send_late, NULL);
    MPI_Probe(left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(&word, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(pthread_join(thread, NULL) == 0 && word == left);
}

static void add(void *earlier, void *later, int *count, MPI_Datatype *datatype) {
    CHECK(*count == 1 && INT(MPI_Type_size, *datatype) == sizeof(int));
    *(int *)later += *(int *)earlier;
}

static void *work(void *own) {
    MPI_Comm comm = *(MPI_Comm *)own;
    int number = (MPI_Comm *)own - comms, word, is_done;
    MPI_Op op = RESULT(MPI_Op, MPI_Op_create, add, 1);
    for (int round = 0; round < 20; round++) {
        MPI_Request request = RESULT(MPI_Request, MPI_Irecv, &word, 1, MPI_INT, left, number, WORLD);
        MPI_Ssend(INTS(round + number), 1, MPI_INT, right, number, WORLD);
        do MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        while (!is_done);
        MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, op, comm);
        CHECK(word == size * (round + number));
    }
    MPI_Op_free(&op);
    return NULL;
}

static void side_by_side(void) {
    pthread_t threads[THREADS];
    for (int number = 0; number < THREADS; number++) comms[number] = COMM(MPI_Comm_dup, WORLD);
    for (int number = 0; number < THREADS; number++) pthread_create(&threads[number], NULL, work, &comms[number]);
    for (int number = 0; number < THREADS; number++) pthread_join(threads[number], NULL), MPI_Comm_free(&comms[number]);
}

static void *receive_in_vain(void *word) { return MPI_Recv(word, 1, MPI_INT, left, 9, WORLD, MPI_STATUS_IGNORE), NULL; }

int main(int argc, char **argv) {
    pthread_t thread;
    CHECK(INT(MPI_Init_thread, &argc, &argv, MPI_THREAD_MULTIPLE) == MPI_THREAD_MULTIPLE);
    find_place();
    if (argc > 1) pthread_create(&thread, NULL, receive_in_vain, &argc), pthread_join(thread, NULL);
    RUN(a_knock, side_by_side);
    /* A lone thread that is asleep in the kernel is no deadlock. The C library's sleep would be simulated. */
    syscall(SYS_nanosleep, &(struct timespec){0, 30000000}, NULL);
    return finish();
}
