/* Shared by the MPI programs, which work at any number of ranks and print "ok" once. */
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define INTS(...) ((int[]){__VA_ARGS__})
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define CHECK_ERROR(class, code) CHECK(error_class(code) == (class))
#define CHECK_INTS(array, ...) CHECK(memcmp(array, INTS(__VA_ARGS__), sizeof INTS(__VA_ARGS__)) == 0)

/* What a call writes through its last argument. Zeros in advance would hide a call that writes nothing. */
#define RESULT(Type, function, ...)                             \
    ({                                                          \
        Type result_;                                           \
        memset(&result_, 0xa5, sizeof result_);                 \
        CHECK(function(__VA_ARGS__, &result_) == MPI_SUCCESS);  \
        result_;                                                \
    })
#define INT(...) RESULT(int, __VA_ARGS__)
#define COMM(...) RESULT(MPI_Comm, __VA_ARGS__)
#define FLAG(function) ({ int flag_ = -1; function(&flag_), CHECK(flag_ != -1), flag_; })

#define RUN(...) run_situations((Situation *[]){__VA_ARGS__, NULL}, (char[]){#__VA_ARGS__})

/* The neighbours are those on a ring, so a lone rank is its own. */
static int rank, size, left, right;
/* Printed with a failure, to say which function and which case of a loop it was. */
static const char *situation = "main";
static char circumstances[200];
static uint64_t random_state;

static inline void fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: rank %d, in %s: %s %s\n", file, line, rank, situation, condition, circumstances);
    abort();
}

static inline int error_class(int code) { return INT(MPI_Error_class, code); }

/* Errors that concern no communicator go to the world's handler before MPI 4, and to self's since. */
static inline void handle_errors_with(MPI_Errhandler handler) {
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
}

/* These programs are checked against this release, so the few cases that it gets wrong are skipped on it. */
static inline bool is_mpich_4_0(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    INT(MPI_Get_library_version, version);
    return strstr(version, "MPICH Version:\t4.0.") && strstr(version, "MPICH Device:\tch4");
}

static inline void find_place(void) {
    rank = INT(MPI_Comm_rank, WORLD);
    size = INT(MPI_Comm_size, WORLD);
    CHECK(0 <= rank && rank < size);
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
}

static inline void start(void) {
    CHECK(MPI_Init(NULL, NULL) == MPI_SUCCESS);
    find_place();
}

typedef void Situation(void);

/* The barrier keeps one situation's wildcards from matching the next one's messages. */
static inline void run_situations(Situation **situations, char *names) {
    for (; *situations; situations++) {
        situation = strtok_r(names, ", ", &names);
        (*situations)();
        circumstances[0] = 0;
        MPI_Barrier(WORLD);
    }
    situation = "main";
}

static inline int report_success(void) {
    if (rank == 0) puts("ok");
    return 0;
}

static inline int finish(void) {
    CHECK(MPI_Finalize() == MPI_SUCCESS);
    return report_success();
}

static inline uint64_t hash(uint64_t salt, uint64_t value) {
    uint64_t bits = (salt ^ salt >> 29) * 0x9e3779b97f4a7c15 + value + 1;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    return bits ^ bits >> 32;
}

/* Both ends are included. */
static inline int random_between(int least, int most) {
    random_state = hash(random_state, 0);
    return least + (int)(random_state % (uint64_t)(most - least + 1));
}

static inline int argument_or(int argc, char **argv, int index, int otherwise) {
    return index < argc ? atoi(argv[index]) : otherwise;
}
