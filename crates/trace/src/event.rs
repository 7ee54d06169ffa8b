//! The events, and their words. The first has a tag in its low byte, and mostly a time above it.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use raddle_dependences::{Access, Dependence};

/// The `number`th task or region that a thread created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id {
    pub thread: u32,
    pub number: u32,
}

impl Id {
    /// Never zero.
    #[inline]
    pub fn to_word(self) -> u64 {
        u64::from(self.thread + 1) << 32 | u64::from(self.number)
    }

    #[inline]
    pub fn of_word(word: u64) -> Option<Self> {
        Some(Self { thread: ((word >> 32) as u32).checked_sub(1)?, number: word as u32 })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    Taskwait,
    Taskgroup,
    Barrier,
}

/// Times are ticks since the process started. Events nest on their thread, so most are about the task
/// that it is running.
#[derive(Debug)]
pub enum Event {
    /// The thread's next site: the address of a construct in a file.
    Site {
        path: PathBuf,
        address: u64,
    },
    /// `is_taskwait` marks a `taskwait` with dependences, which never begins but is `Satisfied`.
    Create {
        time: u64,
        site: u32,
        is_undeferred: bool,
        is_taskwait: bool,
    },
    /// A clause of the task just created.
    Depend(Dependence),
    Begin {
        time: u64,
        task: Id,
    },
    End {
        time: u64,
        awaits_event: bool,
    },
    Satisfied {
        time: u64,
    },
    Fulfill {
        time: u64,
        task: Id,
    },
    GroupBegin,
    WaitBegin {
        time: u64,
        wait: Wait,
    },
    WaitEnd {
        time: u64,
        wait: Wait,
    },
    RegionBegin {
        time: u64,
        site: u32,
    },
    RegionEnd {
        time: u64,
    },
    /// An initial task has no region, unless it is a team of a league.
    ImplicitBegin {
        time: u64,
        region: Option<Id>,
        size: u32,
        is_initial: bool,
    },
    ImplicitEnd {
        time: u64,
    },
    /// Time since the last event that was not the task's: waiting for a lock, or recording.
    Stall {
        ticks: u64,
    },
}

const WAITS: [Wait; 3] = [Wait::Taskwait, Wait::Taskgroup, Wait::Barrier];
const ACCESSES: [Access; 5] =
    [Access::In, Access::Out, Access::InOutSet, Access::MutexInOutSet, Access::Everything];

/// The time of a stream's latest `Create` or `Begin`, and the task of its latest `Begin`. The next
/// takes one word instead of two if it is near them, which saves the kernel two fifths of its pages.
#[derive(Clone, Copy, Default)]
pub(crate) struct Latest {
    time: u64,
    task: u64,
}

/// Such a word has a number of this many bits, and above it the time since the latest.
const NEAR_BITS: u32 = 24;
/// The number for the latest task itself, so that earlier ones have numbers too.
const MIDDLE: u64 = 1 << (NEAR_BITS - 1);
/// The detail of a near `Begin`. Lower ones are a `Create`'s.
const NEAR_BEGIN: u8 = 4;

impl Latest {
    /// The value of a near event's word, if it has one.
    #[inline(always)]
    fn near(&mut self, time: u64, number: u64) -> Option<u64> {
        let since = time.wrapping_sub(std::mem::replace(&mut self.time, time));
        (since >> 32 | number >> NEAR_BITS == 0).then_some(since << NEAR_BITS | number)
    }

    #[inline(always)]
    fn create(&mut self, time: u64, site: u64, detail: usize) -> Event {
        self.time = time;
        Event::Create {
            time,
            site: site as u32,
            is_undeferred: detail & 1 != 0,
            is_taskwait: detail & 2 != 0,
        }
    }

    #[inline(always)]
    fn begin(&mut self, time: u64, task: u64) -> Option<Event> {
        *self = Self { time, task };
        Some(Event::Begin { time, task: Id::of_word(task)? })
    }
}

impl Event {
    #[inline]
    pub fn time(&self) -> Option<u64> {
        match *self {
            Self::Site { .. } | Self::Depend(_) | Self::GroupBegin | Self::Stall { .. } => None,
            Self::Create { time, .. }
            | Self::Begin { time, .. }
            | Self::End { time, .. }
            | Self::Satisfied { time }
            | Self::Fulfill { time, .. }
            | Self::WaitBegin { time, .. }
            | Self::WaitEnd { time, .. }
            | Self::RegionBegin { time, .. }
            | Self::RegionEnd { time }
            | Self::ImplicitBegin { time, .. }
            | Self::ImplicitEnd { time } => Some(time),
        }
    }

    #[inline(always)]
    pub(crate) fn encode(&self, latest: &mut Latest, mut put: impl FnMut(u64)) {
        let mut words = |kind: u64, detail: u8, value: u64, more: &[u64]| {
            put(value << 8 | u64::from(detail) << 4 | kind);
            more.iter().for_each(|&word| put(word));
        };
        match *self {
            Self::Site { ref path, address } => {
                let bytes = path.as_os_str().as_bytes();
                let packed = bytes
                    .chunks(8)
                    .map(|chunk| chunk.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
                words(
                    0,
                    0,
                    bytes.len() as u64,
                    &[address].into_iter().chain(packed).collect::<Vec<_>>(),
                );
            }
            Self::Create { time, site, is_undeferred, is_taskwait } => {
                let detail = u8::from(is_undeferred) | u8::from(is_taskwait) << 1;
                match latest.near(time, site.into()) {
                    Some(value) => words(15, detail, value, &[]),
                    None => words(1, detail, time, &[site.into()]),
                }
            }
            Self::Depend(Dependence { address, access }) => {
                words(2, access as u8, 0, &[address as u64])
            }
            Self::Begin { time, task } => {
                let earlier = std::mem::replace(&mut latest.task, task.to_word());
                match latest.near(time, task.to_word().wrapping_sub(earlier).wrapping_add(MIDDLE)) {
                    Some(value) => words(15, NEAR_BEGIN, value, &[]),
                    None => words(3, 0, time, &[task.to_word()]),
                }
            }
            Self::End { time, awaits_event } => words(4, awaits_event.into(), time, &[]),
            Self::Satisfied { time } => words(5, 0, time, &[]),
            Self::Fulfill { time, task } => words(6, 0, time, &[task.to_word()]),
            Self::GroupBegin => words(7, 0, 0, &[]),
            Self::WaitBegin { time, wait } => words(8, wait as u8, time, &[]),
            Self::WaitEnd { time, wait } => words(9, wait as u8, time, &[]),
            Self::RegionBegin { time, site } => words(10, 0, time, &[site.into()]),
            Self::RegionEnd { time } => words(11, 0, time, &[]),
            Self::ImplicitBegin { time, region, size, is_initial } => {
                words(12, is_initial.into(), time, &[region.map_or(0, Id::to_word), size.into()])
            }
            Self::ImplicitEnd { time } => words(13, 0, time, &[]),
            Self::Stall { ticks } => words(14, 0, ticks, &[]),
        }
    }

    /// `None` at the end, or at words that are no event.
    #[inline(always)]
    pub(crate) fn decode(
        latest: &mut Latest,
        mut next: impl FnMut() -> Option<u64>,
    ) -> Option<Self> {
        let first = next()?;
        let (time, detail) = (first >> 8, first as usize >> 4 & 0xf);
        Some(match first & 0xf {
            0 => {
                let (address, mut bytes) = (next()?, Vec::new());
                while bytes.len() < time as usize {
                    bytes.extend(next()?.to_le_bytes());
                }
                bytes.truncate(time as usize);
                Self::Site { path: OsString::from_vec(bytes).into(), address }
            }
            1 => latest.create(time, next()?, detail),
            2 => Self::Depend(Dependence {
                address: next()? as usize,
                access: *ACCESSES.get(detail)?,
            }),
            3 => latest.begin(time, next()?)?,
            4 => Self::End { time, awaits_event: detail != 0 },
            5 => Self::Satisfied { time },
            6 => Self::Fulfill { time, task: Id::of_word(next()?)? },
            7 => Self::GroupBegin,
            8 => Self::WaitBegin { time, wait: *WAITS.get(detail)? },
            9 => Self::WaitEnd { time, wait: *WAITS.get(detail)? },
            10 => Self::RegionBegin { time, site: next()? as u32 },
            11 => Self::RegionEnd { time },
            12 => Self::ImplicitBegin {
                time,
                region: Id::of_word(next()?),
                size: next()? as u32,
                is_initial: detail != 0,
            },
            13 => Self::ImplicitEnd { time },
            14 => Self::Stall { ticks: time },
            _ => {
                let (since, number) = (time >> NEAR_BITS, time % (1 << NEAR_BITS));
                let time = latest.time.wrapping_add(since);
                match detail == usize::from(NEAR_BEGIN) {
                    true => {
                        latest.begin(time, latest.task.wrapping_add(number).wrapping_sub(MIDDLE))?
                    }
                    false => latest.create(time, number, detail),
                }
            }
        })
    }
}
