/* The way that gcc started regions before 4.9. */
#include "check.h"
#include <stdbool.h>

void GOMP_parallel_loop_dynamic_start(void (*)(void *), void *, unsigned, long, long, long, long);
bool GOMP_loop_dynamic_next(long *, long *);
void GOMP_loop_end_nowait(void);
void GOMP_parallel_end(void);

static void body(void *sum) {
    CHECK(omp_get_num_threads() == 3);
    for (long first, end; GOMP_loop_dynamic_next(&first, &end);)
        for (long i = first; i < end; i += 2) ADD(*(long *)sum, i);
    GOMP_loop_end_nowait();
}

int main(void) {
    long sum = 0;
    GOMP_parallel_loop_dynamic_start(body, &sum, 3, 1, 100, 2, 4);
    body(&sum);
    GOMP_parallel_end();
    CHECK(sum == 2500 && !omp_in_parallel());
}
