/* libraddle: named regions, counter sessions, the machine, and pinning.

   A function that fails returns -1, NULL or NaN, and raddle_error() says why. Strings are UTF-8. */
#ifndef RADDLE_H
#define RADDLE_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* 1000 times the major number, plus the minor one. A library serves if it has the same major number and no
   lower minor one. */
#define RADDLE_INTERFACE 1000

/* It saves a marker one jump. */
#if __has_attribute(noplt)
#define RADDLE_DIRECT __attribute__((noplt))
#else
#define RADDLE_DIRECT
#endif

#ifdef __cplusplus
extern "C" {
#endif

int raddle_interface_version(void);
/* The calling thread's last failure. The text lasts until its next one. */
const char *raddle_error(void);

/* Regions count under `raddle stat -m` or in a session of regions, and otherwise do nothing. Each thread
   starts and stops its own. They may nest, overlap and recur. */
RADDLE_DIRECT int raddle_region_start(const char *name);
RADDLE_DIRECT int raddle_region_stop(const char *name);
/* For a name that has a length, and may end in blanks. */
int raddle_region_start_padded(const char *name, size_t length);
int raddle_region_stop_padded(const char *name, size_t length);
int raddle_regions_are_counted(void);

/* A session needs no `raddle stat`. One thread at a time may use it. */
typedef struct raddle_session raddle_session;

/* The group is what `raddle stat -g` takes, or NULL for the overview. All threads of the process are counted.
   One that starts later counts with the thread that made it. */
raddle_session *raddle_session_open(const char *group);
/* This counts regions instead. */
raddle_session *raddle_session_open_regions(const char *group);
/* Counts add up over each start and stop. */
int raddle_session_start(raddle_session *session);
int raddle_session_stop(raddle_session *session);
void raddle_session_close(raddle_session *session);

/* After a stop there is one table, or one for each region. Its rows are events and metrics, and its columns
   are threads, or RADDLE_TOTAL. Texts last until the next stop. */
#define RADDLE_TOTAL (-1)
int raddle_session_tables(const raddle_session *session);
const char *raddle_session_table_name(const raddle_session *session, int table);
int raddle_session_threads(const raddle_session *session, int table);
/* As gettid() has it. */
int raddle_session_thread_id(const raddle_session *session, int table, int thread);
double raddle_session_seconds(const raddle_session *session, int table, int thread);
int64_t raddle_session_calls(const raddle_session *session, int table, int thread);
int raddle_session_rows(const raddle_session *session, int table);
const char *raddle_session_row_name(const raddle_session *session, int table, int row);
/* Empty, or that the row is unavailable, an estimate, scaled, partial or shared, and why. */
const char *raddle_session_row_remarks(const raddle_session *session, int table, int row);
int raddle_session_row_is_metric(const raddle_session *session, int table, int row);
double raddle_session_value(const raddle_session *session, int table, int row, int thread);
/* The total of the row with this name. */
double raddle_session_total(const raddle_session *session, int table, const char *name);

/* A kind is "socket", "numa", "die", "L3", "L2", "L1", "core" or "cpu", and objects are counted from 0.
   A list of CPUs is written as far as there is room, and its whole length is returned. */
const char *raddle_processor_name(void);
int raddle_object_count(const char *kind);
int raddle_object_cpus(const char *kind, int index, int *cpus, int room);
/* The size of a cache, or the memory that is local to any other object. */
int64_t raddle_object_bytes(const char *kind, int index);

/* Expressions are those of `raddle places`, within the CPUs that the first caller was allowed. */
int raddle_places(const char *expression, int *cpus, int room);
int raddle_pin_thread(const char *expression);
int raddle_current_cpu(void);

#ifdef __cplusplus
}
#endif

__attribute__((constructor)) static void raddle_check_interface(void) {
    int found = raddle_interface_version();
    if (found / 1000 == RADDLE_INTERFACE / 1000 && found >= RADDLE_INTERFACE) return;
    fprintf(stderr, "raddle: libraddle has interface %d.%d, and this program needs %d.%d or a later %d.x\n",
            found / 1000, found % 1000, RADDLE_INTERFACE / 1000, RADDLE_INTERFACE % 1000, RADDLE_INTERFACE / 1000);
    exit(127);
}

#endif
