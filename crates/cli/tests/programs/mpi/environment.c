/* Starting and ending, inquiries, clocks, memory, info objects and the profiling interface. */
#include "check.h"
#include <unistd.h>

static int intercepted_barriers;

int MPI_Barrier(MPI_Comm communicator) {
    intercepted_barriers++;
    return PMPI_Barrier(communicator);
}

static void profiling(void) {
    int before = intercepted_barriers, sum;
    CHECK(MPI_Barrier(WORLD) == MPI_SUCCESS && PMPI_Barrier(WORLD) == MPI_SUCCESS);
    MPI_Comm copy = COMM(PMPI_Comm_dup, WORLD);
    PMPI_Allreduce(INTS(1), &sum, 1, MPI_INT, MPI_SUM, copy);
    CHECK(sum == size && INT(PMPI_Comm_rank, copy) == rank);
    PMPI_Comm_free(&copy);
    CHECK(intercepted_barriers == before + 1);
    CHECK(MPI_Pcontrol(0) == MPI_SUCCESS && MPI_Pcontrol(2, "extra", 1.0) == MPI_SUCCESS);
}

/* These may be called at any time. */
static void versions(void) {
    int major, minor = INT(MPI_Get_version, &major);
    CHECK(major >= 3 && minor >= 0);
    static char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = INT(MPI_Get_library_version, library);
    CHECK(length > 0 && length == (int)strlen(library));
}

static void processor_name(void) {
    char name[MPI_MAX_PROCESSOR_NAME];
    int length = INT(MPI_Get_processor_name, memset(name, 'x', sizeof name));
    CHECK(length > 0 && length == (int)strnlen(name, sizeof name));
}

static void clocks(void) {
    CHECK(0 < MPI_Wtick() && MPI_Wtick() <= 1e-3);
    double before = MPI_Wtime();
    usleep(20000);
    double now = MPI_Wtime();
    CHECK(now - before > 0.019 && now - before < 60);
    /* Ends only if reading the clock moves it on. */
    for (double end = now + 1e-4, last = now; now < end; last = now) CHECK((now = PMPI_Wtime()) >= last);
}

static void memory(void) {
    for (int bytes = 0; bytes <= 1 << 20; bytes = bytes * 1000 + 1) {
        char *block = RESULT(char *, MPI_Alloc_mem, bytes, MPI_INFO_NULL);
        CHECK((uintptr_t)block % _Alignof(max_align_t) == 0);
        if (bytes) memset(block, rank, bytes);
        MPI_Sendrecv_replace(block, bytes, MPI_CHAR, right, 0, left, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(!bytes || (block[0] == (char)left && block[bytes - 1] == (char)left));
        CHECK(MPI_Free_mem(block) == MPI_SUCCESS);
    }
}

/* With NULL, checks that the key is absent. */
static void check_value(MPI_Info info, const char *key, const char *expected) {
    char value[MPI_MAX_INFO_VAL + 1] = "untouched", string[MPI_MAX_INFO_VAL + 1] = "untouched";
    int length = -1, room = sizeof string, present = expected != NULL;
    CHECK(INT(MPI_Info_get, info, key, MPI_MAX_INFO_VAL, value) == present);
    CHECK(INT(MPI_Info_get_string, info, key, &room, string) == present);
    CHECK(INT(MPI_Info_get_valuelen, info, key, &length) == present);
    CHECK(strcmp(value, present ? expected : "untouched") == 0 && strcmp(value, string) == 0);
    CHECK(present ? length == (int)strlen(expected) && room == length + 1 : length == -1 && room == sizeof string);
}

static void info_objects(void) {
    MPI_Info info;
    MPI_Info_create(&info);
    CHECK(INT(MPI_Info_get_nkeys, info) == 0);
    MPI_Info_set(info, "colour", "red"), MPI_Info_set(info, "Colour", "blue"), MPI_Info_set(info, "shape", "round");
    MPI_Info_set(info, "colour", "dark green");
    MPI_Info copy = RESULT(MPI_Info, MPI_Info_dup, info);
    char keys[3][MPI_MAX_INFO_KEY + 1], key[MPI_MAX_INFO_KEY + 1];
    for (int index = 0; index < 3; index++) {
        MPI_Info_get_nthkey(info, index, keys[index]), MPI_Info_get_nthkey(copy, index, key);
        CHECK(strcmp(keys[index], key) == 0);
    }
    for (int index = 0; index < 3; index++) {
        MPI_Info_delete(info, keys[index]);
        check_value(info, keys[index], NULL);
        CHECK(INT(MPI_Info_get_nkeys, info) == 2 - index);
    }
    MPI_Info_free(&info);
    CHECK(info == MPI_INFO_NULL && INT(MPI_Info_get_nkeys, copy) == 3);
    check_value(copy, "colour", "dark green"), check_value(copy, "Colour", "blue"), check_value(copy, "shape", "round");
    MPI_Info_free(&copy);
}

static void info_limits(void) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "shape", "round");
    char value[8] = "xxxxxxx", long_text[MPI_MAX_INFO_VAL + 2] = {0};
    int room = 0;
    CHECK(INT(MPI_Info_get_string, info, "shape", &room, value) && room == 6 && value[0] == 'x');
    room = 3;
    CHECK(INT(MPI_Info_get_string, info, "shape", &room, value) && room == 6 && memcmp(value, "ro\0x", 4) == 0);

    memset(long_text, 'k', sizeof long_text - 1);
    handle_errors_with(MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_ERR_INFO_NOKEY, MPI_Info_delete(info, "absent"));
    CHECK_ERROR(MPI_ERR_INFO_KEY, MPI_Info_set(info, long_text, "value"));
    CHECK_ERROR(MPI_ERR_INFO_VALUE, MPI_Info_set(info, "key", long_text));
    CHECK_ERROR(MPI_ERR_ARG, MPI_Info_get_nthkey(info, 1, long_text));
    handle_errors_with(MPI_ERRORS_ARE_FATAL);
    MPI_Info_free(&info);
}

static void check_stage(bool initialized, bool finalized) {
    CHECK(FLAG(MPI_Initialized) == initialized && FLAG(MPI_Finalized) == finalized);
    versions();
}

int main(int argc, char **argv) {
    check_stage(false, false);
    int provided = INT(MPI_Init_thread, &argc, &argv, MPI_THREAD_FUNNELED);
    find_place();
    CHECK(MPI_THREAD_FUNNELED <= provided && provided <= MPI_THREAD_MULTIPLE);
    CHECK(FLAG(MPI_Query_thread) == provided && FLAG(MPI_Is_thread_main));
    check_stage(true, false);
    RUN(profiling, processor_name, clocks, memory, info_objects, info_limits);
    CHECK(MPI_Finalize() == MPI_SUCCESS);
    check_stage(true, true);
    return report_success();
}
