//! What the probe leaves for each thread: a stream of events for `raddle graph`, or a [`tally`] for `raddle stat`.
//!
//! They only pass between the parts of one build, so they have no version. A stream's file starts with a count of
//! the words recorded and a *window* of words, which the thread has mapped. Each full window is
//! appended to the file. So whatever ends the process, nothing that it recorded is lost.

pub mod census;
mod event;
mod reader;
pub mod tally;
mod writer;

pub use event::{Event, Id, Wait};
/// The clock of the events. Its rate is found by comparing it with the system's over a run.
pub use raddle_omp_sync::ticks::rough_nanoseconds as ticks;
pub use reader::{Events, Process, Stream, read_folder};
pub use writer::Writer;

/// Names the folder for the files. The probe does nothing without it.
pub const FOLDER_VARIABLE: &str = "RADDLE_TRACE_FOLDER";

const WINDOW_WORDS: usize = 8192;
/// The count and the window.
const HEAD_WORDS: usize = 1 + WINDOW_WORDS;
/// Set in the count when the thread could not write any more.
const IS_CUT_SHORT: u64 = 1 << 63;

/// A write beyond `ulimit -f` would end the program with a signal, so it is not tried.
fn check_file_size(bytes: usize) -> std::io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: it writes only the limit.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    (bytes as u64 <= limit.rlim_cur).ok_or(std::io::Error::from_raw_os_error(libc::EFBIG))
}

#[test]
fn events_come_back_as_written_without_a_flush() {
    use raddle_dependences::{Access, Dependence};
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(folder.path(), (7, 99), 0).unwrap();
    let event = |number: u32| {
        // Most are near the one before. Some are much later or earlier, or of another thread.
        let time = (u64::from(number) << 20) + (u64::from(number.is_multiple_of(7)) << 40);
        let id = Id { thread: number / 100 % 3, number: number ^ 0xff };
        match number % 5 {
            0 => Event::Create {
                time,
                site: number << (number % 16),
                is_undeferred: number.is_multiple_of(2),
                is_taskwait: false,
            },
            1 => Event::Depend(Dependence {
                address: usize::MAX - number as usize,
                access: Access::InOutSet,
            }),
            2 => Event::Begin { time, task: id },
            3 => Event::Site {
                path: "/some/where".repeat(number as usize % 4).into(),
                address: time,
            },
            _ => Event::WaitEnd { time, wait: Wait::Taskgroup },
        }
    };
    (0..20_000).for_each(|number| writer.write(&event(number)));
    let processes = read_folder(folder.path()).unwrap();
    let read =
        processes[0].threads[0].events().filter(|event| !matches!(event, Event::Stall { .. }));
    assert!(
        read.map(|event| format!("{event:?}"))
            .eq((0..20_000).map(|number| format!("{:?}", event(number))))
    );
    assert_eq!((processes.len(), processes[0].id, processes[0].start), (1, 7, 99));
}
