/* An OMPT tool that checks how events nest, and at the end prints how many of each it saw. */
#include "check.h"
#include <dlfcn.h>
#include <omp-tools.h>

#define COUNTS(X) X(threads) X(regions) X(leagues) X(implicit_tasks) X(tasks) X(dependences) X(waits) X(loops) X(mutexes)
#define DECLARE(name) static int name, open_##name;
COUNTS(DECLARE)
#define BEGIN(name) (ADD(name, 1), ADD(open_##name, 1))
#define END(name) CHECK(ADD(open_##name, -1) > 0)
#define SCOPE(name) if (endpoint == ompt_scope_begin) BEGIN(name); else END(name)

static ompt_get_task_info_t task_info;
static ompt_get_state_t state;
static ompt_get_unique_id_t unique_id;

static void check_caller(const void *code) {
    Dl_info object;
    CHECK(dladdr(code, &object) && !strstr(object.dli_fname, "raddle.so"));
}

static ompt_data_t *task_at(int level, ompt_frame_t **frame) {
    ompt_data_t *task;
    return task_info(level, NULL, &task, frame, NULL, NULL) == 2 ? task : NULL;
}

static void thread_begin(ompt_thread_t kind, ompt_data_t *thread) { BEGIN(threads); }
static void thread_end(ompt_data_t *thread) { END(threads); }

static void parallel_begin(ompt_data_t *task, const ompt_frame_t *frame, ompt_data_t *region, unsigned size, int flags, const void *code) {
    CHECK(region->value == 0 && task == task_at(0, NULL) && frame->enter_frame.ptr > __builtin_frame_address(0));
    region->value = unique_id();
    flags & ompt_parallel_league ? BEGIN(leagues) : BEGIN(regions);
}

static void parallel_end(ompt_data_t *region, ompt_data_t *task, int flags, const void *code) {
    CHECK(region->value && task == task_at(0, NULL));
    if (flags & ompt_parallel_league) END(leagues); else END(regions);
}

static void implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t *region, ompt_data_t *task, unsigned size, unsigned index, int flags) {
    CHECK((task->value == 0) == (endpoint == ompt_scope_begin) && task == task_at(0, NULL));
    task->value = unique_id();
    SCOPE(implicit_tasks);
}

static void task_create(ompt_data_t *parent, const ompt_frame_t *frame, ompt_data_t *task, int flags, int has_dependences, const void *code) {
    CHECK(task->value == 0 && parent == task_at(0, NULL) && frame->enter_frame.ptr);
    CHECK(!frame->exit_frame.ptr || frame->exit_frame.ptr >= frame->enter_frame.ptr);
    check_caller(code);
    task->value = unique_id();
    BEGIN(tasks);
}

static void task_schedule(ompt_data_t *prior, ompt_task_status_t status, ompt_data_t *next) {
    CHECK(prior->value);
    if (status == ompt_task_switch || status == ompt_task_yield) CHECK(next == task_at(0, NULL) && task_at(1, NULL));
    else if (status != ompt_task_detach && status != ompt_task_early_fulfill) END(tasks);
}

static void on_dependences(ompt_data_t *task, const ompt_dependence_t *list, int count) { ADD(dependences, count); }

static void sync_region_wait(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t *region, ompt_data_t *task, const void *code) {
    CHECK(task == task_at(0, NULL) && (state(NULL) == ompt_state_wait_taskwait) == (kind == ompt_sync_region_taskwait));
    SCOPE(waits);
}

static void work(ompt_work_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t *region, ompt_data_t *task, uint64_t count, const void *code) {
    if (kind == ompt_work_loop_dynamic) { SCOPE(loops); }
}

static void lock_init(ompt_mutex_t kind, unsigned hint, unsigned implementation, ompt_wait_id_t id, const void *code) {
    check_caller(code);
    if (hint) printf("%s %u\n", kind == ompt_mutex_lock ? "lock" : "nest_lock", hint);
}

static void mutex_acquired(ompt_mutex_t kind, ompt_wait_id_t id, const void *code) { check_caller(code), BEGIN(mutexes); }
static void mutex_released(ompt_mutex_t kind, ompt_wait_id_t id, const void *code) { check_caller(code), END(mutexes); }

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
    ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
    task_info = (ompt_get_task_info_t)lookup("ompt_get_task_info");
    state = (ompt_get_state_t)lookup("ompt_get_state");
    unique_id = (ompt_get_unique_id_t)lookup("ompt_get_unique_id");
#define SET(name) CHECK(set(ompt_callback_##name, (ompt_callback_t)name) >= ompt_set_sometimes);
    SET(thread_begin) SET(thread_end) SET(parallel_begin) SET(parallel_end) SET(implicit_task) SET(task_create)
    SET(task_schedule) SET(sync_region_wait) SET(work) SET(lock_init) SET(mutex_acquired) SET(mutex_released)
    set(ompt_callback_dependences, (ompt_callback_t)on_dependences);
    CHECK(set(ompt_callback_device_load, (ompt_callback_t)work) == ompt_set_never && !lookup("ompt_nothing"));
    return omp_get_max_threads() > 0;
}

static void finalize(ompt_data_t *data) {
#define REPORT(name) CHECK(open_##name == 0); printf(#name " %d\n", name);
    COUNTS(REPORT)
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    static ompt_start_tool_result_t tool = {initialize, finalize};
    return &tool;
}
