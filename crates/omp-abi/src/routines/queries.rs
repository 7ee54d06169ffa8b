//! Routines that tell a thread about its teams, the process and the time.

use raddle_omp::{Member, Runtime};

#[unsafe(no_mangle)]
extern "C" fn omp_get_thread_num() -> i32 {
    // With this apart, the usual way needs no stack frame.
    #[cold]
    #[inline(never)]
    extern "C" fn first_call() -> i32 {
        Member::current().index() as i32
    }
    Member::if_known().map_or_else(|| first_call(), |member| member.index() as i32)
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_num_threads() -> i32 {
    Member::current().team_size() as i32
}

#[unsafe(no_mangle)]
extern "C" fn omp_in_parallel() -> i32 {
    (Member::current().active_level() > 0).into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_level() -> i32 {
    Member::current().level() as i32
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_active_level() -> i32 {
    Member::current().active_level() as i32
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_ancestor_thread_num(level: i32) -> i32 {
    Member::current().ancestor(level as u32).map_or(-1, |(index, _)| index as i32)
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_team_size(level: i32) -> i32 {
    Member::current().ancestor(level as u32).map_or(-1, |(_, size)| size as i32)
}

/// Programs size their teams by this, so it respects the CPU quota too.
#[unsafe(no_mangle)]
extern "C" fn omp_get_num_procs() -> i32 {
    Runtime::get().cpus as i32
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_thread_limit() -> i32 {
    Member::current().icvs().thread_limit as i32
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_cancellation() -> i32 {
    Runtime::get().settings.cancellation.into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_max_task_priority() -> i32 {
    Runtime::get().settings.max_task_priority as i32
}

#[unsafe(no_mangle)]
extern "C" fn omp_display_env(verbose: i32) {
    Runtime::get().display(verbose != 0);
}

/// There are no devices, so the host has number 0.
#[unsafe(no_mangle)]
extern "C" fn omp_get_num_devices() -> i32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn omp_is_initial_device() -> i32 {
    1
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_wtime() -> f64 {
    ask_clock(libc::clock_gettime)
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_wtick() -> f64 {
    ask_clock(libc::clock_getres)
}

fn ask_clock(question: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> i32) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both questions write one `timespec`.
    unsafe { question(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

fortran_forms! {
    omp_get_ancestor_thread_num -> i32 => omp_get_ancestor_thread_num_, omp_get_ancestor_thread_num_8_;
    omp_get_team_size -> i32 => omp_get_team_size_, omp_get_team_size_8_;
    omp_display_env => omp_display_env_, omp_display_env_8_;
}

aliases! {
    omp_get_thread_num => omp_get_thread_num_;
    omp_get_num_threads => omp_get_num_threads_, __kmpc_bound_num_threads;
    omp_in_parallel => omp_in_parallel_, __kmpc_in_parallel;
    omp_get_level => omp_get_level_;
    omp_get_active_level => omp_get_active_level_;
    omp_get_ancestor_thread_num => ompc_get_ancestor_thread_num;
    omp_get_team_size => ompc_get_team_size;
    omp_get_num_procs => omp_get_num_procs_;
    omp_get_thread_limit => omp_get_thread_limit_;
    omp_get_cancellation => omp_get_cancellation_;
    omp_get_max_task_priority => omp_get_max_task_priority_;
    omp_get_num_devices =>
        omp_get_num_devices_, omp_get_initial_device, omp_get_initial_device_, omp_get_device_num,
        omp_get_device_num_;
    omp_is_initial_device => omp_is_initial_device_;
    omp_get_wtime => omp_get_wtime_;
    omp_get_wtick => omp_get_wtick_;
}
