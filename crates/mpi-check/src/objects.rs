//! The lives of requests, and of the objects that a program must free.

use raddle_mpi::Caller;
use raddle_mpi_table::Function;
use raddle_mpi_table::handles::Object;
use rustc_hash::FxHashMap;

use crate::Rule;
use crate::ledger::{Ledger, entry};

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Gone,
    NeverStarted,
    Active,
    Idle,
}

#[derive(Default)]
struct Request {
    stage: Stage,
    is_persistent: bool,
    made: Caller,
    /// What last started or ended it, or else waited for it.
    last: Caller,
}

#[derive(Default)]
pub(crate) struct Objects {
    requests: Vec<Request>,
    /// By rank and handle.
    living: FxHashMap<(u32, u32), (Object, Caller)>,
    freed: FxHashMap<(u32, u32), Caller>,
}

impl Objects {
    pub(crate) fn make(&mut self, caller: Caller, kind: Object, handle: u32) {
        self.freed.remove(&(caller.rank, handle));
        // The datatypes for Fortran's kinds count as predefined.
        if !caller.name().starts_with("MPI_Type_create_f90") {
            self.living.insert((caller.rank, handle), (kind, caller));
        }
    }

    pub(crate) fn free(&mut self, caller: Caller, handle: u32) {
        self.living.remove(&(caller.rank, handle));
        self.freed.insert((caller.rank, handle), caller);
    }

    pub(crate) fn end_of_handle(&self, rank: u32, handle: u32) -> Option<Caller> {
        self.freed.get(&(rank, handle)).copied()
    }

    pub(crate) fn end_of_request(&self, rank: u32, number: u32) -> Option<Caller> {
        let request = self.requests.get(number as usize)?;
        (request.stage == Stage::Gone
            && request.last.rank == rank
            && request.last.function.is_some())
        .then_some(request.last)
    }

    /// Where the program made a request that it has.
    #[inline]
    pub(crate) fn origin(&self, number: u32) -> Option<Caller> {
        self.requests
            .get(number as usize)
            .filter(|request| request.stage != Stage::Gone)
            .map(|request| request.made)
    }

    pub(crate) fn start_of(&self, number: u32) -> Option<Caller> {
        self.requests
            .get(number as usize)
            .filter(|request| request.stage == Stage::Active)
            .map(|request| request.last)
    }

    #[inline]
    pub(crate) fn give(&mut self, caller: Caller, number: u32) {
        let is_persistent = caller.function.is_some_and(Function::makes_persistent_request);
        let stage = if is_persistent { Stage::NeverStarted } else { Stage::Active };
        *entry(&mut self.requests, number) =
            Request { stage, is_persistent, made: caller, last: caller };
    }

    pub(crate) fn start(&mut self, caller: Caller, number: u32) {
        let request = entry(&mut self.requests, number);
        (request.stage, request.last) = (Stage::Active, caller);
    }

    pub(crate) fn find_inactive(&mut self, caller: Caller, number: u32) {
        // A list often has requests that this rank does not need.
        if matches!(caller.function, Some(Function::Wait | Function::Test)) {
            entry(&mut self.requests, number).last = caller;
        }
    }

    /// The program has learnt that it is complete, and `keeps` it or not.
    #[inline]
    pub(crate) fn complete(&mut self, caller: Caller, number: u32, keeps: bool) {
        if let Some(request) =
            self.requests.get_mut(number as usize).filter(|request| request.stage != Stage::Gone)
        {
            request.stage = if keeps || request.is_persistent { Stage::Idle } else { Stage::Gone };
            request.last = caller;
        }
    }

    pub(crate) fn cancel(&mut self, ledger: &mut Ledger, caller: Caller, number: u32) {
        let request = entry(&mut self.requests, number);
        let name = request.made.name();
        if !request.is_of_message() && !name.starts_with("MPI_File_") {
            let message = format_args!(
                "rank {} cancels the request of {name}, which MPI allows only for sends and receives",
                caller.rank
            );
            ledger.report(
                Rule::RequestMisuse,
                message,
                caller,
                &[(request.made, &"the request is made here")],
            );
        }
    }

    pub(crate) fn drop_request(&mut self, ledger: &mut Ledger, caller: Caller, number: u32) {
        let request = entry(&mut self.requests, number);
        request.check_started(ledger);
        let (name, notes) =
            (request.made.name(), [(request.made, &"the request is made here" as _)]);
        if request.stage == Stage::Active && name != "MPI_Grequest_start" {
            let (rule, fault) = match request.is_of_message() {
                true => (Rule::FreedActiveRequest, "so it cannot know when the buffer is free"),
                false => (Rule::RequestMisuse, "which MPI allows only for sends and receives"),
            };
            ledger.report(
                rule,
                format_args!("rank {} frees the active request of {name}, {fault}", caller.rank),
                caller,
                &notes,
            );
        }
        (request.stage, request.last) = (Stage::Gone, caller);
    }

    /// Unless the run `is_whole`, ranks had no chance to free things.
    pub(crate) fn finish(&self, ledger: &mut Ledger, is_whole: bool) {
        for request in &self.requests {
            request.check_started(ledger);
            let (Caller { rank, .. }, name) = (request.made, request.made.name());
            match request.stage {
                _ if !is_whole => {}
                Stage::Gone => {}
                Stage::Active => {
                    let message = format_args!(
                        "rank {rank} never completes the request of {name}: no wait or test succeeds on it"
                    );
                    ledger.report(Rule::Unfinished, message, request.last, &[]);
                }
                _ => ledger.report(
                    Rule::Leak,
                    format_args!("rank {rank} never frees the request from {name}"),
                    request.made,
                    &[],
                ),
            }
        }
        let mut living: Vec<_> = self.living.iter().filter(|_| is_whole).collect();
        living.sort_unstable_by_key(|entry| entry.0);
        for (_, &(kind, made)) in living {
            let (rule, verb, noun) = match kind {
                Object::File => (Rule::Unfinished, "closes", "file"),
                Object::Session => (Rule::Unfinished, "finalizes", "session"),
                Object::Comm => (Rule::Leak, "frees", "communicator"),
                Object::Datatype => (Rule::Leak, "frees", "datatype"),
                Object::Group => (Rule::Leak, "frees", "group"),
                Object::Info => (Rule::Leak, "frees", "info object"),
                Object::Op => (Rule::Leak, "frees", "operation"),
                Object::Win => (Rule::Leak, "frees", "window"),
                // A message is reported as not received.
                Object::Message | Object::Errhandler | Object::Request => continue,
            };
            ledger.report(
                rule,
                format_args!("rank {} never {verb} the {noun} from {}", made.rank, made.name()),
                made,
                &[],
            );
        }
    }
}

impl Request {
    /// A send or a receive of any kind, such as `MPI_Send_init`, `MPI_Issend` or `MPI_Imrecv`.
    fn is_of_message(&self) -> bool {
        ["end", "ecv"].iter().any(|part| self.made.name().contains(part))
    }

    fn check_started(&self, ledger: &mut Ledger) {
        if self.stage == Stage::NeverStarted && self.last != self.made {
            ledger.report(
                Rule::UnstartedRequest,
                format_args!(
                    "rank {} calls {} on a persistent request that it never starts",
                    self.last.rank,
                    self.last.name()
                ),
                self.last,
                &[(self.made, &"the request is made here")],
            );
        }
    }
}
