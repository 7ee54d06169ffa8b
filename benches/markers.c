/* Prints the nanoseconds of a marker's start and stop, and of two bare reads of the same counters: markers PAIRS. */
#include <linux/perf_event.h>
#include <omp.h>
#include <raddle/raddle.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SAMPLES = 21 };

static int open_group(void) {
    int events[] = {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ};
    int leader = -1;
    for (int index = 0; index < 4; index++) {
        struct perf_event_attr attributes = {
            .type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .config = events[index], .exclude_kernel = 1,
            .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING};
        int counter = syscall(SYS_perf_event_open, &attributes, 0, -1, leader, 0);
        if (counter < 0) perror("perf_event_open"), exit(1);
        if (leader < 0) leader = counter;
    }
    return leader;
}

static int compare(const void *one, const void *other) { return *(const double *)one > *(const double *)other; }

int main(int argc, char **argv) {
    int pairs = atoi(argv[1]);
#pragma omp parallel
    {
        double marked[SAMPLES], bare[SAMPLES];
        uint64_t words[7];
        int group = open_group();
        for (int sample = 0; sample < SAMPLES; sample++) {
#pragma omp barrier
            double start = omp_get_wtime();
            for (int pair = 0; pair < pairs; pair++) raddle_region_start("solver"), raddle_region_stop("solver");
            double middle = omp_get_wtime();
            for (int read_count = 0; read_count < 2 * pairs; read_count++)
                if (read(group, words, sizeof words) < 0) exit(1);
            marked[sample] = middle - start, bare[sample] = omp_get_wtime() - middle;
        }
        qsort(marked, SAMPLES, sizeof *marked, compare), qsort(bare, SAMPLES, sizeof *bare, compare);
#pragma omp masked
        printf("%g %g\n", 1e9 * marked[SAMPLES / 2] / pairs, 1e9 * bare[SAMPLES / 2] / pairs);
    }
}
