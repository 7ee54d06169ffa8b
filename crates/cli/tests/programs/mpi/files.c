/* MPI-IO, in the working directory. */
#include "check.h"

#include <sys/stat.h>
#include <unistd.h>

static MPI_File create(const char *name) {
    return RESULT(MPI_File, MPI_File_open, WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL);
}

static void read_plainly(MPI_File file, const char *name, void *data, size_t bytes) {
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    FILE *plain = fopen(name, "r");
    CHECK(fread(data, 1, bytes, plain) == bytes && fgetc(plain) == EOF && fclose(plain) == 0);
    MPI_Barrier(WORLD);
}

/* Each rank has one column of a matrix, after a header of 8 bytes. */
static void views(void) {
    MPI_File file = create("matrix");
    MPI_Datatype column = RESULT(MPI_Datatype, MPI_Type_create_subarray, 2, INTS(3, size), INTS(3, 1), INTS(0, rank),
                                 MPI_ORDER_C, MPI_INT);
    MPI_Status status;
    int all[2 + 3 * size], own[5];
    MPI_Type_commit(&column);
    MPI_File_set_view(file, 8, MPI_INT, column, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, INTS(rank, size + rank), 2, MPI_INT, &status);
    MPI_Request request = RESULT(MPI_Request, MPI_File_iwrite, file, INTS(2 * size + rank), 1, MPI_INT);
    MPI_Wait(&request, &status);
    read_plainly(file, "matrix", all, sizeof all);
    for (int index = 0; index < 3 * size; index++) CHECK(all[2 + index] == index);

    CHECK(RESULT(MPI_Offset, MPI_File_get_byte_offset, file, 2) == 8 + 4 * (2 * size + rank));
    MPI_File_seek(file, -2, MPI_SEEK_END);
    CHECK(RESULT(MPI_Offset, MPI_File_get_position, file) == 1);
    MPI_File_read_at_all_begin(file, 1, own, 2, MPI_INT);
    MPI_File_read_at_all_end(file, own, &status);
    CHECK_INTS(own, size + rank, 2 * size + rank);
    MPI_Type_free(&column);
    MPI_File_close(&file);
    MPI_Barrier(WORLD);
    CHECK(file == MPI_FILE_NULL && access("matrix", F_OK) == -1);
}

static void the_shared_position(void) {
    MPI_File file = create("log");
    MPI_Status status;
    int all[2 * size], sum = 0;
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, &status);
    MPI_File_write_shared(file, &rank, 1, MPI_INT, &status);
    read_plainly(file, "log", all, sizeof all);
    for (int other = 0; other < size; other++) CHECK(all[other] == other), sum += all[size + other] - other;
    CHECK(sum == 0 && RESULT(MPI_Offset, MPI_File_get_position_shared, file) == (MPI_Offset)sizeof all);

    MPI_File_set_size(file, 4);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_read_at(file, 0, all, 2, MPI_INT, &status);
    CHECK(INT(MPI_Get_count, &status, MPI_INT) == 1 && RESULT(MPI_Offset, MPI_File_get_size, file) == 4);
    MPI_File_close(&file);
}

static void portable_data(void) {
    MPI_File file = create("portable");
    unsigned char bytes[20];
    int word;
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
    if (rank == 0) MPI_File_write(file, INTS(0x01020304), 1, MPI_INT, MPI_STATUS_IGNORE);
    read_plainly(file, "portable", bytes, 4);
    MPI_File_read_at(file, 0, &word, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(memcmp(bytes, "\1\2\3\4", 4) == 0 && word == 0x01020304);
    MPI_File_close(&file);

    if (is_mpich_4_0()) return;
    long integer = -2;
    long double real = -1.5L;
    MPI_Aint end = 0, start = 0;
    MPI_Pack_external("external32", &integer, 1, MPI_LONG, bytes, sizeof bytes, &end);
    MPI_Pack_external("external32", &real, 1, MPI_LONG_DOUBLE, bytes, sizeof bytes, &end);
    CHECK(end == 20 && memcmp(bytes, "\xff\xff\xff\xfe\xbf\xff\x80\0", 8) == 0);
    integer = real = 0;
    MPI_Unpack_external("external32", bytes, end, &start, &integer, 1, MPI_LONG);
    MPI_Unpack_external("external32", bytes, end, &start, &real, 1, MPI_LONG_DOUBLE);
    CHECK(integer == -2 && real == -1.5L);
}

static void errors(void) {
    MPI_File file;
    CHECK_ERROR(MPI_ERR_NO_SUCH_FILE, MPI_File_open(WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    CHECK_ERROR(MPI_ERR_AMODE, MPI_File_open(WORLD, "absent", MPI_MODE_RDONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file));
    MPI_File_open(WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    CHECK(MPI_File_write(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    CHECK_ERROR(MPI_ERR_ACCESS, MPI_File_read(file, &left, 1, MPI_INT, MPI_STATUS_IGNORE));
    MPI_File_close(&file);
}

static void own_directories(void) {
    char name[20];
    MPI_File file;
    sprintf(name, "of %d", rank);
    CHECK(mkdir(name, 0777) == 0 && chdir(name) == 0);
    CHECK(MPI_File_open(MPI_COMM_SELF, "own", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY, MPI_INFO_NULL, &file) == 0);
    MPI_File_close(&file);
    CHECK(access("own", F_OK) == 0 && MPI_File_delete("own", MPI_INFO_NULL) == 0 && chdir("..") == 0 && rmdir(name) == 0);
}

int main(void) {
    start();
    RUN(views, the_shared_position, portable_data, errors, own_directories);
    return finish();
}
