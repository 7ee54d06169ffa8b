/* Loads a library five times, and each time calls MPI from it and unloads it. */
#include <dlfcn.h>
#include <mpi.h>

#ifdef LIBRARY
void meet(void) {
    MPI_Barrier(MPI_COMM_WORLD);
}
#else
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int round = 0; round < 5; round++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        if (!library) return 3;
        void (*meet)(void) = dlsym(library, "meet");
        meet();
        dlclose(library);
    }
    return MPI_Finalize();
}
#endif
