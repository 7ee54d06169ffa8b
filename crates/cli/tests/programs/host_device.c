/* teams, target and allocators, with the host as the only device. */
#include "check.h"
#include <stdint.h>

static void leagues(void) {
    int seen[5] = {0}, sum = 0, last = 0;
#pragma omp teams num_teams(5) thread_limit(3)
#pragma omp parallel num_threads(8)
#pragma omp single
    {
        CHECK(omp_get_num_teams() == 5 && omp_get_level() == 1 && omp_get_thread_limit() == 3);
        seen[omp_get_team_num()] += omp_get_num_threads();
    }
    for (int team = 0; team < 5; team++) CHECK(seen[team] == 3);
    CHECK(omp_get_num_teams() == 1 && omp_get_team_num() == 0 && omp_get_thread_limit() > 3);
    omp_set_num_teams(4);
    for (int round = 0; round < 100; round++) {
#pragma omp teams distribute parallel for reduction(+ : sum) lastprivate(last) dist_schedule(static, 7)
        for (int i = 0; i < 100; i++) sum += i, last = i * omp_get_num_teams();
    }
    CHECK(sum == 495000 && last == 396 && omp_get_max_teams() == 4);
}

static void targets(void) {
    int x = 0, array[3] = {1, 2, 3}, teams[3] = {0};
#pragma omp parallel
#pragma omp single
    {
#pragma omp target enter data map(to : x) depend(out : x) nowait
#pragma omp target map(x) firstprivate(array) depend(inout : x) nowait
        usleep(2000), x = array[2]++;
        array[2] = 7;
#pragma omp target update from(x) depend(in : x)
#if __clang__
        /* With no device, clang drops that directive and its dependence. */
#pragma omp taskwait
#endif
        CHECK(x == 3 && array[2] == 7);
#pragma omp target exit data map(release : x)
    }
#pragma omp target data map(teams)
#pragma omp target teams distribute num_teams(3)
    for (int i = 0; i < 30; i++) teams[omp_get_team_num()] += omp_is_initial_device();
    CHECK(teams[0] == 10 && teams[2] == 10);
#if !__clang__
    /* clang runs the block in place, and has the routines below in its offloading library. */
#pragma omp parallel
#pragma omp target
    CHECK(omp_get_level() == 0 && omp_get_thread_num() == 0);

    int host = omp_get_initial_device(), from[3][4] = {{0}, {0, 5, 6}, {0, 9, 10}}, to[2][3] = {0};
    int *memory = omp_target_alloc(sizeof from, host);
    CHECK(omp_target_memcpy(memory, from, sizeof from, 0, 0, host, host) == 0);
    size_t volume[] = {2, 2}, to_at[] = {0, 1}, from_at[] = {1, 1}, to_size[] = {2, 3}, from_size[] = {3, 4};
    CHECK(omp_target_memcpy_rect(to, memory, sizeof(int), 2, volume, to_at, from_at, to_size, from_size, host, host) == 0);
    CHECK(memcmp(to, (int[]){0, 5, 6, 0, 9, 10}, sizeof to) == 0 && !omp_target_alloc(1, host + 1));
    omp_target_free(memory, host);
#endif
}

#define ALLOCATOR(...) \
    omp_init_allocator(omp_default_mem_space, sizeof (omp_alloctrait_t[]){__VA_ARGS__} / sizeof(omp_alloctrait_t), \
                       (omp_alloctrait_t[]){__VA_ARGS__})

static void allocators(void) {
    omp_allocator_handle_t pool = ALLOCATOR({omp_atk_alignment, 256}, {omp_atk_pool_size, 1000}, {omp_atk_fallback, omp_atv_null_fb});
    omp_allocator_handle_t spilling = ALLOCATOR({omp_atk_pool_size, 1}, {omp_atk_fallback, omp_atv_allocator_fb}, {omp_atk_fb_data, pool});
    omp_allocator_handle_t paged = ALLOCATOR({omp_atk_pinned, omp_atv_true}, {omp_atk_partition, omp_atv_blocked});
    CHECK(ALLOCATOR({omp_atk_alignment, 3}) == omp_null_allocator && !omp_alloc(0, pool));
    char *first = omp_calloc(6, 100, spilling);
    CHECK((uintptr_t)first % 256 == 0 && first[599] == 0 && !omp_alloc(600, pool));
    first[0] = 1;
    CHECK((first = omp_realloc(first, 900, omp_null_allocator, omp_null_allocator)) && first[0] == 1);
    CHECK(!omp_realloc(first, 2000, pool, pool) && !omp_alloc(200, pool));
    CHECK((first = omp_realloc(first, 20000, paged, pool)) && first[0] == 1);
    omp_free(first, paged);
    CHECK(!omp_calloc(SIZE_MAX / 2, 4, omp_default_mem_alloc));

    omp_set_default_allocator(pool);
    int own = 4;
#pragma omp parallel num_threads(3) firstprivate(own) allocate(pool : own)
    {
        void *memory = omp_aligned_alloc(1024, 8, omp_null_allocator);
        int *volatile address = &own;
        CHECK(own == 4 && (uintptr_t)address % 256 == 0 && memory && (uintptr_t)memory % 1024 == 0);
        omp_free(memory, omp_null_allocator);
    }
    CHECK(omp_get_default_allocator() == pool && !omp_alloc(1000, pool) && omp_alloc(950, pool));
    omp_set_default_allocator(omp_default_mem_alloc);
    omp_destroy_allocator(paged);
}

static void default_alignment(void) {
    uintptr_t addresses = 0;
    for (int block = 0; block < 16; block++) addresses |= (uintptr_t)omp_alloc(1, omp_null_allocator);
    CHECK(!getenv("OMP_ALLOCATOR") || addresses % 4096 == 0);
}

SITUATIONS(default_alignment, leagues, targets, allocators)
