/* With LIBRARY, an MPI whose handles are strings. Without, its program, which prints where its call went. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int MPI_Barrier(const char *comm);

#ifdef LIBRARY
int PMPI_Init(void) { return 0; }
int MPI_Barrier(const char *comm) {
    Dl_info caller;
    dladdr(__builtin_return_address(0), &caller);
    return printf("%s from %s\n", comm, caller.dli_fname) < 0;
}
#else
int main(void) { return MPI_Barrier("world") || dlsym(RTLD_DEFAULT, "MPI_Send"); }
#endif
