/* A program without OpenMP that loads each library in turn, runs it and closes it. Each checks
 * the thread numbers of the next one's team. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *previous = NULL;
    for (int index = 1; index < argc; index++) {
        void *library = dlopen(argv[index], RTLD_NOW | RTLD_LOCAL);
        if (!library) return fprintf(stderr, "%s\n", dlerror()), 3;
        void (*work)(void *) = dlsym(library, "work");
        if (work) work(previous ? dlsym(previous, "expect_thread") : NULL);
        if (previous) dlclose(previous);
        previous = library;
    }
    return previous ? dlclose(previous) : 0;
}
