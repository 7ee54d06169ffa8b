/* Prints what the runtime does in the situation that argv[1] names. */
#include "check.h"
#include <fenv.h>
#include <sched.h>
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

/* Each thread's CPUs, by the kernel's account. */
static void cpus(void) {
#pragma omp parallel for ordered schedule(static, 1)
    for (int thread = 0; thread < omp_get_num_threads(); thread++) {
        cpu_set_t mask;
        CHECK(sched_getaffinity(0, sizeof mask, &mask) == 0);
#pragma omp ordered
        for (int cpu = 0, left = CPU_COUNT(&mask); left; cpu++)
            if (CPU_ISSET(cpu, &mask)) printf("%d%s", cpu, --left ? "," : " ");
    }
    puts("");
}

static void places(void) {
    printf("%d places, policy %d:", omp_get_num_places(), omp_get_proc_bind());
#pragma omp parallel for ordered schedule(static, 1) proc_bind(spread)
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

/* The state of the other thread, well after the last region: R for running, S for sleeping. */
static void idle(void) {
    pid_t worker = 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) worker = gettid();
    usleep(150 * 1000);
    char path[64], state;
    sprintf(path, "/proc/self/task/%d/stat", worker);
    FILE *file = fopen(path, "r");
    CHECK(file && fscanf(file, "%*d %*s %c", &state) == 1);
    printf("%c\n", state);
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
    SITUATION(places);
    SITUATION(forks);
    SITUATION(idle);
    SITUATION(deep_stack);
    SITUATION(rounding);
    SITUATION(schedule);
    SITUATION(error_directives);
    return 2;
}
