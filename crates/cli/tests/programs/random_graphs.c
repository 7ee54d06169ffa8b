/* Random graphs must give the serial result: as tasks, while they are recorded, and on replay. The
 * arguments are the first seed and the number of graphs. */
#include "check.h"
#include <raddle/taskgraph.h>
#include <stdint.h>

enum { CELLS = 24, MOST_CLAUSES = 3, INNER_CELLS = 4 };
enum kind { IN, INOUT, MUTEX, SET, KINDS };

struct plan {
    int counts[KINDS], cells[KINDS][MOST_CLAUSES];
    int touches_all, is_deferred, priority, work, children;
    uint64_t seed;
};

static uint64_t mix(uint64_t value) {
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
    return value ^ value >> 29;
}

static int below(uint64_t *state, int bound) { return (*state = mix(*state + 1)) % bound; }

static struct plan plan_for(uint64_t seed, int cells, int is_outer) {
    struct plan plan = {.seed = seed};
    char is_taken[CELLS] = {0};
    for (int clause = below(&seed, MOST_CLAUSES + 1); clause > 0; clause--) {
        int cell = below(&seed, cells), kind = below(&seed, 2) ? IN : below(&seed, KINDS);
        if (!is_taken[cell]++) plan.cells[kind][plan.counts[kind]++] = cell;
    }
    plan.touches_all = below(&seed, 300) == 0;
    plan.is_deferred = below(&seed, 100) != 0;
    plan.priority = below(&seed, 20) ? 0 : below(&seed, 4);
    plan.work = below(&seed, 10) ? 0 : below(&seed, 5000);
    plan.children = is_outer && below(&seed, 20) == 0 ? below(&seed, 12) : 0;
    return plan;
}

static void make_graph(uint64_t seed, int tasks, uint64_t *cells, int count, int is_outer, int as_tasks);

/* What it reads goes into the cell after the last, as a sum. */
static void perform(uint64_t seed, uint64_t *cells, int count, int is_outer, int as_tasks) {
    struct plan plan = plan_for(seed, count, is_outer);
    uint64_t value = seed, inner[INNER_CELLS + 1] = {0};
    for (int clause = 0; clause < plan.counts[IN]; clause++) value = mix(value + cells[plan.cells[IN][clause]]);
    for (volatile int step = 0; step < plan.work; step++) {}
    if (plan.children) {
#pragma omp taskgroup
        make_graph(value, plan.children, inner, INNER_CELLS, 0, as_tasks);
    }
    value += inner[0] + inner[INNER_CELLS];
    for (int clause = 0; clause < plan.counts[INOUT]; clause++) {
        uint64_t *cell = &cells[plan.cells[INOUT][clause]];
        *cell = mix(*cell + value);
    }
    for (int clause = 0; clause < plan.counts[MUTEX]; clause++) cells[plan.cells[MUTEX][clause]] += value;
    for (int clause = 0; clause < plan.counts[SET]; clause++) ADD(cells[plan.cells[SET][clause]], value);
    for (int cell = 0; plan.touches_all && cell < count; cell++) cells[cell] = mix(cells[cell]);
    ADD(cells[count], value);
}

#define CLAUSE(kind, word) depend(iterator(n = 0 : plan.counts[kind]), word : cells[plan.cells[kind][n]])
#if __clang__
#define SET_CLAUSE CLAUSE(SET, inoutset)
#define ALL_CLAUSE depend(inout : omp_all_memory)
#else
#define SET_CLAUSE CLAUSE(SET, inout)
#define ALL_CLAUSE depend(iterator(n = 0 : count), inout : cells[n])
#endif

static void make_graph(uint64_t state, int tasks, uint64_t *cells, int count, int is_outer, int as_tasks) {
    for (int task = 0; task < tasks; task++) {
        int pause = below(&state, 500);
        uint64_t seed = state;
        struct plan plan = plan_for(seed, count, is_outer);
        if (!as_tasks) {
            perform(seed, cells, count, is_outer, 0);
        } else if (plan.touches_all) {
            PRAGMA(omp task ALL_CLAUSE)
            perform(seed, cells, count, is_outer, 1);
        } else {
            PRAGMA(omp task CLAUSE(IN, in) CLAUSE(INOUT, inout) CLAUSE(MUTEX, mutexinoutset) SET_CLAUSE
                       if (plan.is_deferred) priority(plan.priority))
            perform(seed, cells, count, is_outer, 1);
        }
        if (pause == 0) {
#pragma omp taskwait
        } else if (pause == 1) {
#pragma omp taskwait depend(inout : cells[0])
        }
    }
}

int main(int argc, char **argv) {
    int first = atoi(argv[1]), graphs = atoi(argv[2]);
#pragma omp parallel
#pragma omp for schedule(dynamic, 7)
    for (int graph = first; graph < first + graphs; graph++) {
        uint64_t state = graph, expected[CELLS + 1] = {0}, cells[CELLS + 1] = {0};
        int count = 1 + below(&state, CELLS), tasks = 1 + below(&state, graph % 8 ? 300 : 8000);
        for (int round = 0; round < 4; round++) {
            make_graph(state, tasks, expected, count, 1, 0);
            if (round == 0) {
                make_graph(state, tasks, cells, count, 1, 1);
#pragma omp taskwait
            } else {
                RADDLE_TASKGRAPH(graph) make_graph(state, tasks, cells, count, 1, 1);
            }
            if (memcmp(cells, expected, sizeof cells) != 0) {
                fprintf(stderr, "graph %d differs in round %d\n", graph, round);
                _exit(1);
            }
        }
    }
}
