/* A program without OpenMP. It prints the CPUs of its main thread, of argv[1] threads that live at
 * once, of its main thread again, and of a child. With -DHELPER it is a library with a thread. */
#include "check.h"
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>

#ifdef HELPER
static void *help(void *unused) { return pause(), unused; }

__attribute__((constructor)) static void start_helper(void) {
    pthread_t helper;
    CHECK(pthread_create(&helper, NULL, help, NULL) == 0);
}
#else
static sem_t printed, dismissed;

static void *work(void *result) {
    print_cpus();
    sem_post(&printed);
    sem_wait(&dismissed);
    pthread_exit(result);
}

int main(int argc, char **argv) {
    pthread_t threads[64];
    int count = atoi(argv[1]);
    sem_init(&printed, 0, 0);
    sem_init(&dismissed, 0, 0);
    print_cpus();
    printf("| ");

    /* With a second argument, the threads ask for that CPU themselves. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (argc > 2) {
        cpu_set_t mask = {0};
        CPU_SET(atoi(argv[2]), &mask);
        pthread_attr_setaffinity_np(&attributes, sizeof mask, &mask);
    }
    for (int index = 0; index < count; index++) {
        CHECK(pthread_create(&threads[index], &attributes, work, &threads[index]) == 0);
        sem_wait(&printed);
    }
    pthread_attr_destroy(&attributes);
    for (int index = 0; index < count; index++) sem_post(&dismissed);
    for (int index = 0; index < count; index++) {
        void *result;
        CHECK(pthread_join(threads[index], &result) == 0 && result == &threads[index]);
    }
    printf("| ");
    print_cpus();
    printf("| ");
    fflush(stdout);
    if (fork() == 0) print_cpus(), puts("");
    wait(NULL);
}
#endif
