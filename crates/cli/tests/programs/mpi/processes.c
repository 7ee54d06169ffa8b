/* What a rank may expect of being a process: processes FOLDER. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *folder;
static int initialised = 7, zeroed[100000];
static _Thread_local int thread_local = 3;

/* Every rank runs in between, and often enough for one that has moved to a process to come back. */
static void let_others_run(void) {
    for (int round = 0; round < 12; round++) MPI_Barrier(WORLD);
}

static void check_all_differ(int value) {
    int all[size];
    MPI_Allgather(&value, 1, MPI_INT, all, 1, MPI_INT, WORLD);
    for (int other = 0; other < size; other++) CHECK((all[other] == value) == (other == rank));
}

static void globals(void) {
    CHECK(initialised == 7 && zeroed[99999] == 0 && thread_local == 3);
    initialised = zeroed[99999] = thread_local = rank;
    let_others_run();
    CHECK(initialised == rank && zeroed[99999] == rank && thread_local == rank);
}

static void c_library(void) {
    srand(rank + 1);
    int first = rand(), second = rand();
    srand(rank + 1);
    CHECK(rand() == first);
    char words[40], number[20];
    sprintf(number, "%d", rank);
    sprintf(words, "word %d", rank);
    strtok(words, " ");
    setenv("OWN", number, 1);
    fesetround(rank % 2 ? FE_UPWARD : FE_TONEAREST);
    errno = rank + 1;
    let_others_run();
    CHECK(rand() == second && atoi(strtok(NULL, " ")) == rank && atoi(getenv("OWN")) == rank);
    CHECK(atoi(getenv("PMI_RANK")) == rank && atoi(getenv("PMI_SIZE")) == size);
    volatile double one = 1, tiny = 1e-30;
    CHECK((one + tiny > 1) == rank % 2);
    fesetround(FE_TONEAREST);
}

static void heaps(void) {
    char *blocks[20];
    for (int index = 0; index < LENGTH(blocks); index++) memset(blocks[index] = malloc(4 << index), rank, 4 << index);
    let_others_run();
    for (int index = 0; index < LENGTH(blocks); index++) {
        CHECK(blocks[index][0] == (char)rank && blocks[index][(4 << index) - 1] == (char)rank);
        free(blocks[index]);
    }
}

static int recurse(int depth) {
    volatile char frame[1000] = {depth};
    return depth == 0 ? MPI_Barrier(WORLD) : recurse(depth - 1) + (frame[0] != (char)depth);
}

static void deep_stacks(void) { CHECK(recurse(2000) == 0); }

static void bad_writes(void) {
    void *volatile nowhere = (void *)8;
    CHECK(write(2, nowhere, 1) == -1 && errno == EFAULT);
}

static void process_ids(void) {
    pid_t own = getpid();
    check_all_differ(own);
    let_others_run();
    CHECK(getpid() == own && kill(own, 0) == 0);
}

static void directories_and_files(void) {
    char path[4096], found[4096], text[20] = "";
    sprintf(path, "%s/%d", folder, rank);
    CHECK(mkdir(path, 0777) == 0 && chdir(path) == 0);
    umask(rank % 2 ? 077 : 022);
    FILE *file = fopen("same name", "w+");
    fprintf(file, "%d", rank);
    let_others_run();
    CHECK(strcmp(getcwd(found, sizeof found), path) == 0 && umask(022) == (rank % 2 ? 077 : 022));
    rewind(file);
    CHECK(atoi(fgets(text, sizeof text, file)) == rank && fclose(file) == 0);
}

static void redirected_output(void) {
    int saved = dup(1);
    struct stat file;
    dup2(open("output", O_WRONLY | O_CREAT, 0666), 1);
    let_others_run();
    puts("hidden");
    fflush(stdout);
    dup2(saved, 1);
    CHECK(stat("output", &file) == 0 && file.st_size == 7);
}

static void children(void) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        initialised = -1;
        _exit(rank % 100 + 1);
    }
    let_others_run();
    CHECK(wait(&status) == child && WEXITSTATUS(status) == rank % 100 + 1 && initialised == rank);
    CHECK(WEXITSTATUS(system("test -f 'same name' && exit 5")) == 5);
    FILE *pipe = popen("echo $OWN", "r");
    CHECK(fscanf(pipe, "%d", &status) == 1 && status == rank && pclose(pipe) == 0);
}

static volatile sig_atomic_t caught;
static sigjmp_buf recovery;

static void on_even(int signal) { caught += signal; }
static void on_odd(int signal) { caught -= signal; }
static void on_fault(int signal) { siglongjmp(recovery, signal); }

static void signals(void) {
    int own = getpid(), next;
    signal(SIGUSR1, rank % 2 ? on_odd : on_even);
    let_others_run();
    raise(SIGUSR1);
    MPI_Sendrecv(&own, 1, MPI_INT, left, 0, &next, 1, MPI_INT, right, 0, WORLD, MPI_STATUS_IGNORE);
    kill(next, SIGUSR1);
    let_others_run();
    CHECK(caught == (rank % 2 ? -2 : 2) * SIGUSR1);
    signal(SIGUSR1, SIG_DFL);

    signal(SIGSEGV, on_fault);
    let_others_run();
    if (sigsetjmp(recovery, 1) == 0) CHECK(*(volatile int *)8 && !"a fault");
    signal(SIGSEGV, SIG_DFL);
}

static void *reduce_on_thread(void *sum) {
    CHECK(thread_local == 3 && !FLAG(MPI_Is_thread_main));
    MPI_Allreduce(&rank, sum, 1, MPI_INT, MPI_SUM, WORLD);
    return NULL;
}

static void threads(void) {
    pthread_t thread;
    int sum;
    pthread_create(&thread, NULL, reduce_on_thread, &sum);
    pthread_join(thread, NULL);
    CHECK(sum == size * (size - 1) / 2);
    let_others_run();
}

/* The last rank goes first, so each must be overtaken. */
static void spinning_on_shared_memory(void) {
    int file = open("../shared", O_RDWR | O_CREAT, 0666);
    CHECK(ftruncate(file, 4) == 0);
    _Atomic int *done = mmap(NULL, 4, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    MPI_Barrier(WORLD);
    while (*done < size - 1 - rank) {}
    ++*done;
    MPI_Barrier(WORLD);
    CHECK(*done == size && munmap(done, 4) == 0);
}

static void waiting_on_a_pipe(void) {
    char byte = 'x';
    if (rank == 0) CHECK(mkfifo("../pipe", 0666) == 0);
    MPI_Barrier(WORLD);
    if (size > 1 && rank == 0) CHECK(read(open("../pipe", O_RDONLY), &byte, 1) == 1 && byte == 'y');
    if (rank == 1) CHECK(write(open("../pipe", O_WRONLY), "y", 1) == 1);
}

static void say_ok(void) { report_success(); }

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    CHECK(argc == 2 && level >= MPI_THREAD_SERIALIZED);
    folder = argv[1];
    find_place();
    RUN(globals, c_library, heaps, deep_stacks, bad_writes, process_ids, directories_and_files, redirected_output,
        children, signals, threads, spinning_on_shared_memory, waiting_on_a_pipe);
    atexit(say_ok);
    return MPI_Finalize();
}
