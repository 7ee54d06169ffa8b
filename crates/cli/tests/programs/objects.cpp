// Constructors, destructors and user-defined reductions.
#include "check.h"
#include <algorithm>
#include <thread>
#include <vector>

static int alive;

struct Tracked {
    std::vector<int> values{1, 2, 3};
    Tracked() { ADD(alive, 1); }
    ~Tracked() { ADD(alive, -1); }
};

extern Tracked tracked;
#pragma omp threadprivate(tracked)
Tracked tracked;

#pragma omp declare reduction(append : std::vector<int> : omp_out.insert(omp_out.end(), omp_in.begin(), omp_in.end()))

int main() {
    std::vector<int> all;
#pragma omp parallel for reduction(append : all) schedule(dynamic)
    for (int i = 0; i < 1000; i++) all.push_back(i);
    std::sort(all.begin(), all.end());
    CHECK(all.size() == 1000 && std::adjacent_find(all.begin(), all.end()) == all.end());

    // The workers of a thread end with it, and their objects with them.
    CHECK(tracked.values.size() == 3);
    int before = alive;
    for (int round = 0; round < 3; round++) {
        std::thread([&] {
#pragma omp parallel num_threads(3)
            {
                CHECK(tracked.values.size() == 3);
                tracked.values.push_back(4);
            }
            CHECK(LOAD(alive) == before + 3);
        }).join();
        CHECK(LOAD(alive) == before);
    }
}
