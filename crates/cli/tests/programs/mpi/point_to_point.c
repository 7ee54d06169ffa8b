/* Sends, receives, requests and probes. Most messages go to the right and come from the left. */
#include "check.h"

enum { LARGE = (1 << 20) / sizeof(int), UNTOUCHED = -7 };
static const int counts[] = {0, 1, 1000, LARGE};
static int outgoing[LARGE], incoming[LARGE + 1];

/* Prepares this rank's message and the room for another's. */
static void prepare(int tag, int count) {
    for (int index = 0; index < count; index++) outgoing[index] = index * 3 + rank * 1000 + tag;
    memset(incoming, 0xff, count * sizeof(int));
    incoming[count] = UNTOUCHED;
}

static void check_status(MPI_Status *status, int source, int tag, int count) {
    CHECK(status->MPI_SOURCE == source && status->MPI_TAG == tag);
    CHECK(INT(MPI_Get_count, status, MPI_INT) == count && !INT(MPI_Test_cancelled, status));
}

static void check_message(MPI_Status *status, int source, int tag, int count) {
    check_status(status, source, tag, count);
    for (int index = 0; index < count; index++) CHECK(incoming[index] == index * 3 + source * 1000 + tag);
    CHECK(incoming[count] == UNTOUCHED);
}

static void check_empty(MPI_Status *status) { check_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0); }
static void check_from_nobody(MPI_Status *status) { check_status(status, MPI_PROC_NULL, MPI_ANY_TAG, 0); }

/* A status that no call would write. */
static MPI_Status *spoiled(MPI_Status *status) { return memset(status, 0x55, sizeof *status); }

static void receive_from_left(int tag, int count) {
    MPI_Status status = RESULT(MPI_Status, MPI_Recv, incoming, LARGE, MPI_INT, left, tag, WORLD);
    check_message(&status, left, tag, count);
}

static MPI_Request send_to_right(int tag, int count) {
    prepare(tag, count);
    return RESULT(MPI_Request, MPI_Isend, outgoing, count, MPI_INT, right, tag, WORLD);
}

static void complete(MPI_Request request) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(request == MPI_REQUEST_NULL);
}

static void with_attached_buffer(int bytes, void (*action)(void)) {
    void *buffer = malloc(bytes), *detached;
    MPI_Buffer_attach(buffer, bytes);
    action();
    CHECK(INT(MPI_Buffer_detach, &detached) == bytes && detached == buffer);
    free(memset(buffer, 0, bytes));
}

typedef int Send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int RequestSend(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
static const struct {
    Send *blocking;
    RequestSend *immediate, *persistent;
} modes[] = {
    {MPI_Send, MPI_Isend, MPI_Send_init},
    {MPI_Ssend, MPI_Issend, MPI_Ssend_init},
    {MPI_Rsend, MPI_Irsend, MPI_Rsend_init},
    {MPI_Bsend, MPI_Ibsend, MPI_Bsend_init},
};

static void send_three_ways(int mode, int count) {
    MPI_Request persistent = RESULT(MPI_Request, modes[mode].persistent, outgoing, count, MPI_INT, right, 2, WORLD);
    for (int way = 0; way < 3; way++) {
        prepare(way, count);
        MPI_Request receive = RESULT(MPI_Request, MPI_Irecv, incoming, LARGE, MPI_INT, left, way, WORLD);
        MPI_Barrier(WORLD);
        if (way == 0) modes[mode].blocking(outgoing, count, MPI_INT, right, way, WORLD);
        if (way == 1) complete(RESULT(MPI_Request, modes[mode].immediate, outgoing, count, MPI_INT, right, way, WORLD));
        if (way == 2) MPI_Start(&persistent), MPI_Wait(&persistent, MPI_STATUS_IGNORE);
        memset(outgoing, 0, count * sizeof(int));
        MPI_Status status = RESULT(MPI_Status, MPI_Wait, &receive);
        check_message(&status, left, way, count);
    }
    MPI_Request_free(&persistent);
    CHECK(persistent == MPI_REQUEST_NULL);
}

static void send_in_every_mode(void) {
    for (int mode = 0; mode < LENGTH(modes); mode++)
        for (int index = 0; index < LENGTH(counts); index++) send_three_ways(mode, counts[index]);
}

static void send_modes(void) { with_attached_buffer(3 * (sizeof outgoing + MPI_BSEND_OVERHEAD), send_in_every_mode); }

static void send_before_any_receive(void) {
    for (int tag = 0; tag < 2; tag++) {
        prepare(tag, LARGE);
        MPI_Bsend(outgoing, LARGE, MPI_INT, right, tag, WORLD);
    }
    MPI_Barrier(WORLD);
    for (int tag = 1; tag >= 0; tag--) receive_from_left(tag, LARGE);
}

static void buffered_sends_are_local(void) {
    with_attached_buffer(2 * (sizeof outgoing + MPI_BSEND_OVERHEAD), send_before_any_receive);
}

static void synchronous_sends_wait_for_the_receive(void) {
    for (int count = 0; count < 2; count++) {
        prepare(1, count);
        MPI_Request send = RESULT(MPI_Request, MPI_Issend, outgoing, count, MPI_INT, right, 1, WORLD);
        MPI_Probe(left, 1, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        int done;
        MPI_Test(&send, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        MPI_Barrier(WORLD);
        receive_from_left(1, count);
        complete(send);
    }
}

static void exchanges(void) {
    for (int index = 0; index < LENGTH(counts); index++) {
        int count = counts[index];
        MPI_Status status;
        prepare(1, count);
        MPI_Sendrecv(outgoing, count, MPI_INT, right, 1, incoming, LARGE, MPI_INT, left, 1, WORLD, &status);
        check_message(&status, left, 1, count);
        prepare(2, count);
        MPI_Sendrecv(outgoing, count, MPI_INT, rank, 2, incoming, count, MPI_INT, rank, MPI_ANY_TAG, WORLD, &status);
        check_message(&status, rank, 2, count);
        prepare(3, count);
        memcpy(incoming, outgoing, count * sizeof(int));
        MPI_Sendrecv_replace(incoming, count, MPI_INT, left, 3, right, 3, WORLD, &status);
        check_message(&status, right, 3, count);
    }
    MPI_Status status;
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 4, NULL, 0, MPI_INT, MPI_ANY_SOURCE, 4, MPI_COMM_SELF, &status);
    check_status(&status, 0, 4, 0);
}

static void persistent_requests_restart(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Recv_init(incoming, 9, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Send_init(outgoing, 5, MPI_INT, right, 6, WORLD, &requests[1]);
    for (int round = 0; round < 4; round++) {
        outgoing[4] = rank + round;
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        check_status(&statuses[0], left, 6, 5);
        CHECK(incoming[4] == left + round && requests[0] != MPI_REQUEST_NULL && requests[1] != MPI_REQUEST_NULL);
    }
    for (int index = 0; index < 2; index++) MPI_Request_free(&requests[index]);
}

static void null_and_inactive_requests(void) {
    MPI_Request inactive = RESULT(MPI_Request, MPI_Recv_init, incoming, 1, MPI_INT, left, 0, WORLD);
    MPI_Request requests[2] = {MPI_REQUEST_NULL, inactive};
    MPI_Status status, statuses[2];
    int done, index, indices[2];
    for (int which = 0; which < 2; which++) {
        MPI_Wait(&requests[which], spoiled(&status));
        check_empty(&status);
        MPI_Test(&requests[which], &done, spoiled(&status));
        CHECK(done), check_empty(&status);
        MPI_Request_get_status(requests[which], &done, spoiled(&status));
        CHECK(done), check_empty(&status);
        MPI_Waitall(2, requests, spoiled(&statuses[which]) - which);
        check_empty(&statuses[which]);
        MPI_Testall(2, requests, &done, spoiled(&statuses[which]) - which);
        CHECK(done), check_empty(&statuses[which]);
    }
    for (int count = 0; count <= 2; count++) {
        MPI_Waitany(count, requests, &index, spoiled(&status));
        CHECK(index == MPI_UNDEFINED), check_empty(&status);
        MPI_Testany(count, requests, &index, &done, spoiled(&status));
        CHECK(done && index == MPI_UNDEFINED);
        if (!is_mpich_4_0()) check_empty(&status);
        MPI_Waitsome(count, requests, &done, indices, statuses);
        CHECK(done == MPI_UNDEFINED);
        MPI_Testsome(count, requests, &done, indices, statuses);
        CHECK(done == MPI_UNDEFINED);
    }
    CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == inactive);
    MPI_Request_free(&inactive);
}

enum { WAIT, TEST, WAITANY, TESTANY, WAITSOME, TESTSOME, WAITALL, TESTALL, COMPLETIONS };
enum { SLOTS = 5, NULL_SLOT = 0, INACTIVE_SLOT = 1, FIRST_ACTIVE_SLOT = 2, PERSISTENT_SLOT = 3 };

/* Completes the one request that can complete, and returns its status. */
static MPI_Status complete_slot(int completion, MPI_Request *requests, int slot) {
    MPI_Status statuses[SLOTS];
    int done = 0, indices[SLOTS] = {completion == WAIT || completion == TEST ? slot : -1};
    while (!done) {
        if (completion == WAIT) MPI_Wait(&requests[slot], statuses), done = 1;
        if (completion == TEST) MPI_Test(&requests[slot], &done, statuses);
        if (completion == WAITANY) MPI_Waitany(SLOTS, requests, indices, statuses), done = 1;
        if (completion == TESTANY) MPI_Testany(SLOTS, requests, indices, &done, statuses);
        if (completion == WAITSOME) MPI_Waitsome(SLOTS, requests, &done, indices, statuses), CHECK(done);
        if (completion == TESTSOME) MPI_Testsome(SLOTS, requests, &done, indices, statuses);
    }
    CHECK(done == 1 && indices[0] == slot);
    return statuses[0];
}

static void check_none_is_complete(MPI_Request *requests) {
    int done, indices[SLOTS];
    MPI_Test(&requests[FIRST_ACTIVE_SLOT], &done, MPI_STATUS_IGNORE), CHECK(!done);
    MPI_Request_get_status(requests[FIRST_ACTIVE_SLOT], &done, MPI_STATUS_IGNORE), CHECK(!done);
    MPI_Testall(SLOTS, requests, &done, MPI_STATUSES_IGNORE), CHECK(!done);
    MPI_Testany(SLOTS, requests, indices, &done, MPI_STATUS_IGNORE), CHECK(!done && indices[0] == MPI_UNDEFINED);
    MPI_Testsome(SLOTS, requests, &done, indices, MPI_STATUSES_IGNORE), CHECK(done == 0);
}

static void every_way_to_complete(void) {
    for (int completion = 0; completion < COMPLETIONS; completion++) {
        MPI_Request requests[SLOTS] = {MPI_REQUEST_NULL};
        MPI_Status statuses[SLOTS];
        int values[SLOTS];
        for (int slot = INACTIVE_SLOT; slot < SLOTS; slot++) {
            bool persistent = slot == INACTIVE_SLOT || slot == PERSISTENT_SLOT;
            (persistent ? MPI_Recv_init : MPI_Irecv)(&values[slot], 1, MPI_INT, left, slot, WORLD, &requests[slot]);
        }
        MPI_Start(&requests[PERSISTENT_SLOT]);
        for (int slot = SLOTS - 1; slot >= FIRST_ACTIVE_SLOT; slot--) {
            if (completion < WAITALL || slot == SLOTS - 1) check_none_is_complete(requests);
            MPI_Barrier(WORLD);
            MPI_Send(INTS(rank + slot), 1, MPI_INT, right, slot, WORLD);
            if (completion < WAITALL) statuses[slot] = complete_slot(completion, requests, slot);
            if (slot == FIRST_ACTIVE_SLOT) break;
            int done;
            MPI_Testall(SLOTS, requests, &done, MPI_STATUSES_IGNORE);
            CHECK(!done && (completion < WAITALL || requests[slot] != MPI_REQUEST_NULL));
        }
        if (completion == WAITALL) MPI_Waitall(SLOTS, requests, statuses);
        for (int done = 0; completion == TESTALL && !done;) MPI_Testall(SLOTS, requests, &done, statuses);
        for (int slot = FIRST_ACTIVE_SLOT; slot < SLOTS; slot++) {
            check_status(&statuses[slot], left, slot, 1);
            CHECK(values[slot] == left + slot && (requests[slot] != MPI_REQUEST_NULL) == (slot == PERSISTENT_SLOT));
        }
        MPI_Request_free(&requests[INACTIVE_SLOT]);
        MPI_Request_free(&requests[PERSISTENT_SLOT]);
    }
}

static void freed_sends_are_delivered(void) {
    for (int index = 0; index < LENGTH(counts); index++) {
        MPI_Request send = send_to_right(1, counts[index]);
        MPI_Request_free(&send);
        CHECK(send == MPI_REQUEST_NULL);
        MPI_Barrier(WORLD);
        receive_from_left(1, counts[index]);
        MPI_Barrier(WORLD);
    }
}

static void asking_for_a_status_keeps_the_request(void) {
    MPI_Request send = send_to_right(1, LARGE);
    MPI_Request receive = RESULT(MPI_Request, MPI_Irecv, incoming, LARGE, MPI_INT, left, 1, WORLD);
    MPI_Status status;
    for (int done = 0; !done;) MPI_Request_get_status(receive, &done, &status);
    check_message(&status, left, 1, LARGE);
    MPI_Wait(&receive, spoiled(&status));
    check_status(&status, left, 1, LARGE);
    complete(send);
}

static void cancelled_receives(void) {
    for (int persistent = 0; persistent < 2; persistent++) {
        MPI_Request receive;
        prepare(1, 0);
        (persistent ? MPI_Recv_init : MPI_Irecv)(incoming, 3, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &receive);
        if (persistent) MPI_Start(&receive);
        MPI_Cancel(&receive);
        MPI_Status status = RESULT(MPI_Status, MPI_Wait, &receive);
        CHECK(INT(MPI_Test_cancelled, &status) && incoming[0] == UNTOUCHED);
        CHECK((receive != MPI_REQUEST_NULL) == persistent);
        MPI_Barrier(WORLD);

        MPI_Request send = send_to_right(1, 3);
        if (persistent) MPI_Start(&receive);
        else MPI_Irecv(incoming, 3, MPI_INT, left, 1, WORLD, &receive);
        for (int done = 0; !done;) MPI_Request_get_status(receive, &done, MPI_STATUS_IGNORE);
        MPI_Cancel(&receive); /* Too late. */
        MPI_Wait(&receive, &status);
        check_message(&status, left, 1, 3);
        complete(send);
        if (persistent) MPI_Request_free(&receive);
    }
}

static bool is_pending(int source, int tag) {
    int found;
    MPI_Iprobe(source, tag, WORLD, &found, MPI_STATUS_IGNORE);
    return found;
}

static void probes(void) {
    for (int tag = 0; tag < LENGTH(counts); tag++) {
        MPI_Request send = send_to_right(tag, counts[tag]);
        MPI_Status status;
        if (tag % 2) MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        else for (int found = 0; !found;) MPI_Iprobe(left, tag, WORLD, &found, &status);
        check_status(&status, left, tag, counts[tag]);
        CHECK(is_pending(left, MPI_ANY_TAG) && is_pending(MPI_ANY_SOURCE, tag) && !is_pending(left, 99));
        CHECK(size == 1 || !is_pending(rank, MPI_ANY_TAG));
        receive_from_left(tag, counts[tag]);
        CHECK(!is_pending(MPI_ANY_SOURCE, tag));
        complete(send);
    }
}

static void matched_probes(void) {
    for (int tag = 0; tag < 2 * LENGTH(counts); tag++) {
        int count = counts[tag / 2], found, later;
        MPI_Message message;
        MPI_Status status;
        MPI_Improbe(left, 99, WORLD, &found, &message, &status);
        CHECK(!found);
        MPI_Request send = send_to_right(tag, count);
        MPI_Request later_send = RESULT(MPI_Request, MPI_Isend, &rank, 1, MPI_INT, right, tag, WORLD);
        if (tag % 2) MPI_Mprobe(MPI_ANY_SOURCE, tag, WORLD, &message, &status);
        else while (!found) MPI_Improbe(left, MPI_ANY_TAG, WORLD, &found, &message, &status);
        check_status(&status, left, tag, count);
        MPI_Recv(&later, 1, MPI_INT, left, tag, WORLD, MPI_STATUS_IGNORE);
        CHECK(later == left && !is_pending(left, tag));
        if (tag % 2) {
            MPI_Request receive = RESULT(MPI_Request, MPI_Imrecv, incoming, LARGE, MPI_INT, &message);
            MPI_Wait(&receive, spoiled(&status));
        } else
            MPI_Mrecv(incoming, LARGE, MPI_INT, &message, spoiled(&status));
        check_message(&status, left, tag, count);
        CHECK(message == MPI_MESSAGE_NULL);
        complete(send), complete(later_send);
    }
}

static void wildcards_keep_each_senders_order(void) {
    enum { EACH = 4 };
    MPI_Request sends[EACH];
    for (int tag = 0; tag < EACH; tag++) MPI_Isend(&rank, 1, MPI_INT, 0, EACH - tag, WORLD, &sends[tag]);
    int *received = calloc(size, sizeof(int)), sender;
    for (int message = 0; rank == 0 && message < EACH * size; message++) {
        MPI_Status status = RESULT(MPI_Status, MPI_Recv, &sender, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD);
        check_status(&status, sender, EACH - received[sender]++, 1);
    }
    MPI_Waitall(EACH, sends, MPI_STATUSES_IGNORE);
    free(received);
}

/* Every receive matches every message, so only their order decides. */
static void small_messages_do_not_overtake_large_ones(void) {
    static const int lengths[] = {LARGE, 1, 0, LARGE / 2, 2, 20000, 3, 4};
    enum { MESSAGES = LENGTH(lengths) };
    for (int posted_early = 0; posted_early <= MESSAGES; posted_early += MESSAGES / 2) {
        MPI_Request sends[MESSAGES], receives[MESSAGES];
        int *rooms[MESSAGES];
        prepare(5, LARGE);
        for (int index = 0; index <= MESSAGES; index++) {
            if (index == posted_early) {
                MPI_Barrier(WORLD);
                for (int sent = 0; sent < MESSAGES; sent++)
                    MPI_Isend(outgoing, lengths[sent], MPI_INT, right, 5, WORLD, &sends[sent]);
                MPI_Barrier(WORLD);
            }
            if (index == MESSAGES) break;
            rooms[index] = malloc(sizeof outgoing);
            int source = index % 2 ? left : MPI_ANY_SOURCE, tag = index % 3 ? 5 : MPI_ANY_TAG;
            MPI_Irecv(rooms[index], LARGE, MPI_INT, source, tag, WORLD, &receives[index]);
        }
        for (int index = MESSAGES - 1; index >= 0; index--) {
            MPI_Status status = RESULT(MPI_Status, MPI_Wait, &receives[index]);
            memcpy(incoming, rooms[index], lengths[index] * sizeof(int));
            incoming[lengths[index]] = UNTOUCHED;
            check_message(&status, left, 5, lengths[index]);
            free(rooms[index]);
        }
        MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    }
}

static void tags_select_out_of_order(void) {
    enum { MESSAGES = 300 };
    MPI_Request sends[MESSAGES];
    prepare(0, MESSAGES);
    for (int index = 0; index < MESSAGES; index++)
        MPI_Isend(&outgoing[index], 1, MPI_INT, right, 32767 - index, WORLD, &sends[index]);
    for (int index = MESSAGES - 1; index >= 0; index--) {
        MPI_Recv(incoming, 1, MPI_INT, left, 32767 - index, WORLD, MPI_STATUS_IGNORE);
        CHECK(incoming[0] == index * 3 + left * 1000);
    }
    MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
}

static void the_null_process(void) {
    MPI_Status status;
    MPI_Request request;
    MPI_Message message;
    int found, value = UNTOUCHED;
    for (int mode = 0; mode < LENGTH(modes); mode++) {
        CHECK(modes[mode].blocking(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD) == MPI_SUCCESS);
        complete(RESULT(MPI_Request, modes[mode].immediate, &value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD));
    }
    CHECK(is_mpich_4_0() || MPI_Recv(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 3, WORLD, &status) == MPI_SUCCESS);
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, spoiled(&status));
    check_from_nobody(&status);
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &request);
    MPI_Test(&request, &found, spoiled(&status));
    CHECK(found);
    if (!is_mpich_4_0()) check_from_nobody(&status);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 3, MPI_PROC_NULL, 3, WORLD, spoiled(&status));
    check_from_nobody(&status);
    MPI_Probe(MPI_PROC_NULL, 3, WORLD, spoiled(&status));
    check_from_nobody(&status);
    MPI_Iprobe(MPI_PROC_NULL, 3, WORLD, &found, spoiled(&status));
    CHECK(found), check_from_nobody(&status);
    MPI_Mprobe(MPI_PROC_NULL, 3, WORLD, &message, spoiled(&status));
    CHECK(message == MPI_MESSAGE_NO_PROC), check_from_nobody(&status);
    MPI_Mrecv(&value, 1, MPI_INT, &message, spoiled(&status));
    CHECK(message == MPI_MESSAGE_NULL), check_from_nobody(&status);
    MPI_Improbe(MPI_PROC_NULL, 3, WORLD, &found, &message, MPI_STATUS_IGNORE);
    CHECK(found && message == MPI_MESSAGE_NO_PROC);
    complete(RESULT(MPI_Request, MPI_Imrecv, &value, 1, MPI_INT, &message));
    CHECK(message == MPI_MESSAGE_NULL && value == UNTOUCHED);
}

static void counts_of_other_types(void) {
    MPI_Status status;
    MPI_Sendrecv(outgoing, 6, MPI_BYTE, right, 0, incoming, 8, MPI_BYTE, left, 0, WORLD, &status);
    CHECK(INT(MPI_Get_count, &status, MPI_BYTE) == 6 && INT(MPI_Get_count, &status, MPI_SHORT) == 3);
    CHECK(INT(MPI_Get_count, &status, MPI_INT) == MPI_UNDEFINED);
}

static void truncation(void) {
    handle_errors_with(MPI_ERRORS_RETURN);
    for (int index = 1; index < LENGTH(counts); index++) {
        int room = counts[index] / 2;
        MPI_Request send = send_to_right(1, counts[index]);
        MPI_Status status;
        incoming[room] = UNTOUCHED;
        CHECK_ERROR(MPI_ERR_TRUNCATE, MPI_Recv(incoming, room, MPI_INT, left, 1, WORLD, &status));
        CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 1 && incoming[room] == UNTOUCHED);
        complete(send);
    }
    MPI_Request send = send_to_right(2, 2);
    MPI_Request receive = RESULT(MPI_Request, MPI_Irecv, incoming, 1, MPI_INT, left, 2, WORLD);
    CHECK_ERROR(MPI_ERR_TRUNCATE, MPI_Wait(&receive, MPI_STATUS_IGNORE));
    complete(send);
    handle_errors_with(MPI_ERRORS_ARE_FATAL);
}

static void errors_in_statuses(void) {
    handle_errors_with(MPI_ERRORS_RETURN);
    for (int completion = WAITSOME; completion <= TESTALL; completion++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        int code = MPI_SUCCESS, done, indices[2];
        for (int tag = 0; tag < 2; tag++) MPI_Irecv(&incoming[tag], 1, MPI_INT, left, tag, WORLD, &requests[tag]);
        MPI_Barrier(WORLD);
        for (int tag = 0; tag < 2; tag++) MPI_Send(outgoing, 1 + tag, MPI_INT, right, tag, WORLD);
        for (int tag = 0; tag < 2; tag++) {
            for (done = 0; !done;) MPI_Request_get_status(requests[tag], &done, MPI_STATUS_IGNORE);
            spoiled(&statuses[tag]);
        }
        if (completion == WAITSOME) code = MPI_Waitsome(2, requests, &done, indices, statuses), CHECK(done == 2);
        if (completion == TESTSOME) code = MPI_Testsome(2, requests, &done, indices, statuses), CHECK(done == 2);
        if (completion == WAITALL) code = MPI_Waitall(2, requests, statuses);
        if (completion == TESTALL) code = MPI_Testall(2, requests, &done, statuses);
        CHECK_ERROR(MPI_ERR_IN_STATUS, code);
        for (int index = 0; index < 2; index++)
            CHECK_ERROR(statuses[index].MPI_TAG ? MPI_ERR_TRUNCATE : MPI_SUCCESS, statuses[index].MPI_ERROR);
    }
    handle_errors_with(MPI_ERRORS_ARE_FATAL);
}

static void overflow_the_buffer(void) {
    CHECK_ERROR(MPI_ERR_BUFFER, MPI_Bsend(outgoing, LARGE, MPI_INT, right, 0, WORLD));
}

static void invalid_arguments(void) {
    MPI_Datatype uncommitted = RESULT(MPI_Datatype, MPI_Type_contiguous, 2, MPI_INT);
    const struct {
        int class;
        void *buffer;
        int count;
        MPI_Datatype type;
        int peer, tag;
        MPI_Comm communicator;
    } calls[] = {
        {MPI_ERR_BUFFER, NULL, 1, MPI_INT, 0, 0, WORLD},
        {MPI_ERR_COUNT, incoming, -1, MPI_INT, 0, 0, WORLD},
        {MPI_ERR_TYPE, incoming, 1, MPI_DATATYPE_NULL, 0, 0, WORLD},
        {MPI_ERR_TYPE, incoming, 1, uncommitted, 0, 0, WORLD},
        {MPI_ERR_RANK, incoming, 1, MPI_INT, size, 0, WORLD},
        {MPI_ERR_RANK, incoming, 1, MPI_INT, -77, 0, WORLD},
        {MPI_ERR_TAG, incoming, 1, MPI_INT, 0, -77, WORLD},
        {MPI_ERR_COMM, incoming, 1, MPI_INT, 0, 0, MPI_COMM_NULL},
    };
    MPI_Request request = MPI_REQUEST_NULL;
    handle_errors_with(MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_ERR_REQUEST, MPI_Start(&request));
    CHECK_ERROR(MPI_ERR_REQUEST, MPI_Request_free(&request));
    for (__typeof__(&*calls) call = calls; call < calls + LENGTH(calls); call++) {
#define ARGUMENTS call->buffer, call->count, call->type, call->peer, call->tag, call->communicator
        sprintf(circumstances, "(call %td)", call - calls);
        CHECK_ERROR(call->class, MPI_Send(ARGUMENTS));
        CHECK_ERROR(call->class, MPI_Isend(ARGUMENTS, &request));
        CHECK_ERROR(call->class, MPI_Recv(ARGUMENTS, MPI_STATUS_IGNORE));
        CHECK_ERROR(call->class, MPI_Irecv(ARGUMENTS, &request));
    }
    circumstances[0] = 0;
    CHECK_ERROR(MPI_ERR_RANK, MPI_Send(outgoing, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD));
    CHECK_ERROR(MPI_ERR_TAG, MPI_Send(outgoing, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD));
    CHECK_ERROR(MPI_ERR_RANK, MPI_Probe(size, 0, WORLD, MPI_STATUS_IGNORE));
    with_attached_buffer(1000 + MPI_BSEND_OVERHEAD, overflow_the_buffer);
    handle_errors_with(MPI_ERRORS_ARE_FATAL);
    MPI_Type_free(&uncommitted);
}

int main(void) {
    start();
    RUN(send_modes, buffered_sends_are_local, synchronous_sends_wait_for_the_receive, exchanges,
        persistent_requests_restart, null_and_inactive_requests, every_way_to_complete, freed_sends_are_delivered,
        asking_for_a_status_keeps_the_request, cancelled_receives, probes, matched_probes,
        wildcards_keep_each_senders_order, small_messages_do_not_overtake_large_ones, tags_select_out_of_order,
        the_null_process, counts_of_other_types, truncation, errors_in_statuses, invalid_arguments);
    return finish();
}
