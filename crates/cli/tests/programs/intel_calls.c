/* Entry points that Intel's compilers emit and clang does not, called by hand. */
#include "check.h"
#include <complex.h>

#define AT void *, int
void __kmpc_atomic_fixed4_add(AT, int *, int);
void __kmpc_atomic_fixed1_xor(AT, char *, char);
void __kmpc_atomic_fixed8_max(AT, long *, long);
short __kmpc_atomic_fixed2_sub_cpt_rev(AT, short *, short, int);
unsigned __kmpc_atomic_fixed4u_shr_cpt(AT, unsigned *, unsigned, int);
void __kmpc_atomic_fixed4_mul_float8(AT, int *, double);
void __kmpc_atomic_float8_add(AT, double *, double);
float __kmpc_atomic_float4_swp(AT, float *, float);
double __kmpc_atomic_float8_rd(AT, double *);
void __kmpc_atomic_cmplx8_add(AT, double complex *, double complex);
double complex __kmpc_atomic_cmplx8_div_cpt(AT, double complex *, double complex, int);
void __kmpc_atomic_cmplx4_mul_cpt(AT, float complex *, float complex, float complex *, int);
void __kmpc_atomic_8(AT, void *, void *, void (*)(void *, void *, void *));
void __kmpc_init_nest_lock(AT, omp_nest_lock_t *);
int __kmpc_test_nest_lock(AT, omp_nest_lock_t *);
int __kmpc_barrier_master(AT);
void __kmpc_end_barrier_master(AT);
int __kmpc_global_thread_num(void *);
void __kmpc_dispatch_init_4(AT, int, int, int, int, int);
int __kmpc_dispatch_next_4(AT, int *, int *, int *, int *);
int __kmpc_reduce_nowait(AT, int, size_t, void *, void *, void *);
void __kmpc_end_reduce_nowait(AT, void *);

static void add_longs(void *result, void *a, void *b) { *(long *)result = *(long *)a + *(long *)b; }

int main(void) {
    static int lock[8];
    int count = 0, id = __kmpc_global_thread_num(0), reduced = 0, led = 0, sum = 0;
    long most = 0, generic = 0;
    char bits = 0;
    double real = 0;
    double complex z = 0;
#pragma omp parallel num_threads(3)
    {
        int id = __kmpc_global_thread_num(0), last, lower, upper, step;
        for (long i = 1; i <= 1001; i++) {
            __kmpc_atomic_fixed4_add(0, id, &count, 1);
            __kmpc_atomic_fixed1_xor(0, id, &bits, 4);
            __kmpc_atomic_fixed8_max(0, id, &most, i);
            __kmpc_atomic_float8_add(0, id, &real, 0.5);
            __kmpc_atomic_cmplx8_add(0, id, &z, 1 + 2 * I);
            __kmpc_atomic_8(0, id, &generic, &(long){2}, add_longs);
        }
        if (__kmpc_barrier_master(0, id)) {
            usleep(1000);
            led = 1;
            __kmpc_end_barrier_master(0, id);
        }
        CHECK(led);
        /* Bounds that are not normalised: 20, 17, ..., -10. */
        __kmpc_dispatch_init_4(0, id, 35, 20, -11, -3, 2);
        while (__kmpc_dispatch_next_4(0, id, &last, &lower, &upper, &step)) {
            CHECK(step == -3 && last == (upper == -10));
            for (int i = lower; i >= upper; i += step) ADD(sum, i);
        }
        /* schedule(simd : runtime) with vectors of 4. */
        for (omp_sched_t kind = omp_sched_static; kind <= omp_sched_auto; kind++) {
            omp_set_schedule(kind, 0);
            __kmpc_dispatch_init_4(0, id, 47, 0, 100, 1, 4);
            while (__kmpc_dispatch_next_4(0, id, &last, &lower, &upper, &step)) CHECK(lower % 4 == 0);
        }
        /* With no combiner and no atomics, each thread gets its turn. */
        CHECK(__kmpc_reduce_nowait(0, id, 1, 8, 0, 0, lock) == 1);
        int before = reduced;
        usleep(1000);
        reduced = before + 1;
        __kmpc_end_reduce_nowait(0, id, lock);
    }
    CHECK(count == 3003 && bits == 4 && most == 1001 && generic == 6006 && z == 3003 + 6006 * I);
    CHECK(__kmpc_atomic_float8_rd(0, id, &real) == 1501.5 && sum == 55 && reduced == 3);

    short small = 3;
    CHECK(__kmpc_atomic_fixed2_sub_cpt_rev(0, id, &small, 10, 0) == 3 && small == 7);
    CHECK(__kmpc_atomic_fixed4u_shr_cpt(0, id, &(unsigned){1u << 31}, 30, 1) == 2);
    __kmpc_atomic_fixed4_mul_float8(0, id, &count, 0.5);
    float single = 1;
    CHECK(count == 1501 && __kmpc_atomic_float4_swp(0, id, &single, 2) == 1 && single == 2);
    CHECK(__kmpc_atomic_cmplx8_div_cpt(0, id, &(double complex){4e200}, 2e200 * I, 1) == -2 * I);
    float complex w = I, captured;
    __kmpc_atomic_cmplx4_mul_cpt(0, id, &w, 2 * I, &captured, 0);
    CHECK(captured == I && w == -2);

    omp_nest_lock_t nest;
    __kmpc_init_nest_lock(0, id, &nest);
    CHECK(__kmpc_test_nest_lock(0, id, &nest) == 1 && omp_test_nest_lock(&nest) == 2);
    kmp_set_blocktime(20);
    CHECK(kmp_get_blocktime() == 20);
}
