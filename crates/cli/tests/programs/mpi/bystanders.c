/* A right program whose memory, beside buffers that are in use, is used in every way that watching could disturb. */
#include "check.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    int received;
    char text[64];
    int ends[2];
    struct stat facts;
    volatile int count;
} page __attribute__((aligned(4096)));
static sigjmp_buf escape;

/* Each use is a call site of its own, and so is watched afresh. */
#define WHILE_RECEIVING(...)                                                     \
    do {                                                                         \
        MPI_Request request;                                                     \
        MPI_Irecv(&page.received, 1, MPI_INT, left, 0, WORLD, &request);         \
        __VA_ARGS__;                                                             \
        MPI_Send(&rank, 1, MPI_INT, right, 0, WORLD);                            \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                                   \
        CHECK(page.received == left);                                            \
        page.received = -1;                                                      \
    } while (0)

static void system_calls(void) {
    WHILE_RECEIVING(CHECK(pipe(page.ends) == 0));
    WHILE_RECEIVING(strcpy(page.text, "word"), CHECK(write(page.ends[1], page.text, 5) == 5));
    WHILE_RECEIVING(CHECK(read(page.ends[0], page.text + 8, 5) == 5 && strcmp(page.text + 8, "word") == 0));
    WHILE_RECEIVING(CHECK(stat("/", &page.facts) == 0 && S_ISDIR(page.facts.st_mode)));
    WHILE_RECEIVING(errno = EDOM, page.count++, CHECK(*(volatile int *)&errno == EDOM));
}

static void *count(void *unused) {
    page.count++;
    CHECK(stat("/", &page.facts) == 0);
    return unused;
}

static void children(void) {
    pthread_t thread;
    int status;
    page.count = 0;
    WHILE_RECEIVING(pthread_create(&thread, NULL, count, NULL), pthread_join(thread, NULL));
    WHILE_RECEIVING(if (fork() == 0) _exit(++page.count); wait(&status));
    CHECK(page.count == 1 && WEXITSTATUS(status) == 2);
    WHILE_RECEIVING(CHECK(WEXITSTATUS(system("exit 7")) == 7));
}

static void handle(int signal) {
    page.count = signal;
    if (signal == SIGSEGV) siglongjmp(escape, 1);
}

static void signals(void) {
    volatile char *forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    WHILE_RECEIVING(signal(SIGUSR1, handle), raise(SIGUSR1), CHECK(page.count == SIGUSR1));
    signal(SIGSEGV, handle);
    WHILE_RECEIVING(if (!sigsetjmp(escape, 1)) *forbidden = 1; CHECK(page.count == SIGSEGV));
    signal(SIGSEGV, SIG_DFL);
}

static void busy_neighbours(void) {
    page.count = 0;
    WHILE_RECEIVING(for (int turn = 0; turn < 10000000; turn++) page.count++);
    CHECK(page.count == 10000000);
    /* Vector loads may run past the end of the string, into the buffer. */
    struct { char name[4]; int value; } near __attribute__((aligned(64))) = {"abc"};
    MPI_Request request;
    MPI_Irecv(&near.value, 1, MPI_INT, left, 0, WORLD, &request);
    size_t (*volatile length)(const char *) = strlen;
    CHECK(length(near.name) == 3);
    MPI_Send(&rank, 1, MPI_INT, right, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void) {
    start();
    RUN(system_calls, busy_neighbours, children, signals);
    return finish();
}
