#define _GNU_SOURCE 1
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), _exit(1)))

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_SEQ_CST)
#define WAIT_UNTIL(condition) while (!(condition)) usleep(50)

/* The calling thread's CPUs, by the kernel's account. */
static inline void print_cpus(void) {
    cpu_set_t mask;
    CHECK(sched_getaffinity(0, sizeof mask, &mask) == 0);
    for (int cpu = 0, left = CPU_COUNT(&mask); left; cpu++)
        if (CPU_ISSET(cpu, &mask)) printf("%d%s", cpu, --left ? "," : " ");
}

/* Waits without a scheduling point, and fails instead of hanging. */
#define AWAIT(condition) for (int naps_ = 0; !(condition); usleep(50)) CHECK(++naps_ < 400000)

/* Runs the function that the first argument names, or all of them if it names none. */
#define SITUATIONS(...)                                                            \
    int main(int argc, char **argv) {                                              \
        void (*functions[])(void) = {__VA_ARGS__};                                 \
        char names[] = #__VA_ARGS__, *rest = names;                                \
        for (size_t index = 0; index < sizeof functions / sizeof *functions; index++) { \
            char *name = strtok_r(rest, ", ", &rest);                              \
            if (argc < 2 || strcmp(argv[1], name) == 0) functions[index]();        \
        }                                                                          \
    }
