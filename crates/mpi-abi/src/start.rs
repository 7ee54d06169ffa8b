//! Becoming a rank.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use raddle_binaries::for_each_loaded_object;
use raddle_mpi_table::{Abi, foreign_mpi};
use raddle_omp_table::is_replaced_runtime;
use raddle_rank_link::{
    AT_ENGINE, CHECK_VARIABLE, FOLD_VARIABLE, MAILBOXES_VARIABLE, Mailbox, RANK_VARIABLE, ask,
    map_file, teams,
};

use crate::engine::{self, ABI_BITS, MAIN_THREAD, SEAT};
use crate::{checked, clocks};

unsafe extern "C" {
    static __ehdr_start: u8;
    static stdout: *mut libc::FILE;
    fn __register_atfork(
        prepare: Option<extern "C" fn()>,
        parent: Option<extern "C" fn()>,
        child: Option<extern "C" fn()>,
        library: *const c_void,
    ) -> c_int;
}

/// As the process began. The program may change its own copy.
static ENVIRONMENT: AtomicPtr<*const c_char> = AtomicPtr::new(null_mut());

static FOLDS: AtomicBool = AtomicBool::new(false);

/// The library is linked so that this runs before any other constructor, even the C library's.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn(c_int, *const *const c_char, *mut *const c_char) = start;

extern "C" fn start(
    count: c_int,
    arguments: *const *const c_char,
    environment: *mut *const c_char,
) {
    ENVIRONMENT.store(environment, Relaxed);
    MAIN_THREAD.store(engine::this_thread(), Relaxed);
    // SAFETY: it has no conditions.
    SEAT.engine.store(unsafe { libc::getauxval(AT_ENGINE) } as *mut usize, Relaxed);
    FOLDS.store(variable(FOLD_VARIABLE).is_some(), Relaxed);
    if variable(CHECK_VARIABLE).is_some() {
        checked::start();
    }
    let is_linked = find_abi();
    if engine::is_attached() {
        let date =
            engine::call(&mut [ask::BORN, &raw const SEAT as u64, &raw const __ehdr_start as u64]);
        clocks::start_on(date);
        settle();
    } else if is_linked && variable(MAILBOXES_VARIABLE).is_none() {
        // SAFETY: the loader passes so many arguments, and a null after them.
        start_alone(unsafe { std::slice::from_raw_parts(arguments.add(1), count as usize) });
    } else if (is_linked || is_timed_without_mpi() && has_openmp())
        && let Ok(date) = attach()
    {
        clocks::start_on(date);
    }
}

/// A program that is run without `mpiexec` is one rank. An installed library has raddle above its folder.
fn start_alone(arguments: &[*const c_char]) -> Option<()> {
    // SAFETY: zeros are valid for `dladdr` to fill in, and all the texts and arrays are terminated.
    unsafe {
        let mut library = std::mem::zeroed::<libc::Dl_info>();
        (libc::dladdr((&raw const __ehdr_start).cast(), &mut library) != 0).then_some(())?;
        let path = CStr::from_ptr(library.dli_fname).to_bytes();
        let raddle =
            [&path[..path.iter().rposition(|&byte| byte == b'/')?], b"/../raddle\0"].concat();
        let mut command = [c"raddle", c"sim", c"-n", c"1", c"--"].map(CStr::as_ptr).to_vec();
        command.push(libc::getauxval(libc::AT_EXECFN) as _);
        command.extend(arguments);
        libc::execve(raddle.as_ptr().cast(), command.as_ptr(), ENVIRONMENT.load(Relaxed));
        None
    }
}

/// Returns whether the program is linked with an MPI. It ends one that is built for another ABI, which
/// would be given our functions all the same.
pub(crate) fn find_abi() -> bool {
    let mut is_linked = false;
    for_each_loaded_object(|object| {
        for library in object.dynamic().iter().flat_map(|dynamic| dynamic.needed()) {
            if let Some(abi) = Abi::of_library(library) {
                ABI_BITS.fetch_max(abi as u64 * ask::ABI, Relaxed);
                is_linked = true;
            }
            if let Some(mpi) = foreign_mpi(library) {
                give_up(&["it is built for ", mpi, ", whose ABI raddle lacks"]);
            }
        }
    });
    is_linked
}

pub(crate) fn start_folding() {
    // SAFETY: the name is terminated, and the allocator's function takes nothing.
    unsafe {
        let find = || libc::dlsym(libc::RTLD_DEFAULT, c"raddle_start_folding".as_ptr());
        if let Some(function) =
            FOLDS.load(Relaxed).then(find).filter(|function| !function.is_null())
        {
            std::mem::transmute::<*mut c_void, extern "C" fn()>(function)();
        }
    }
}

/// Whether teams are timed, and this is the process that the engine started. One that a script starts must leave
/// the rank to the MPI program that may follow it.
fn is_timed_without_mpi() -> bool {
    let engine = || variable(MAILBOXES_VARIABLE)?.to_str().ok()?.split('/').nth(2)?.parse().ok();
    variable(teams::VARIABLE).is_some() && engine() == Some(std::os::unix::process::parent_id())
}

fn has_openmp() -> bool {
    let mut is_linked = false;
    for_each_loaded_object(|object| {
        is_linked |=
            object.dynamic().is_some_and(|dynamic| dynamic.needed().any(is_replaced_runtime));
    });
    is_linked
}

/// For a program that loads its OpenMP itself.
pub(crate) fn attach_without_mpi() {
    if !engine::is_attached() && is_timed_without_mpi() {
        attach_late();
    }
}

/// For a program that loads its MPI itself.
#[cold]
pub(crate) fn attach_late() {
    static ATTACHING: Mutex<()> = Mutex::new(());
    let _alone = ATTACHING.lock();
    if engine::is_attached() {
        return;
    }
    find_abi();
    clocks::go_on_from_now();
    if let Err(cause) = attach() {
        give_up(&[cause]);
    }
}

fn give_up(cause: &[&str]) -> ! {
    for part in ["raddle: this process cannot use MPI: "].iter().chain(cause).chain(&["\n"]) {
        // SAFETY: it only reads the text.
        unsafe { libc::write(2, part.as_ptr().cast(), part.len()) };
    }
    // SAFETY: it has no conditions.
    unsafe { libc::_exit(2) }
}

/// Returns the date on which the run began.
fn attach() -> Result<u64, &'static str> {
    let mailbox = mailbox()
        .ok_or("it was not started by `raddle sim` or its `mpiexec`, or cannot reach it")?;
    let process = std::process::id() as i32;
    // It is ours already after an `exec`.
    if mailbox.process.compare_exchange(0, process, Relaxed, Relaxed).is_err_and(|id| id != process)
    {
        return Err("another process has been this rank already");
    }
    // SAFETY: it affects only this process, which must not outlive a wrapper that is killed.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    settle();
    let proof = clocks::real(libc::CLOCK_MONOTONIC) as u64;
    let reply = mailbox.exchange(&[ask::ATTACH, process as u64, &raw const proof as u64, proof]);
    SEAT.mailbox.store((&raw const *mailbox).cast_mut(), Release);
    Ok(reply.words[0])
}

fn settle() {
    extern "C" fn detach() {
        SEAT.mailbox.store(null_mut(), Relaxed);
    }
    // SAFETY: the stream is the C library's own, and the handler is never unloaded. Lines are written
    // when they are complete, so that the engine can order them.
    unsafe {
        libc::setvbuf(stdout, null_mut(), libc::_IOLBF, 0);
        __register_atfork(None, None, Some(detach), null());
    }
}

fn mailbox() -> Option<&'static Mailbox> {
    let rank: usize = variable(RANK_VARIABLE)?.to_str().ok()?.parse().ok()?;
    let all = map_file(variable(MAILBOXES_VARIABLE)?, (rank + 1) * size_of::<Mailbox>())?;
    // SAFETY: the file is the engine's array of mailboxes, which is all atomics, and is never unmapped.
    Some(unsafe { &*all.cast::<Mailbox>().add(rank) })
}

pub(crate) fn variable(name: &str) -> Option<&'static CStr> {
    // SAFETY: the loader gave us this array of terminated strings, which ends in null.
    let entries = (0..).map(|index| unsafe { *ENVIRONMENT.load(Relaxed).add(index) });
    entries.take_while(|entry| !entry.is_null()).find_map(|entry| {
        // SAFETY: as above.
        let entry = unsafe { CStr::from_ptr(entry) }.to_bytes_with_nul();
        CStr::from_bytes_with_nul(entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?).ok()
    })
}
