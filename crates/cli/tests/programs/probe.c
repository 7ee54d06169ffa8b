/* Prints what the runtime does in the situation that argv[1] names. */
#include "check.h"
#include <fenv.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static int team_size(void) {
    int size = 0;
#pragma omp parallel reduction(+ : size)
    size++;
    return size;
}

static void threads(void) { printf("%d\n", team_size()); }

static void late_setting(void) {
    setenv("OMP_NUM_THREADS", "5", 1);
    threads();
}

static void nested(void) {
    int inside = 0, arrived = 0;
#pragma omp parallel
    {
        int outer = omp_get_num_threads();
#pragma omp parallel
        {
            ADD(inside, 1);
#pragma omp masked
            ADD(arrived, 1);
            WAIT_UNTIL(LOAD(arrived) == outer);
        }
    }
    printf("%d\n", inside);
}

static void cpus(void) {
#pragma omp parallel
#pragma omp for ordered schedule(static, 1)
    for (int thread = 0; thread < omp_get_num_threads(); thread++) {
#pragma omp ordered
        print_cpus();
    }
    puts("");
}

static void nested_cpus(void) {
#pragma omp parallel
#pragma omp for ordered schedule(static, 1)
    for (int thread = 0; thread < omp_get_num_threads(); thread++) {
#pragma omp ordered
        cpus();
    }
}

static void *nothing(void *unused) { return unused; }

static void cpus_after_a_plain_thread(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
    cpus();
}

static void *lead(void *unused) { return cpus(), unused; }

static void cpus_from_a_plain_thread(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, lead, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

/* The NUMA nodes of the pages that each thread touches first. */
static void pages(void) {
#pragma omp parallel
#pragma omp for ordered schedule(static, 1)
    for (int thread = 0; thread < omp_get_num_threads(); thread++) {
        unsigned nodes = 0;
        char *memory = mmap(NULL, 64 << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (char *page = memory; page < memory + (64 << 12); page += 1 << 12) {
            int node;
            *page = 1;
            CHECK(syscall(SYS_move_pages, 0, 1, &page, NULL, &node, 0) == 0 && node >= 0);
            nodes |= 1u << node;
        }
#pragma omp ordered
        for (int node = 0; nodes; node++, nodes >>= 1)
            if (nodes & 1) printf("%d%s", node, nodes > 1 ? "," : " ");
    }
    puts("");
}

/* Long enough for an unbound team to be arranged by where its threads run. */
static void many_regions(void) {
    int regions = 0;
    for (double start = omp_get_wtime(); regions < 200 || omp_get_wtime() - start < 1.5; regions++)
        CHECK(team_size() == omp_get_max_threads());
    threads();
}

static void places(void) {
    printf("%d places, policy %d:", omp_get_num_places(), omp_get_proc_bind());
#pragma omp parallel proc_bind(spread)
#pragma omp for ordered schedule(static, 1)
    for (int thread = 0; thread < omp_get_num_threads(); thread++) {
        int partition[64] = {-1};
        omp_get_partition_place_nums(partition);
#pragma omp ordered
        printf(" %d in %d+%d", omp_get_place_num(), partition[0], omp_get_partition_num_places());
    }
    puts("");
}

static void forks(void) {
    for (int generation = 0; generation < 3; generation++) {
        CHECK(team_size() == omp_get_max_threads());
        int status;
        if (fork() != 0) {
            CHECK(wait(&status) > 0 && status == 0 && team_size() == omp_get_max_threads());
            return;
        }
    }
    threads();
}

/* Whether an idle worker goes to sleep (S) before it has burnt 50 ms of CPU time, or not (R). */
static void idle(void) {
    char path[64], state = 'R';
    clockid_t clock;
    struct timespec burnt = {0};
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        sprintf(path, "/proc/self/task/%d/stat", gettid());
        CHECK(pthread_getcpuclockid(pthread_self(), &clock) == 0);
    }
    while (state != 'S' && burnt.tv_sec == 0 && burnt.tv_nsec < 50 * 1000 * 1000) {
        usleep(1000);
        FILE *file = fopen(path, "r");
        CHECK(file && fscanf(file, "%*d %*s %c", &state) == 1 && clock_gettime(clock, &burnt) == 0);
        fclose(file);
    }
    printf("%c\n", state == 'S' ? 'S' : 'R');
}

__attribute__((noinline)) static void use_40_megabytes(void) {
    volatile char bytes[40 << 20];
    for (size_t i = sizeof bytes; i > 0; i -= 4096) bytes[i - 1] = 1;
}

static void deep_stack(void) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) use_40_megabytes();
    puts("fits");
}

static void rounding(void) {
    int upward = 0;
    team_size();
    fesetround(FE_UPWARD);
#pragma omp parallel reduction(+ : upward)
    upward += fegetround() == FE_UPWARD;
    printf("%d\n", upward);
}

static void schedule(void) {
    omp_sched_t kind;
    int chunk;
    omp_get_schedule(&kind, &chunk);
    printf("%x,%d\n", kind, chunk);
}

static void error_directives(void) {
#pragma omp error at(execution) severity(warning) message("first")
#pragma omp error at(execution) severity(fatal) message("second")
    puts("went on");
}

int main(int argc, char **argv) {
#define SITUATION(name) if (argc > 1 && strcmp(argv[1], #name) == 0) return name(), 0
    SITUATION(threads);
    SITUATION(late_setting);
    SITUATION(nested);
    SITUATION(cpus);
    SITUATION(cpus_after_a_plain_thread);
    SITUATION(nested_cpus);
    SITUATION(cpus_from_a_plain_thread);
    SITUATION(pages);
    SITUATION(many_regions);
    SITUATION(places);
    SITUATION(forks);
    SITUATION(idle);
    SITUATION(deep_stack);
    SITUATION(rounding);
    SITUATION(schedule);
    SITUATION(error_directives);
    return 2;
}
