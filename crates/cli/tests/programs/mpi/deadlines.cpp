// Timed waits get their whole time, however far the simulated clocks are from the real ones.
#include <mpi.h>
#include <threads.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <future>
#include <shared_mutex>

using namespace std::chrono_literals;

static void say(const char *what, bool holds) { std::printf("%s %s\n", what, holds ? "holds" : "fails"); }

int main() {
    MPI_Init(nullptr, nullptr);
    auto soon = std::async(std::launch::async, [] { usleep(50000); });
    say("a future", soon.wait_for(60s) == std::future_status::ready);

    // The date is now an hour ahead of the real one.
    sleep(3600);
    double start = MPI_Wtime();
    std::promise<void> never;
    bool is_late = never.get_future().wait_until(std::chrono::system_clock::now() + 5ms) == std::future_status::timeout;

    std::shared_timed_mutex table;
    table.lock();
    is_late &= !std::async(std::launch::async, [&] {
                    return table.try_lock_shared_until(std::chrono::system_clock::now() + 5ms);
                }).get();

    mtx_t mutex;
    mtx_init(&mutex, mtx_timed);
    mtx_lock(&mutex);
    timespec now;
    timespec_get(&now, TIME_UTC);
    is_late &= mtx_timedlock(&mutex, &now) == thrd_timedout;
    say("a time-out", is_late && MPI_Wtime() - start > 0.0049);
    MPI_Finalize();
}
