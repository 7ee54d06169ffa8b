/* Groups, communicators, attributes and error handlers. */
#include "check.h"

#define GROUP(...) RESULT(MPI_Group, __VA_ARGS__)

static MPI_Group everyone;

/* Ranks of the world, in order. Sequences live until the program ends. */
typedef struct { int length, *ranks; } Sequence;

static Sequence empty_sequence(void) { return (Sequence){0, calloc(size, sizeof(int))}; }

static int position_in(Sequence sequence, int member) {
    for (int index = 0; index < sequence.length; index++)
        if (sequence.ranks[index] == member) return index;
    return MPI_UNDEFINED;
}

static Sequence range(int first, int last, int stride) {
    Sequence sequence = empty_sequence();
    for (; stride > 0 ? first <= last : first >= last; first += stride) sequence.ranks[sequence.length++] = first;
    return sequence;
}

static Sequence whole_world(void) { return range(0, size - 1, 1); }

static Sequence random_sequence(void) {
    Sequence sequence = whole_world();
    for (int index = 1; index < size; index++) {
        int other = random_between(0, index);
        sequence.ranks[index] = sequence.ranks[other], sequence.ranks[other] = index;
    }
    sequence.length = random_between(0, size);
    return sequence;
}

/* Appends the members of `source` that are, or are not, in `filter`. */
static Sequence append(Sequence sequence, Sequence source, Sequence filter, bool present) {
    for (int index = 0; index < source.length; index++)
        if ((position_in(filter, source.ranks[index]) != MPI_UNDEFINED) == present)
            sequence.ranks[sequence.length++] = source.ranks[index];
    return sequence;
}

static Sequence common(Sequence a, Sequence b) { return append(empty_sequence(), a, b, true); }
static Sequence without(Sequence a, Sequence b) { return append(empty_sequence(), a, b, false); }
static Sequence joined(Sequence a, Sequence b) { return append(common(a, a), b, a, false); }
static MPI_Group group_of(Sequence members) { return GROUP(MPI_Group_incl, everyone, members.length, members.ranks); }

/* Frees the group too. */
static void check_group(MPI_Group group, Sequence members) {
    CHECK(INT(MPI_Group_size, group) == members.length && INT(MPI_Group_rank, group) == position_in(members, rank));
    int translated[size], *indices = whole_world().ranks;
    MPI_Group_translate_ranks(group, members.length, indices, everyone, translated);
    CHECK(memcmp(translated, members.ranks, members.length * sizeof(int)) == 0);
    MPI_Group_translate_ranks(everyone, size, indices, group, translated);
    for (int member = 0; member < size; member++) CHECK(translated[member] == position_in(members, member));
    CHECK((INT(MPI_Group_compare, group, MPI_GROUP_EMPTY) == MPI_IDENT) == (members.length == 0));
    MPI_Group_free(&group);
    CHECK(group == MPI_GROUP_NULL);
}

static int comparison(Sequence a, Sequence b) {
    if (a.length != b.length || without(a, b).length) return MPI_UNEQUAL;
    return memcmp(a.ranks, b.ranks, a.length * sizeof(int)) ? MPI_SIMILAR : MPI_IDENT;
}

static void set_operations(void) {
    for (int round = 0; round < 30; round++) {
        Sequence a = random_sequence(), b = round % 4 ? random_sequence() : common(whole_world(), a);
        MPI_Group first = group_of(a), second = group_of(b);
        check_group(GROUP(MPI_Group_union, first, second), joined(a, b));
        check_group(GROUP(MPI_Group_intersection, first, second), common(a, b));
        check_group(GROUP(MPI_Group_difference, first, second), without(a, b));
        check_group(GROUP(MPI_Group_excl, everyone, a.length, a.ranks), without(whole_world(), a));
        CHECK(INT(MPI_Group_compare, first, second) == comparison(a, b));
        if (a.length > 1) check_group(GROUP(MPI_Group_incl, first, 1, INTS(1)), (Sequence){1, &a.ranks[1]});
        check_group(first, a), check_group(second, b);
    }
    CHECK(INT(MPI_Group_translate_ranks, everyone, 1, INTS(MPI_PROC_NULL), everyone) == MPI_PROC_NULL);
}

static void ranges(void) {
    int last_odd = size - 1 - size % 2, triples[2][3] = {{0, size - 1, 4}, {last_odd, 0, -2}};
    for (int count = 1; count <= (size > 1 ? 2 : 1); count++) {
        Sequence members = joined(range(0, size - 1, 4), count == 2 ? range(last_odd, 0, -2) : empty_sequence());
        check_group(GROUP(MPI_Group_range_incl, everyone, count, triples), members);
        check_group(GROUP(MPI_Group_range_excl, everyone, count, triples), without(whole_world(), members));
    }
}

/* Frees the communicator too. */
static void check_communicator(MPI_Comm communicator, Sequence members) {
    int me = position_in(members, rank), count = members.length, heard[size];
    CHECK((communicator == MPI_COMM_NULL) == (me == MPI_UNDEFINED));
    if (communicator == MPI_COMM_NULL) return;
    CHECK(INT(MPI_Comm_rank, communicator) == me && INT(MPI_Comm_size, communicator) == count);
    CHECK(!INT(MPI_Comm_test_inter, communicator));
    check_group(GROUP(MPI_Comm_group, communicator), members);
    int likeness = comparison(members, whole_world()), before = (me + count - 1) % count;
    CHECK(INT(MPI_Comm_compare, communicator, WORLD) == (likeness == MPI_IDENT ? MPI_CONGRUENT : likeness));
    CHECK(INT(MPI_Comm_compare, communicator, communicator) == MPI_IDENT);

    MPI_Status status;
    MPI_Sendrecv(&rank, 1, MPI_INT, (me + 1) % count, 0, heard, 1, MPI_INT, MPI_ANY_SOURCE, 0, communicator, &status);
    CHECK(status.MPI_SOURCE == before && heard[0] == members.ranks[before]);
    MPI_Allgather(&rank, 1, MPI_INT, heard, 1, MPI_INT, communicator);
    CHECK(memcmp(heard, members.ranks, count * sizeof(int)) == 0);
    MPI_Comm_free(&communicator);
    CHECK(communicator == MPI_COMM_NULL);
}

static void duplicates(void) {
    check_communicator(COMM(MPI_Comm_dup, WORLD), whole_world());
    check_communicator(COMM(MPI_Comm_dup_with_info, WORLD, MPI_INFO_NULL), whole_world());
    check_communicator(COMM(MPI_Comm_dup, MPI_COMM_SELF), range(rank, rank, 1));
}

static void splits(void) {
    check_communicator(COMM(MPI_Comm_split, WORLD, 1 << 30, -rank), range(size - 1, 0, -1));
    check_communicator(COMM(MPI_Comm_split, WORLD, rank % 3, 7), range(rank % 3, size - 1, 3));
    check_communicator(COMM(MPI_Comm_split, WORLD, rank ? 0 : MPI_UNDEFINED, 0), range(1, size - 1, 1));
    check_communicator(COMM(MPI_Comm_split, WORLD, MPI_UNDEFINED, 0), empty_sequence());
    Sequence extremes = joined(range(1, size - 1, 2), range(0, size - 1, 2));
    check_communicator(COMM(MPI_Comm_split, WORLD, 0, rank % 2 ? INT32_MIN : INT32_MAX), extremes);

    /* Equal keys keep the order of the parent, not of the world. */
    MPI_Comm reversed = COMM(MPI_Comm_split, WORLD, 0, -rank);
    Sequence alike = common(range(size - 1, 0, -1), range(rank % 2, size - 1, 2));
    MPI_Comm half = COMM(MPI_Comm_split, reversed, rank % 2, 0);
    MPI_Comm_free(&reversed);
    check_communicator(COMM(MPI_Comm_dup, half), alike);
    check_communicator(half, alike);
}

static void splits_by_node(void) {
    char (*names)[MPI_MAX_PROCESSOR_NAME] = calloc(size, sizeof *names);
    INT(MPI_Get_processor_name, names[rank]);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, names, sizeof *names, MPI_CHAR, WORLD);
    Sequence neighbours = empty_sequence();
    for (int other = size - 1; other >= 0; other--)
        if (strcmp(names[other], names[rank]) == 0) neighbours.ranks[neighbours.length++] = other;
    check_communicator(COMM(MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL), neighbours);
    check_communicator(COMM(MPI_Comm_split_type, WORLD, MPI_UNDEFINED, 0, MPI_INFO_NULL), empty_sequence());
    free(names);
}

static void creation_from_groups(void) {
    for (int round = 0; round < 6; round++) {
        Sequence members = random_sequence();
        /* Ranks may name different groups, if those are disjoint. */
        if (round % 2 && position_in(members, rank) == MPI_UNDEFINED) members = without(whole_world(), members);
        MPI_Group group = group_of(members);
        check_communicator(COMM(MPI_Comm_create, WORLD, group), members);
        if (position_in(members, rank) != MPI_UNDEFINED)
            check_communicator(COMM(MPI_Comm_create_group, WORLD, group, round), members);
        MPI_Group_free(&group);
    }
    check_communicator(COMM(MPI_Comm_create_group, WORLD, MPI_GROUP_EMPTY, 0), empty_sequence());
}

static void traffic_stays_in_its_communicator(void) {
    /* Ranks must agree on a context although they have made different numbers of communicators. */
    MPI_Comm private = rank % 2 ? COMM(MPI_Comm_dup, MPI_COMM_SELF) : MPI_COMM_NULL;
    MPI_Comm communicators[] = {WORLD, COMM(MPI_Comm_dup, WORLD), COMM(MPI_Comm_split, WORLD, 0, 0)};
    MPI_Request receives[3];
    int heard[3], done;
    for (int index = 0; index < 3; index++)
        MPI_Irecv(&heard[index], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, communicators[index], &receives[index]);
    for (int index = 2; index >= 0; index--) {
        MPI_Comm inner = COMM(MPI_Comm_dup, communicators[index]);
        MPI_Comm_free(&inner);
        int sum = 1;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, communicators[index]);
        MPI_Test(&receives[index], &done, MPI_STATUS_IGNORE);
        CHECK(!done && sum == size);
        MPI_Barrier(WORLD);
        MPI_Send(&index, 1, MPI_INT, right, 0, communicators[index]);
        /* A pending receive outlives its communicator. */
        if (index) MPI_Comm_free(&communicators[index]);
        MPI_Status status = RESULT(MPI_Status, MPI_Wait, &receives[index]);
        CHECK(heard[index] == index && status.MPI_SOURCE == left);
    }
    if (private != MPI_COMM_NULL) MPI_Comm_free(&private);
}

static void contexts_are_reused(void) {
    for (int round = 0; round < 5000; round++) {
        MPI_Comm copy = COMM(MPI_Comm_dup, MPI_COMM_SELF);
        CHECK(INT(MPI_Comm_size, copy) == 1);
        MPI_Comm_free(&copy);
    }
}

static void check_name(MPI_Comm communicator, const char *expected) {
    char name[MPI_MAX_OBJECT_NAME];
    CHECK(INT(MPI_Comm_get_name, communicator, name) == (int)strlen(expected) && strcmp(name, expected) == 0);
}

static void names(void) {
    check_name(WORLD, "MPI_COMM_WORLD"), check_name(MPI_COMM_SELF, "MPI_COMM_SELF");
    MPI_Comm copy = COMM(MPI_Comm_dup, WORLD);
    check_name(copy, "");
    char name[2 * MPI_MAX_OBJECT_NAME] = {0};
    MPI_Comm_set_name(copy, memset(name, 'n', sizeof name - 1));
    name[MPI_MAX_OBJECT_NAME - 1] = 0;
    check_name(copy, name);
    sprintf(name, "local to %d", rank);
    MPI_Comm_set_name(copy, name);
    MPI_Barrier(copy);
    check_name(copy, name);
    MPI_Comm_free(&copy);
}

enum { ABSENT = -1, NOT_COPIED = 100, REFUSED = 200 };
static intptr_t deleted[8];
static int deletions;

static intptr_t attribute(MPI_Comm communicator, int key) {
    void *value;
    return INT(MPI_Comm_get_attr, communicator, key, &value) ? (intptr_t)value : ABSENT;
}

static int copy_incremented(MPI_Comm old, int key, void *extra, void *value, void *copy, int *keep) {
    CHECK(extra == deleted && attribute(old, key) == (intptr_t)value);
    *(intptr_t *)copy = (intptr_t)value + 1;
    *keep = (intptr_t)value != NOT_COPIED;
    return (intptr_t)value == REFUSED ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static int record_deletion(MPI_Comm communicator, int key, void *value, void *extra) {
    CHECK(extra == deleted && communicator != MPI_COMM_NULL && key != MPI_KEYVAL_INVALID);
    CHECK(!FLAG(MPI_Finalized) && deletions < LENGTH(deleted));
    deleted[deletions++] = (intptr_t)value;
    return MPI_SUCCESS;
}

static int new_key(MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *delete) {
    int key;
    MPI_Comm_create_keyval(copy, delete, &key, deleted);
    return key;
}

static void check_deleted(intptr_t value) {
    CHECK(deletions == 1 && deleted[0] == value);
    deletions = 0;
}

static void attribute_callbacks(void) {
    int key = new_key(copy_incremented, record_deletion);
    MPI_Comm original = COMM(MPI_Comm_dup, WORLD);
    CHECK(attribute(original, key) == ABSENT);
    MPI_Comm_set_attr(original, key, (void *)NOT_COPIED);
    MPI_Comm bare = COMM(MPI_Comm_dup, original);
    MPI_Comm_set_attr(original, key, (void *)REFUSED);
    check_deleted(NOT_COPIED);
    MPI_Comm_set_errhandler(original, MPI_ERRORS_RETURN);
    CHECK(MPI_Comm_dup(original, &(MPI_Comm){0}) != MPI_SUCCESS);
    MPI_Comm_delete_attr(original, key);
    check_deleted(REFUSED);
    CHECK(attribute(original, key) == ABSENT);

    MPI_Comm_set_attr(original, key, NULL);
    MPI_Comm copy = COMM(MPI_Comm_dup, original), split = COMM(MPI_Comm_split, original, 0, 0);
    CHECK(attribute(original, key) == 0 && attribute(copy, key) == 1);
    CHECK(attribute(bare, key) == ABSENT && attribute(split, key) == ABSENT && attribute(WORLD, key) == ABSENT);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free(&bare), MPI_Comm_free(&split);
    CHECK(key == MPI_KEYVAL_INVALID && deletions == 0);
    MPI_Comm_free(&original), check_deleted(0);
    MPI_Comm_free(&copy), check_deleted(1);
}

static void predefined_callbacks(void) {
    int kept = new_key(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN);
    int dropped = new_key(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN);
    MPI_Comm_set_attr(WORLD, kept, (void *)5), MPI_Comm_set_attr(WORLD, dropped, (void *)6);
    MPI_Comm copy = COMM(MPI_Comm_dup, WORLD);
    CHECK(attribute(copy, kept) == 5 && attribute(copy, dropped) == ABSENT && attribute(WORLD, dropped) == 6);
    MPI_Comm_free(&copy);
    MPI_Comm_delete_attr(WORLD, kept), MPI_Comm_delete_attr(WORLD, dropped);
    MPI_Comm_free_keyval(&kept), MPI_Comm_free_keyval(&dropped);
}

static int predefined_attribute(int key) {
    CHECK(attribute(WORLD, key) != ABSENT);
    return *(int *)attribute(WORLD, key);
}

static void predefined_attributes(void) {
    int tag = predefined_attribute(MPI_TAG_UB), host = predefined_attribute(MPI_HOST);
    int io = predefined_attribute(MPI_IO);
    CHECK(tag >= 32767 && (host == MPI_PROC_NULL || (0 <= host && host < size)));
    CHECK(io == MPI_ANY_SOURCE || io == MPI_PROC_NULL || (0 <= io && io < size));
    CHECK((unsigned)predefined_attribute(MPI_WTIME_IS_GLOBAL) <= 1);
    CHECK(predefined_attribute(MPI_LASTUSEDCODE) >= MPI_ERR_LASTCODE);
    MPI_Status status = RESULT(MPI_Status, MPI_Sendrecv_replace, NULL, 0, MPI_INT, right, tag, left, tag, WORLD);
    CHECK(status.MPI_TAG == tag);
}

static struct { int calls, class; MPI_Comm communicator; } handled;

static void record_error(MPI_Comm *communicator, int *code, ...) {
    handled.calls++, handled.class = error_class(*code), handled.communicator = *communicator;
}

static void check_handled(MPI_Comm communicator, int class) {
    CHECK(handled.calls == 1 && handled.class == class && handled.communicator == communicator);
    handled.calls = 0;
}

static void check_handler(MPI_Comm communicator, MPI_Errhandler expected) {
    MPI_Errhandler handler = RESULT(MPI_Errhandler, MPI_Comm_get_errhandler, communicator);
    CHECK(handler == expected);
    MPI_Errhandler_free(&handler);
    CHECK(handler == MPI_ERRHANDLER_NULL);
}

static void error_handlers(void) {
    MPI_Errhandler handler = RESULT(MPI_Errhandler, MPI_Comm_create_errhandler, record_error);
    MPI_Comm parent = COMM(MPI_Comm_dup, WORLD);
    check_handler(parent, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(parent, handler);
    check_handler(parent, handler), check_handler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Comm heirs[] = {parent, COMM(MPI_Comm_dup, parent), COMM(MPI_Comm_split, parent, 0, 0),
                        COMM(MPI_Comm_create, parent, everyone)};
    /* There, MPI_Comm_create does not pass the handler on. */
    if (is_mpich_4_0()) MPI_Comm_set_errhandler(heirs[3], RESULT(MPI_Errhandler, MPI_Comm_get_errhandler, parent));
    for (int index = 0; index < LENGTH(heirs); index++) {
        MPI_Send(NULL, 0, MPI_INT, size, 0, heirs[index]);
        check_handled(heirs[index], MPI_ERR_RANK);
        CHECK(MPI_Comm_call_errhandler(heirs[index], MPI_ERR_OTHER) == MPI_SUCCESS);
        check_handled(heirs[index], MPI_ERR_OTHER);
        MPI_Comm_free(&heirs[index]);
    }
}

static void error_classes_and_strings(void) {
    const int classes[] = {MPI_SUCCESS, MPI_ERR_BUFFER, MPI_ERR_COUNT, MPI_ERR_TYPE, MPI_ERR_TAG, MPI_ERR_COMM,
                           MPI_ERR_RANK, MPI_ERR_REQUEST, MPI_ERR_ROOT, MPI_ERR_GROUP, MPI_ERR_OP, MPI_ERR_TOPOLOGY,
                           MPI_ERR_DIMS, MPI_ERR_ARG, MPI_ERR_UNKNOWN, MPI_ERR_TRUNCATE, MPI_ERR_OTHER, MPI_ERR_INTERN,
                           MPI_ERR_IN_STATUS, MPI_ERR_PENDING, MPI_ERR_KEYVAL, MPI_ERR_NO_MEM, MPI_ERR_INFO_KEY};
    char texts[LENGTH(classes)][MPI_MAX_ERROR_STRING];
    for (int index = 0; index < LENGTH(classes); index++) {
        CHECK_ERROR(classes[index], classes[index]);
        int length = INT(MPI_Error_string, classes[index], texts[index]);
        CHECK(length > 0 && length == (int)strlen(texts[index]));
        for (int other = 0; other < index; other++) CHECK(strcmp(texts[index], texts[other]) != 0);
    }
}

static void invalid_arguments(void) {
    MPI_Comm world = WORLD;
    MPI_Group group;
    int number;
    handle_errors_with(MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_ERR_COMM, MPI_Comm_free(&world));
    CHECK_ERROR(MPI_ERR_COMM, MPI_Comm_rank(MPI_COMM_NULL, &number));
    CHECK_ERROR(MPI_ERR_GROUP, MPI_Group_size(MPI_GROUP_NULL, &number));
    CHECK_ERROR(MPI_ERR_RANK, MPI_Group_incl(everyone, 1, &size, &group));
    CHECK_ERROR(MPI_ERR_ARG, MPI_Group_range_incl(everyone, 1, (int[][3]){{0, 0, 0}}, &group));
    CHECK_ERROR(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, MPI_KEYVAL_INVALID, NULL));
    CHECK_ERROR(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL));
    handle_errors_with(MPI_ERRORS_ARE_FATAL);
}

/* MPI must still work while Finalize deletes the attributes of MPI_COMM_SELF. */
static int communicate_and_record(MPI_Comm communicator, int key, void *value, void *extra) {
    CHECK(communicator == MPI_COMM_SELF && MPI_Barrier(WORLD) == MPI_SUCCESS);
    return record_deletion(communicator, key, value, extra);
}

int main(void) {
    start();
    everyone = GROUP(MPI_Comm_group, WORLD);
    RUN(set_operations, ranges, duplicates, splits, splits_by_node, creation_from_groups,
        traffic_stays_in_its_communicator, contexts_are_reused, names, attribute_callbacks, predefined_callbacks,
        predefined_attributes, error_handlers, error_classes_and_strings, invalid_arguments);
    MPI_Group_free(&everyone);
    for (intptr_t value = 0; value < 3; value++)
        MPI_Comm_set_attr(MPI_COMM_SELF, new_key(MPI_COMM_NULL_COPY_FN, communicate_and_record), (void *)value);
    MPI_Finalize();
    CHECK(deletions == 3 && deleted[0] == 2 && deleted[1] == 1 && deleted[2] == 0);
    return report_success();
}
