//! What can go wrong in a call, and what the error handlers make of it.

use std::rc::Rc;

use raddle_mpi_table::Meaning;
use raddle_mpi_table::classes::{ERR_BUFFER, describe};
use raddle_mpi_table::constants::Family;
use raddle_mpi_table::handles::*;
use raddle_rank_link::BadAddress;

use crate::arguments::Pointer;
use crate::comm::Comm;
use crate::observer::{Blame, Event};
use crate::rank::Rank;
use crate::world::{FINDING, Failure};

/// An error of a class, with a formatted cause.
macro_rules! error {
    ($class:ident, $($cause:tt)*) => {
        $crate::errors::Error::new(raddle_mpi_table::classes::$class, format_args!($($cause)*))
    };
}

/// Returns such an error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        if !$condition {
            return Err(error!($($error)*));
        }
    };
}

/// The status of a process that `SIGSEGV` ends.
const SEGMENTATION_FAULT: i32 = 139;

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

pub(crate) struct Error(pub(crate) Box<Details>);

pub(crate) struct Details {
    pub(crate) code: i32,
    pub(crate) cause: String,
    /// Whose handler it goes to, if not that of the call's own communicator.
    pub(crate) comm: Option<Rc<Comm>>,
    gravity: Gravity,
    blame: Blame,
}

/// No handler is asked about any but the first.
enum Gravity {
    Ordinary,
    /// A real MPI would have crashed on it.
    BadAddress(BadAddress),
    /// The run ends with this status.
    Ending(i32),
}

impl Error {
    #[cold]
    pub(crate) fn new(code: i32, cause: std::fmt::Arguments) -> Self {
        Self::of(Gravity::Ordinary, code, cause.to_string())
    }

    fn of(gravity: Gravity, code: i32, cause: String) -> Self {
        Self(Box::new(Details { code, cause, comm: None, gravity, blame: Blame::Call }))
    }

    pub(crate) fn ending(status: i32, cause: String) -> Self {
        Self::of(Gravity::Ending(status), status, cause).blaming(Blame::Nobody)
    }

    /// Whether a handler may let the run go on.
    pub(crate) fn is_ordinary(&self) -> bool {
        matches!(self.0.gravity, Gravity::Ordinary)
    }

    /// The rank that gave a bad address, if that is the error.
    pub(crate) fn bad_rank(&self) -> Option<u32> {
        if let Gravity::BadAddress(BadAddress(place)) = self.0.gravity {
            Some(place.rank)
        } else {
            None
        }
    }

    pub(crate) fn blaming(mut self, blame: Blame) -> Self {
        self.0.blame = blame;
        self
    }

    pub(crate) fn on(mut self, comm: Option<Rc<Comm>>) -> Self {
        self.0.comm = self.0.comm.or(comm);
        self
    }
}

impl From<BadAddress> for Error {
    #[cold]
    fn from(bad: BadAddress) -> Self {
        Self::of(Gravity::BadAddress(bad), ERR_BUFFER, String::new())
    }
}

/// One of the program's.
#[derive(Clone, Copy)]
pub(crate) struct Handler {
    /// What it is for, if that is known.
    pub(crate) object: Option<Object>,
    pub(crate) function: u64,
    pub(crate) convention: Convention,
}

/// How a callback is called. The libraries of other languages have their own ways.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Convention {
    C,
    /// This function is called instead, with the callback as its last argument.
    Through(u64),
    /// With values in place of pointers, and then this argument.
    ByValue(u64),
    /// With this argument after the usual ones.
    Appending(u64),
}

impl Rank {
    pub(crate) fn code_for_program(&self, code: i32) -> u64 {
        self.outward(Meaning::Named(Family::Class), code as u64)
    }

    /// What a callback returned.
    pub(crate) fn check_callback(&self, code: i32, what: &str) -> Result {
        match self.inward(Meaning::Named(Family::Class), code as u64) as i32 {
            0 => Ok(()),
            code => Err(Error::new(code, format_args!("{what} failed")).blaming(Blame::Nobody)),
        }
    }

    /// Returns the code that the handler left, as MPICH does.
    async fn call_handler(&self, handler: Handler, comm: &Comm, code: i32) -> Result<i32> {
        let words =
            [self.handle_for_program(comm.object, comm.handle.get()), self.code_for_program(code)];
        let [handle, code] = self.scratch_words(words).await?;
        let kind =
            [Object::Comm, Object::File, Object::Win].iter().position(|&kind| kind == comm.object);
        match handler.convention {
            Convention::Through(proxy) => {
                self.call_back(proxy, &[kind.unwrap_or(0) as u64, handle, code, handler.function])
                    .await
            }
            Convention::ByValue(extra) => {
                self.call_back(handler.function, &[words[0], words[1], extra]).await
            }
            _ => self.call_back(handler.function, &[handle, code]).await,
        };
        let left = self.inward(Meaning::Named(Family::Class), self.get(Pointer::new(code))?);
        self.free(handle).await;
        Ok(left as i32)
    }

    /// Gives an error to its handler, and returns the call's result if that lets the run go on.
    pub(crate) async fn raise(&self, Error(error): Error, subject: Option<Rc<Comm>>) -> i32 {
        let (id, function) = (self.id, self.function_name());
        if let Gravity::Ending(status) = error.gravity {
            return self.end_run(Failure::new(status, error.cause)).await;
        }
        if let Gravity::BadAddress(BadAddress(place)) = error.gravity {
            self.world.check_for_casualty();
            let cause = match place.rank == id {
                true => format!("rank {id} gave {function} a bad address"),
                false => format!(
                    "rank {} gave MPI a bad address for a message to or from rank {id}",
                    place.rank
                ),
            };
            let cause = format!(
                "{cause}: the memory from {:#x} on is not all mapped, or cannot be written",
                place.address
            );
            let culprit =
                if place.rank == id { self } else { &self.world.ranks()[place.rank as usize] };
            if self.world.failure.get().is_none() {
                culprit.notice(|| Event::Failed {
                    class: ERR_BUFFER,
                    cause: &cause,
                    blame: Blame::Call,
                });
            }
            return self.end_run(Failure::new(SEGMENTATION_FAULT, cause)).await;
        }
        let class = describe(error.code)
            .map_or_else(|| format!("error {}", error.code), |(name, _)| name.into());
        let failure = match error.blame {
            Blame::Mismatch(_) => Failure::new(FINDING, error.cause),
            _ => Failure::new(
                1,
                format!("rank {id} failed in {function}: {} ({class})", error.cause),
            ),
        };
        self.notice(|| Event::Failed {
            class: error.code,
            cause: &failure.cause,
            blame: error.blame,
        });
        if failure.status == FINDING {
            let _ = self.world.verdict.set(failure.clone());
        }
        // An error without a communicator is the world's in MPI 3, and MPI_COMM_SELF's in MPI 4.
        let own =
            || self.comm(COMM_SELF).ok().filter(|comm| comm.handler.get() != ERRORS_ARE_FATAL);
        let file = || (self.subject() == Object::File).then(|| self.no_file());
        let comm =
            error.comm.or(subject).or_else(file).or_else(own).unwrap_or(self.comm_world.clone());
        let handler = self.objects().handlers.get(comm.handler.get()).copied();
        match (handler, comm.handler.get()) {
            (Some(handler), _) => {
                return self.call_handler(handler, &comm, error.code).await.unwrap_or(error.code);
            }
            // MPICH's C++ library throws when it sees the result.
            (_, ERRORS_RETURN) => {}
            (_, ERRORS_THROW_EXCEPTIONS) if self.abi.get() == raddle_mpi_table::Abi::Mpich => {}
            _ => self.fail(failure).await,
        }
        error.code
    }
}
