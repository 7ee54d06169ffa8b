//! What can go wrong in a call, and what the error handlers make of it.

use std::rc::Rc;

use raddle_mpi_table::classes::{ERR_BUFFER, describe};
use raddle_mpi_table::constants::{COMM_SELF, COMM_WORLD, ERRORS_RETURN};
use raddle_rank_link::BadAddress;

use crate::comm::Comm;
use crate::rank::Rank;
use crate::world::Failure;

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

/// The status of a run that one would end.
const SEGMENTATION_FAULT: i32 = 139;

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

pub(crate) struct Error(pub(crate) Box<Details>);

pub(crate) struct Details {
    pub(crate) code: i32,
    pub(crate) cause: String,
    /// Whose handler it goes to, if not that of the call's own communicator.
    pub(crate) comm: Option<Rc<Comm>>,
    gravity: Gravity,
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
        Self(Box::new(Details {
            code,
            cause: cause.to_string(),
            comm: None,
            gravity: Gravity::Ordinary,
        }))
    }

    pub(crate) fn ending(status: i32, cause: String) -> Self {
        Self(Box::new(Details {
            code: status,
            cause,
            comm: None,
            gravity: Gravity::Ending(status),
        }))
    }

    pub(crate) fn on(mut self, comm: Option<Rc<Comm>>) -> Self {
        self.0.comm = comm;
        self
    }
}

impl From<BadAddress> for Error {
    #[cold]
    fn from(bad: BadAddress) -> Self {
        Self(Box::new(Details {
            code: ERR_BUFFER,
            cause: String::new(),
            comm: None,
            gravity: Gravity::BadAddress(bad),
        }))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Handler {
    pub(crate) handle: u32,
    /// The program's function, or 0 for a predefined handler.
    pub(crate) function: u64,
}

impl Rank<'_> {
    /// Gives an error to its handler, and returns the call's result if that lets the run go on.
    pub(crate) async fn raise(&self, Error(error): Error, comm: u32) -> i32 {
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
            return self.end_run(Failure::new(SEGMENTATION_FAULT, cause)).await;
        }
        // An error without a communicator is the world's in MPI 3, and MPI_COMM_SELF's in MPI 4.
        let named = |handle| self.comm(handle).ok();
        let own = || {
            named(COMM_SELF).filter(|comm| {
                comm.handler.get().handle == ERRORS_RETURN || comm.handler.get().function != 0
            })
        };
        let comm = error.comm.or_else(|| named(comm)).or_else(own).or_else(|| named(COMM_WORLD));
        match comm.map(|comm| (comm.handle.get(), comm.handler.get())) {
            Some((_, Handler { handle: ERRORS_RETURN, .. })) => {}
            Some((comm, Handler { function: function @ 1.., .. })) => {
                let arguments = [comm.to_ne_bytes(), error.code.to_ne_bytes()];
                if let Ok(scratch) = self.scratch(arguments.as_flattened()).await {
                    self.call_back(function, [scratch, scratch + 4]).await;
                    self.free(scratch).await;
                }
            }
            _ => {
                let class = describe(error.code)
                    .map_or_else(|| format!("error {}", error.code), |(name, _)| name.into());
                let cause = format!("rank {id} failed in {function}: {} ({class})", error.cause);
                self.end_run::<()>(Failure::new(1, cause)).await;
            }
        }
        error.code
    }
}
