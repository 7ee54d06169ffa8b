// Each firstprivate object of a task is destroyed once, whatever becomes of the task.
#include "check.h"
#include <raddle/taskgraph.h>
#include <string>

static int alive;

struct Counted {
    std::string text = std::string(100, 'x');
    Counted() { ADD(alive, 1); }
    Counted(const Counted &other) : text(other.text) { ADD(alive, 1); }
    ~Counted() { ADD(alive, -1); }
};

int main() {
    int ran = 0;
#pragma omp parallel
#pragma omp single
    for (int round = 0; round < 3; round++) {
        Counted object;
        RADDLE_TASKGRAPH(1) {
#pragma omp task firstprivate(object) if (round)
            ADD(ran, object.text.size());
#pragma omp taskloop firstprivate(object) num_tasks(4)
            for (int i = 0; i < 8; i++) ADD(ran, object.text.size());
        }
#pragma omp taskgroup
        for (int task = 0; task < 50; task++) {
#pragma omp task firstprivate(object)
            {
#pragma omp cancel taskgroup
            }
        }
    }
    CHECK(ran == 2700 && alive == 0);
}
