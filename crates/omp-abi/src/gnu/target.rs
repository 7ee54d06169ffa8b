//! `target` and `teams`. The host is the only device, so nothing is mapped.

use std::alloc::Layout;

use raddle_omp::{LeagueRequest, Member, Runtime, Traits, message, run_league, run_target};

use super::parallel::{Body, job};
use super::tasks::{await_dependences, dependences, pass_dependences_on};
use crate::is_host;

const NOWAIT: u32 = 1;
const DEFAULT_DEVICE: i32 = -1;
/// For a false `if` clause.
const HOST_FALLBACK: i32 = -2;
/// A kind has its mapping in the low byte, and the logarithm of its alignment above.
const MAP_FIRSTPRIVATE: u8 = 12;

/// The bits of a word in the list of arguments.
const ARGUMENT_DEVICE: usize = 0x7f;
const ARGUMENT_FOLLOWS: usize = 0x80;
const ARGUMENT_ID: usize = 0xff00;
const ARGUMENT_THREAD_LIMIT: usize = 2 << 8;
const ARGUMENT_VALUE_SHIFT: u32 = 16;

/// The start of a target task's payload. The addresses follow, and then the firstprivate data.
#[repr(C)]
struct Target {
    body: Body,
    thread_limit: u32,
}

fn check_device(device: i32) {
    let device =
        if device == DEFAULT_DEVICE { Member::current().icvs().default_device } else { device };
    if device != HOST_FALLBACK && !is_host(device) && Runtime::get().settings.must_offload {
        message::stop(
            1,
            format!("OMP_TARGET_OFFLOAD is mandatory, but there is no device {device}"),
        );
    }
}

unsafe fn thread_limit(mut arguments: *const usize) -> u32 {
    let mut next = || {
        arguments = arguments.wrapping_add(1);
        // SAFETY: the list goes on up to a zero.
        unsafe { *arguments.sub(1) }
    };
    while let word @ 1.. = next() {
        let value =
            if word & ARGUMENT_FOLLOWS != 0 { next() } else { word >> ARGUMENT_VALUE_SHIFT };
        if word & (ARGUMENT_ID | ARGUMENT_DEVICE) == ARGUMENT_THREAD_LIMIT {
            return value.try_into().unwrap_or(0);
        }
    }
    0
}

unsafe extern "C" fn run(_: usize, payload: *mut u8) {
    // SAFETY: `target` made the payload, and the compiler outlined the body for these addresses.
    unsafe {
        let Target { body, thread_limit } = payload.cast::<Target>().read();
        run_target(thread_limit, &job(body, payload.add(size_of::<Target>()).cast()));
    }
}

unsafe extern "C" fn target(
    device: i32,
    body: Body,
    count: usize,
    addresses: *const *mut u8,
    sizes: *const usize,
    kinds: *const u16,
    flags: u32,
    depend: *const usize,
    arguments: *const usize,
) {
    check_device(device);
    let member = Member::current();
    // SAFETY: the three arrays have `count` items, and the payload is laid out to take the copies.
    unsafe {
        let mut layout = Layout::array::<usize>(2 + count).expect("the compiler's");
        let is_copied = |&item: &usize| {
            *kinds.add(item) as u8 == MAP_FIRSTPRIVATE && !(*addresses.add(item)).is_null()
        };
        let place = |item: usize| {
            let own = Layout::from_size_align(*sizes.add(item), 1 << (*kinds.add(item) >> 8));
            let offset;
            (layout, offset) = own.and_then(|own| layout.extend(own)).expect("the compiler's");
            (item, offset)
        };
        let copies: Vec<_> = (0..count).filter(is_copied).map(place).collect();
        let task = member.new_task(
            run,
            layout,
            Traits::TARGET | Traits::UNDEFERRED.when(flags & NOWAIT == 0),
        );
        let thread_limit = if arguments.is_null() { 0 } else { thread_limit(arguments) };
        task.payload().cast::<Target>().write(Target { body, thread_limit });
        let own_addresses = task.payload().add(size_of::<Target>()).cast::<*mut u8>();
        (0..count).for_each(|item| own_addresses.add(item).write(*addresses.add(item)));
        for (item, offset) in copies {
            task.payload()
                .add(offset)
                .copy_from_nonoverlapping(*addresses.add(item), *sizes.add(item));
            own_addresses.add(item).write(task.payload().add(offset));
        }
        member.submit_after(task, dependences(depend));
    }
}

/// As gcc 4.9 and 5 call it.
unsafe extern "C" fn old_target(
    device: i32,
    body: Body,
    _: usize,
    _: usize,
    addresses: *mut std::ffi::c_void,
) {
    check_device(device);
    // SAFETY: the compiler outlined the body for these addresses.
    unsafe { run_target(0, &job(body, addresses)) }
}

/// Moving data leaves only its dependences.
unsafe extern "C" fn move_data(
    device: i32,
    _: usize,
    _: usize,
    _: usize,
    _: usize,
    flags: u32,
    depend: *const usize,
) {
    check_device(device);
    // SAFETY: the list is passed on as it came.
    unsafe {
        match flags & NOWAIT {
            _ if depend.is_null() => {}
            0 => await_dependences(depend),
            _ => pass_dependences_on(depend),
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_target_data_ext(device: i32) {
    check_device(device);
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_target_end_data() {}

#[unsafe(no_mangle)]
extern "C" fn GOMP_target_map_indirect_ptr(function: usize) -> usize {
    function
}

unsafe extern "C" fn teams(body: Body, data: *mut std::ffi::c_void, teams: u32, thread_limit: u32) {
    // SAFETY: the compiler outlined the body to run once for each team.
    unsafe { run_league(LeagueRequest { teams, thread_limit }, &job(body, data)) }
}

/// Inside `target`, the program loops over the teams.
#[unsafe(no_mangle)]
extern "C" fn GOMP_teams4(fewest: u32, _most: u32, thread_limit: u32, is_first: bool) -> bool {
    Member::current()
        .take_next_team(is_first.then_some(LeagueRequest { teams: fewest, thread_limit }))
}

/// Before gcc 12 it ran only one.
#[unsafe(no_mangle)]
extern "C" fn GOMP_teams(_: u32, thread_limit: u32) {
    GOMP_teams4(1, 1, thread_limit, true);
}

located! {
    target => GOMP_target_ext;
    old_target => GOMP_target;
    move_data => GOMP_target_update_ext, GOMP_target_enter_exit_data;
    teams => GOMP_teams_reg;
}

aliases! {
    GOMP_target_data_ext => GOMP_target_data, GOMP_target_update;
}
