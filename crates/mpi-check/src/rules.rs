//! The kinds of finding.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    /// MPI allows it, or every MPI does, but it is usually a slip.
    Warning,
    Note,
}

impl Severity {
    pub fn name(self) -> &'static str {
        ["error", "warning", "note"][self as usize]
    }
}

macro_rules! rules {
    ($($rule:ident $name:literal $severity:ident $summary:literal)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Rule { $($rule,)* }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$rule,)*];

            pub fn name(self) -> &'static str {
                [$($name,)*][self as usize]
            }

            pub fn severity(self) -> Severity {
                [$(Severity::$severity,)*][self as usize]
            }

            pub fn summary(self) -> &'static str {
                [$($summary,)*][self as usize]
            }
        }
    };
}

rules! {
    InvalidArgument "invalid-argument" Error "A call has an argument that MPI does not allow"
    StaleHandle "stale-handle" Error "A handle is used after it was freed or completed"
    InitFinalize "init-finalize" Error "A call is outside MPI_Init and MPI_Finalize, or a rank ends between them"
    CollectiveMismatch "collective-mismatch" Error "The ranks of a communicator disagree on a collective"
    TypeMismatch "type-mismatch" Error "Data is received as another datatype than it was sent as"
    Truncation "truncation" Error "A message is longer than its receive"
    EarlyReadySend "early-ready-send" Error "A ready send starts before its receive"
    UnreceivedMessage "unreceived-message" Error "A message is never received"
    Deadlock "deadlock" Error "Ranks wait or poll for ever"
    BufferingDeadlock "buffering-deadlock" Error "The run deadlocks unless MPI buffers a send or a collective"
    FailingOrder "failing-order" Error "The program fails for some matches of its wildcards"
    BufferOverlap "buffer-overlap" Error "Operations use the same memory at once, and one writes it"
    BufferInUse "buffer-in-use" Error "The program touches a buffer that an operation owns"
    RequestMisuse "request-misuse" Error "A request is given to a call that it is not fit for"
    Unfinished "unfinished" Error "An operation is never completed, or a file never closed"
    Epoch "epoch" Error "A window's epochs are missing, nested or left open"
    RmaRace "rma-race" Error "Accesses to a window's memory conflict, and nothing orders them"
    ThreadLevel "thread-level" Error "Threads call MPI in a way that its thread level forbids"
    Leak "leak" Warning "An object is never freed"
    FreedActiveRequest "freed-active-request" Warning "A request is freed before it is known to be complete"
    UnstartedRequest "unstarted-request" Warning "A persistent request is waited for, and never started"
    UnlockedRequest "unlocked-request" Warning "A one-sided operation with a request is outside any lock"
    UntypedData "untyped-data" Warning "Data is MPI_BYTE at one end only"
    MixedAccumulates "mixed-accumulates" Warning "Accumulates with different operations meet at one place"
    SingleThread "single-thread" Warning "MPI is called in a parallel region, at MPI_THREAD_SINGLE"
    Wildcard "wildcard" Note "A wildcard could have matched another message"
}
