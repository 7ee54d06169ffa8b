/* Mixes constructs on teams of every size from 1 to argv[1], argv[2] times over, while a second
 * thread of the program does the same with nested teams. */
#include "check.h"
#include <pthread.h>

static int stop;

static void mix(int size, unsigned seed) {
    long arrived = 0, guarded = 0, singles = 0, sum = 0, next = 0, chain[40] = {0};
    int iterations = 1 + rand_r(&seed) % 5000;
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(size) firstprivate(seed)
    {
        CHECK(omp_get_num_threads() == size);
        unsigned own_seed = seed + omp_get_thread_num();
        for (int round = 1; round <= 3; round++) {
            /* Now and then a thread is so late that the others go to sleep. */
            if (rand_r(&own_seed) % (100 * size) == 0) usleep(6000);
            ADD(arrived, 1);
#pragma omp barrier
            CHECK(LOAD(arrived) == (long)round * size);
            omp_set_lock(&lock);
            guarded++;
            omp_unset_lock(&lock);
            for (int loop = 0; loop < 7; loop++) {
#pragma omp single nowait
                ADD(singles, 1);
#pragma omp for schedule(dynamic) nowait
                for (int i = 0; i < iterations; i++) ADD(sum, 1);
            }
#pragma omp barrier
        }
#pragma omp for schedule(guided) reduction(+ : sum)
        for (int i = 0; i < iterations; i++) sum++;
#pragma omp for schedule(dynamic) ordered nowait
        for (int i = 0; i < 20; i++) {
#pragma omp ordered
            CHECK(next++ == i);
        }
#pragma omp for schedule(dynamic) ordered(1) nowait
        for (int i = 1; i < 40; i++) {
#pragma omp ordered depend(sink : i - 1)
            chain[i] = chain[i - 1] + 1;
#pragma omp ordered depend(source)
        }
    }
    CHECK(guarded == 3 * size && singles == 21 && sum == 22L * iterations && next == 20 && chain[39] == 39);
    omp_destroy_lock(&lock);
}

static void *nested_teams(void *unused) {
    omp_set_max_active_levels(2);
    for (unsigned seed = 0; !LOAD(stop); seed++) {
#pragma omp parallel num_threads(1 + seed % 3)
        mix(1 + (seed + omp_get_thread_num()) % 11, seed);
        usleep(seed % 8 * 1000);
    }
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    int largest = atoi(argv[1]);
    pthread_t other;
    CHECK(pthread_create(&other, NULL, nested_teams, NULL) == 0);
    for (int pass = 0; pass < atoi(argv[2]); pass++)
        for (int step = 0; step < largest; step++)
            mix(step % 2 ? largest - step / 2 : 1 + step / 2, pass * largest + step);
    ADD(stop, 1);
    CHECK(pthread_join(other, NULL) == 0);
}
