//! The settings that each task has its own copy of: OpenMP's internal control variables.

/// The deepest nesting of active regions that can be allowed.
pub const MAX_ACTIVE_LEVELS: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Icvs {
    pub threads: u32,
    pub dynamic: bool,
    pub max_active_levels: u8,
    pub default_device: i32,
    /// For `schedule(runtime)`. Until it is set, each compiler's usual default applies.
    pub schedule: Option<Schedule>,
    pub thread_limit: u32,
    pub allocator: crate::allocators::Handle,
}

impl Icvs {
    /// The thread limit when there is none.
    pub(crate) const NO_LIMIT: u32 = i32::MAX as u32;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScheduleKind {
    Static,
    Dynamic,
    Guided,
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    pub kind: ScheduleKind,
    /// Zero when none was given.
    pub chunk: u64,
    /// Whether each thread must get its chunks in ascending order.
    pub monotonic: bool,
}

impl Schedule {
    pub const fn new(kind: ScheduleKind, chunk: u64) -> Self {
        Self { kind, chunk, monotonic: false }
    }
}
