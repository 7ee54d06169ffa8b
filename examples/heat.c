/* Heat flow in a small plate. Each step is one short parallel region, so the time depends on how
 * quickly the OpenMP runtime starts and joins its threads. */
#include <omp.h>
#include <stdio.h>

enum { SIDE = 32, STEPS = 300000 };
static double plate[2][SIDE][SIDE];

int main(void) {
    for (int x = 0; x < SIDE; x++) plate[0][0][x] = plate[1][0][x] = 100;

    double start = omp_get_wtime();
    for (int step = 0; step < STEPS; step++) {
        double(*old)[SIDE] = plate[step % 2], (*new)[SIDE] = plate[1 - step % 2];
#pragma omp parallel for firstprivate(old, new)
        for (int y = 1; y < SIDE - 1; y++)
            for (int x = 1; x < SIDE - 1; x++)
                new[y][x] = (old[y - 1][x] + old[y + 1][x] + old[y][x - 1] + old[y][x + 1]) / 4;
    }
    printf("%d steps on %d threads: %.4f degrees in the middle, after %.3f s\n", STEPS,
           omp_get_max_threads(), plate[STEPS % 2][SIDE / 2][SIDE / 2], omp_get_wtime() - start);
}
