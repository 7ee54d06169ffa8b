//! Single calls: the errors that MPI itself raises, and which threads make them.

use raddle_mpi::{Blame, Caller};
use raddle_mpi_table::Function::{self, *};
use raddle_mpi_table::classes::*;
use raddle_mpi_table::constants::{THREAD_MULTIPLE, THREAD_SERIALIZED, THREAD_SINGLE};
use raddle_rank_link::ask::{IN_TEAM, NOT_MAIN, OVERLAPPING};
use rustc_hash::FxHashMap;

use crate::Rule;
use crate::ledger::{Ledger, Note};
use crate::objects::Objects;

/// A right program may meet these.
const MISHAPS: [i32; 15] = [
    ERR_ACCESS,
    ERR_BAD_FILE,
    ERR_CONVERSION,
    ERR_DUP_DATAREP,
    ERR_FILE_EXISTS,
    ERR_FILE_IN_USE,
    ERR_INFO_NOKEY,
    ERR_IO,
    ERR_NO_MEM,
    ERR_NO_SPACE,
    ERR_NO_SUCH_FILE,
    ERR_QUOTA,
    ERR_RMA_SHARED,
    ERR_UNSUPPORTED_DATAREP,
    ERR_UNSUPPORTED_OPERATION,
];
/// Any thread may call these at any time.
const ALWAYS_SAFE: [Function; 5] =
    [Initialized, Finalized, Query_thread, Get_version, Get_library_version];

#[derive(Default)]
pub(crate) struct Calls {
    /// Each rank's thread level, and the call that set it.
    levels: Vec<Option<(i32, Caller)>>,
    /// Each rank's last error that has a finding.
    pub(crate) causes: FxHashMap<u32, String>,
}

pub(crate) fn level_name(level: i32) -> &'static str {
    ["MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"]
        [level as usize]
}

impl Calls {
    pub(crate) fn initialize(&mut self, caller: Caller, level: i32) {
        *crate::ledger::entry(&mut self.levels, caller.rank) = Some((level, caller));
    }

    pub(crate) fn level_of(&self, rank: u32) -> Option<(i32, Caller)> {
        *self.levels.get(rank as usize)?
    }

    #[cold]
    pub(crate) fn check_thread(&self, ledger: &mut Ledger, caller: Caller, circumstances: u64) {
        let is_free = caller.function.is_some_and(|function| ALWAYS_SAFE.contains(&function))
            || caller.name().starts_with("MPI_Info_");
        let Some((level, start)) = self.level_of(caller.rank).filter(|_| !is_free) else { return };
        let is = |fact: u64| circumstances & fact != 0;
        let (rule, fault) = match level {
            _ if is(NOT_MAIN) && caller.function == Some(Finalize) => (
                Rule::ThreadLevel,
                "from another thread than the one that initialised MPI, which no level allows; it has",
            ),
            ..THREAD_SERIALIZED if is(NOT_MAIN) => {
                (Rule::ThreadLevel, "from another thread than its main one, but has only")
            }
            ..THREAD_MULTIPLE if is(OVERLAPPING) => {
                (Rule::ThreadLevel, "while another of its threads is in MPI, but has only")
            }
            THREAD_SINGLE if is(IN_TEAM) => (
                Rule::SingleThread,
                "in a parallel region, which needs MPI_THREAD_FUNNELED, but has only",
            ),
            _ => return,
        };
        let message = format_args!(
            "rank {} calls {} {fault} {}",
            caller.rank,
            caller.name(),
            level_name(level)
        );
        ledger.report(rule, message, caller, &[(start, &"the level is set here")]);
    }

    #[cold]
    pub(crate) fn fail(
        &mut self,
        ledger: &mut Ledger,
        objects: &Objects,
        caller: Caller,
        (class, cause, blame): (i32, &str, Blame),
        last_sync: Option<Caller>,
    ) {
        let end = match blame {
            Blame::Handle(handle) => objects.end_of_handle(caller.rank, handle),
            Blame::Request(number) => objects.end_of_request(caller.rank, number),
            _ => None,
        };
        let (rule, other) = match (blame, class) {
            (Blame::Nobody, _) => return,
            (Blame::Mismatch(other), _) => {
                let is_fence = [Some(caller), other]
                    .iter()
                    .flatten()
                    .any(|call| call.function == Some(Win_fence));
                (
                    if is_fence { Rule::Epoch } else { Rule::CollectiveMismatch },
                    other.map(|other| (other, "made this call")),
                )
            }
            (Blame::Phase, _) => (Rule::InitFinalize, None),
            _ if end.is_some() => (Rule::StaleHandle, end.map(|end| (end, "let go of it here"))),
            _ if MISHAPS.contains(&class) => return,
            (_, ERR_RMA_SYNC) => {
                (Rule::Epoch, last_sync.map(|call| (call, "last synchronised a window here")))
            }
            (_, ERR_REQUEST) => (Rule::RequestMisuse, None),
            (_, ERR_TRUNCATE | ERR_IN_STATUS) => (Rule::Truncation, None),
            _ => (Rule::InvalidArgument, None),
        };
        self.causes.insert(caller.rank, cause.into());
        // It was found when the message was matched, with its sender.
        if rule == Rule::Truncation
            && ledger
                .findings
                .iter()
                .any(|finding| matches!(finding.rule, Rule::Truncation | Rule::TypeMismatch))
        {
            return;
        }
        let (place, words) = other.unwrap_or((caller, ""));
        let places: [Note; 2] =
            [(caller, &""), (place, &format_args!("rank {} {words}", place.rank))];
        let telling = if rule == Rule::Epoch { 1 } else { 1 + usize::from(other.is_some()) };
        ledger.report_at(
            rule,
            format_args!("{cause}"),
            &places[..1 + usize::from(other.is_some())],
            0..telling,
        );
        ledger.is_closed |= matches!(blame, Blame::Mismatch(_));
    }
}
