/* Conjugate gradients on a line of so few points that messages and barriers take most of the time. */
#include <mpi.h>
#include <stdio.h>

enum { POINTS = 2048, RESTARTS = 250, STEPS = 200 };

static double residual[POINTS], direction[POINTS + 2], product[POINTS], solution[POINTS];

static double total(double own) {
    double all;
    MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return all;
}

int main(int count, char **arguments) {
    int rank, size;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int points = POINTS / size, left = rank ? rank - 1 : MPI_PROC_NULL;
    int right = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
    double norm = total(0), start = MPI_Wtime();
    for (int restart = 0; restart < RESTARTS; restart++) {
        for (int i = 0; i < points; i++) solution[i] = 0, residual[i] = direction[i + 1] = 1;
        norm = total(points);
        for (int step = 0; step < STEPS; step++) {
            MPI_Request requests[4];
            MPI_Status statuses[4];
            MPI_Irecv(direction, 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, requests);
            MPI_Irecv(direction + points + 1, 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, requests + 1);
            MPI_Isend(direction + 1, 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, requests + 2);
            MPI_Isend(direction + points, 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, requests + 3);
            MPI_Waitall(4, requests, statuses);
            double energy = 0, next = 0;
#pragma omp parallel for reduction(+ : energy)
            for (int i = 0; i < points; i++) {
                product[i] = 2 * direction[i + 1] - direction[i] - direction[i + 2];
                energy += product[i] * direction[i + 1];
            }
            double length = norm / total(energy);
#pragma omp parallel for reduction(+ : next)
            for (int i = 0; i < points; i++) {
                solution[i] += length * direction[i + 1];
                residual[i] -= length * product[i];
                next += residual[i] * residual[i];
            }
            next = total(next);
            double turn = next / norm;
#pragma omp parallel for
            for (int i = 0; i < points; i++) direction[i + 1] = residual[i] + turn * direction[i + 1];
            norm = next;
        }
    }
    if (rank == 0) printf("norm %g, seconds %f\n", norm, MPI_Wtime() - start);
    MPI_Finalize();
}
