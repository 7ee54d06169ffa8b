/* A library that uses OpenMP, or with -DMAIN a program. Other macros add what raddle lacks. */
#include "check.h"

void GOMP_offload_register_ver(unsigned, const void *, int, const void *);
void GOMP_from_the_future(void);

/* Calls `inside` on each thread of a team, and prints their ids. */
void work(void (*inside)(int)) {
#pragma omp parallel
#pragma omp for ordered schedule(static, 1)
    for (int thread = 0; thread < omp_get_num_threads(); thread++) {
        if (inside) inside(thread);
#pragma omp ordered
        printf("%d ", gettid());
    }
    puts("");
#ifdef OPENACC
#pragma acc parallel
    {}
#endif
#ifdef OFFLOAD
    if (inside == (void *)1) GOMP_offload_register_ver(0, 0, 0, 0);
#endif
#ifdef FUTURE
    GOMP_from_the_future();
#endif
#ifdef LACKING
    kmp_get_library();
#endif
}

void expect_thread(int thread) { CHECK(omp_get_thread_num() == thread); }

#ifdef MAIN
int main(void) { work(NULL); }
#endif
