/* Loads two libraries in turn, five times in all, and each time calls it and unloads it. They differ only in LINE. */
#include <dlfcn.h>
#ifdef MPI
#include <mpi.h>
#else
#include <omp.h>
#endif

#ifndef LINE
int main(int argc, char **argv) {
#ifdef MPI
    MPI_Init(&argc, &argv);
#else
    omp_set_num_threads(2);
#endif
    for (int round = 0; round < 5; round++) {
        void *library = dlopen(argv[1 + round % 2], RTLD_NOW);
        if (!library) return 3;
        void (*meet)(void) = dlsym(library, "meet");
        meet();
        dlclose(library);
    }
#ifdef MPI
    return MPI_Finalize();
#endif
}
#elif defined MPI
#line LINE
void meet(void) { MPI_Barrier(MPI_COMM_WORLD); }
#else
static volatile int met;
#line LINE
void meet(void) { _Pragma("omp task") met = 1; }
#endif
