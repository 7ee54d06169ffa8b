/* Record the tasks of a block once, and replay them each time after:
 *
 *     RADDLE_TASKGRAPH(1) {
 *         #pragma omp task depend(out: x)
 *         ...
 *     }
 *
 * The number names the graph. The block ends when all its tasks have, and must not be left by a jump.
 * A replay skips the block, so its tasks get the addresses and firstprivate values of the recording.
 * Nothing needs linking: on another OpenMP runtime, the block simply runs each time. */
#ifndef RADDLE_TASKGRAPH_H
#define RADDLE_TASKGRAPH_H

#include <dlfcn.h>

#define RADDLE_TASKGRAPH(id) RADDLE_TASKGRAPH_RENEWED_IF(id, 0)

/* The same, but it records afresh if the condition holds. */
#define RADDLE_TASKGRAPH_RENEWED_IF(id, condition)                                                 \
    for (int raddle_id_ = (id), raddle_runs_ = raddle_taskgraph_begin(raddle_id_, condition),      \
             raddle_open_ = 1;                                                                     \
         raddle_open_; raddle_open_ = 0, raddle_taskgraph_end(raddle_id_))                         \
        for (; raddle_runs_; raddle_runs_ = 0) _Pragma("omp taskgroup")

typedef int (*raddle_taskgraph_entry_)(void *location, int thread, int flags, int id);

static inline int raddle_taskgraph_call_(void **known, const char *name, int flags, int id) {
    union { void *address; raddle_taskgraph_entry_ function; } entry;
    if (!(entry.address = __atomic_load_n(known, __ATOMIC_RELAXED))) {
        /* A null handle is RTLD_DEFAULT. The cache's own address stands for "none". */
        entry.address = dlsym((void *)0, name);
        __atomic_store_n(known, entry.address = entry.address ? entry.address : known, __ATOMIC_RELAXED);
    }
    return entry.address == known ? 1 : entry.function((void *)0, 0, flags, id);
}

/* Nonzero if the caller must create the tasks. raddle_taskgraph_end must follow in any case. */
static inline int raddle_taskgraph_begin(int id, int renew) {
    static void *known;
    return raddle_taskgraph_call_(&known, "__kmpc_start_record_task", renew ? 2 : 0, id);
}

/* On raddle's runtime, this waits for the graph. */
static inline void raddle_taskgraph_end(int id) {
    static void *known;
    raddle_taskgraph_call_(&known, "__kmpc_end_record_task", 0, id);
}

#endif
