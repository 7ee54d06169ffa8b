//! The one seam from which a run is watched.

use std::any::Any;
use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use raddle_mpi_table::Function;
use raddle_mpi_table::handles::Object;
use raddle_rank_link::watch::Touch;

use crate::{Buffer, Envelope, Mode, Pattern, Standstill, Steering};

/// One call of a program's.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Caller {
    /// What it returns to, in the rank's memory. Only an observer is told that.
    pub address: u64,
    pub rank: u32,
    pub function: Option<Function>,
}

impl Caller {
    pub fn name(self) -> &'static str {
        self.function.map_or("MPI", Function::public_name)
    }
}

/// Times are simulated seconds, and ranks are the world's. A rank's calls nest only if a callback makes
/// one, and overlap only if it has threads.
#[allow(unused_variables)]
pub trait Observer {
    /// `circumstances` has the bits that a [checked](raddle_rank_link::ask::NOT_MAIN) call sets.
    fn enter(&self, caller: Caller, circumstances: u64, time: f64) {}

    fn leave(&self, caller: Caller, time: f64) {}

    /// A message of the program's goes onto the network. Its `number` is reused once it has arrived.
    fn depart(&self, number: u32, source: u32, destination: u32, bytes: u64, time: f64) {}

    fn arrive(&self, number: u32, time: f64) {}

    fn notice(&self, caller: Caller, event: &Event) {}

    /// Whether it is to be told of collectives' sizes, and of their own messages.
    fn follows_collectives(&self) -> bool {
        false
    }

    fn steering(&self) -> Option<&dyn Steering> {
        None
    }
}

/// The bytes that a rank gives to a collective and takes from it. Each has one entry for every peer, or
/// one for all, or none.
#[derive(Clone, Debug)]
pub struct Sizes {
    pub pattern: Pattern,
    pub root: u32,
    pub sent: Vec<u64>,
    pub received: Vec<u64>,
}

/// What a rank does, whatever the time. Requests and messages have numbers, which are reused.
pub enum Event<'a> {
    Computed(f64),
    Slept(f64),
    /// Without a request, nothing waits for it.
    Sending {
        request: Option<u32>,
        message: u32,
        peer: u32,
        envelope: Envelope,
        mode: Mode,
        buffer: &'a Buffer,
    },
    /// It has no pattern if a probe has taken its message already.
    Receiving {
        request: u32,
        pattern: Option<Envelope>,
        buffer: &'a Buffer,
    },
    /// It is told before the data moves, and only the rank of its caller is known.
    Matched {
        message: u32,
        request: u32,
    },
    Probed {
        message: u32,
        pattern: Envelope,
    },
    /// The call will not return before the request is complete.
    Awaiting {
        request: u32,
    },
    /// The program has been told that it is complete, and keeps it as it is.
    Seen {
        request: u32,
    },
    /// This, `Received` or `Cancelled` ends each operation that has a request.
    Finished {
        request: u32,
    },
    Received {
        request: u32,
        peer: u32,
        envelope: Envelope,
        bytes: u64,
    },
    /// The program asks for that, which may fail.
    Cancelling {
        request: u32,
    },
    Cancelled {
        request: u32,
    },
    /// The program gets a handle of it.
    Given {
        request: u32,
    },
    Started {
        request: u32,
    },
    FoundInactive {
        request: u32,
    },
    Dropped {
        request: u32,
    },
    Made(Object, u32),
    Freed(u32),
    Initialized {
        thread_level: i32,
    },
    /// A collective or a file needs the buffer until the request is complete, or else for this call.
    Using {
        request: Option<u32>,
        buffer: &'a Buffer,
        writes: bool,
    },
    /// A collective or a one-sided operation is about to write here. Only the rank of the caller is known.
    Filling(&'a Buffer),
    /// The rank comes to a collective. When that or its request ends, those in the seats that it `hears`
    /// have come too. All who come share the `note`.
    Meeting {
        note: &'a OnceCell<Rc<dyn Any>>,
        seat: u32,
        hears: Range<u32>,
        request: Option<u32>,
    },
    /// A blocking one of the whole world. Of any other, the messages are told instead.
    Collective(Sizes),
    /// Each window has a number, which all its ranks share.
    Window(u32, WindowStep<'a>),
    /// With the faults that watching took.
    Touched(&'a [Touch], u64),
    /// An error, whatever its handler makes of it.
    Failed {
        class: i32,
        cause: &'a str,
        blame: Blame,
    },
    Stuck(&'a Standstill),
    /// Something that a trace cannot hold.
    Other(&'static str),
}

#[derive(Clone, Copy)]
pub enum Blame {
    Call,
    /// A handle or a request that does not exist, and perhaps did.
    Handle(u32),
    Request(u32),
    /// A collective disagrees with another rank's.
    Mismatch(Option<Caller>),
    /// The rank has not initialised MPI, or has finalised it, or should have.
    Phase,
    /// The program chose to fail.
    Nobody,
}

/// A target of None stands for all.
pub enum WindowStep<'a> {
    /// Other ranks can load from and store to the memory of a shared window.
    Exposed {
        memory: Range<u64>,
        is_shared: bool,
    },
    Detached {
        start: u64,
    },
    Freed,
    Access(Access<'a>),
    /// The meeting follows.
    Fence {
        assertion: i32,
    },
    Locked {
        target: Option<u32>,
        is_exclusive: bool,
    },
    Unlocked {
        target: Option<u32>,
    },
    Flushed {
        target: Option<u32>,
        is_local: bool,
    },
    Posted,
    Completed {
        targets: &'a [u32],
    },
    Waited,
    Synced,
}

#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub target: u32,
    /// In the target's memory.
    pub remote: &'a Buffer,
    pub effect: Effect,
    /// In the origin's.
    pub sent: Option<&'a Buffer>,
    pub compared: Option<&'a Buffer>,
    pub fetched: Option<&'a Buffer>,
    pub request: Option<u32>,
    pub is_locked: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Read,
    Write,
    /// With the operation's handle.
    Atomic(u32),
}

impl Observer for Vec<&dyn Observer> {
    fn enter(&self, caller: Caller, circumstances: u64, time: f64) {
        self.iter().for_each(|one| one.enter(caller, circumstances, time));
    }

    fn leave(&self, caller: Caller, time: f64) {
        self.iter().for_each(|one| one.leave(caller, time));
    }

    fn depart(&self, number: u32, source: u32, destination: u32, bytes: u64, time: f64) {
        self.iter().for_each(|one| one.depart(number, source, destination, bytes, time));
    }

    fn arrive(&self, number: u32, time: f64) {
        self.iter().for_each(|one| one.arrive(number, time));
    }

    fn notice(&self, caller: Caller, event: &Event) {
        self.iter().for_each(|one| one.notice(caller, event));
    }

    fn follows_collectives(&self) -> bool {
        self.iter().any(|one| one.follows_collectives())
    }

    fn steering(&self) -> Option<&dyn Steering> {
        self.iter().find_map(|one| one.steering())
    }
}
