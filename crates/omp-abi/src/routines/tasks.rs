//! Routines about tasks, leagues and tools.

use std::sync::atomic::Ordering::Relaxed;

use raddle_omp::{Member, Runtime, fulfill_event, tool};

#[unsafe(no_mangle)]
extern "C" fn omp_in_final() -> i32 {
    Member::current().is_in_final_task().into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_in_explicit_task() -> i32 {
    Member::current().is_in_explicit_task().into()
}

/// gfortran passes the handle by value too.
#[unsafe(no_mangle)]
unsafe extern "C" fn omp_fulfill_event(event: usize) {
    // SAFETY: the handle is passed on as it came.
    unsafe { fulfill_event(event) }
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_team_num() -> i32 {
    Member::current().league().team as i32
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_num_teams() -> i32 {
    Member::current().league().teams as i32
}

#[unsafe(no_mangle)]
extern "C" fn omp_set_num_teams(teams: i32) {
    if teams >= 0 {
        Runtime::get().teams.store(teams as u32, Relaxed);
    }
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_max_teams() -> i32 {
    Runtime::get().teams.load(Relaxed) as i32
}

#[unsafe(no_mangle)]
extern "C" fn omp_set_teams_thread_limit(limit: i32) {
    if limit >= 0 {
        Runtime::get().teams_thread_limit.store(limit as u32, Relaxed);
    }
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_teams_thread_limit() -> i32 {
    Runtime::get().teams_thread_limit.load(Relaxed) as i32
}

extern "C" fn control_tool(command: i32, modifier: i32, argument: usize) -> i32 {
    tool::control(command, modifier, argument)
}

extern "C" fn control_tool_from_fortran(command: &i32, modifier: &i32) -> i32 {
    tool::control(*command, *modifier, 0)
}

located! {
    control_tool => omp_control_tool;
    control_tool_from_fortran => omp_control_tool_;
}

fortran_forms! {
    omp_set_num_teams => omp_set_num_teams_, omp_set_num_teams_8_;
    omp_set_teams_thread_limit => omp_set_teams_thread_limit_, omp_set_teams_thread_limit_8_;
}

aliases! {
    omp_in_final => omp_in_final_;
    omp_in_explicit_task => omp_in_explicit_task_;
    omp_fulfill_event => omp_fulfill_event_;
    omp_get_team_num => omp_get_team_num_;
    omp_get_num_teams => omp_get_num_teams_;
    omp_get_max_teams => omp_get_max_teams_;
    omp_get_teams_thread_limit => omp_get_teams_thread_limit_;
}
