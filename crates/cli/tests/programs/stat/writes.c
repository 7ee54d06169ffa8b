/* Writes one word a known number of times, in regions: writes SCENE. It is built without PIE, so that a
   breakpoint can be set at the address that `writes address` prints. */
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef LIKWID
void likwid_markerInit(void), likwid_markerClose(void);
int likwid_markerStartRegion(const char *), likwid_markerStopRegion(const char *), likwid_markerResetRegion(const char *);
void likwid_markerGetRegion(const char *, int *, double *, double *, int *);
#define start likwid_markerStartRegion
#define stop likwid_markerStopRegion
#else
#include <raddle/raddle.h>
#define start raddle_region_start
#define stop raddle_region_stop
#endif
#define IS(name) (strcmp(argv[1], name) == 0)

static volatile int word;

static void write_word(int times) {
    while (times--) word = 1;
}

static void in_region(const char *name, int times) { start(name), write_word(times), stop(name); }

int main(int argc, char **argv) {
    if (IS("address")) printf("%p\n", (void *)&word);
    if (IS("threads")) {
        start("all");
#pragma omp parallel num_threads(2)
        for (int round = 0; round < 5; round++) in_region("part", 10 + 90 * omp_get_thread_num());
        write_word(7);
        stop("all");
    }
    if (IS("crash")) in_region("done", 3), start("done"), start("doomed"), write_word(9), raise(SIGKILL);
    if (IS("fork")) {
        in_region("both", 1);
        if (fork() == 0) in_region("both", 20), _exit(0);
        wait(NULL);
        in_region("both", 1);
    }
    if (IS("recursion")) start("deep"), write_word(1), in_region("deep", 2), write_word(4), stop("deep");
    if (IS("unbalanced")) return stop("never") == -1 ? 0 : 1;
    if (IS("names"))
        for (int index = 2; index < argc; index++) in_region(argv[index], index);
    for (int index = 0; IS("many") && index < 3000; index++) {
        char name[20];
        snprintf(name, sizeof name, "region %d", index);
        in_region(name, index % 3);
    }
    /* It goes on when it is sent a line. */
    if (IS("later")) puts("ready"), fflush(stdout), getchar(), write_word(33);
    if (IS("slowly")) {
        start("slow");
        for (int step = 0; step < 30; step++) write_word(10), usleep(10000);
        stop("slow");
    }
#ifdef LIKWID
    if (IS("get")) {
        int length = 5, calls;
        double events[5], seconds;
        likwid_markerInit();
        in_region("own", 50), likwid_markerResetRegion("own"), in_region("own", 6), in_region("own", 7);
        likwid_markerGetRegion("own", &length, events, &seconds, &calls);
        printf("%d %g %d %d\n", length, events[0], calls, seconds > 0);
        likwid_markerClose();
    }
#else
    if (IS("session")) {
        char event[40];
        int cpus[1], last = raddle_places("threads", cpus, 1) - 1;
        snprintf(event, sizeof event, "mem:%p:w", (void *)&word);
        raddle_session *session = raddle_session_open(event);
        raddle_session_start(session), write_word(12), raddle_session_stop(session), write_word(1);
        printf("%g %d ", raddle_session_total(session, 0, event), raddle_session_thread_id(session, 0, 0) == getpid());
        raddle_session_close(session);
        printf("%d %d ", last >= 0 && raddle_pin_thread("core:0.pu:0") == 0, raddle_object_count("cpu") > last);
        puts(raddle_session_open("NOSUCH") ? "opened" : raddle_error());
    }
#endif
}
