/* Makes locks with hints as C, Fortran and Intel's compilers do. */
#include <omp.h>
#include <stdint.h>

void omp_init_lock_with_hint_(omp_lock_t *, int *), omp_init_nest_lock_with_hint_(omp_nest_lock_t *, int *);
void __kmpc_init_lock_with_hint(void *, int, omp_lock_t *, uintptr_t);
void __kmpc_init_nest_lock_with_hint(void *, int, omp_nest_lock_t *, uintptr_t);

int main(void) {
    omp_lock_t plain[3];
    omp_nest_lock_t nested[3];
    omp_init_lock_with_hint(plain, 1), omp_init_nest_lock_with_hint(nested, 2);
    omp_init_lock_with_hint_(plain + 1, &(int){4}), omp_init_nest_lock_with_hint_(nested + 1, &(int){8});
    __kmpc_init_lock_with_hint(0, 0, plain + 2, 5), __kmpc_init_nest_lock_with_hint(0, 0, nested + 2, 10);
}
