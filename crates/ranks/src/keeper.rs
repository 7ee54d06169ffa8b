//! The thread that reaps children, takes signals and watches memory, whatever the ranks are doing.

use std::io::{self, Write};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use raddle_topology::headroom::Headroom;

use crate::Progress;
use crate::console::Console;
use crate::processes::Processes;

const ENDING: [i32; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
const FORWARDED: [i32; 2] = [libc::SIGUSR1, libc::SIGUSR2];
/// For the ranks' own handlers, and for a reader of our output.
const GRACE: Duration = Duration::from_secs(1);
/// The run stops when less memory than this is left, or an eighth of what there was.
const RESERVE: u64 = 256 << 20;
/// Bytes a second that threads can touch for the first time. It sets how often memory is checked.
const FASTEST_GROWTH: f64 = 40e9;
const OUT_OF_MEMORY: i32 = 2;

/// Those that `nohup` or a shell made us ignore stay ignored.
pub(crate) fn signals() -> libc::sigset_t {
    // SAFETY: zeros are an empty set and a valid action, and the calls only fill them in.
    unsafe {
        let (mut set, mut action) = (mem::zeroed(), mem::zeroed::<libc::sigaction>());
        for signal in ENDING.into_iter().chain(FORWARDED).chain([libc::SIGCHLD]) {
            libc::sigaction(signal, ptr::null(), &mut action);
            if action.sa_sigaction != libc::SIG_IGN {
                libc::sigaddset(&mut set, signal);
            }
        }
        set
    }
}

pub(crate) fn start(
    processes: &'static Processes,
    console: &'static Console,
    progress: Progress,
) -> io::Result<()> {
    let keeper = Keeper { processes, console, progress };
    thread::Builder::new().spawn(move || keeper.watch()).map(drop)
}

struct Keeper {
    processes: &'static Processes,
    console: &'static Console,
    progress: Progress,
}

impl Keeper {
    fn watch(&self) {
        let (signals, headroom) = (signals(), Headroom::read());
        let at_first = headroom.bytes().unwrap_or(0);
        let reserve = RESERVE.min(at_first / 8);
        let mut next_check = Instant::now();
        loop {
            if Instant::now() >= next_check {
                let left = headroom.bytes().unwrap_or(u64::MAX);
                if left < reserve {
                    self.abandon(&format!(
                        "the ranks need more than the {} MiB of memory that were free; use fewer ranks or a smaller input",
                        at_first >> 20
                    ));
                    // SAFETY: it has no conditions.
                    unsafe { libc::_exit(OUT_OF_MEMORY) }
                }
                let safe_for = ((left - reserve) as f64 / FASTEST_GROWTH).clamp(0.001, 0.5);
                next_check = Instant::now() + Duration::from_secs_f64(safe_for);
            }
            let wait = next_check.saturating_duration_since(Instant::now());
            let wait = libc::timespec { tv_sec: 0, tv_nsec: wait.subsec_nanos().into() };
            // SAFETY: zeros are valid details, which it fills in.
            let (signal, details) = unsafe {
                let mut details = mem::zeroed::<libc::siginfo_t>();
                (libc::sigtimedwait(&signals, &mut details, &wait), details)
            };
            // What a terminal sends reaches the ranks' processes by itself.
            let is_ours_alone = details.si_code <= 0;
            match signal {
                libc::SIGCHLD => self.processes.reap(),
                _ if ENDING.contains(&signal) => self.end_by(signal, is_ours_alone),
                _ if FORWARDED.contains(&signal) => self.processes.signal_all(signal),
                _ => {}
            }
        }
    }

    fn end_by(&self, signal: i32, is_ours_alone: bool) {
        self.processes.stop_reporting();
        if is_ours_alone {
            self.processes.signal_all(signal);
        }
        let start = Instant::now();
        while self.processes.are_any_alive() && start.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(2));
            self.processes.reap();
        }
        self.abandon("the run was interrupted");
        // SAFETY: the signal's action is the default, which ends this process.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::raise(signal);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals(), ptr::null_mut());
        }
    }

    fn abandon(&self, cause: &str) {
        self.processes.stop_reporting();
        self.processes.kill_all();
        let (console, line) = (self.console, format!("raddle: {cause} ({})\n", (self.progress)()));
        let (said, has_said) = std::sync::mpsc::channel();
        // A reader that has stopped must not keep us alive.
        let _ = thread::Builder::new().spawn(move || {
            let _ = console.finish();
            said.send(io::stderr().write_all(line.as_bytes()))
        });
        let _ = has_said.recv_timeout(GRACE);
    }
}
