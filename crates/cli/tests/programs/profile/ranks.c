/* MPI programs for two ranks with one fault each, on the line that names it in a comment. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "work.h"

static int rank;
static double data[1 << 17];

/* The ranks keep to the clock, so that neither is late if one has the slower CPU. */
static void healthy(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int round = 1; round <= 20; round++) {
        while (MPI_Wtime() < start + round * 0.02) WORK(0.01);
        MPI_Sendrecv(data, 100, MPI_DOUBLE, 1 - rank, 0, data + 100, 100, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* healthy */
    }
}

static void late_sender(void) {
    for (int round = 0; round < 10; round++) {
        if (rank == 0) {
            WORK(30);
            MPI_Send(data, 1000, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD); /* the sender */
        } else {
            MPI_Recv(data, 1000, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* late_sender */
        }
    }
}

static void late_for_wait(void) {
    for (int round = 0; round < 10; round++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(data, 10, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, requests);
        WORK(rank == 0 ? 5 : 30);
        MPI_Isend(data + 10, 10, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, requests + 1);
        MPI_Waitall(2, requests, statuses); /* late_for_wait */
    }
}

static void late_receiver(void) {
    for (int round = 0; round < 10; round++) {
        if (rank == 0) {
            MPI_Ssend(data, 10, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD); /* late_receiver */
        } else {
            WORK(30);
            MPI_Recv(data, 10, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
}

static void uneven(void) {
    for (int round = 0; round < 10; round++) {
        WORK(rank == 0 ? 5 : 30);
        MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* uneven */
    }
}

static void chatty(void) {
    for (int round = 0; round < 400000; round++)
        MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* chatty */
}

/* The second pair of requests has the handles of the first. */
static void persistent(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int count = 100; count <= 200; count += 100) {
        MPI_Recv_init(data, count, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, requests);
        MPI_Send_init(data + count, count, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, requests + 1);
        for (int round = 0; round < 10; round++) MPI_Startall(2, requests), MPI_Waitall(2, requests, statuses);
        MPI_Request_free(requests), MPI_Request_free(requests + 1);
    }
#if MPI_VERSION >= 4
    if (rank == 0) MPI_Psend_init(data, 4, 5, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, requests);
    else MPI_Precv_init(data, 4, 5, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, requests);
    MPI_Start(requests);
    if (rank == 0) MPI_Pready_range(0, 3, requests[0]);
#else
    if (rank == 0) MPI_Ssend_init(data, 20, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, requests);
    else MPI_Recv_init(data, 20, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, requests);
    MPI_Start(requests);
#endif
    MPI_Wait(requests, statuses), MPI_Request_free(requests);
}

/* Each is allowed, and must not make the wrappers ask about a datatype that is none. */
static void odd_arguments(void) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD) == MPI_SUCCESS) exit(3);
    if (MPI_Send(data, 5, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD) != MPI_SUCCESS) exit(4);
    if (system("test -z \"$(grep libmpi /proc/$$/maps)\"")) exit(5);
}

static void killed(void) {
    healthy();
    if (rank == 1) usleep(200000), raise(SIGKILL);
    MPI_Recv(data, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* killed */
}

static void stuck(void) { MPI_Ssend(data, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD); }

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#define CASE(name) if (!strcmp(arguments[1], #name)) name()
    CASE(healthy); CASE(late_sender); CASE(late_for_wait); CASE(late_receiver); CASE(uneven); CASE(chatty);
    CASE(persistent); CASE(odd_arguments); CASE(killed); CASE(stuck);
    return MPI_Finalize();
}
