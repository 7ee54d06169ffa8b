/* A tiled Cholesky factorisation with tasks. Try: raddle graph --svg cholesky.svg -- ./cholesky */
#include <math.h>
#include <stdio.h>

enum { TILES = 8, SIDE = 160 };
typedef double tile[SIDE][SIDE];
static tile matrix[TILES][TILES];

static double dot(const double *a, const double *b, int length) {
    double sum = 0;
    for (int k = 0; k < length; k++) sum += a[k] * b[k];
    return sum;
}

static void factor(tile a) {
    for (int j = 0; j < SIDE; j++) {
        a[j][j] = sqrt(a[j][j] - dot(a[j], a[j], j));
        for (int i = j + 1; i < SIDE; i++) a[i][j] = (a[i][j] - dot(a[i], a[j], j)) / a[j][j];
    }
}

static void solve(tile a, tile diagonal) {
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++) a[i][j] = (a[i][j] - dot(a[i], diagonal[j], j)) / diagonal[j][j];
}

static void update(tile a, tile left, tile right) {
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++) a[i][j] -= dot(left[i], right[j], SIDE);
}

int main(void) {
    for (int i = 0; i < TILES * SIDE; i++)
        for (int j = 0; j <= i; j++) matrix[i / SIDE][j / SIDE][i % SIDE][j % SIDE] = j + 1;
#pragma omp parallel
#pragma omp single
    for (int k = 0; k < TILES; k++) {
#pragma omp task depend(inout : matrix[k][k])
        factor(matrix[k][k]);
        for (int i = k + 1; i < TILES; i++) {
#pragma omp task depend(in : matrix[k][k]) depend(inout : matrix[i][k])
            solve(matrix[i][k], matrix[k][k]);
            for (int j = k + 1; j <= i; j++) {
#pragma omp task depend(in : matrix[i][k], matrix[j][k]) depend(inout : matrix[i][j])
                update(matrix[i][j], matrix[i][k], matrix[j][k]);
            }
        }
    }
    /* The factor of this matrix is all ones. */
    printf("%g\n", matrix[TILES - 1][TILES - 1][SIDE - 1][SIDE - 1]);
}
