// Constructors, exceptions, streams and OpenMP threads in ranks.
#include <mpi.h>

#include <chrono>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <vector>

static struct Tally {
    std::vector<long> sums{0};
    int rank = -1;
    ~Tally() {
        if (rank == 0) std::cout << sums[0] << std::endl;
    }
} tally;

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    try {
        MPI_Comm_rank(MPI_COMM_WORLD, &tally.rank);
        MPI_Barrier(MPI_COMM_WORLD);
        throw std::runtime_error(std::to_string(tally.rank));
    } catch (const std::exception &error) {
        MPI_Barrier(MPI_COMM_WORLD);
        long own = std::stol(error.what());
#pragma omp parallel for reduction(+ : own) num_threads(3)
        for (int term = 0; term < 1000; term++) own += term;
        MPI_Reduce(&own, tally.sums.data(), 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    }
    auto start = std::chrono::steady_clock::now();
    std::this_thread::sleep_for(std::chrono::hours(2));
    bool has_slept = std::chrono::steady_clock::now() - start >= std::chrono::hours(2);
    return MPI_Finalize() + !has_slept;
}
